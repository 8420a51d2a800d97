#include "capture/rings.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "capture/refusal.h"

static bool may_lock_any_amount(struct skid_host *host)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	bool capable = !syscall(SYS_capget, &header, sets) && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
	return capable || skid_host_sysctl(host, "perf_event_paranoid", 2) < 0;
}

uint64_t skid_rings_allowance(struct skid_host *host)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (!host->keeps_limits) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount(host))
		return UINT64_MAX;
	/* The kernel grants each user so much a CPU, and charges the rest to the process. */
	uint64_t per_cpu = (uint64_t)skid_host_sysctl(host, "perf_event_mlock_kb", 516) << 10;
	return per_cpu * sysconf(_SC_NPROCESSORS_ONLN) + limit.rlim_cur;
}

static int by_cpu(const void *left, const void *right)
{
	const struct skid_ring *a = left, *b = right;
	return a->cpu != b->cpu ? SKID_COMPARE(a->cpu, b->cpu) : SKID_COMPARE(a->side_band, b->side_band);
}

static bool assign_descriptors(struct skid_rings *rings, const struct skid_capture *capture)
{
	SKID_AUTO(skid_map) struct skid_map numbers = { 0 }; /* A ring's index plus 1. */
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		struct skid_ring ring = { .cpu = descriptor->cpu, .side_band = descriptor->event->side_band };
		struct skid_map_entry *entry = skid_map_insert(&numbers, ring.cpu, ring.side_band);
		if (!entry || (!entry->number && !SKID_VEC_PUSH(&rings->all, ring)))
			return false;
		if (!entry->number)
			entry->number = rings->all.count;
		if (!SKID_VEC_PUSH(&rings->all.items[entry->number - 1].fds, descriptor->fd))
			return false;
	}
	SKID_VEC_SORT(&rings->all, by_cpu);
	return true;
}

static void unmap_all(struct skid_rings *rings)
{
	SKID_VEC_EACH(ring, &rings->all) {
		if (ring->control)
			rings->host->kernel->unmap(rings->host, SKID_TAKE(ring->control), ring->size + getpagesize());
	}
}

/* Gives 0 or an errno. */
static int map_all(struct skid_rings *rings, const struct skid_ring_sizes *sizes)
{
	SKID_VEC_EACH(ring, &rings->all) {
		ring->size = ring->side_band ? sizes->side_band : sizes->samples;
		void *memory;
		int result =
			rings->host->kernel->map(rings->host, ring->fds.items[0], ring->size + getpagesize(), &memory);
		if (result < 0) {
			unmap_all(rings);
			return -result;
		}
		ring->control = memory;
		ring->data = (const uint8_t *)memory + getpagesize();
	}
	return 0;
}

struct skid_error *skid_rings_map(struct skid_rings *rings, const struct skid_capture *capture,
				  struct skid_ring_sizes *sizes, size_t smallest)
{
	struct skid_host *host = rings->host = capture->host;
	if (!assign_descriptors(rings, capture))
		return skid_error_nomem();
	for (int errnum; (errnum = map_all(rings, sizes));) {
		if ((errnum != EPERM && errnum != ENOMEM) || sizes->samples / 2 < smallest)
			return skid_refusal_explain_ring(host, sizes->samples, errnum);
		sizes->samples /= 2;
		sizes->side_band = SKID_MAX(sizes->side_band / 2, (size_t)getpagesize());
	}

	SKID_VEC_EACH(ring, &rings->all) {
		for (size_t i = 1; i < ring->fds.count; i++) {
			int result = host->kernel->ioctl(host, ring->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT,
							 ring->fds.items[0]);
			if (result < 0)
				return skid_error_os(-result, "the events on CPU %d cannot share a ring", ring->cpu);
		}
	}
	return NULL;
}

void skid_rings_cleanup(struct skid_rings *rings)
{
	unmap_all(rings);
	SKID_VEC_EACH(ring, &rings->all)
		SKID_VEC_FREE(&ring->fds);
	SKID_VEC_FREE(&rings->all);
}

bool skid_rings_were_full(const struct skid_rings *rings)
{
	SKID_VEC_EACH(ring, &rings->all) {
		if (ring->was_full && !ring->side_band)
			return true;
	}
	return false;
}

void skid_ring_free_until(struct skid_ring *ring, uint64_t tail)
{
	if (skid_ring_head(ring) - skid_ring_tail(ring) + UINT16_MAX >= ring->size)
		ring->was_full = true;
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

uint64_t skid_ring_read(const struct skid_ring *ring, uint64_t start, uint64_t head, uint8_t scratch[static UINT16_MAX],
			bool (*take)(void *context, const struct skid_record *record, size_t size), void *context)
{
	uint64_t at = start;
	while (at < head && at - start < ring->size / 8) {
		size_t offset = at & (ring->size - 1), before_end = ring->size - offset;
		const struct skid_record *record = (const void *)(ring->data + offset);
		/* Records are aligned to 8, so a header never wraps. */
		size_t size = ((const volatile struct skid_record *)record)->size;
		if (size < sizeof(*record) || size > SKID_MIN(head - at, ring->size))
			return head; /* No later record can be found. */
		if (before_end < UINT16_MAX) {
			size_t unwrapped = SKID_MIN(size, before_end);
			memcpy(mempcpy(scratch, record, unwrapped), ring->data, size - unwrapped);
			record = (const void *)scratch;
		}
		if (!take(context, record, size))
			break;
		at += size;
	}
	return at;
}
