#include "record/branch_marks.h"

#include <sys/mman.h>

static void repeat_mapping(const struct skid_mapping *mapping, const struct skid_hit *hit,
			   const struct skid_recorded_event *first, struct skid_buf *out)
{
	const struct skid_binary_identity *file = &mapping->binary->identity;
	struct skid_mmap_record mmap = {
		.pid = hit->sample.pid,
		.tid = hit->sample.tid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.file_offset = mapping->start - mapping->bias,
		.major = file->major,
		.minor = file->minor,
		.inode = file->inode,
		.inode_generation = file->inode_generation,
		.build_id = file->build_id,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = file->path,
	};
	struct skid_sample sample_id = hit->sample;
	sample_id.id = sample_id.stream_id = first->ids.items[0];
	size_t position =
		skid_record_begin(out, PERF_RECORD_MMAP2,
				  PERF_RECORD_MISC_USER | (file->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	skid_mmap_encode(out, PERF_RECORD_MMAP2, &mmap);
	skid_sample_id_encode(out, &first->attr, &sample_id);
	skid_record_end(out, position);
}

void skid_branch_marks_add(struct skid_branch_marks *marks, struct skid_resolver *resolver, const struct skid_hit *hit,
			   const struct skid_recorded_event *first, struct skid_buf *out)
{
	if (!hit->sample.branch_count || hit->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ||
	    skid_map_find(&marks->pids, hit->sample.pid, 0))
		return;
	const struct skid_mapping *mapping = skid_resolve_mapping(resolver, hit->task, false, hit->sample.ip);
	if (mapping && mapping->binary->identity.kind == SKID_BINARY_FILE && !mapping->shared_object &&
	    skid_map_insert(&marks->pids, hit->sample.pid, 0))
		repeat_mapping(mapping, hit, first, out);
}

void skid_branch_marks_cleanup(struct skid_branch_marks *marks)
{
	skid_map_cleanup(&marks->pids);
}
