#include "cli/progress.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

enum {
	FIRST_DELAY_MS = 500,
	REDRAW_MS = 100,
	BAR_WIDTH = 24,
};

static uint64_t next_draw_ms;
static int drawn_width;

bool cli_progress_wanted(bool streams)
{
	/* A pipe may lead to a pager on the same terminal. */
	struct stat out;
	bool output_is_seen = isatty(STDOUT_FILENO) || fstat(STDOUT_FILENO, &out) || S_ISFIFO(out.st_mode);
	return isatty(STDERR_FILENO) && !(streams && output_is_seen);
}

void cli_progress_clear(void)
{
	if (drawn_width > 0)
		fprintf(stderr, "\r%*s\r", drawn_width, "");
	drawn_width = 0;
}

void cli_progress_end(void)
{
	cli_progress_clear();
	next_draw_ms = UINT64_MAX;
}

void cli_progress_show(uint64_t done, uint64_t total)
{
	if (done >= total) {
		cli_progress_clear();
		return;
	}
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
	if (!next_draw_ms)
		next_draw_ms = now_ms + FIRST_DELAY_MS;
	if (now_ms < next_draw_ms)
		return;
	next_draw_ms = now_ms + REDRAW_MS;

	double share = (double)done / (double)total;
	char bar[BAR_WIDTH + 1] = { 0 };
	memset(bar, '#', (size_t)(share * BAR_WIDTH));
	drawn_width = fprintf(stderr, "\rreading [%-*s] %2d%% of %.0f MB", BAR_WIDTH, bar, (int)(share * 100),
			      (double)total / 1e6);
}
