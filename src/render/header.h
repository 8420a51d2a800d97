/* header.h: a recording's header and events as text, in perf's layout. */
#pragma once

#include "perfdata/header.h"

/** What `--header` prints. @in_full adds the topology, as `-I` does. */
void skid_header_print(struct skid_buf *out, const struct skid_header *header, bool in_full);

/** The fields of @attr that are set, as NAME, @separator and VALUE, with commas between them. */
void skid_attr_print(struct skid_buf *out, const struct skid_header *header, const struct skid_attr *attr,
		     const char *separator);

/** The event at @index, or "name{a,b}" if it leads a group. Gives how many events that covers. */
uint32_t skid_group_print(struct skid_buf *out, const struct skid_header *header, uint32_t index);
