/* annotation.h: one function's instructions and source lines, with their samples. Views only have to draw it. */
#pragma once

#include <pthread.h>

#include "analyse/spots.h"
#include "decode/code.h"
#include "symbol/source_files.h"

enum {
	SKID_MAX_FUNCTION_SIZE = 16 << 20,
	SKID_MAX_LANES = 8,
};

/** A line of source in one function. Equal places of an annotation have equal addresses. */
struct skid_annotation_place {
	const char *function; /* Its short name, or NULL. */
	const char *file; /* NULL if unknown. */
	uint32_t line;
	const char *text; /* NULL if the file cannot be read. */
	bool inlined;
	/* By the annotation's event. An inlined line has its own instructions; any other also has all inlined into it.
	 */
	struct skid_event_share *tallies;
	double percent; /* Its largest share of the function's samples of any event. */
};

/** Jumps are drawn in lanes beside the code, 0 being the nearest. Each mask has a bit a lane. */
struct skid_arrows {
	uint8_t above, below; /* The lane goes on to the previous or next instruction. */
	uint8_t joined; /* This instruction is one of the lane's sources, or its target. */
};

struct skid_annotation_row {
	const struct skid_code_line *code;
	struct skid_event_share *tallies; /* By the annotation's event. */
	struct skid_annotation_place **places; /* Innermost first. */
	size_t depth;
	const char *target_name; /* Of a direct call, or a jump to another function; or NULL. */
	uint64_t target_offset; /* From that function's start. */
	size_t target_row; /* SIZE_MAX unless it jumps to an instruction of this function. */
	bool is_target;
	struct skid_arrows arrows;
	struct skid_branch_site site;
};

struct skid_annotation_event {
	const struct skid_recorded_event *recorded;
	const struct skid_event_share *whole; /* Of the recording. */
	struct skid_event_share here;
};

/** Zero-initialise. Names and texts are not escaped. */
struct skid_annotation {
	const struct skid_hot_function *function;
	const char *name, *full_name;
	SKID_VEC(struct skid_annotation_event) events;
	struct skid_code code;
	struct skid_annotation_row *rows; /* One for each line of the code. */
	size_t row_count;
	SKID_VEC(struct skid_annotation_place *) hot_places; /* Those with samples, hottest first. */
	unsigned lanes;
	bool has_branches; /* Branch records pass through it. */
	struct skid_arena arena;
};

struct skid_annotation_options {
	struct skid_code_options code;
	bool without_source;
	bool raw_names;
	const char *source_prefix; /* Replaces the first `prefix_strip` folders of each source path. May be NULL. */
	unsigned prefix_strip;
};

/** Source files and names, which annotations share, on any threads. They must outlive them. Zero-initialise. */
struct skid_annotation_texts {
	pthread_mutex_t sources_lock, names_lock;
	struct skid_source_files sources;
	struct skid_intern names;
	struct skid_map short_names; /* By the id of a linkage name. */
};

void skid_annotation_texts_cleanup(struct skid_annotation_texts *texts);

/** One thread's means to annotate. Set the first four fields, and zero the rest. */
struct skid_annotator {
	const struct skid_spots *spots;
	const struct skid_annotation_options *options;
	struct skid_annotation_texts *shared;
	struct skid_notes *notes;

	struct skid_code_reader code_reader;
	/* What `shared` gave, by the address of the name or path: those are long, and it takes a lock. */
	struct skid_map short_names, sources;
	struct skid_intern strings;
	struct skid_map string_ids; /* By address, each plus one. */
};

void skid_annotator_cleanup(struct skid_annotator *annotator);

/** Fails if the code that ran is not at hand. Clean @annotation up either way. */
SKID_MUST_USE struct skid_error *skid_annotation_build(struct skid_annotation *annotation,
						       struct skid_annotator *annotator,
						       const struct skid_hot_function *function);
void skid_annotation_cleanup(struct skid_annotation *annotation);

/** The share of the function's samples of @event that @tallies holds. */
static inline double skid_annotation_percent(const struct skid_annotation *annotation,
					     const struct skid_event_share *tallies, size_t event)
{
	return skid_percent(tallies[event].weight.period, annotation->events.items[event].here.weight.period);
}

/** The largest such share. */
double skid_annotation_heat(const struct skid_annotation *annotation, const struct skid_event_share *tallies);
bool skid_annotation_is_sampled(const struct skid_annotation *annotation, const struct skid_event_share *tallies);

/* The steps of skid_annotation_build(). Each is false when out of memory. */
SKID_MUST_USE bool skid_annotation_add_places(struct skid_annotation *annotation, struct skid_annotator *annotator,
					      const struct skid_elf *elf);
SKID_MUST_USE bool skid_annotation_add_arrows(struct skid_annotation *annotation);

/** The symbolizer's @linkage_name as the options want it shown. It lives in `shared`. NULL when out of memory. */
const char *skid_annotator_short_name(struct skid_annotator *annotator, const char *linkage_name);
