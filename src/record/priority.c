#include "record/priority.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

void skid_thread_hurry(void)
{
	/* struct sched_attr. Since Linux 6.12 anyone may ask for the shortest slice, which goes before longer ones. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr), .policy = SCHED_OTHER, .runtime_ns = 100000 };
	setpriority(PRIO_PROCESS, gettid(), -20);
	prctl(PR_SET_TIMERSLACK, 1000);
	attr.nice = getpriority(PRIO_PROCESS, gettid());
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

void skid_thread_move_to_cpu(int cpu)
{
	cpu_set_t *set = CPU_ALLOC(cpu + 1);
	if (!set)
		return;
	CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), set);
	CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
	sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set);
	CPU_FREE(set);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }); /* Surer, where allowed. */
}

bool skid_thread_may_take_priority(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NICE, &limit);
	return !geteuid() || limit.rlim_cur >= 40;
}
