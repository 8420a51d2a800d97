/* stored_columns.h: version 2 of the names part, which docs/names.md lays out. Private to stored.c. */
#pragma once

#include "symbol/stored.h"

enum {
	SKID_NAME_COLUMNS = 18
};

/** Appends @stored to the columns. Equal strings in it must have equal addresses. False when out of memory. */
bool skid_columns_write(struct skid_stored *stored, struct skid_buf columns[SKID_NAME_COLUMNS]);

/** Fills an empty @stored, which borrows its strings from the untrusted @columns. False if they are damaged. */
bool skid_columns_read(struct skid_stored *stored, struct skid_cursor columns[SKID_NAME_COLUMNS]);
