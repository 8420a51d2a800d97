/* vendor_files.h: which JSON files of a folder describe this CPU. */
#pragma once

#include "host/host.h"

struct skid_vendor_file {
	const char *path;
	const char *pmu; /* The kind of core that mapfile.csv gives it, or NULL. */
	bool standard; /* It holds an architecture's definitions, which count only where another file refers to them. */
};

struct skid_vendor_files {
	SKID_VEC(struct skid_vendor_file) files; /* Standard ones first. */
	struct skid_arena arena;
};

/** It is an error if there are none. */
SKID_MUST_USE struct skid_error *skid_vendor_files_find(struct skid_host *host, const char *folder,
							struct skid_vendor_files *out);
void skid_vendor_files_cleanup(struct skid_vendor_files *files);

/** Appends this CPU's id as mapfile.csv spells it: "GenuineIntel-6-55-4", or an Arm MIDR. Nothing if unknown. */
void skid_cpu_id(struct skid_host *host, struct skid_buf *out);

/** Whether a pattern of mapfile.csv covers @id. */
bool skid_cpu_id_matches(const char *pattern, const char *id);
