/* download.h: fetching files by build id from the debuginfod servers that DEBUGINFOD_URLS names, if it names any. */
#pragma once

#include "elf/binary.h"

enum skid_download_kind {
	SKID_DOWNLOAD_IMAGE,
	SKID_DOWNLOAD_DEBUG_FILE,
};

/** A file with this build id, which the caller owns; or NULL. Nothing is fetched while recording. */
struct skid_elf *skid_download(struct skid_binary *binary, enum skid_download_kind kind,
			       const struct skid_build_id *id);

/** Whether some download was given up for lack of time. */
bool skid_downloads_timed_out(struct skid_binaries *binaries);
