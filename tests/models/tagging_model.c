/*
 * tagging_model.c: the samples of IBS and ProfileMe, on top of pmu_model.c, which decides what may be opened.
 *
 * $TAGGING_MODEL names a file. Its first line is "PATH START LENGTH OFFSET", the mapping of a made-up process. Each
 * other line is a tagged instruction: "IP OUTCOME PAYLOAD", where OUTCOME has the bits of Alpha's filters. Numbers
 * are hexadecimal. The first hardware event's ring holds a sample for each, with only what its attr asks for.
 */
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

#include "abi/sample.h"
#include "capture/capture.h"

enum {
	PID = 5000000, /* Above any real one. */
	PROFILEME = 0x100,
	RETIRED = 1,
};

static const struct skid_kernel *below;
static struct skid_attr tagging;
static int tagging_fd = -1;
static void *real_ring, *made_ring;

static bool is_alpha(void)
{
	return getenv("TAGGING_MODEL") && !strcmp(getenv("PMU_MODEL") ?: "", "alpha");
}

static int open_event(struct skid_host *host, struct skid_attr *attr, pid_t pid, int cpu, int group_fd,
		      unsigned long flags)
{
	int fd = below->open(host, attr, pid, cpu, group_fd, flags);
	if (fd >= 0 && tagging_fd < 0 && attr->type != PERF_TYPE_SOFTWARE) {
		tagging = *attr;
		tagging_fd = fd;
	}
	return fd;
}

static void add_mapping(struct skid_buf *out, FILE *plan, const struct skid_sample *who)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, length, offset;
		char path[512];
	} record = { { PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, 0 }, PID, PID, 0, 0, 0, "" };
	char line[600], *rest = line;
	if (!fgets(line, sizeof(line), plan))
		abort();
	strncpy(record.path, strsep(&rest, " "), sizeof(record.path) - 1);
	record.start = strtoull(rest, &rest, 16);
	record.length = strtoull(rest, &rest, 16);
	record.offset = strtoull(rest, &rest, 16);
	record.header.size = (uint16_t)(sizeof(record) + skid_layout_of(&tagging).trailer_size);
	skid_buf_add(out, &record, sizeof(record));
	skid_sample_id_encode(out, &tagging, who);
}

static void add_samples(struct skid_buf *out, FILE *plan, struct skid_sample sample)
{
	/* Alpha's driver takes a precise event with neither the profileme bit nor a filter to mean "retired". */
	uint64_t filter = !is_alpha() ? 0 : tagging.config1 ?: tagging.config & PROFILEME ? 0 : RETIRED;
	uint8_t payload[128];
	for (char line[300], *rest; fgets(line, sizeof(line), plan);) {
		sample.ip = strtoull(line, &rest, 16);
		if (filter & ~strtoull(rest, &rest, 16))
			continue;
		sample.raw = (struct skid_bytes){ payload, 0 };
		for (rest++; *rest != '\n'; rest += 2)
			payload[sample.raw.size++] = (uint8_t)strtoul((char[]){ rest[0], rest[1], 0 }, NULL, 16);
		sample.time++;
		if (!skid_sample_encode(out, &tagging, &sample))
			abort();
	}
}

/* The real ring is mapped too, so that the descriptor polls as usual. */
static int map_ring(struct skid_host *host, int fd, size_t size, void **out)
{
	int result = below->map(host, fd, size, out);
	if (result || fd != tagging_fd)
		return result;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	struct skid_sample sample = { .pid = PID, .tid = PID, .period = 1000, .misc = PERF_RECORD_MISC_USER };
	sample.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	FILE *plan = fopen(getenv("TAGGING_MODEL"), "re");
	if (!plan || below->ioctl(host, fd, PERF_EVENT_IOC_ID, (uintptr_t)&sample.id))
		abort();
	SKID_AUTO(skid_buf) struct skid_buf records = { 0 };
	add_mapping(&records, plan, &sample);
	add_samples(&records, plan, sample);
	fclose(plan);

	real_ring = *out;
	*out = made_ring = calloc(1, size);
	if (!made_ring || records.failed || records.size > size - getpagesize())
		abort();
	memcpy((char *)made_ring + getpagesize(), records.data, records.size);
	((struct perf_event_mmap_page *)made_ring)->data_head = records.size;
	return 0;
}

static void unmap_ring(struct skid_host *host, void *ring, size_t size)
{
	below->unmap(host, ring == made_ring ? real_ring : ring, size);
	if (ring == made_ring)
		free(SKID_TAKE(made_ring));
}

__typeof__(skid_capture_open) __real_skid_capture_open, __wrap_skid_capture_open;
__typeof__(uname) __real_uname, __wrap_uname;

struct skid_error *__wrap_skid_capture_open(struct skid_event_list *list, const struct skid_capture_options *options,
					    struct skid_capture **out)
{
	static struct skid_kernel kernel;
	if (getenv("TAGGING_MODEL") && !below) {
		below = list->host->kernel;
		kernel = *below;
		kernel.open = open_event;
		kernel.map = map_ring;
		kernel.unmap = unmap_ring;
		list->host->kernel = &kernel;
	}
	return __real_skid_capture_open(list, options, out);
}

int __wrap_uname(struct utsname *names)
{
	int result = __real_uname(names);
	if (is_alpha())
		memcpy(names->machine, "alpha", sizeof("alpha"));
	return result;
}
