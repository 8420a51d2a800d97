#include "count/counts.h"

#include <errno.h>
#include <math.h>

#include "event/catalog.h"
#include "persist/entry.h"

struct skid_count_reading {
	uint64_t value, enabled, running;
	bool present;
	bool roams; /* It follows a task, but runs only while that is on one kind of core. */
};

/* Where a CPU or thread is counted. */
struct place {
	size_t unit, unit_of_core;
	uint64_t package;
};

void skid_spread_add(struct skid_spread *spread, double value)
{
	if (isnan(value))
		return;
	double distance = value - spread->mean;
	spread->mean += distance / ++spread->count;
	spread->squares += distance * (value - spread->mean);
}

double skid_spread_error(const struct skid_spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1) / spread->count) : 0;
}

struct skid_error *skid_counts_prepare(struct skid_event_list *list)
{
	for (size_t i = 0; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		if (event->recording_term)
			return skid_error_new("the term '%s' in '%s' is for recording", event->recording_term,
					      event->name);
		if (event->filter && event->attr.type != PERF_TYPE_TRACEPOINT)
			return skid_error_new("only a tracepoint can be counted through --filter, not '%s'",
					      event->name);
		bool grouped = event->leader != event || skid_event_list_group_size(list, i) > 1;
		uint64_t format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
				  (grouped ? PERF_FORMAT_GROUP : 0);
		skid_event_choose(list, event, &event->attr.read_format, UINT64_MAX, format,
				  "counts are scaled by time");
		skid_event_choose(list, event, &event->attr.sample_type, UINT64_MAX, 0, NULL);
		skid_event_choose(list, event, &event->attr.sample_period, UINT64_MAX, 0, NULL);
		if (event->attr.read_format != format)
			return skid_error_new("'%s' sets read_format, which counting must choose", event->name);
		if (skid_event_is_clock(event)) {
			event->unit = "msec";
			event->scale = 1e-6;
		}
	}
	return NULL;
}

/* The unit with @label, added if it is new; SIZE_MAX when out of memory. */
static size_t unit_labelled(struct skid_counts *counts, struct skid_map *units, struct skid_buf *label)
{
	const char *text = skid_buf_string(label);
	struct skid_map_entry *entry = skid_map_insert(units, skid_hash_bytes(text, label->size), 0);
	struct skid_count_unit unit = { entry && !entry->number ? skid_arena_strdup(&counts->arena, text) : NULL, 0 };
	if (unit.label && SKID_VEC_PUSH(&counts->units, unit))
		entry->number = counts->units.count;
	return entry ? entry->number - 1 : SIZE_MAX;
}

static int64_t topology(const struct skid_counts *counts, int cpu, const char *file)
{
	int64_t id =
		skid_host_number(counts->list->host, SKID_SYSFS, 0, "devices/system/cpu/cpu%d/topology/%s", cpu, file);
	return SKID_MAX(id, 0);
}

static struct skid_error *add_place(struct skid_counts *counts, struct skid_map *units, struct skid_map *cores, int key)
{
	SKID_AUTO(skid_buf) struct skid_buf label = { 0 };
	struct place *place = skid_arena_alloc(&counts->arena, sizeof(*place));
	struct skid_map_entry *entry = place ? skid_map_insert(&counts->places, key, 0) : NULL;
	if (!entry)
		return skid_error_nomem();
	entry->pointer = place;
	enum skid_count_mode mode = counts->mode;
	bool is_cpu = mode != SKID_COUNT_PER_THREAD && key >= 0;
	long socket = is_cpu ? topology(counts, key, "physical_package_id") : 0;
	long die = is_cpu ? topology(counts, key, "die_id") : 0, core = is_cpu ? topology(counts, key, "core_id") : 0;
	place->package = (uint64_t)socket << 32 | die;
	if (mode == SKID_COUNT_PER_THREAD)
		skid_buf_printf(&label, "%s-%d",
				skid_host_text(counts->list->host, SKID_PROCFS, &counts->arena, "%d/comm", key) ?: "",
				key);
	else if (mode == SKID_COUNT_PER_CPU)
		skid_buf_printf(&label, "CPU%d", key);
	else if (mode != SKID_COUNT_TOTAL)
		skid_buf_printf(&label, "S%ld", socket);
	if (mode == SKID_COUNT_PER_DIE || mode == SKID_COUNT_PER_CORE)
		skid_buf_printf(&label, "-D%ld", die);
	if (mode == SKID_COUNT_PER_CORE)
		skid_buf_printf(&label, "-C%ld", core);
	place->unit = unit_labelled(counts, units, &label);
	struct skid_map_entry *first_of_core = skid_map_insert(cores, place->package, core);
	if (place->unit == SIZE_MAX || !first_of_core)
		return skid_error_nomem();
	first_of_core->number = first_of_core->number ?: place->unit + 1;
	place->unit_of_core = mode == SKID_COUNT_PER_CPU ? first_of_core->number - 1 : place->unit;
	counts->units.items[place->unit].cpus++;
	return NULL;
}

static int place_key(const struct skid_counts *counts, const struct skid_descriptor *descriptor)
{
	return counts->mode == SKID_COUNT_PER_THREAD ? descriptor->thread : descriptor->cpu;
}

static struct skid_error *add_units(struct skid_counts *counts, const struct skid_capture *capture)
{
	SKID_AUTO(skid_map) struct skid_map units = { 0 };
	SKID_AUTO(skid_map) struct skid_map cores = { 0 };
	SKID_CPUS_EACH(cpu, &capture->cpus) {
		if (capture->system_wide)
			SKID_TRY(add_place(counts, &units, &cores, cpu));
	}
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		if (!skid_map_find(&counts->places, place_key(counts, descriptor), 0))
			SKID_TRY(add_place(counts, &units, &cores, place_key(counts, descriptor)));
	}
	return counts->units.count ? NULL : add_place(counts, &units, &cores, -1);
}

static struct skid_error *add_rows(struct skid_counts *counts, bool merge)
{
	SKID_AUTO(skid_map) struct skid_map rows = { 0 };
	for (size_t i = 0; i < counts->list->events.count; i++) {
		const struct skid_event *event = counts->list->events.items[i];
		struct skid_map_entry *index = skid_map_insert(&counts->index_of_event, (uintptr_t)event, 0);
		struct skid_map_entry *row = skid_map_insert(&rows, event->logical, merge || !event->pmu_stem ? 0 : i);
		struct skid_count_row added = { event, merge ? event->logical_name : event->name };
		if (!index || !row || (!row->number && !SKID_VEC_PUSH(&counts->rows, added)))
			return skid_error_nomem();
		index->number = i;
		row->number = row->number ?: counts->rows.count;
		counts->row_of_event[i] = row->number - 1;
	}
	return NULL;
}

/* A persistent event counts its entry's records: at first those that are held, and from then on the new ones. */
static struct skid_error *attach_entries(struct skid_counts *counts)
{
	const struct skid_event_list *list = counts->list;
	counts->entries = skid_arena_alloc(&counts->arena, (list->events.count + 1) * sizeof(void *));
	if (!counts->entries)
		return skid_error_nomem();
	for (size_t i = 0; i < list->events.count; i++) {
		const struct skid_event *event = list->events.items[i];
		if (event->persistent && counts->mode != SKID_COUNT_TOTAL)
			return skid_error_hint(
				skid_error_new("'%s' has one count, for all CPUs and threads", event->name),
				"dump it, and use 'skid report --sort cpu' or '--sort tid'");
		SKID_TRY(event->persistent ? skid_persist_entry_of(list->host, event, &counts->entries[i]) : NULL);
	}
	return NULL;
}

struct skid_error *skid_counts_new(struct skid_event_list *list, const struct skid_capture *capture,
				   enum skid_count_mode mode, bool merge, struct skid_counts **out)
{
	SKID_AUTO(skid_counts) struct skid_counts *counts = calloc(1, sizeof(*counts));
	if (!counts ||
	    !(counts->row_of_event = skid_arena_alloc(&counts->arena, (list->events.count + 1) * sizeof(size_t))))
		return skid_error_nomem();
	counts->list = list;
	counts->mode = mode;
	SKID_TRY(attach_entries(counts));
	SKID_TRY(add_rows(counts, merge));
	SKID_TRY(add_units(counts, capture));
	counts->cells = calloc(counts->rows.count * counts->units.count + 1, sizeof(*counts->cells));
	counts->sums = calloc(list->events.count * counts->units.count + 1, sizeof(*counts->sums));
	if (!counts->cells || !counts->sums)
		return skid_error_nomem();
	SKID_TRY(skid_counts_reopened(counts, capture));
	*out = SKID_TAKE(counts);
	return NULL;
}

void skid_counts_free(struct skid_counts *counts)
{
	if (!counts)
		return;
	for (size_t i = 0; counts->entries && i < counts->list->events.count; i++)
		skid_persist_entry_free(counts->entries[i]);
	SKID_VEC_FREE(&counts->rows);
	SKID_VEC_FREE(&counts->units);
	skid_map_cleanup(&counts->index_of_event);
	skid_map_cleanup(&counts->places);
	skid_arena_cleanup(&counts->arena);
	free(counts->cells);
	free(counts->sums);
	free(counts->previous);
	free(counts);
}

struct skid_error *skid_counts_reopened(struct skid_counts *counts, const struct skid_capture *capture)
{
	free(counts->previous);
	counts->previous = calloc(capture->descriptors.count + 1, sizeof(*counts->previous));
	return counts->previous ? NULL : skid_error_nomem();
}

void skid_counts_clear(struct skid_counts *counts)
{
	memset(counts->cells, 0, counts->rows.count * counts->units.count * sizeof(*counts->cells));
	counts->elapsed = counts->user = counts->system = (struct skid_spread){ 0 };
}

struct reader {
	struct skid_counts *counts;
	const struct skid_capture *capture;
	struct skid_map packages_seen;
	uint64_t *words;
};

static void reader_cleanup(struct reader *reader)
{
	skid_map_cleanup(&reader->packages_seen);
	free(reader->words);
}

static struct skid_error *add_reading(struct reader *reader, size_t index, struct skid_count_reading now)
{
	struct skid_counts *counts = reader->counts;
	const struct skid_descriptor *descriptor = &reader->capture->descriptors.items[index];
	const struct skid_event *event = descriptor->event;
	const struct place *place = skid_map_get(&counts->places, place_key(counts, descriptor), 0);
	struct skid_count_reading before = counts->previous[index];
	counts->previous[index] = now;
	if (event->per_package) {
		struct skid_map_entry *seen = skid_map_insert(&reader->packages_seen, (uintptr_t)event, place->package);
		if (!seen || seen->number++)
			return seen ? NULL : skid_error_nomem();
	}
	size_t event_index = skid_map_find(&counts->index_of_event, (uintptr_t)event, 0)->number;
	struct skid_count_reading *sum = &counts->sums[event_index * counts->units.count +
						       (event->per_core ? place->unit_of_core : place->unit)];
	sum->value += now.value - (event->snapshot ? 0 : before.value);
	sum->enabled += now.enabled - before.enabled;
	sum->running += now.running - before.running;
	sum->present = true;
	sum->roams = now.roams;
	return NULL;
}

/* Reads the group that starts at descriptor *@index, and steps past it. */
static struct skid_error *read_group(struct reader *reader, size_t *index)
{
	struct skid_event_list *list = reader->counts->list;
	const struct skid_descriptor *leader = &reader->capture->descriptors.items[*index];
	uint64_t *words = reader->words;
	ssize_t size = -ECHILD;
	/* A group cannot be read while a fork or exit has a copy of it half built. */
	for (int tries = 0; size == -ECHILD && tries < 1000; tries++) {
		if (tries)
			usleep(100);
		size = list->host->kernel->read(list->host, leader->fd, words,
						(list->events.count + 3) * sizeof(*words));
	}
	if (size < 0)
		return skid_error_os((int)-size, "cannot read event '%s'", leader->event->name);
	/* A pinned event that lost its counter reads as empty: it was not counted. */
	bool grouped = leader->event->attr.read_format & PERF_FORMAT_GROUP;
	size_t members = size && grouped ? words[0] : 1;
	bool roams = false;
	for (size_t i = 0; i < members && leader->cpu < 0; i++)
		roams |= leader[i].event->pmu && leader[i].event->pmu->core && list->catalog->cores.count > 1;
	for (size_t i = 0; size && i < members; i++) {
		struct skid_count_reading now = { words[grouped ? 3 + i : 0], words[1], words[2], true, roams };
		SKID_TRY(add_reading(reader, *index + i, now));
	}
	*index += members;
	return NULL;
}

/*
 * A task's time is split among the kinds of core, so scaling each kind's count to the whole time would count it
 * twice. Only time that no kind covered is made up for; for a lone kind that cannot be known.
 */
static double scale_factor(const struct skid_counts *counts, size_t event_index, size_t unit, size_t *kinds)
{
	const struct skid_count_reading *sum = &counts->sums[event_index * counts->units.count + unit];
	struct skid_event *const *events = counts->list->events.items;
	uint64_t running = sum->roams ? 0 : sum->running;
	*kinds = !sum->roams;
	for (size_t i = 0; sum->roams && i < counts->list->events.count; i++) {
		if (events[i]->logical == events[event_index]->logical) {
			running += counts->sums[i * counts->units.count + unit].running;
			++*kinds;
		}
	}
	if (!running)
		return NAN;
	return counts->no_scale || (sum->roams && *kinds == 1) || running > sum->enabled
		       ? 1
		       : (double)sum->enabled / (double)running;
}

static double computed_value(const struct skid_event *event, const struct skid_count_times *times)
{
	if (event->refusal)
		return skid_event_is(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ? times->switches : NAN;
	return 1e9 * (event->tool == SKID_TOOL_DURATION_TIME ? times->elapsed
		      : event->tool == SKID_TOOL_USER_TIME   ? times->user
							     : times->system);
}

static void add_run(struct skid_counts *counts, size_t unit, const struct skid_count_times *times, double *values)
{
	memset(values, 0, counts->rows.count * sizeof(*values));
	for (size_t i = 0; i < counts->list->events.count; i++) {
		const struct skid_event *event = counts->list->events.items[i];
		const struct skid_count_reading *sum = &counts->sums[i * counts->units.count + unit];
		size_t row = counts->row_of_event[i], kinds;
		struct skid_count_cell *cell = skid_counts_cell(counts, row, unit);
		if (counts->entries[i]) {
			values[row] += (double)skid_persist_entry_advance(counts->entries[i]);
			cell->present = true;
			cell->running = cell->enabled += times->elapsed * 1e9;
		} else if (event->tool || event->refusal) {
			double value = computed_value(event, times), time = isnan(value) ? 0 : times->elapsed * 1e9;
			values[row] += value;
			cell->present |= !unit || event->refusal;
			cell->enabled += time;
			cell->running += time;
		} else if (sum->present) {
			values[row] += (double)sum->value * scale_factor(counts, i, unit, &kinds) * event->scale;
			bool shares_row = counts->rows.items[row].name == counts->rows.items[row].event->logical_name;
			cell->present = true;
			cell->enabled += (double)sum->enabled / (double)(shares_row ? kinds : 1);
			cell->running += (double)sum->running;
		}
	}
	for (size_t row = 0; row < counts->rows.count; row++) {
		struct skid_count_cell *cell = skid_counts_cell(counts, row, unit);
		if (cell->present && cell->running > 0)
			skid_spread_add(&cell->value, values[row]);
		cell->present |= counts->units.count == 1;
	}
}

struct skid_error *skid_counts_read(struct skid_counts *counts, const struct skid_capture *capture,
				    const struct skid_count_times *times)
{
	size_t events = counts->list->events.count;
	SKID_AUTO(reader) struct reader reader = { counts, capture, .words = calloc(events + 3, sizeof(uint64_t)) };
	SKID_AUTO(skid_heap) double *values = calloc(counts->rows.count + 1, sizeof(*values));
	if (!reader.words || !values)
		return skid_error_nomem();
	memset(counts->sums, 0, events * counts->units.count * sizeof(*counts->sums));
	for (size_t index = 0; index < capture->descriptors.count;)
		SKID_TRY(read_group(&reader, &index));
	for (size_t unit = 0; unit < counts->units.count; unit++)
		add_run(counts, unit, times, values);
	skid_spread_add(&counts->elapsed, times->elapsed);
	skid_spread_add(&counts->user, times->user);
	skid_spread_add(&counts->system, times->system);
	return NULL;
}
