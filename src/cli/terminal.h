/* terminal.h: what standard output can show. */
#pragma once

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>

#include "base/text.h"

enum {
	CLI_USUAL_WIDTH = 120,
	CLI_MAX_WIDTH = 4096
};

static inline size_t cli_terminal_width(void)
{
	struct winsize window = { 0 };
	uint64_t width = 0;
	const char *columns = getenv("COLUMNS");
	if (!columns || !skid_parse_u64(columns, &width))
		width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) ? 0 : window.ws_col;
	return SKID_MIN(width ?: CLI_USUAL_WIDTH, (uint64_t)CLI_MAX_WIDTH);
}

static inline bool cli_terminal_has_colour(void)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && terminal && strcmp(terminal, "dumb") != 0;
}

/** Also takes up the user's locale for the widths of characters. */
static inline bool cli_terminal_has_unicode(void)
{
	return setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
}
