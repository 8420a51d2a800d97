#include "base/buf.h"
#include "cli/commands.h"
#include "cli/messages.h"

static const struct cli_option options[] = {
	{ "build-options", 0, NULL, "also say how it was built", cli_set_true, 0 },
	{ 0 },
};

static int run(int argc, char **argv)
{
	bool build_options = false;
	cli_parse(&cli_version_command, argc, argv, &build_options);
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_buf_puts(&out, "skid version " SKID_VERSION "\n");
	if (build_options)
		skid_buf_puts(&out, "compiler: " __VERSION__ "\n"
				    "Every build has every feature. 'skid doctor' says which of them work here.\n");
	return cli_finish(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
}

const struct cli_command cli_version_command = {
	.name = "version",
	.summary = "print skid's version",
	.examples = "  skid version --build-options\n",
	.groups = (const struct cli_group[]){ { options, 0 }, { 0 } },
	.run = run,
};
