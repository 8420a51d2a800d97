/* The features that describe the recording machine: its PMUs, CPUs, caches and memory. */
#include "perfdata/sections.h"

enum {
	CACHE_VERSION = 1,
	MEMORY_TOPOLOGY_VERSION = 1,
};

static const char core_pmu[] = "cpu";

static struct skid_recorded_pmu *add_pmu(struct skid_header *header, struct skid_cursor *in, const char *name)
{
	struct skid_recorded_pmu *pmu = name ? skid_header_add_pmu(header, name) : NULL;
	if (!pmu)
		skid_cursor_fail(in);
	return pmu;
}

/* Writes how many PMUs are @wanted and then each of them, or nothing if none is. */
static void write_pmus(const struct skid_header *header, struct skid_buf *out,
		       bool (*wanted)(const struct skid_recorded_pmu *pmu),
		       void (*write_one)(const struct skid_recorded_pmu *pmu, struct skid_buf *out))
{
	uint32_t count = 0;
	SKID_VEC_EACH(pmu, &header->pmus)
		count += wanted(pmu);
	if (count)
		skid_buf_u32(out, count);
	SKID_VEC_EACH(pmu, &header->pmus)
		if (wanted(pmu))
			write_one(pmu, out);
}

void skid_pmu_mappings_read(struct skid_header *header, struct skid_cursor *in)
{
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		uint32_t type = skid_cursor_u32(in);
		struct skid_recorded_pmu *pmu = add_pmu(header, in, skid_string_read(in, &header->arena));
		if (pmu)
			pmu->type = type;
	}
}

static bool has_type(const struct skid_recorded_pmu *pmu)
{
	return pmu->type != SKID_PMU_TYPE_UNKNOWN;
}

static void write_type(const struct skid_recorded_pmu *pmu, struct skid_buf *out)
{
	skid_buf_u32(out, pmu->type);
	skid_string_write(out, pmu->name);
}

void skid_pmu_mappings_write(const struct skid_header *header, struct skid_buf *out)
{
	write_pmus(header, out, has_type, write_type);
}

/* Reads a list of capabilities, which is followed by its PMU's name unless @name gives it. */
static void read_caps(struct skid_header *header, struct skid_cursor *in, const char *name)
{
	struct skid_recorded_pmu read = { 0 };
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		struct skid_pmu_cap cap = { .name = skid_string_read(in, &header->arena) };
		cap.value = skid_string_read(in, &header->arena);
		SKID_PUSH_READ(in, &read.caps, cap);
	}
	struct skid_recorded_pmu *pmu = add_pmu(header, in, name ? name : skid_string_read(in, &header->arena));
	if (pmu && !pmu->caps.count)
		pmu->caps = read.caps;
	else
		SKID_VEC_FREE(&read.caps);
}

static void write_caps(const struct skid_recorded_pmu *pmu, struct skid_buf *out)
{
	skid_buf_u32(out, (uint32_t)pmu->caps.count);
	SKID_VEC_EACH(cap, &pmu->caps) {
		skid_string_write(out, cap->name);
		skid_string_write(out, cap->value);
	}
	if (strcmp(pmu->name, core_pmu))
		skid_string_write(out, pmu->name);
}

void skid_cpu_pmu_caps_read(struct skid_header *header, struct skid_cursor *in)
{
	read_caps(header, in, core_pmu);
}

void skid_cpu_pmu_caps_write(const struct skid_header *header, struct skid_buf *out)
{
	SKID_VEC_EACH(pmu, &header->pmus)
		if (pmu->caps.count && !strcmp(pmu->name, core_pmu))
			write_caps(pmu, out);
}

void skid_pmu_caps_read(struct skid_header *header, struct skid_cursor *in)
{
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--)
		read_caps(header, in, NULL);
}

static bool has_named_caps(const struct skid_recorded_pmu *pmu)
{
	return pmu->caps.count && strcmp(pmu->name, core_pmu);
}

void skid_pmu_caps_write(const struct skid_header *header, struct skid_buf *out)
{
	write_pmus(header, out, has_named_caps, write_caps);
}

void skid_hybrid_topology_read(struct skid_header *header, struct skid_cursor *in)
{
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		struct skid_recorded_pmu *pmu = add_pmu(header, in, skid_string_read(in, &header->arena));
		if (pmu)
			pmu->cpus = skid_string_read(in, &header->arena);
	}
}

static bool has_cpus(const struct skid_recorded_pmu *pmu)
{
	return pmu->cpus;
}

static void write_cpus(const struct skid_recorded_pmu *pmu, struct skid_buf *out)
{
	skid_string_write(out, pmu->name);
	skid_string_write(out, pmu->cpus);
}

void skid_hybrid_topology_write(const struct skid_header *header, struct skid_buf *out)
{
	write_pmus(header, out, has_cpus, write_cpus);
}

/* The section grew twice: first by each CPU's core and socket, then by dies. In a pipe, padding may follow. */
void skid_cpu_topology_read(struct skid_header *header, struct skid_cursor *in)
{
	struct skid_topology *topology = &header->topology;
	skid_strings_read(header, in, &topology->socket_siblings);
	skid_strings_read(header, in, &topology->thread_siblings);
	if (skid_cursor_left(in) / 8 < header->cpus_available || header->cpus_available > SKID_MAX_LIST_ITEMS)
		return;
	for (uint32_t cpu = 0; cpu < header->cpus_available; cpu++) {
		struct skid_cpu_place place = { .core = (int32_t)skid_cursor_u32(in) };
		place.socket = (int32_t)skid_cursor_u32(in);
		SKID_PUSH_READ(in, &topology->cpus, place);
	}
	if (skid_cursor_left(in) < 8)
		return;
	skid_strings_read(header, in, &topology->die_siblings);
	SKID_VEC_EACH(place, &topology->cpus)
		place->die = (int32_t)skid_cursor_u32(in);
}

void skid_cpu_topology_write(const struct skid_header *header, struct skid_buf *out)
{
	const struct skid_topology *topology = &header->topology;
	if (!topology->socket_siblings.count || !header->cpus_available)
		return;
	skid_strings_write(out, &topology->socket_siblings);
	skid_strings_write(out, &topology->thread_siblings);
	SKID_VEC_EACH(place, &topology->cpus)
		skid_buf_add(out, (int32_t[]){ place->core, place->socket }, 8);
	if (!topology->die_siblings.count)
		return;
	skid_strings_write(out, &topology->die_siblings);
	SKID_VEC_EACH(place, &topology->cpus)
		skid_buf_u32(out, place->die);
}

void skid_numa_topology_read(struct skid_header *header, struct skid_cursor *in)
{
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		struct skid_numa_node node = { .number = skid_cursor_u32(in) };
		node.total_kb = skid_cursor_u64(in);
		node.free_kb = skid_cursor_u64(in);
		node.cpus = skid_string_read(in, &header->arena);
		SKID_PUSH_READ(in, &header->topology.nodes, node);
	}
}

void skid_numa_topology_write(const struct skid_header *header, struct skid_buf *out)
{
	if (header->topology.nodes.count)
		skid_buf_u32(out, (uint32_t)header->topology.nodes.count);
	SKID_VEC_EACH(node, &header->topology.nodes) {
		skid_buf_u32(out, node->number);
		skid_buf_u64(out, node->total_kb);
		skid_buf_u64(out, node->free_kb);
		skid_string_write(out, node->cpus);
	}
}

void skid_caches_read(struct skid_header *header, struct skid_cursor *in)
{
	if (skid_cursor_u32(in) != CACHE_VERSION)
		return;
	for (uint32_t left = skid_count_read(in); left && !in->failed; left--) {
		struct skid_cpu_cache cache = { .level = skid_cursor_u32(in) };
		cache.line_size = skid_cursor_u32(in);
		cache.sets = skid_cursor_u32(in);
		cache.ways = skid_cursor_u32(in);
		cache.type = skid_string_read(in, &header->arena);
		cache.size = skid_string_read(in, &header->arena);
		cache.cpus = skid_string_read(in, &header->arena);
		SKID_PUSH_READ(in, &header->topology.caches, cache);
	}
}

void skid_memory_topology_read(struct skid_header *header, struct skid_cursor *in)
{
	if (skid_cursor_u64(in) != MEMORY_TOPOLOGY_VERSION)
		return;
	header->topology.memory_block_size = skid_cursor_u64(in);
	for (uint64_t left = skid_cursor_u64(in); left && !in->failed; left--) {
		struct skid_memory_node node = { .number = skid_cursor_u64(in) };
		skid_cursor_u64(in);
		node.block_count = skid_cursor_u64(in);
		node.blocks = skid_cursor_split(in, (node.block_count / 64 + (node.block_count % 64 != 0)) * 8);
		SKID_PUSH_READ(in, &header->topology.memory_nodes, node);
	}
}
