/* swap.h: turns attrs and records of the other byte order into this machine's, in place. */
#pragma once

#include "abi/sample.h"

void skid_attr_swap(struct skid_attr *attr);

void skid_record_header_swap(struct skid_record *record);

/**
 * For a record whose header is already swapped. @attr is its event's, or NULL for a tool's record.
 * Raw payloads and stack copies stay as they are. A record that is too short is swapped as far as it goes.
 */
void skid_record_body_swap(const struct skid_attr *attr, struct skid_record *record);
