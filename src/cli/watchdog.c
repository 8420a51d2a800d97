#include "cli/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/workers.h"
#include "cli/messages.h"

enum {
	PATIENCE_MS = 5000
};

struct cli_watchdog {
	int signal_fd, done_fd;
	pthread_t thread;
};

static void *watch(void *argument)
{
	const struct cli_watchdog *watchdog = argument;
	struct pollfd polled[] = { { .fd = watchdog->done_fd, .events = POLLIN },
				   { .fd = watchdog->signal_fd, .events = POLLIN } };
	poll(polled, SKID_COUNT(polled), -1);
	if (poll(polled, 1, PATIENCE_MS))
		return NULL;
	struct skid_error *err = skid_error_new("gave up on finishing the recording");
	_exit(cli_finish(skid_error_cause(err, "nothing is reading from the pipe")));
}

struct skid_error *cli_watchdog_new(const char *path, int signal_fd, struct cli_watchdog **out)
{
	struct stat file;
	if ((strcmp(path, "-") ? stat(path, &file) : fstat(STDOUT_FILENO, &file)) || !S_ISFIFO(file.st_mode))
		return NULL;
	struct cli_watchdog *watchdog = malloc(sizeof(*watchdog));
	if (!watchdog)
		return skid_error_nomem();
	*watchdog = (struct cli_watchdog){ .signal_fd = signal_fd, .done_fd = eventfd(0, EFD_CLOEXEC) };
	int failure = watchdog->done_fd < 0 ? errno : skid_thread_start(&watchdog->thread, watch, watchdog);
	if (failure) {
		skid_fd_cleanup(&watchdog->done_fd);
		free(watchdog);
		return skid_error_os(failure, "cannot start a thread to watch the pipe");
	}
	*out = watchdog;
	return NULL;
}

void cli_watchdog_free(struct cli_watchdog *watchdog)
{
	if (!watchdog)
		return;
	eventfd_write(watchdog->done_fd, 1);
	pthread_join(watchdog->thread, NULL);
	close(watchdog->done_fd);
	free(watchdog);
}
