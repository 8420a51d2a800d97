/* hardware_errors.h: machine checks and the ras:* tracepoints, in words. */
#pragma once

#include "decode/tracepoints.h"

bool skid_is_hardware_error(const struct skid_trace_format *format);

/** For such a tracepoint, appends how grave the error is, where it happened and what it was, safe for a terminal. */
void skid_hardware_error_describe(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw);
