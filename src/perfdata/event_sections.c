/* The features that say what was recorded: event names, groups and build ids. */
#include "base/text.h"
#include "perfdata/sections.h"

enum {
	BUILD_ID_HAS_SIZE = 1 << 15, /* In misc. */
	BUILD_ID_FIELD_SIZE = 24,
	BUILD_ID_PATH_ALIGNMENT = 64,
};

static const char unnamed_group[] = "{anon_group}";

static void set_name(struct skid_recorded_event *event, const char *name)
{
	if (name && *name) {
		event->name = name;
		event->name_is_made = false;
	}
}

void skid_event_desc_read(struct skid_header *header, struct skid_cursor *in)
{
	uint32_t count = skid_count_read(in), attr_size = skid_cursor_u32(in);
	for (uint32_t i = 0; i < count && !in->failed; i++) {
		skid_cursor_take(in, attr_size);
		uint64_t id_count = skid_cursor_u32(in);
		const char *name = skid_string_read(in, &header->arena);
		struct skid_cursor ids = skid_cursor_split(in, id_count * sizeof(uint64_t));
		struct skid_recorded_event *event =
			id_count ? skid_map_get(&header->event_by_id, skid_cursor_u64(&ids), 0) : NULL;
		if (!event && count == header->events.count)
			event = header->events.items[i];
		if (event)
			set_name(event, name);
	}
}

void skid_event_desc_write(const struct skid_header *header, struct skid_buf *out)
{
	uint32_t attr_size = skid_attr_file_size(header);
	skid_buf_u32(out, (uint32_t)header->events.count);
	skid_buf_u32(out, attr_size);
	SKID_VEC_EACH(each, &header->events) {
		const struct skid_recorded_event *event = *each;
		skid_attr_write(out, &event->attr, attr_size);
		skid_buf_u32(out, (uint32_t)event->ids.count);
		skid_string_write(out, event->name);
		skid_buf_add(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	}
}

void skid_group_desc_read(struct skid_header *header, struct skid_cursor *in)
{
	uint64_t first_free = 0;
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		const char *name = skid_string_read(in, &header->arena);
		uint32_t leader = skid_cursor_u32(in);
		uint64_t end = (uint64_t)leader + skid_cursor_u32(in);
		if (in->failed || leader < first_free || end <= leader || end > header->events.count) {
			skid_cursor_fail(in);
			return;
		}
		header->events.items[leader]->group_name = strcmp(name, unnamed_group) ? name : NULL;
		for (size_t member = leader; member < end; member++)
			header->events.items[member]->leader = leader;
		first_free = end;
	}
}

void skid_group_desc_write(const struct skid_header *header, struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf groups = { 0 };
	uint32_t count = 0;
	for (uint32_t leader = 0, size; leader < header->events.count; leader += size) {
		size = skid_header_group_size(header, leader);
		if (size == 1)
			continue;
		const char *name = header->events.items[leader]->group_name;
		skid_string_write(&groups, name ? name : unnamed_group);
		skid_buf_add(&groups, (uint32_t[]){ leader, size }, 8);
		count++;
	}
	if (count)
		skid_buf_u32(out, count);
	skid_buf_add(out, groups.data, groups.size);
	out->failed |= groups.failed;
}

static void read_build_id_entry(struct skid_header *header, struct skid_cursor *in, bool has_pid)
{
	skid_cursor_u32(in);
	uint16_t misc = skid_cursor_u16(in);
	struct skid_cursor body = skid_cursor_split(in, skid_cursor_u16(in) - sizeof(struct skid_record));
	struct skid_build_id_entry entry = { .cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK };
	entry.pid = has_pid ? (int32_t)skid_cursor_u32(&body) : -1;
	const uint8_t *id = skid_cursor_take(&body, BUILD_ID_FIELD_SIZE);
	entry.path = skid_text_read(&body, &header->arena);
	if (!id || body.failed) {
		skid_cursor_fail(in);
		return;
	}
	entry.build_id.size =
		misc & BUILD_ID_HAS_SIZE ? SKID_MIN(id[SKID_BUILD_ID_MAX], SKID_BUILD_ID_MAX) : SKID_BUILD_ID_MAX;
	memcpy(entry.build_id.bytes, id, entry.build_id.size);
	SKID_PUSH_READ(in, &header->build_ids, entry);
}

void skid_build_id_entry_read(struct skid_header *header, struct skid_cursor *in)
{
	read_build_id_entry(header, in, true);
}

void skid_build_ids_read(struct skid_header *header, struct skid_cursor *in)
{
	/* Before Linux 2.6.35 entries had no pid. The kernel comes first, so its name shows the layout. */
	static const char kernel[] = "[kernel.kallsyms]";
	struct skid_cursor probe = *in;
	skid_cursor_take(&probe, sizeof(struct skid_record) + BUILD_ID_FIELD_SIZE);
	const uint8_t *name = skid_cursor_take(&probe, sizeof(kernel));
	bool has_pid = !name || memcmp(name, kernel, sizeof(kernel));
	while (skid_cursor_left(in) >= sizeof(struct skid_record))
		read_build_id_entry(header, in, has_pid);
}

void skid_build_id_entry_write(const struct skid_build_id_entry *entry, uint32_t type, struct skid_buf *out)
{
	size_t length = strlen(entry->path), path_size = SKID_ALIGN_UP(length + 1, BUILD_ID_PATH_ALIGNMENT);
	size_t position = skid_record_begin(out, type, entry->cpumode | BUILD_ID_HAS_SIZE);
	skid_buf_u32(out, entry->pid);
	skid_buf_add(out, entry->build_id.bytes, SKID_BUILD_ID_MAX);
	skid_buf_add(out, (uint8_t[4]){ entry->build_id.size }, 4);
	skid_buf_add(out, entry->path, length);
	skid_buf_fill(out, 0, path_size - length);
	skid_record_end(out, position);
}

void skid_build_ids_write(const struct skid_header *header, struct skid_buf *out)
{
	SKID_VEC_EACH(entry, &header->build_ids)
		skid_build_id_entry_write(entry, 0, out);
}

/* @types has a line "name,type,config" for each event, in order. */
static void name_simpleperf_events(struct skid_header *header, char *types)
{
	for (size_t i = 0; i < header->events.count && types; i++) {
		struct skid_recorded_event *event = header->events.items[i];
		char *line = strsep(&types, "\n");
		const char *name = strsep(&line, ","), *type = strsep(&line, ",");
		uint64_t type_number, config;
		if (line && skid_parse_u64(type, &type_number) && skid_parse_u64(line, &config) &&
		    type_number == event->attr.type && config == event->attr.config && event->name_is_made &&
		    event->attr.type > PERF_TYPE_SOFTWARE)
			set_name(event, name);
	}
}

void skid_simpleperf_meta_read(struct skid_header *header, struct skid_cursor *in)
{
	while (skid_cursor_left(in) && *in->at) {
		const char *key = skid_cursor_string(in), *value = skid_cursor_string(in);
		if (!strcmp(key, "event_type_info")) {
			name_simpleperf_events(header, skid_arena_strdup(&header->arena, value));
			return;
		}
	}
}
