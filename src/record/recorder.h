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
