/* usage: library_misuse SCENARIO ARGUMENT... Uses libskid wrongly, or in a difficult program. */
#include <execinfo.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "library.h"
#include "spin.h"

#define SESSION(...) (&(struct skid_session_options){ .size = sizeof(struct skid_session_options), __VA_ARGS__ })
#define SAMPLE(...) (&(struct skid_builder_sample){ .size = sizeof(struct skid_builder_sample), __VA_ARGS__ })

static void refuse_sessions(const char *path)
{
	struct skid_session *session = NULL;
	refused(skid_session_start(NULL, NULL, &session), "a path");
	refused(skid_session_start(".", NULL, &session), "");
	refused(skid_session_start(path, SESSION(.frequency = 1, .period = 1), &session), "not both");
	refused(skid_session_start(path, SESSION(.period = UINT64_MAX), &session), "");
	refused(skid_session_start(path, SESSION(.call_graph = "best"), &session), "best");
	refused(skid_session_start(path, SESSION(.events = ""), &session), "");
	refused(skid_session_start(path, SESSION(.filter = "pid == 1"), &session), "needs events");
	refused(skid_session_start(path, SESSION(.events = "cpu-clock", .filter = "pid =="), &session), "");
	refused(skid_session_start(path, SESSION(.command = (const char *[]){ NULL }), &session), "empty");
	refused(skid_session_start(path, SESSION(.pid = -1), &session), "-1");
	refused(skid_session_start(path, SESSION(.pid = INT32_MAX), &session), "2147483647");
	refused(skid_session_start(path, SESSION(.pid = INT32_MAX, .command = (const char *[]){ "true", NULL }),
				   &session),
		"2147483647");
	assert(!session && wait(NULL) < 0);
}

static void refuse_samples(const char *path)
{
	struct skid_builder *builder;
	void *place = (void *)1;
	refused(skid_builder_new(NULL, NULL, &builder), "a path");
	check(skid_builder_new(path, NULL, &builder));
	refused(skid_builder_add(builder, NULL), "frames");
	refused(skid_builder_add(builder, SAMPLE(.frame_count = 1)), "frames");
	refused(skid_builder_add(builder, SAMPLE(.frames = &place, .frame_count = SIZE_MAX)), "frames");
	refused(skid_builder_add(builder, SAMPLE(.frames = &place, .frame_count = 1, .tid = -1)), "negative");
	refused(skid_builder_add(builder, SAMPLE(.frames = &place, .frame_count = 1, .pid = INT32_MAX)), "no process");
	check(skid_builder_finish(builder));
	refused(skid_builder_add(builder, SAMPLE(.frames = &place, .frame_count = 1)), "finished");
	skid_builder_free(builder);
}

static void wrong_arguments(char **words)
{
	struct skid_counters *counters = NULL;
	refused(skid_counters_open(NULL, NULL, &counters), "events");
	refused(skid_counters_open("", NULL, &counters), "");
	refused(skid_counters_open("{cs", NULL, &counters), "");
	refused(skid_counters_open("cs", &(struct skid_counters_options){ sizeof(struct skid_counters_options), -1 },
				   &counters),
		"-1");
	refuse_sessions(words[0]);
	assert(access(words[0], F_OK));
	refuse_samples(words[0]);

	struct skid_file *file = NULL;
	refused(skid_file_open(NULL, NULL, &file), "a path");
	refused(skid_file_open(words[0],
			       &(struct skid_file_options){ sizeof(struct skid_file_options), .filter = "==" }, &file),
		"");
	assert(!counters && !file);
	check(skid_file_open(words[0], &(struct skid_file_options){ sizeof(struct skid_file_options), .threads = ~0U },
			     &file));
	refused(skid_file_each_sample(file, NULL, NULL), "a function");
	skid_file_free(file);

	skid_builder_free(NULL);
	skid_counters_free(NULL);
	skid_error_free(NULL);
	skid_events_free(NULL);
	skid_file_free(NULL);
	skid_session_free(NULL);
}

/* Prints the count of 1,000 page faults. */
static void in_own_locale(char **words)
{
	assert(setlocale(LC_ALL, words[0]));
	struct skid_counters *counters;
	char *memory = fresh(1000);
	check(skid_counters_open(words[1], NULL, &counters));
	check(skid_counters_start(counters));
	touch(memory, 1000);
	check(skid_counters_read(counters));
	printf("%.1f\n", skid_counters_get(counters, 0)->value);
	skid_counters_free(counters);
}

/* What the last sample left, to be looked at when the reading has ended. */
struct kept {
	size_t samples;
	struct skid_file_sample sample;
	const struct skid_file_frame *frame;
};

static bool keep(void *context, const struct skid_file_sample *sample)
{
	struct kept *kept = context;
	*kept = (struct kept){ kept->samples + 1, *sample, sample->frames[0] };
	return true;
}

static size_t samples_in(const char *path)
{
	struct skid_file *file;
	struct kept kept = { 0 };
	check(skid_file_open(path, NULL, &file));
	check(skid_file_each_sample(file, keep, &kept));
	assert(kept.samples && strlen(kept.sample.comm) && strlen(kept.sample.event));
	assert(strlen(kept.frame->binary ?: "?") && strlen(kept.frame->function ?: "?"));
	skid_file_free(file);
	return kept.samples;
}

static void *use_every_handle(void *path)
{
	struct skid_counters *counters;
	check(skid_counters_open("task-clock", NULL, &counters));
	check(skid_counters_start(counters));

	struct skid_session *session;
	const char *command[] = { "perl", "-e", "1 while (times)[0] < 0.05", NULL };
	check(skid_session_start(path, SESSION(.events = "cpu-clock", .filter = "period > 0", .command = command),
				 &session));
	check(skid_session_wait(session));
	check(skid_session_stop(session));
	assert(!skid_session_totals(session)->status && skid_session_totals(session)->samples == samples_in(path));
	skid_session_free(session);

	struct skid_builder *builder;
	void *frames[16];
	size_t count = backtrace(frames, 16);
	check(skid_builder_new(path, NULL, &builder));
	for (int i = 0; i < 5000; i++)
		check(skid_builder_add(builder, SAMPLE(.frames = frames, .frame_count = count)));
	check(skid_builder_finish(builder));
	skid_builder_free(builder);

	check(skid_counters_read(counters));
	assert(skid_counters_get(counters, 0)->value > 0);
	skid_counters_free(counters);
	printf("%zu\n", samples_in(path));
	return NULL;
}

/* A thread for each file. */
static void side_by_side(char **words)
{
	pthread_t threads[8];
	for (size_t i = 0; words[i]; i++)
		pthread_create(&threads[i], NULL, use_every_handle, words[i]);
	for (size_t i = 0; words[i]; i++)
		pthread_join(threads[i], NULL);
}

/* A child that never runs exec holds copies of the events. The session is freed without being stopped. */
static void with_a_child(char **words)
{
	struct skid_session *session;
	check(skid_session_start(words[0], NULL, &session));
	FOR_SECONDS(0.05)
	work(100000);
	for (int fd = STDERR_FILENO + 1; fd < 1000; fd++)
		assert(fcntl(fd, F_GETFD)); /* It is closed, or will be by an exec. */
	pid_t child = fork();
	if (!child) {
		alarm(60);
		pause();
	}
	skid_session_free(session);
	kill(child, SIGKILL);
	printf("%zu\n", samples_in(words[0]));
}

/* Prints the status, which is unknown as the command still runs. */
static void stop_early(char **words)
{
	struct skid_session *session;
	check(skid_session_start(words[0], SESSION(.command = (const char *[]){ "sleep", "60", NULL }), &session));
	check(skid_session_stop(session));
	pid_t command = skid_session_pid(session);
	printf("%d\n", skid_session_totals(session)->status);
	skid_session_free(session);
	int status;
	assert(!kill(command, SIGUSR1) && waitpid(command, &status, 0) == command && WTERMSIG(status) == SIGUSR1);
}

int main(int argc, char **argv)
{
	SCENARIO(wrong_arguments);
	SCENARIO(in_own_locale);
	SCENARIO(side_by_side);
	SCENARIO(with_a_child);
	SCENARIO(stop_early);
	return 2;
}
