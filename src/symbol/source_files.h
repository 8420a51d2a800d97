/* source_files.h: the text of source files, each read once. Zero-initialise; one thread at a time. */
#pragma once

#include <time.h>

#include "base/buf.h"
#include "base/intern.h"

struct skid_source_file {
	struct skid_buf text;
	SKID_VEC(char *) lines; /* None if the file cannot be read. */
	time_t modified;
};

struct skid_source_files {
	struct skid_intern paths;
	SKID_VEC(struct skid_source_file *) by_path;
};

/** It lives as long as @files. NULL when out of memory. */
const struct skid_source_file *skid_source_file(struct skid_source_files *files, const char *path);

/** The line with this number, counted from 1, without its end and not escaped; or NULL. @file may be NULL. */
static inline const char *skid_source_line(const struct skid_source_file *file, uint32_t number)
{
	return file && number && number <= file->lines.count ? file->lines.items[number - 1] : NULL;
}

void skid_source_files_cleanup(struct skid_source_files *files);
