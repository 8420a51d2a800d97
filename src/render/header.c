#include "render/header.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "perfdata/features.h"

enum {
	NS_PER_SECOND = 1000000000
};

/* Appends formatted text that may hold strings from the file, safe for a terminal. */
SKID_PRINTF(2) static void add(struct skid_buf *out, const char *format, ...)
{
	char *text;
	va_list args;
	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	out->failed |= length < 0;
	if (length >= 0) {
		skid_buf_name(out, text);
		free(text);
	}
}

#define LINE(out, ...) (add(out, "# " __VA_ARGS__), skid_buf_putc(out, '\n'))

static void add_text(struct skid_buf *out, const char *label, const char *text)
{
	if (text)
		LINE(out, "%s : %s", label, text);
}

static void add_machine(struct skid_buf *out, const struct skid_header *header)
{
	add_text(out, "hostname", header->hostname);
	add_text(out, "os release", header->os_release);
	add_text(out, "perf version", header->tool_version);
	add_text(out, "arch", header->arch);
	if (header->cpus_available) {
		LINE(out, "nrcpus online : %" PRIu32, header->cpus_online);
		LINE(out, "nrcpus avail : %" PRIu32, header->cpus_available);
	}
	add_text(out, "cpudesc", header->cpu_description);
	add_text(out, "cpuid", header->cpu_id);
	if (header->total_memory_kb)
		LINE(out, "total memory : %" PRIu64 " kB", header->total_memory_kb);
	if (!header->command_line.count)
		return;
	skid_buf_puts(out, "# cmdline : ");
	SKID_VEC_EACH(word, &header->command_line)
		add(out, "%s ", *word);
	skid_buf_putc(out, '\n');
}

static void add_event(struct skid_buf *out, const struct skid_header *header, const struct skid_recorded_event *event)
{
	add(out, "# event : name = %s, ", event->name);
	for (size_t i = 0; i < event->ids.count; i++)
		skid_buf_printf(out, "%s %" PRIu64, i ? "," : ", id = {", event->ids.items[i]);
	skid_buf_puts(out, event->ids.count ? " }, " : ", ");
	skid_attr_print(out, header, &event->attr, " = ");
	skid_buf_putc(out, '\n');
}

static void add_topology(struct skid_buf *out, const struct skid_topology *topology)
{
	SKID_VEC_EACH(set, &topology->socket_siblings)
		add_text(out, "sibling sockets", *set);
	SKID_VEC_EACH(set, &topology->die_siblings)
		add_text(out, "sibling dies   ", *set);
	SKID_VEC_EACH(set, &topology->thread_siblings)
		add_text(out, "sibling threads", *set);
	SKID_VEC_EACH(cpu, &topology->cpus) {
		skid_buf_printf(out, "# CPU %td: Core ID %d, ", cpu - topology->cpus.items, cpu->core);
		if (topology->die_siblings.count)
			skid_buf_printf(out, "Die ID %d, ", cpu->die);
		skid_buf_printf(out, "Socket ID %d\n", cpu->socket);
	}
	SKID_VEC_EACH(node, &topology->nodes) {
		LINE(out, "node%" PRIu32 " meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB", node->number,
		     node->total_kb, node->free_kb);
		LINE(out, "node%" PRIu32 " cpu list : %s", node->number, node->cpus);
	}
	if (topology->caches.count)
		LINE(out, "CPU cache info:");
	SKID_VEC_EACH(cache, &topology->caches)
		LINE(out, " L%" PRIu32 " %-15s %8s [%s]", cache->level, cache->type, cache->size, cache->cpus);
	if (topology->memory_nodes.count)
		LINE(out, "memory nodes (nr %zu, block size %#" PRIx64 "):", topology->memory_nodes.count,
		     topology->memory_block_size);
	SKID_VEC_EACH(node, &topology->memory_nodes) {
		uint64_t blocks = 0;
		for (struct skid_cursor words = node->blocks; skid_cursor_left(&words);)
			blocks += __builtin_popcountll(skid_cursor_u64(&words));
		LINE(out, " %3" PRIu64 " [%" PRIu64 "M]", node->number, blocks * topology->memory_block_size >> 20);
	}
}

static void add_pmus(struct skid_buf *out, const struct skid_header *header)
{
	size_t mapped = 0, hybrid = 0;
	SKID_VEC_EACH(pmu, &header->pmus)
		if (pmu->type != SKID_PMU_TYPE_UNKNOWN)
			add(out, "%s%s = %" PRIu32, mapped++ ? ", " : "# pmu mappings: ", pmu->name, pmu->type);
	skid_buf_fill(out, '\n', mapped > 0);
	SKID_VEC_EACH(pmu, &header->pmus) {
		if (pmu->cpus && !hybrid++)
			LINE(out, "hybrid cpu system:");
		if (pmu->cpus)
			LINE(out, "%s cpu list : %s", pmu->name, pmu->cpus);
	}
	SKID_VEC_EACH(pmu, &header->pmus) {
		if (!pmu->caps.count)
			continue;
		add(out, "# %s pmu capabilities: ", pmu->name);
		SKID_VEC_EACH(cap, &pmu->caps)
			add(out, "%s%s=%s", cap == pmu->caps.items ? "" : ", ", cap->name, cap->value);
		skid_buf_putc(out, '\n');
	}
}

uint32_t skid_group_print(struct skid_buf *out, const struct skid_header *header, uint32_t index)
{
	struct skid_recorded_event *const *events = header->events.items + index;
	uint32_t size = skid_header_group_size(header, index);
	if (size > 1)
		add(out, "%s{", events[0]->group_name ? events[0]->group_name : "");
	for (uint32_t i = 0; i < size; i++)
		add(out, "%s%s", i ? "," : "", events[i]->name);
	skid_buf_fill(out, '}', size > 1);
	return size;
}

static void add_date(struct skid_buf *out, const char *label, time_t seconds, bool numeric)
{
	char text[64] = "";
	struct tm parts;
	if (localtime_r(&seconds, &parts))
		strftime(text, sizeof(text), numeric ? "%F %T" : "%a %b %e %T %Y", &parts);
	skid_buf_printf(out, "# %s: %s", label, text);
}

#define SECONDS_AND_MICROS(ns) (ns) / NS_PER_SECOND, (ns) % NS_PER_SECOND / 1000

static void add_times(struct skid_buf *out, const struct skid_header *header)
{
	static const char *const clocks[] = { [CLOCK_REALTIME] = "realtime",
					      [CLOCK_MONOTONIC] = "monotonic",
					      [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
					      [CLOCK_BOOTTIME] = "boottime",
					      [CLOCK_TAI] = "tai" };
	uint64_t first = header->first_sample_time, last = header->last_sample_time;
	if (last) {
		LINE(out, "time of first sample : %" PRIu64 ".%06" PRIu64, SECONDS_AND_MICROS(first));
		LINE(out, "time of last sample : %" PRIu64 ".%06" PRIu64, SECONDS_AND_MICROS(last));
		LINE(out, "sample duration : %10.3f ms", (double)(last - first) / 1e6);
	}
	struct skid_clock_reference clock = header->clock;
	if (!clock.wall_ns)
		return;
	const char *name =
		clock.clockid < SKID_COUNT(clocks) && clocks[clock.clockid] ? clocks[clock.clockid] : "other";
	LINE(out, "clockid: %s (%" PRIu32 ")", name, clock.clockid);
	add_date(out, "reference time", (time_t)(clock.wall_ns / NS_PER_SECOND), true);
	skid_buf_printf(out, ".%06" PRIu64 " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n",
			clock.wall_ns % NS_PER_SECOND / 1000, SECONDS_AND_MICROS(clock.wall_ns),
			clock.clock_ns / NS_PER_SECOND, clock.clock_ns % NS_PER_SECOND, name);
}

static void add_contents(struct skid_buf *out, const struct skid_header *header)
{
	if (header->features[SKID_FEATURE_BRANCH_STACK].data)
		LINE(out, "contains samples with branch stack");
	if (header->features[SKID_FEATURE_AUXTRACE].data)
		LINE(out, "contains AUX area data (e.g. instruction trace)");
	struct skid_cursor compression = skid_feature_cursor(header, SKID_FEATURE_COMPRESSED);
	skid_cursor_u64(&compression); /* The version and the method. */
	uint32_t level = skid_cursor_u32(&compression), ratio = skid_cursor_u32(&compression);
	if (!compression.failed)
		LINE(out, "compressed : Zstd, level = %" PRIu32 ", ratio = %" PRIu32, level, ratio);
	skid_buf_puts(out, "# missing features: ");
	for (unsigned feature = 1; feature < SKID_FEATURE_PERF_6_1_END; feature++)
		if (!header->features[feature].data)
			skid_buf_printf(out, "%s ", skid_feature_name(feature));
	skid_buf_putc(out, '\n');
}

void skid_header_print(struct skid_buf *out, const struct skid_header *header, bool in_full)
{
	LINE(out, "========");
	if (header->modified) {
		add_date(out, "captured on    ", header->modified, false);
		skid_buf_putc(out, '\n');
	}
	LINE(out, "header version : 1");
	LINE(out, "data offset    : %" PRIu64, header->data_offset);
	LINE(out, "data size      : %" PRIu64, header->data_size);
	LINE(out, "feat offset    : %" PRIu64, header->data_offset + header->data_size);
	add_machine(out, header);
	SKID_VEC_EACH(event, &header->events)
		add_event(out, header, *event);
	if (in_full)
		add_topology(out, &header->topology);
	else if (header->topology.socket_siblings.count)
		LINE(out, "CPU_TOPOLOGY info available, use -I to display");
	add_pmus(out, header);
	for (uint32_t index = 0; index < header->events.count; index++) {
		if (skid_header_group_size(header, index) == 1)
			continue;
		skid_buf_puts(out, "# group: ");
		skid_group_print(out, header, index);
		skid_buf_putc(out, '\n');
	}
	add_times(out, header);
	add_contents(out, header);
	skid_buf_puts(out, "# ========\n#\n");
}
