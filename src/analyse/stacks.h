/* stacks.h: the stacks of one event, in one recording or two, with a label for each frame. */
#pragma once

#include "analyse/analysis.h"
#include "perfdata/wall.h"

enum skid_label_kind {
	SKID_LABEL_USER,
	SKID_LABEL_KERNEL,
	SKID_LABEL_JIT,
	SKID_LABEL_THREAD,
	SKID_LABEL_GAP, /* It stands for frames that are unknown or merged. */
	SKID_LABEL_BLOCKED, /* These two end a stack of a wall-clock recording. */
	SKID_LABEL_WAITING,
	SKID_LABEL_KINDS,
};

/** Its strings are safe for a terminal, and equal ones have equal addresses. */
struct skid_label {
	const char *name;
	const char *binary; /* "" if it has none, or if labels are by name alone. */
	const struct skid_location *location; /* One of those that it stands for; NULL for a thread or a merge. */
	uint32_t pid, tid; /* Of a root, if roots are threads. */
	enum skid_label_kind kind;
	bool inlined; /* Wherever it occurs. */
};

/** What the outermost frame of every stack is. */
enum skid_roots {
	SKID_ROOTS_NONE,
	SKID_ROOTS_COMMANDS,
	SKID_ROOTS_THREADS,
};

/** What tells two frames apart. */
enum skid_grain {
	SKID_GRAIN_NAME,
	SKID_GRAIN_FUNCTION, /* The name and the binary. */
	SKID_GRAIN_PLACE, /* Those, the offset and the line. */
	SKID_GRAIN_BINARY,
};

enum {
	SKID_MAX_SIDES = 2
};

struct skid_side {
	struct skid_analysis *analysis; /* With no groups. To tell threads apart, sorted by SKID_THREAD_KEYS. */
	size_t section;

	const struct skid_profile *profile;
	uint32_t *of_context, *of_location; /* Labels, as in struct skid_flame_options. */
};

#define SKID_THREAD_KEYS "comm,tid,tgid"

/** Set each side's analysis and section, and zero the rest. */
struct skid_stacks {
	struct skid_side sides[SKID_MAX_SIDES];
	size_t side_count;

	SKID_VEC(struct skid_label) labels; /* In order of name, so ids do not depend on how threads shared the work. */
	uint32_t merged, others; /* The labels that stand for light stacks and for light functions. */
	struct skid_intern strings;
};

/** Labels every frame. With two sides, a function has one label in both, even if it was rebuilt or renamed. */
SKID_MUST_USE struct skid_error *skid_stacks_label(struct skid_stacks *stacks, enum skid_roots roots,
						   enum skid_grain grain);
void skid_stacks_cleanup(struct skid_stacks *stacks);

static inline const struct skid_series *skid_side_series(const struct skid_side *side)
{
	return side->analysis->sections.list.items[side->section].series;
}

static inline struct skid_input *skid_side_input(const struct skid_side *side)
{
	return side->analysis->describer->input;
}

/** Whether periods are nanoseconds. */
static inline bool skid_side_counts_time(const struct skid_side *side)
{
	return skid_event_counts_time(skid_side_series(side)->events.items[0]);
}

static inline bool skid_side_is_wall(const struct skid_side *side)
{
	return skid_event_is_wall(skid_side_series(side)->events.items[0]);
}

/** The period that the event was asked for; 0 if the kernel chose it. */
static inline uint64_t skid_side_nominal_period(const struct skid_side *side)
{
	const struct skid_attr *attr = &skid_side_series(side)->events.items[0]->attr;
	if (!(attr->flags & SKID_ATTR_FREQ))
		return attr->sample_period;
	return skid_side_counts_time(side) && attr->sample_period ? 1000000000 / attr->sample_period : 0;
}

static inline bool skid_side_has(const struct skid_side *side, const struct skid_context *context)
{
	return side->analysis->sections.by_event[context->event].section == side->section;
}

struct skid_thread_name {
	const char *command; /* As recorded, so not safe for a terminal. */
	uint32_t pid, tid;
};

struct skid_thread_name skid_side_thread(const struct skid_side *side, const struct skid_context *context);
