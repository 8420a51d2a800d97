#include "record/plan.h"

#include <inttypes.h>
#include <time.h>

#include "arch/arch.h"
#include "perfdata/wall.h"
#include "record/branches.h"
#include "record/bursts.h"
#include "record/tagging.h"

enum {
	USUAL_SAMPLE_BYTES = 256, /* Without a stack copy. */
	BURST_RATE = 250000, /* A second, on one CPU: what to expect of an event that has no frequency. */
	WANTED_SLACK_MS = 60, /* How long a ring should last if nobody drains it. */
	LEAST_SLACK_MS = 15, /* Below this, stack copies shrink; a time slice or two can pass before we run. */
	SMALLEST_STACK_COPY = 8 << 10,
	SMALLEST_USUAL_RING = 512 << 10,
	LARGEST_USUAL_RING = 32 << 20,
	SIDE_BAND_RING = 512 << 10,
	ALL_RINGS = 1 << 30,
};

static uint64_t frequency_of(struct skid_event_list *list, const struct skid_record_options *options)
{
	uint64_t highest = skid_host_sysctl(list->host, "perf_event_max_sample_rate", 100000);
	uint64_t wanted = options->frequency ? options->frequency : SKID_DEFAULT_FREQUENCY;
	if (wanted > highest && wanted != UINT64_MAX && !options->period) {
		struct skid_error *note = skid_error_new("sampling at %" PRIu64 " Hz, not %" PRIu64, highest, wanted);
		skid_notes_add(&list->notes, skid_error_cause(note, "that is kernel.perf_event_max_sample_rate"));
	}
	return SKID_MIN(wanted, highest);
}

static void choose_rate(struct skid_event_list *list, struct skid_event *event,
			const struct skid_record_options *options, uint64_t frequency)
{
	bool counts_for_leader = event->leader != event && event->leader->sample_read;
	bool keeps_own = event->attr.sample_period && (event->internal || (!options->frequency && !options->period));
	if (counts_for_leader || keeps_own)
		return;
	struct skid_attr rate = { .sample_period = options->period ? options->period : frequency };
	rate.flags = options->period ? 0 : SKID_ATTR_FREQ;
	skid_event_add_defaults(list, event, &rate, "the sampling rate of `record`");
}

static void choose_fields(struct skid_event_list *list, struct skid_event *event,
			  const struct skid_record_options *options, int32_t clock)
{
	struct skid_attr fields = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
		.flags = SKID_ATTR_SAMPLE_ID_ALL | SKID_ATTR_USE_CLOCKID | SKID_ATTR_WATERMARK,
		.clockid = clock,
	};
	if (skid_target_system_wide(&options->target) || options->target.cpus || event->tracepoint)
		fields.sample_type |= PERF_SAMPLE_CPU;
	fields.sample_type |= options->sample_type & (event->side_band ? PERF_SAMPLE_CPU : UINT64_MAX);
	/* Switches happen in the kernel, whichever space is sampled. */
	fields.flags |= options->flags & ~(event->internal ? SKID_ATTR_EXCLUDE_KERNEL : 0);

	if (event->side_band) {
		fields.sample_period = fields.wakeup_events = 1;
		/* That time shows a CPU that went offline. */
		fields.read_format |= skid_target_system_wide(&options->target) ? PERF_FORMAT_TOTAL_TIME_ENABLED : 0;
		fields.flags |= options->wall ? SKID_ATTR_CONTEXT_SWITCH : 0;
		/* perf's unwinder finds a binary by its first mapping, which holds no code. */
		fields.flags |= options->keep_stacks ? SKID_ATTR_MMAP_DATA : 0;
		fields.flags = (fields.flags & ~SKID_ATTR_EXCLUDE_USER) | options->side_band_flags | SKID_ATTR_MMAP |
			       SKID_ATTR_MMAP2 | SKID_ATTR_BUILD_ID | SKID_ATTR_COMM | SKID_ATTR_COMM_EXEC |
			       SKID_ATTR_TASK | SKID_ATTR_KSYMBOL;
	} else if (event->tracepoint || event->probe) {
		fields.sample_type |= event->tracepoint ? PERF_SAMPLE_RAW : 0;
		/* With the period among its fields, such an event ignores -c and samples every hit. */
		fields.sample_type |= event->attr.sample_period == 1 ? PERF_SAMPLE_PERIOD : 0;
	}
	if (event->attr.flags & SKID_ATTR_FREQ)
		fields.sample_type |= PERF_SAMPLE_PERIOD;
	skid_event_add_defaults(list, event, &fields, "`record` needs it");
}

static struct skid_error *stack_choice_of(struct skid_event_list *list, struct skid_event *event,
					  const struct skid_record_options *options, struct skid_stack_choice *out)
{
	*out = options->stacks;
	if (event->call_graph)
		SKID_TRY(skid_stack_choice_parse(event->call_graph, out));
	skid_branches_plan(list, event, options, &out->method);
	if (event->stack_size && out->method != SKID_CALL_GRAPH_FRAME_POINTERS)
		out->size = SKID_MIN(SKID_ALIGN_UP(event->stack_size, 8), SKID_LARGEST_STACK_COPY);

	bool can_unwind = skid_arch_of_host()->dwarf_reg_count;
	if (out->method == SKID_CALL_GRAPH_DEFAULT) {
		bool steady = (event->attr.flags & SKID_ATTR_FREQ) && !event->tracepoint && !event->probe;
		/* The tools that read branch records expect no stacks beside them. */
		steady &= !(event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
		out->method = steady || options->keep_stacks ? SKID_CALL_GRAPH_CFI : SKID_CALL_GRAPH_NONE;
	}
	if (out->method == SKID_CALL_GRAPH_CFI && !can_unwind)
		*out = (struct skid_stack_choice){ .method = SKID_CALL_GRAPH_FRAME_POINTERS };
	if (event->side_band || !event->attr.sample_period)
		out->method = SKID_CALL_GRAPH_NONE;
	return NULL;
}

static struct skid_error *choose_stacks(struct skid_event_list *list, struct skid_event *event,
					const struct skid_record_options *options)
{
	struct skid_stack_choice choice;
	SKID_TRY(stack_choice_of(list, event, options, &choice));
	if (choice.method == SKID_CALL_GRAPH_NONE)
		return NULL;
	struct skid_attr stacks = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	if (choice.method == SKID_CALL_GRAPH_CFI) {
		stacks.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		stacks.flags = options->may_run_go && !options->keep_stacks ? 0 : SKID_ATTR_EXCLUDE_CALLCHAIN_USER;
		stacks.sample_regs_user = skid_arch_unwind_regs(skid_arch_of_host());
		stacks.sample_stack_user = choice.size; /* If that is 0, size_rings() picks it. */
	} else if (choice.method == SKID_CALL_GRAPH_FRAME_POINTERS) {
		stacks.sample_max_stack = (uint16_t)choice.size;
	}
	skid_event_add_defaults(list, event, &stacks, "for stacks");
	return NULL;
}

/* Rings always run forward: stacks must be unwound while their processes live, so the recorder does the overwriting. */
static void choose_overwriting(struct skid_event *event, const struct skid_record_options *options)
{
	bool has_term = event->typed.flags & SKID_ATTR_WRITE_BACKWARD;
	event->overwritten = has_term ? event->attr.flags & SKID_ATTR_WRITE_BACKWARD : options->overwrite;
	event->attr.flags &= ~SKID_ATTR_WRITE_BACKWARD;
}

/* What one CPU's ring must take in a second. */
struct load {
	uint64_t bytes; /* Leaving out the stack copies whose size is still open. */
	uint64_t open_copies;
	uint64_t largest_record;
};

static struct load load_of(const struct skid_event_list *list)
{
	struct load load = { 0 };
	uint64_t burst_bytes = 0;
	SKID_VEC_EACH(each, &list->events) {
		const struct skid_attr *attr = &(*each)->attr;
		if ((*each)->side_band || !attr->sample_period)
			continue;
		uint64_t size = USUAL_SAMPLE_BYTES + attr->sample_stack_user;
		bool is_clock = skid_event_is_clock(*each);
		uint64_t rate = attr->flags & SKID_ATTR_FREQ ? attr->sample_period
				: is_clock		     ? 1000000000 / attr->sample_period + 1
							     : 0;
		rate = SKID_MIN(rate, BURST_RATE);
		load.bytes += rate * size;
		burst_bytes = SKID_MAX(burst_bytes, rate ? 0 : BURST_RATE * size);
		if (skid_attr_copies_stack(attr) && !attr->sample_stack_user)
			load.open_copies += rate ? rate : BURST_RATE;
		load.largest_record = SKID_MAX(load.largest_record, size);
	}
	load.bytes += burst_bytes;
	return load;
}

static struct skid_ring_sizes ring_sizes_for(struct skid_host *host, const struct load *load, uint64_t typed)
{
	uint64_t page = getpagesize(), allowance = skid_rings_allowance(host);
	uint64_t per_cpu = SKID_MIN(allowance, ALL_RINGS) / sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t wanted = (load->bytes + load->open_copies * SKID_LARGEST_STACK_COPY) * WANTED_SLACK_MS / 1000;
	struct skid_ring_sizes sizes = { typed ? typed : SMALLEST_USUAL_RING, SIDE_BAND_RING };
	while (!typed && sizes.samples < wanted && sizes.samples < LARGEST_USUAL_RING)
		sizes.samples *= 2;
	while (!typed && sizes.samples > 8 * page && sizes.samples + sizes.samples / 16 + 2 * page > per_cpu)
		sizes.samples /= 2;
	while (sizes.side_band > 2 * page && sizes.samples + sizes.side_band + 2 * page > per_cpu)
		sizes.side_band /= 2;
	if (typed && allowance == UINT64_MAX)
		sizes.side_band = SKID_MAX(typed / 8, SIDE_BAND_RING);
	return sizes;
}

static void size_rings(struct skid_event_list *list, const struct skid_record_options *options,
		       struct skid_record_plan *plan)
{
	struct load load = load_of(list);
	plan->rings = ring_sizes_for(list->host, &load, options->ring_size);

	/* A burst fills any ring, so for those events whole stacks come first, as long as 64 samples fit. */
	uint64_t in_slack = SKID_MIN(load.open_copies * LEAST_SLACK_MS / 1000, 64);
	uint64_t copy = plan->rings.samples / SKID_MAX(in_slack, 4) & ~7ULL;
	copy = SKID_MAX(copy, SKID_MIN(SMALLEST_STACK_COPY, plan->rings.samples / 4));
	copy = SKID_MIN(copy, SKID_LARGEST_STACK_COPY);
	plan->smallest_ring = 2 * (load.largest_record + (load.open_copies ? copy : 0));
	plan->smallest_ring =
		SKID_MAX(plan->smallest_ring, options->ring_size ? options->ring_size : 8ULL * getpagesize());

	uint32_t wakeup_bytes = skid_bursts_planned(list) ? 1 : (uint32_t)(plan->rings.samples / 4);
	SKID_VEC_EACH(each, &list->events) {
		struct skid_attr sizes = { .wakeup_events = wakeup_bytes };
		if (skid_attr_copies_stack(&(*each)->attr) && !(*each)->attr.sample_stack_user)
			sizes.sample_stack_user = (uint32_t)copy;
		if (!(*each)->side_band)
			skid_event_add_defaults(list, *each, &sizes, "to suit the ring");
		else if (options->wall) /* The recorder looks often anyway, and each wake-up would cost the thread. */
			(*each)->attr.wakeup_events = (uint32_t)(plan->rings.side_band / 4);
	}
}

static struct skid_error *check_wall(const struct skid_record_options *options)
{
	if (options->target.cpus || options->target.cgroups)
		return skid_error_hint(skid_error_new("--wall follows threads, so it cannot be limited by -C or -G"),
				       "give a command, -p, -t, -u or -a");
	if (options->keep_stacks || options->branch_types || options->stacks.method == SKID_CALL_GRAPH_LBR)
		return skid_error_hint(skid_error_new("--wall takes neither --keep-stacks nor branch records"),
				       "make two recordings");
	return NULL;
}

static struct skid_error *add_for_wall(struct skid_event_list *list, const char *name,
				       const struct skid_record_options *options, struct skid_event **out)
{
	SKID_TRY(skid_event_list_add_implicit(list, name));
	*out = list->events.items[list->events.count - 1];
	(*out)->call_graph = options->stacks.method == SKID_CALL_GRAPH_DEFAULT ? "dwarf" : NULL;
	(*out)->attr.sample_type |= PERF_SAMPLE_PERIOD;
	return NULL;
}

/* The timer, which is the last event of the file, and after it a sample at each switch if this user may have that. */
static struct skid_error *add_wall_events(struct skid_event_list *list, const struct skid_record_options *options)
{
	SKID_TRY(check_wall(options));
	struct skid_event *event;
	SKID_TRY(add_for_wall(list, "cpu-clock", options, &event));
	event->name = event->logical_name = SKID_WALL_EVENT_NAME;
	event->named = true;
	if (!skid_host_privileged(list->host) && skid_host_sysctl(list->host, "perf_event_paranoid", 2) > 1)
		return NULL;
	SKID_TRY(add_for_wall(list, "context-switches", options, &event));
	event->internal = true;
	event->attr.sample_period = 1;
	return NULL;
}

static struct skid_error *check_spaces(const struct skid_event *event, const struct skid_record_options *options)
{
	uint64_t unwanted = options->flags & (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL);
	if (event->side_band || event->internal || !(unwanted & event->typed.flags & ~event->attr.flags))
		return NULL;
	return skid_error_hint(skid_error_new("the modifiers of '%s' contradict %s", event->name,
					      unwanted & SKID_ATTR_EXCLUDE_USER ? "--all-kernel" : "--all-user"),
			       "leave out one or the other");
}

struct skid_error *skid_record_plan(struct skid_event_list *list, const struct skid_record_options *options,
				    struct skid_record_plan *out)
{
	if (options->frequency && options->period)
		return skid_error_hint(skid_error_new("a frequency (-F) and a period (-c) cannot both apply"),
				       "give one, or give each event its own, as in -e cpu-clock/freq=99/");
	if ((options->flags & SKID_ATTR_EXCLUDE_USER) && (options->flags & SKID_ATTR_EXCLUDE_KERNEL))
		return skid_error_hint(skid_error_new("--all-user with --all-kernel leaves nothing to sample"),
				       "give one, or neither to sample both");
	if (options->keep_stacks && options->stacks.method != SKID_CALL_GRAPH_DEFAULT &&
	    options->stacks.method != SKID_CALL_GRAPH_CFI)
		return skid_error_hint(skid_error_new("this --call-graph copies no stack for --keep-stacks to keep"),
				       "use --call-graph dwarf, or leave out --keep-stacks");
	if (!list->events.count && options->tag_instructions)
		SKID_TRY(skid_tagging_add_best(list));
	if (!list->events.count && !options->wall)
		SKID_TRY(skid_event_list_add_implicit(list, "cycles"));
	SKID_TRY(skid_tagging_choose_fields(list, options->tag_instructions));
	if (options->wall)
		SKID_TRY(add_wall_events(list, options));
	SKID_TRY(skid_event_list_add_implicit(list, "dummy"));
	list->events.items[list->events.count - 1]->side_band = true;

	out->clock = options->has_clock ? options->clock : CLOCK_MONOTONIC;
	uint64_t frequency = frequency_of(list, options);
	SKID_VEC_EACH(event, &list->events) {
		SKID_TRY(check_spaces(*event, options));
		if (!(*event)->side_band)
			choose_rate(list, *event, options, frequency);
		choose_overwriting(*event, options);
		choose_fields(list, *event, options, out->clock);
		SKID_TRY(choose_stacks(list, *event, options));
		SKID_TRY(skid_bursts_plan(list, *event));
		if ((*event)->followed_branches && !options->frequency && (*event)->attr.flags & SKID_ATTR_FREQ)
			skid_event_choose(list, *event, &(*event)->attr.sample_period, UINT64_MAX,
					  SKID_MIN(frequency, SKID_STEPPED_FREQUENCY),
					  "the rate for stepped branch records");
	}
	size_rings(list, options, out);
	if (out->smallest_ring > out->rings.samples)
		return skid_error_hint(
			skid_error_new("a ring of %zu KB is too small for these samples", out->rings.samples >> 10),
			"use a larger ring (-m, and `ulimit -l` without root), or a smaller stack copy");
	return NULL;
}

void skid_record_plan_cgroups(struct skid_event_list *list)
{
	const struct skid_attr paths = { .flags = SKID_ATTR_CGROUP };
	SKID_VEC_EACH(event, &list->events) {
		if ((*event)->attr.sample_type & PERF_SAMPLE_CGROUP)
			skid_event_add_defaults(list, list->events.items[list->events.count - 1], &paths,
						"to name cgroups");
	}
}
