#include "render/persist.h"

#include <inttypes.h>

#include "base/clock.h"
#include "persist/kernel_pmu.h"
#include "render/json.h"

static double age_of(const struct skid_persist_about *about)
{
	return (double)(skid_clock_ns(CLOCK_MONOTONIC) - about->armed_ns) / 1e9;
}

static void add_age(struct skid_buf *out, double seconds)
{
	static const struct {
		char letter;
		unsigned seconds;
	} units[] = { { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };
	size_t unit = 0;
	while (unit + 1 < SKID_COUNT(units) && seconds < 2 * units[unit].seconds)
		unit++;
	skid_buf_printf(out, " %4u%c", (unsigned)(seconds / units[unit].seconds), units[unit].letter);
}

static void add_row(struct skid_buf *out, struct skid_persist_entry *entry, int name_width)
{
	const struct skid_persist_about *about = skid_persist_entry_about(entry);
	struct skid_persist_counts counts = skid_persist_entry_count(entry);
	skid_buf_printf(out, "%-*s", name_width, skid_persist_entry_name(entry));
	add_age(out, age_of(about));
	skid_buf_printf(out, " %10" PRIu64 " %12" PRIu64 " %6.1f MB  ", counts.held, counts.overwritten,
			(double)about->memory / (1 << 20));
	skid_persist_entry_events(entry, out);
	if (strcmp(about->target, "all") != 0) {
		skid_buf_puts(out, " in ");
		skid_buf_name(out, about->target);
	}
	if (counts.filtered)
		skid_buf_printf(out, "; %" PRIu64 " filtered", counts.filtered);
	if (counts.skipped)
		skid_buf_printf(out, "; up to %" PRIu64 " skipped by the kernel", counts.skipped);
	skid_buf_putc(out, '\n');
}

static json_t *json_of(struct skid_persist_entry *entry)
{
	const struct skid_persist_about *about = skid_persist_entry_about(entry);
	struct skid_persist_counts counts = skid_persist_entry_count(entry);
	json_t *events = json_array();
	bool failed = false;
	for (size_t i = 0; i < about->event_count; i++)
		failed |= json_array_append_new(events, skid_json_name(about->events[i].name));
	return json_pack("{so so so sf sI sI sI sI sI sI sb}", "name", skid_json_name(skid_persist_entry_name(entry)),
			 "events", skid_json_unless(failed, events), "target", skid_json_name(about->target),
			 "age_seconds", age_of(about), "held", (json_int_t)counts.held, "overwritten",
			 (json_int_t)counts.overwritten, "filtered", (json_int_t)counts.filtered, "skipped",
			 (json_int_t)counts.skipped, "ring_bytes", (json_int_t)about->ring_words * 8, "memory_bytes",
			 (json_int_t)about->memory, "kept_by_kernel", !about->version);
}

struct skid_error *skid_render_persist_list(struct skid_host *host, bool json, int fd, struct skid_notes *notes)
{
	SKID_AUTO(skid_listing) struct skid_listing entries = { 0 };
	SKID_TRY(skid_persist_folder_list(&entries));
	skid_kernel_pmu_list(host, &entries);
	int name_width = strlen("NAME");
	SKID_VEC_EACH(name, &entries.names)
		name_width = SKID_MAX(name_width, (int)strlen(*name));
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	if (entries.names.count)
		skid_buf_printf(&out, "%-*s %5s %10s %12s %9s  %s\n", name_width, "NAME", "AGE", "HELD", "OVERWRITTEN",
				"MEMORY", "EVENTS");
	else if (!json)
		skid_notes_add(notes, skid_error_hint(skid_error_new("there are no persistent entries"),
						      "see 'skid persist add --help'"));
	json_t *array = json ? json_array() : NULL;
	SKID_VEC_EACH(name, &entries.names) {
		SKID_AUTO(skid_persist_entry) struct skid_persist_entry *entry = NULL;
		struct skid_error *err = skid_persist_entry_open(host, *name, &entry);
		if (err)
			skid_notes_add(notes, err);
		else if (json)
			out.failed |= json_array_append_new(array, json_of(entry));
		else
			add_row(&out, entry, name_width);
	}
	return json ? skid_json_write(skid_json_unless(out.failed, array), fd)
		    : skid_buf_flush(&out, fd, "standard output");
}

void skid_render_persist_inventory(struct skid_host *host, struct skid_arena *arena, struct skid_inventory_query *query)
{
	SKID_AUTO(skid_listing) struct skid_listing entries = { 0 };
	skid_error_free(skid_persist_folder_list(&entries));
	struct skid_inventory_entry *rows = skid_arena_alloc(arena, (entries.names.count + 1) * sizeof(*rows));
	query->persistent = rows;
	SKID_VEC_EACH(name, &entries.names) {
		SKID_AUTO(skid_persist_entry) struct skid_persist_entry *entry = NULL;
		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		skid_error_free(skid_persist_entry_open(host, *name, &entry));
		if (!entry || !rows)
			continue;
		skid_buf_printf(&text, "persistent/%s/%c", *name, '\0');
		skid_persist_entry_events(entry, &text);
		const char *copy = text.failed ? NULL : skid_arena_copy(arena, text.data, text.size);
		if (copy)
			*rows++ = (struct skid_inventory_entry){ copy, "Persistent event",
								 .description = copy + strlen(copy) + 1,
								 .pmu = "persistent" };
	}
}
