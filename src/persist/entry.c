#include "persist/entry.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <bpf/bpf.h>

#include "bpf/persist_programs.h"
#include "persist/kernel_pmu.h"

struct skid_persist_entry {
	struct skid_persist_name name;
	struct skid_kernel_event *in_kernel; /* Or else the rest. */
	int folder;
	struct skid_bytes maps[SKID_MAP_FILES + 1];
	struct skid_persist_ring ring;
	struct skid_persist_cursor cursor;
	bool has_read;
};

void skid_persist_entry_free(struct skid_persist_entry *entry)
{
	if (!entry)
		return;
	skid_kernel_event_free(entry->in_kernel);
	skid_fd_cleanup(&entry->folder);
	for (size_t i = 0; i < SKID_COUNT(entry->maps); i++) {
		if (entry->maps[i].data)
			munmap((void *)entry->maps[i].data, entry->maps[i].size);
	}
	free(entry);
}

static struct skid_error *unusable(const struct skid_persist_entry *entry, struct skid_error *err)
{
	return skid_error_hint(skid_error_wrap(err, "cannot read persistent entry '%s'", entry->name.text),
			       "read it with the skid that armed it, or run 'skid persist remove %s'",
			       entry->name.text);
}

static struct skid_error *map_pin(struct skid_persist_entry *entry, enum skid_persist_map map, size_t least_size)
{
	const char *pin = skid_persist_map_names[map];
	SKID_AUTO(skid_fd) int fd = skid_persist_pin_open(entry->folder, pin);
	struct bpf_map_info info = { 0 };
	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
		return unusable(entry, skid_error_os(errno, "cannot open its map '%s'", pin));
	size_t size = (size_t)info.value_size * info.max_entries;
	if (size < least_size)
		return unusable(entry, skid_error_new("its map '%s' is too small", pin));
	void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (data == MAP_FAILED)
		return unusable(entry, skid_error_os(errno, "cannot map its map '%s'", pin));
	entry->maps[map] = (struct skid_bytes){ data, size };
	return NULL;
}

static bool is_sound(const struct skid_persist_about *about, size_t size)
{
	if (size < sizeof(*about) || !about->event_count ||
	    about->event_count > (size - sizeof(*about)) / sizeof(*about->events) ||
	    __builtin_popcount(about->ring_words) != 1 || __builtin_popcount(about->file_slots) > 1)
		return false;
	for (const struct skid_persist_event *event = about->events; event < about->events + about->event_count;
	     event++) {
		if (event->name[sizeof(event->name) - 1] || event->tracepoint[sizeof(event->tracepoint) - 1])
			return false;
	}
	return !about->target[sizeof(about->target) - 1];
}

static struct skid_error *open_pinned(struct skid_persist_entry *entry)
{
	SKID_TRY(skid_persist_folder_open(&entry->name, &entry->folder));
	SKID_TRY(map_pin(entry, SKID_MAP_ABOUT, offsetof(struct skid_persist_about, secret)));
	const struct skid_persist_about *about = (const void *)entry->maps[SKID_MAP_ABOUT].data;
	if (about && about->magic == SKID_PERSIST_MAGIC && about->version != SKID_PERSIST_VERSION)
		return unusable(entry, skid_error_new("its layout has version %u, and this skid reads version %d",
						      about->version, SKID_PERSIST_VERSION));
	if (!about || about->magic != SKID_PERSIST_MAGIC || !is_sound(about, entry->maps[SKID_MAP_ABOUT].size))
		return unusable(entry, skid_error_new("its description is damaged, or is not skid's"));
	SKID_TRY(map_pin(entry, SKID_MAP_RING, about->ring_words * sizeof(uint64_t)));
	entry->ring = (struct skid_persist_ring){ about, (const void *)entry->maps[SKID_MAP_RING].data };
	return map_pin(entry, SKID_MAP_FILES, about->file_slots * sizeof(struct skid_persist_file));
}

struct skid_error *skid_persist_entry_of(struct skid_host *host, const struct skid_event *event,
					 struct skid_persist_entry **out)
{
	SKID_AUTO(skid_persist_entry) struct skid_persist_entry *entry = calloc(1, sizeof(*entry));
	if (!entry)
		return skid_error_nomem();
	entry->folder = -1;
	if (event->filter || (event->modifiers && *event->modifiers))
		return skid_error_hint(skid_error_new("'%s' takes no filter and no modifier", event->name),
				       "give those to 'skid persist add'");
	if (event->pmu) {
		snprintf(entry->name.text, sizeof(entry->name.text), "%s", event->persistent);
		SKID_TRY(skid_kernel_event_open(host, event, &entry->in_kernel));
		entry->ring.about = skid_kernel_event_about(entry->in_kernel);
	} else {
		SKID_TRY(skid_persist_name_parse(event->persistent, &entry->name));
		SKID_TRY(open_pinned(entry));
	}
	*out = SKID_TAKE(entry);
	return NULL;
}

struct skid_error *skid_persist_entry_open(struct skid_host *host, const char *name, struct skid_persist_entry **out)
{
	struct skid_persist_name clean;
	SKID_TRY(skid_persist_name_parse(name, &clean));
	if (!skid_kernel_pmu_has(host, clean.text))
		return skid_persist_entry_of(host, &(struct skid_event){ .persistent = clean.text }, out);
	char text[sizeof(clean.text) + sizeof("persistent//")];
	snprintf(text, sizeof(text), "persistent/%s/", clean.text);
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	SKID_TRY(skid_event_list_new(host, NULL, &list));
	SKID_TRY(skid_event_list_parse(list, text));
	return skid_persist_entry_of(host, list->events.items[0], out);
}

const char *skid_persist_entry_name(const struct skid_persist_entry *entry)
{
	return entry->name.text;
}

const struct skid_persist_about *skid_persist_entry_about(const struct skid_persist_entry *entry)
{
	return entry->ring.about;
}

void skid_persist_entry_events(const struct skid_persist_entry *entry, struct skid_buf *out)
{
	enum {
		MOST_NAMED = 4
	};
	const struct skid_persist_about *about = entry->ring.about;
	for (size_t i = 0; i < about->event_count && i < MOST_NAMED; i++) {
		skid_buf_puts(out, i ? ", " : "");
		skid_buf_name(out, about->events[i].name);
	}
	if (about->event_count > MOST_NAMED)
		skid_buf_printf(out, " and %u more", about->event_count - MOST_NAMED);
}

bool skid_persist_entry_is_gone(const struct skid_persist_entry *entry)
{
	struct stat status;
	return !entry->in_kernel && (fstat(entry->folder, &status) || !status.st_nlink);
}

uint64_t skid_persist_entry_skipped(const struct skid_persist_entry *entry)
{
	uint64_t sum = 0;
	for (uint32_t i = 0; i < entry->ring.about->program_count; i++) {
		char pin[20];
		snprintf(pin, sizeof(pin), "program-%u", i);
		SKID_AUTO(skid_fd) int fd = skid_persist_pin_open(entry->folder, pin);
		struct bpf_prog_info info = { 0 };
		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
			break;
		sum += info.recursion_misses;
	}
	return sum;
}

struct skid_persist_counts skid_persist_entry_count(struct skid_persist_entry *entry)
{
	if (entry->in_kernel) {
		uint64_t held = skid_persist_entry_advance(entry);
		return (struct skid_persist_counts){ .held = held, .overwritten = entry->cursor.number - held };
	}
	/* In this order the head cannot lie before the oldest. */
	uint64_t overwritten = skid_persist_ring_oldest(&entry->ring).number;
	return (struct skid_persist_counts){
		.held = skid_persist_ring_head(&entry->ring).number - overwritten,
		.overwritten = overwritten,
		.filtered = __atomic_load_n(&entry->ring.about->counters.filtered, __ATOMIC_RELAXED),
		.skipped = skid_persist_entry_skipped(entry),
	};
}

uint64_t skid_persist_entry_read(struct skid_persist_entry *entry, struct skid_buf *out)
{
	if (entry->in_kernel)
		entry->cursor.number = skid_kernel_event_read(entry->in_kernel, out);
	else
		skid_persist_ring_read(&entry->ring, &entry->cursor, !entry->has_read, out);
	entry->has_read = true;
	return entry->cursor.number;
}

uint64_t skid_persist_entry_advance(struct skid_persist_entry *entry)
{
	uint64_t before = entry->cursor.number;
	bool is_first = !entry->has_read;
	if (!entry->in_kernel) {
		before = is_first ? skid_persist_ring_oldest(&entry->ring).number : before;
		entry->cursor = skid_persist_ring_head(&entry->ring);
		entry->has_read = true;
		return entry->cursor.number - before;
	}
	SKID_AUTO(skid_buf) struct skid_buf records = { 0 };
	uint64_t next = skid_persist_entry_read(entry, &records), held = 0;
	for (size_t at = 0; at < records.size; held++)
		at += ((const struct skid_persist_record *)(records.data + at))->words * sizeof(uint64_t);
	return is_first ? held : next - before;
}

bool skid_persist_entry_file(const struct skid_persist_entry *entry, uint64_t key, struct skid_persist_file *out)
{
	const struct skid_persist_file *files = (const void *)entry->maps[SKID_MAP_FILES].data;
	for (size_t i = 0; entry->ring.about->file_slots && i < SKID_PERSIST_FILE_PROBES; i++) {
		const struct skid_persist_file *file = &files[(key + i) & (entry->ring.about->file_slots - 1)];
		uint64_t build_id_key = __atomic_load_n(&file->build_id_key, __ATOMIC_ACQUIRE);
		if (__atomic_load_n(&file->path_key, __ATOMIC_ACQUIRE) != key)
			continue;
		*out = *file;
		out->build_id_key = build_id_key;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (__atomic_load_n(&file->key, __ATOMIC_RELAXED) == key)
			return true;
	}
	return false;
}
