#include "abi/record.h"

#include <sys/mman.h>

static const char *const type_names[] = {
	[PERF_RECORD_MMAP] = "MMAP",
	[PERF_RECORD_LOST] = "LOST",
	[PERF_RECORD_COMM] = "COMM",
	[PERF_RECORD_EXIT] = "EXIT",
	[PERF_RECORD_THROTTLE] = "THROTTLE",
	[PERF_RECORD_UNTHROTTLE] = "UNTHROTTLE",
	[PERF_RECORD_FORK] = "FORK",
	[PERF_RECORD_READ] = "READ",
	[PERF_RECORD_SAMPLE] = "SAMPLE",
	[PERF_RECORD_MMAP2] = "MMAP2",
	[PERF_RECORD_AUX] = "AUX",
	[PERF_RECORD_ITRACE_START] = "ITRACE_START",
	[PERF_RECORD_LOST_SAMPLES] = "LOST_SAMPLES",
	[PERF_RECORD_SWITCH] = "SWITCH",
	[PERF_RECORD_SWITCH_CPU_WIDE] = "SWITCH_CPU_WIDE",
	[PERF_RECORD_NAMESPACES] = "NAMESPACES",
	[PERF_RECORD_KSYMBOL] = "KSYMBOL",
	[PERF_RECORD_BPF_EVENT] = "BPF_EVENT",
	[PERF_RECORD_CGROUP] = "CGROUP",
	[PERF_RECORD_TEXT_POKE] = "TEXT_POKE",
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = "AUX_OUTPUT_HW_ID",
	[SKID_RECORD_CALLCHAIN_DEFERRED] = "CALLCHAIN_DEFERRED",
	[SKID_RECORD_ATTR] = "ATTR",
	[SKID_RECORD_EVENT_TYPE] = "EVENT_TYPE",
	[SKID_RECORD_TRACING_DATA] = "TRACING_DATA",
	[SKID_RECORD_BUILD_ID] = "BUILD_ID",
	[SKID_RECORD_FINISHED_ROUND] = "FINISHED_ROUND",
	[SKID_RECORD_ID_INDEX] = "ID_INDEX",
	[SKID_RECORD_AUXTRACE_INFO] = "AUXTRACE_INFO",
	[SKID_RECORD_AUXTRACE] = "AUXTRACE",
	[SKID_RECORD_AUXTRACE_ERROR] = "AUXTRACE_ERROR",
	[SKID_RECORD_THREAD_MAP] = "THREAD_MAP",
	[SKID_RECORD_CPU_MAP] = "CPU_MAP",
	[SKID_RECORD_STAT_CONFIG] = "STAT_CONFIG",
	[SKID_RECORD_STAT] = "STAT",
	[SKID_RECORD_STAT_ROUND] = "STAT_ROUND",
	[SKID_RECORD_EVENT_UPDATE] = "EVENT_UPDATE",
	[SKID_RECORD_TIME_CONV] = "TIME_CONV",
	[SKID_RECORD_FEATURE] = "FEATURE",
	[SKID_RECORD_COMPRESSED] = "COMPRESSED",
	[SKID_RECORD_FINISHED_INIT] = "FINISHED_INIT",
	[SKID_RECORD_COMPRESSED2] = "COMPRESSED2",
	[SKID_RECORD_BPF_METADATA] = "BPF_METADATA",
	[SKID_RECORD_SCHEDSTAT_CPU] = "SCHEDSTAT_CPU",
	[SKID_RECORD_SCHEDSTAT_DOMAIN] = "SCHEDSTAT_DOMAIN",
};

const char *skid_record_type_name(uint32_t type)
{
	return type < SKID_COUNT(type_names) ? type_names[type] : NULL;
}

static void decode_build_id(struct skid_cursor *body, struct skid_build_id *out)
{
	uint8_t size = skid_cursor_u8(body);
	skid_cursor_take(body, 3);
	const uint8_t *bytes = skid_cursor_take(body, SKID_BUILD_ID_MAX);
	if (bytes) {
		out->size = SKID_MIN(size, SKID_BUILD_ID_MAX);
		memcpy(out->bytes, bytes, out->size);
	}
}

bool skid_mmap_decode(const struct skid_record *record, struct skid_mmap_record *out)
{
	struct skid_cursor body = skid_record_body(record);
	*out = (struct skid_mmap_record){ 0 };
	out->pid = skid_cursor_u32(&body);
	out->tid = skid_cursor_u32(&body);
	out->start = skid_cursor_u64(&body);
	out->length = skid_cursor_u64(&body);
	out->file_offset = skid_cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP) {
		out->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
	} else {
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			decode_build_id(&body, &out->build_id);
		} else {
			out->major = skid_cursor_u32(&body);
			out->minor = skid_cursor_u32(&body);
			out->inode = skid_cursor_u64(&body);
			out->inode_generation = skid_cursor_u64(&body);
		}
		out->protection = skid_cursor_u32(&body);
		out->flags = skid_cursor_u32(&body);
	}
	out->path = skid_cursor_string(&body);
	return !body.failed;
}

bool skid_comm_decode(const struct skid_record *record, struct skid_comm_record *out)
{
	struct skid_cursor body = skid_record_body(record);
	out->pid = skid_cursor_u32(&body);
	out->tid = skid_cursor_u32(&body);
	out->name = skid_cursor_string(&body);
	return !body.failed;
}

bool skid_task_decode(const struct skid_record *record, struct skid_task_record *out)
{
	struct skid_cursor body = skid_record_body(record);
	out->pid = skid_cursor_u32(&body);
	out->parent_pid = skid_cursor_u32(&body);
	out->tid = skid_cursor_u32(&body);
	out->parent_tid = skid_cursor_u32(&body);
	out->time = skid_cursor_left(&body) ? skid_cursor_u64(&body) : 0; /* Linux 2.6.31 wrote none. */
	return !body.failed;
}

bool skid_ksymbol_decode(const struct skid_record *record, struct skid_ksymbol_record *out)
{
	struct skid_cursor body = skid_record_body(record);
	out->address = skid_cursor_u64(&body);
	out->length = skid_cursor_u32(&body);
	out->type = skid_cursor_u16(&body);
	out->flags = skid_cursor_u16(&body);
	out->name = skid_cursor_string(&body);
	return !body.failed;
}

size_t skid_record_begin(struct skid_buf *out, uint32_t type, uint16_t misc)
{
	size_t position = out->size;
	skid_buf_add(out, &(struct skid_record){ .type = type, .misc = misc }, sizeof(struct skid_record));
	return position;
}

bool skid_record_end(struct skid_buf *out, size_t position)
{
	size_t padding = (position - out->size) % 8;
	if (padding)
		skid_buf_fill(out, 0, padding);
	size_t size = out->size - position;
	if (size > UINT16_MAX || out->failed) {
		out->size = position;
		return size <= UINT16_MAX;
	}
	((struct skid_record *)(out->data + position))->size = (uint16_t)size;
	return true;
}

static void encode_name(struct skid_buf *out, const char *name)
{
	size_t length = strlen(name);
	skid_buf_add(out, name, length);
	skid_buf_fill(out, 0, 8 - length % 8);
}

void skid_mmap_encode(struct skid_buf *out, uint32_t type, const struct skid_mmap_record *mmap)
{
	skid_buf_u32(out, mmap->pid);
	skid_buf_u32(out, mmap->tid);
	skid_buf_u64(out, mmap->start);
	skid_buf_u64(out, mmap->length);
	skid_buf_u64(out, mmap->file_offset);
	if (type == PERF_RECORD_MMAP2) {
		if (mmap->build_id.size) {
			skid_buf_add(out, (uint8_t[4]){ mmap->build_id.size }, 4);
			skid_buf_add(out, mmap->build_id.bytes, SKID_BUILD_ID_MAX);
		} else {
			skid_buf_u32(out, mmap->major);
			skid_buf_u32(out, mmap->minor);
			skid_buf_u64(out, mmap->inode);
			skid_buf_u64(out, mmap->inode_generation);
		}
		skid_buf_u32(out, mmap->protection);
		skid_buf_u32(out, mmap->flags);
	}
	encode_name(out, mmap->path);
}

void skid_comm_encode(struct skid_buf *out, const struct skid_comm_record *comm)
{
	skid_buf_u32(out, comm->pid);
	skid_buf_u32(out, comm->tid);
	encode_name(out, comm->name);
}
