#include "record/series.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"

static char *stamped(const char *path, uint64_t stamp)
{
	char date[32], *name;
	strftime(date, sizeof(date), "%Y%m%d%H%M%S",
		 localtime_r(&(time_t){ (time_t)(stamp / 100) }, &(struct tm){ 0 }));
	return asprintf(&name, "%s.%s%02u", path, date, (unsigned)(stamp % 100)) < 0 ? NULL : name;
}

struct skid_error *skid_file_series_add(struct skid_file_series *series, const char *path)
{
	SKID_AUTO(skid_heap) char *name = NULL;
	uint64_t now = skid_clock_ns(CLOCK_REALTIME) / 10000000;
	do {
		free(name);
		series->last_stamp = SKID_MAX(series->last_stamp + 1, now);
		name = stamped(path, series->last_stamp);
	} while (name && !lstat(name, &(struct stat){ 0 }));
	if (!name || !SKID_VEC_RESERVE(&series->kept, 1))
		return skid_error_nomem();
	if (rename(path, name))
		return skid_error_os(errno, "cannot rename '%s' to '%s'", path, name);

	char **kept = series->kept.items;
	kept[series->kept.count++] = SKID_TAKE(name);
	if (series->kept.count > SKID_MAX(series->most, 1)) {
		if (series->most)
			unlink(kept[0]); /* Whoever collects the files may have taken it. */
		free(kept[0]);
		memmove(kept, kept + 1, --series->kept.count * sizeof(*kept));
	}
	return NULL;
}

void skid_file_series_cleanup(struct skid_file_series *series)
{
	SKID_VEC_EACH(name, &series->kept)
		free(*name);
	SKID_VEC_FREE(&series->kept);
}
