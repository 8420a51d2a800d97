/* notes.h: why some of a binary's code has no name. */
#pragma once

#include "symbol/symbolizer.h"

/* Recordings store these numbers. */
enum skid_unnamed_reason {
	SKID_NAMED,
	SKID_UNNAMED_STRIPPED,
	SKID_UNNAMED_MISSING,
	SKID_UNNAMED_UNREADABLE,
	SKID_UNNAMED_NOT_ELF,
	SKID_UNNAMED_OTHER_BUILD,
	SKID_UNNAMED_CHANGED,
	SKID_UNNAMED_UNVERIFIABLE,
	SKID_UNNAMED_OTHER_KERNEL,
	SKID_UNNAMED_HIDDEN_KERNEL,
	SKID_UNNAMED_BAD_KERNEL_FILE,
	SKID_UNNAMED_NO_MAP,
	SKID_UNNAMED_UNTRUSTED_MAP,
	SKID_UNNAMED_FOREIGN_MAP,
	SKID_UNNAMED_REUSED_ADDRESS,
	SKID_UNNAMED_MALFORMED_MAP,
	SKID_UNNAMED_FREED_JAVA_CODE, /* It has names, but perhaps those of its successors. */
	SKID_UNNAMED_REASON_COUNT,
};

/** SKID_NAMED if no lookup has failed, or if nothing could be done about it. */
enum skid_unnamed_reason skid_unnamed_reason(struct skid_symbolizer *symbolizer, struct skid_binary *binary);
