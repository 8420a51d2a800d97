#include "record/side_band.h"

#include <sys/mman.h>

void skid_side_band_end(const struct skid_side_band *to, size_t position, uint32_t pid, uint32_t tid)
{
	struct skid_sample sample_id = { .pid = pid, .tid = tid, .id = to->event->ids.items[0] };
	skid_sample_id_encode(to->out, &to->event->attr, &sample_id);
	skid_record_end(to->out, position);
}

static void add_mmap(const struct skid_side_band *to, uint32_t type, uint16_t misc, const struct skid_mmap_record *mmap)
{
	size_t position = skid_record_begin(to->out, type, misc);
	skid_mmap_encode(to->out, type, mmap);
	skid_side_band_end(to, position, mmap->pid, mmap->tid);
}

void skid_side_band_kernel_mmap(const struct skid_side_band *to, const struct skid_mmap_record *mmap)
{
	add_mmap(to, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, mmap);
}

void skid_side_band_user_mmap(const struct skid_side_band *to, const struct skid_mmap_record *mmap)
{
	uint16_t misc = PERF_RECORD_MISC_USER | (mmap->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
			(mmap->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	add_mmap(to, PERF_RECORD_MMAP2, misc, mmap);
}

void skid_side_band_comm(const struct skid_side_band *to, const struct skid_comm_record *comm)
{
	size_t position = skid_record_begin(to->out, PERF_RECORD_COMM, 0);
	skid_comm_encode(to->out, comm);
	skid_side_band_end(to, position, comm->pid, comm->tid);
}

static void end_with_text(const struct skid_side_band *to, size_t position, const char *text)
{
	skid_buf_puts(to->out, text);
	skid_buf_fill(to->out, 0, 8 - strlen(text) % 8);
	skid_side_band_end(to, position, 0, 0);
}

void skid_side_band_ksymbol(const struct skid_side_band *to, const struct skid_ksymbol_record *ksymbol)
{
	size_t position = skid_record_begin(to->out, PERF_RECORD_KSYMBOL, 0);
	skid_buf_u64(to->out, ksymbol->address);
	skid_buf_u32(to->out, ksymbol->length);
	skid_buf_add(to->out, (const uint16_t[]){ ksymbol->type, ksymbol->flags }, 2 * sizeof(uint16_t));
	end_with_text(to, position, ksymbol->name);
}

void skid_side_band_cgroup(const struct skid_side_band *to, uint64_t id, const char *path)
{
	size_t position = skid_record_begin(to->out, PERF_RECORD_CGROUP, 0);
	skid_buf_u64(to->out, id);
	end_with_text(to, position, path);
}
