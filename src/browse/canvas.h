/* canvas.h: one screenful as runs of styled text. Whatever is put on it, the runs are safe for a terminal. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

enum skid_ink {
	SKID_INK_PLAIN,
	SKID_INK_DIM,
	SKID_INK_BOLD,
	SKID_INK_ACCENT,
	SKID_INK_HOT,
	SKID_INK_WARM,
	SKID_INK_KERNEL,
	SKID_INK_BLOCKED,
	SKID_INK_WAITING,
	SKID_INK_WARNING,
	SKID_INK_BADGE,
	SKID_INK_CHIP,
	/* The boxes of a flame graph. Code has several shades, so that neighbours differ. */
	SKID_INK_BOX_FAINT,
	SKID_INK_BOX_MATCH,
	SKID_INK_BOX_BLOCKED,
	SKID_INK_BOX_WAITING,
	SKID_INK_BOX_KERNEL,
	SKID_INK_BOX_USER = SKID_INK_BOX_KERNEL + 3,
	SKID_INK_COUNT = SKID_INK_BOX_USER + 6,
};

struct skid_run {
	int x, y;
	enum skid_ink ink;
	bool selected;
	size_t start, size; /* In the canvas's text. */
};

/** Set the first line and zero the rest. Widths of characters follow the locale. */
struct skid_canvas {
	int width, height;
	bool unicode;

	int x, y; /* The pen. What lies off the canvas, on any side, is clipped. */
	bool selected;
	SKID_VEC(struct skid_run) runs; /* Later ones cover earlier ones. */
	struct skid_buf text;
};

void skid_canvas_cleanup(struct skid_canvas *canvas);

/** Moves the pen to the start of line @y. A selected line is highlighted across the canvas. */
void skid_canvas_line(struct skid_canvas *canvas, int y, bool selected);

/** Writes untrusted @text, padded or cut to @field columns; on the right if that is negative; whole if it is 0. */
void skid_canvas_put(struct skid_canvas *canvas, enum skid_ink ink, int field, const char *text);
void skid_canvas_printf(struct skid_canvas *canvas, enum skid_ink ink, int field, const char *format, ...)
	SKID_PRINTF(4);

/** Repeats a glyph of one column. */
void skid_canvas_repeat(struct skid_canvas *canvas, enum skid_ink ink, int count, const char *glyph);

/** The columns that skid_canvas_put() would take for @text. */
int skid_canvas_measure(const struct skid_canvas *canvas, const char *text);

/** Appends it as plain lines. It must have been drawn from left to right and from the top down. */
void skid_canvas_print(const struct skid_canvas *canvas, struct skid_buf *out);

static inline const char *skid_glyph(const struct skid_canvas *canvas, const char *unicode, const char *ascii)
{
	return canvas->unicode ? unicode : ascii;
}
