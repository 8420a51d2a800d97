#include <strings.h>

#include "analyse/function_match.h"
#include "base/file.h"
#include "base/text.h"
#include "base/workers.h"
#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/messages.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "perfdata/wall.h"
#include "render/annotate.h"

enum {
	USUAL_TOP = 5,
	PAGES_A_THREAD = 64,
	FAINTEST = 20, /* Unless asked, a function this many times colder than the hottest is left out. */
};

struct settings {
	struct cli_input input;
	struct skid_annotation_options annotation;
	struct skid_annotate_style style;
	const char *symbol;
	unsigned top;
	double percent_limit; /* Negative until it is given. */
	bool json, full, source, demangle;
	bool always; /* Set by the flags that ask for what is done anyway. */
};

static struct skid_error *set_syntax(void *field, const char *value)
{
	*(bool *)field = !strcasecmp(value, "intel");
	if (*(bool *)field || !strcasecmp(value, "att"))
		return NULL;
	return skid_error_hint(skid_error_new("there is no syntax '%s'", value), "use att or intel");
}

static struct skid_error *set_percent_type(void *field, const char *value)
{
	static const char *const types[] = { "local-period", "local-hits", "global-period", "global-hits" };
	struct skid_annotate_style *style = field;
	for (size_t i = 0; i < SKID_COUNT(types); i++) {
		style->by_count = i & 1;
		style->of_recording = i & 2;
		if (!strcasecmp(value, types[i]))
			return NULL;
	}
	return skid_error_hint(skid_error_new("there is no kind of percentage '%s'", value),
			       "use local-period, local-hits, global-period or global-hits");
}

#define FIELD(name) offsetof(struct settings, name)

static const struct cli_option options[] = {
	{ "symbol", 's', "NAME", "the function (default: the hottest ones)", cli_set_string, FIELD(symbol) },
	{ "top", 0, "N", "at most N functions (default: 5, or all that have the name)", cli_set_unsigned, FIELD(top) },
	{ "percent-limit", 0, "PERCENT", "only functions with at least this share", cli_set_percent,
	  FIELD(percent_limit) },
	{ "full", 0, NULL, "also runs of instructions with no samples (default with a name)", cli_set_true,
	  FIELD(full) },
	{ "fold", 0, NULL, "leave those runs out (default with no name)", cli_set_true, FIELD(style.fold) },
	{ "stdio", 0, NULL, "print text (default)", cli_set_true, FIELD(always) },
	{ "stdio2", 0, NULL, NULL, cli_set_true, FIELD(always) },
	{ "print-line", 'l', NULL, NULL, cli_set_true, FIELD(always) },
	{ "group", 0, NULL, NULL, cli_set_true, FIELD(always) },
	{ "modules", 'm', NULL, NULL, cli_set_true, FIELD(always) },
	{ "skip-missing", 0, NULL, NULL, cli_set_true, FIELD(always) },
	{ "json", 0, NULL, "print JSON", cli_set_true, FIELD(json) },
	{ "show-nr-samples", 'n', NULL, "add sample counts", cli_set_true, FIELD(style.samples) },
	{ "show-total-period", 0, NULL, "add periods", cli_set_true, FIELD(style.periods) },
	{ "percent-type", 0, "TYPE", "local-period (default), local-hits, global-period or global-hits",
	  set_percent_type, FIELD(style) },
	{ "source", 0, NULL, "show source lines (default)", cli_set_true, FIELD(source) },
	{ "full-paths", 'P', NULL, "show the folders of source files", cli_set_true, FIELD(style.full_paths) },
	{ "prefix", 0, "DIR", "look for source files under this folder", cli_set_string,
	  FIELD(annotation.source_prefix) },
	{ "prefix-strip", 0, "N", "first drop N folders from their paths", cli_set_unsigned,
	  FIELD(annotation.prefix_strip) },
	{ "asm-raw", 0, NULL, "show each instruction's bytes", cli_set_true, FIELD(style.bytes) },
	{ "disassembler-style", 'M', "SYNTAX", "att (default) or intel", set_syntax,
	  FIELD(annotation.code.intel_syntax) },
	{ "objdump", 0, "PROGRAM", "disassemble with this GNU objdump", cli_set_string,
	  FIELD(annotation.code.objdump) },
	{ "demangle", 0, NULL, "demangle names (default)", cli_set_true, FIELD(demangle) },
	{ "quiet", 'q', NULL, "print no notes", cli_set_true, FIELD(input.quiet) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "tui", 0, "pipe the text to a pager" },
	{ "gtk", 0, "pipe the text to a pager" },
	{ "stdio-color", 0, "a terminal gets colour unless NO_COLOR is set" },
	{ "dump-raw-trace", 'D', "use 'skid script -D'" },
	{ "verbose", 'v', "whatever cannot be shown is explained without it" },
	{ "demangle-kernel", 0, "kernel names are demangled like any other" },
	{ "ignore-vmlinux", 0, "a vmlinux is used only if it is of the recorded build; leave it out" },
	{ "itrace", 0, "skid does not decode instruction traces; use 'perf inject --itrace' first" },
	{ "addr2line", 0, "skid reads line tables itself; leave it out" },
	{ "data-type", 0, "use 'skid report --sort typeoff'" },
	{ "type-stat", 0, "use 'skid report --sort typeoff'" },
	{ "insn-stat", 0, "use 'skid report --sort typeoff'" },
	{ "skip-empty", 0, "events with no samples are always left out" },
	{ 0 },
};

static struct skid_error *choose(const struct settings *settings, const struct skid_spots *spots,
				 skid_hot_functions *chosen, struct skid_notes *notes)
{
	if (!spots->functions.count)
		return skid_error_hint(skid_error_new("there are no samples in any binary"),
				       "'skid report --stats' counts what the recording holds");
	if (settings->symbol)
		return skid_functions_named(spots, settings->symbol, chosen, notes);
	bool is_asked = settings->top || settings->percent_limit >= 0;
	SKID_VEC_EACH(function, &spots->functions) {
		if ((is_asked || function->percent >= spots->functions.items->percent / FAINTEST) &&
		    !SKID_VEC_PUSH(chosen, function))
			return skid_error_nomem();
	}
	return NULL;
}

struct progress {
	size_t shown;
	struct skid_error *failure; /* What the command will fail with, if it does. */
	bool is_fatal; /* Even though other functions were shown. */
};

/* One missing binary does not hide the others, and is explained once. */
static void note_failure(struct progress *progress, struct skid_binary *binary, struct skid_error *err,
			 struct skid_notes *notes)
{
	enum skid_binary_fault fault = skid_binary_fault(binary);
	bool is_fatal = fault == SKID_BINARY_OTHER_BUILD || fault == SKID_BINARY_CHANGED;
	bool is_repeat = progress->failure && progress->failure->cause && err->cause &&
			 !strcmp(progress->failure->cause, err->cause);
	for (const struct skid_error *note = notes->first; note && err->cause; note = note->next)
		is_repeat |= note->cause && !strcmp(note->cause, err->cause);
	if (is_repeat) {
		skid_error_free(err);
	} else if (!progress->failure || (is_fatal && !progress->is_fatal)) {
		if (progress->failure)
			skid_notes_add(notes, progress->failure);
		*progress = (struct progress){ progress->shown, err, is_fatal };
	} else {
		skid_notes_add(notes, err);
	}
}

/* One function's text, or why there is none. */
struct page {
	const struct skid_hot_function *function;
	struct skid_buf text;
	struct skid_error *failure;
	struct skid_notes notes;
};

struct press {
	const struct settings *settings;
	const struct skid_spots *spots;
	struct skid_annotation_texts texts;
	struct skid_annotator annotators[SKID_MAX_THREADS];
	SKID_VEC(struct page) pages;
};

static void clear_pages(struct press *press)
{
	SKID_VEC_EACH(page, &press->pages) {
		skid_buf_cleanup(&page->text);
		skid_error_free(page->failure);
		skid_notes_cleanup(&page->notes);
	}
	press->pages.count = 0;
}

static void press_cleanup(struct press *press)
{
	clear_pages(press);
	SKID_VEC_FREE(&press->pages);
	for (unsigned i = 0; i < press->spots->input->threads; i++)
		skid_annotator_cleanup(&press->annotators[i]);
	skid_annotation_texts_cleanup(&press->texts);
}

static void make_page(void *context, size_t index, unsigned worker)
{
	struct press *press = context;
	struct page *page = &press->pages.items[index];
	SKID_AUTO(skid_annotation) struct skid_annotation annotation = { 0 };
	struct skid_buf text = { 0 };
	press->annotators[worker].notes = &page->notes;
	page->failure = skid_annotation_build(&annotation, &press->annotators[worker], page->function);
	if (!page->failure)
		(press->settings->json ? skid_annotate_json : skid_annotate_text)(&text, &annotation,
										  &press->settings->style);
	page->text = text;
}

static struct skid_error *show_pages(struct press *press, struct progress *progress, struct skid_notes *notes)
{
	static const char *const before[2][2] = { { "", "\n\n" }, { "{\"functions\":[\n", ",\n" } };
	skid_parallel_for(press->spots->input->threads, press->pages.count, make_page, press);
	cli_progress_clear();
	SKID_VEC_EACH(page, &press->pages) {
		for (struct skid_error *note; (note = page->notes.first);) {
			page->notes.first = note->next;
			skid_notes_add(notes, note);
		}
		if (page->failure) {
			note_failure(progress, page->function->binary, SKID_TAKE(page->failure), notes);
			continue;
		}
		const char *start = before[press->settings->json][progress->shown++ != 0];
		SKID_TRY(skid_write_all(STDOUT_FILENO, start, strlen(start), "standard output"));
		SKID_TRY(skid_buf_flush(&page->text, STDOUT_FILENO, "standard output"));
	}
	clear_pages(press);
	return NULL;
}

static struct skid_error *show(const struct settings *settings, const struct skid_spots *spots,
			       const skid_hot_functions *chosen, struct progress *progress, struct skid_notes *notes)
{
	unsigned threads = spots->input->threads;
	SKID_AUTO(press)
	struct press press = { settings, .spots = spots };
	for (unsigned i = 0; i < threads; i++)
		press.annotators[i] = (struct skid_annotator){ spots, &settings->annotation, .shared = &press.texts };
	size_t top = settings->top ?: settings->symbol || settings->percent_limit >= 0 ? SIZE_MAX : USUAL_TOP;
	SKID_VEC_EACH(function, chosen) {
		if (progress->shown == top || (*function)->percent < settings->percent_limit)
			continue;
		if (!SKID_VEC_PUSH(&press.pages, (struct page){ .function = *function }))
			return skid_error_nomem();
		if (press.pages.count == SKID_MIN(top - progress->shown, (size_t)threads * PAGES_A_THREAD))
			SKID_TRY(show_pages(&press, progress, notes));
	}
	return show_pages(&press, progress, notes);
}

static void progress_cleanup(struct progress *progress)
{
	skid_error_free(progress->failure);
}

static struct skid_error *annotate(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	SKID_AUTO(skid_spots) struct skid_spots spots = { .postpones_kernel = settings->symbol };
	SKID_AUTO(skid_vec) skid_hot_functions chosen = { 0 };
	SKID_TRY(skid_spots_collect(&spots, input));
	if (skid_header_is_wall(input->header))
		skid_notes_add(
			notes,
			skid_error_hint(
				skid_error_new("only running time is annotated, as shares of all wall-clock time"),
				"'skid report --sort state,srcline' shows the lines that wait"));
	if (settings->symbol && !skid_has_function_called(&spots, settings->symbol))
		SKID_TRY(skid_spots_add_postponed(&spots));
	SKID_TRY(choose(settings, &spots, &chosen, notes));

	SKID_AUTO(progress) struct progress progress = { 0 };
	SKID_TRY(show(settings, &spots, &chosen, &progress, notes));
	if (!progress.shown)
		return SKID_TAKE(progress.failure)
			       ?: skid_error_hint(skid_error_new("no function has %g%% of the samples",
								 settings->percent_limit),
						  "lower --percent-limit");
	if (settings->json)
		SKID_TRY(skid_write_all(STDOUT_FILENO, "]}\n", strlen("]}\n"), "standard output"));
	if (progress.failure && (!progress.is_fatal || spots.damage))
		skid_notes_add(notes, SKID_TAKE(progress.failure));
	return SKID_TAKE(spots.damage) ?: SKID_TAKE(progress.failure);
}

static int run(int argc, char **argv)
{
	struct settings settings = { .percent_limit = -1, .source = true, .demangle = true };
	char **words = cli_parse(&cli_annotate_command, argc, argv, &settings);
	if (*words && (words[1] || settings.symbol))
		return cli_usage_error(skid_error_hint(skid_error_new("annotate takes one function"),
						       "quote a name that has spaces; -S NAME,... keeps several"));
	if (settings.style.fold && settings.full)
		return cli_usage_error(skid_error_new("give --fold or --full, not both"));
	SKID_AUTO(skid_heap) char *name = strdup(*words ?: settings.symbol ?: "");
	if (!name)
		return cli_finish(skid_error_nomem());
	settings.symbol = *skid_trim(name) ? skid_trim(name) : NULL;
	settings.annotation.without_source = !settings.source;
	settings.annotation.raw_names = !settings.demangle;
	settings.style.fold |= !settings.symbol && !settings.full;
	settings.style.colour = cli_terminal_has_colour();
	settings.style.unicode = cli_terminal_has_unicode();
	return cli_with_input(&settings.input, annotate, &settings);
}

const struct cli_command cli_annotate_command = {
	.name = "annotate",
	.summary = "show the samples on each line and instruction of a function",
	.usage = "[SYMBOL]",
	.examples = "  skid annotate\n"
		    "  skid annotate count_words\n"
		    "  skid annotate --json -d libc.so.6 malloc\n",
	.groups = (const struct cli_group[]){ { options, 0 },
					      { cli_input_options, FIELD(input) },
					      { cli_selection_options, FIELD(input) },
					      { cli_dsos_letter_option, FIELD(input) },
					      { cli_symbol_options, FIELD(input) },
					      { 0 } },
	.missing = missing,
	.run = run,
};
