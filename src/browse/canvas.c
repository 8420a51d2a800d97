#include "browse/canvas.h"

#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

enum {
	ESCAPE_WIDTH = sizeof("\\xNN") - 1,
	MAX_MARKS = 3, /* On one character; a cell holds few more. */
	MAX_MEASURED = 1 << 16,
	MAX_FORMATTED = 1024,
};

/* A character with its combining marks, or one byte that is shown as an escape. */
struct cluster {
	size_t size;
	int width;
	bool escaped;
};

/* Terminals disagree on what these do to their neighbours: joiners, direction marks, selectors, flags and skin tones.
 */
static bool is_disruptive(wchar_t character)
{
	static const wchar_t ranges[][2] = {
		{ 0xad, 0xad },	    { 0x61c, 0x61c },	  { 0x200b, 0x200f },	{ 0x2028, 0x202e },
		{ 0x2060, 0x206f }, { 0xfe00, 0xfe0f },	  { 0xfeff, 0xfeff },	{ 0x1f1e6, 0x1f1ff },
		{ 0xfff9, 0xfffb }, { 0x1f3fb, 0x1f3ff }, { 0xe0000, 0xe0fff },
	};
	for (size_t i = 0; i < SKID_COUNT(ranges); i++) {
		if (character >= ranges[i][0] && character <= ranges[i][1])
			return true;
	}
	return false;
}

/* Negative for what must be escaped. */
static int width_at(const struct skid_canvas *canvas, const char *text, size_t *size)
{
	*size = 1;
	if (!(*text & 0x80))
		return *text >= ' ' && *text != 0x7f ? 1 : -1;
	wchar_t character;
	*size = canvas->unicode ? mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){ 0 }) : SIZE_MAX;
	return *size > 4 || is_disruptive(character) ? -1 : wcwidth(character);
}

static struct cluster cluster_at(const struct skid_canvas *canvas, const char *text)
{
	struct cluster cluster = { 0 };
	cluster.width = width_at(canvas, text, &cluster.size);
	if (cluster.width <= 0)
		return (struct cluster){ 1, ESCAPE_WIDTH, true };
	for (size_t marks = 0, size; marks < MAX_MARKS && !width_at(canvas, text + cluster.size, &size); marks++)
		cluster.size += size;
	return cluster;
}

int skid_canvas_measure(const struct skid_canvas *canvas, const char *text)
{
	int width = 0;
	while (*text && width < MAX_MEASURED) {
		struct cluster cluster = cluster_at(canvas, text);
		width += cluster.width;
		text += cluster.size;
	}
	return width;
}

static void add_cluster(struct skid_canvas *canvas, enum skid_ink ink, const char *text, struct cluster cluster,
			bool *in_run)
{
	int x = canvas->x;
	canvas->x += cluster.width;
	if (x < 0 || canvas->x > canvas->width || canvas->y < 0 || canvas->y >= canvas->height)
		return;
	if (!*in_run)
		*in_run = SKID_VEC_PUSH(&canvas->runs, (struct skid_run){ x, canvas->y, ink, canvas->selected,
									  .start = canvas->text.size });
	canvas->text.failed |= !*in_run;
	if (cluster.escaped)
		skid_buf_printf(&canvas->text, "\\x%02x", (unsigned char)*text);
	else
		skid_buf_add(&canvas->text, text, cluster.size);
	if (*in_run) {
		struct skid_run *run = &canvas->runs.items[canvas->runs.count - 1];
		run->size = canvas->text.size - run->start;
	}
}

void skid_canvas_repeat(struct skid_canvas *canvas, enum skid_ink ink, int count, const char *glyph)
{
	for (bool in_run = false; count > 0; count--)
		add_cluster(canvas, ink, glyph, (struct cluster){ strlen(glyph), .width = 1 }, &in_run);
}

void skid_canvas_put(struct skid_canvas *canvas, enum skid_ink ink, int field, const char *text)
{
	int width = skid_canvas_measure(canvas, text);
	int end = SKID_MIN(canvas->x + (field ? abs(field) : width), canvas->width);
	if (field < 0)
		skid_canvas_repeat(canvas, ink, -field - width, " ");
	bool is_cut = canvas->x + width > end, in_run = false;
	for (struct cluster cluster; *text; text += cluster.size) {
		cluster = cluster_at(canvas, text);
		if (canvas->x + cluster.width > end - is_cut)
			break;
		add_cluster(canvas, ink, text, cluster, &in_run);
	}
	skid_canvas_repeat(canvas, ink, is_cut && canvas->x < end, skid_glyph(canvas, "…", "~"));
	skid_canvas_repeat(canvas, ink, end - canvas->x, " ");
}

void skid_canvas_printf(struct skid_canvas *canvas, enum skid_ink ink, int field, const char *format, ...)
{
	char text[MAX_FORMATTED];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	skid_canvas_put(canvas, ink, field, text);
}

void skid_canvas_line(struct skid_canvas *canvas, int y, bool selected)
{
	canvas->x = 0;
	canvas->y = y;
	canvas->selected = selected;
	skid_canvas_repeat(canvas, SKID_INK_PLAIN, selected ? canvas->width : 0, " ");
	canvas->x = 0;
}

static void end_line(struct skid_buf *out)
{
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	skid_buf_putc(out, '\n');
}

void skid_canvas_print(const struct skid_canvas *canvas, struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	int x = 0, y = 0;
	SKID_VEC_EACH(run, &canvas->runs) {
		for (; y < run->y; y++, x = 0)
			end_line(out);
		text.size = 0;
		skid_buf_add(&text, canvas->text.data + run->start, run->size);
		skid_buf_fill(out, ' ', SKID_MAX(run->x - x, 0));
		skid_buf_add(out, text.data, text.size);
		x = run->x + skid_canvas_measure(canvas, skid_buf_string(&text));
	}
	end_line(out);
	out->failed |= canvas->text.failed || text.failed;
}

void skid_canvas_cleanup(struct skid_canvas *canvas)
{
	SKID_VEC_FREE(&canvas->runs);
	skid_buf_cleanup(&canvas->text);
}
