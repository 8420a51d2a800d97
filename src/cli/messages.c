#include "cli/messages.h"

#include <stdio.h>

#include "base/buf.h"

enum {
	LABEL_WIDTH = 7
};

static void add_line(struct skid_buf *out, const char *label, const char *text)
{
	if (!text)
		return;
	skid_buf_printf(out, "%*s", LABEL_WIDTH, label);
	skid_buf_name(out, text);
	skid_buf_putc(out, '\n');
}

static void print_message(const char *label, const struct skid_error *err)
{
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	add_line(&out, label, err->message);
	if (err->text) {
		add_line(&out, "", err->text);
		skid_buf_fill(&out, ' ', LABEL_WIDTH + err->text_offset);
		skid_buf_fill(&out, '^', SKID_MAX(err->text_length, 1));
		skid_buf_putc(&out, '\n');
	}
	add_line(&out, "cause: ", err->cause);
	add_line(&out, "hint: ", err->hint);
	fputs(out.failed ? "error: out of memory\n" : skid_buf_string(&out), stderr);
}

int cli_finish(struct skid_error *err)
{
	if (!err)
		return EXIT_SUCCESS;
	print_message("error: ", err);
	skid_error_free(err);
	return EXIT_FAILURE;
}

int cli_usage_error(struct skid_error *err)
{
	cli_finish(err);
	return CLI_EXIT_USAGE;
}

void cli_print_notes(struct skid_notes *notes)
{
	for (const struct skid_error *note = notes->first; note; note = note->next)
		print_message("note: ", note);
	skid_notes_cleanup(notes);
}
