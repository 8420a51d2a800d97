/* terminal.h: what standard output can show. */
#pragma once

#include <langinfo.h>
#include <locale.h>

#include "base/base.h"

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
