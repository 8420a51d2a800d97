/*
 * snapshot_model.c: the hardware's answer to bpf_get_branch_snapshot, linked around ring_buffer__new(). The real
 * program is loaded and runs; what it sends has the kernel's ENOENT replaced.
 *
 * $SNAPSHOT_MODEL lists hexadecimal addresses: from, to, from, to, and so on. Each snapshot has its own serial as the
 * cycles of its first entry, and stale entries after the last. With $SNAPSHOT_MODEL_LOSES, every third is lost.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <bpf/libbpf.h>

#include "bpf/snapshot.h"

static ring_buffer_sample_fn receiver;

static int answer(void *context, void *data, size_t size)
{
	char *rest = getenv("SNAPSHOT_MODEL");
	struct skid_snapshot snapshot;
	memset(&snapshot, 0x5a, sizeof(snapshot));
	memcpy(&snapshot, data, size);
	if (!rest || snapshot.size != -ENOENT)
		return receiver(context, data, size);
	if (getenv("SNAPSHOT_MODEL_LOSES") && snapshot.serial % 3 == 0)
		return 0;
	snapshot.size = sizeof(snapshot.entries);
	for (snapshot.valid = 0; *rest; snapshot.valid++) {
		snapshot.entries[snapshot.valid].from = strtoull(rest, &rest, 16);
		snapshot.entries[snapshot.valid].to = strtoull(rest, &rest, 16);
		snapshot.entries[snapshot.valid].flags = snapshot.valid ? 0 : (snapshot.serial & 0xffff) << 4;
	}
	return receiver(context, &snapshot, sizeof(snapshot));
}

typedef struct ring_buffer *ring_maker(int map, ring_buffer_sample_fn callback, void *context,
				       const struct ring_buffer_opts *options);
ring_maker __real_ring_buffer__new, __wrap_ring_buffer__new;

struct ring_buffer *__wrap_ring_buffer__new(int map, ring_buffer_sample_fn callback, void *context,
					    const struct ring_buffer_opts *options)
{
	receiver = callback;
	return __real_ring_buffer__new(map, answer, context, options);
}
