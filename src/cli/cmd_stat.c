#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "capture/refusal.h"
#include "capture/workload.h"
#include "cli/commands.h"
#include "cli/event_options.h"
#include "cli/messages.h"
#include "event/catalog.h"
#include "event/traits.h"
#include "render/counts.h"

#define MILLISECOND 1000000ULL
#define NEVER UINT64_MAX
#define TARGET_CHECK_INTERVAL (20 * MILLISECOND)

struct settings {
	struct cli_events events;
	struct skid_target target;
	struct skid_counts_layout layout;
	struct skid_buf metrics;
	enum skid_count_mode mode;
	const char *output;
	unsigned detail, repeat, interval, interval_count, delay, timeout, log_fd;
	bool append, merge, scale, null;
};

static void settings_cleanup(struct settings *settings)
{
	cli_events_cleanup(&settings->events);
	skid_buf_cleanup(&settings->metrics);
}

static struct skid_error *add_detail(void *field, SKID_UNUSED const char *value)
{
	++*(unsigned *)field;
	return NULL;
}

/* Without a value, for --topdown. */
static struct skid_error *add_metrics(void *field, const char *value)
{
	struct skid_buf *names = field;
	skid_buf_printf(names, "%s%s", names->size ? "," : "", value ?: "TopdownL1");
	return NULL;
}

static struct skid_error *set_separator(void *field, const char *value)
{
	return cli_set_string(field, strcmp(value, "\\t") ? value : "\t");
}

#define MODE_SETTER(name, mode) \
	static struct skid_error *name(void *field, SKID_UNUSED const char *value) \
	{ \
		*(enum skid_count_mode *)field = mode; \
		return NULL; \
	}
MODE_SETTER(set_per_cpu, SKID_COUNT_PER_CPU)
MODE_SETTER(set_per_core, SKID_COUNT_PER_CORE)
MODE_SETTER(set_per_die, SKID_COUNT_PER_DIE)
MODE_SETTER(set_per_socket, SKID_COUNT_PER_SOCKET)
MODE_SETTER(set_per_thread, SKID_COUNT_PER_THREAD)

#define AT(field) offsetof(struct settings, field)

static const struct cli_option options[] = {
	{ "detailed", 'd', NULL, "add cache events; up to three times", add_detail, AT(detail) },
	{ "metrics", 'M', "NAMES", "metrics, or groups of them; see 'skid list metric'", add_metrics, AT(metrics) },
	{ "topdown", 0, NULL, "the same as -M TopdownL1", add_metrics, AT(metrics) },
	{ "metric-only", 0, NULL, "print only lines that have a figure", cli_set_true, AT(layout.metrics_only) },
	{ "null", 'n', NULL, "count nothing; only time the command", cli_set_true, AT(null) },
	{ "repeat", 'r', "N", "run N times, and show mean and spread; 0 is until Ctrl-C", cli_set_unsigned,
	  AT(repeat) },
	{ "interval-print", 'I', "MS", "print the counts of each interval", cli_set_unsigned, AT(interval) },
	{ "interval-count", 0, "N", "stop after N intervals", cli_set_unsigned, AT(interval_count) },
	{ "delay", 'D', "MS", "start counting after this long", cli_set_unsigned, AT(delay) },
	{ "timeout", 0, "MS", "stop after this long", cli_set_unsigned, AT(timeout) },
	{ "no-aggr", 'A', NULL, "a line for each CPU", set_per_cpu, AT(mode) },
	{ "per-core", 0, NULL, "a line for each core", set_per_core, AT(mode) },
	{ "per-die", 0, NULL, "a line for each die", set_per_die, AT(mode) },
	{ "per-socket", 0, NULL, "a line for each socket", set_per_socket, AT(mode) },
	{ "per-thread", 0, NULL, "a line for each thread of -p or -t", set_per_thread, AT(mode) },
	{ "no-merge", 0, NULL, "a line for each kind of core and each uncore box", cli_set_false, AT(merge) },
	{ "hybrid-merge", 0, NULL, NULL, cli_set_true, AT(merge) },
	{ "scale", 0, NULL, "--no-scale leaves multiplexed counts as they were read", cli_set_true, AT(scale) },
	{ "big-num", 'B', NULL, "--no-big-num leaves out the commas", cli_set_true, AT(layout.big_numbers) },
	{ "field-separator", 'x', "TEXT", "separated values", set_separator, AT(layout.separator) },
	{ "json-output", 'j', NULL, "a JSON object a line", cli_set_true, AT(layout.json) },
	{ "output", 'o', "FILE", "write there, and not to standard error", cli_set_string, AT(output) },
	{ "append", 0, NULL, "add to that file", cli_set_true, AT(append) },
	{ "log-fd", 0, "FD", "write to this descriptor", cli_set_unsigned, AT(log_fd) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "verbose", 'v', "'skid explain --try -e EVENTS' shows the attributes" },
	{ "sync", 'S', "run sync first" },
	{ "pre", 0, "run that command first" },
	{ "post", 0, "run that command afterwards" },
	{ "table", 0, "-r prints the mean and spread; loop in the shell for each run's figures" },
	{ "transaction", 'T', "use -M transaction, with --events-dir" },
	{ "td-level", 0, "use -M TopdownL2 and so on, with --events-dir" },
	{ "bpf-counters", 0, "leave it out: the counts are the same" },
	{ "bpf-prog", 'b', "use 'bpftool prog profile'" },
	{ "for-each-cgroup", 0, "repeat the events and list the cgroups: -e cs,cs -G a,b" },
	{ "all-user", 0, "add :u to the events" },
	{ "all-kernel", 0, "add :k to the events" },
	{ "per-node", 0, "use --per-socket, or -C with the node's CPUs" },
	{ "per-cache", 0, "use --per-die, or -C with the cache's CPUs" },
	{ "per-cluster", 0, "use -C with the cluster's CPUs" },
	{ "control", 0, "use -D and --timeout" },
	{ "summary", 0, "run without -I for totals" },
	{ "interval-clear", 0, "use -I alone" },
	{ "metric-no-group", 0, "leave it out: skid does not group a metric's events" },
	{ "metric-no-merge", 0, "metrics always share their events; run one metric at a time" },
	{ "metric-no-threshold", 0, "leave it out: skid counts nothing for thresholds" },
	{ "no-csv-summary", 0, "leave it out: -I prints no summary" },
	{ "percore-show-thread", 0, "use --per-core" },
	{ "bpf-attr-map", 0, "leave it out: skid does not count through BPF" },
	{ "iostat", 0, "count the uncore_iio events with --no-merge" },
	{ "quiet", 0, "use -o /dev/null" },
	{ "record-tpebs", 0, "metrics use the mean latencies in the JSON files" },
	{ "smi-cost", 0, "count msr/smi/, msr/aperf/ and cycles" },
	{ "cputype", 0, "name the PMU, as in cpu_core/cycles/" },
	{ 0 },
};

struct session {
	struct settings *settings;
	char **command; /* Empty if there is none. */
	struct skid_inheritance inheritance;
	struct skid_host host;
	struct skid_event_list *list;
	struct skid_metrics metrics;
	struct skid_workload *workload;
	struct skid_capture *capture;
	struct skid_counts *counts;
	struct skid_buf text, subject;
	int out, signals, status;
	uint64_t start, last_reading;
	unsigned intervals;
	bool interrupted;
};

static void session_cleanup(struct session *session)
{
	skid_counts_free(session->counts);
	skid_capture_free(session->capture);
	skid_workload_free(session->workload);
	skid_metrics_cleanup(&session->metrics);
	skid_event_list_free(session->list);
	skid_host_cleanup(&session->host);
	skid_buf_cleanup(&session->text);
	skid_buf_cleanup(&session->subject);
	skid_fd_cleanup(&session->signals);
}

static struct skid_error *check(struct settings *settings, char **command)
{
	struct skid_target *target = &settings->target;
	bool attaches = skid_target_attaches(target);
	if (*command && (!strcmp(*command, "record") || !strcmp(*command, "report")))
		return skid_error_hint(
			skid_error_new("skid does not have perf's 'stat %s'", *command),
			"save counts with -j or -x, and -o; to count a program of that name, give its path");
	SKID_TRY(skid_target_check(target));
	if (!*command && !attaches && !skid_target_system_wide(target))
		return skid_error_hint(skid_error_new("nothing to count"), "give a command, -p, -t, -a, -C or -G");
	if (attaches && target->cpus)
		return skid_error_new("-C counts every task on those CPUs, so it cannot go with -p or -t");
	if (settings->mode == SKID_COUNT_PER_THREAD && !attaches)
		return skid_error_new("--per-thread needs -p or -t");
	if (settings->mode && settings->mode != SKID_COUNT_PER_THREAD && !skid_target_system_wide(target))
		return skid_error_new("-A, --per-core, --per-die and --per-socket need -a, -C or -G");
	if (settings->repeat != 1 && (!*command || settings->interval))
		return skid_error_new("-r needs a command, and cannot go with -I");
	if (settings->interval_count && !settings->interval)
		return skid_error_new("--interval-count needs -I");
	if (settings->layout.json && settings->layout.separator)
		return skid_error_new("choose one of -j and -x");
	if (settings->append && !settings->output)
		return skid_error_hint(skid_error_new("--append needs -o"), "for --log-fd, open the file with >>");
	if (settings->null && (settings->events.words.count || settings->metrics.size || settings->detail))
		return skid_error_new("-n counts nothing, so it cannot go with -e, -M or -d");
	return NULL;
}

static struct skid_error *choose_events(struct session *session)
{
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};
	struct settings *settings = session->settings;
	bool system_wide = skid_target_system_wide(&settings->target);
	SKID_TRY(cli_events_parse(&settings->events, &session->host, &session->list));
	struct skid_event_list *list = session->list;
	if (settings->metrics.size)
		SKID_TRY(
			skid_metrics_choose(&session->metrics, list, skid_buf_string(&settings->metrics), system_wide));
	if (!list->events.count && !settings->null && !settings->metrics.size) {
		SKID_TRY(skid_event_list_add_implicit(list, system_wide ? "cpu-clock" : "task-clock"));
		SKID_TRY(skid_event_list_add_implicit(
			list,
			"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"));
	}
	for (size_t i = 0; i < settings->detail && i < SKID_COUNT(details); i++)
		SKID_TRY(skid_event_list_add_implicit(list, details[i]));
	return skid_counts_prepare(list);
}

/* The kernel's accounting of the command covers exactly a whole, inherited run. */
static bool usage_applies(const struct session *session)
{
	const struct settings *settings = session->settings;
	return session->capture->starts_on_exec && !settings->interval && !settings->delay &&
	       !settings->target.no_inherit;
}

/* An event that the machine lacks, or that needs the kernel, is shown as missing. Any other refusal is an error. */
static struct skid_error *report_refusals(struct session *session)
{
	struct skid_event_list *list = session->list;
	const char *last_cause = "";
	bool kernel_excluded = false;
	SKID_VEC_EACH(item, &list->events) {
		struct skid_event *event = *item;
		struct skid_error *refusal = event->refusal;
		kernel_excluded |= event->kernel_excluded && !refusal && !skid_event_is_clock(event);
		if (!refusal)
			continue;
		int errnum = refusal->errnum;
		bool lacking = errnum == ENOENT || errnum == ENODEV || errnum == ENXIO || errnum == EOPNOTSUPP ||
			       (errnum == EINVAL && (event->implicit || event->attr.type == PERF_TYPE_HW_CACHE));
		bool hidden = errnum == EACCES && event->attr.type == PERF_TYPE_SOFTWARE &&
			      skid_event_needs_kernel(event) &&
			      (session->capture->descriptors.count || session->capture->starts_on_exec);
		bool demanding =
			event->probe || (event->pmu && (skid_event_guest_typed(event) || skid_event_precision(event)));
		if (!hidden && (!lacking || demanding))
			return SKID_TAKE(event->refusal);
		bool replaced =
			hidden && usage_applies(session) && event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
		if (replaced || !refusal->cause || !strcmp(refusal->cause, last_cause) ||
		    (event->implicit && lacking && event->pmu))
			continue;
		last_cause = refusal->cause;
		skid_notes_add(&list->notes,
			       skid_error_hint(skid_error_cause(skid_error_new("%s cannot be counted", event->name),
								"%s", refusal->cause),
					       "%s", refusal->hint ?: "see 'skid doctor'"));
	}
	if (kernel_excluded)
		skid_notes_add(&list->notes,
			       skid_refusal_no_kernel_access(list->host,
							     skid_error_new("counts marked :u leave out the kernel")));
	return NULL;
}

static struct skid_error *open_events(struct session *session)
{
	struct settings *settings = session->settings;
	/* Events on other tasks stay open from run to run. */
	if (session->capture && !session->capture->starts_on_exec)
		return NULL;
	struct skid_capture_options how = { .target = &settings->target,
					    .workload = session->workload ? session->workload->pid : 0,
					    .delayed = settings->delay,
					    .keep_going = true };
	/* Closing the last event first would make the kernel take its hooks down, and slowly put them back. */
	SKID_AUTO(skid_capture) SKID_UNUSED struct skid_capture *previous = SKID_TAKE(session->capture);
	SKID_TRY(skid_capture_open(session->list, &how, &session->capture));
	if (session->counts)
		return skid_counts_reopened(session->counts, session->capture);
	SKID_TRY(report_refusals(session));
	SKID_TRY(skid_counts_new(session->list, session->capture, settings->mode, settings->merge, &session->counts));
	session->counts->no_scale = !settings->scale;
	if (settings->output &&
	    (session->out = open(settings->output, O_WRONLY | O_CREAT | O_CLOEXEC | O_APPEND, 0666)) < 0)
		return skid_error_os(errno, "cannot write '%s'", settings->output);
	return NULL;
}

/* The file is emptied only once there is something to put in it. */
static struct skid_error *print_counts(struct session *session)
{
	struct settings *settings = session->settings;
	if (settings->output && !session->intervals) {
		if (!settings->append && lseek(session->out, 0, SEEK_END) > 0 && ftruncate(session->out, 0))
			return skid_error_os(errno, "cannot write '%s'", settings->output);
		if (!settings->layout.json)
			skid_buf_printf(&session->text, "# started on %s\n",
					ctime_r(&(time_t){ time(NULL) }, (char[26]){ 0 }));
	}
	settings->layout.interval_heading = session->intervals++ % 25 == 0;
	skid_render_counts(&session->text, session->counts, &session->metrics, &settings->layout);
	return skid_buf_flush(&session->text, session->out, settings->output ?: "the counts");
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct skid_error *take_reading(struct session *session, uint64_t now)
{
	struct skid_count_times times = { (double)(now - session->last_reading) / 1e9, NAN, NAN, NAN };
	session->last_reading = now;
	if (session->workload && session->workload->reaped && usage_applies(session)) {
		const struct rusage *usage = &session->workload->usage;
		times.user = seconds_of(usage->ru_utime);
		times.system = seconds_of(usage->ru_stime);
		times.switches = (double)(usage->ru_nvcsw + usage->ru_nivcsw);
	}
	SKID_TRY(skid_counts_read(session->counts, session->capture, &times));
	if (!session->settings->interval)
		return NULL;
	session->settings->layout.interval_end = (double)(now - session->start + 1) / 1e9;
	SKID_TRY(print_counts(session));
	skid_counts_clear(session->counts);
	return NULL;
}

/* Gives whether the run is over. A signal goes on to the command, whose end then ends the run. */
static bool wait_until(struct session *session, uint64_t deadline)
{
	struct skid_workload *workload = session->workload;
	const struct skid_target *target = &session->settings->target;
	bool watches_target = !workload && skid_target_attaches(target);
	for (uint64_t now; (now = skid_clock_ns(CLOCK_MONOTONIC)) < deadline;) {
		uint64_t wait =
			SKID_MIN(deadline - now, watches_target ? TARGET_CHECK_INTERVAL : 3600000 * MILLISECOND);
		struct pollfd fds[] = { { session->signals, POLLIN, 0 },
					{ workload ? workload->exit_fd : -1, POLLIN, 0 } };
		ppoll(fds, SKID_COUNT(fds), &(struct timespec){ wait / 1000000000, wait % 1000000000 }, NULL);
		struct signalfd_siginfo signal;
		if (fds[0].revents && read(session->signals, &signal, sizeof(signal)) > 0) {
			session->interrupted = true;
			/* The terminal has signalled the command itself. */
			if (workload && signal.ssi_code != SI_KERNEL)
				skid_workload_signal(workload, (int)signal.ssi_signo);
		}
		if (fds[1].revents)
			skid_workload_wait(workload);
		if (workload ? workload->reaped
			     : session->interrupted ||
				       (watches_target && skid_capture_target_gone(session->capture, target)))
			return true;
	}
	return false;
}

static struct skid_error *count_until_done(struct session *session)
{
	const struct settings *settings = session->settings;
	uint64_t end = settings->timeout ? session->start + settings->timeout * MILLISECOND : NEVER;
	uint64_t step = settings->interval * MILLISECOND;
	for (;;) {
		uint64_t tick =
			step ? session->last_reading + step - (session->last_reading - session->start) % step : NEVER;
		bool over = wait_until(session, SKID_MIN(tick, end)) || end <= tick ||
			    session->intervals + 1 == settings->interval_count;
		uint64_t now = skid_clock_ns(CLOCK_MONOTONIC);
		if (over)
			SKID_TRY(skid_capture_disable(session->capture, SKID_CAPTURE_ALL));
		SKID_TRY(take_reading(session, now));
		if (over)
			return NULL;
	}
}

static struct skid_error *run_once(struct session *session)
{
	const struct settings *settings = session->settings;
	skid_workload_free(SKID_TAKE(session->workload));
	if (*session->command)
		SKID_TRY(skid_workload_new(session->command, NULL, &session->inheritance, &session->workload));
	SKID_TRY(open_events(session));
	struct skid_workload *workload = session->workload;
	if (!settings->delay)
		SKID_TRY(skid_capture_enable(session->capture, SKID_CAPTURE_ALL | SKID_CAPTURE_UNLESS_ON_EXEC));
	session->start = skid_clock_ns(CLOCK_MONOTONIC);
	struct skid_error *err = workload ? skid_workload_release(workload) : NULL;
	if (err) {
		session->status = workload->status;
		return err;
	}
	if (settings->delay) {
		if (!wait_until(session, session->start + settings->delay * MILLISECOND))
			SKID_TRY(skid_capture_enable(session->capture, SKID_CAPTURE_ALL));
		session->start = skid_clock_ns(CLOCK_MONOTONIC);
	}
	session->last_reading = session->start;
	err = count_until_done(session);
	if (workload && !workload->reaped) {
		skid_workload_signal(workload, SIGTERM);
		skid_workload_wait(workload);
	} else if (workload && workload->status) {
		session->status = workload->status;
		if (workload->signal && !session->interrupted)
			skid_notes_add(&session->list->notes,
				       skid_error_new("%s: %s", workload->program, strsignal(workload->signal)));
	}
	return err;
}

static const char *describe_subject(struct session *session)
{
	const struct skid_target *target = &session->settings->target;
	struct skid_buf *out = &session->subject;
	if (skid_target_attaches(target))
		skid_buf_printf(out, "%s id '%s", target->pids ? "process" : "thread", target->pids ?: target->tids);
	else if (skid_target_system_wide(target))
		skid_buf_printf(out, "'%s%s", target->cpus ? "CPU(s) " : "system wide", target->cpus ?: "");
	for (size_t i = 0, own = !out->size; own && session->command[i]; i++)
		skid_buf_printf(out, "%s%s", i ? " " : "'", session->command[i]);
	skid_buf_putc(out, '\'');
	return skid_buf_string(out);
}

static struct skid_error *count(struct session *session)
{
	struct settings *settings = session->settings;
	sigset_t stops;
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	if ((session->signals = signalfd(-1, &stops, SFD_CLOEXEC)) < 0)
		return skid_error_os(errno, "cannot watch for signals");
	settings->layout.subject = describe_subject(session);
	for (unsigned run = 0; (run < settings->repeat || !settings->repeat) && !session->interrupted; run++)
		SKID_TRY(run_once(session));
	return settings->interval ? NULL : print_counts(session);
}

static int run_stat(int argc, char **argv)
{
	SKID_AUTO(settings)
	struct settings settings = {
		.repeat = 1, .log_fd = STDERR_FILENO, .merge = true, .scale = true, .layout.big_numbers = true
	};
	char **command = cli_parse(&cli_stat_command, argc, argv, &settings);
	SKID_AUTO(session)
	struct session session = {
		.settings = &settings, .command = command, .out = (int)settings.log_fd, .signals = -1
	};
	skid_inheritance_save(&session.inheritance);
	skid_host_init(&session.host);
	struct skid_error *err = check(&settings, command) ?: choose_events(&session);
	if (err)
		return cli_usage_error(err);
	err = count(&session);
	/* A program that reads the counts from standard error must find nothing else there. */
	bool read_by_program = (settings.layout.json || settings.layout.separator) && session.out == STDERR_FILENO;
	if (err || !read_by_program || isatty(STDERR_FILENO))
		cli_print_notes(&session.list->notes);
	int failed = cli_finish(err);
	return session.status ?: failed;
}

const struct cli_command cli_stat_command = {
	.name = "stat",
	.summary = "count events in a command, in running tasks or on CPUs",
	.usage = "[--] [COMMAND [ARGUMENT...]]",
	.examples = "  skid stat -r 5 ./app\n"
		    "  skid stat -e '{cycles,instructions}:u' -e uprobe:libc:malloc ./app\n"
		    "  skid stat -a -A -I 1000 -e context-switches\n",
	.groups =
		(const struct cli_group[]){
			{ cli_event_options, AT(events) }, { cli_target_options, AT(target) }, { options, 0 }, { 0 } },
	.missing = missing,
	.runs_program = true,
	.run = run_stat,
};
