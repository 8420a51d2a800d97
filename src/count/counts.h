/* counts.h: reading counters into a table of events by units (CPUs, cores, threads), scaled for multiplexing. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

enum skid_count_mode {
	SKID_COUNT_TOTAL,
	SKID_COUNT_PER_CPU,
	SKID_COUNT_PER_CORE,
	SKID_COUNT_PER_DIE,
	SKID_COUNT_PER_SOCKET,
	SKID_COUNT_PER_THREAD,
};

/** The mean and spread of a figure over runs. Zero-initialise. */
struct skid_spread {
	double count, mean, squares;
};

void skid_spread_add(struct skid_spread *spread, double value);
/** The standard error of the mean, which is what perf prints after "+-". */
double skid_spread_error(const struct skid_spread *spread);

/** With no run in `value` the event was not counted. */
struct skid_count_cell {
	struct skid_spread value; /* In the event's unit. */
	double enabled, running; /* Nanoseconds, summed over runs. */
	bool present; /* The event is open on this unit. */
};

struct skid_count_row {
	const struct skid_event *event; /* The first of those that it merges. */
	const char *name;
};

struct skid_count_unit {
	const char *label; /* As in perf: "CPU3", "S0-D0-C1", "sleep-123"; "" for the total. */
	unsigned cpus;
};

/** What the caller measured since the last reading. NAN where it cannot know. */
struct skid_count_times {
	double elapsed, user, system; /* Seconds. */
	double switches; /* Stands in for a context-switches event that this user may not open. */
};

struct skid_counts {
	SKID_VEC(struct skid_count_row) rows;
	SKID_VEC(struct skid_count_unit) units;
	struct skid_count_cell *cells;
	struct skid_spread elapsed, user, system;
	enum skid_count_mode mode;
	bool no_scale;

	struct skid_event_list *list;
	size_t *row_of_event;
	struct skid_map index_of_event, places; /* By address; by CPU or thread. */
	struct skid_persist_entry **entries; /* By event; NULL unless it is persistent. */
	struct skid_count_reading *previous, *sums; /* By descriptor; by event and unit. */
	struct skid_arena arena;
};

/** Gives each event what counting needs. Call it before opening them. */
SKID_MUST_USE struct skid_error *skid_counts_prepare(struct skid_event_list *list);

/** With @merge, the events that one word stands for share a row. */
SKID_MUST_USE struct skid_error *skid_counts_new(struct skid_event_list *list, const struct skid_capture *capture,
						 enum skid_count_mode mode, bool merge, struct skid_counts **out);
void skid_counts_free(struct skid_counts *counts);
SKID_DEFINE_AUTO(skid_counts);

/** Goes on with the same events, opened anew for another run of the command. */
SKID_MUST_USE struct skid_error *skid_counts_reopened(struct skid_counts *counts, const struct skid_capture *capture);

/** Adds what was counted since the last reading to the table, as one run. */
SKID_MUST_USE struct skid_error *skid_counts_read(struct skid_counts *counts, const struct skid_capture *capture,
						  const struct skid_count_times *times);

/** Empties the table, for the next interval. */
void skid_counts_clear(struct skid_counts *counts);

static inline struct skid_count_cell *skid_counts_cell(const struct skid_counts *counts, size_t row, size_t unit)
{
	return &counts->cells[row * counts->units.count + unit];
}
