/*
 * drain.h: keeps the rings empty. A thread for every few CPUs moves records to ordinary memory, and does nothing that
 * could be slow.
 */
#pragma once

#include "capture/rings.h"
#include "perfdata/account.h"
#include "perfdata/block.h"
#include "perfdata/header.h"

struct skid_drain;

/**
 * Starts the threads. @rings and @header, which describes the records, must outlive the drain. With @lends, stack
 * copies may come as loans (loan.h).
 */
SKID_MUST_USE struct skid_error *skid_drain_start(struct skid_rings *rings, const struct skid_event_list *list,
						  const struct skid_header *header, bool lends,
						  struct skid_drain **out);
/** Every block must have been released. */
void skid_drain_free(struct skid_drain *drain);

/** An eventfd that is raised when there is something to collect. The caller reads it. */
int skid_drain_ready_fd(const struct skid_drain *drain);

/**
 * Visits every ring once, and gives @feed a reference to each block that has piled up. The last ends in a
 * FINISHED_ROUND. One thread collects and releases blocks.
 */
SKID_MUST_USE struct skid_error *skid_drain_collect(struct skid_drain *drain,
						    struct skid_error *(*feed)(void *context, struct skid_block *block),
						    void *context);

/** Adds what came of following threads for branch records. */
void skid_drain_add_account(struct skid_drain *drain, struct skid_account *sum);
