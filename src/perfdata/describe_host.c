/* What a recording says of the machine that it is made on. */
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "host/cpus.h"
#include "perfdata/header.h"

#define PMUS "bus/event_source/devices"
#define NODES "devices/system/node"
#define TOPOLOGY "devices/system/cpu/cpu%d/topology/"

/* The value on the first line of /proc/cpuinfo that has @key. */
static const char *cpu_info(struct skid_header *header, const char *text, const char *key)
{
	for (const char *line = text; (line = strstr(line, key)); line++) {
		const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
		if ((line != text && line[-1] != '\n') || *colon != ':')
			continue;
		char *value = skid_arena_copy(&header->arena, colon + 1, strcspn(colon + 1, "\n"));
		return value ? skid_trim(value) : NULL;
	}
	return NULL;
}

static void describe_processor(struct skid_header *header, struct skid_host *host)
{
	/* The first CPU is enough, and reading them all is slow on a large machine. */
	char text[2048] = { 0 };
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "cpuinfo");
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return;
	header->cpu_description = cpu_info(header, text, "model name");
	const char *vendor = cpu_info(header, text, "vendor_id"), *family = cpu_info(header, text, "cpu family");
	const char *model = cpu_info(header, text, "model"), *stepping = cpu_info(header, text, "stepping");
	if (vendor && family && model && stepping) {
		snprintf(text, sizeof(text), "%s,%s,%s,%s", vendor, family, model, stepping);
		header->cpu_id = skid_arena_strdup(&header->arena, text);
	} else {
		header->cpu_id = skid_host_text(host, SKID_SYSFS, &header->arena,
						"devices/system/cpu/cpu0/regs/identification/midr_el1");
	}
}

/* A set of siblings is listed once, by its first CPU. */
static bool add_siblings(struct skid_header *header, struct skid_host *host, int cpu, const char *file,
			 skid_strings *sets)
{
	const char *set = skid_host_text(host, SKID_SYSFS, &header->arena, TOPOLOGY "%s", cpu, file);
	return !set || strtol(set, NULL, 10) != cpu || SKID_VEC_PUSH(sets, set);
}

static bool describe_topology(struct skid_header *header, struct skid_host *host)
{
	struct skid_topology *topology = &header->topology;
	for (int cpu = 0; cpu < (int)header->cpus_available; cpu++) {
		struct skid_cpu_place place = {
			.core = (int32_t)skid_host_number(host, SKID_SYSFS, -1, TOPOLOGY "core_id", cpu),
			.die = (int32_t)skid_host_number(host, SKID_SYSFS, 0, TOPOLOGY "die_id", cpu),
			.socket = (int32_t)skid_host_number(host, SKID_SYSFS, -1, TOPOLOGY "physical_package_id", cpu),
		};
		if (!SKID_VEC_PUSH(&topology->cpus, place) ||
		    !add_siblings(header, host, cpu, "core_siblings_list", &topology->socket_siblings) ||
		    !add_siblings(header, host, cpu, "die_cpus_list", &topology->die_siblings) ||
		    !add_siblings(header, host, cpu, "thread_siblings_list", &topology->thread_siblings))
			return false;
	}
	return true;
}

static uint64_t kilobytes_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);
	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static bool describe_nodes(struct skid_header *header, struct skid_host *host)
{
	SKID_AUTO(skid_listing) struct skid_listing entries = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf memory = { 0 };
	skid_host_list(host, SKID_SYSFS, true, &entries, NODES);
	SKID_VEC_EACH(name, &entries.names) {
		uint64_t number;
		if (!skid_starts_with(*name, "node") || !skid_parse_u64(*name + strlen("node"), &number) ||
		    skid_host_read(host, SKID_SYSFS, &memory, NODES "/%s/meminfo", *name))
			continue;
		struct skid_numa_node node = {
			.number = (uint32_t)number,
			.total_kb = kilobytes_after(skid_buf_string(&memory), "MemTotal:"),
			.free_kb = kilobytes_after(skid_buf_string(&memory), "MemFree:"),
			.cpus = skid_host_text(host, SKID_SYSFS, &header->arena, NODES "/%s/cpulist", *name),
		};
		if (node.cpus && !SKID_VEC_PUSH(&header->topology.nodes, node))
			return false;
	}
	return true;
}

static bool describe_pmu(struct skid_header *header, struct skid_host *host, const char *name)
{
	struct skid_recorded_pmu *pmu = skid_header_add_pmu(header, name);
	if (!pmu)
		return false;
	pmu->type = (uint32_t)skid_host_number(host, SKID_SYSFS, SKID_PMU_TYPE_UNKNOWN, PMUS "/%s/type", name);
	if (skid_starts_with(name, "cpu_"))
		pmu->cpus = skid_host_text(host, SKID_SYSFS, &header->arena, PMUS "/%s/cpus", name);
	SKID_AUTO(skid_listing) struct skid_listing caps = { 0 };
	skid_host_list(host, SKID_SYSFS, false, &caps, PMUS "/%s/caps", name);
	SKID_VEC_EACH(file, &caps.names) {
		struct skid_pmu_cap cap = { skid_arena_strdup(&header->arena, *file),
					    skid_host_text(host, SKID_SYSFS, &header->arena, PMUS "/%s/caps/%s", name,
							   *file) };
		if (cap.name && cap.value && !SKID_VEC_PUSH(&pmu->caps, cap))
			return false;
	}
	return true;
}

struct skid_error *skid_header_describe_host(struct skid_header *header)
{
	SKID_AUTO(skid_host) struct skid_host host;
	skid_host_init(&host);
	struct utsname names = { 0 };
	struct sysinfo memory = { 0 };
	uname(&names);
	sysinfo(&memory);
	header->hostname = skid_arena_strdup(&header->arena, names.nodename);
	header->os_release = skid_arena_strdup(&header->arena, names.release);
	header->arch = skid_arena_strdup(&header->arena, names.machine);
	header->tool_version = "skid " SKID_VERSION;
	header->total_memory_kb = (uint64_t)memory.totalram * memory.mem_unit >> 10;
	header->cpus_online = (uint32_t)get_nprocs();
	header->cpus_available = (uint32_t)get_nprocs_conf();
	describe_processor(header, &host);

	bool complete = header->arch && describe_topology(header, &host) && describe_nodes(header, &host);
	SKID_AUTO(skid_listing) struct skid_listing pmus = { 0 };
	skid_host_list(&host, SKID_SYSFS, false, &pmus, PMUS);
	SKID_VEC_EACH(name, &pmus.names)
		complete = complete && describe_pmu(header, &host, *name);
	return complete ? NULL : skid_error_nomem();
}
