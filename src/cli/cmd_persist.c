#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/persist_commands.h"
#include "persist/kernel_pmu.h"
#include "render/persist.h"

const char *cli_persist_parse_named(const struct cli_command *command, int argc, char **argv, void *settings)
{
	char **words = cli_parse(command, argc, argv, settings);
	if (!words[0] || words[1])
		exit(cli_usage_error(skid_error_hint(skid_error_new("skid %s takes one name", command->name),
						     "see 'skid %s --help'", command->name)));
	return words[0];
}

static const struct cli_command list_command, remove_command;

static int run_list(int argc, char **argv)
{
	bool json = false;
	cli_parse(&list_command, argc, argv, &json);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	struct skid_error *err = skid_render_persist_list(&host, json, STDOUT_FILENO, &notes);
	cli_print_notes(&notes);
	return cli_finish(err);
}

static const struct cli_command list_command = {
	.name = "persist list",
	.summary = "show each entry's events, age, records and memory",
	.examples = "  skid persist list\n",
	.groups = (const struct cli_group[]){ { (const struct cli_option[]){
							{ "json", 0, NULL, "an array of objects", cli_set_true, 0 },
							{ 0 } },
						0 },
					      { 0 } },
	.run = run_list,
};

static int run_remove(int argc, char **argv)
{
	char **words = cli_parse(&remove_command, argc, argv, NULL);
	if (!*words)
		return cli_usage_error(skid_error_new("skid persist remove needs a name"));
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	int status = EXIT_SUCCESS;
	for (struct skid_persist_name name; *words; words++) {
		struct skid_error *err = skid_persist_name_parse(*words, &name);
		if (!err && skid_kernel_pmu_has(&host, name.text))
			err = skid_error_new("'%s' is the kernel's own, and cannot be removed", name.text);
		status |= cli_finish(err ?: skid_persist_folder_remove(&name));
	}
	return status;
}

static const struct cli_command remove_command = {
	.name = "persist remove",
	.summary = "stop entries and free their memory, with the records in it",
	.usage = "NAME...",
	.examples = "  skid persist remove cpu\n",
	.groups = (const struct cli_group[]){ { 0 } },
	.run = run_remove,
};

static int run(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";
	const struct cli_command *chosen = cli_command_named(&cli_persist_command, word);
	if (chosen)
		return chosen->run(argc - 1, argv + 1);
	if (!strcmp(word, "--help") || !strcmp(word, "-h"))
		return cli_print_help(&cli_persist_command);
	struct skid_suggestion suggestion = { .word = word };
	for (const struct cli_command *const *each = cli_persist_command.subcommands; *each; each++)
		skid_suggestion_offer(&suggestion, cli_command_word(*each));
	struct skid_error *err = skid_error_new("skid persist needs add, list, dump, follow, remove or load");
	return cli_usage_error(suggestion.best ? skid_error_hint(err, "did you mean '%s'?", suggestion.best)
					       : skid_error_hint(err, "see 'skid persist --help'"));
}

const struct cli_command cli_persist_command = {
	.name = "persist",
	.summary = "keep events recording with no process running, and read them later",
	.examples = "  skid persist add cpu -a -F 99 -g\n"
		    "  skid persist dump cpu --last 30s && skid report\n",
	.subcommands = (const struct cli_command *const[]){ &cli_persist_add_command, &list_command,
							    &cli_persist_dump_command, &cli_persist_follow_command,
							    &remove_command, &cli_persist_load_command, NULL },
	.run = run,
};
