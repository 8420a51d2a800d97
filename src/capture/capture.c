#include "capture/capture.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "capture/fallback.h"
#include "capture/refusal.h"
#include "event/pmu.h"

enum {
	ATTACH_ROUNDS = 4
};

struct session {
	struct skid_opener opener;
	const struct skid_capture_options *options;
	struct skid_capture *capture;
	struct skid_cpus online;
	SKID_VEC(int) cgroups; /* By event: a descriptor, or -1 for none. */
	SKID_VEC(bool) settled; /* By event: it has been open, so its attributes are final. */
	struct skid_refusal refusal; /* The latest. */
	size_t denied_threads;
};

static void session_cleanup(struct session *session)
{
	SKID_VEC_EACH(fd, &session->cgroups)
		skid_fd_cleanup(fd);
	SKID_VEC_FREE(&session->cgroups);
	SKID_VEC_FREE(&session->settled);
}

static void close_from(struct skid_capture *capture, size_t first)
{
	while (capture->descriptors.count > first)
		capture->host->kernel->close(capture->host,
					     capture->descriptors.items[--capture->descriptors.count].fd);
}

void skid_capture_free(struct skid_capture *capture)
{
	if (!capture)
		return;
	close_from(capture, 0);
	SKID_VEC_FREE(&capture->descriptors);
	skid_thread_ids_cleanup(&capture->threads);
	free(capture);
}

/* A list of cgroups pairs with the events in order. As in perf, an empty name or none left means no cgroup. */
static struct skid_error *open_cgroups(struct session *session)
{
	struct skid_event_list *list = session->opener.list;
	char *rest = skid_arena_strdup(&list->arena, session->options->target->cgroups);
	bool one_for_all = rest && !strchr(rest, ',');
	const char *name = NULL;
	for (size_t i = 0; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		size_t twin = 0;
		while (list->events.items[twin]->logical != event->logical)
			twin++;
		if (event->side_band)
			continue;
		if (twin == i && (!name || !one_for_all))
			name = rest ? skid_trim(strsep(&rest, ",")) : "";
		event->cgroup = twin < i ? list->events.items[twin]->cgroup : name;
		if (strcmp(event->cgroup, event->leader->cgroup ?: ""))
			return skid_error_new("the members of a group must have the same cgroup");
	}
	if (rest)
		return skid_error_hint(skid_error_new("-G names more cgroups than there are events"),
				       "repeat the event for each cgroup, as in -e cycles,cycles -G a,b");
	SKID_VEC_EACH(event, &list->events) {
		if (!SKID_VEC_PUSH(&session->cgroups, -1))
			return skid_error_nomem();
		if ((*event)->cgroup && *(*event)->cgroup && !(*event)->tool)
			SKID_TRY(skid_cgroup_open(list->host, (*event)->cgroup,
						  &session->cgroups.items[session->cgroups.count - 1]));
	}
	return NULL;
}

/* Where one group goes. */
struct layout {
	struct skid_cpus cpus;
	bool any_cpu, every_task;
};

static struct layout lay_out(const struct session *session, struct skid_event *const *members, size_t count)
{
	const struct skid_capture *capture = session->capture;
	struct layout layout = { .cpus = members[0]->side_band ? session->online : capture->cpus };
	layout.every_task = capture->system_wide;
	layout.any_cpu =
		(!session->options->sampling || session->options->without_rings) && !session->options->target->cpus;
	for (size_t i = 0; i < count; i++) {
		const struct skid_pmu *pmu = members[i]->pmu;
		if (pmu && pmu->uncore) {
			layout.every_task = true;
			if (!session->options->target->cpus)
				layout.cpus = *pmu->cpus;
		} else if (pmu && pmu->cpus) {
			skid_cpus_intersect(&layout.cpus, pmu->cpus);
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (members[i]->cpus)
			skid_cpus_intersect(&layout.cpus, members[i]->cpus);
		layout.any_cpu &= !members[i]->cpus;
	}
	/* With -C, a package's counter is opened where sysfs says, if that is among them; else on the first. */
	const struct skid_pmu *pmu = members[0]->pmu;
	if (pmu && pmu->uncore && session->options->target->cpus) {
		int first = skid_cpus_next(&layout.cpus, -1);
		skid_cpus_intersect(&layout.cpus, pmu->cpus);
		if (first >= 0 && !skid_cpus_count(&layout.cpus))
			layout.cpus.bits[first / 64] = 1ULL << first % 64;
	}
	layout.any_cpu &= !layout.every_task;
	return layout;
}

static void choose_start(struct session *session, struct skid_event *event, bool leads, bool every_task, bool settled)
{
	struct skid_event_list *list = session->opener.list;
	bool on_exec = leads && session->capture->starts_on_exec && !every_task &&
		       (event->side_band || !session->options->delayed);
	uint64_t *flags = &event->attr.flags;
	skid_event_choose(list, event, flags, SKID_ATTR_DISABLED, leads ? UINT64_MAX : 0,
			  leads ? "it starts when the measurement does" : NULL);
	skid_event_choose(list, event, flags, SKID_ATTR_ENABLE_ON_EXEC, on_exec ? UINT64_MAX : 0,
			  on_exec ? "it starts with the command" : NULL);
	const struct skid_target *target = session->options->target;
	bool inherit = !every_task && !target->no_inherit && (target->pids || !target->tids);
	if (!settled)
		skid_event_choose(list, event, flags, SKID_ATTR_INHERIT, inherit ? UINT64_MAX : 0,
				  inherit ? "it follows new threads and child processes" : NULL);
}

static struct skid_error *finish_descriptor(struct session *session, struct skid_descriptor *descriptor)
{
	struct skid_host *host = session->capture->host;
	const struct skid_event *event = descriptor->event;
	bool filters_fields = event->filter && event->tracepoint && !event->probe;
	if (event->filter && !filters_fields && !session->options->sampling)
		return skid_error_hint(skid_error_new("'%s' cannot be filtered when counting", event->name),
				       "only a tracepoint can; `skid record` filters the samples of any event");
	int result = filters_fields ? host->kernel->ioctl(host, descriptor->fd, PERF_EVENT_IOC_SET_FILTER,
							  (uintptr_t)event->filter)
				    : 0;
	if (result < 0)
		return skid_refusal_explain_filter(host, event, -result);
	if (session->options->sampling)
		result = host->kernel->ioctl(host, descriptor->fd, PERF_EVENT_IOC_ID, (uintptr_t)&descriptor->id);
	return result < 0 ? skid_error_os(-result, "cannot read the id of event '%s'", event->name) : NULL;
}

/* Opens a group's members at one site. A refusal is not an error: it is left in session->refusal. */
static struct skid_error *open_at(struct session *session, size_t first, size_t count, pid_t thread, int cpu)
{
	struct skid_capture *capture = session->capture;
	int cgroup = session->cgroups.count ? session->cgroups.items[first] : -1;
	struct skid_site site = { cgroup < 0 ? thread : cgroup, cpu, -1, cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP };
	for (size_t i = first; i < first + count; i++) {
		struct skid_event *event = session->opener.list->events.items[i];
		bool *settled = &session->settled.items[i];
		if (event->tool || event->refusal)
			continue;
		if (!SKID_VEC_RESERVE(&capture->descriptors, 1))
			return skid_error_nomem();
		int fd = (*settled ? skid_open_exactly : skid_open_with_fallbacks)(&session->opener, event, &site);
		if (fd < 0) {
			session->refusal =
				(struct skid_refusal){ .event = event,
						       .errnum = -fd,
						       .cpu = cpu,
						       .thread = thread,
						       .attached = thread > 0 && !capture->starts_on_exec,
						       .grouped = site.group_fd >= 0,
						       .kernel_attr_size = session->opener.kernel_attr_size };
			return NULL;
		}
		*settled = true;
		capture->kernel_excluded |= event->kernel_excluded && !event->side_band;
		site.group_fd = site.group_fd < 0 ? fd : site.group_fd;
		struct skid_descriptor *descriptor = &capture->descriptors.items[capture->descriptors.count++];
		*descriptor = (struct skid_descriptor){ event, cpu, thread, fd, 0 };
		SKID_TRY(finish_descriptor(session, descriptor));
	}
	return NULL;
}

static struct skid_error *open_on_thread(struct session *session, size_t first, size_t count,
					 const struct layout *layout, pid_t thread)
{
	if (layout->any_cpu)
		return open_at(session, first, count, thread, -1);
	SKID_CPUS_EACH(cpu, &layout->cpus) {
		if (!session->refusal.errnum)
			SKID_TRY(open_at(session, first, count, thread, cpu));
	}
	return NULL;
}

static struct skid_error *open_everywhere(struct session *session, size_t first, size_t count)
{
	struct skid_capture *capture = session->capture;
	struct skid_event **members = &session->opener.list->events.items[first];
	struct layout layout = lay_out(session, members, count);
	bool leads = true;
	for (size_t i = 0; i < count; i++) {
		choose_start(session, members[i], leads, layout.every_task, session->settled.items[first + i]);
		leads &= members[i]->tool || members[i]->refusal;
	}
	session->refusal = (struct skid_refusal){ 0 };
	if (layout.every_task)
		return open_on_thread(session, first, count, &layout, -1);

	size_t start = capture->descriptors.count;
	struct skid_refusal passed_over = { 0 };
	SKID_VEC_EACH(thread, &capture->threads.ids) {
		size_t before = capture->descriptors.count;
		SKID_TRY(open_on_thread(session, first, count, &layout, thread->tid));
		int errnum = session->refusal.errnum;
		/* Some of a user's tasks, such as ssh-agent, forbid tracing. */
		bool denied = errnum == EACCES && session->options->target->user;
		if (errnum && errnum != ESRCH && !denied)
			return NULL;
		if (errnum) {
			session->denied_threads += denied && !first;
			passed_over = session->refusal;
			session->refusal.errnum = 0;
			close_from(capture, before);
		}
	}
	if (capture->descriptors.count == start)
		session->refusal = passed_over;
	return NULL;
}

static void split_group(struct skid_event_list *list, struct skid_event **members, size_t count)
{
	if (!members[0]->implicit)
		skid_notes_add(
			&list->notes,
			skid_error_new("the weak group of %s does not fit, so its events run apart", members[0]->name));
	/* What follows `slots` directly may be unable to run without it. */
	size_t kept = 1;
	while (members[0]->attr.config == 0x400 && kept < count && (members[kept]->attr.config & ~0x700ULL) == 0x8000)
		kept++;
	for (size_t i = 0; i < count; i++) {
		members[i]->weak_group = false;
		members[i]->leader = i < kept ? members[0] : members[i];
	}
}

/* Failures of the target or of resources, which no other event would escape. */
static bool stops_everything(const struct skid_refusal *refusal)
{
	int errnum = refusal->errnum;
	return errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM || errnum == ESRCH;
}

/* Opens the group at *@index, and steps past it unless it must be tried again in another shape. */
static struct skid_error *open_group(struct session *session, size_t *index)
{
	struct skid_event_list *list = session->opener.list;
	struct skid_event **members = &list->events.items[*index];
	size_t count = skid_event_list_group_size(list, *index), start = session->capture->descriptors.count;
	SKID_TRY(open_everywhere(session, *index, count));
	struct skid_refusal *refusal = &session->refusal;
	if (!refusal->errnum) {
		*index += count;
		return NULL;
	}
	close_from(session->capture, start);
	if (refusal->grouped && members[0]->weak_group && !stops_everything(refusal)) {
		split_group(list, members, count);
		return NULL;
	}
	size_t cpus = refusal->cpu < 0 ? 1 : skid_cpus_count(&session->capture->cpus);
	refusal->descriptors_needed = list->events.count * cpus * SKID_MAX(session->capture->threads.ids.count, 1);
	struct skid_error *err = skid_refusal_explain(list, refusal);
	if (!session->options->keep_going || stops_everything(refusal))
		return err;
	while (*members != refusal->event)
		members++;
	(*members)->refusal = err;
	return NULL;
}

static struct skid_error *open_groups(struct session *session)
{
	close_from(session->capture, 0);
	session->denied_threads = 0;
	for (size_t index = 0; index < session->opener.list->events.count;)
		SKID_TRY(open_group(session, &index));
	return NULL;
}

/*
 * A thread that starts while its process is being attached to may or may not have inherited the events. Opening them
 * again could count it twice, so the whole attachment starts over until the set of threads holds still.
 */
static struct skid_error *attach(struct session *session)
{
	struct skid_capture *capture = session->capture;
	const struct skid_target *target = session->options->target;
	SKID_AUTO(skid_thread_ids) struct skid_thread_ids now = { 0 };
	size_t newcomers = 0;
	for (int round = 0; round < ATTACH_ROUNDS && (!round || newcomers); round++) {
		SKID_TRY(skid_target_threads(capture->host, target, &capture->threads));
		SKID_TRY(open_groups(session));
		SKID_AUTO(skid_error) struct skid_error *gone = skid_target_threads(capture->host, target, &now);
		newcomers = 0;
		SKID_VEC_EACH(thread, &now.ids)
			newcomers +=
				!gone && !target->no_inherit && !skid_thread_ids_find(&capture->threads, thread->tid);
	}
	struct skid_notes *notes = &session->opener.list->notes;
	if (newcomers)
		skid_notes_add(notes, skid_error_new("%zu thread%s started during the attachment, and may be left out",
						     newcomers, newcomers > 1 ? "s" : ""));
	if (session->denied_threads)
		skid_notes_add(notes, skid_error_new("%zu of the user's threads forbid tracing, and are left out",
						     session->denied_threads));
	return NULL;
}

static struct skid_error *check_event(struct session *session, struct skid_event *event)
{
	struct skid_event_list *list = session->opener.list;
	bool sampling = session->options->sampling;
	const char *cause = event->unavailable;
	if (sampling && event->tool)
		cause = event->persistent ? "only 'skid record' and 'skid stat' attach to a persistent event"
					  : "skid stat computes it; it is no kernel event, and has no samples";
	if (cause)
		return skid_error_cause(skid_error_new("cannot open event '%s'", event->name), "%s", cause);
	if (event->attr.flags & SKID_ATTR_EXCLUDE_KERNEL && !event->kernel_excluded && skid_event_needs_kernel(event))
		skid_notes_add(
			&list->notes,
			skid_error_hint(skid_error_new("%s excludes the kernel, where alone it fires", event->name),
					"drop the u"));
	if (event->pmu && event->pmu->uncore && !session->capture->system_wide)
		skid_notes_add(&list->notes, skid_error_new("%s counts for the whole machine, not only for the target",
							    event->logical_name));
	return SKID_VEC_PUSH(&session->settled, false) ? NULL : skid_error_nomem();
}

struct skid_error *skid_capture_open(struct skid_event_list *list, const struct skid_capture_options *options,
				     struct skid_capture **out)
{
	const struct skid_target *target = options->target;
	SKID_TRY(skid_target_check(target));
	SKID_AUTO(skid_capture) struct skid_capture *capture = calloc(1, sizeof(*capture));
	if (!capture)
		return skid_error_nomem();
	capture->host = list->host;
	capture->system_wide = skid_target_system_wide(target);
	capture->starts_on_exec = !capture->system_wide && !skid_target_attaches(target);
	SKID_AUTO(session)
	struct session session = { .opener = { .list = list, .sampling = options->sampling }, options, capture };
	SKID_TRY(skid_cpus_online(list->host, &session.online));
	SKID_TRY(skid_target_cpus(list->host, target, &capture->cpus));
	SKID_VEC_EACH(event, &list->events)
		SKID_TRY(check_event(&session, *event));
	if (target->cgroups)
		SKID_TRY(open_cgroups(&session));
	struct skid_thread_id workload = { options->workload, options->workload };
	if (capture->starts_on_exec && !SKID_VEC_PUSH(&capture->threads.ids, workload))
		return skid_error_nomem();
	SKID_TRY(skid_target_attaches(target) ? attach(&session) : open_groups(&session));
	*out = SKID_TAKE(capture);
	return NULL;
}

static struct skid_error *switch_events(struct skid_capture *capture, enum skid_capture_part part, bool on)
{
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		const struct skid_event *event = descriptor->event;
		/* Members are never disabled: they run when their leader does. */
		unsigned parts = event->side_band
					 ? SKID_CAPTURE_SIDE_BAND
					 : SKID_CAPTURE_MEASURED | (event->internal ? SKID_CAPTURE_INTERNAL : 0);
		if (!(event->attr.flags & SKID_ATTR_DISABLED) || !(part & parts))
			continue;
		if (part & SKID_CAPTURE_UNLESS_ON_EXEC && event->attr.flags & SKID_ATTR_ENABLE_ON_EXEC)
			continue;
		int result = capture->host->kernel->ioctl(capture->host, descriptor->fd,
							  on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		if (result < 0)
			return skid_error_os(-result, "cannot %s event '%s'", on ? "start" : "stop", event->name);
	}
	return NULL;
}

struct skid_error *skid_capture_enable(struct skid_capture *capture, enum skid_capture_part part)
{
	return switch_events(capture, part, true);
}

struct skid_error *skid_capture_disable(struct skid_capture *capture, enum skid_capture_part part)
{
	return switch_events(capture, part, false);
}

bool skid_capture_target_gone(const struct skid_capture *capture, const struct skid_target *target)
{
	SKID_VEC_EACH(thread, &capture->threads.ids) {
		if (skid_thread_lives(capture->host, *thread))
			return false;
		/* A process outlives its first thread while another runs. */
		SKID_AUTO(skid_listing) struct skid_listing tasks = { 0 };
		if (thread->pid == thread->tid && (target->pids || target->user) &&
		    !skid_host_list(capture->host, SKID_PROCFS, true, &tasks, "%d/task", thread->pid) &&
		    tasks.names.count > 1)
			return false;
	}
	return skid_target_attaches(target);
}
