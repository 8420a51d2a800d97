/* focus.h: the part of a profile that is in view, summed by function, thread and binary. */
#pragma once

#include "analyse/calls.h"
#include "perfdata/wall.h"

enum skid_task_unit {
	SKID_BY_THREAD,
	SKID_BY_PROCESS,
	SKID_BY_COMMAND,
};

/** How a browsed profile's contexts are described. */
struct skid_task_id {
	uint32_t pid, tid;
	char comm[16];
};

/** How to collect a profile that is to be browsed. */
struct skid_collect_options skid_browsed_profile(const struct skid_header *header, size_t max_frames, unsigned detail);

/** Zero-initialise for all of the first section. */
struct skid_zoom {
	uint32_t section;
	bool on_task;
	enum skid_task_unit unit;
	struct skid_task_id task;
	bool on_state;
	unsigned state; /* An index in `by_state`. */
};

enum {
	SKID_SHOWN_STATES = 3 /* Running, blocked and waiting to run. */
};

/** Locations that a view does not tell apart. */
struct skid_function {
	const char *label; /* Made on demand, as is the key. */
	uint64_t key;
	struct skid_weight self, total;
	uint64_t by_state[SKID_SHOWN_STATES]; /* Of the total period, for wall-clock time. */
};

/** A thread, process or command, or else a binary. */
struct skid_share {
	struct skid_task_id task;
	const char *binary_name;
	uint32_t members; /* Its threads, or its sampled functions. */
	struct skid_weight weight;
	uint64_t by_state[SKID_SHOWN_STATES];
};

typedef SKID_VEC(struct skid_share) skid_shares;

/** Set the first group of fields, whose objects must outlive the focus, and zero the rest. */
struct skid_focus {
	const struct skid_profile *whole;
	const struct skid_sections *sections;
	bool is_wall;
	enum skid_name_style name_style;

	struct skid_classes classes;
	struct skid_function *functions; /* By class. */
	struct skid_weight *state_weights[SKID_SHOWN_STATES]; /* Each stands in for the profile's weight_before. */
	struct skid_arena labels;
	struct skid_ranking unzoomed; /* Of one section, kept for zooming out. */
	uint32_t unzoomed_section;

	/* These follow the zoom. */
	struct skid_zoom zoom;
	struct skid_profile profile; /* Borrows all but its contexts. */
	struct skid_weight weight; /* What is 100%. */
	uint64_t by_state[SKID_SHOWN_STATES];
	uint64_t truncated; /* Samples whose stacks are marked as cut. */
	SKID_VEC(uint32_t) ranked; /* Classes, by their self weight. */
	struct skid_map trees;
	bool failed; /* Memory ran out. What follows then gives empty results. */
};

void skid_focus_zoom(struct skid_focus *focus, const struct skid_zoom *zoom);
void skid_focus_cleanup(struct skid_focus *focus);

static inline const struct skid_location *skid_focus_location(const struct skid_focus *focus, uint32_t class)
{
	return &focus->whole->locations.items[focus->classes.example.items[class]];
}

static inline bool skid_focus_has_stacks(const struct skid_focus *focus)
{
	return focus->zoom.section < focus->sections->list.count &&
	       focus->sections->list.items[focus->zoom.section].has_stacks;
}

const char *skid_focus_label(struct skid_focus *focus, uint32_t class);

/** A number that stands for the function in any profile. */
uint64_t skid_focus_key(struct skid_focus *focus, uint32_t class);

/** The index in `by_state` of the time that ends in @location. */
unsigned skid_focus_state(const struct skid_focus *focus, const struct skid_location *location);

/** As skid_lazy_tree_new(), but kept for a while. It is valid until the next call, and its root is expanded. */
struct skid_lazy_tree *skid_focus_tree(struct skid_focus *focus, uint32_t class, bool inward);

/** A call of @tree, with its children. */
struct skid_call skid_focus_expand(struct skid_focus *focus, struct skid_lazy_tree *tree, uint32_t index);

/* These replace @out, heaviest first. The first lists all tasks of the section, whichever one is zoomed to. */
void skid_focus_tasks(struct skid_focus *focus, enum skid_task_unit unit, skid_shares *out);
void skid_focus_binaries(struct skid_focus *focus, skid_shares *out);
