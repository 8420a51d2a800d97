/* existing.h: side-band records for what was there before the recording began. They have time 0. */
#pragma once

#include "record/headers.h"
#include "record/side_band.h"

/** Appends the mappings of the kernel and its modules, where this user may see their addresses, and lists their ids. */
SKID_MUST_USE struct skid_error *skid_describe_kernel(struct skid_host *host, struct skid_record_headers *headers,
						      struct skid_buf *out);

/** Appends the id and path of every cgroup. */
void skid_describe_cgroups(struct skid_host *host, const struct skid_record_headers *headers, struct skid_buf *out);

/** Appends the names and mappings of the processes that @capture is attached to, or of all if it is system-wide. */
SKID_MUST_USE struct skid_error *skid_describe_processes(const struct skid_capture *capture,
							 const struct skid_record_headers *headers,
							 struct skid_binaries *binaries, struct skid_buf *out);

/** For describing one task at a time. */
struct skid_task_describer {
	struct skid_host *host;
	struct skid_side_band to;
	struct skid_binaries *binaries;
};

/** Appends its mappings and the names of its threads. A process that ends meanwhile is simply left out. */
void skid_describe_process(const struct skid_task_describer *describer, uint32_t pid);
void skid_describe_thread(const struct skid_task_describer *describer, uint32_t pid, uint32_t tid);
