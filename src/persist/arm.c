/* Everything is held by descriptors alone until the last step, so a failure or a signal before it undoes it all. */
#include "persist/arm.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/clock.h"
#include "bpf/persist_programs.h"
#include "capture/capture.h"
#include "persist/kernel_pmu.h"

struct arming {
	struct skid_event_list *list;
	const struct skid_persist_options *options;
	struct skid_persist_plan plan;
	struct skid_capture *tracepoints, *samplers;
	int maps[SKID_PERSIST_MAP_COUNT], programs[SKID_PERSIST_MAX_PROGRAMS];
	SKID_VEC(struct skid_persist_pin) pins; /* These own the descriptors. */
	size_t links;
	uint64_t memory;
};

static void arming_cleanup(struct arming *arming)
{
	SKID_VEC_EACH(pin, &arming->pins)
		close(pin->fd);
	SKID_VEC_FREE(&arming->pins);
	skid_capture_free(arming->tracepoints);
	skid_capture_free(arming->samplers);
	skid_persist_plan_cleanup(&arming->plan);
}

/* Takes @fd. @number follows the name, unless it is SIZE_MAX. */
static struct skid_error *keep(struct arming *arming, int fd, const char *name, size_t number)
{
	struct skid_persist_pin pin = { .fd = fd };
	snprintf(pin.name, sizeof(pin.name), number == SIZE_MAX ? "%s" : "%s-%zu", name, number);
	if (SKID_VEC_PUSH(&arming->pins, pin))
		return NULL;
	close(fd);
	return skid_error_nomem();
}

static size_t about_size(const struct arming *arming)
{
	return sizeof(struct skid_persist_about) + arming->list->events.count * sizeof(struct skid_persist_event);
}

static bool tracks_members(const struct arming *arming)
{
	SKID_VEC_EACH(event, &arming->list->events) {
		if ((*event)->tracepoint)
			return arming->plan.common.members_only;
	}
	return false;
}

static struct skid_error *create_maps(struct arming *arming)
{
	const struct skid_persist_setup *setup = &arming->plan.common;
	const struct {
		size_t count, size;
	} shapes[SKID_PERSIST_MAP_COUNT] = {
		[SKID_MAP_ABOUT] = { 1, about_size(arming) },
		[SKID_MAP_RING] = { 1, (setup->ring_mask + 1) * sizeof(uint64_t) },
		[SKID_MAP_FILES] = { setup->file_slots ?: 1, sizeof(struct skid_persist_file) },
		[SKID_MAP_SHAPES] = { arming->list->events.count, sizeof(struct skid_persist_shape) },
		[SKID_MAP_MEMBERS] = { 1, tracks_members(arming) ? SKID_PERSIST_MAX_PID / 8 : 8 },
	};
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	for (size_t i = 0; i < SKID_PERSIST_MAP_COUNT; i++) {
		char name[BPF_OBJ_NAME_LEN];
		snprintf(name, sizeof(name), "skid_%s", skid_persist_map_names[i]);
		int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), (uint32_t)shapes[i].size,
					(uint32_t)shapes[i].count, &options);
		if (fd < 0)
			return skid_error_hint(skid_error_os(-fd, "cannot make the entry's buffers in the kernel"),
					       "%s",
					       fd == -EPERM ? "persistent entries need root" : "try a smaller --size");
		arming->maps[i] = fd;
		arming->memory += SKID_ALIGN_UP(shapes[i].count * shapes[i].size, setup->page_size);
		SKID_TRY(keep(arming, fd, skid_persist_map_names[i], SIZE_MAX));
	}
	return NULL;
}

/* Maps are written through memory: while a CPU is in a system call on a map, the kernel drops its tracepoint hits. */
struct view {
	void *data;
	size_t size;
};

static void view_cleanup(struct view *view)
{
	if (view->data)
		munmap(view->data, view->size);
}

static struct skid_error *view_map(const struct arming *arming, enum skid_persist_map map, size_t size,
				   struct view *view)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, arming->maps[map], 0);
	if (data == MAP_FAILED)
		return skid_error_os(errno, "cannot map the entry's buffers");
	*view = (struct view){ data, size };
	return NULL;
}

/* Opens the tracepoints, or the other events. */
static struct skid_error *open_part(struct skid_event_list *list, bool tracepoints,
				    const struct skid_capture_options *options, struct skid_capture **out)
{
	__typeof__(list->events) all = list->events;
	list->events = (__typeof__(all)){ 0 };
	bool fits = true;
	SKID_VEC_EACH(event, &all) {
		if (!(*event)->tracepoint != tracepoints)
			fits &= SKID_VEC_PUSH(&list->events, *event);
		if (!(*event)->tracepoint != !(*event)->leader->tracepoint)
			(*event)->leader = *event;
	}
	struct skid_error *err = !fits		      ? skid_error_nomem()
				 : list->events.count ? skid_capture_open(list, options, out)
						      : NULL;
	SKID_VEC_FREE(&list->events);
	list->events = all;
	return err;
}

/* A tracepoint's event only carries the program, which sees every task. It is never enabled. */
static struct skid_error *open_events(struct arming *arming)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	struct skid_target target = arming->options->target;
	target.all_cpus |= !target.pids && !target.cgroups;
	const struct skid_capture_options carriers = { &(struct skid_target){ .no_inherit = true }, getpid(),
						       .delayed = true };
	const struct skid_capture_options samplers = { &target, .sampling = true, .without_rings = true };
	SKID_TRY(open_part(arming->list, true, &carriers, &arming->tracepoints));
	return open_part(arming->list, false, &samplers, &arming->samplers);
}

static struct skid_error *load_programs(struct arming *arming)
{
	const struct skid_persist_plan *plan = &arming->plan;
	for (size_t i = 0; i < plan->setups.count; i++) {
		const struct skid_persist_setup *setup = &plan->setups.items[i];
		SKID_TRY(skid_persist_program_load(setup->event == UINT32_MAX ? SKID_AT_TRACEPOINT : SKID_AT_SAMPLE,
						   setup, arming->maps, &arming->programs[i]));
		SKID_TRY(keep(arming, arming->programs[i], "program", i));
		arming->memory += sizeof(*setup) + sizeof(struct skid_persist_scratch) * libbpf_num_possible_cpus();
	}
	return NULL;
}

static struct skid_error *describe(const struct arming *arming)
{
	const struct skid_persist_plan *plan = &arming->plan;
	const struct skid_target *target = &arming->options->target;
	size_t count = arming->list->events.count;
	SKID_AUTO(view) struct view described = { 0 };
	SKID_AUTO(view) struct view shapes = { 0 };
	SKID_TRY(view_map(arming, SKID_MAP_ABOUT, about_size(arming), &described));
	SKID_TRY(view_map(arming, SKID_MAP_SHAPES, count * sizeof(*plan->shapes), &shapes));
	if (!described.data || !shapes.data)
		return skid_error_nomem();
	memcpy(shapes.data, plan->shapes, shapes.size);
	struct skid_persist_about *about = described.data;
	*about = (struct skid_persist_about){
		.magic = SKID_PERSIST_MAGIC,
		.version = SKID_PERSIST_VERSION,
		.secret = plan->common.secret,
		.armed_ns = skid_clock_ns(CLOCK_MONOTONIC),
		.memory = arming->memory,
		.ring_words = plan->common.ring_mask + 1,
		.file_slots = plan->common.file_slots,
		.event_count = (uint32_t)count,
		.program_count = (uint32_t)plan->setups.count,
		.counters = { .head = SKID_PERSIST_FIRST_NUMBER << 32 | SKID_PERSIST_FIRST_WORD, .flips = { 1, 1 } },
	};
	snprintf(about->target, sizeof(about->target), "%s%s",
		 target->pids ? "pid " : target->cgroups ? "cgroup " : "all", target->pids ?: target->cgroups ?: "");
	for (size_t i = 0; i < count; i++) {
		const struct skid_event *event = arming->list->events.items[i];
		struct skid_persist_event *stored = &about->events[i];
		struct skid_attr attr = skid_persist_file_attr(event, &plan->setups.items[plan->setup_of_event[i]]);
		memcpy(stored->attr, &attr, sizeof(stored->attr));
		snprintf(stored->name, sizeof(stored->name), "%s", event->name);
		snprintf(stored->tracepoint, sizeof(stored->tracepoint), "%s", event->tracepoint ?: "");
	}
	return NULL;
}

/* Forks are followed first, so that no child of a member can slip through. */
static struct skid_error *track_members(struct arming *arming)
{
	SKID_AUTO(skid_fd) int program = -1;
	SKID_TRY(skid_persist_program_load(SKID_AT_FORK, &arming->plan.common, arming->maps, &program));
	int link = bpf_raw_tracepoint_open("sched_process_fork", program);
	if (link < 0)
		return skid_error_os(-link, "cannot follow new processes");
	SKID_TRY(keep(arming, link, "link", arming->links++));
	SKID_AUTO(skid_thread_ids) struct skid_thread_ids threads = { 0 };
	SKID_AUTO(view) struct view members = { 0 };
	SKID_TRY(skid_target_threads(arming->list->host, &arming->options->target, &threads));
	SKID_TRY(view_map(arming, SKID_MAP_MEMBERS, SKID_PERSIST_MAX_PID / 8, &members));
	SKID_VEC_EACH(thread, &threads.ids)
		__atomic_or_fetch((uint64_t *)members.data + thread->pid % SKID_PERSIST_MAX_PID / 64,
				  1ULL << thread->pid % 64, __ATOMIC_RELAXED);
	return NULL;
}

static struct skid_error *explain_link(const struct skid_event *event, int errnum)
{
	struct skid_error *err = skid_error_os(errnum, "cannot attach the recording program to '%s'", event->name);
	if (event->tracepoint && errnum == E2BIG)
		return skid_error_cause(err, "the tracepoint has as many programs as the kernel allows");
	if (event->tracepoint && errnum == EINVAL)
		return skid_error_cause(err, "it is a probe or one of ftrace's own events, which take no such program");
	return err;
}

/* A link holds its event open for as long as it is pinned. */
static struct skid_error *link_events(struct arming *arming, const struct skid_capture *capture)
{
	size_t index = 0;
	for (size_t i = 0; capture && i < capture->descriptors.count; i++) {
		const struct skid_descriptor *descriptor = &capture->descriptors.items[i];
		while (arming->list->events.items[index] != descriptor->event)
			index = (index + 1) % arming->list->events.count;
		LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);
		int link = bpf_link_create(arming->programs[arming->plan.setup_of_event[index]], descriptor->fd,
					   BPF_PERF_EVENT, &options);
		if (link < 0)
			return explain_link(descriptor->event, -link);
		SKID_TRY(keep(arming, link, "link", arming->links++));
	}
	return NULL;
}

/* A thread that is born between the opening and the linking inherits the event without its program. */
static void note_newcomers(struct arming *arming)
{
	SKID_AUTO(skid_thread_ids) struct skid_thread_ids now = { 0 };
	skid_error_free(skid_target_threads(arming->list->host, &arming->options->target, &now));
	size_t count = 0;
	SKID_VEC_EACH(thread, &now.ids)
		count += !skid_thread_ids_find(&arming->samplers->threads, thread->tid);
	if (count)
		skid_notes_add(&arming->list->notes,
			       skid_error_new("%zu thread%s started during the arming, and may go unsampled", count,
					      count > 1 ? "s" : ""));
}

struct skid_error *skid_persist_arm(const struct skid_persist_name *name, struct skid_event_list *list,
				    const struct skid_persist_options *options)
{
	if (!skid_host_privileged(list->host))
		return skid_error_hint(skid_error_new("persistent entries need root"),
				       "run it with sudo; 'skid record' needs no privilege");
	SKID_TRY(skid_persist_folder_check_free(name));
	if (skid_kernel_pmu_has(list->host, name->text))
		return skid_error_cause(skid_error_os(EEXIST, "the name '%s' is taken", name->text),
					"the kernel keeps a persistent event of that name itself");
	SKID_AUTO(arming) struct arming arming = { .list = list, .options = options };
	SKID_TRY(skid_persist_plan(list, options, &arming.plan));
	SKID_TRY(create_maps(&arming));
	SKID_TRY(load_programs(&arming));
	SKID_TRY(tracks_members(&arming) ? track_members(&arming) : NULL);
	SKID_TRY(open_events(&arming));
	SKID_TRY(describe(&arming));
	SKID_TRY(link_events(&arming, arming.samplers));
	if (arming.samplers) {
		note_newcomers(&arming);
		SKID_TRY(skid_capture_enable(arming.samplers, SKID_CAPTURE_ALL));
	}
	SKID_TRY(link_events(&arming, arming.tracepoints));
	return skid_persist_folder_create(name, arming.pins.items, arming.pins.count, &list->notes);
}
