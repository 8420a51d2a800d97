#include "cli/record_options.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/memory_commands.h"
#include "event/branch.h"

static struct skid_error *set_positive(void *field, const char *value)
{
	SKID_TRY(cli_set_u64(field, value));
	uint64_t number = *(uint64_t *)field;
	return number && number <= INT64_MAX ? NULL : skid_error_new("%s is not from 1 to %" PRId64, value, INT64_MAX);
}

static struct skid_error *set_frequency(void *field, const char *value)
{
	if (strcasecmp(value, "max"))
		return set_positive(field, value);
	*(uint64_t *)field = UINT64_MAX;
	return NULL;
}

static struct skid_error *set_ring_size(void *field, const char *value)
{
	return skid_ring_size_parse(value, field);
}

static struct skid_error *set_call_graph(void *field, const char *value)
{
	return skid_stack_choice_parse(value, field);
}

static struct skid_error *turn_stacks_on(void *field, SKID_UNUSED const char *value)
{
	struct skid_stack_choice *choice = field;
	if (choice->method != SKID_CALL_GRAPH_FRAME_POINTERS && choice->method != SKID_CALL_GRAPH_LBR)
		choice->method = SKID_CALL_GRAPH_CFI;
	return NULL;
}

static struct skid_error *turn_stacks_off(void *field, SKID_UNUSED const char *value)
{
	return skid_stack_choice_parse("none", field);
}

static struct skid_error *add_branch_types(void *field, const char *value)
{
	uint64_t types;
	SKID_TRY(skid_branch_types_parse(value ?: "any", &types));
	*(uint64_t *)field |= types;
	return NULL;
}

static struct skid_error *set_delay(void *field, const char *value)
{
	return skid_windows_parse(value, field);
}

static struct skid_error *set_clock(void *field, const char *value)
{
	struct skid_record_options *options = field;
	options->has_clock = true;
	return skid_clock_parse(value, &options->clock);
}

static struct skid_error *set_compression(void *field, const char *value)
{
	enum {
		USUAL_LEVEL = 3,
		HIGHEST_LEVEL = 22
	};
	uint64_t level = USUAL_LEVEL;
	if (value && (!skid_parse_u64(value, &level) || level > HIGHEST_LEVEL))
		return skid_error_new("'%s' is not a level from 0 to %d", value, HIGHEST_LEVEL);
	*(int *)field = (int)level;
	return NULL;
}

static struct skid_error *set_switch_output(void *field, const char *value)
{
	struct skid_record_options *options = field;
	options->switch_output = true;
	options->switch_extent = (struct skid_extent){ 0 };
	return value && strcasecmp(value, "signal") ? skid_extent_parse(value, &options->switch_extent) : NULL;
}

static struct skid_error *set_overwrite(void *field, const char *value)
{
	struct skid_record_options *options = field;
	options->overwrite = true;
	return value ? skid_extent_parse(value, &options->overwrite_extent) : NULL;
}

/* For perf's ways of asking for what skid does anyway. */
static struct skid_error *already_so(SKID_UNUSED void *field, SKID_UNUSED const char *value)
{
	return NULL;
}

#define BITS_SETTER(name, sample_bits, flag_bits, side_band_bits) \
	static struct skid_error *name(void *field, SKID_UNUSED const char *value) \
	{ \
		struct skid_record_options *options = field; \
		options->sample_type |= (sample_bits); \
		options->flags |= (flag_bits); \
		options->side_band_flags |= (side_band_bits); \
		return NULL; \
	}

BITS_SETTER(add_data, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC, 0, SKID_ATTR_MMAP_DATA)
BITS_SETTER(add_physical, PERF_SAMPLE_PHYS_ADDR, 0, 0)
BITS_SETTER(add_data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE, 0, 0)
BITS_SETTER(add_code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE, 0, 0)
BITS_SETTER(add_weight, PERF_SAMPLE_WEIGHT_STRUCT, 0, 0)
BITS_SETTER(add_transaction, PERF_SAMPLE_TRANSACTION, 0, 0)
BITS_SETTER(add_cpu, PERF_SAMPLE_CPU, 0, 0)
BITS_SETTER(add_period, PERF_SAMPLE_PERIOD, 0, 0)
BITS_SETTER(add_raw, PERF_SAMPLE_RAW | PERF_SAMPLE_CPU, 0, 0)
BITS_SETTER(add_cgroup, PERF_SAMPLE_CGROUP, 0, 0)
BITS_SETTER(add_switches, 0, 0, SKID_ATTR_CONTEXT_SWITCH)
BITS_SETTER(add_namespaces, 0, 0, SKID_ATTR_NAMESPACES)
BITS_SETTER(only_user, 0, SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_CALLCHAIN_KERNEL, 0)
BITS_SETTER(only_kernel, 0, SKID_ATTR_EXCLUDE_USER, 0)
BITS_SETTER(only_user_frames, 0, SKID_ATTR_EXCLUDE_CALLCHAIN_KERNEL, 0)

#define WHOLE offsetof(struct cli_record_settings, options)
#define OPTION(member) offsetof(struct cli_record_settings, options.member)

const struct cli_option cli_sampling_options[] = {
	{ "uid", 'u', "USER", "the processes of a user", cli_set_string, OPTION(target.user) },
	{ "freq", 'F', "HZ", "samples a second, or 'max' (default 999)", set_frequency, OPTION(frequency) },
	{ "count", 'c', "N", "one sample for every N events", set_positive, OPTION(period) },
	{ NULL, 'g', NULL, "take stacks; the default when sampling by frequency", turn_stacks_on, OPTION(stacks) },
	{ "call-graph", 0, "HOW", "dwarf[,BYTES] (as -g), fp[,FRAMES], lbr or none", set_call_graph, OPTION(stacks) },
	{ "no-call-graph", 0, NULL, NULL, turn_stacks_off, OPTION(stacks) },
	{ "jit", 0, NULL, "have Node, Java, .NET and Python name the code that they make", cli_set_true,
	  offsetof(struct cli_record_settings, jit) },
	{ "wall", 0, NULL, "add the time that threads are blocked or waiting to run", cli_set_true, OPTION(wall) },
	{ "off-cpu", 0, NULL, NULL, cli_set_true, OPTION(wall) },
	{ "mmap-pages", 'm', "SIZE", "each CPU's ring, in pages or as 4M", set_ring_size, OPTION(ring_size) },
	{ "all-user", 0, NULL, "sample user space only", only_user, WHOLE },
	{ "all-kernel", 0, NULL, "sample the kernel only", only_kernel, WHOLE },
	{ 0 },
};

const struct cli_option cli_hiding_options[] = {
	{ "hide_kernel_symbols", 'K', NULL, "the same as --all-user", only_user, WHOLE },
	{ "hide_user_symbols", 'U', NULL, "the same as --all-kernel", only_kernel, WHOLE },
	{ "no-bpf-event", 0, NULL, NULL, already_so, 0 },
	{ 0 },
};

static const struct cli_option file_options[] = {
	{ "keep-stacks", 0, NULL, "store stack memory, to be unwound when read", cli_set_true, OPTION(keep_stacks) },
	{ "delay", 'D', "MS", "start later, or sample only in ranges: 10-20,30-40", set_delay, OPTION(windows) },
	{ "output", 'o', "FILE", "where to write (default perf.data); - for a pipe", cli_set_string,
	  OPTION(output.path) },
	{ "switch-output", 0, "[WHEN]", "start a new file at SIGUSR2, and after a time (30s) or size (100M)",
	  set_switch_output, WHOLE },
	{ "switch-max-files", 0, "N", "keep only the latest N of those files", set_positive, OPTION(switch_max_files) },
	{ "overwrite", 0, "[LAST]", "keep only the last moments: a time or a size (default 16M)", set_overwrite,
	  WHOLE },
	{ "compression-level", 'z', "[N]", "compress with zstd (default level 3)", set_compression,
	  OPTION(output.zstd_level) },
	{ "clockid", 'k', "CLOCK", "the clock for times (default monotonic)", set_clock, WHOLE },
	{ "no-account", 0, NULL, "print no closing account; the file keeps it", cli_set_true,
	  offsetof(struct cli_record_settings, without_account) },
	{ "quiet", 'q', NULL, "print nothing but errors", cli_set_true, offsetof(struct cli_record_settings, quiet) },
	{ 0 },
};

static const struct cli_option field_options[] = {
	{ "user-callchains", 0, NULL, "leave the kernel's frames out of stacks", only_user_frames, WHOLE },
	{ "branch-any", 'b', NULL, "record the latest taken branches", add_branch_types, OPTION(branch_types) },
	{ "branch-filter", 'j', "TYPE,...", "only these: any_call, any_ret, cond, ind_call, u, k, ...",
	  add_branch_types, OPTION(branch_types) },
	{ "insn", 0, NULL, "record what happens to instructions, with IBS, ProfileMe or PEBS", cli_set_true,
	  OPTION(tag_instructions) },
	{ "sample-cpu", 0, NULL, "record each sample's CPU", add_cpu, WHOLE },
	{ "period", 'P', NULL, "record each sample's period", add_period, WHOLE },
	{ "raw-samples", 'R', NULL, "record the PMU's raw payload", add_raw, WHOLE },
	{ "data", 'd', NULL, "record data addresses and sources", add_data, WHOLE },
	{ "phys-data", 0, NULL, "record physical data addresses", add_physical, WHOLE },
	{ "data-page-size", 0, NULL, "record the page size of data addresses", add_data_page_size, WHOLE },
	{ "code-page-size", 0, NULL, "record the page size of code addresses", add_code_page_size, WHOLE },
	{ "weight", 'W', NULL, "record latencies, where the PMU has them", add_weight, WHOLE },
	{ "transaction", 0, NULL, "record why transactions aborted", add_transaction, WHOLE },
	{ "all-cgroups", 0, NULL, "record each sample's cgroup", add_cgroup, WHOLE },
	{ "switch-events", 0, NULL, "record context switches", add_switches, WHOLE },
	{ "namespaces", 0, NULL, "record changes of namespace", add_namespaces, WHOLE },
	{ "timestamp", 'T', NULL, NULL, already_so, 0 },
	{ "timestamp-boundary", 0, NULL, NULL, already_so, 0 },
	{ "no-buildid-cache", 'N', NULL, NULL, already_so, 0 },
	{ "buildid-mmap", 0, NULL, NULL, already_so, 0 },
	{ "tail-synthesize", 0, NULL, NULL, already_so, 0 },
	{ "no-bpf-event", 0, NULL, NULL, already_so, 0 },
	{ 0 },
};

#define RECORD_GROUPS \
	{ cli_event_options, offsetof(struct cli_record_settings, events) }, { cli_target_options, OPTION(target) }, \
		{ cli_sampling_options, 0 }, { file_options, 0 }, \
	{ \
		field_options, 0 \
	}

const struct cli_group cli_record_groups[] = { RECORD_GROUPS, { 0 } };

static const struct cli_option memory_options[] = {
	{ "type", 't', "KIND", "only 'load' or 'store'; threads take --tid", cli_set_access_types,
	  offsetof(struct cli_record_settings, memory) },
	{ "ldlat", 'l', "CYCLES", "only loads at least this slow (default on Intel: 30)", set_positive,
	  offsetof(struct cli_record_settings, memory.least_latency) },
	{ NULL, 'U', NULL, NULL, only_user, WHOLE },
	{ NULL, 'K', NULL, NULL, only_kernel, WHOLE },
	{ 0 },
};

const struct cli_group cli_memory_record_groups[] = { { memory_options, 0 }, RECORD_GROUPS, { 0 } };

#define AUTOMATIC "leave it out: skid manages its threads and buffers by itself"
#define USE_PERF "use perf to record with it; skid reads the file"
#define NO_TRACE "skid neither records nor decodes instruction traces; use perf"
#define BUILD_IDS "leave it out: build ids come with each mapping, and cost no extra pass"

const struct cli_missing_option cli_record_missing[] = {
	{ "intr-regs", 'I', USE_PERF },
	{ "user-regs", 0, "use --keep-stacks, which stores the general registers" },
	{ "kernel-callchains", 0, "use --all-kernel, or report with --dsos '[kernel.kallsyms]'" },
	{ "sample-identifier", 0, "leave it out: samples have an identifier whenever there are several events" },
	{ "running-time", 0, USE_PERF },
	{ "stat", 's', "use 'skid stat --per-thread'" },
	{ "no-samples", 'n', "use -e dummy" },
	{ "per-thread", 0, "use -t, or -i to leave children out" },
	{ "exclude-perf", 0, "use --filter 'comm != skid' after a tracepoint" },
	{ "strict-freq", 0, "leave it out: skid says when it lowers the frequency" },
	{ "switch-output-event", 0, "use --switch-output, and send skid SIGUSR2 when the event occurs" },
	{ "timestamp-filename", 0, "put the time in the name that you give to -o" },
	{ "max-size", 0, "use 'ulimit -f': all that fits stays readable" },
	{ "control", 0, "use -D with ranges, or attach with -p when the time comes" },
	{ "dry-run", 0, "use 'skid explain -e EVENT'" },
	{ "verbose", 'v', "use 'skid explain --try -e EVENT' to see what an event becomes" },
	{ "setup-filter", 0, USE_PERF },
	{ "snapshot", 'S', NO_TRACE },
	{ "aux-sample", 0, NO_TRACE },
	{ "kcore", 0, NO_TRACE },
	{ "no-buildid", 'B', BUILD_IDS },
	{ "buildid-all", 0, BUILD_IDS },
	{ "debuginfod", 0, "set DEBUGINFOD_URLS" },
	{ "vmlinux", 0, "give --vmlinux to the command that reads the file" },
	{ "synth", 0, "leave it out: skid describes only the processes that it profiles" },
	{ "proc-map-timeout", 0, "leave it out: skid reads every mapping" },
	{ "realtime", 'r', AUTOMATIC },
	{ "threads", 0, AUTOMATIC },
	{ "aio", 0, AUTOMATIC },
	{ "affinity", 0, AUTOMATIC },
	{ "mmap-flush", 0, AUTOMATIC },
	{ "no-buffering", 0, "leave it out: data reaches the output four times a second" },
	{ "num-thread-synthesize", 0, AUTOMATIC },
	{ 0 },
};

struct skid_error *cli_sampling_check(const struct cli_record_settings *settings)
{
	SKID_TRY(skid_target_check(&settings->options.target));
	if (settings->jit && skid_target_attaches(&settings->options.target))
		return skid_error_hint(
			skid_error_new("--jit sets up a command that skid starts, so it cannot go with -p, -t or -u"),
			"leave it out; 'skid report' says what a running program needs");
	return NULL;
}
