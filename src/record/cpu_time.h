/* cpu_time.h: how much CPU time the profiled tasks spent in user space and in the kernel, by the kernel's own books. */
#pragma once

#include "capture/capture.h"

struct skid_cpu_time {
	uint64_t user_ns, kernel_ns;
};

struct skid_timed_task {
	struct skid_thread_id id;
	struct skid_cpu_time seen;
};

/** Zero-initialise. */
struct skid_cpu_meter {
	struct skid_host *host;
	bool by_thread, with_children;
	SKID_VEC(struct skid_timed_task) tasks;
	struct skid_cpu_time total;
};

/** Watches the capture's tasks; none if it is system-wide. False when out of memory. */
bool skid_cpu_meter_init(struct skid_cpu_meter *meter, const struct skid_capture *capture,
			 const struct skid_target *target);
void skid_cpu_meter_cleanup(struct skid_cpu_meter *meter);

/** Reads the books, and if @counts, adds the time since the last reading to the total. An ended task adds nothing. */
void skid_cpu_meter_read(struct skid_cpu_meter *meter, bool counts);
