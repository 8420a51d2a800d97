#include "symbol/hotspot.h"

#include "base/buf.h"
#include "symbol/lines.h"

enum {
	NS_PER_MS = 1000000,
	SLACK_NS = 2 * NS_PER_MS, /* A time is made of three, each rounded to a millisecond. */
};

static bool take_prefix(struct skid_cursor *text, const char *prefix)
{
	size_t size = strlen(prefix);
	return skid_cursor_left(text) >= size && !memcmp(text->at, prefix, size) && skid_cursor_take(text, size);
}

/* The text up to @stop, which is stepped over; or all that is left. */
static struct skid_cursor take_until(struct skid_cursor *text, char stop)
{
	const uint8_t *found = skid_cursor_left(text) ? memchr(text->at, stop, skid_cursor_left(text)) : NULL;
	struct skid_cursor part = skid_cursor_split(text, found ? (size_t)(found - text->at) : skid_cursor_left(text));
	skid_cursor_take(text, found != NULL);
	return part;
}

/* @opening is such as " size='". */
static struct skid_cursor attribute(struct skid_cursor element, const char *opening)
{
	const uint8_t *found = memmem(element.at, skid_cursor_left(&element), opening, strlen(opening));
	element.at = found ? found : element.end;
	take_prefix(&element, opening);
	return take_until(&element, '\'');
}

/* Ignores the decimal mark, so that seconds with three decimals give milliseconds. */
static uint64_t digits_of(struct skid_cursor text)
{
	uint64_t value = 0;
	for (; text.at < text.end; text.at++)
		value = *text.at - (unsigned)'0' < 10 ? value * 10 + (*text.at - '0') : value;
	return value;
}

static void add_text(struct skid_buf *out, struct skid_cursor text, char slash)
{
	static const char *const entities[] = { "<&lt;", ">&gt;", "&&amp;", "'&apos;", "\"&quot;" };
	while (skid_cursor_left(&text)) {
		size_t i = *text.at == '&' ? 0 : SKID_COUNT(entities);
		while (i < SKID_COUNT(entities) && !take_prefix(&text, entities[i] + 1))
			i++;
		char character = i < SKID_COUNT(entities) ? *entities[i] : (char)skid_cursor_u8(&text);
		skid_buf_putc(out, character == '/' ? slash : character);
	}
}

/* One type of a descriptor, such as "[Ljava/lang/String;", as it is written in Java. */
static void add_type(struct skid_buf *out, struct skid_cursor *descriptor)
{
	static const char *const primitives[] = { "Bbyte", "Cchar",  "Ddouble", "Ffloat",  "Iint",
						  "Jlong", "Sshort", "Vvoid",	"Zboolean" };
	size_t dimensions = 0;
	while (take_prefix(descriptor, "["))
		dimensions++;
	char letter = (char)skid_cursor_u8(descriptor);
	if (letter == 'L')
		add_text(out, take_until(descriptor, ';'), '.');
	for (size_t i = 0; i < SKID_COUNT(primitives); i++)
		skid_buf_puts(out, *primitives[i] == letter ? primitives[i] + 1 : "");
	while (dimensions--)
		skid_buf_puts(out, "[]");
}

/* Turns "A fib (I)J" into "long A.fib(int)", as in a perf map. The method's own name may hold spaces. */
static void add_method(struct skid_buf *out, struct skid_cursor method)
{
	struct skid_cursor holder = take_until(&method, ' ');
	const uint8_t *space = skid_cursor_left(&method) ? memrchr(method.at, ' ', skid_cursor_left(&method)) : NULL;
	struct skid_cursor name = skid_cursor_split(&method, space ? space - method.at : 0);
	if (!take_prefix(&method, " ("))
		return;
	struct skid_cursor parameters = take_until(&method, ')');
	add_type(out, &method);
	skid_buf_putc(out, ' ');
	add_text(out, holder, '/');
	skid_buf_putc(out, '.');
	add_text(out, name, '/');
	skid_buf_putc(out, '(');
	while (skid_cursor_left(&parameters)) {
		add_type(out, &parameters);
		skid_buf_puts(out, skid_cursor_left(&parameters) ? ", " : "");
	}
	skid_buf_putc(out, ')');
}

/* A method is logged before it can run. What follows </tty> is the compilers' own detail. */
static void read_log(struct skid_jit_table *table, struct skid_bytes log, const uint64_t *wall_to_sample_ns)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	uint64_t started_ms = 0;
	for (struct skid_cursor lines = skid_lines_of(log); skid_cursor_left(&lines);) {
		struct skid_cursor line = skid_line_next(&lines);
		if (take_prefix(&line, "</tty>"))
			break;
		if (take_prefix(&line, "<hotspot_log"))
			started_ms = digits_of(attribute(line, " time_ms='"));
		if (!take_prefix(&line, "<nmethod") || line.end[-1] != '>')
			continue;
		struct skid_cursor address = attribute(line, " address='"), stamp = attribute(line, " stamp='");
		uint64_t block = skid_line_hex(&address);
		struct skid_jit_code code = { block + digits_of(attribute(line, " insts_offset='")),
					      block + digits_of(attribute(line, " size='")), .latest = UINT64_MAX };
		if (wall_to_sample_ns && started_ms && skid_cursor_left(&stamp)) {
			uint64_t time = (started_ms + digits_of(stamp)) * NS_PER_MS + *wall_to_sample_ns;
			code.earliest = time - SLACK_NS;
			code.latest = time + SLACK_NS;
		}
		name.size = 0;
		add_method(&name, attribute(line, " method='"));
		if (!address.failed && !name.failed)
			skid_jit_add(table, code, (struct skid_bytes){ (const uint8_t *)name.data, name.size });
	}
}

/* False if the log has @code already. Otherwise it came at some time after all methods that lay in its place. */
static bool date_stub(const struct skid_jit_table *methods, struct skid_jit_code *code)
{
	const struct skid_jit_code *last = NULL;
	for (size_t i = SKID_VEC_COUNT_UP_TO(&methods->codes, code->end - 1);
	     i-- && methods->codes.items[i].reach > code->start;) {
		const struct skid_jit_code *method = &methods->codes.items[i];
		if (method->end > code->start && (!last || method->sequence > last->sequence))
			last = method;
	}
	code->earliest = last ? last->earliest : 0;
	return !last || !strchr(code->name, '(') || code->start < last->start || code->end > last->end;
}

void skid_hotspot_read(struct skid_jit_table *table, struct skid_bytes log, struct skid_bytes map,
		       const uint64_t *wall_to_sample_ns)
{
	SKID_AUTO(skid_jit_table) struct skid_jit_table left = { 0 };
	read_log(table, log, wall_to_sample_ns);
	skid_jit_seal(table);
	skid_jit_read_map(&left, map, NULL, 0);
	SKID_VEC_EACH(code, &left.codes)
		code->name = date_stub(table, code) ? code->name : "";
	SKID_VEC_EACH(code, &left.codes)
		skid_jit_add(table, *code, (struct skid_bytes){ (const uint8_t *)code->name, strlen(code->name) });
}

bool skid_is_hotspot_map(struct skid_bytes map)
{
	static const char line_end[] = " Interpreter\n";
	return map.size && memmem(map.data, map.size, line_end, sizeof(line_end) - 1);
}
