#include "persist/ring.h"

#include <stdatomic.h>

#include "base/clock.h"

enum {
	HEADER_WORDS = sizeof(struct skid_persist_record) / 8,
	PATIENCE_NS = 500000000, /* With a writer that has taken its place and not yet filled it. */
	ATTEMPTS = 4, /* For a reader that is lapped as it reads. */
};

/* The head is a sum that has wrapped. Its count of flips lags by one just after a flip, which the top bit shows. */
static __uint128_t unwrap(uint64_t head, unsigned top_bit, uint64_t flips)
{
	flips += (flips ^ head >> top_bit) & 1;
	return (__uint128_t)flips << top_bit | (head & ((1ULL << top_bit) - 1));
}

struct skid_persist_cursor skid_persist_ring_head(const struct skid_persist_ring *ring)
{
	const struct skid_persist_counters *counters = &ring->about->counters;
	uint64_t word_flips = __atomic_load_n(&counters->flips[0], __ATOMIC_ACQUIRE);
	uint64_t sum_flips = __atomic_load_n(&counters->flips[1], __ATOMIC_ACQUIRE);
	uint64_t head = __atomic_load_n(&counters->head, __ATOMIC_ACQUIRE);
	uint64_t word = (uint64_t)unwrap(head, 31, word_flips);
	uint64_t number = (uint64_t)((unwrap(head, 63, sum_flips) - word) >> 32);
	return (struct skid_persist_cursor){ word - SKID_PERSIST_FIRST_WORD, number - SKID_PERSIST_FIRST_NUMBER };
}

static uint64_t stamp_of(struct skid_persist_cursor cursor)
{
	return ((cursor.number + SKID_PERSIST_FIRST_NUMBER) << 32) + cursor.word + SKID_PERSIST_FIRST_WORD;
}

/*
 * Copies the record at @word to @out, which has room for the largest, and gives it its number. The check is of the
 * copy, so no writer can come between.
 */
static bool copy_record(const struct skid_persist_ring *ring, uint64_t word, struct skid_persist_cursor head,
			struct skid_persist_record *out)
{
	const uint64_t mask = ring->about->ring_words - 1, start = word + SKID_PERSIST_FIRST_WORD;
	uint64_t *copy = (uint64_t *)out;
	uint64_t stamp = __atomic_load_n(&ring->words[start & mask], __ATOMIC_ACQUIRE);
	if ((uint32_t)stamp != (uint32_t)start)
		return false;
	copy[2] = __atomic_load_n(&ring->words[(start + 2) & mask], __ATOMIC_RELAXED);
	uint16_t count;
	memcpy(&count, &copy[2], sizeof(count));
	if (count < HEADER_WORDS || count > SKID_PERSIST_MAX_WORDS)
		return false;
	uint64_t check = skid_persist_mix(skid_persist_mix(ring->about->secret, stamp), copy[2]);
	for (size_t i = 3; i < count; i++) {
		copy[i] = __atomic_load_n(&ring->words[(start + i) & mask], __ATOMIC_RELAXED);
		check = skid_persist_mix(check, copy[i]);
	}
	if (check != __atomic_load_n(&ring->words[(start + 1) & mask], __ATOMIC_RELAXED))
		return false;
	atomic_signal_fence(memory_order_seq_cst); /* The copy is read as a struct from here on. */
	out->check = 0;
	out->stamp = head.number - ((stamp_of(head) - stamp - (head.word - word)) >> 32);
	return out->event < ring->about->event_count &&
	       (const void *)(skid_persist_mappings(out) + out->mappings) == skid_persist_next(out);
}

static uint64_t first_intact_word(const struct skid_persist_ring *ring)
{
	uint64_t end = skid_persist_ring_head(ring).word;
	return end - SKID_MIN(end, ring->about->ring_words);
}

struct skid_persist_cursor skid_persist_ring_oldest(const struct skid_persist_ring *ring)
{
	uint64_t room[SKID_PERSIST_MAX_WORDS];
	struct skid_persist_record *record = (void *)room;
	for (;;) {
		struct skid_persist_cursor head = skid_persist_ring_head(ring);
		if (head.word <= ring->about->ring_words)
			return (struct skid_persist_cursor){ 0 };
		for (uint64_t word = head.word - ring->about->ring_words; word < head.word; word++) {
			if (copy_record(ring, word, head, record))
				return (struct skid_persist_cursor){ word, record->stamp };
		}
		if (skid_persist_ring_head(ring).word == head.word)
			return head;
	}
}

static void read_until(const struct skid_persist_ring *ring, struct skid_persist_cursor *cursor,
		       struct skid_persist_cursor head, bool unbroken, struct skid_buf *out)
{
	size_t start = out->size;
	uint64_t deadline = 0;
	bool on_boundary = true;
	for (uint64_t word = cursor->word; word < head.word;) {
		struct skid_persist_record *record = (void *)skid_buf_reserve(out, SKID_PERSIST_MAX_WORDS * 8);
		if (!record)
			break;
		if (SKID_LIKELY(copy_record(ring, word, head, record))) {
			word += record->words;
			out->size += record->words * sizeof(uint64_t);
			on_boundary = true;
			continue;
		}
		uint64_t intact = first_intact_word(ring);
		if (word < intact) {
			word = intact;
			out->size = unbroken ? start : out->size;
			on_boundary = false;
			continue;
		}
		deadline = deadline ?: skid_clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
		on_boundary = on_boundary && skid_clock_ns(CLOCK_MONOTONIC) < deadline;
		if (on_boundary)
			nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
		else
			word++;
	}
	*cursor = head;
}

void skid_persist_ring_read(const struct skid_persist_ring *ring, struct skid_persist_cursor *cursor, bool unbroken,
			    struct skid_buf *out)
{
	size_t start = out->size;
	for (int attempt = 0; attempt < ATTEMPTS && out->size == start; attempt++) {
		struct skid_persist_cursor head = skid_persist_ring_head(ring);
		/* Growing the buffer later would give the writers time to catch up. */
		skid_buf_reserve(
			out,
			(SKID_MIN(head.word - cursor->word, ring->about->ring_words) + SKID_PERSIST_MAX_WORDS) * 8);
		read_until(ring, cursor, head, unbroken, out);
	}
}
