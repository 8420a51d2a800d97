#include "persist/translator.h"

#include <sys/mman.h>

#include "perfdata/account.h"

enum {
	KERNEL_MINOR_BITS = 20
};

struct thread {
	uint32_t pid, life;
	char comm[16];
};

struct process {
	uint32_t life; /* How often readers have been told that its id was born again. */
	SKID_VEC(struct skid_persist_mapping) mappings;
};

/* One record on its way. */
struct job {
	struct skid_translator *translator;
	const struct skid_persist_entry *entry;
	const struct skid_attr *attr;
	struct skid_sample sample;
	struct skid_buf *out;
};

void skid_translator_cleanup(struct skid_translator *translator)
{
	SKID_MAP_EACH(entry, &translator->processes) {
		if (entry->pointer)
			SKID_VEC_FREE(&((struct process *)entry->pointer)->mappings);
	}
	skid_map_cleanup(&translator->threads);
	skid_map_cleanup(&translator->processes);
	skid_map_cleanup(&translator->files);
	skid_arena_cleanup(&translator->arena);
}

/* The object under @key, zeroed if it is new. NULL when out of memory. */
static void *object_at(const struct job *job, struct skid_map *map, uint64_t key, size_t size)
{
	struct skid_map_entry *entry = skid_map_find(map, key, 0) ?: skid_map_insert(map, key, 0);
	if (entry && !entry->pointer)
		entry->pointer = skid_arena_alloc(&job->translator->arena, size);
	job->out->failed |= !entry || !entry->pointer;
	return entry ? entry->pointer : NULL;
}

static void end_record(const struct job *job, size_t position)
{
	skid_sample_id_encode(job->out, job->attr, &job->sample);
	skid_record_end(job->out, position);
}

static void announce_birth(const struct job *job, uint32_t tid)
{
	uint32_t pid = job->sample.pid, parent = pid == tid ? 0 : pid;
	size_t position = skid_record_begin(job->out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
	skid_buf_add(job->out, (uint32_t[]){ pid, parent, tid, parent }, 4 * sizeof(uint32_t));
	skid_buf_u64(job->out, job->sample.time);
	end_record(job, position);
}

/* Readers tie an id to its first process until they see it born again. They make up a leader that they never saw. */
static struct thread *claim_id(const struct job *job, struct process *process, uint32_t tid)
{
	struct thread *thread = object_at(job, &job->translator->threads, tid, sizeof(*thread));
	uint32_t pid = job->sample.pid;
	if (!thread || (thread->pid == pid && thread->life == process->life))
		return thread;
	if (thread->pid)
		announce_birth(job, tid);
	if (thread->pid && tid == pid) {
		process->life++;
		process->mappings.count = 0;
	}
	*thread = (struct thread){ .pid = pid, .life = process->life };
	return thread;
}

static void announce_thread(const struct job *job, struct process *process, const struct skid_persist_record *record)
{
	struct thread *thread = claim_id(job, process, record->pid);
	if (record->tid != record->pid)
		thread = claim_id(job, process, record->tid);
	if (!thread || !memcmp(thread->comm, record->comm, sizeof(thread->comm)))
		return;
	memcpy(thread->comm, record->comm, sizeof(thread->comm));
	char name[sizeof(thread->comm) + 1] = "";
	memcpy(name, record->comm, sizeof(record->comm));
	size_t position = skid_record_begin(job->out, PERF_RECORD_COMM, 0);
	skid_comm_encode(job->out, &(struct skid_comm_record){ record->pid, record->tid, name });
	end_record(job, position);
}

static const char *join_path(struct skid_arena *arena, const struct skid_persist_file *file)
{
	char path[sizeof(file->path) + sizeof("...")], *start = path + sizeof(path) - 1;
	*start = '\0';
	const char *end = file->path + sizeof(file->path) - 1;
	for (const char *name = file->path; name < end && *name;) {
		size_t length = strnlen(name, end - name);
		start -= length + 1;
		memcpy(start + 1, name, length);
		*start = '/';
		name += length + 1;
	}
	if (!file->whole_path)
		memset(start -= strlen("..."), '.', strlen("..."));
	return skid_arena_strdup(arena, start);
}

/* The kernel pads a build id with zeros, and does not tell its size. */
static struct skid_build_id build_id_of(const struct skid_persist_file *file)
{
	static const uint8_t zeros[SKID_BUILD_ID_MAX];
	struct skid_build_id build_id = { .size = 8 };
	while (build_id.size < SKID_BUILD_ID_MAX &&
	       memcmp(file->build_id + build_id.size, zeros, SKID_BUILD_ID_MAX - build_id.size) != 0)
		build_id.size += 4;
	memcpy(build_id.bytes, file->build_id, sizeof(build_id.bytes));
	return build_id;
}

/* The parts of an mmap record that depend on the file alone. */
static struct skid_mmap_record describe_file(const struct job *job, uint64_t key)
{
	if (key <= SKID_PERSIST_VDSO)
		return (struct skid_mmap_record){ .path = key == SKID_PERSIST_VDSO ? "[vdso]" : "//anon" };
	struct skid_translator *translator = job->translator;
	struct skid_mmap_record *known = object_at(job, &translator->files, key, sizeof(*known));
	struct skid_persist_file file;
	if (known && !known->build_id.size && skid_persist_entry_file(job->entry, key, &file)) {
		*known = (struct skid_mmap_record){ .major = file.device >> KERNEL_MINOR_BITS,
						    .minor = file.device & ((1 << KERNEL_MINOR_BITS) - 1),
						    .inode = file.inode,
						    .inode_generation = file.generation,
						    .path = known->path ?: join_path(&translator->arena, &file) };
		if (file.build_id_key == key)
			known->build_id = build_id_of(&file);
	}
	if (known && known->path)
		return *known;
	translator->unknown_files++;
	return (struct skid_mmap_record){ .path = "[unknown]" };
}

static void announce_mapping(const struct job *job, struct process *process, const struct skid_persist_mapping *mapping)
{
	SKID_VEC_EACH(known, &process->mappings) {
		if (!memcmp(known, mapping, sizeof(*mapping)))
			return;
	}
	size_t kept = 0;
	SKID_VEC_EACH(known, &process->mappings) {
		if (known->end <= mapping->start || known->start >= mapping->end)
			process->mappings.items[kept++] = *known;
	}
	/* Forgetting costs only a repeated record, and keeps the search short. */
	process->mappings.count = kept < 4 * SKID_PERSIST_MAX_MAPPINGS ? kept : 0;
	job->out->failed |= !SKID_VEC_PUSH(&process->mappings, *mapping);

	struct skid_mmap_record mmap = describe_file(job, mapping->file);
	mmap.pid = job->sample.pid;
	mmap.tid = job->sample.tid;
	mmap.start = mapping->start;
	mmap.length = mapping->end - mapping->start;
	mmap.file_offset = mapping->file == SKID_PERSIST_ANONYMOUS ? mapping->start : mapping->file_offset;
	mmap.protection = PROT_READ | PROT_EXEC;
	mmap.flags = MAP_PRIVATE;
	size_t position =
		skid_record_begin(job->out, PERF_RECORD_MMAP2,
				  PERF_RECORD_MISC_USER | (mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	skid_mmap_encode(job->out, PERF_RECORD_MMAP2, &mmap);
	end_record(job, position);
}

static void announce_mappings(const struct job *job, struct process *process, const struct skid_persist_record *record)
{
	for (size_t i = 0; i < record->mappings; i++)
		announce_mapping(job, process, &skid_persist_mappings(record)[i]);
	/* The lookup raced with a change, so what lay there earlier must not lend its name. */
	if (!record->mappings)
		announce_mapping(job, process,
				 &(struct skid_persist_mapping){ record->ip, record->ip + 1, 0, UINT64_MAX });
}

static size_t fill_callchain(const struct skid_persist_record *record, uint64_t *chain)
{
	const uint64_t *frames = skid_persist_frames(record);
	size_t count = 0, user_frames = record->user_frames - SKID_MIN(record->bad_frames, record->user_frames);
	if (record->kernel_frames)
		chain[count++] = PERF_CONTEXT_KERNEL;
	memcpy(chain + count, frames, record->kernel_frames * sizeof(*frames));
	count += record->kernel_frames;
	if (user_frames)
		chain[count++] = PERF_CONTEXT_USER;
	memcpy(chain + count, frames + record->kernel_frames, user_frames * sizeof(*frames));
	count += user_frames;
	if (user_frames && record->user_frames == SKID_PERSIST_MAX_FRAMES && !record->bad_frames)
		chain[count++] = SKID_CUT_MARKER + SKID_STACK_TOO_LONG;
	return count;
}

void skid_translate(struct skid_translator *translator, const struct skid_persist_entry *entry,
		    const struct skid_recorded_event *event, const struct skid_persist_record *record,
		    struct skid_buf *out)
{
	/* A writer that took its time earlier and its place later was still at work at the other's time. */
	translator->time = SKID_MAX(translator->time, record->time);
	bool in_user = record->flags & SKID_PERSIST_IN_USER;
	struct job job = { translator, entry, &event->attr,
			   .sample = { .id = event->ids.items[0],
				       .ip = record->ip,
				       .pid = record->pid,
				       .tid = record->tid,
				       .time = translator->time,
				       .cpu = record->cpu,
				       .period = event->attr.sample_period,
				       .misc = in_user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL },
			   .out = out };
	struct process *process = object_at(&job, &translator->processes, record->pid, sizeof(*process));
	if (!process)
		return;
	if (record->tid && *record->comm)
		announce_thread(&job, process, record);
	if (record->mappings || in_user)
		announce_mappings(&job, process, record);
	if (event->attr.sample_type & PERF_SAMPLE_RAW) {
		job.sample.raw = (struct skid_bytes){ (const uint8_t *)record->body, record->payload_size };
	} else {
		struct skid_persist_sample fields = { 0 };
		memcpy(&fields, record->body, SKID_MIN(sizeof(fields), record->payload_size));
		job.sample.period = fields.period;
		job.sample.addr = fields.addr;
		job.sample.weight = fields.weight;
		job.sample.data_source = fields.data_source;
	}
	uint64_t chain[2 * UINT8_MAX + 3];
	job.sample.callchain = chain;
	job.sample.callchain_count = fill_callchain(record, chain);
	skid_sample_encode(out, &event->attr, &job.sample);
}

void skid_translate_loss(struct skid_translator *translator, const struct skid_recorded_event *event, uint64_t count,
			 struct skid_buf *out)
{
	const struct job job = { .attr = &event->attr,
				 .sample = { .id = event->ids.items[0], .time = translator->time },
				 .out = out };
	size_t position = skid_record_begin(out, PERF_RECORD_LOST, 0);
	skid_buf_u64(out, job.sample.id);
	skid_buf_u64(out, count);
	end_record(&job, position);
}
