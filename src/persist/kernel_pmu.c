#include "persist/kernel_pmu.h"

#include <errno.h>
#include <stdio.h>

#include "abi/record.h"
#include "base/clock.h"
#include "persist/plan.h"

#define PMU "bus/event_source/devices/persistent"

enum {
	RING_SIZE = 512 << 10, /* A mapping must have the size that the kernel chose. */
	RAW_OFFSET = sizeof(struct skid_record) + sizeof(uint32_t),
	COMMON_PID_OFFSET = 4,
	SMALLEST_SAMPLE = SKID_ALIGN_UP(RAW_OFFSET + 8, 8),
};

struct ring {
	int cpu, fd;
	void *mapping;
	uint64_t tail; /* Ours alone: the one in the mapping cannot be written. */
};

struct skid_kernel_event {
	struct skid_host *host;
	SKID_VEC(struct ring) rings;
	struct skid_persist_about *about;
	uint16_t tracepoint_id;
	uint64_t number;
	uint8_t copy[RING_SIZE];
};

bool skid_kernel_pmu_has(struct skid_host *host, const char *name)
{
	return skid_host_has(host, SKID_SYSFS, PMU "/events/%s", name);
}

void skid_kernel_pmu_list(struct skid_host *host, struct skid_listing *out)
{
	skid_host_list(host, SKID_SYSFS, false, out, PMU "/events");
}

void skid_kernel_event_free(struct skid_kernel_event *event)
{
	if (!event)
		return;
	SKID_VEC_EACH(ring, &event->rings) {
		if (ring->mapping)
			event->host->kernel->unmap(event->host, ring->mapping, getpagesize() + RING_SIZE);
		event->host->kernel->close(event->host, ring->fd);
	}
	SKID_VEC_FREE(&event->rings);
	free(event->about);
	free(event);
}

SKID_DEFINE_AUTO(skid_kernel_event);

/* The config is the tracepoint's id. */
static void find_tracepoint(struct skid_host *host, uint64_t id, struct skid_persist_event *described)
{
	SKID_AUTO(skid_buf) struct skid_buf names = { 0 };
	skid_host_read(host, SKID_TRACEFS, &names, "available_events");
	for (char *rest = (char *)skid_buf_string(&names), *name; names.size && (name = strsep(&rest, "\n"));) {
		const char *system = strsep(&name, ":");
		if (!name || skid_host_number(host, SKID_TRACEFS, -1, "events/%s/%s/id", system, name) != (int64_t)id)
			continue;
		snprintf(described->tracepoint, sizeof(described->tracepoint), "%s/%s", system, name);
		snprintf(described->name, sizeof(described->name), "%s:%s", system, name);
		return;
	}
}

static void describe(struct skid_kernel_event *kept, const struct skid_event *event)
{
	*kept->about = (struct skid_persist_about){ .memory = kept->rings.count * (RING_SIZE + getpagesize()),
						    .ring_words = (uint32_t)(kept->rings.count * RING_SIZE / 8),
						    .event_count = 1,
						    .target = "all" };
	struct skid_persist_event *described = kept->about->events;
	struct skid_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = event->attr.config, .sample_period = 1 };
	attr = skid_persist_file_attr(&(struct skid_event){ .attr = attr, .tracepoint = "" },
				      &(struct skid_persist_setup){ 0 });
	memcpy(described->attr, &attr, sizeof(described->attr));
	snprintf(described->name, sizeof(described->name), "%s", event->name);
	find_tracepoint(kept->host, attr.config, described);
}

static struct skid_error *open_ring(struct skid_kernel_event *kept, const struct skid_event *event, int cpu)
{
	struct skid_host *host = kept->host;
	struct skid_attr attr = event->attr;
	attr.size = skid_attr_smallest_size(&attr);
	if (!SKID_VEC_RESERVE(&kept->rings, 1))
		return skid_error_nomem();
	int result = host->kernel->open(host, &attr, -1, cpu, -1, 0);
	if (result >= 0) {
		struct ring *ring = &kept->rings.items[kept->rings.count++];
		*ring = (struct ring){ .cpu = cpu, .fd = result };
		result = host->kernel->map_read_only(host, ring->fd, getpagesize() + RING_SIZE, &ring->mapping);
	}
	if (result >= 0)
		return NULL;
	struct skid_error *err = skid_error_os(-result, "cannot attach to '%s' on CPU %d", event->name, cpu);
	return result == -EACCES || result == -EPERM ? skid_error_hint(err, "persistent events need root") : err;
}

struct skid_error *skid_kernel_event_open(struct skid_host *host, const struct skid_event *event,
					  struct skid_kernel_event **out)
{
	SKID_AUTO(skid_kernel_event) struct skid_kernel_event *kept = calloc(1, sizeof(*kept));
	if (!kept || !(kept->about = calloc(1, sizeof(*kept->about) + sizeof(*kept->about->events))))
		return skid_error_nomem();
	kept->host = host;
	kept->tracepoint_id = (uint16_t)event->attr.config;
	struct skid_cpus online;
	SKID_TRY(skid_cpus_online(host, &online));
	SKID_CPUS_EACH(cpu, &online)
		SKID_TRY(open_ring(kept, event, cpu));
	describe(kept, event);
	*out = SKID_TAKE(kept);
	return NULL;
}

const struct skid_persist_about *skid_kernel_event_about(const struct skid_kernel_event *event)
{
	return event->about;
}

/* The size of the sample at @offset of the copy, or 0 if none starts there. */
static size_t sample_size(const struct skid_kernel_event *event, size_t offset, size_t end)
{
	const struct skid_record *record = (const void *)(event->copy + offset);
	if (end - offset < SMALLEST_SAMPLE || record->type != PERF_RECORD_SAMPLE || record->size % 8 ||
	    record->size > SKID_MIN(end - offset, RAW_OFFSET + SKID_PERSIST_MAX_PAYLOAD) ||
	    record->size < SMALLEST_SAMPLE)
		return 0;
	bool fits = *(const skid_u32 *)record->body == (uint32_t)(record->size - RAW_OFFSET) &&
		    *(const skid_u16 *)(event->copy + offset + RAW_OFFSET) == event->tracepoint_id;
	return fits ? record->size : 0;
}

static void add_record(struct skid_kernel_event *event, int cpu, const uint8_t *payload, size_t size, uint64_t time,
		       struct skid_buf *out)
{
	uint32_t tid = *(const skid_u32 *)(payload + COMMON_PID_OFFSET);
	struct skid_persist_record record = { .stamp = event->number++,
					      .words = (uint16_t)((sizeof(record) + size + 7) / 8),
					      .cpu = (uint16_t)cpu,
					      .payload_size = (uint16_t)size,
					      .pid = tid,
					      .tid = tid,
					      .time = time };
	skid_buf_add(out, &record, sizeof(record));
	skid_buf_add(out, payload, size);
	skid_buf_fill(out, 0, -size % 8);
}

/* The head moves only once a sample is whole, so one that is being written may have spoilt the oldest unseen. */
static uint64_t first_intact_byte(const struct perf_event_mmap_page *control)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	uint64_t reach = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) + 2 * SKID_PERSIST_MAX_PAYLOAD;
	return reach - SKID_MIN(reach, RING_SIZE);
}

/* Only the bytes that were overwritten are known. They count as samples of the size of the next one. */
static void read_ring(struct skid_kernel_event *event, struct ring *ring, uint64_t time, struct skid_buf *out)
{
	const struct perf_event_mmap_page *control = ring->mapping;
	const uint8_t *data = (const uint8_t *)ring->mapping + getpagesize();
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t start = SKID_MAX(ring->tail, head - SKID_MIN(head, RING_SIZE));
	size_t end = head - start, before_wrap = SKID_MIN(end, RING_SIZE - start % RING_SIZE);
	memcpy(event->copy, data + start % RING_SIZE, before_wrap);
	memcpy(event->copy + before_wrap, data, end - before_wrap);
	for (size_t offset = SKID_MAX(start, first_intact_byte(control)) - start, size; offset < end;
	     offset += size ?: 8) {
		if (!(size = sample_size(event, offset, end)))
			continue;
		event->number += (start + offset - ring->tail) / size;
		ring->tail = start + offset + size;
		add_record(event, ring->cpu, event->copy + offset + RAW_OFFSET, size - RAW_OFFSET, time, out);
	}
}

uint64_t skid_kernel_event_read(struct skid_kernel_event *event, struct skid_buf *out)
{
	uint64_t now = skid_clock_ns(CLOCK_MONOTONIC);
	SKID_VEC_EACH(ring, &event->rings)
		read_ring(event, ring, now, out);
	return event->number;
}
