/* drops.h: the samples that never reached the file, lost or filtered. */
#pragma once

#include "perfdata/writer.h"
#include "record/filters.h"

/** At the end of a recording, counts them into @account and writes them as LOST_SAMPLES records. @filters may be NULL.
 */
SKID_MUST_USE struct skid_error *skid_record_drops(const struct skid_capture *capture,
						   struct skid_record_filters *filters, const struct skid_header *file,
						   struct skid_writer *writer, struct skid_account *account);
