#include "persist/plan.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "perfdata/tracing.h"
#include "persist/filter.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU

enum {
	DEFAULT_FREQUENCY = 99,
	DEFAULT_SIZE = 4 << 20,
	SMALLEST_SIZE = 16 << 10, /* The largest record fits. */
	LARGEST_SIZE = 512 << 20, /* The verifier allows no larger offsets. */
	FEWEST_FILES = 512,
	MOST_FILES = 8192,
	RING_BYTES_A_FILE = 8192,
};

struct skid_error *skid_persist_size_parse(const char *text, uint64_t *out)
{
	static const char *const units[][3] = {
		{ "", "b", "b" }, { "k", "kb", "kib" }, { "m", "mb", "mib" }, { "g", "gb", "gib" }
	};
	char *unit;
	double bytes = strtod(text, &unit);
	unit += strspn(unit, " \t");
	size_t power = 0;
	while (power < SKID_COUNT(units) && strcasecmp(unit, units[power][0]) != 0 &&
	       strcasecmp(unit, units[power][1]) != 0 && strcasecmp(unit, units[power][2]) != 0)
		power++;
	if (power == SKID_COUNT(units) || !(bytes > 0))
		return skid_error_hint(skid_error_new("'%s' is not a size", text), "write 65536, 512K or 64M");
	bytes *= 1 << 10 * power;
	if (bytes > LARGEST_SIZE)
		return skid_error_new("a ring may have at most %d MB", LARGEST_SIZE >> 20);
	for (*out = SMALLEST_SIZE; (double)*out < bytes;)
		*out *= 2;
	return NULL;
}

void skid_persist_plan_cleanup(struct skid_persist_plan *plan)
{
	free(plan->shapes);
	free(plan->setup_of_event);
	SKID_VEC_FREE(&plan->setups);
}

static const char *obstacle(const struct skid_event *event)
{
	const uint64_t modes = SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL;
	if (event->tool)
		return event->tool == SKID_TOOL_PERSISTENT ? "it is persistent already" : "it has no samples";
	if (event->probe)
		return "an entry takes tracepoints and sampling events, and no probes";
	if (event->sample_read || event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		return "an entry holds neither counter values nor branch records";
	if (event->call_graph && strcmp(event->call_graph, "fp") != 0 && strcmp(event->call_graph, "no") != 0)
		return "an entry's stacks come from frame pointers: use call-graph=fp";
	if (strlen(event->name) >= sizeof(((struct skid_persist_event *)NULL)->name))
		return "its name is too long; shorten it with the term name=";
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	if (!event->tracepoint)
		return "a tracepoint must be given by name";
	if (event->attr.flags & (modes | SKID_ATTR_FREQ) || event->cpus)
		return "a tracepoint takes no frequency, mode or CPU here; use -c and --filter";
	return NULL;
}

static struct skid_error *check(struct skid_event_list *list, const struct skid_persist_options *options)
{
	SKID_TRY(skid_target_check(&options->target));
	if (options->frequency && options->period)
		return skid_error_new("a frequency (-F) and a period (-c) cannot both apply");
	if (options->target.cgroups && strchr(options->target.cgroups, ','))
		return skid_error_hint(skid_error_new("an entry takes one cgroup"), "add an entry for each");
	if (list->events.count > SKID_PERSIST_MAX_EVENTS)
		return skid_error_new("an entry may have at most %d events", SKID_PERSIST_MAX_EVENTS);
	bool samples = false;
	SKID_VEC_EACH(event, &list->events) {
		if (obstacle(*event))
			return skid_error_cause(skid_error_new("cannot keep event '%s'", (*event)->name), "%s",
						obstacle(*event));
		samples |= !(*event)->tracepoint;
	}
	if (options->frequency && !samples)
		return skid_error_hint(skid_error_new("a tracepoint has no frequency"),
				       "leave out -F to keep every hit, or keep one in N with -c N");
	uint64_t highest = skid_host_sysctl(list->host, "perf_event_max_sample_rate", 100000);
	if (options->frequency > highest)
		return skid_error_cause(skid_error_new("cannot sample at %" PRIu64 " Hz", options->frequency),
					"kernel.perf_event_max_sample_rate is %" PRIu64, highest);
	return NULL;
}

static struct skid_error *fill_common(struct skid_host *host, const struct skid_persist_options *options,
				      struct skid_persist_setup *setup)
{
	if (getrandom(&setup->secret, sizeof(setup->secret), GRND_INSECURE) < 0)
		return skid_error_os(errno, "cannot get a random number");
	struct stat status = { .st_ino = INITIAL_PID_NAMESPACE };
	stat("/proc/self/ns/pid", &status);
	setup->pid_namespace = status.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)status.st_ino;
	setup->ring_mask = (uint32_t)((options->size ?: DEFAULT_SIZE) / sizeof(uint64_t) - 1);
	setup->page_size = (uint32_t)getpagesize();
	setup->members_only = options->target.pids != NULL;
	return options->target.cgroups ? skid_cgroup_id(host, options->target.cgroups, &setup->cgroup) : NULL;
}

static bool is_system_call(const struct skid_event *event)
{
	return event->tracepoint && skid_starts_with(event->tracepoint, "syscalls/");
}

static uint8_t stacks_of(const struct skid_event *event, const struct skid_persist_options *options)
{
	if (event->call_graph ? !strcmp(event->call_graph, "no") : !options->stacks)
		return 0;
	return (event->attr.flags & SKID_ATTR_EXCLUDE_CALLCHAIN_KERNEL ? 0 : SKID_PERSIST_KERNEL_STACK) |
	       (event->attr.flags & SKID_ATTR_EXCLUDE_CALLCHAIN_USER ? 0 : SKID_PERSIST_USER_STACK);
}

/* A tracepoint's ip is in the kernel, unless it is a system call's. */
static uint32_t file_slots_for(const struct skid_event_list *list, const struct skid_persist_options *options)
{
	uint64_t slots =
		SKID_MIN(SKID_MAX((options->size ?: DEFAULT_SIZE) / RING_BYTES_A_FILE, FEWEST_FILES), MOST_FILES);
	SKID_VEC_EACH(event, &list->events) {
		if (!(*event)->tracepoint || is_system_call(*event) || stacks_of(*event, options))
			return (uint32_t)slots;
	}
	return 0;
}

/* Newer kernels add a field __NAME_val for what argument NAME points to. It is text, but for the data of a write. */
static uint16_t text_argument(const struct skid_trace_format *format, const struct skid_trace_field *field)
{
	char name[64];
	if (!skid_starts_with(field->name, "__") || !skid_ends_with(field->name, "_val"))
		return 0;
	snprintf(name, sizeof(name), "%.*s", (int)(strlen(field->name) - strlen("___val")), field->name + 2);
	const struct skid_trace_field *argument = skid_trace_field_named(format, name);
	return argument && strcmp(name, "buf") != 0 ? (uint16_t)argument->offset : 0;
}

static struct skid_error *fill_shape(const struct skid_event *event, const struct skid_trace_format *format,
				     struct skid_persist_shape *shape)
{
	*shape = (struct skid_persist_shape){ .period = event->attr.sample_period,
					      .id = (uint16_t)event->attr.config,
					      .is_system_call = is_system_call(event) };
	for (size_t i = 0; format && i < format->field_count; i++) {
		const struct skid_trace_field *field = &format->fields[i];
		shape->fixed_size = (uint16_t)SKID_MAX(shape->fixed_size, field->offset + field->size);
		if (field->dynamic && shape->dynamic_count == SKID_PERSIST_MAX_DYNAMIC)
			return skid_error_new("'%s' has over %d fields of varying size", event->name,
					      SKID_PERSIST_MAX_DYNAMIC);
		if (field->dynamic)
			shape->dynamic[shape->dynamic_count++] =
				(struct skid_persist_dynamic){ (uint16_t)field->offset,
							       shape->is_system_call ? text_argument(format, field) : 0,
							       skid_persist_place_of(field) };
	}
	return shape->fixed_size ? NULL : skid_error_new("cannot understand the format of '%s'", event->name);
}

static struct skid_error *plan_tracepoint(struct skid_event_list *list, const struct skid_event *event,
					  struct skid_persist_shape *shape, struct skid_persist_setup *setup)
{
	SKID_AUTO(skid_header) struct skid_header header = { 0 };
	const char *path = event->tracepoint;
	SKID_TRY(skid_tracing_describe(&header, list->host, &(skid_strings){ &path, 1, 1 }));
	const struct skid_recorded_event *described = skid_header_add_event(&header, &event->attr, event->name);
	SKID_AUTO(skid_tracepoints) struct skid_tracepoints *formats = skid_tracepoints_new(&header);
	if (!described || !formats)
		return skid_error_nomem();
	const struct skid_trace_format *format = skid_tracepoints_format(formats, described);
	SKID_TRY(fill_shape(event, format, shape));
	return event->filter ? skid_persist_filter_compile(list->host, event, format, setup) : NULL;
}

static void choose_rate(struct skid_event_list *list, struct skid_event *event,
			const struct skid_persist_options *options)
{
	struct skid_attr rate = { .sample_period = options->period };
	if (!options->period && !event->tracepoint && (options->frequency || !event->attr.sample_period))
		rate = (struct skid_attr){ .sample_period = options->frequency ?: DEFAULT_FREQUENCY,
					   .flags = SKID_ATTR_FREQ };
	skid_event_add_defaults(list, event, &rate, "the sampling rate of `persist`");
}

static struct skid_error *plan_sampling(struct skid_event_list *list, struct skid_event *event,
					const struct skid_persist_options *options, struct skid_persist_setup *setup)
{
	setup->with_data = options->data;
	SKID_TRY(event->filter ? skid_persist_filter_compile(list->host, event, NULL, setup) : NULL);
	struct skid_attr fields = { 0 };
	if (setup->with_data)
		fields.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
	/* The kernel lets a program ask for the stack of a precise event only if it has taken that itself. */
	if (skid_event_precision(event) || event->highest_precision)
		fields.sample_type |= PERF_SAMPLE_CALLCHAIN;
	skid_event_add_defaults(list, event, &fields, "`persist` needs it");
	return NULL;
}

static struct skid_error *plan_event(struct skid_event_list *list, const struct skid_persist_options *options,
				     struct skid_persist_plan *plan, uint32_t index)
{
	struct skid_event *event = list->events.items[index];
	if (!SKID_VEC_PUSH(&plan->setups, plan->common))
		return skid_error_nomem();
	struct skid_persist_setup *setup = &plan->setups.items[plan->setups.count - 1];
	setup->stacks = stacks_of(event, options);
	setup->event = event->tracepoint ? UINT32_MAX : index;
	choose_rate(list, event, options);
	SKID_TRY(event->tracepoint ? plan_tracepoint(list, event, &plan->shapes[index], setup)
				   : plan_sampling(list, event, options, setup));
	event->filter = NULL;
	uint32_t twin = 0;
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): all are copies of one zeroed struct.
	while (memcmp(&plan->setups.items[twin], setup, sizeof(*setup)) != 0)
		twin++;
	plan->setup_of_event[index] = twin;
	plan->setups.count -= &plan->setups.items[twin] != setup;
	if (plan->setups.count > SKID_PERSIST_MAX_PROGRAMS)
		return skid_error_hint(
			skid_error_new("an entry may have at most %d sampling events and distinct filters",
				       SKID_PERSIST_MAX_PROGRAMS),
			"spread them over several entries");
	return NULL;
}

struct skid_error *skid_persist_plan(struct skid_event_list *list, const struct skid_persist_options *options,
				     struct skid_persist_plan *plan)
{
	SKID_TRY(list->events.count ? NULL : skid_event_list_add_implicit(list, "cycles"));
	SKID_TRY(check(list, options));
	SKID_TRY(fill_common(list->host, options, &plan->common));
	plan->common.file_slots = file_slots_for(list, options);
	plan->shapes = calloc(list->events.count, sizeof(*plan->shapes));
	plan->setup_of_event = calloc(list->events.count, sizeof(*plan->setup_of_event));
	if (!plan->shapes || !plan->setup_of_event)
		return skid_error_nomem();
	for (uint32_t i = 0; i < list->events.count; i++)
		SKID_TRY(plan_event(list, options, plan, i));
	return NULL;
}

struct skid_attr skid_persist_file_attr(const struct skid_event *event, const struct skid_persist_setup *setup)
{
	struct skid_attr attr = event->attr;
	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			   PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	attr.sample_type |= event->tracepoint ? PERF_SAMPLE_RAW : 0;
	attr.sample_type |= setup->stacks ? PERF_SAMPLE_CALLCHAIN : 0;
	attr.sample_type |= setup->with_data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC : 0;
	attr.flags = (attr.flags & ~SKID_ATTR_ENABLE_ON_EXEC) | SKID_ATTR_SAMPLE_ID_ALL | SKID_ATTR_USE_CLOCKID;
	attr.clockid = CLOCK_MONOTONIC;
	attr.size = skid_attr_smallest_size(&attr);
	return attr;
}
