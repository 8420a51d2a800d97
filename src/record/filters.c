#include "record/filters.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/workers.h"
#include "bpf/kernel_filter.h"

#define OWNER_FIELDS (1U << SKID_INPUT_UID | 1U << SKID_INPUT_GID)

enum {
	REMEMBERED_OWNERS = 1 << 14
};

struct event_filter {
	struct skid_filter *filter; /* NULL for an event with none. */
	struct skid_filter_code code;
	struct skid_kernel_filter *in_kernel;
	bool is_attached; /* To every descriptor. */
	struct skid_filter_tally *tallies; /* One a worker. */
};

struct owner {
	uint32_t tid, uid, gid;
	uint64_t round;
};

struct skid_record_filters {
	struct skid_event_list *list;
	unsigned threads;
	bool needs_owners, privileged;
	pthread_mutex_t owner_lock; /* Guards the next two. */
	struct owner owners[REMEMBERED_OWNERS];
	uint64_t unknown_owners;
	size_t count;
	struct event_filter events[];
};

void skid_record_filters_free(struct skid_record_filters *filters)
{
	for (size_t i = 0; filters && i < filters->count; i++) {
		skid_filter_free(filters->events[i].filter);
		skid_kernel_filter_free(filters->events[i].in_kernel);
		free(filters->events[i].tallies);
	}
	free(filters);
}

SKID_DEFINE_AUTO(skid_record_filters);

static struct skid_error *resolve_name(struct skid_host *host, struct skid_filter *filter, size_t index)
{
	const struct skid_filter_source *source = &filter->sources[index];
	if (source->term->kind != SKID_TERM_CGROUP) {
		struct skid_error *err = skid_error_new("%s is not known when a sample is taken", source->term->name);
		skid_error_hint(err, "record without it, and give that part to --filter of report or script");
		return skid_filter_point(filter, source->word, err);
	}
	uint64_t id = 0;
	struct skid_error *err = skid_cgroup_id(host, source->name, &id);
	if (err)
		return skid_filter_point(filter, source->operand, err);
	skid_filter_set_cgroup(filter, index, id);
	return NULL;
}

static struct skid_error *prepare(struct skid_record_filters *filters, struct skid_event *event,
				  struct event_filter *out)
{
	SKID_TRY(skid_filter_parse(event->filter, &out->filter));
	for (size_t i = 0; i < out->filter->code.count; i++) {
		if (out->filter->sources[i].name)
			SKID_TRY(resolve_name(filters->list->host, out->filter, i));
	}
	skid_event_add_defaults(filters->list, event, &(struct skid_attr){ .sample_type = out->filter->needs },
				"the filter needs it");
	out->tallies = calloc(filters->threads, sizeof(*out->tallies));
	return out->tallies ? NULL : skid_error_nomem();
}

struct skid_error *skid_record_filters_new(struct skid_event_list *list, unsigned threads,
					   struct skid_record_filters **out)
{
	SKID_AUTO(skid_record_filters) struct skid_record_filters *filters = NULL;
	for (size_t i = 0; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		if (!event->filter || (event->tracepoint && !event->probe))
			continue;
		if (!filters) {
			filters = calloc(1, sizeof(*filters) + list->events.count * sizeof(*filters->events));
			if (!filters)
				return skid_error_nomem();
			filters->list = list;
			filters->threads = threads;
			filters->privileged = skid_host_privileged(list->host);
			filters->count = list->events.count;
			pthread_mutex_init(&filters->owner_lock, NULL);
		}
		SKID_TRY(prepare(filters, event, &filters->events[i]));
	}
	*out = SKID_TAKE(filters);
	return NULL;
}

static struct skid_error *attach_one(const struct skid_capture *capture, const struct skid_event *event,
				     struct event_filter *filter)
{
	/* Programs on a probe belong to the probe as a whole, and would hide its hits from its other users. */
	if (event->probe)
		return skid_error_cause(skid_error_new("not attached"),
					"the kernel cannot filter a probe for one user alone");
	SKID_TRY(skid_kernel_filter_load(&filter->code, &filter->in_kernel));
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		if (descriptor->event != event)
			continue;
		int result = capture->host->kernel->ioctl(capture->host, descriptor->fd, PERF_EVENT_IOC_SET_BPF,
							  skid_kernel_filter_fd(filter->in_kernel));
		if (result < 0)
			return skid_error_os(-result, "not attached");
	}
	return NULL;
}

void skid_record_filters_attach(struct skid_record_filters *filters, const struct skid_capture *capture)
{
	for (size_t i = 0; i < filters->count; i++) {
		const struct skid_event *event = filters->list->events.items[i];
		struct event_filter *filter = &filters->events[i];
		if (!filter->filter)
			continue;
		skid_filter_bind(filter->filter, &event->attr, &filter->code);
		SKID_AUTO(skid_error) struct skid_error *refusal = attach_one(capture, event, filter);
		if (!refusal) {
			filter->is_attached = true;
			continue;
		}
		bool needs_owners = filter->code.fields & OWNER_FIELDS;
		filters->needs_owners |= needs_owners;
		struct skid_error *note = skid_error_new(
			"filtering in the recorder, not in the kernel, so dropped samples still cost their copy%s",
			needs_owners ? "; uid and gid are read from /proc just after each sample" : "");
		skid_notes_add(&filters->list->notes,
			       skid_error_cause(note, "%s", refusal->cause ? refusal->cause : refusal->message));
	}
}

static bool read_id(const char *status, const char *label, uint32_t *out)
{
	const char *line = strstr(status, label);
	if (line)
		*out = (uint32_t)strtoul(line + strlen(label), NULL, 10);
	return line;
}

/* The real user and group, as BPF sees them. A thread that has gone keeps the last that were read. */
static bool find_owner(struct skid_record_filters *filters, uint32_t tid, uint64_t round, struct owner *out)
{
	if (!filters->privileged || !tid) {
		/* Without privilege, the kernel lets us watch only threads that are wholly ours. */
		*out = tid ? (struct owner){ .uid = getuid(), .gid = getgid() } : (struct owner){ 0 };
		return true;
	}
	SKID_LOCKED(&filters->owner_lock);
	struct owner *known = &filters->owners[tid % REMEMBERED_OWNERS], now = { .tid = tid, .round = round };
	if (known->tid != tid || known->round != round) {
		SKID_AUTO(skid_buf) struct skid_buf status = { 0 };
		skid_host_read(filters->list->host, SKID_PROCFS, &status, "%u/status", tid);
		if (read_id(skid_buf_string(&status), "\nUid:", &now.uid) && read_id(status.data, "\nGid:", &now.gid))
			*known = now;
		else if (known->tid == tid)
			known->round = round;
	}
	*out = *known;
	return known->tid == tid;
}

void skid_record_filters_see_task(struct skid_record_filters *filters, const struct skid_task *task, uint64_t round)
{
	struct owner owner;
	if (filters->needs_owners)
		find_owner(filters, task->tid, round, &owner);
}

bool skid_record_filters_keep(struct skid_record_filters *filters, unsigned worker, const struct skid_hit *hit,
			      uint64_t round)
{
	struct event_filter *filter = hit->event->index < filters->count ? &filters->events[hit->event->index] : NULL;
	if (!filter || !filter->filter)
		return true;
	uint64_t fields[SKID_INPUT_COUNT];
	skid_filter_fields_of(&hit->sample, fields);
	if (filter->code.fields & OWNER_FIELDS) {
		struct owner owner;
		if (filter->is_attached)
			return true; /* The kernel knew better than /proc can. */
		if (!find_owner(filters, hit->sample.tid, round, &owner)) {
			SKID_LOCKED(&filters->owner_lock);
			filters->unknown_owners++;
			return true;
		}
		fields[SKID_INPUT_UID] = owner.uid;
		fields[SKID_INPUT_GID] = owner.gid;
	}
	return skid_filter_evaluate(&filter->code, fields, &filter->tallies[worker]);
}

struct skid_error *skid_record_filters_finish(struct skid_record_filters *filters, size_t index,
					      struct skid_account *account)
{
	const struct event_filter *filter = index < filters->count ? &filters->events[index] : NULL;
	if (!filter || !filter->filter)
		return NULL;
	struct skid_filter_tally in_kernel = { 0 }, in_recorder = { 0 };
	if (filter->in_kernel)
		SKID_TRY(skid_kernel_filter_tally(filter->in_kernel, &in_kernel));
	for (unsigned worker = 0; worker < filters->threads; worker++)
		skid_filter_tally_add(&in_recorder, &filter->tallies[worker]);
	account->filters++;
	account->filtered += in_kernel.filtered + in_recorder.filtered;
	account->filtered_in_kernel += in_kernel.filtered;

	struct skid_notes *notes = &filters->list->notes;
	skid_notes_add(notes, skid_filter_diagnose(filter->filter, filter->is_attached ? &in_kernel : &in_recorder,
						   filters->list->events.items[index]->name));
	if (filters->unknown_owners)
		skid_notes_add(notes, skid_error_new("%" PRIu64 " samples were kept unfiltered: their threads ended "
						     "before their uid and gid could be read",
						     filters->unknown_owners));
	return NULL;
}
