#include "cli/commands.h"
#include "cli/memory_commands.h"
#include "cli/record_options.h"

static int run_record(int argc, char **argv);

static const struct cli_command record_command = {
	.name = "mem record",
	.summary = "sample loads and stores or, with no PMU for that, page faults",
	.usage = "[--] [COMMAND [ARGUMENT...]]",
	.examples = "  skid mem record ./app\n"
		    "  skid mem record -t load --ldlat 100 -p 1234 -- sleep 10\n",
	.groups = cli_memory_record_groups,
	.missing = cli_record_missing,
	.runs_program = true,
	.run = run_record,
};

static int run_record(int argc, char **argv)
{
	return cli_run_record(&record_command, SKID_MEMORY_ACCESSES, argc, argv);
}

static int run(int argc, char **argv)
{
	return cli_record_or_report(&cli_mem_command, argc, argv);
}

const struct cli_command cli_mem_command = {
	.name = "mem",
	.summary = "sample memory accesses, and show their levels, latencies and variables",
	.examples = "  skid mem record ./app\n"
		    "  skid mem report\n",
	.subcommands = (const struct cli_command *const[]){ &record_command, &cli_mem_report_command, NULL },
	.run = run,
};
