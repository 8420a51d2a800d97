#include "record/headers.h"

#include <time.h>

#include "base/clock.h"
#include "perfdata/tracing.h"
#include "record/bursts.h"
#include "record/peek.h"
#include "record/plan.h"

#define SIDE_BAND_FLAGS \
	(SKID_ATTR_MMAP | SKID_ATTR_MMAP2 | SKID_ATTR_MMAP_DATA | SKID_ATTR_BUILD_ID | SKID_ATTR_COMM | \
	 SKID_ATTR_COMM_EXEC | SKID_ATTR_TASK | SKID_ATTR_KSYMBOL | SKID_ATTR_CONTEXT_SWITCH | SKID_ATTR_NAMESPACES | \
	 SKID_ATTR_CGROUP)

static struct skid_attr attr_for_file(const struct skid_event *event, bool is_alone, bool keep_stacks)
{
	struct skid_attr attr = skid_bursts_attr(event);
	if (is_alone)
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_IDENTIFIER | event->typed.sample_type;
	if (!(attr.sample_type & PERF_SAMPLE_READ))
		attr.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	if (skid_attr_copies_stack(&attr) && !keep_stacks) {
		attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
		attr.flags &= ~SKID_ATTR_EXCLUDE_CALLCHAIN_USER;
		attr.sample_regs_user = attr.sample_stack_user = 0;
	}
	attr.sample_type |= event->snapshot_branches ? PERF_SAMPLE_BRANCH_STACK : 0;
	attr.branch_sample_type |= event->snapshot_branches;
	if (event->followed_branches && !skid_attr_copies_stack(&attr)) {
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = 0;
	}
	if (event->probe)
		attr.config1 = 0; /* It was an address in this process. */
	attr.size = skid_attr_smallest_size(&attr);
	return attr;
}

static bool add_peek_event(struct skid_record_headers *headers, int32_t clock)
{
	const struct skid_attr attr = skid_peek_attr(clock);
	struct skid_recorded_event *event = skid_header_add_event(&headers->live, &attr, "peek");
	return event && skid_header_add_id(&headers->live, event, SKID_PEEK_ID);
}

static bool add_events(struct skid_record_headers *headers, const struct skid_event_list *list,
		       const struct skid_capture *capture, const struct skid_record_options *options)
{
	const struct skid_event *side_band = list->events.items[list->events.count - 1];
	size_t stored_count = 0;
	SKID_VEC_EACH(event, &list->events)
		stored_count += !(*event)->side_band && !(*event)->internal;
	SKID_AUTO(skid_map) struct skid_map indices = { 0 };
	for (uint32_t index = 0; index < list->events.count; index++) {
		const struct skid_event *event = list->events.items[index];
		struct skid_map_entry *entry = skid_map_insert(&indices, (uintptr_t)event, 0);
		const struct skid_attr live = skid_bursts_attr(event);
		if (event == side_band && options->wall && !add_peek_event(headers, live.clockid))
			return false;
		if (!entry || !skid_header_add_event(&headers->live, &live, event->name))
			return false;
		entry->number = headers->live.events.count - 1;
		if (index >= stored_count)
			continue;

		struct skid_attr attr = attr_for_file(event, stored_count == 1, options->keep_stacks);
		attr.flags |= index ? 0 : side_band->attr.flags & SIDE_BAND_FLAGS;
		if (options->wall && !(options->side_band_flags & SKID_ATTR_CONTEXT_SWITCH))
			attr.flags &= ~SKID_ATTR_CONTEXT_SWITCH;
		struct skid_recorded_event *stored = skid_header_add_event(&headers->file, &attr, event->name);
		if (!stored)
			return false;
		stored->leader = event->leader == event ? index : headers->file.events.items[index - 1]->leader;
		if (event->group_name)
			stored->group_name = skid_arena_strdup(&headers->file.arena, event->group_name);
	}

	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		const struct skid_map_entry *entry = skid_map_find(&indices, (uintptr_t)descriptor->event, 0);
		size_t index = entry ? entry->number : 0;
		if (!skid_header_add_id(&headers->live, headers->live.events.items[index], descriptor->id))
			return false;
		if (descriptor->event != side_band &&
		    !skid_header_add_id(&headers->file, skid_file_event(headers, index), descriptor->id))
			return false;
	}
	return true;
}

static struct skid_error *describe_tracepoints(struct skid_header *file, const struct skid_event_list *list)
{
	SKID_AUTO(skid_vec) skid_strings tracepoints = { 0 };
	SKID_VEC_EACH(event, &list->events) {
		if ((*event)->tracepoint && !SKID_VEC_PUSH(&tracepoints, (*event)->tracepoint))
			return skid_error_nomem();
	}
	return tracepoints.count ? skid_tracing_describe(file, list->host, &tracepoints) : NULL;
}

struct skid_error *skid_record_headers_fill(struct skid_record_headers *headers, const struct skid_event_list *list,
					    const struct skid_capture *capture,
					    const struct skid_record_options *options)
{
	struct skid_header *file = &headers->file;
	if (!add_events(headers, list, capture, options))
		return skid_error_nomem();
	SKID_TRY(skid_header_describe_host(file));
	headers->live.arch = file->arch;
	SKID_TRY(describe_tracepoints(file, list));

	for (char *const *word = options->command_line; word && *word; word++) {
		const char *copy = skid_arena_strdup(&file->arena, *word);
		if (!copy || !SKID_VEC_PUSH(&file->command_line, copy))
			return skid_error_nomem();
	}
	int32_t clock = skid_side_band_event(headers)->attr.clockid;
	file->clock = (struct skid_clock_reference){ clock, skid_clock_ns(CLOCK_REALTIME), skid_clock_ns(clock) };
	return NULL;
}

void skid_record_headers_cleanup(struct skid_record_headers *headers)
{
	skid_header_cleanup(&headers->live);
	skid_header_cleanup(&headers->file);
}

struct skid_error *skid_record_headers_list(struct skid_record_headers *headers, const char *path,
					    const struct skid_build_id *build_id, bool in_kernel)
{
	if (!build_id->size)
		return NULL;
	struct skid_build_id_entry entry = {
		.path = skid_arena_strdup(&headers->file.arena, path),
		.build_id = *build_id,
		.cpumode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.pid = -1,
	};
	return entry.path && SKID_VEC_PUSH(&headers->file.build_ids, entry) ? NULL : skid_error_nomem();
}

struct skid_error *skid_record_headers_list_hit(struct skid_record_headers *headers, struct skid_binaries *binaries,
						const struct skid_hit_places *hits)
{
	SKID_AUTO(skid_map) struct skid_map hit_binaries = { 0 };
	SKID_MAP_EACH(place, &hits->places) {
		if (!skid_map_insert(&hit_binaries, place->key, 0))
			return skid_error_nomem();
	}
	for (uint32_t id = 1; id <= skid_binaries_count(binaries); id++) {
		struct skid_binary *binary = skid_binaries_get(binaries, id);
		enum skid_binary_kind kind = binary->identity.kind;
		if ((kind != SKID_BINARY_FILE && kind != SKID_BINARY_VDSO) || !skid_map_find(&hit_binaries, id, 0))
			continue;
		struct skid_build_id build_id = skid_binary_build_id(binary);
		SKID_TRY(skid_record_headers_list(headers, binary->identity.path, &build_id, false));
	}
	return NULL;
}
