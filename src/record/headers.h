/* headers.h: a recording has two descriptions: of what the kernel writes, and of what goes into the file. */
#pragma once

#include "capture/capture.h"
#include "elf/binary.h"
#include "record/options.h"
#include "symbol/names.h"

/**
 * Zero-initialise. The measured events have the same indices in both. The side-band event comes last in `live`,
 * and in `file` its records belong to the first event, as they do in perf's. For wall-clock time, `live`
 * has the sources of the stacks of waits between those, and in `file` their ids belong to the last event.
 */
struct skid_record_headers {
	struct skid_header live, file;
};

SKID_MUST_USE struct skid_error *skid_record_headers_fill(struct skid_record_headers *headers,
							  const struct skid_event_list *list,
							  const struct skid_capture *capture,
							  const struct skid_record_options *options);
void skid_record_headers_cleanup(struct skid_record_headers *headers);

static inline const struct skid_recorded_event *skid_side_band_event(const struct skid_record_headers *headers)
{
	return headers->live.events.items[headers->live.events.count - 1];
}

/** Only with wall-clock time. */
static inline const struct skid_recorded_event *skid_peek_event(const struct skid_record_headers *headers)
{
	return headers->live.events.items[headers->live.events.count - 2];
}

/** The event in the file that stands for a @live one other than the side-band event. */
static inline struct skid_recorded_event *skid_file_event(const struct skid_record_headers *headers, size_t live)
{
	return headers->file.events.items[SKID_MIN(live, headers->file.events.count - 1)];
}

/** Lists a binary's build id in the file's header, by which perf and other readers find it. */
SKID_MUST_USE struct skid_error *skid_record_headers_list(struct skid_record_headers *headers, const char *path,
							  const struct skid_build_id *build_id, bool in_kernel);

/** The same for each user binary that has a place among @hits. */
SKID_MUST_USE struct skid_error *skid_record_headers_list_hit(struct skid_record_headers *headers,
							      struct skid_binaries *binaries,
							      const struct skid_hit_places *hits);
