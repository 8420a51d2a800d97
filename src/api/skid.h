/*
 * libskid: count events, record stacks, and read and write perf.data
 *
 * A function that can fail gives a struct skid_error, which the caller frees, or NULL for success. It sets *@out only
 * on success. Every _free() function accepts NULL. One thread at a time may use a handle; different handles are
 * independent.
 *
 * A struct that the caller fills starts with its own size, so that later versions can add fields. Zero the rest: zero
 * is always the default. A NULL in place of options gives all the defaults. A struct that the library fills may grow at
 * its end, and is therefore reached only through a pointer.
 *
 * The library never prints or exits. It leaves the caller's signal handlers, signal mask, resource limits and priority
 * as they are, and its threads block all asynchronous signals.
 */
#ifndef SKID_H
#define SKID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* --- Versions and errors --- */

/** The version of the library that is loaded, such as "0.1.0". */
const char *skid_version(void);

/** What failed, why, and what to do. A note, which says how a result could mislead, has the same form. */
struct skid_error;

/** What failed. The texts live as long as @err. */
const char *skid_error_get_message(const struct skid_error *err);
/** Why it failed, or NULL. */
const char *skid_error_get_cause(const struct skid_error *err);
/** What to do about it, or NULL. */
const char *skid_error_get_hint(const struct skid_error *err);
/** An errno if the system refused, and otherwise 0. */
int skid_error_get_errno(const struct skid_error *err);
/** The note after @note, or NULL. Notes belong to their handle, and are not freed by the caller. */
const struct skid_error *skid_error_get_next(const struct skid_error *note);
/** Frees an error. */
void skid_error_free(struct skid_error *err); /* NOLINT(readability-redundant-declaration) */

/* --- Parsing events --- */

/** Events in perf's grammar, resolved against this machine's PMUs. */
struct skid_events;
struct perf_event_attr;

/** Parses @text, such as "{cycles,instructions}:u,sched:sched_switch". Nothing is opened. */
struct skid_error *skid_events_parse(const char *text, struct skid_events **out);
/** How many there are. A wildcard, or a processor with two kinds of core, makes several of one word. */
size_t skid_events_count(const struct skid_events *events);
/** The name of one, or NULL past the last. */
const char *skid_events_name(const struct skid_events *events, size_t index);
/**
 * Fills @attr, which has @size bytes, for a caller that calls perf_event_open() itself. Fails if the event needs a
 * field beyond @size, or is more than an attr, as a probe is.
 */
struct skid_error *skid_events_attr(const struct skid_events *events, size_t index, struct perf_event_attr *attr,
				    size_t size);
/** Frees the events and their names. */
void skid_events_free(struct skid_events *events);

/* --- Counting --- */

/** Events that are open for counting. */
struct skid_counters;

/** What to count in. */
struct skid_counters_options {
	size_t size;
	int pid; /* A process, with its later threads and children. 0 for the calling thread alone. */
};

/** One event's count. */
struct skid_count {
	const char *name; /* It ends in ":u" if this user may not count the kernel's part. */
	const char *unit; /* "msec" for a clock; "" for a plain count. */
	double value; /* Scaled up if the event had to share a counter. NAN if it never got one. */
	uint64_t enabled_ns, running_ns; /* The value is an estimate if these differ. */
};

/** Opens @events, in perf's grammar. They are stopped. Each group costs one system call to start, stop or read. */
struct skid_error *skid_counters_open(const char *events, const struct skid_counters_options *options,
				      struct skid_counters **out);
/** Starts a region. */
struct skid_error *skid_counters_start(struct skid_counters *counters);
/** Ends it. */
struct skid_error *skid_counters_stop(struct skid_counters *counters);
/** Takes what was counted since the previous read, over any number of regions. The counters may be running. */
struct skid_error *skid_counters_read(struct skid_counters *counters);
/** An event's count as of the latest read, in the order they were named. NULL past the last. */
const struct skid_count *skid_counters_get(const struct skid_counters *counters, size_t index);
/** The first note, or NULL. */
const struct skid_error *skid_counters_notes(const struct skid_counters *counters);
/** Closes the events. */
void skid_counters_free(struct skid_counters *counters);

/* --- Recording --- */

/** A recording in progress, as by skid record. It runs on threads of its own, which are never sampled. */
struct skid_session;

/** What to record. With no command and no pid, it is the calling process, with all its threads. */
struct skid_session_options {
	size_t size;
	const char *events; /* In perf's grammar. The default is cycles, or cpu-clock with no PMU. */
	const char *filter; /* As for skid record --filter. It needs events, and applies to all of them. */
	const char *call_graph; /* "dwarf", "fp", "lbr" or "none". */
	const char *const *command; /* A program to run, and its arguments, ending with NULL. */
	uint64_t frequency; /* Samples a second. The default is 999. */
	uint64_t period; /* Events a sample, in place of a frequency. */
	int pid; /* A running process. With a command too, it is recorded for as long as that runs. */
	int compression; /* A zstd level, from 1 to 22. */
};

/** The account of a finished recording. */
struct skid_totals {
	uint64_t samples, lost_samples;
	uint64_t complete_stacks, cut_stacks; /* Of the samples that were unwound. */
	int status; /* The command's, as a shell gives it. -1 if there is none, it still runs, or the caller reaped it.
		     */
};

/** Starts to record into the file @path; an earlier file becomes @path.old. Sampling is on when it returns. */
struct skid_error *skid_session_start(const char *path, const struct skid_session_options *options,
				      struct skid_session **out);
/** Waits until the command or the other process ends, and finishes the file. */
struct skid_error *skid_session_wait(struct skid_session *session);
/** Finishes the file now. A command that still runs is left to run, as the caller's child. */
struct skid_error *skid_session_stop(struct skid_session *session);
/** The process id of the command, or 0. */
int skid_session_pid(const struct skid_session *session);
/** NULL until the file is finished. */
const struct skid_totals *skid_session_totals(const struct skid_session *session);
/** The first note, or NULL. There are none until the file is finished. */
const struct skid_error *skid_session_notes(const struct skid_session *session);
/** Stops the recording, if it still runs, and frees it. */
void skid_session_free(struct skid_session *session);

/**
 * Binaries and recordings are mapped, so one that is cut short while it is in use raises SIGBUS. This installs a
 * handler, for the whole process, under which such pages read as zeros. No other function calls it.
 */
void skid_catch_sigbus(void);

/* --- Reading --- */

/** A perf.data, from skid or perf, open for reading. */
struct skid_file;

/** How to read it. */
struct skid_file_options {
	size_t size;
	const char *filter; /* Which samples to keep, as for skid report --filter. */
	const char *symfs; /* A root under which to look for binaries. */
	unsigned threads; /* The default is one a CPU. */
	unsigned flags;
};

/** Bits of skid_file_options.flags. */
enum {
	SKID_FILE_FUNCTIONS_ONLY = 1 << 0, /* Faster: frames have no offset, source or line, and none is inlined. */
	SKID_FILE_NO_DEMANGLE = 1 << 1
};

/** One frame. It and its strings live as long as the file. Names are bytes from the recording, and are not escaped. */
struct skid_file_frame {
	const char *function; /* NULL if unknown, as are binary and source. */
	const char *binary; /* Its path. */
	const char *source;
	uint64_t offset; /* In the binary; with none, the address. In a caller, it is the last byte of the call. */
	uint32_t line;
	bool inlined; /* Into the next frame. */
	bool kernel;
};

/** One sample. It is valid during the call that receives it, and its strings for as long as the file. */
struct skid_file_sample {
	const char *event, *comm;
	const struct skid_file_frame *const *frames; /* Innermost first. With no stack, just the place of the ip. */
	size_t frame_count;
	uint64_t time; /* Nanoseconds, or 0. */
	uint64_t period, ip, addr;
	int32_t pid, tid, cpu; /* -1 if not recorded. */
	bool truncated; /* The outermost callers are missing. */
};

/** Opens @path; "-" is standard input. A recording chooses which binaries its reader opens. */
struct skid_error *skid_file_open(const char *path, const struct skid_file_options *options, struct skid_file **out);
/**
 * Calls @visit for each sample, in order of time and on the calling thread, until it gives false. Other threads unwind
 * and name meanwhile. @visit must not throw or longjmp. In a damaged file, all that precedes the damage is visited
 * before the error is given. A handle can be read once.
 */
struct skid_error *skid_file_each_sample(struct skid_file *file,
					 bool (*visit)(void *context, const struct skid_file_sample *sample),
					 void *context);
/** After reading: the first note on lost samples, cut stacks or missing names, or NULL. */
const struct skid_error *skid_file_notes(const struct skid_file *file);
/** Closes the file. */
void skid_file_free(struct skid_file *file);

/* --- Writing --- */

/** A perf.data of the caller's own samples, such as allocations or lock waits. */
struct skid_builder;

/** How to write it. */
struct skid_builder_options {
	size_t size;
	const char *event; /* What the periods measure. The default is "samples". */
	int compression; /* A zstd level, from 1 to 22. */
};

/** One sample, of a process that is running now. */
struct skid_builder_sample {
	size_t size;
	void *const *frames; /* The place, then the return addresses, as from backtrace(). */
	size_t frame_count; /* From 1 to 8,000. */
	uint64_t period; /* Its weight. The default is 1. */
	uint64_t time; /* Nanoseconds of CLOCK_MONOTONIC, never before the previous sample. The default is now. */
	int pid, tid; /* The default is the calling thread, or the first thread of another pid. */
};

/** Starts a file. Nothing appears at @path until it is finished. */
struct skid_error *skid_builder_new(const char *path, const struct skid_builder_options *options,
				    struct skid_builder **out);
/** Adds a sample. The first of each process brings its mappings from /proc, and the first of each thread its name. */
struct skid_error *skid_builder_add(struct skid_builder *builder, const struct skid_builder_sample *sample);
/** Has /proc read again for later samples. Call it after a process has loaded code or run exec. */
void skid_builder_refresh(struct skid_builder *builder);
/** Stores the names of the places that were hit, and puts the file at its path; an earlier one becomes PATH.old. */
struct skid_error *skid_builder_finish(struct skid_builder *builder);
/** Frees it. A file that was not finished leaves no trace. */
void skid_builder_free(struct skid_builder *builder);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
