/* persist_programs.h: loading the programs that fill a persistent entry. */
#pragma once

#include "base/error.h"
#include "bpf/persist.h"

enum skid_persist_map {
	SKID_MAP_ABOUT,
	SKID_MAP_RING,
	SKID_MAP_FILES,
	SKID_MAP_SHAPES,
	SKID_MAP_MEMBERS,
	SKID_PERSIST_MAP_COUNT,
};

/** In the programs, and as pins. */
extern const char *const skid_persist_map_names[SKID_PERSIST_MAP_COUNT];

enum skid_persist_program {
	SKID_AT_TRACEPOINT,
	SKID_AT_SAMPLE,
	SKID_AT_FORK, /* For the raw tracepoint sched_process_fork. It keeps `members` up to date. */
};

/** Loads one program to use the descriptors in @maps. The caller owns *@fd. */
SKID_MUST_USE struct skid_error *skid_persist_program_load(enum skid_persist_program kind,
							   const struct skid_persist_setup *setup,
							   const int maps[SKID_PERSIST_MAP_COUNT], int *fd);
