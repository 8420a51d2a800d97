#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/messages.h"
#include "render/header.h"
#include "render/script.h"

struct settings {
	struct cli_input input;
	struct skid_script_options script;
	bool header, header_only, full_header;
};

static struct skid_error *set_fields(void *field, const char *value)
{
	return skid_field_choice_parse(field, value);
}

static struct skid_error *set_inline(void *field, SKID_UNUSED const char *value)
{
	*(enum skid_inline_mode *)field = SKID_INLINE_ALWAYS;
	return NULL;
}

static struct skid_error *set_no_inline(void *field, SKID_UNUSED const char *value)
{
	*(enum skid_inline_mode *)field = SKID_INLINE_NEVER;
	return NULL;
}

#define FIELD(name) offsetof(struct settings, script.name)
#define FLAG(name) cli_set_true, FIELD(name)

static const struct cli_option options[] = {
	{ "fields", 'F', "LIST", "the fields to print, or +FIELD and -FIELD to change the defaults", set_fields,
	  FIELD(fields) },
	{ "json", 0, NULL, "print one JSON object a line", FLAG(json) },
	{ "hide-call-graph", 'G', NULL, "print no stacks", FLAG(hide_stacks) },
	{ "stitch-lbr", 0, NULL, "guess the callers that fell off LBR call stacks", cli_set_true,
	  offsetof(struct settings, input.options.stitch_lbr) },
	{ "max-stack", 0, "N", "print at most N frames of a stack", cli_set_u64, FIELD(max_stack) },
	{ "stop-bt", 0, "NAME,...", "end stacks at these functions", cli_set_string, FIELD(stop_functions) },
	{ "inline", 0, NULL, "show inlined functions in perf's frame-pointer stacks too", set_inline, FIELD(inlines) },
	{ "no-inline", 0, NULL, "show no inlined functions", set_no_inline, FIELD(inlines) },
	{ "demangle", 0, NULL, NULL, cli_set_false, FIELD(raw_names) },
	{ "no-demangle", 0, NULL, "print C++ and Rust names as the linker has them", FLAG(raw_names) },
	{ "full-source-path", 0, NULL, "print whole paths in srcline", FLAG(full_source_path) },
	{ "ns", 0, NULL, "print times to the nanosecond", FLAG(nanoseconds) },
	{ "reltime", 0, NULL, "print times since the first line", FLAG(relative_time) },
	{ "deltatime", 0, NULL, "print times since the line before", FLAG(delta_time) },
	{ "Latency", 'L', NULL, "print narrow comm and cpu columns", FLAG(latency) },
	{ "dump-raw-trace", 'D', NULL, "print the bytes and fields of every record", FLAG(dump) },
	{ "switch-on", 0, "EVENT", "print samples only after one of this event", cli_set_string, FIELD(switch_on) },
	{ "switch-off", 0, "EVENT", "print no samples after one of this event", cli_set_string, FIELD(switch_off) },
	{ "show-on-off-events", 0, NULL, "print those two events too", FLAG(show_on_off) },
	{ "header", 0, NULL, "first describe the recording and its machine", cli_set_true,
	  offsetof(struct settings, header) },
	{ "header-only", 0, NULL, "print only that", cli_set_true, offsetof(struct settings, header_only) },
	{ "show-info", 'I', NULL, "add CPUs, caches and memory to it", cli_set_true,
	  offsetof(struct settings, full_header) },
	{ "show-task-events", 0, NULL, "also print forks, renames and exits", FLAG(show_tasks) },
	{ "show-mmap-events", 0, NULL, "also print new mappings", FLAG(show_mmaps) },
	{ "show-switch-events", 0, NULL, "also print context switches", FLAG(show_switches) },
	{ "show-namespace-events", 0, NULL, "also print namespaces", FLAG(show_namespaces) },
	{ "show-cgroup-events", 0, NULL, "also print new cgroups", FLAG(show_cgroups) },
	{ "show-lost-events", 0, NULL, "also print losses", FLAG(show_lost) },
	{ "show-round-events", 0, NULL, "also print the ends of the recorder's rounds", FLAG(show_rounds) },
	{ "show-bpf-events", 0, NULL, "also print BPF programs and their symbols", FLAG(show_bpf) },
	{ "show-text-poke-events", 0, NULL, "also print changes to kernel code", FLAG(show_text_pokes) },
	{ 0 },
};

#define NO_SCRIPTS "pipe 'skid script --json' into your program"
#define NO_TRACES "skid does not decode hardware traces; use perf script"
#define NO_GUESTS "skid does not name guest code; use perf script"

static const struct cli_missing_option missing[] = {
	{ "script", 's', NO_SCRIPTS },
	{ "gen-script", 'g', NO_SCRIPTS },
	{ "list", 'l', NO_SCRIPTS },
	{ "dlfilter", 0, NO_SCRIPTS },
	{ "dlarg", 0, NO_SCRIPTS },
	{ "list-dlfilters", 0, NO_SCRIPTS },
	{ "all-cpus", 'a', "record with 'skid record -a', then read the file" },
	{ "itrace", 0, NO_TRACES },
	{ "insn-trace", 0, NO_TRACES },
	{ "call-trace", 0, NO_TRACES },
	{ "call-ret-trace", 0, NO_TRACES },
	{ "graph-function", 0, NO_TRACES },
	{ "xed", 0, "use -F +disasm" },
	{ "max-blocks", 0, "it limits brstackinsn, which skid lacks; use -F +brstacksym" },
	{ "guest-code", 0, NO_GUESTS },
	{ "guestkallsyms", 0, NO_GUESTS },
	{ "guestmodules", 0, NO_GUESTS },
	{ "guestmount", 0, NO_GUESTS },
	{ "guestvmlinux", 0, NO_GUESTS },
	{ "debug-mode", 'd', "losses are always reported; see also 'skid report --stats'" },
	{ "dump-unsorted-raw-trace", 0, "use -D, which prints each record's offset in the file" },
	{ "verbose", 'v', "notes are always printed; -D shows every record" },
	{ "addr-range", 0, "name the function with -S" },
	{ "addr2line", 0, "leave it out: skid reads debug information itself" },
	{ "demangle-kernel", 0, "leave it out: kernel names are demangled as all others are" },
	{ "show-kernel-path", 0, "'skid buildid-list' shows which kernel ran" },
	{ "per-event-dump", 0, "use --json and split on \"event\"" },
	{ 0 },
};

static struct skid_error *print(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	SKID_AUTO(skid_buf) struct skid_buf header = { 0 };
	if (settings->header)
		skid_header_print(&header, input->header, settings->full_header);
	SKID_TRY(skid_buf_flush(&header, STDOUT_FILENO, "standard output"));
	return settings->header_only ? NULL : skid_script_write(&settings->script, input, STDOUT_FILENO, notes);
}

static int run(int argc, char **argv)
{
	struct settings settings = { .input.streams = true, .script.max_stack = SIZE_MAX };
	cli_parse(&cli_script_command, argc, argv, &settings);
	settings.header |= settings.header_only || settings.full_header;
	if (settings.script.relative_time && settings.script.delta_time)
		return cli_usage_error(skid_error_new("give --reltime or --deltatime, not both"));
	if (settings.script.json && settings.script.dump)
		return cli_usage_error(skid_error_new("-D has no JSON form"));
	if (settings.script.json && settings.header)
		return cli_usage_error(skid_error_new("--header has no JSON form"));
	return cli_with_input(&settings.input, print, &settings);
}

const struct cli_command cli_script_command = {
	.name = "script",
	.summary = "print each sample, as text or JSON",
	.examples =
		"  skid script -F comm,tid,time,ip,sym\n"
		"  skid script -F +srcline --time 10%/2\n"
		"  skid script --json | jq -r .sym\n"
		"\nfields:\n"
		"  comm pid tid cpu misc tod time period event flags trace addr data_src weight ins_lat retire_lat\n"
		"  cgroup ip sym symoff dso dsoff srcline iregs uregs brstack brstacksym brstackoff bpf-output\n"
		"  insnlen insn insn_fate disasm phys_addr data_page_size code_page_size srccode\n",
	.groups = (const struct cli_group[]){ { cli_input_options, offsetof(struct settings, input) },
					      { options, 0 },
					      { cli_selection_options, offsetof(struct settings, input) },
					      { cli_symbol_options, offsetof(struct settings, input) },
					      { 0 } },
	.missing = missing,
	.run = run,
};
