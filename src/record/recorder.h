/* recorder.h: one recording, from opening the events to the finished file. One thread drives it. */
#pragma once

#include "capture/workload.h"
#include "event/event.h"
#include "perfdata/account.h"
#include "record/options.h"

struct skid_recorder;

/**
 * Opens the events of @list, or the default one, and prepares the output. No file is touched yet, and @workload,
 * which may be NULL, is still held. The arguments must outlive the recorder; notes go to the list.
 */
SKID_MUST_USE struct skid_error *skid_recorder_new(struct skid_event_list *list,
						   const struct skid_record_options *options,
						   struct skid_workload *workload, struct skid_recorder **out);
void skid_recorder_free(struct skid_recorder *recorder);
SKID_DEFINE_AUTO(skid_recorder);

/** Starts sampling and releases the workload. Only then does the file replace an earlier one. */
SKID_MUST_USE struct skid_error *skid_recorder_start(struct skid_recorder *recorder);

/**
 * Records until the workload or the attached tasks end, or @stop_fd (-1 for none) polls readable, and then finishes
 * the file. It never waits for the workload, nor signals it.
 */
SKID_MUST_USE struct skid_error *skid_recorder_run(struct skid_recorder *recorder, int stop_fd);

/** For a recording that leaves several files. */
struct skid_file_listener {
	int request_fd; /* A signalfd or eventfd that asks for the file to end and the next to begin; or -1. */
	void (*finished)(void *context, const struct skid_recorder *recorder); /* For each file but the last. */
	void *context;
};

void skid_recorder_listen(struct skid_recorder *recorder, const struct skid_file_listener *listener);

/* Of one file: after the run, or in `finished`. */
const char *skid_recorder_file_name(const struct skid_recorder *recorder);
const struct skid_account *skid_recorder_account(const struct skid_recorder *recorder);
const struct skid_header *skid_recorder_header(const struct skid_recorder *recorder);
uint64_t skid_recorder_file_size(const struct skid_recorder *recorder);

/* With a sink in place of a file, these stand in for skid_recorder_run(). */

/** Records until @stop_fd polls readable or the target ends. It may be called again. */
SKID_MUST_USE struct skid_error *skid_recorder_watch(struct skid_recorder *recorder, int stop_fd);
bool skid_recorder_target_ended(const struct skid_recorder *recorder);

/** Gives the sink what has come, @wholly with what is still in doubt, and makes the account that of the whole run. */
SKID_MUST_USE struct skid_error *skid_recorder_catch_up(struct skid_recorder *recorder, bool wholly);

/** Whether it has met enough binaries or tasks to be worth renewing. */
bool skid_recorder_is_cluttered(const struct skid_recorder *recorder);

/** After catching up wholly: replaces the two below, and tells the sink again of all that is still running. */
SKID_MUST_USE struct skid_error *skid_recorder_renew(struct skid_recorder *recorder);
struct skid_binaries *skid_recorder_binaries(const struct skid_recorder *recorder);
struct skid_symbolizer *skid_recorder_symbolizer(const struct skid_recorder *recorder);
