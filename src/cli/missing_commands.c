#include "cli/missing_commands.h"

#include "base/base.h"

/* docs/from-perf.md has the same table. */
static const struct {
	const char *name, *advice;
} missing[] = {
	{ "archive", "a recording holds its own names; to annotate it elsewhere, copy what 'skid buildid-list' names "
		     "and use --symfs" },
	{ "bench", "use perf bench; 'skid stat' can count it" },
	{ "buildid-cache", "keep the binaries under one folder, and read with --symfs" },
	{ "check", "use 'skid doctor'" },
	{ "config", "skid has no file of defaults; pass flags" },
	{ "daemon", "use 'skid persist', or run 'skid record --switch-output' from a service manager" },
	{ "data", "use 'skid script --json' or 'skid export'" },
	{ "ftrace", "use trace-cmd or perf ftrace" },
	{ "inject", "use 'skid convert' to rewrite a recording" },
	{ "iostat", "use 'skid stat' with the uncore events that 'skid list' shows" },
	{ "kallsyms", "search /proc/kallsyms" },
	{ "kmem", "use 'skid record -e kmem:kmalloc -g', then 'skid report'" },
	{ "kvm", "run skid inside the guest, or use perf kvm" },
	{ "kwork", "record the irq and workqueue tracepoints, then use 'skid script'" },
	{ "lock", "use 'skid record --wall', or 'skid record -e lock:contention_begin -g' for the kernel's locks" },
	{ "probe",
	  "use 'skid record -e uprobe:BINARY:FUNCTION' or kprobe:FUNCTION; events that perf probe defined work too" },
	{ "sched", "use 'skid record --wall' for waits, or 'skid record -e sched:sched_switch -g' for each switch" },
	{ "test", "use 'skid doctor'" },
	{ "timechart", "use 'skid flame --wall', whose page has a timeline of the threads" },
	{ "trace", "use strace, or 'skid record -e raw_syscalls:sys_enter', then 'skid script'" },
};

const char *cli_missing_command_advice(const char *name)
{
	for (size_t i = 0; i < SKID_COUNT(missing); i++) {
		if (!strcmp(missing[i].name, name))
			return missing[i].advice;
	}
	return NULL;
}
