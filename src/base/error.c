#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static const struct skid_error out_of_memory = { .message = (char *)"out of memory", .errnum = ENOMEM };

struct skid_error *skid_error_nomem(void)
{
	return (struct skid_error *)&out_of_memory;
}

__attribute__((format(printf, 2, 0))) static void set_text(char **field, const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		return;
	free(*field);
	*field = text;
}

#define SET_FROM_ARGUMENTS(field, format) \
	do { \
		va_list args; \
		va_start(args, format); \
		set_text(field, format, args); \
		va_end(args); \
	} while (0)

static struct skid_error *with_message(char *message)
{
	struct skid_error *err = message ? calloc(1, sizeof(*err)) : NULL;
	if (!err) {
		free(message);
		return skid_error_nomem();
	}
	err->message = message;
	return err;
}

struct skid_error *skid_error_new(const char *format, ...)
{
	char *message = NULL;
	SET_FROM_ARGUMENTS(&message, format);
	return with_message(message);
}

struct skid_error *skid_error_os(int errnum, const char *format, ...)
{
	char *message = NULL;
	SET_FROM_ARGUMENTS(&message, format);
	struct skid_error *err = with_message(message);
	if (err != &out_of_memory)
		err->errnum = errnum;
	if (errnum == EMFILE)
		skid_error_hint(err, "allow more with `ulimit -n`");
	char scratch[128];
	return skid_error_cause(err, "%s", strerror_r(errnum, scratch, sizeof(scratch)));
}

struct skid_error *skid_error_copy(const struct skid_error *err)
{
	struct skid_error *copy = skid_error_new("%s", err->message);
	if (err->cause)
		skid_error_cause(copy, "%s", err->cause);
	if (err->hint)
		skid_error_hint(copy, "%s", err->hint);
	return err->text ? skid_error_point(copy, err->text, err->text_offset, err->text_length) : copy;
}

/* The one function of this module that libskid exports. */
__attribute__((visibility("default"))) void skid_error_free(struct skid_error *err)
{
	if (!err || err == &out_of_memory)
		return;
	free(err->message);
	free(err->cause);
	free(err->hint);
	free(err->text);
	free(err);
}

struct skid_error *skid_error_cause(struct skid_error *err, const char *format, ...)
{
	if (err != &out_of_memory)
		SET_FROM_ARGUMENTS(&err->cause, format);
	return err;
}

struct skid_error *skid_error_hint(struct skid_error *err, const char *format, ...)
{
	if (err != &out_of_memory)
		SET_FROM_ARGUMENTS(&err->hint, format);
	return err;
}

struct skid_error *skid_error_point(struct skid_error *err, const char *text, size_t offset, size_t length)
{
	if (err == &out_of_memory)
		return err;
	free(err->text);
	err->text = strdup(text);
	err->text_offset = SKID_MIN(offset, strlen(text));
	err->text_length = length;
	return err;
}

struct skid_error *skid_error_wrap(struct skid_error *err, const char *format, ...)
{
	if (err == &out_of_memory)
		return err;
	SKID_AUTO(skid_heap) char *context = NULL;
	SET_FROM_ARGUMENTS(&context, format);
	char *message;
	if (context && asprintf(&message, "%s: %s", context, err->message) >= 0) {
		free(err->message);
		err->message = message;
	}
	return err;
}

void skid_notes_add(struct skid_notes *notes, struct skid_error *note)
{
	if (!note || note == &out_of_memory)
		return;
	struct skid_error **link = &notes->first;
	for (; *link; link = &(*link)->next) {
		if (!strcmp((*link)->message, note->message)) {
			skid_error_free(note);
			return;
		}
	}
	note->next = NULL;
	*link = note;
}

void skid_notes_cleanup(struct skid_notes *notes)
{
	while (notes->first) {
		struct skid_error *note = notes->first;
		notes->first = note->next;
		skid_error_free(note);
	}
}
