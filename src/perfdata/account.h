/* account.h: what a recording could and could not see. */
#pragma once

#include "perfdata/wall.h"

/* Why a stack ends where it does. Files hold these numbers. */
enum skid_stack_end {
	SKID_STACK_COMPLETE,
	SKID_STACK_TOO_DEEP, /* It goes on past the copy. */
	SKID_STACK_UNREADABLE, /* The kernel could not copy it: a page was not resident. */
	SKID_STACK_NO_BINARY, /* The code's file is gone, or is another build. */
	SKID_STACK_NO_RULES, /* The code has neither CFI nor a frame pointer that checks out. */
	SKID_STACK_BAD_FRAME, /* The rules led to something that is not a caller. */
	SKID_STACK_TOO_LONG, /* More frames than one record holds. */
	SKID_STACK_NOT_TAKEN, /* Wall-clock time in which the thread was not seen. */
	SKID_STACK_END_COUNT,
};

/** A cut callchain ends in this value plus its skid_stack_end. No processor has such an address. */
#define SKID_CUT_MARKER 0x7c7c7c7c7c7c7c00ULL

/** What is not known is 0. */
struct skid_account {
	uint64_t samples, lost_samples, lost_side_band, throttles;
	uint64_t missed_ticks; /* Of a clock event whose timer fired late, where the kernel counts them. */
	uint64_t filters; /* How many events had a sample filter. `samples` are those that were kept. */
	uint64_t filtered, filtered_in_kernel;
	uint64_t stacks[SKID_STACK_END_COUNT]; /* Of the samples that were unwound. */
	uint64_t joined_stacks; /* Complete ones that were deeper than the copy. */
	uint64_t kernel_only_stacks; /* Complete ones of a thread that had no user stack at the time. */
	uint64_t stepped_branches; /* Branch records that came from following threads, and not from hardware. */
	uint64_t bursts, short_bursts; /* Samples that were followed, and those among them that ended early. */
	uint64_t burst_stops[4]; /* The latter, by skid_burst_stop. */
	uint64_t missed_bursts, unreadable_bursts; /* Samples of user code that could not be followed. */
	uint64_t user_time_ns, kernel_time_ns; /* CPU time of the profiled processes. */
	uint64_t sampleable_ns, sampled_ns; /* Of that time; known for one event that samples time by frequency. */
	uint64_t left_running; /* Threads that the command started and that outlived it. */
	uint64_t kernel_forbidden; /* 1 if the events missed the kernel's share for lack of privilege. */
	uint64_t missed_snapshots; /* Samples of tracepoints and software events whose branch records were lost. */
	uint64_t stopped_groups; /* Descriptors of such events whose companion found no counter. */
	uint64_t wall_ns[SKID_STATE_COUNT]; /* Wall-clock time, summed over threads. */
	uint64_t wall_stackless_ns, wall_cut_ns; /* Of that, with no stack, and with one that is cut. */
	uint64_t wall_from_outside; /* 1 if the stacks of waits were read from /proc, for lack of privilege. */
	uint64_t wall_denied_threads; /* Those that could not be read so. */
	uint64_t unsampled_cpus; /* They came online after the start, or lost their events by going offline. */
	uint64_t wall_elapsed_ns, wall_late_ns; /* How long the recorder watched, and was kept from a CPU meanwhile. */
	uint64_t overwritten; /* Older samples that were dropped on purpose. */
};

/** Puts @account in the header's account part. */
SKID_MUST_USE struct skid_error *skid_account_store(const struct skid_account *account, struct skid_header *header);
/** False if the recording has none. */
bool skid_account_load(const struct skid_header *header, struct skid_account *out);

/** Adds a note, with its remedy, for each thing in @account that could mislead a reader of the profile. */
void skid_account_notes(const struct skid_account *account, struct skid_notes *notes);

/** Whether enough time in the kernel went unsampled to be worth telling. */
bool skid_account_lacks_kernel_time(const struct skid_account *account);

/** How many samples were unwound, to whatever end. */
uint64_t skid_account_unwound(const struct skid_account *account);

/** Appends the count and reason of each kind of cut stack, on one line. */
void skid_account_describe_cuts(const struct skid_account *account, struct skid_buf *out);

/** The sum of `wall_ns`. */
uint64_t skid_account_wall_time(const struct skid_account *account);

/** The percentage of that, or else of the stacks unwound, that is complete. In tenths, rounded down: 100 means all. */
double skid_account_completeness(const struct skid_account *account);

/** @part is an earlier value of @sum. */
void skid_account_subtract(struct skid_account *sum, const struct skid_account *part);
void skid_account_add(struct skid_account *sum, const struct skid_account *part);
