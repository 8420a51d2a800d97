/* tally.h: the part of the account that a file's own samples tell, for when it does not get all that were taken. */
#pragma once

#include "perfdata/account.h"
#include "record/headers.h"

/** Zero-initialise. */
struct skid_file_tally {
	struct skid_account account;
	uint64_t first_time, last_time;
};

/** Counts a sample of the file's @event. */
void skid_file_tally_add(struct skid_file_tally *tally, const struct skid_record_headers *headers,
			 const struct skid_recorded_event *event, const struct skid_record *record);

/** Replaces what it knows better in @account and in the file's header. */
void skid_file_tally_apply(const struct skid_file_tally *tally, struct skid_account *account, struct skid_header *file);
