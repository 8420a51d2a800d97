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

/* Gives 0 or an errno. */
static int read_line(int fd, char line[static LINE_BYTES])
{
	ssize_t size = fd < 0 ? 0 : read(fd, line, LINE_BYTES - 1);
	line[SKID_MAX(size, 0)] = '\0';
	return fd < 0 ? -fd : size < 0 ? errno : 0;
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

enum skid_peek_result skid_peek_stack(struct skid_host *host, const struct skid_recorded_event *event,
				      struct skid_thread_id id, struct skid_buf *scratch, struct skid_buf *out)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "%d/task/%d/syscall", id.pid, id.tid);
	uint8_t *stack = (uint8_t *)skid_buf_reserve(scratch, STACK_BYTES);
	uint64_t start = skid_clock_ns(event->attr.clockid), regs[2]; /* In the order of perf's numbers. */
	char line[LINE_BYTES];
	int errnum = read_line(fd, line);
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

bool skid_peek_run_delay(struct skid_host *host, struct skid_thread_id id, uint64_t *ns)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "%d/task/%d/schedstat", id.pid, id.tid);
	char line[LINE_BYTES];
	const char *second = read_line(fd, line) ? NULL : strchr(line, ' ');
	if (second)
		*ns = strtoull(second, NULL, 10);
	return second;
}
