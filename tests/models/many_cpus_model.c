/*
 * many_cpus_model.c: a kernel with hundreds of busy CPUs, linked into skid-many-cpus around skid_host_init().
 *
 * `record -a` opens no real event. Once all are enabled, a thread fills each CPU's ring with $MODEL_SAMPLES samples of
 * its own stack, at several depths, as if of threads of this process. It waits for room, so none may go missing. Then
 * it writes a line to the FIFO $MODEL_DONE, which the command should read.
 */
#include <asm/perf_regs.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "abi/sample.h"
#include "base/clock.h"
#include "base/workers.h"
#include "host/host.h"

enum {
	MAX_FDS = 4096,
	SHAPES = 8,
	LEVELS_PER_SHAPE = 8,
	THREADS_PER_CPU = 8,
	FIRST_TID = 5000000,
};

static struct event {
	struct skid_attr attr;
	int cpu;
	bool is_open;
	struct perf_event_mmap_page *ring;
	size_t size;
} events[MAX_FDS];

static struct shape {
	uint64_t regs[PERF_REG_X86_64_MAX];
	struct skid_buf stack;
} shapes[SHAPES];

static int opened, enabled;
static pthread_t producer;

static void capture(struct shape *shape, const char *stack_end)
{
	static const int perf_reg_of[] = {
		[REG_RBX] = PERF_REG_X86_BX,  [REG_RBP] = PERF_REG_X86_BP,  [REG_RSP] = PERF_REG_X86_SP,
		[REG_RIP] = PERF_REG_X86_IP,  [REG_R12] = PERF_REG_X86_R12, [REG_R13] = PERF_REG_X86_R13,
		[REG_R14] = PERF_REG_X86_R14, [REG_R15] = PERF_REG_X86_R15
	};
	ucontext_t context = { 0 };
	getcontext(&context);
	for (size_t i = 0; i < SKID_COUNT(perf_reg_of); i++)
		shape->regs[perf_reg_of[i]] = context.uc_mcontext.gregs[i];
	size_t size = (uintptr_t)stack_end - shape->regs[PERF_REG_X86_SP];
	SKID_AUTO(skid_fd) int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC); /* Unseen by sanitizers. */
	shape->stack.size =
		pread(memory, skid_buf_reserve(&shape->stack, size), size, (off_t)shape->regs[PERF_REG_X86_SP]);
}

/* NOLINTNEXTLINE(misc-no-recursion): the frames are the point. */
__attribute__((noinline)) static void descend(int levels, struct shape *shape, const char *stack_end)
{
	volatile char locals[160];
	locals[0] = 0;
	if (levels)
		descend(levels - 1, shape, stack_end);
	else
		capture(shape, stack_end);
	locals[1] = locals[0];
}

static void write_record(struct event *event, const struct skid_buf *record)
{
	uint64_t head = event->ring->data_head, quarter = event->size / 4;
	uint8_t *data = (uint8_t *)event->ring + getpagesize();
	size_t offset = head % event->size, before_end = SKID_MIN(record->size, event->size - offset);
	memcpy(data + offset, record->data, before_end);
	memcpy(data, record->data + before_end, record->size - before_end);
	__atomic_store_n(&event->ring->data_head, head + record->size, __ATOMIC_RELEASE);
	if ((head + record->size) / quarter != head / quarter)
		eventfd_write((int)(event - events), 1);
}

static void write_sample(struct event *event, uint64_t number, struct skid_buf *record)
{
	while (event->ring->data_head - __atomic_load_n(&event->ring->data_tail, __ATOMIC_ACQUIRE) > event->size / 2)
		usleep(1000);
	const struct shape *shape = &shapes[number % SHAPES];
	uint64_t regs[PERF_REG_X86_64_MAX], *next = regs;
	for (uint64_t left = event->attr.sample_regs_user; left; left &= left - 1)
		*next++ = shape->regs[__builtin_ctzll(left)];
	const struct skid_sample sample = {
		.misc = PERF_RECORD_MISC_USER,
		.ip = shape->regs[PERF_REG_X86_IP],
		.id = event - events,
		.pid = getpid(),
		.tid = FIRST_TID + event->cpu * THREADS_PER_CPU + (uint32_t)(number / 3 % THREADS_PER_CPU),
		.cpu = event->cpu,
		.time = skid_clock_ns(event->attr.clockid),
		.period = 1000000,
		.user_regs = { PERF_SAMPLE_REGS_ABI_64, event->attr.sample_regs_user, regs },
		.user_stack = { (const uint8_t *)shape->stack.data, shape->stack.size },
	};
	record->size = 0;
	skid_sample_encode(record, &event->attr, &sample);
	write_record(event, record);
}

static void *produce(void *unused)
{
	const char *stack_end = (const char *)__builtin_frame_address(0) + 1024; /* Past the thread's own start. */
	for (int i = 0; i < SHAPES; i++)
		descend((i + 1) * LEVELS_PER_SHAPE, &shapes[i], stack_end);
	SKID_AUTO(skid_buf) struct skid_buf record = { 0 };
	for (uint64_t number = 0, count = strtoull(getenv("MODEL_SAMPLES") ?: "0", NULL, 10); number < count;
	     number++) {
		for (struct event *event = events; event < events + MAX_FDS; event++) {
			if (event->ring && event->attr.config != PERF_COUNT_SW_DUMMY)
				write_sample(event, number, &record);
		}
	}
	SKID_AUTO(skid_fd) int done = open(getenv("MODEL_DONE") ?: "", O_WRONLY | O_CLOEXEC);
	return write(done, "\n", 1) == 1 ? unused : (abort(), NULL);
}

static int open_event(SKID_UNUSED struct skid_host *host, struct skid_attr *attr, SKID_UNUSED pid_t pid, int cpu,
		      SKID_UNUSED int group_fd, SKID_UNUSED unsigned long flags)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0 || fd >= MAX_FDS)
		abort();
	events[fd] = (struct event){ *attr, cpu, .is_open = true };
	opened++;
	return fd;
}

static int control(SKID_UNUSED struct skid_host *host, int fd, unsigned long request, uintptr_t argument)
{
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = fd;
	if (request == PERF_EVENT_IOC_ENABLE && events[fd].attr.config != PERF_COUNT_SW_DUMMY &&
	    ++enabled == opened / 2)
		return -skid_thread_start(&producer, produce, NULL);
	if (request == PERF_EVENT_IOC_DISABLE && enabled) {
		enabled = 0;
		pthread_join(producer, NULL);
	}
	return 0;
}

static ssize_t read_nothing(SKID_UNUSED struct skid_host *host, SKID_UNUSED int fd, SKID_UNUSED void *buffer,
			    SKID_UNUSED size_t size)
{
	return 0;
}

static int map_ring(SKID_UNUSED struct skid_host *host, int fd, size_t size, void **out)
{
	*out = events[fd].ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	events[fd].size = size - getpagesize();
	return 0;
}

static void close_event(SKID_UNUSED struct skid_host *host, int fd)
{
	events[fd].is_open = false;
	opened--;
	close(fd);
}

int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout);

/* A ring is ready once for each wake-up. */
int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	int result = __real_poll(fds, count, timeout);
	for (const struct pollfd *polled = fds; result > 0 && polled < fds + count; polled++) {
		if (polled->revents && events[polled->fd].is_open)
			eventfd_read(polled->fd, &(eventfd_t){ 0 });
	}
	return result;
}

void __real_skid_host_init(struct skid_host *host);
void __wrap_skid_host_init(struct skid_host *host);

void __wrap_skid_host_init(struct skid_host *host)
{
	static struct skid_kernel kernel;
	kernel = skid_real_kernel;
	kernel.open = open_event;
	kernel.ioctl = control;
	kernel.read = read_nothing;
	kernel.map = map_ring;
	kernel.close = close_event;
	__real_skid_host_init(host);
	host->kernel = &kernel;
}
