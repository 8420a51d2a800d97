/* screen.h: the terminal, through ncurses. However the process stops or ends, the terminal is put back first. */
#pragma once

#include "browse/browser.h"

/** Whether standard input and output are a terminal that ncurses can draw on, and skid is in its foreground. */
bool cli_screen_possible(void);

/** For when it is not, and the user insists. */
SKID_MUST_USE struct skid_error *cli_screen_refusal(void);

struct cli_screen;

/** Takes over the terminal. Only one may be open, on the main thread. */
SKID_MUST_USE struct skid_error *cli_screen_new(struct cli_screen **out);
void cli_screen_free(struct cli_screen *screen);
SKID_DEFINE_AUTO(cli_screen);

/** Polls readable when cli_screen_serve() has something to do. */
int cli_screen_fd(const struct cli_screen *screen);

/** Gives @browser the keys that have come, up to one that makes a request, and draws it. It never waits. */
SKID_MUST_USE struct skid_error *cli_screen_serve(struct cli_screen *screen, struct skid_browser *browser,
						  enum skid_request *request);
