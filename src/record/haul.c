#include "record/haul.h"

#include "base/workers.h"
#include "record/loan.h"
#include "record/plan.h"

enum {
	CHUNK_BYTES = 320 << 10,
	LEAST_LENT_BYTES = 2 << 10,
	LEAST_LENDING_RING = 4 << 20, /* A smaller one has no time to spare. */
	MAX_WAITING_BYTES = 256 << 20, /* For one depot. Past this the rings fill, and the kernel counts the loss. */
};

/* Its hauler and each of its loads hold a reference. */
struct skid_haul_chunk {
	atomic_size_t references;
	size_t used;
	uint8_t bytes[CHUNK_BYTES];
};

/* It lies in a chunk, and its records follow it. */
struct skid_load {
	struct skid_block block;
	struct skid_haul_chunk *chunk;
	struct skid_load *next;
	struct skid_depot *depot;
	struct skid_ring *ring;
	uint64_t start; /* In the ring. */
	struct skid_loan *loans;
	size_t lent_bytes;
	uint8_t *recalled;
	struct skid_load *next_debtor;
};

struct trip {
	struct skid_load *load;
	bool lends;
	uint8_t *at, *end;
	int64_t new_tasks;
};

static void chunk_unref(struct skid_haul_chunk *chunk)
{
	if (chunk && atomic_fetch_sub(&chunk->references, 1) == 1)
		free(chunk);
}

/* Where the list names the oldest debtor of @ring, or NULL. */
static struct skid_load **oldest_debtor(struct skid_depot *depot, const struct skid_ring *ring)
{
	struct skid_load **found = NULL;
	for (struct skid_load **link = &depot->debtors; *link; link = &(*link)->next_debtor)
		found = (*link)->ring == ring ? link : found;
	return found;
}

/* Gives the kernel all that has been read, up to the oldest loan. Called with the lock held. */
static void free_room(struct skid_depot *depot, struct skid_ring *ring)
{
	struct skid_load **oldest = oldest_debtor(depot, ring);
	skid_ring_free_until(ring, oldest ? (*oldest)->start : ring->read_until);
}

static void end_loans(struct skid_load *load)
{
	SKID_LOCKED(&load->depot->lock);
	struct skid_load **link = &load->depot->debtors;
	while (*link && *link != load)
		link = &(*link)->next_debtor;
	if (*link) /* Else it was recalled. */
		*link = load->next_debtor;
	free_room(load->depot, load->ring);
}

static void release_load(struct skid_block *block)
{
	struct skid_load *load = (struct skid_load *)block;
	if (load->loans)
		end_loans(load);
	free(load->recalled);
	chunk_unref(load->chunk);
}

void skid_depot_recall(struct skid_depot *depot, struct skid_ring *ring)
{
	SKID_LOCKED(&depot->lock);
	for (struct skid_load **link; (link = oldest_debtor(depot, ring));) {
		struct skid_load *load = *link;
		uint8_t *at = load->recalled = malloc(load->lent_bytes);
		if (!at)
			return;
		for (struct skid_loan *loan = load->loans; loan; at += loan->size, loan = loan->next)
			loan->bytes = memcpy(at, loan->bytes, loan->size);
		depot->waiting_bytes += load->lent_bytes;
		*link = load->next_debtor;
		free_room(depot, ring);
	}
}

void skid_hauler_cleanup(struct skid_hauler *hauler)
{
	chunk_unref(SKID_TAKE(hauler->chunk));
}

/* A place for a load of at least one record, or NULL. */
static struct skid_load *begin_load(struct skid_hauler *hauler)
{
	struct skid_haul_chunk *chunk = hauler->chunk;
	if (chunk && chunk->references == 1)
		chunk->used = 0; /* Its start is still in the CPU's cache. */
	if (!chunk || chunk->used + sizeof(struct skid_load) + UINT16_MAX > CHUNK_BYTES) {
		chunk_unref(chunk);
		if (!(chunk = hauler->chunk = malloc(sizeof(*chunk))))
			return NULL;
		atomic_init(&chunk->references, 1);
		chunk->used = 0;
	}
	struct skid_load *load = (void *)(chunk->bytes + chunk->used);
	*load = (struct skid_load){ { (const uint8_t *)(load + 1), .references = 1, .release = release_load },
				    .chunk = chunk };
	return load;
}

static void lend(struct skid_load *load, struct skid_loan *loan, struct skid_bytes copy)
{
	*loan = (struct skid_loan){ copy.data, copy.size, load->loans };
	load->loans = loan;
	load->lent_bytes += copy.size;
}

/*
 * A stack copy is its reserved size, that many bytes, and then, unless that is 0, how many were filled. Gives false if
 * there is none, or if the record has changed since it was decoded.
 */
static bool add_trimmed(struct trip *trip, const struct skid_record *record, size_t size)
{
	const struct skid_recorded_event *event = skid_header_event_of(trip->load->depot->header, record);
	struct skid_sample sample;
	if (!event || !(event->attr.sample_type & PERF_SAMPLE_STACK_USER) ||
	    !skid_sample_decode(&event->attr, record, &sample))
		return false;
	const uint8_t *start = (const uint8_t *)record;
	size_t before = sample.user_stack.data - start, kept = SKID_ALIGN_UP(sample.user_stack.size, 8);
	size_t reserved = (uint16_t)((const volatile skid_u64 *)sample.user_stack.data)[-1];
	size_t after = before + reserved + (reserved && !kept ? sizeof(uint64_t) : 0);
	if (kept > reserved || after > size)
		return false;
	const struct skid_ring *ring = trip->load->ring;
	bool lends = trip->lends && skid_attr_copies_stack(&event->attr) && kept >= LEAST_LENT_BYTES &&
		     (uintptr_t)start - (uintptr_t)ring->data < ring->size;
	kept = lends ? sizeof(struct skid_loan) : kept;
	memcpy(trip->at, start, before + (lends ? 0 : kept));
	memcpy(trip->at + before + kept, start + after, size - after);
	*((skid_u64 *)(trip->at + before) - 1) = kept;
	if (lends) {
		lend(trip->load, (void *)(trip->at + before), sample.user_stack);
		*(skid_u64 *)(trip->at + before + kept) = kept;
		((struct skid_record *)trip->at)->misc |= SKID_MISC_LENT_STACK;
	}
	size = before + kept + size - after;
	((struct skid_record *)trip->at)->size = (uint16_t)size;
	trip->at += size;
	return true;
}

static bool add_record(void *context, const struct skid_record *record, size_t size)
{
	struct trip *trip = context;
	if (trip->end - trip->at < UINT16_MAX)
		return false;
	if (trip->load->depot->bursts) {
		if (!(record = skid_bursts_add(trip->load->depot->bursts, record)))
			return false;
		size = record->size;
	}
	trip->new_tasks += (record->type == PERF_RECORD_FORK) - (record->type == PERF_RECORD_EXIT);
	if (record->type != PERF_RECORD_SAMPLE || !add_trimmed(trip, record, size))
		trip->at = mempcpy(trip->at, record, size);
	return true;
}

/* Keeps @load, which is its ring's up to @end, unless another thread came first. */
static void deliver(struct skid_load *load, uint64_t end, int64_t new_tasks)
{
	struct skid_depot *depot = load->depot;
	SKID_LOCKED(&depot->lock);
	if (load->ring->read_until != load->start)
		return;
	load->ring->read_until = end;
	if (load->loans) {
		load->next_debtor = depot->debtors;
		depot->debtors = load;
	}
	free_room(depot, load->ring);
	load->chunk->references++;
	load->chunk->used += sizeof(*load) + SKID_ALIGN_UP(load->block.size, 8);
	*(depot->last ? &depot->last->next : &depot->first) = load;
	depot->last = load;
	depot->waiting_bytes += sizeof(*load) + load->block.size;
	depot->new_tasks += new_tasks;
}

size_t skid_haul(struct skid_hauler *hauler, struct skid_depot *depot, struct skid_ring *ring)
{
	uint64_t first = ring->read_until, tail = skid_ring_tail(ring), head = skid_ring_head(ring);
	/* A full ring wakes nobody, so its loans would never be recalled. */
	bool lends = depot->lends && ring->size >= LEAST_LENDING_RING && head - tail < ring->size / 2;
	for (uint64_t start; (start = ring->read_until) < head;) {
		struct skid_load *load = depot->waiting_bytes < MAX_WAITING_BYTES ? begin_load(hauler) : NULL;
		if (!load)
			break;
		load->depot = depot;
		load->ring = ring;
		load->start = start;
		struct trip trip = { load, lends, (uint8_t *)(load + 1), .end = load->chunk->bytes + CHUNK_BYTES };
		uint64_t end = skid_ring_read(ring, start, head, hauler->scratch, add_record, &trip);
		load->block.size = trip.at - load->block.data;
		if (end == start)
			break;
		deliver(load, end, trip.new_tasks);
	}
	return head - first;
}

struct skid_error *skid_depot_empty(struct skid_depot *depot,
				    struct skid_error *(*feed)(void *context, struct skid_block *block), void *context)
{
	pthread_mutex_lock(&depot->lock);
	struct skid_load *load = SKID_TAKE(depot->first);
	depot->last = NULL;
	depot->waiting_bytes = 0;
	pthread_mutex_unlock(&depot->lock);

	struct skid_error *err = NULL;
	for (struct skid_load *next; load; load = next) {
		next = load->next;
		if (err || !feed)
			skid_block_unref(&load->block);
		else
			err = feed(context, &load->block);
	}
	return err;
}
