#include "cli/memory_commands.h"

#include <strings.h>

#include "cli/help.h"
#include "cli/messages.h"

static bool abbreviates(const char *word, const char *whole)
{
	return strlen(word) >= strlen("rec") && !strncmp(word, whole, strlen(word));
}

/* As in perf, options may also precede the word. */
int cli_record_or_report(const struct cli_command *parent, int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		char *word = argv[i];
		if (abbreviates(word, "record") || abbreviates(word, "report")) {
			memmove(&argv[2], &argv[1], (i - 1) * sizeof(*argv));
			argv[1] = word;
			return cli_command_named(parent, abbreviates(word, "record") ? "record" : "report")
				->run(argc - 1, argv + 1);
		}
	}
	if (argc < 2 || (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0))
		return cli_usage_error(
			skid_error_hint(skid_error_new("skid %s needs 'record' or 'report'", parent->name),
					"see 'skid %s --help'", parent->name));
	return cli_print_help(parent);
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
