/* event_name.h: what to call an event that its recording does not name. */
#pragma once

#include "abi/attr.h"
#include "base/buf.h"

/** Appends the name that perf gives such an event, modifiers included. */
void skid_name_from_attr(struct skid_buf *out, const struct skid_attr *attr);
