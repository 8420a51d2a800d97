/*
 * config.h: the file of entries to arm at boot: `[NAME]` lines, each followed by `KEY = VALUE` lines.
 * Line ends, blank lines, spaces and quotes around a value do not matter, and # or ; starts a comment.
 */
#pragma once

#include "persist/folder.h"

struct skid_persist_setting {
	const char *key; /* In lower case, with '-' between its words. */
	const char *value; /* "" if there is none. */
	unsigned line;
};

struct skid_persist_section {
	struct skid_persist_name name;
	size_t first, count; /* Among the settings. */
};

/** Zero-initialise. */
struct skid_persist_config {
	SKID_VEC(struct skid_persist_section) sections;
	SKID_VEC(struct skid_persist_setting) settings;
	struct skid_buf text;
};

SKID_MUST_USE struct skid_error *skid_persist_config_read(const char *path, struct skid_persist_config *out);
void skid_persist_config_cleanup(struct skid_persist_config *config);
