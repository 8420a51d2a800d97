/*
 * hotspot.h: the code that a JVM made, from the log that -XX:+LogCompilation writes.
 * Its perf map lists only what is left at the end, and so would give freed code the name of its successor.
 */
#pragma once

#include "symbol/jit_table.h"

/**
 * Fills an empty @table from @log and from the perf @map, which adds the interpreter and stubs. Both are untrusted and
 * may be empty. @wall_to_sample_ns, if not NULL, is what to add to a time since 1970 to get one on the samples' clock.
 */
void skid_hotspot_read(struct skid_jit_table *table, struct skid_bytes log, struct skid_bytes map,
		       const uint64_t *wall_to_sample_ns);

bool skid_is_hotspot_map(struct skid_bytes map);
