#include "record/census.h"

#include <sys/mman.h>

struct census {
	const struct skid_side_band *to;
	struct skid_map described; /* Processes at subkey 0, and the kernel's binaries at 1. */
};

static bool is_new(struct census *census, uint64_t key, uint64_t subkey)
{
	struct skid_map_entry *entry = skid_map_insert(&census->described, key, subkey);
	census->to->out->failed |= !entry;
	return entry && !entry->number++;
}

#define MAPS_EACH(mapping, maps) \
	for (const struct skid_mapping *(mapping) = skid_maps_below(maps, UINT64_MAX); (mapping); \
	     (mapping) = skid_maps_below(maps, (mapping)->start))

/* Modules and single functions lie inside the kernel's own mapping, so they must follow it. */
static void describe_kernel(struct census *census, const struct skid_maps *maps)
{
	for (enum skid_binary_kind kind = SKID_BINARY_KERNEL; kind <= SKID_BINARY_KSYMBOL; kind++) {
		MAPS_EACH(mapping, maps) {
			const struct skid_binary_identity *of = mapping->binary ? &mapping->binary->identity : NULL;
			if (!of || of->kind != kind || !is_new(census, mapping->binary->id, 1))
				continue;
			struct skid_ksymbol_record ksymbol = { of->start, (uint32_t)of->length,
							       PERF_RECORD_KSYMBOL_TYPE_BPF, .name = of->path };
			struct skid_mmap_record mmap = { .pid = UINT32_MAX,
							 .start = of->start,
							 .length = of->length,
							 .file_offset = of->file_offset,
							 .path = of->path };
			if (kind == SKID_BINARY_KSYMBOL)
				skid_side_band_ksymbol(census->to, &ksymbol);
			else
				skid_side_band_kernel_mmap(census->to, &mmap);
		}
	}
}

static void describe_mapping(const struct census *census, uint32_t pid, const struct skid_mapping *mapping)
{
	const struct skid_binary_identity *identity = &mapping->binary->identity;
	const struct skid_mmap_record mmap = {
		.pid = pid,
		.tid = pid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.file_offset = mapping->start - (mapping->shared_object ? mapping->shared_bias : mapping->bias),
		.major = identity->major,
		.minor = identity->minor,
		.inode = identity->inode,
		.inode_generation = identity->inode_generation,
		.build_id = identity->build_id,
		.protection = PROT_READ | (mapping->executable ? PROT_EXEC : 0),
		.flags = mapping->shared_object ? MAP_SHARED : MAP_PRIVATE,
		.path = identity->path,
	};
	skid_side_band_user_mmap(census->to, &mmap);
}

static void describe_namespace(const struct skid_side_band *to, const struct skid_task *task)
{
	struct perf_ns_link_info links[NR_NAMESPACES] = {
		[CGROUP_NS_INDEX] = { task->cgroup_namespace.device, task->cgroup_namespace.inode },
	};
	size_t position = skid_record_begin(to->out, PERF_RECORD_NAMESPACES, 0);
	skid_buf_u32(to->out, task->pid);
	skid_buf_u32(to->out, task->tid);
	skid_buf_u64(to->out, NR_NAMESPACES);
	skid_buf_add(to->out, links, sizeof(links));
	skid_side_band_end(to, position, task->pid, task->tid);
}

static void describe_task(void *context, const struct skid_task *task)
{
	struct census *census = context;
	skid_side_band_comm(census->to, &(struct skid_comm_record){ task->pid, task->tid, task->comm });
	if (task->cgroup_namespace.inode)
		describe_namespace(census->to, task);
	if (!is_new(census, task->pid, 0))
		return;
	MAPS_EACH(mapping, task->maps) {
		if (mapping->binary)
			describe_mapping(census, task->pid, mapping);
	}
}

void skid_census_take(struct skid_machine *machine, const struct skid_side_band *to)
{
	struct census census = { .to = to };
	describe_kernel(&census, skid_machine_kernel_maps(machine));
	SKID_MAP_EACH(cgroup, skid_machine_cgroups(machine))
		skid_side_band_cgroup(to, cgroup->key, cgroup->pointer);
	to->out->failed |= !skid_machine_each_task(machine, describe_task, &census);
	skid_map_cleanup(&census.described);
}
