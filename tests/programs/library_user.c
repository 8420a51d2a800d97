/* usage: library_user SCENARIO [ARGUMENT...]. Uses libskid as another project would, and prints what it saw. */
#include <dirent.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "library.h"
#include "spin.h"

static void print_notes(const struct skid_error *note)
{
	for (; note; note = skid_error_get_next(note))
		printf("note: %s\n", skid_error_get_message(note));
}

static void parse(char **words)
{
	struct skid_events *events;
	check(skid_events_parse(words[0], &events));
	for (size_t i = 0; i < skid_events_count(events); i++) {
		struct perf_event_attr attr;
		check(skid_events_attr(events, i, &attr, sizeof(attr)));
		printf("%s %u %llu %d\n", skid_events_name(events, i), attr.type, attr.config,
		       (int)attr.exclude_kernel);
		refused(skid_events_attr(events, i, &attr, 8), "needs an attr of");
	}
	assert(!skid_events_name(events, skid_events_count(events)));
	skid_events_free(events);
}

static void *touch_many(void *memory)
{
	touch(memory, 5000);
	return NULL;
}

static void print_count(struct skid_counters *counters)
{
	check(skid_counters_read(counters));
	printf("%.0f\n", skid_counters_get(counters, 0)->value);
}

static void regions(char **words)
{
	struct skid_counters *counters;
	struct skid_counters_options options = { .size = sizeof(options), .pid = words[1] ? getpid() : 0 };
	char *first = fresh(100), *between = fresh(1000), *second = fresh(200), *others = fresh(5000);
	check(skid_counters_open(words[0], &options, &counters));
	check(skid_counters_start(counters));
	touch(first, 100);
	check(skid_counters_stop(counters));
	touch(between, 1000);
	check(skid_counters_start(counters));
	touch(second, 200);
	check(skid_counters_stop(counters));
	print_count(counters);
	print_count(counters);

	pthread_t thread;
	check(skid_counters_start(counters));
	pthread_create(&thread, NULL, touch_many, others);
	pthread_join(thread, NULL);
	print_count(counters);
	skid_counters_free(counters);
}

static void print_totals(struct skid_session *session)
{
	const struct skid_totals *totals = skid_session_totals(session);
	printf("%" PRIu64 " %" PRIu64 " %d\n", totals->samples, totals->complete_stacks, totals->status);
	skid_session_free(session);
}

static void record(char **words)
{
	struct skid_session *session;
	struct skid_session_options options = {
		.size = sizeof(options), .events = words[1], .compression = 1, .command = (const char *const *)words + 2
	};
	check(skid_session_start(words[0], &options, &session));
	assert(!skid_session_totals(session) && skid_session_pid(session) > 0);
	check(skid_session_wait(session));
	print_totals(session);
}

static void record_ignoring_children(char **words)
{
	signal(SIGCHLD, SIG_IGN);
	record(words);
	assert(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

FRAME static void *other_thread(void *unused)
{
	FOR_SECONDS(0.1)
	work(100000);
	return unused;
}

struct process_state {
	void (*handlers[NSIG])(int);
	sigset_t blocked;
	struct rlimit limits[RLIM_NLIMITS];
	long nice, policy, slack, descriptors;
};

static void take_state(struct process_state *state)
{
	memset(state, 0, sizeof(*state));
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = { 0 };
		sigaction(number, NULL, &action);
		state->handlers[number] = action.sa_handler;
	}
	pthread_sigmask(SIG_SETMASK, NULL, &state->blocked);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &state->limits[resource]);
	state->nice = getpriority(PRIO_PROCESS, gettid());
	state->policy = sched_getscheduler(0);
	state->slack = prctl(PR_GET_TIMERSLACK);
	DIR *folder = opendir("/proc/self/fd");
	while (readdir(folder))
		state->descriptors++;
	closedir(folder);
}

static void lower(int resource, rlim_t soft)
{
	struct rlimit limit;
	getrlimit(resource, &limit);
	limit.rlim_cur = soft < limit.rlim_max ? soft : limit.rlim_max;
	setrlimit(resource, &limit);
}

static void record_self(char **words)
{
	lower(RLIMIT_MEMLOCK, 1 << 22);
	lower(RLIMIT_NOFILE, 1000);
	struct process_state before, during, after;
	take_state(&before);
	struct skid_session *session;
	check(skid_session_start(words[0], NULL, &session));
	refused(skid_session_wait(session), "its own end");
	pthread_t thread;
	pthread_create(&thread, NULL, other_thread, NULL);
	pthread_join(thread, NULL);
	take_state(&during);
	check(skid_session_stop(session));
	print_totals(session);
	take_state(&after);
	during.descriptors = before.descriptors;
	assert(!memcmp(&before, &during, sizeof(before)) && !memcmp(&before, &after, sizeof(before)));
}

static void few_descriptors(char **words)
{
	lower(RLIMIT_NOFILE, 16);
	struct skid_counters *counters;
	check(skid_counters_open(words[0], NULL, &counters));
}

static void small_files(char **words)
{
	lower(RLIMIT_FSIZE, 8000);
	record(words);
}

static bool print_sample(void *left, const struct skid_file_sample *sample)
{
	assert(gettid() == getpid());
	printf("%s\t%d\t%" PRIu64 "\t%" PRIu64, sample->comm, sample->tid, sample->time, sample->period);
	for (size_t i = 0; i < sample->frame_count; i++) {
		const struct skid_file_frame *frame = sample->frames[i];
		printf("\t%s%s|%u", frame->function ?: "?", frame->inlined ? "*" : "", frame->line);
	}
	puts(sample->truncated ? "\t[truncated]|0" : "");
	return --*(long *)left;
}

/* FILE THREADS FLAGS MOST [FILTER] */
static void read_file(char **words)
{
	struct skid_file *file;
	struct skid_file_options options = { sizeof(options), .threads = (unsigned)strtoul(words[1], NULL, 0),
					     .flags = (unsigned)strtoul(words[2], NULL, 0), .filter = words[4] };
	long left = strtol(words[3], NULL, 0);
	check(skid_file_open(words[0], &options, &file));
	check(skid_file_each_sample(file, print_sample, &left));
	refused(skid_file_each_sample(file, print_sample, &left), "read already");
	print_notes(skid_file_notes(file));
	skid_file_free(file);
}

/* FILE, then pairs of a library and a function of it. Each is loaded in turn, and gets one sample. */
static void write_plugins(char **words)
{
	struct skid_builder *builder;
	check(skid_builder_new(words[0], NULL, &builder));
	void *place = NULL;
	struct skid_builder_sample sample = { .size = sizeof(sample), .frames = &place, .frame_count = 1 };
	for (words++; *words; words += 2) {
		void *library = dlopen(words[0], RTLD_NOW);
		place = dlsym(library, words[1]);
		skid_builder_refresh(builder);
		check(skid_builder_add(builder, &sample));
		dlclose(library);
	}
	sample.time = 1;
	refused(skid_builder_add(builder, &sample), "follows one at");
	refused(skid_builder_add(builder, &(struct skid_builder_sample){ .size = sizeof(sample) }), "frames, not 0");
	check(skid_builder_finish(builder));
	refused(skid_builder_finish(builder), "finished");
	skid_builder_free(builder);
}

static void sizes(char **words)
{
	struct skid_builder *builder;
	struct {
		struct skid_builder_options known;
		long added;
	} newer = { .known.size = sizeof(newer) };
	check(skid_builder_new(words[0], &newer.known, &builder));
	skid_builder_free(builder);
	newer.added = 1;
	refused(skid_builder_new(words[0], &newer.known, &builder), "lacks");
	struct skid_builder_options older = { offsetof(struct skid_builder_options, compression), .compression = -1 };
	check(skid_builder_new(words[0], &older, &builder));
	skid_builder_free(builder);
	older.size = sizeof(older);
	refused(skid_builder_new(words[0], &older, &builder), "compression -1");
	older.size = 0;
	refused(skid_builder_new(words[0], &older, &builder), "its size as 0");
	puts(skid_version());
}

int main(int argc, char **argv)
{
	SCENARIO(parse);
	SCENARIO(regions);
	SCENARIO(record);
	SCENARIO(record_ignoring_children);
	SCENARIO(record_self);
	SCENARIO(few_descriptors);
	SCENARIO(small_files);
	SCENARIO(read_file);
	SCENARIO(write_plugins);
	SCENARIO(sizes);
	return 2;
}
