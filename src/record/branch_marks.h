/*
 * branch_marks.h: keeps a recording acceptable to llvm-profgen.
 *
 * That tool takes samples without branches that come just before the first with some for a call stack, and then
 * rejects the file. It may look at one process alone. Any other record in between prevents this, so a process's first
 * branches are preceded by a repeat of the record of their mapping.
 */
#pragma once

#include "base/map.h"
#include "profile/stack.h"

/** Zero-initialise; one thread's. */
struct skid_branch_marks {
	struct skid_map pids;
};

/** Appends that record if @hit is due one. Its event is the file's, and @first is the file's first event. */
void skid_branch_marks_add(struct skid_branch_marks *marks, struct skid_resolver *resolver, const struct skid_hit *hit,
			   const struct skid_recorded_event *first, struct skid_buf *out);
void skid_branch_marks_cleanup(struct skid_branch_marks *marks);
