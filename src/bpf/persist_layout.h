/*
 * persist_layout.h: what a persistent entry keeps in its pinned maps. It is freestanding, and is compiled natively and
 * for BPF. An entry outlives the skid that made it, so any change here needs a new version. Dual MIT/GPL when part of a
 * BPF program.
 */
#pragma once

#include <stdint.h>

enum {
	SKID_PERSIST_MAGIC = 0x70646b73, /* "skdp" */
	SKID_PERSIST_VERSION = 1,
	SKID_PERSIST_MAX_PAYLOAD = 8192, /* The kernel's own limit for a tracepoint. */
	SKID_PERSIST_MAX_FRAMES = 127, /* In the kernel, and again in user space. */
	SKID_PERSIST_MAX_MAPPINGS = 32,
	SKID_PERSIST_MAX_WORDS = 1536,
	SKID_PERSIST_FILE_PROBES = 8,
	SKID_PERSIST_PATH_ROOM = 952,
};

struct skid_persist_event {
	uint64_t attr[18]; /* A perf_event_attr, as a dump has it. */
	char name[256];
	char tracepoint[256]; /* "system/name", or "". */
};

/**
 * One addition to `head` gives a writer both its number (the upper half) and its place (the lower, in words). The
 * lower half carries into the upper, and `flips` count the changes of each half's top bit, so a reader can undo that.
 */
struct skid_persist_counters {
	uint64_t head;
	uint64_t flips[2];
	uint64_t filtered;
};

/* Both halves start just short of wrapping, so that it is no rare case. */
#define SKID_PERSIST_FIRST_WORD 0xffffe000ULL
#define SKID_PERSIST_FIRST_NUMBER 0xfffffe00ULL
#define SKID_PERSIST_ONE_RECORD (1ULL << 32)

/** The map `about`. */
struct skid_persist_about {
	uint32_t magic, version; /* These two stay here in every version. */
	uint64_t secret; /* Seeds the checks, so that no payload can pose as a record. */
	uint64_t armed_ns; /* On CLOCK_MONOTONIC, as are the records. */
	uint64_t memory;
	uint32_t ring_words, file_slots; /* Powers of two; the second may be 0. */
	uint32_t event_count, program_count;
	uint64_t padding[2];
	struct skid_persist_counters counters;
	char target[416];
	struct skid_persist_event events[];
};

enum {
	SKID_PERSIST_IN_USER = 1, /* The ip is in user space. */
};

/** The map `ring` holds these, in words that wrap at its end. The payload, frames and mappings follow in that order. */
struct skid_persist_record {
	uint64_t stamp; /* The head before this record. */
	uint64_t check; /* skid_persist_mix() of the secret, the stamp and each word after this one. */
	uint16_t words, event, cpu, payload_size;
	uint8_t kernel_frames, user_frames, mappings;
	uint8_t bad_frames; /* The last of the user frames, from the first that is not in executable memory. */
	uint32_t flags;
	uint32_t pid, tid;
	uint64_t time, ip;
	char comm[16];
	uint64_t body[];
};

/** The payload of an event that is no tracepoint. It may stop after the period. */
struct skid_persist_sample {
	uint64_t period, addr, weight, data_source;
};

enum {
	SKID_PERSIST_ANONYMOUS,
	SKID_PERSIST_VDSO,
};

/** Each record has those that its own addresses lie in, so it needs no earlier record. */
struct skid_persist_mapping {
	uint64_t start, end, file_offset;
	uint64_t file; /* A key in `files`, or one of the two above. */
};

/** The map `files` is a hash table of these. One lies at most SKID_PERSIST_FILE_PROBES slots on from its key. */
struct skid_persist_file {
	uint64_t key;
	uint64_t path_key, build_id_key; /* Each equals `key` once its part is written. */
	uint64_t last_used;
	uint64_t inode;
	uint32_t device, generation;
	uint16_t build_id_tries;
	uint16_t whole_path; /* 0 if its start is missing. */
	uint8_t build_id[20];
	char path[SKID_PERSIST_PATH_ROOM]; /* Its names, the last one first, each with a NUL. An empty one ends them. */
};

_Static_assert(sizeof(struct skid_persist_about) == 512 && sizeof(struct skid_persist_file) == 1024, "version 1");

static inline uint64_t skid_persist_mix(uint64_t check, uint64_t word)
{
	check = (check ^ word) * 0x9e3779b97f4a7c15;
	return check ^ check >> 32;
}
