/* block.h: a stretch of records on its way from a file or a ring to the pipeline. */
#pragma once

#include "abi/record.h"

/**
 * Whole records, back to back, in this machine's byte order. Each size is at least 8 and stays inside the block;
 * bodies are unchecked. One thread counts the references.
 */
struct skid_block {
	const uint8_t *data;
	size_t size;
	uint64_t file_offset; /* Of the first record, or of the compressed record that it came from. */
	bool mapped; /* It lies in a mapped file, so holding it costs no memory. */
	size_t references;
	void (*release)(struct skid_block *block);
};

static inline struct skid_block *skid_block_ref(struct skid_block *block)
{
	block->references++;
	return block;
}

static inline void skid_block_unref(struct skid_block *block)
{
	if (block && !--block->references)
		block->release(block);
}

/** Declares @record as each record of @block in turn. */
#define SKID_BLOCK_EACH(record, block) SKID_RECORDS_EACH(record, (block)->data, (block)->size)
#define SKID_RECORDS_EACH(record, data, size) \
	for (const struct skid_record *(record) = (const void *)(data); \
	     (const uint8_t *)(record) < (const uint8_t *)(data) + (size); (record) = skid_record_next(record))

/** A block with one reference and room for @size bytes, which the caller writes at *@room. NULL when out of memory. */
struct skid_block *skid_block_new(size_t size, uint8_t **room);

/** A block over some bytes of @parent, to which it holds a reference. NULL when out of memory. */
struct skid_block *skid_block_slice(struct skid_block *parent, const uint8_t *data, size_t size);
