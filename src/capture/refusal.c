#include "capture/refusal.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/text.h"
#include "capture/kernel_features.h"
#include "event/catalog.h"
#include "event/field.h"
#include "event/traits.h"

#define AS_ROOT "run as root or with CAP_PERFMON, or "

static int64_t paranoid_level(struct skid_host *host)
{
	return skid_host_sysctl(host, "perf_event_paranoid", 2);
}

static struct skid_error *needs_level(struct skid_host *host, struct skid_error *err, const char *effect, int level)
{
	skid_error_cause(err, "kernel.perf_event_paranoid is %" PRId64 ", which %s", paranoid_level(host), effect);
	return skid_error_hint(err, AS_ROOT "lower it: sysctl kernel.perf_event_paranoid=%d", level);
}

struct skid_error *skid_refusal_no_kernel_access(struct skid_host *host, struct skid_error *err)
{
	return needs_level(host, err, "allows user-space events only", 1);
}

static struct skid_error *say(struct skid_error *err, const char *cause, const char *hint)
{
	return skid_error_hint(skid_error_cause(err, "%s", cause), "%s", hint);
}

static struct skid_error *explain_denial(struct skid_host *host, const struct skid_refusal *refusal,
					 struct skid_error *err)
{
	const struct skid_event *event = refusal->event;
	const struct skid_attr dummy = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	int64_t level = skid_host_privileged(host) ? -1 : paranoid_level(host);
	if (skid_try_attr(host, dummy))
		return level > 2 ? needs_level(host, err, "forbids every event without privilege", 2)
				 : say(err,
				       "a seccomp filter or security module forbids perf_event_open, as containers do",
				       "start the container with --cap-add PERFMON, or with a profile that allows the "
				       "call");
	if (event->probe && !skid_host_privileged(host))
		return say(err, "making a probe takes privilege, whatever perf_event_paranoid is",
			   "run as root, or with CAP_PERFMON and CAP_SYS_ADMIN");
	if (refusal->thread < 0 && level > 0)
		return needs_level(host, err, "forbids observing whole CPUs", 0);
	if (!(event->attr.flags & SKID_ATTR_EXCLUDE_KERNEL) && level > 1) {
		if (skid_event_needs_kernel(event))
			return needs_level(host, err, "allows user-space events only, and this one fires in the kernel",
					   1);
		skid_refusal_no_kernel_access(host, err);
		return skid_error_hint(err, "use %s%su, or " AS_ROOT "set it to 1 with sysctl", event->stem,
				       skid_ends_with(event->stem, "/") ? "" : ":");
	}
	if (level > 1 && (event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR ||
			  event->attr.branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)))
		return needs_level(host, err, "hides physical addresses and the kernel's branches", 1);
	if (refusal->attached && level >= 0)
		return say(err, "the task belongs to another user, or forbids tracing", AS_ROOT "run as its user");
	if (event->attr.type == PERF_TYPE_TRACEPOINT && level >= 0)
		return needs_level(host, err, "forbids raw tracepoint data", -1);
	return say(err, "the kernel denies it: lockdown, a security module, or a PMU that only root may use",
		   "see /sys/kernel/security/lockdown and the audit log");
}

static bool is_hardware(const struct skid_event *event)
{
	uint32_t type = event->attr.type;
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

static struct skid_error *explain_kprobe(struct skid_host *host, const struct skid_event *event, struct skid_error *err)
{
	SKID_AUTO(skid_buf) struct skid_buf symbols = { 0 };
	skid_host_read(host, SKID_PROCFS, &symbols, "kallsyms");
	skid_buf_putc(&symbols, '\0');
	struct skid_suggestion suggestion = { .word = event->probe };
	size_t matches = 0;
	for (char *rest = symbols.failed ? NULL : symbols.data; rest;) {
		char *line = strsep(&rest, "\n"), *type = strchr(line, ' ');
		if (!type || (type[1] != 't' && type[1] != 'T') || !type[2])
			continue;
		char *name = type + 3;
		name[strcspn(name, "\t")] = '\0';
		matches += !strcmp(name, event->probe);
		skid_suggestion_offer(&suggestion, name);
	}
	if (matches > 1)
		return say(err, "several kernel functions have that name",
			   "give an address from /proc/kallsyms instead");
	if (matches)
		return say(
			err, "the kernel does not allow a probe there",
			"probe a caller; an offset must be at the start of an instruction, and 0 for a return probe");
	skid_error_cause(err, "the kernel has no function '%s'", event->probe);
	return suggestion.best ? skid_error_hint(err, "did you mean '%s'?", suggestion.best)
			       : skid_error_hint(err, "it may be inlined, or in a module that is not loaded");
}

static bool explain_limit(struct skid_host *host, const struct skid_refusal *refusal, struct skid_error *err)
{
	const struct skid_attr *attr = &refusal->event->attr;
	int64_t rate = skid_host_sysctl(host, "perf_event_max_sample_rate", INT64_MAX);
	struct rlimit limit;
	if (refusal->errnum == EMFILE && !getrlimit(RLIMIT_NOFILE, &limit)) {
		bool hard = limit.rlim_cur == limit.rlim_max;
		skid_error_cause(err, "it takes about %zu descriptors, and the %s limit on open files is %ju",
				 refusal->descriptors_needed, hard ? "hard" : "soft", (uintmax_t)limit.rlim_cur);
		skid_error_hint(err, "raise it (ulimit -%cn), or choose fewer events, threads or CPUs",
				hard ? 'H' : 'S');
	} else if (refusal->errnum == EINVAL && attr->flags & SKID_ATTR_FREQ && attr->sample_period > (uint64_t)rate) {
		skid_error_cause(err, "%" PRIu64 " Hz is above kernel.perf_event_max_sample_rate, which is %" PRId64,
				 attr->sample_period, rate);
		skid_error_hint(err, "use a lower frequency, or raise that with sysctl");
	} else if (refusal->errnum == EOVERFLOW) {
		skid_error_cause(err, "a stack of %u frames is above kernel.perf_event_max_stack, which is %" PRId64,
				 attr->sample_max_stack, skid_host_sysctl(host, "perf_event_max_stack", 127));
		skid_error_hint(err, "use a lower max-stack, or raise that with sysctl");
	} else if (refusal->errnum == E2BIG && refusal->kernel_attr_size < attr->size) {
		skid_error_cause(err, "it sets attr%u, and this kernel's perf_event_attr ends after attr%u (%u bytes)",
				 attr->size / 8 - 1, refusal->kernel_attr_size / 8 - 1, refusal->kernel_attr_size);
		skid_error_hint(err, "drop that term, or use a newer kernel");
	} else {
		return false;
	}
	return true;
}

/* Typed bits that any event would be refused for, found on a software event. Gives @err, or NULL if there are none. */
static struct skid_error *explain_unknown_bits(struct skid_host *host, const struct skid_event *event,
					       struct skid_error *err)
{
	const char *feature = skid_features_find_missing(&(struct skid_features){ 0 }, host, event);
	if (feature)
		return skid_error_hint(skid_error_cause(err, "this kernel lacks %s", feature), "use a newer kernel");
	for (unsigned word = SKID_WORD_SAMPLE_TYPE; word <= SKID_WORD_FLAGS; word++) {
		/* The bits that every supported kernel knows lie below these. */
		unsigned first_new = word == SKID_WORD_FLAGS ? 38 : word == SKID_WORD_READ_FORMAT ? 5 : 25;
		for (unsigned bit = first_new; bit < 64; bit++) {
			struct skid_attr probe = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
			probe.words[word] = event->attr.words[word] & 1ULL << bit;
			if (probe.words[word] && skid_try_attr(host, probe) == EINVAL)
				return skid_error_hint(
					skid_error_cause(err, "attr%u:%u is a reserved bit in this kernel", word, bit),
					"clear it, or use the kernel that it is meant for");
		}
	}
	return NULL;
}

static struct skid_error *explain_guest_choice(const struct skid_event *event, bool refuses_either,
					       struct skid_error *err)
{
	skid_error_cause(err, "the combination :%s is invalid on PMU '%s'", event->modifiers, event->pmu->name);
	SKID_AUTO(skid_buf) struct skid_buf others = { 0 };
	for (const char *letter = event->modifiers; *letter; letter++)
		skid_buf_add(&others, letter, !strchr("GH", *letter));
	const char *colon = skid_ends_with(event->stem, "/") ? "" : ":", *rest = skid_buf_string(&others);
	if (event->attr.flags & SKID_ATTR_EXCLUDE_GUEST || refuses_either)
		return skid_error_hint(err, "use %s%s%s, with neither G nor H", event->stem, *rest ? colon : "", rest);
	return skid_error_hint(err, "use %s%s%sH, or neither G nor H%s", event->stem, colon, rest,
			       skid_event_precision(event) ? "; or drop the p to include guests" : "");
}

static struct skid_error *explain_by_pmu(struct skid_event_list *list, const struct skid_refusal *refusal,
					 struct skid_error *err)
{
	const struct skid_event *event = refusal->event;
	int errnum = refusal->errnum;
	bool invalid = errnum == EINVAL || errnum == EOPNOTSUPP;
	const struct skid_rule *rule = event->pmu ? skid_traits_broken_rule(event, errnum) : NULL;
	if (rule && rule->kind == SKID_RULE_GUESTS)
		return skid_error_cause(explain_guest_choice(event, errnum == EINVAL, err),
					"the combination :%s is invalid on PMU '%s': %s", event->modifiers,
					event->pmu->name, rule->cause);
	if (rule && event->kernel_excluded && rule->kind == SKID_RULE_MODES)
		return skid_error_hint(
			skid_error_cause(err, "%s, and this user may not observe the kernel", rule->cause),
			AS_ROOT "set kernel.perf_event_paranoid to 1 or less");
	if (rule && rule->kind != SKID_RULE_GUESS)
		return say(err, rule->cause, rule->hint);
	if (is_hardware(event) && !event->pmu && !skid_catalog_find_cores(list->catalog))
		return say(err, "this machine has no hardware PMU, as in most virtual machines",
			   "use a software event such as cpu-clock, or give the VM a PMU (QEMU: -cpu host)");
	if (invalid && refusal->grouped && event->leader->pmu != event->pmu && event->pmu && event->pmu->core)
		return say(err, "a group cannot mix the events of different hardware PMUs", "use a group for each PMU");
	if (errnum == EINVAL && refusal->grouped && !skid_try_attr(list->host, event->attr))
		return say(err, "it opens on its own, but its group does not fit the PMU's counters",
			   "use smaller groups, or a weak one, '{...}:W'; the NMI watchdog holds one counter");
	if (invalid && event->pmu && skid_event_guest_typed(event))
		return explain_guest_choice(event, false, err);
	if (rule)
		return say(err, rule->cause, rule->hint);
	if (invalid && skid_event_precision(event))
		return say(err, "the PMU cannot sample it at that precision",
			   "use fewer p, or :P for the highest that works");
	if (errnum == EOPNOTSUPP && event->attr.sample_period)
		return say(err,
			   "the PMU cannot sample this: it has no interrupt, or lacks something that the sample needs",
			   "count it with skid stat, or sample cpu-clock");
	if (errnum == ENOENT || errnum == ENODEV || errnum == ENXIO)
		return say(err, event->pmu ? "the PMU has no such event" : "the kernel has no PMU of that type",
			   "see 'skid list' for the events of this machine");
	if (errnum == EBUSY)
		return say(err, "another user has the PMU to itself",
			   "stop the other profiler, or drop the e modifier");
	return skid_error_hint(err, "'skid explain' shows the attributes that were refused; dmesg may say more");
}

struct skid_error *skid_refusal_explain(struct skid_event_list *list, const struct skid_refusal *refusal)
{
	const struct skid_event *event = refusal->event;
	int errnum = refusal->errnum;
	struct skid_error *err = refusal->attached ? skid_error_os(errnum, "cannot open event '%s' on task %d",
								   event->name, refusal->thread)
						   : skid_error_os(errnum, "cannot open event '%s'", event->name);
	if (errnum == ESRCH)
		return skid_error_cause(err, "the task has ended");
	if (errnum == ENOSYS)
		return say(err, "this kernel or sandbox has no perf_event_open",
			   "use a kernel with CONFIG_PERF_EVENTS");
	if (errnum == EACCES || errnum == EPERM)
		return explain_denial(list->host, refusal, err);
	if (explain_limit(list->host, refusal, err) ||
	    (errnum == EINVAL && explain_unknown_bits(list->host, event, err)))
		return err;
	if (errnum == ENOENT && event->cgroup && *event->cgroup && !skid_try_attr(list->host, event->attr)) {
		/* The event exists, so this must not pass for one that the machine lacks. */
		err->errnum = EBADF;
		return say(err, "the cgroup has no perf_event controller",
			   "in version 2, enabling any controller in the parent's cgroup.subtree_control brings it");
	}
	if (event->probe && !strcmp(event->pmu->name, "kprobe"))
		return explain_kprobe(list->host, event, err);
	return explain_by_pmu(list, refusal, err);
}

struct skid_error *skid_refusal_explain_filter(struct skid_host *host, const struct skid_event *event, int errnum)
{
	struct skid_error *err =
		skid_error_os(errnum, "the kernel refuses the filter '%s' for %s", event->filter, event->name);
	SKID_AUTO(skid_buf) struct skid_buf format = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf fields = { 0 };
	skid_host_read(host, SKID_TRACEFS, &format, "events/%s/format", event->tracepoint ?: "");
	/* Each is declared as in C: "field:char comm[16];". */
	for (const char *at = skid_buf_string(&format); (at = strstr(at, "field:"));) {
		const char *end = at + strcspn(at, ";"), *name = memrchr(at, ' ', end - at);
		if (name && !skid_starts_with(name, " common_"))
			skid_buf_printf(&fields, "%.*s", (int)strcspn(name, "[;"), name);
		at = end;
	}
	return skid_error_hint(err, "write comparisons joined by && and ||, over these fields:%s common_pid",
			       skid_buf_string(&fields));
}

struct skid_error *skid_refusal_explain_ring(struct skid_host *host, size_t size, int errnum)
{
	struct skid_error *err = skid_error_os(errnum, "cannot map a ring of %zu KiB", size / 1024);
	struct rlimit limit;
	if (errnum != EPERM || getrlimit(RLIMIT_MEMLOCK, &limit))
		return err;
	skid_error_cause(err,
			 "rings count as locked memory: a user's share kernel.perf_event_mlock_kb, %" PRId64
			 " KiB a CPU, and then each process has ulimit -l, %ju KiB",
			 skid_host_sysctl(host, "perf_event_mlock_kb", 0), (uintmax_t)limit.rlim_cur / 1024);
	return skid_error_hint(err, "use a smaller ring (-m), end your other profilers, or raise either limit");
}
