/* event.h: the events that a user asked for, each with its attributes and a record of who chose them. */
#pragma once

#include "abi/clocks.h"
#include "host/cpus.h"

enum {
	SKID_MAX_EVENTS = 16384,
	SKID_MAX_EVENT_TEXT = 1 << 20,
};

/** Events that the command computes itself; no kernel event stands behind them. */
enum skid_tool_event {
	SKID_TOOL_NONE,
	SKID_TOOL_DURATION_TIME,
	SKID_TOOL_USER_TIME,
	SKID_TOOL_SYSTEM_TIME,
	SKID_TOOL_PERSISTENT, /* It is open already, and is read through the persist module. */
};

/** Why some bits that the user did not type have their value. */
struct skid_reason {
	unsigned word;
	uint64_t bits;
	const char *why;
	struct skid_reason *next;
};

/** One perf_event_attr for one PMU. It never moves, and lives as long as its list, as do its strings. */
struct skid_event {
	struct skid_attr attr; /* A tracepoint, probe or breakpoint starts with a period of 1, and others with none. */
	struct skid_attr typed; /* The bits of `attr` that the user or the PMU chose. Nothing changes them. */
	struct skid_reason *reasons;

	const char *name; /* What it truly is, after any fallback: the name for a file. */
	const char *logical_name; /* Without the PMU that a wildcard added: "cycles" for "cpu_atom/cycles/". */
	const char *stem, *modifiers; /* The two parts of `logical_name`, unless a `name` term replaced it. */
	const char *pmu_stem; /* `stem` with that PMU, or NULL if no wildcard chose among several. */
	struct skid_pmu *pmu; /* NULL if sysfs lacks it. */
	const struct skid_cpus *cpus; /* The cpu term, or NULL. */
	struct skid_event *leader; /* Itself, unless it is a later member of a group. Members follow their leader. */
	const char *group_name; /* For a leader of `name{...}`, or NULL. */
	size_t logical; /* Equal in events that one word stands for, as on hybrid CPUs and uncore boxes. */
	enum skid_tool_event tool;

	const char *persistent; /* The entry's name. With a `pmu` it is the kernel's own, and `attr` opens it. */
	const char *tracepoint; /* "system/name" under tracefs's events/, or NULL. */
	const char
		*probe; /* A uprobe's file or a kprobe's function, or NULL. config1 points here only while opening. */
	const char *filter; /* From skid_event_list_filter(), or NULL. */
	const char *call_graph; /* The term's value: "fp", "dwarf", "lbr" or "no". NULL if not typed. */
	uint32_t stack_size; /* The stack-size term, or 0. */
	const char *recording_term; /* The first typed term that means nothing when counting, or NULL. */
	const char *unavailable; /* Why it can be explained but not opened, or NULL. */

	const char *unit; /* "" if none. */
	double scale;
	bool per_package, snapshot, per_core;

	bool named; /* By a `name` term. */
	bool highest_precision; /* :P */
	bool sample_read; /* :S. In a group only the leader samples, and the others take no period. */
	bool weak_group; /* :W */
	uint64_t snapshot_branches; /* Set by a recorder that takes branch records with BPF: their types. */
	bool implicit; /* Chosen by skid, and not by the user. */
	/* Set by a recorder on the event that tracks tasks: it runs on every CPU, in every cgroup, with no delay. */
	bool side_band;
	bool internal; /* Set by a recorder on an event that serves the one before it, and is not in the file. */
	bool overwritten; /* Set by a recorder that keeps only this event's latest samples. */
	/* Set by a recorder that finds branch records by following the thread: their branch_sample_type. */
	uint64_t followed_branches;

	/* Set by opening. */
	const char *cgroup; /* With -G: its name, or "". */
	bool kernel_excluded; /* For want of permission. */
	struct skid_error *refusal; /* Why it is not open, where the caller chose to go on without it. */
};

struct skid_event_list {
	SKID_VEC(struct skid_event *) events;
	struct skid_notes notes; /* From parsing and opening. The command prints them. */
	struct skid_host *host;
	struct skid_catalog *catalog; /* PMUs and vendor tables, read as they are needed. */
	size_t logical_count, last_parse_start;
	struct skid_arena arena;
};

/** @host must outlive the list. @vendor_folder holds JSON event files; NULL means $SKID_EVENTS_DIR, if that is set. */
SKID_MUST_USE struct skid_error *skid_event_list_new(struct skid_host *host, const char *vendor_folder,
						     struct skid_event_list **out);
void skid_event_list_free(struct skid_event_list *list);
SKID_DEFINE_AUTO(skid_event_list);

/** Appends the events that @text names, in perf's grammar. On failure it appends none. */
SKID_MUST_USE struct skid_error *skid_event_list_parse(struct skid_event_list *list, const char *text);

/** The same for events that skid chose. A recorder's default is "cycles", which opens as cpu-clock without a PMU. */
SKID_MUST_USE struct skid_error *skid_event_list_add_implicit(struct skid_event_list *list, const char *text);

/** Gives the events of the latest parse a filter: of fields for a tracepoint, and else of samples. */
SKID_MUST_USE struct skid_error *skid_event_list_filter(struct skid_event_list *list, const char *filter);

/** How many events the group that starts at @index has; 1 for an event on its own. */
size_t skid_event_list_group_size(const struct skid_event_list *list, size_t index);

/**
 * Adds a command's defaults, leaving alone whatever the user typed. Bits of sample_type, read_format and flags are
 * added; any other non-zero field replaces the event's. A sample_period brings its SKID_ATTR_FREQ, set or clear.
 * Opening sets size, disabled, inherit and enable_on_exec. @why must outlive the list.
 */
void skid_event_add_defaults(struct skid_event_list *list, struct skid_event *event, const struct skid_attr *defaults,
			     const char *why);

/** Sets the untyped ones among @bits of @field, a word of event->attr, to those of @value. */
void skid_event_choose(struct skid_event_list *list, struct skid_event *event, uint64_t *field, uint64_t bits,
		       uint64_t value, const char *why);

/** Rebuilds the names after a fallback changed `stem` or `modifiers`. */
SKID_MUST_USE struct skid_error *skid_event_rename(struct skid_event_list *list, struct skid_event *event);

static inline unsigned skid_event_precision(const struct skid_event *event)
{
	return (event->attr.flags & SKID_ATTR_PRECISE) >> SKID_ATTR_PRECISE_SHIFT;
}

/** Whether it is a generic hardware or software event, on whichever PMU. */
static inline bool skid_event_is(const struct skid_event *event, uint32_t type, uint32_t config)
{
	return !event->tool && event->attr.type == type && (uint32_t)event->attr.config == config;
}

static inline bool skid_event_is_clock(const struct skid_event *event)
{
	return !event->tool && skid_attr_is_clock(&event->attr);
}

/** Whether it fires only in the kernel, so that excluding the kernel leaves nothing. */
bool skid_event_needs_kernel(const struct skid_event *event);
