#include "cli/screen.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "cli/palette.h"
#include "cli/terminal.h"

#define LIBRARY "libncursesw.so.6" /* Loaded on first use, or every command would start later. */

/* From term.h, whose macros would take over words such as "lines". */
struct term;
int setupterm(const char *name, int fd, int *status);
struct term *set_curterm(struct term *terminal);
int del_curterm(struct term *terminal);

enum {
	ESCAPE_DELAY_MS = 25,
	SIGNAL_STACK_SIZE = 64 << 10,
};

// clang-format off
#define FUNCTIONS(X) \
	X(newterm) X(delscreen) X(endwin) X(cbreak) X(noecho) X(keypad) X(nodelay) X(curs_set) X(set_escdelay) \
	X(typeahead) X(start_color) X(use_default_colors) X(init_pair) X(tigetnum) X(tigetstr) X(resizeterm) \
	X(getmaxx) X(getmaxy) X(werase) X(wmove) X(wattr_set) X(waddnstr) X(wrefresh) X(clearok) X(wget_wch) \
	X(setupterm) X(set_curterm) X(del_curterm)
// clang-format on

struct cli_screen {
#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
	FUNCTIONS(DECLARE)
	void *library;
	SCREEN *terminal;
	WINDOW *window;
	int colours, signal_fd, poll_fd;
	bool unicode;
	sigset_t mask_before;
};

static const int fatal_signals[] = { SIGHUP, SIGINT,  SIGQUIT, SIGTERM, SIGILL,	 SIGABRT, SIGFPE,  SIGSEGV,
				     SIGBUS, SIGTRAP, SIGSYS,  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE };

/* What a signal handler needs to put the terminal back, since it cannot call ncurses. */
static struct {
	struct sigaction before[NSIG];
	struct termios modes;
	char reset[256];
	volatile sig_atomic_t was_used;
	char stack[SIGNAL_STACK_SIZE];
} rescue;

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
	int errnum = errno;
	rescue.was_used = true;
	SKID_UNUSED ssize_t written = write(STDOUT_FILENO, rescue.reset, strlen(rescue.reset));
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &rescue.modes);
	const struct sigaction *before = &rescue.before[number];
	if (before->sa_handler == SIG_DFL) {
		sigaction(number, before, NULL);
		raise(number);
	} else if (before->sa_flags & SA_SIGINFO) {
		before->sa_sigaction(number, info, context);
	} else {
		before->sa_handler(number);
	}
	errno = errnum;
}

static void do_nothing(SKID_UNUSED int number)
{
}

/* ncurses leaves alone the signals that have handlers. A stop and a change of size are read from a descriptor. */
static int take_signals(struct cli_screen *screen)
{
	stack_t stack;
	if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
		sigaltstack(&(stack_t){ .ss_sp = rescue.stack, .ss_size = sizeof(rescue.stack) }, NULL);
	struct sigaction action = { .sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	for (size_t i = 0; i < SKID_COUNT(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &rescue.before[fatal_signals[i]]);
		if (rescue.before[fatal_signals[i]].sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = do_nothing }, &rescue.before[SIGTSTP]);
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	sigaddset(&signals, SIGWINCH);
	sigprocmask(SIG_BLOCK, &signals, &screen->mask_before);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void give_back_signals(const struct cli_screen *screen)
{
	for (size_t i = 0; i < SKID_COUNT(fatal_signals); i++)
		sigaction(fatal_signals[i], &rescue.before[fatal_signals[i]], NULL);
	sigaction(SIGTSTP, &rescue.before[SIGTSTP], NULL);
	sigprocmask(SIG_SETMASK, &screen->mask_before, NULL);
}

static bool load(struct cli_screen *screen)
{
	screen->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
	bool found = screen->library;
#define LOAD(name) found = found && (screen->name = dlsym(screen->library, #name));
	FUNCTIONS(LOAD)
	return found;
}

static const char *capability(const struct cli_screen *screen, const char *name)
{
	return screen->tigetstr(name) ?: "";
}

bool cli_screen_possible(void)
{
	struct cli_screen screen;
	int status;
	if (!isatty(STDOUT_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp() || !load(&screen) ||
	    screen.setupterm(NULL, STDOUT_FILENO, &status) == ERR)
		return false;
	bool has_cursor = *capability(&screen, "cup");
	screen.del_curterm(screen.set_curterm(NULL));
	return has_cursor;
}

struct skid_error *cli_screen_refusal(void)
{
	struct skid_error *err = skid_error_new("--tui needs a terminal");
	skid_error_cause(err, "input and output must both be one, TERM must name a known type, and " LIBRARY
			      " must be installed");
	return skid_error_hint(err, "leave it out to print text");
}

/* Without the delays, written as $<N>, that old terminals need. */
static void prepare_reset(const struct cli_screen *screen)
{
	static const char *const names[] = { "sgr0", "op", "cnorm", "rmkx", "rmcup" };
	size_t size = 0;
	for (size_t i = 0; i < SKID_COUNT(names); i++) {
		const char *text = capability(screen, names[i]);
		size_t length = strcspn(text, "$");
		if (size + length < sizeof(rescue.reset)) {
			memcpy(rescue.reset + size, text, length);
			size += length;
		}
	}
}

static short pair_of(enum skid_ink ink, bool selected)
{
	return (short)(1 + 2 * ink + selected);
}

static void set_colours(struct cli_screen *screen)
{
	if (!cli_terminal_has_colour() || screen->tigetnum("pairs") <= pair_of(SKID_INK_COUNT - 1, true) ||
	    screen->start_color() == ERR || screen->use_default_colors() == ERR)
		return;
	/* With direct colour, the numbers above 7 would be taken for RGB values. */
	screen->colours = screen->tigetnum("colors") > 256 ? 8 : screen->tigetnum("colors");
	for (int i = 0; i < 2 * SKID_INK_COUNT; i++) {
		struct cli_look look = cli_look_of(i / 2, i % 2, screen->colours);
		screen->init_pair(pair_of(i / 2, i % 2), look.text, look.ground);
	}
}

static void take_size(struct cli_screen *screen)
{
	struct winsize size;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		screen->resizeterm(size.ws_row, size.ws_col);
	screen->clearok(screen->window, true);
}

static struct skid_error *start(struct cli_screen *screen)
{
	screen->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event readable = { .events = EPOLLIN };
	if (screen->signal_fd < 0 || epoll_ctl(screen->poll_fd, EPOLL_CTL_ADD, screen->signal_fd, &readable) ||
	    epoll_ctl(screen->poll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &readable))
		return skid_error_os(errno, "cannot watch the terminal");
	screen->unicode = cli_terminal_has_unicode();
	if (!load(screen) || !(screen->terminal = screen->newterm(NULL, stdout, stdin)))
		return skid_error_new("ncurses cannot open the terminal");
	prepare_reset(screen);
	screen->window = *(WINDOW **)dlsym(screen->library, "stdscr");
	screen->cbreak();
	screen->noecho();
	screen->keypad(screen->window, true);
	screen->nodelay(screen->window, true);
	screen->set_escdelay(ESCAPE_DELAY_MS);
	screen->typeahead(-1);
	screen->curs_set(0);
	set_colours(screen);
	take_size(screen);
	return NULL;
}

struct skid_error *cli_screen_new(struct cli_screen **out)
{
	if (tcgetattr(STDIN_FILENO, &rescue.modes))
		return skid_error_os(errno, "cannot read the terminal's settings");
	SKID_AUTO(cli_screen) struct cli_screen *screen = calloc(1, sizeof(*screen));
	if (!screen)
		return skid_error_nomem();
	screen->signal_fd = take_signals(screen);
	SKID_TRY(start(screen));
	*out = SKID_TAKE(screen);
	return NULL;
}

void cli_screen_free(struct cli_screen *screen)
{
	if (!screen)
		return;
	if (screen->terminal) {
		screen->endwin();
		screen->delscreen(screen->terminal);
	}
	give_back_signals(screen);
	skid_fd_cleanup(&screen->signal_fd);
	skid_fd_cleanup(&screen->poll_fd);
	free(screen);
}

int cli_screen_fd(const struct cli_screen *screen)
{
	return screen->poll_fd;
}

static void stop(struct cli_screen *screen)
{
	struct sigaction own;
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	screen->endwin();
	sigaction(SIGTSTP, &rescue.before[SIGTSTP], &own);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	sigaction(SIGTSTP, &own, NULL);
	screen->wrefresh(screen->window);
}

static void serve_signals(struct cli_screen *screen)
{
	/* An earlier handler has recovered from its signal, after this one gave the terminal back. */
	if (rescue.was_used) {
		rescue.was_used = false;
		screen->endwin();
		screen->wrefresh(screen->window);
	}
	for (struct signalfd_siginfo info; read(screen->signal_fd, &info, sizeof(info)) == sizeof(info);) {
		if (info.ssi_signo == SIGTSTP)
			stop(screen);
		take_size(screen);
	}
}

/* 0 for a key that the browser does not know. */
static uint32_t key_of(wint_t code, bool is_function_key)
{
	static const uint32_t keys[][2] = {
		{ KEY_UP, SKID_KEY_UP },
		{ KEY_DOWN, SKID_KEY_DOWN },
		{ KEY_LEFT, SKID_KEY_LEFT },
		{ KEY_RIGHT, SKID_KEY_RIGHT },
		{ KEY_PPAGE, SKID_KEY_PAGE_UP },
		{ KEY_NPAGE, SKID_KEY_PAGE_DOWN },
		{ KEY_HOME, SKID_KEY_HOME },
		{ KEY_END, SKID_KEY_END },
		{ KEY_BTAB, SKID_KEY_BACK_TAB },
		{ KEY_ENTER, SKID_KEY_ENTER },
		{ KEY_BACKSPACE, SKID_KEY_BACKSPACE },
		{ KEY_F(1), '?' },
	};
	if (!is_function_key)
		return code == '\r' ? SKID_KEY_ENTER : code == '\b' ? SKID_KEY_BACKSPACE : code;
	for (size_t i = 0; i < SKID_COUNT(keys); i++) {
		if (keys[i][0] == code)
			return keys[i][1];
	}
	return 0;
}

static struct skid_error *draw(struct cli_screen *screen, struct skid_browser *browser)
{
	SKID_AUTO(skid_canvas)
	struct skid_canvas canvas = { screen->getmaxx(screen->window), screen->getmaxy(screen->window),
				      .unicode = screen->unicode };
	SKID_TRY(skid_browser_draw(browser, &canvas));
	screen->werase(screen->window);
	SKID_VEC_EACH(run, &canvas.runs) {
		struct cli_look look = cli_look_of(run->ink, run->selected, screen->colours);
		attr_t attributes = (look.bold ? A_BOLD : 0) | (look.dim ? A_DIM : 0) | (look.reverse ? A_REVERSE : 0) |
				    (look.underline ? A_UNDERLINE : 0);
		screen->wattr_set(screen->window, attributes,
				  (short)(screen->colours ? pair_of(run->ink, run->selected) : 0), NULL);
		screen->wmove(screen->window, run->y, run->x);
		screen->waddnstr(screen->window, canvas.text.data + run->start, (int)run->size);
	}
	return NULL;
}

struct skid_error *cli_screen_serve(struct cli_screen *screen, struct skid_browser *browser, enum skid_request *request)
{
	serve_signals(screen);
	struct pollfd input = { .fd = STDIN_FILENO };
	*request = poll(&input, 1, 0) > 0 ? SKID_REQUEST_QUIT : SKID_REQUEST_NONE; /* The terminal has hung up. */
	/* Reading a key also sends what has been drawn. */
	for (bool is_drawn = false; !*request;) {
		if (!is_drawn)
			SKID_TRY(draw(screen, browser));
		wint_t code;
		int kind = screen->wget_wch(screen->window, &code);
		if (kind == ERR)
			break;
		uint32_t key = key_of(code, kind == KEY_CODE_YES);
		is_drawn = !key;
		if (key == '\f')
			take_size(screen);
		else if (key)
			*request = skid_browser_press(browser, key);
	}
	return NULL;
}
