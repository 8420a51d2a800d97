/*
 * payloads.h: one thread's cache of what tracepoint payloads came to.
 * Tracepoints repeat their payloads, and comparing one costs far less than printing it. Zero-initialise.
 */
#pragma once

#include "base/intern.h"

/** What else a result depends on. It has no padding. */
struct skid_payload_owner {
	uint64_t task_serial;
	uint32_t event, cpu;
};

struct skid_payloads {
	uint32_t *slots; /* Where an entry starts in the log, under some bits of its hash; or 0. */
	uint64_t *log;
	size_t used; /* Of the log. */
};

/**
 * The result for @payload, valid until the next call. It is SKID_NO_ID for the caller to fill if it was not known.
 * NULL when out of memory.
 */
uint32_t *skid_payloads_find(struct skid_payloads *cache, struct skid_payload_owner owner, struct skid_bytes payload);

void skid_payloads_forget(struct skid_payloads *cache);
void skid_payloads_cleanup(struct skid_payloads *cache);
