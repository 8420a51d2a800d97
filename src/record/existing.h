/* existing.h: side-band records for what was there before the recording began. They have time 0. */
#pragma once

#include "record/headers.h"

/** Appends the mappings of the kernel and its modules, where this user may see their addresses, and lists their ids. */
SKID_MUST_USE struct skid_error *skid_describe_kernel(struct skid_host *host, struct skid_record_headers *headers,
						      struct skid_buf *out);

/** Appends the id and path of every cgroup. */
void skid_describe_cgroups(struct skid_host *host, const struct skid_record_headers *headers, struct skid_buf *out);

/** Appends the names and mappings of the processes that @capture is attached to, or of all if it is system-wide. */
SKID_MUST_USE struct skid_error *skid_describe_processes(const struct skid_capture *capture,
							 const struct skid_record_headers *headers,
							 struct skid_binaries *binaries, struct skid_buf *out);
