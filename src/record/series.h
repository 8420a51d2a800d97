/* series.h: the names of the files that one recording leaves, of which only the latest may be kept. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/** Zero-initialise, and set `most`. */
struct skid_file_series {
	uint64_t most; /* 0 keeps all. */
	uint64_t last_stamp; /* In hundredths of a second since 1970. */
	SKID_VEC(char *) kept; /* Oldest first. With no limit, only the latest. */
};

/** Renames the finished file at @path to PATH.YYYYMMDDhhmmsscc, replacing nothing, and removes the oldest if due. */
SKID_MUST_USE struct skid_error *skid_file_series_add(struct skid_file_series *series, const char *path);
void skid_file_series_cleanup(struct skid_file_series *series);

static inline const char *skid_file_series_latest(const struct skid_file_series *series)
{
	return series->kept.count ? series->kept.items[series->kept.count - 1] : NULL;
}
