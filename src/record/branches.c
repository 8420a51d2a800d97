#include "record/branches.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "event/catalog.h"

#define NO_LBR "this machine keeps no branch records (no LBR), like most virtual machines"

enum {
	MAX_COMPANIONS = 2, /* Each holds a counter for as long as its task runs. */
	CALL_STACK = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS |
		     PERF_SAMPLE_BRANCH_NO_CYCLES,
};

struct skid_companions {
	struct skid_host *host;
	const struct skid_capture *capture;
	SKID_VEC(int) fds;
	atomic_uint_fast64_t missed, latest_time;
	size_t count;
	struct skid_snapshots *by_event[];
};

/* The core PMU of @cpu, or any if that is -1; NULL unless it keeps branch records. */
static const struct skid_pmu *pmu_with_branches(struct skid_event_list *list, int cpu)
{
	skid_catalog_find_cores(list->catalog);
	SKID_VEC_EACH(pmu, &list->catalog->cores) {
		if (cpu < 0 || !(*pmu)->cpus || skid_cpus_has((*pmu)->cpus, cpu))
			return skid_pmu_cap(*pmu, "branches", 0) > 0 ? *pmu : NULL;
	}
	return NULL;
}

/* It must be a sampling event, and not a precise one, but it has no ring and all but never overflows. */
static int open_companion(struct skid_event_list *list, uint64_t types, const struct skid_descriptor *leader)
{
	const struct skid_pmu *pmu = pmu_with_branches(list, leader->cpu);
	if (!pmu)
		return -EOPNOTSUPP;
	struct skid_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES | (list->catalog->cores.count > 1 ? (uint64_t)pmu->type << 32 : 0),
		.sample_period = INT32_MAX,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = types,
		.flags = SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV | SKID_ATTR_USE_CLOCKID |
			 (leader->fd < 0 ? SKID_ATTR_DISABLED : leader->event->attr.flags & SKID_ATTR_INHERIT),
		.clockid = CLOCK_MONOTONIC,
	};
	attr.size = skid_attr_smallest_size(&attr);
	return list->host->kernel->open(list->host, &attr, leader->thread, leader->cpu, leader->fd, 0);
}

static bool is_software(const struct skid_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT || event->probe;
}

/* Why @event cannot have a companion that keeps branches of these @types, or NULL. */
static struct skid_error *companion_obstacle(struct skid_event_list *list, const struct skid_event *event,
					     const struct skid_record_options *options, uint64_t types)
{
	size_t wanted = 0, members = 0;
	if (!pmu_with_branches(list, -1))
		return skid_error_new(NO_LBR);
	SKID_VEC_EACH(other, &list->events) {
		wanted += is_software(*other) && !(*other)->side_band;
		members += (*other)->leader == event->leader;
	}
	const struct {
		bool applies;
		const char *what;
	} obstacles[] = {
		{ wanted > MAX_COMPANIONS, "for more than two such events" },
		{ members > 1, "for an event in a group" },
		{ event->probe != NULL, "at a probe" },
		{ event->filter && !event->tracepoint, "beside a sample filter" },
		{ options->target.cgroups != NULL, "with -G" },
		{ event->attr.clockid != CLOCK_MONOTONIC, "with any clock but monotonic" },
	};
	for (size_t i = 0; i < SKID_COUNT(obstacles); i++) {
		if (obstacles[i].applies)
			return skid_error_new("skid cannot take them with BPF %s", obstacles[i].what);
	}
	int fd = open_companion(list, types, &(struct skid_descriptor){ .cpu = -1, .fd = -1 });
	if (fd < 0)
		return skid_error_new("the PMU refuses to keep %s (%s)",
				      types & PERF_SAMPLE_BRANCH_CALL_STACK ? "call stacks" : "these branches",
				      strerror(-fd));
	list->host->kernel->close(list->host, fd);
	SKID_AUTO(skid_snapshots) struct skid_snapshots *trial = NULL;
	return skid_snapshots_load(event->attr.type == PERF_TYPE_TRACEPOINT, &trial);
}

static void unwind_instead(struct skid_event_list *list, const char *missing, const char *cause,
			   enum skid_call_graph *method)
{
	bool by_cfi = *method != SKID_CALL_GRAPH_FRAME_POINTERS;
	struct skid_error *note =
		skid_error_new("%s, so stacks come from %s", missing,
			       by_cfi ? "CFI unwinding, which needs no frame pointers" : "frame pointers");
	skid_notes_add(&list->notes, skid_error_cause(note, "%s", cause));
	*method = by_cfi ? SKID_CALL_GRAPH_CFI : *method;
}

static void plan_companion(struct skid_event_list *list, struct skid_event *event,
			   const struct skid_record_options *options, uint64_t types, enum skid_call_graph *method)
{
	/* The way into the program would use up the kernel's entries, so those come only if asked for. */
	types |= types & PERF_SAMPLE_BRANCH_PLM_ALL ? 0 : PERF_SAMPLE_BRANCH_USER;
	types &= ~(PERF_SAMPLE_BRANCH_HW_INDEX | SKID_SAMPLE_BRANCH_COUNTERS);
	event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	event->attr.branch_sample_type = 0;
	SKID_AUTO(skid_error) struct skid_error *obstacle = companion_obstacle(list, event, options, types);
	if (obstacle) {
		unwind_instead(list,
			       types & PERF_SAMPLE_BRANCH_CALL_STACK
				       ? "tracepoints and software events get no LBR call stacks"
				       : "tracepoints and software events get no branch records",
			       obstacle->message, method);
		return;
	}
	event->snapshot_branches = types;
	/* Taking turns on the PMU would drop hits, and leave gaps in the records. */
	const struct skid_attr needs = { .sample_type = PERF_SAMPLE_CPU, .flags = SKID_ATTR_PINNED };
	skid_event_add_defaults(list, event, &needs, "for the branch records of its companion event");
}

void skid_branches_plan(struct skid_event_list *list, struct skid_event *event,
			const struct skid_record_options *options, enum skid_call_graph *method)
{
	if (event->side_band || !event->attr.sample_period)
		return;
	struct skid_attr asked = { .sample_type = PERF_SAMPLE_BRANCH_STACK,
				   .branch_sample_type = options->branch_types };
	if (options->branch_types)
		skid_event_add_defaults(list, event, &asked, "for branch records");
	uint64_t types = event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK ? event->attr.branch_sample_type : 0;
	bool wants_both = *method == SKID_CALL_GRAPH_LBR && types && !(types & PERF_SAMPLE_BRANCH_CALL_STACK);
	if (wants_both && !pmu_with_branches(list, -1))
		unwind_instead(list, "there are no LBR call stacks", NO_LBR, method);
	else if (wants_both)
		unwind_instead(list, "LBR is in use for branch records", "it keeps branches or a call stack, not both",
			       method);
	if (*method == SKID_CALL_GRAPH_LBR && event->attr.flags & SKID_ATTR_EXCLUDE_USER)
		unwind_instead(list, "the event leaves out user space", "LBR call stacks cover nothing else", method);
	bool wants_stack = *method == SKID_CALL_GRAPH_LBR && !types;

	if (is_software(event)) {
		/* A clock's branches come from following the thread, which needs no privilege. */
		if (wants_stack || (types && !skid_event_is_clock(event)))
			plan_companion(list, event, options, types ?: CALL_STACK, method);
	} else if (wants_stack && !pmu_with_branches(list, -1)) {
		unwind_instead(list, "there are no LBR call stacks", NO_LBR, method);
	} else if (wants_stack) {
		asked.branch_sample_type = CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX;
		skid_event_add_defaults(list, event, &asked, "for LBR call stacks");
	}
}

/* A tracepoint loses its program when any heir of the event that attached it exits. So an event with none does. */
static int attach_to_tracepoint(struct skid_companions *companions, const struct skid_event *event, int program)
{
	struct skid_host *host = companions->host;
	struct skid_attr attr = { .type = PERF_TYPE_TRACEPOINT,
				  .config = event->attr.config,
				  .flags = SKID_ATTR_DISABLED };
	attr.size = skid_attr_smallest_size(&attr);
	int fd = SKID_VEC_RESERVE(&companions->fds, 1) ? host->kernel->open(host, &attr, 0, -1, -1, 0) : -ENOMEM;
	if (fd < 0)
		return fd;
	companions->fds.items[companions->fds.count++] = fd;
	return host->kernel->ioctl(host, fd, PERF_EVENT_IOC_SET_BPF, program);
}

static struct skid_error *accompany(struct skid_companions *companions, struct skid_event_list *list, size_t index)
{
	const struct skid_event *event = list->events.items[index];
	bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT, attached = false;
	SKID_TRY(skid_snapshots_load(is_tracepoint, &companions->by_event[index]));
	SKID_VEC_EACH(descriptor, &companions->capture->descriptors) {
		if (descriptor->event != event)
			continue;
		if (!SKID_VEC_RESERVE(&companions->fds, 1))
			return skid_error_nomem();
		int result = open_companion(list, event->snapshot_branches, descriptor);
		if (result >= 0)
			companions->fds.items[companions->fds.count++] = result;
		if (result >= 0 && is_tracepoint && !attached)
			result =
				attach_to_tracepoint(companions, event, skid_snapshots_fd(companions->by_event[index]));
		else if (result >= 0 && !is_tracepoint)
			result = list->host->kernel->ioctl(list->host, descriptor->fd, PERF_EVENT_IOC_SET_BPF,
							   skid_snapshots_fd(companions->by_event[index]));
		if (result < 0 && result != -ESRCH)
			return skid_error_hint(
				skid_error_os(-result, "cannot take branch records at '%s'", event->name),
				"use -g, whose stacks need no hardware");
		attached |= result >= 0;
	}
	return NULL;
}

struct skid_error *skid_companions_open(struct skid_event_list *list, const struct skid_capture *capture,
					struct skid_companions **out)
{
	for (size_t i = 0; i < list->events.count; i++) {
		if (!list->events.items[i]->snapshot_branches)
			continue;
		if (!*out && !(*out = calloc(1, sizeof(**out) + list->events.count * sizeof(struct skid_snapshots *))))
			return skid_error_nomem();
		(*out)->host = list->host;
		(*out)->capture = capture;
		(*out)->count = list->events.count;
		SKID_TRY(accompany(*out, list, i));
	}
	return NULL;
}

void skid_companions_free(struct skid_companions *companions)
{
	if (!companions)
		return;
	SKID_VEC_EACH(fd, &companions->fds)
		companions->host->kernel->close(companions->host, *fd);
	SKID_VEC_FREE(&companions->fds);
	for (size_t i = 0; i < companions->count; i++)
		skid_snapshots_free(companions->by_event[i]);
	free(companions);
}

void skid_companions_fill(struct skid_companions *companions, struct skid_hit *hit,
			  struct skid_branch room[SKID_SNAPSHOT_DEPTH])
{
	struct skid_snapshots *snapshots = companions->by_event[hit->event->index];
	if (!snapshots)
		return;
	struct skid_sample *sample = &hit->sample;
	int count = skid_snapshots_find(snapshots, sample, room);
	companions->missed += count < 0;
	companions->latest_time = sample->time;
	sample->branches = room;
	sample->branch_count = SKID_MAX(count, 0);
	/* Readers would fall back on the frame pointers that the kernel followed, which may lead anywhere. */
	for (size_t i = 0;
	     hit->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && i < sample->callchain_count; i++) {
		if (sample->callchain[i] == (uint64_t)PERF_CONTEXT_USER)
			sample->callchain_count = SKID_MIN(sample->callchain_count, i + 2);
	}
}

void skid_companions_end_round(struct skid_companions *companions)
{
	/* Samples come in time order. While none come, the hits of other tasks must not pile up. */
	const uint64_t margin_ns = 50000000, longest_ns = 5000000000;
	uint64_t now = skid_clock_ns(CLOCK_MONOTONIC), latest = companions->latest_time;
	uint64_t before = SKID_MAX(latest - SKID_MIN(latest, margin_ns), now - SKID_MIN(now, longest_ns));
	for (size_t i = 0; i < companions->count; i++) {
		if (companions->by_event[i])
			skid_snapshots_forget(companions->by_event[i], before);
	}
}

void skid_companions_account(struct skid_companions *companions, struct skid_account *account)
{
	account->missed_snapshots = companions->missed;
	/* A pinned group that finds no free counter stops for good, and reads as empty. */
	SKID_VEC_EACH(descriptor, &companions->capture->descriptors) {
		uint64_t values[16];
		account->stopped_groups +=
			descriptor->event->snapshot_branches &&
			!companions->host->kernel->read(companions->host, descriptor->fd, values, sizeof(values));
	}
}
