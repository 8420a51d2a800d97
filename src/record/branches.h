/*
 * branches.h: asks the hardware for branch records and LBR call stacks.
 *
 * The kernel refuses both on tracepoints and software events. Such an event gets a companion hardware event in its
 * group, and a BPF program takes the records at each hit. A group runs whole or not at all, so no sample is taken
 * while the records are another task's.
 */
#pragma once

#include "bpf/snapshots.h"
#include "capture/capture.h"
#include "perfdata/account.h"
#include "profile/pipeline.h"
#include "record/options.h"

/** Applies -b, -j and a *@method of LBR to @event. What cannot be had becomes a *@method of CFI, with a note. */
void skid_branches_plan(struct skid_event_list *list, struct skid_event *event,
			const struct skid_record_options *options, enum skid_call_graph *method);

struct skid_companions;

/** Before the capture is enabled. *@out stays NULL if no event was planned to have one. Free it on failure too. */
SKID_MUST_USE struct skid_error *skid_companions_open(struct skid_event_list *list, const struct skid_capture *capture,
						      struct skid_companions **out);
void skid_companions_free(struct skid_companions *companions);

/** Gives the sample of @hit its branches, in @room, if its event has a companion. Safe from any thread. */
void skid_companions_fill(struct skid_companions *companions, struct skid_hit *hit,
			  struct skid_branch room[SKID_SNAPSHOT_DEPTH]);

/** Call it whenever all samples that were drained have been filled. */
void skid_companions_end_round(struct skid_companions *companions);

/** Counts what went amiss. */
void skid_companions_account(struct skid_companions *companions, struct skid_account *account);
