#include "record/cpu_time.h"

#include <inttypes.h>
#include <stdio.h>

bool skid_cpu_meter_init(struct skid_cpu_meter *meter, const struct skid_capture *capture,
			 const struct skid_target *target)
{
	meter->host = capture->host;
	meter->by_thread = target->tids != NULL;
	/* With -u, a child that was already running is a task of its own, and would count twice. */
	meter->with_children = !meter->by_thread && !target->no_inherit && !target->user;
	SKID_VEC_EACH(thread, &capture->threads.ids) {
		if ((meter->by_thread || thread->pid == thread->tid) &&
		    !SKID_VEC_PUSH(&meter->tasks, (struct skid_timed_task){ .id = *thread }))
			return false;
	}
	return true;
}

void skid_cpu_meter_cleanup(struct skid_cpu_meter *meter)
{
	SKID_VEC_FREE(&meter->tasks);
}

static bool read_time(const struct skid_cpu_meter *meter, const struct skid_thread_id *id, struct skid_cpu_time *out)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	if (meter->by_thread)
		skid_host_read(meter->host, SKID_PROCFS, &text, "%d/task/%d/stat", id->pid, id->tid);
	else
		skid_host_read(meter->host, SKID_PROCFS, &text, "%d/stat", id->pid);

	/* Fields 14 to 17 are the task's times and those of the children it has waited for. The name is field 2. */
	const char *name_end = strrchr(skid_buf_string(&text), ')');
	uint64_t ticks[4];
	if (!name_end ||
	    sscanf(name_end + 1,
		   "%*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64,
		   &ticks[0], &ticks[1], &ticks[2], &ticks[3]) != 4)
		return false;
	uint64_t tick_ns = 1000000000 / sysconf(_SC_CLK_TCK);
	out->user_ns = (ticks[0] + (meter->with_children ? ticks[2] : 0)) * tick_ns;
	out->kernel_ns = (ticks[1] + (meter->with_children ? ticks[3] : 0)) * tick_ns;
	return true;
}

void skid_cpu_meter_read(struct skid_cpu_meter *meter, bool counts)
{
	SKID_VEC_EACH(task, &meter->tasks) {
		struct skid_cpu_time now;
		/* Times that go back are those of a new task with the same id. */
		if (!read_time(meter, &task->id, &now) || now.user_ns < task->seen.user_ns ||
		    now.kernel_ns < task->seen.kernel_ns)
			continue;
		if (counts) {
			meter->total.user_ns += now.user_ns - task->seen.user_ns;
			meter->total.kernel_ns += now.kernel_ns - task->seen.kernel_ns;
		}
		task->seen = now;
	}
}
