#include "record/peek.h"

#include <errno.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "process/memory.h"

enum {
	STACK_BYTES = (64 << 10) - 256,
	LINE_BYTES = 256,
};

struct skid_attr skid_peek_attr(int32_t clock)
{
	const struct skid_arch *arch = skid_arch_of_host();
	return (struct skid_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.flags = SKID_ATTR_SAMPLE_ID_ALL | SKID_ATTR_USE_CLOCKID,
		.clockid = clock,
		.sample_regs_user = 1ULL << arch->perf_reg_of[arch->sp] | 1ULL << arch->perf_reg_of[arch->pc],
		.sample_stack_user = STACK_BYTES,
	};
}

/* The line is "running", or a system call's number and arguments, if any, and then these two. */
static bool parse_sp_and_pc(char *line, uint64_t values[static 2])
{
	for (int i = 1; i >= 0; i--) {
		char *space = strrchr(line, ' ');
		if (!space)
			return false;
		values[i] = strtoull(space, NULL, 16);
		*space = '\0';
	}
	return true;
}

void skid_peeker_cleanup(struct skid_peeker *peeker)
{
	for (size_t i = 0; i < SKID_PEEKER_FILES; i++) {
		if (peeker->files[i].key)
			close(peeker->files[i].fd);
	}
	skid_buf_cleanup(&peeker->stack);
}

enum proc_file {
	SYSCALL,
	SCHEDSTAT
};

/* Opening takes longer than reading, so recent files stay open. Gives 0 or an errno. */
static int read_line(struct skid_peeker *peeker, struct skid_thread_id id, enum proc_file which,
		     char line[static LINE_BYTES])
{
	uint64_t key = 2 * (uint64_t)id.tid + which;
	struct skid_peeked_file *file = &peeker->files[key % SKID_PEEKER_FILES];
	ssize_t size = file->key == key ? pread(file->fd, line, LINE_BYTES - 1, 0) : -1;
	if (size < 0) { /* The id may have passed to another thread. */
		if (file->key)
			close(file->fd);
		file->fd = skid_host_open(peeker->host, SKID_PROCFS, "%d/task/%d/%s", id.pid, id.tid,
					  which == SYSCALL ? "syscall" : "schedstat");
		file->key = file->fd < 0 ? 0 : key;
		size = file->fd < 0 ? -1 : read(file->fd, line, LINE_BYTES - 1);
	}
	line[SKID_MAX(size, 0)] = '\0';
	return file->fd < 0 ? -file->fd : size < 0 ? errno : 0;
}

enum skid_peek_result skid_peek_stack(struct skid_peeker *peeker, const struct skid_recorded_event *event,
				      struct skid_thread_id id, struct skid_buf *out)
{
	uint8_t *stack = (uint8_t *)skid_buf_reserve(&peeker->stack, STACK_BYTES);
	uint64_t start = skid_clock_ns(event->attr.clockid), regs[2]; /* In the order of perf's numbers. */
	char line[LINE_BYTES];
	int errnum = read_line(peeker, id, SYSCALL, line);
	if (errnum == EACCES || errnum == EPERM)
		return SKID_PEEK_DENIED;
	if (!stack || !parse_sp_and_pc(line, regs))
		return SKID_PEEK_MISSED;

	struct skid_sample sample = { .id = SKID_PEEK_ID, .pid = id.pid, .tid = id.tid, .ip = regs[1] };
	if (sample.ip) { /* A kernel thread has none. */
		sample.misc = PERF_RECORD_MISC_USER;
		sample.user_regs = (struct skid_regs){ PERF_SAMPLE_REGS_ABI_64, event->attr.sample_regs_user, regs };
		sample.user_stack =
			(struct skid_bytes){ stack, skid_process_read(id.tid, regs[0], stack, STACK_BYTES) };
	}
	sample.time = skid_clock_ns(event->attr.clockid);
	sample.period = sample.time - start;
	skid_sample_encode(out, &event->attr, &sample);
	return SKID_PEEK_TAKEN;
}

bool skid_peek_run_delay(struct skid_peeker *peeker, struct skid_thread_id id, uint64_t *ns)
{
	char line[LINE_BYTES];
	const char *second = read_line(peeker, id, SCHEDSTAT, line) ? NULL : strchr(line, ' ');
	if (second)
		*ns = strtoull(second, NULL, 10);
	return second;
}
