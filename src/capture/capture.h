/* capture.h: a list of events, open on a target. */
#pragma once

#include "capture/target.h"
#include "event/event.h"

struct skid_capture_options {
	const struct skid_target *target;
	pid_t workload; /* A held command, or 0. It is the target unless `target` names another. */
	/*
	 * For a recorder: tasks get a descriptor on each CPU, as rings need; ids are read; and without a PMU
	 * cycles becomes cpu-clock, with a note.
	 */
	bool sampling;
	bool without_rings; /* With `sampling`: programs take the samples, so one descriptor serves a task. */
	bool delayed; /* The command's exec starts only side-band events. */
	bool keep_going; /* An event that this machine or user cannot have gets a `refusal`, and the rest open. */
};

struct skid_descriptor {
	struct skid_event *event;
	int cpu; /* -1 for any. */
	pid_t thread; /* -1 for all. */
	int fd;
	uint64_t id; /* With `sampling`. */
};

struct skid_capture {
	/* By group, then thread, then CPU, then member: a leader's descriptor is followed by those of its members. */
	SKID_VEC(struct skid_descriptor) descriptors;
	struct skid_thread_ids threads; /* Empty when system-wide. */
	struct skid_cpus cpus; /* The target's. Side-band and uncore events may be open on others. */
	bool system_wide;
	bool starts_on_exec; /* The target is the command. */
	bool kernel_excluded; /* Some event lost the kernel for want of permission. No note says so: the caller must. */
	struct skid_host *host;
};

/**
 * Opens every event, disabled. Fallbacks change the events' attributes and names, and add to the list's notes;
 * optional bits that this kernel lacks are cleared. So read both afterwards. The list must outlive the capture.
 */
SKID_MUST_USE struct skid_error *
skid_capture_open(struct skid_event_list *list, const struct skid_capture_options *options, struct skid_capture **out);
void skid_capture_free(struct skid_capture *capture);
SKID_DEFINE_AUTO(skid_capture);

enum skid_capture_part {
	SKID_CAPTURE_SIDE_BAND = 1,
	SKID_CAPTURE_MEASURED = 2,
	SKID_CAPTURE_ALL = 3,
	SKID_CAPTURE_INTERNAL = 8, /* Only those of the measured events that are `internal`. */
	SKID_CAPTURE_UNLESS_ON_EXEC = 4, /* Added to one of those: leaves out the events that the exec will start. */
};

/** Before releasing a command, enable with SKID_CAPTURE_UNLESS_ON_EXEC: some events cannot follow a task. */
SKID_MUST_USE struct skid_error *skid_capture_enable(struct skid_capture *capture, enum skid_capture_part part);
SKID_MUST_USE struct skid_error *skid_capture_disable(struct skid_capture *capture, enum skid_capture_part part);

/** Whether every process or thread that was attached to has ended. It reads /proc, so ask now and then. */
bool skid_capture_target_gone(const struct skid_capture *capture, const struct skid_target *target);
