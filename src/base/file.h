/* file.h: whole-file reads and complete writes. */
#pragma once

#include "base/buf.h"

/** Appends all that @fd yields to @out. Gives 0 or an errno: EFBIG past @limit bytes. */
int skid_read_all(int fd, size_t limit, struct skid_buf *out);

/** skid_read_all() of a path. */
int skid_read_file(const char *path, size_t limit, struct skid_buf *out);

/** Whether a few more descriptors than @fd, which is open, can be had: enough to open a binary and its debug file. */
bool skid_descriptors_left(int fd);

/** @what names the destination in an error. */
SKID_MUST_USE struct skid_error *skid_write_all(int fd, const void *data, size_t size, const char *what);
