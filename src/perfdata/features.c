#include "perfdata/features.h"

#include "perfdata/sections.h"

enum {
	PARTS_VERSION = 1,
	CLOCK_DATA_VERSION = 1,
};

void skid_strings_read(struct skid_header *header, struct skid_cursor *in, skid_strings *out)
{
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		const char *text = skid_string_read(in, &header->arena);
		SKID_PUSH_READ(in, out, text);
	}
}

void skid_strings_write(struct skid_buf *out, const skid_strings *strings)
{
	skid_buf_u32(out, (uint32_t)strings->count);
	SKID_VEC_EACH(text, strings)
		skid_string_write(out, *text);
}

static void read_tracing_data(struct skid_header *header, struct skid_cursor *in)
{
	header->tracing_data = (struct skid_bytes){ in->at, skid_cursor_left(in) };
}

static void write_tracing_data(const struct skid_header *header, struct skid_buf *out)
{
	skid_buf_add(out, header->tracing_data.data, header->tracing_data.size);
}

static void read_cpu_counts(struct skid_header *header, struct skid_cursor *in)
{
	header->cpus_available = skid_cursor_u32(in);
	header->cpus_online = skid_cursor_u32(in);
}

static void write_cpu_counts(const struct skid_header *header, struct skid_buf *out)
{
	if (header->cpus_available)
		skid_buf_add(out, (uint32_t[]){ header->cpus_available, header->cpus_online }, 8);
}

static void read_total_memory(struct skid_header *header, struct skid_cursor *in)
{
	header->total_memory_kb = skid_cursor_u64(in);
}

static void write_total_memory(const struct skid_header *header, struct skid_buf *out)
{
	if (header->total_memory_kb)
		skid_buf_u64(out, header->total_memory_kb);
}

static void read_command_line(struct skid_header *header, struct skid_cursor *in)
{
	/* hiperf stores the whole line as one string, with no count before it. */
	struct skid_cursor probe = *in;
	uint32_t first = skid_cursor_u32(&probe);
	if (first && first == skid_cursor_left(&probe)) {
		const char *line = skid_string_read(in, &header->arena);
		SKID_PUSH_READ(in, &header->command_line, line);
	} else {
		skid_strings_read(header, in, &header->command_line);
	}
}

static void write_command_line(const struct skid_header *header, struct skid_buf *out)
{
	if (header->command_line.count)
		skid_strings_write(out, &header->command_line);
}

static void read_sample_times(struct skid_header *header, struct skid_cursor *in)
{
	header->first_sample_time = skid_cursor_u64(in);
	header->last_sample_time = skid_cursor_u64(in);
}

static void write_sample_times(const struct skid_header *header, struct skid_buf *out)
{
	if (header->last_sample_time)
		skid_buf_add(out, (uint64_t[]){ header->first_sample_time, header->last_sample_time }, 16);
}

static void read_clock(struct skid_header *header, struct skid_cursor *in)
{
	if (skid_cursor_u32(in) != CLOCK_DATA_VERSION)
		return;
	header->clock.clockid = skid_cursor_u32(in);
	header->clock.wall_ns = skid_cursor_u64(in);
	header->clock.clock_ns = skid_cursor_u64(in);
}

static void write_clock(const struct skid_header *header, struct skid_buf *out)
{
	if (!header->clock.wall_ns)
		return;
	skid_buf_add(out, (uint32_t[]){ CLOCK_DATA_VERSION, header->clock.clockid }, 8);
	skid_buf_add(out, (uint64_t[]){ header->clock.wall_ns, header->clock.clock_ns }, 16);
}

/* Parts are in the writer's byte order and their owners know only ours, so those of the other order are left out. */
static void read_parts(struct skid_header *header, struct skid_cursor *in)
{
	if (in->swap || skid_cursor_u32(in) != PARTS_VERSION)
		return;
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		uint64_t part = skid_cursor_u64(in), size = skid_cursor_u64(in);
		const uint8_t *data = skid_cursor_take(in, size);
		skid_cursor_take(in, -size % 8);
		if (data && part < SKID_PART_COUNT)
			header->parts[part] = (struct skid_bytes){ data, size };
	}
}

static void write_parts(const struct skid_header *header, struct skid_buf *out)
{
	uint32_t count = 0;
	for (size_t part = 0; part < SKID_PART_COUNT; part++)
		count += header->parts[part].size != 0;
	if (count)
		skid_buf_add(out, (uint32_t[]){ PARTS_VERSION, count }, 8);
	for (size_t part = 0; part < SKID_PART_COUNT; part++) {
		struct skid_bytes bytes = header->parts[part];
		if (!bytes.size)
			continue;
		skid_buf_add(out, (uint64_t[]){ part, bytes.size }, 16);
		skid_buf_add(out, bytes.data, bytes.size);
		skid_buf_fill(out, 0, -bytes.size % 8);
	}
}

struct feature {
	const char *name;
	skid_section_reader *read;
	skid_section_writer *write;
	size_t string; /* For a feature that is one string, where the header keeps it. */
	bool copied; /* It stays true when the records are rewritten, so the stored bytes are written back. */
};

#define STRING(field) .string = offsetof(struct skid_header, field)

static const struct feature features[SKID_FEATURE_LIMIT] = {
	[SKID_FEATURE_TRACING_DATA] = { "TRACING_DATA", read_tracing_data, .write = write_tracing_data },
	[SKID_FEATURE_BUILD_ID] = { "BUILD_ID", skid_build_ids_read, .write = skid_build_ids_write },
	[SKID_FEATURE_HOSTNAME] = { "HOSTNAME", STRING(hostname) },
	[SKID_FEATURE_OSRELEASE] = { "OSRELEASE", STRING(os_release) },
	[SKID_FEATURE_VERSION] = { "VERSION", STRING(tool_version) },
	[SKID_FEATURE_ARCH] = { "ARCH", STRING(arch) },
	[SKID_FEATURE_NRCPUS] = { "NRCPUS", read_cpu_counts, .write = write_cpu_counts },
	[SKID_FEATURE_CPUDESC] = { "CPUDESC", STRING(cpu_description) },
	[SKID_FEATURE_CPUID] = { "CPUID", STRING(cpu_id) },
	[SKID_FEATURE_TOTAL_MEM] = { "TOTAL_MEM", read_total_memory, .write = write_total_memory },
	[SKID_FEATURE_CMDLINE] = { "CMDLINE", read_command_line, .write = write_command_line },
	[SKID_FEATURE_EVENT_DESC] = { "EVENT_DESC", skid_event_desc_read, .write = skid_event_desc_write },
	[SKID_FEATURE_CPU_TOPOLOGY] = { "CPU_TOPOLOGY", skid_cpu_topology_read, .write = skid_cpu_topology_write },
	[SKID_FEATURE_NUMA_TOPOLOGY] = { "NUMA_TOPOLOGY", skid_numa_topology_read, .write = skid_numa_topology_write },
	[SKID_FEATURE_BRANCH_STACK] = { .name = "BRANCH_STACK" },
	[SKID_FEATURE_PMU_MAPPINGS] = { "PMU_MAPPINGS", skid_pmu_mappings_read, .write = skid_pmu_mappings_write },
	[SKID_FEATURE_GROUP_DESC] = { "GROUP_DESC", skid_group_desc_read, .write = skid_group_desc_write },
	[SKID_FEATURE_AUXTRACE] = { .name = "AUXTRACE" },
	[SKID_FEATURE_STAT] = { "STAT", .copied = true },
	[SKID_FEATURE_CACHE] = { "CACHE", skid_caches_read, .copied = true },
	[SKID_FEATURE_SAMPLE_TIME] = { "SAMPLE_TIME", read_sample_times, .write = write_sample_times },
	[SKID_FEATURE_MEM_TOPOLOGY] = { "MEM_TOPOLOGY", skid_memory_topology_read, .copied = true },
	[SKID_FEATURE_CLOCKID] = { "CLOCKID", .copied = true },
	[SKID_FEATURE_DIR_FORMAT] = { .name = "DIR_FORMAT" },
	[SKID_FEATURE_BPF_PROG_INFO] = { .name = "BPF_PROG_INFO" },
	[SKID_FEATURE_BPF_BTF] = { .name = "BPF_BTF" },
	[SKID_FEATURE_COMPRESSED] = { .name = "COMPRESSED" },
	[SKID_FEATURE_CPU_PMU_CAPS] = { "CPU_PMU_CAPS", skid_cpu_pmu_caps_read, .write = skid_cpu_pmu_caps_write },
	[SKID_FEATURE_CLOCK_DATA] = { "CLOCK_DATA", read_clock, .write = write_clock },
	[SKID_FEATURE_HYBRID_TOPOLOGY] = { "HYBRID_TOPOLOGY", skid_hybrid_topology_read,
					   .write = skid_hybrid_topology_write },
	[SKID_FEATURE_PMU_CAPS] = { "PMU_CAPS", skid_pmu_caps_read, .write = skid_pmu_caps_write },
	[SKID_FEATURE_CPU_DOMAIN_INFO] = { .name = "CPU_DOMAIN_INFO" },
	[SKID_FEATURE_E_MACHINE] = { .name = "E_MACHINE" },
	[SKID_FEATURE_CLN_SIZE] = { .name = "CLN_SIZE" },
	[SKID_FEATURE_SIMPLEPERF_META_INFO] = { "SIMPLEPERF_META_INFO", .read = skid_simpleperf_meta_read },
	[SKID_FEATURE_SKID] = { "SKID", read_parts, .write = write_parts },
};

const char *skid_feature_name(unsigned feature)
{
	return features[feature].name;
}

bool skid_feature_read(struct skid_header *header, unsigned feature)
{
	const struct feature *row = &features[feature];
	struct skid_cursor in = skid_feature_cursor(header, feature);
	/* perf leaves a section empty when it could not learn what belongs there. */
	if (!skid_cursor_left(&in))
		return true;
	if (row->string)
		*(const char **)((char *)header + row->string) = skid_string_read(&in, &header->arena);
	else if (row->read)
		row->read(header, &in);
	return !in.failed;
}

static bool has_branch_stacks(const struct skid_header *header)
{
	SKID_VEC_EACH(event, &header->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
		    !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			return true;
	return false;
}

bool skid_feature_write(const struct skid_header *header, unsigned feature, struct skid_buf *out)
{
	const struct feature *row = &features[feature];
	struct skid_bytes stored = header->features[feature];
	if (feature == SKID_FEATURE_BRANCH_STACK)
		return has_branch_stacks(header);
	if (row->copied && stored.data && !header->swapped) {
		skid_buf_add(out, stored.data, stored.size);
		return true;
	}
	size_t start = out->size;
	const char *text = row->string ? *(const char *const *)((const char *)header + row->string) : NULL;
	if (text)
		skid_string_write(out, text);
	else if (row->write)
		row->write(header, out);
	return out->size > start;
}
