/* destination.h: where a recording goes. Whatever is at the path stays untouched until it is published. */
#pragma once

#include "base/error.h"

/** Initialise with SKID_NO_DESTINATION. */
struct skid_destination {
	int fd;
	bool is_nameless; /* The draft has yet to be linked into its folder. */
	bool is_stream; /* Standard output, a FIFO or a device: it cannot be rewritten and needs no publishing. */
	char *name; /* For messages. */
	char *path, *draft_path; /* The draft's is NULL once it is published. */
};

#define SKID_NO_DESTINATION ((struct skid_destination){ .fd = -1 })

/** Opens standard output for "-", a FIFO or device as it is, and otherwise a new file of mode 0600 beside @path. */
SKID_MUST_USE struct skid_error *skid_destination_open(struct skid_destination *destination, const char *path);

/** Gives the new file its name. An earlier one, unless it is empty, becomes NAME.old. */
SKID_MUST_USE struct skid_error *skid_destination_publish(struct skid_destination *destination);

/** Removes a file that was never published. */
void skid_destination_cleanup(struct skid_destination *destination);
