/*
 * filters.h: the sample filters of a recording. Each runs in the kernel where it can, and always in the recorder too,
 * since a thread that is born while the program is being attached does not inherit it.
 */
#pragma once

#include "capture/capture.h"
#include "perfdata/account.h"
#include "profile/pipeline.h"

struct skid_record_filters;

/** Parses the filter of each event that is not a tracepoint, and turns on its fields. *@out is NULL if none has one. */
SKID_MUST_USE struct skid_error *skid_record_filters_new(struct skid_event_list *list, unsigned threads,
							 struct skid_record_filters **out);
void skid_record_filters_free(struct skid_record_filters *filters);

/** Gives the filters to the kernel, before the events are enabled. A note says which must stay in the recorder. */
void skid_record_filters_attach(struct skid_record_filters *filters, const struct skid_capture *capture);

/** Whether to keep a sample from a ring. @round must change now and then, for users and groups to be read again. */
bool skid_record_filters_keep(struct skid_record_filters *filters, unsigned worker, const struct skid_hit *hit,
			      uint64_t round);

/** Tells of a new thread or program, whose owner may have to be looked up while it still exists. */
void skid_record_filters_see_task(struct skid_record_filters *filters, const struct skid_task *task, uint64_t round);

/** At the end: adds to @account what was dropped of the event at @index. If that is all or nearly all, a note on the
 * list says why. */
SKID_MUST_USE struct skid_error *skid_record_filters_finish(struct skid_record_filters *filters, size_t index,
							    struct skid_account *account);
