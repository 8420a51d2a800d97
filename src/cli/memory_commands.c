#include "cli/memory_commands.h"

#include <stdio.h>
#include <strings.h>

#include "cli/messages.h"

static bool abbreviates(const char *word, const char *whole)
{
	return strlen(word) >= strlen("rec") && !strncmp(word, whole, strlen(word));
}

/* As in perf, options may also precede the word. */
int cli_record_or_report(const struct cli_command *parent, const struct cli_command *record,
			 const struct cli_command *report, int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		char *word = argv[i];
		if (abbreviates(word, "record") || abbreviates(word, "report")) {
			memmove(&argv[2], &argv[1], (i - 1) * sizeof(*argv));
			argv[1] = word;
			return (abbreviates(word, "record") ? record : report)->run(argc - 1, argv + 1);
		}
	}
	if (argc < 2 || (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0))
		return cli_usage_error(
			skid_error_hint(skid_error_new("skid %s needs 'record' or 'report'", parent->name),
					"see 'skid %s --help'", parent->name));
	printf("skid %s: %s\n\nusage: skid %s record|report [OPTION...]\n\n", parent->name, parent->summary,
	       parent->name);
	printf("  %-14s%s\n  %-14s%s\n\n", "record", record->summary, "report", report->summary);
	printf("Each has its own --help.\n\nexamples:\n%s", parent->examples);
	return EXIT_SUCCESS;
}

struct skid_error *cli_set_access_types(void *field, const char *value)
{
	SKID_AUTO(skid_heap) char *copy = strdup(value);
	bool loads = false, stores = false;
	char *rest = copy;
	for (const char *word; (word = strsep(&rest, ", "));) {
		bool load = !strcasecmp(word, "load"), store = !strcasecmp(word, "store");
		if (*word && !load && !store)
			return skid_error_new("'%s' is neither 'load' nor 'store'", word);
		loads |= load;
		stores |= store;
	}
	if (!loads && !stores)
		return copy ? skid_error_new("give 'load', 'store' or both") : skid_error_nomem();
	struct skid_memory_request *request = field;
	request->without_loads = !loads;
	request->without_stores = !stores;
	return NULL;
}
