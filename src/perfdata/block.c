#include "perfdata/block.h"

struct slice {
	struct skid_block block;
	struct skid_block *parent;
};

static void release_owned(struct skid_block *block)
{
	free(block);
}

struct skid_block *skid_block_new(size_t size, uint8_t **room)
{
	struct skid_block *block = size < SIZE_MAX / 2 ? malloc(sizeof(*block) + size) : NULL;
	if (!block)
		return NULL;
	*room = (uint8_t *)(block + 1);
	*block = (struct skid_block){ .data = *room, .size = size, .references = 1, .release = release_owned };
	return block;
}

static void release_slice(struct skid_block *block)
{
	skid_block_unref(((struct slice *)block)->parent);
	free(block);
}

struct skid_block *skid_block_slice(struct skid_block *parent, const uint8_t *data, size_t size)
{
	struct slice *slice = malloc(sizeof(*slice));
	if (!slice)
		return NULL;
	slice->parent = skid_block_ref(parent);
	slice->block = (struct skid_block){
		.data = data,
		.size = size,
		.file_offset = parent->file_offset + (data - parent->data),
		.mapped = parent->mapped,
		.references = 1,
		.release = release_slice,
	};
	return &slice->block;
}
