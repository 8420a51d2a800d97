#include "decode/tracepoints.h"

#include <event-parse.h>

#include "base/workers.h"
#include "decode/print_format.h"
#include "perfdata/tracing.h"

#define PRINT_LABEL "\nprint fmt:"

enum {
	MAX_FORMAT_SIZE = 256 << 10,
	MAX_DECLARATIONS_SIZE = 32 << 10,
	MAX_FIELDS = 512,
};

struct skid_tracepoints {
	const struct skid_header *header;
	pthread_mutex_t lock; /* Also guards libtraceevent's parser, which keeps its state in globals. */
	struct skid_tracing_index index;
	struct skid_trace_machine machine;
	struct skid_map parsed; /* By tracepoint id; NULL for one that is unusable. */
	struct skid_arena arena;
	const char *first_unusable; /* An event's name. */
};

struct skid_tracepoints *skid_tracepoints_new(const struct skid_header *header)
{
	struct skid_tracepoints *tracepoints = malloc(sizeof(*tracepoints));
	if (tracepoints)
		*tracepoints = (struct skid_tracepoints){ .header = header, .lock = PTHREAD_MUTEX_INITIALIZER };
	return tracepoints;
}

void skid_tracepoints_free(struct skid_tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	skid_tracing_index_cleanup(&tracepoints->index);
	skid_map_cleanup(&tracepoints->parsed);
	skid_map_cleanup(&tracepoints->machine.strings);
	skid_arena_cleanup(&tracepoints->arena);
	free(tracepoints);
}

/* Lines of `0xADDRESS : "text"`: the constant strings that payloads point to. */
static void index_strings(struct skid_tracepoints *tracepoints, struct skid_bytes text)
{
	char *rest = text.size ? skid_arena_copy(&tracepoints->arena, text.data, text.size) : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *open = strchr(line, '"'), *close = strrchr(line, '"');
		if (open == close)
			continue;
		if (close - open > 2 && close[-2] == '\\' && close[-1] == 'n')
			close -= 2;
		*close = '\0';
		struct skid_map_entry *entry =
			skid_map_insert(&tracepoints->machine.strings, strtoull(line, NULL, 16), 0);
		if (entry)
			entry->pointer = open + 1;
	}
}

static void index_tracing_data(struct skid_tracepoints *tracepoints)
{
	struct skid_tracing_index *index = &tracepoints->index;
	skid_tracing_index_fill(index, tracepoints->header);
	if (!index->present)
		return;
	tracepoints->machine.swap = index->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	tracepoints->machine.long_size = index->long_size;
	index_strings(tracepoints, index->constant_strings);
}

static bool is_number_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static struct skid_trace_field field_of(struct skid_tracepoints *tracepoints, const struct tep_format_field *parsed)
{
	struct skid_trace_field field = {
		.name = skid_arena_strdup(&tracepoints->arena, parsed->name),
		.offset = (uint32_t)parsed->offset,
		.size = (uint32_t)parsed->size,
		.element_size = is_number_size(parsed->elementsize) ? parsed->elementsize : 1,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = parsed->flags & TEP_FIELD_IS_POINTER,
		.is_long = parsed->flags & TEP_FIELD_IS_LONG,
		.dynamic = parsed->flags & TEP_FIELD_IS_DYNAMIC,
		.relative = parsed->flags & TEP_FIELD_IS_RELATIVE,
		.swap = tracepoints->machine.swap,
	};
	if (!(parsed->flags & TEP_FIELD_IS_ARRAY) && !field.dynamic && is_number_size(field.size))
		field.kind = SKID_FIELD_NUMBER;
	else if (strstr(parsed->type, "char") && !strstr(parsed->type, "unsigned") && !field.is_pointer)
		field.kind = SKID_FIELD_STRING;
	else
		field.kind = SKID_FIELD_BYTES;
	return field;
}

static struct skid_trace_format *copy_format(struct skid_tracepoints *tracepoints, const struct tep_event *event)
{
	size_t room = (size_t)event->format.nr_common + (size_t)event->format.nr_fields, count = 0;
	if (room > MAX_FIELDS)
		return NULL;
	struct skid_trace_format *format = skid_arena_alloc(&tracepoints->arena, sizeof(*format));
	struct skid_trace_field *fields = skid_arena_alloc(&tracepoints->arena, (room + 1) * sizeof(*fields));
	if (!format || !fields)
		return NULL;
	const struct tep_format_field *lists[] = { event->format.common_fields, event->format.fields };
	for (size_t i = 0; i < SKID_COUNT(lists); i++) {
		for (const struct tep_format_field *parsed = lists[i]; parsed && count < room; parsed = parsed->next) {
			if (!parsed->name || !parsed->type)
				return NULL;
			fields[count] = field_of(tracepoints, parsed);
			fields[count].is_common = i == 0;
			if (!fields[count++].name)
				return NULL;
		}
	}
	*format = (struct skid_trace_format){ .name = skid_arena_strdup(&tracepoints->arena, event->name),
					      .fields = fields,
					      .field_count = count };
	return format->name ? format : NULL;
}

/*
 * libtraceevent gets the declarations only. Its parser of print formats recurses without limit and divides by zero,
 * and its printer trusts the payload and serves one thread.
 */
static struct skid_trace_format *parse_declarations(struct skid_tracepoints *tracepoints, const char *text, size_t size)
{
	SKID_AUTO(skid_buf) struct skid_buf declarations = { 0 };
	skid_buf_add(&declarations, text, size);
	skid_buf_puts(&declarations, PRINT_LABEL " \"\"\n");
	struct tep_handle *tep = declarations.failed || size > MAX_DECLARATIONS_SIZE ? NULL : tep_alloc();
	if (!tep)
		return NULL;
	tep_set_long_size(tep, tracepoints->machine.long_size);
	tep_set_file_bigendian(tep, tracepoints->index.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	struct tep_event *event = NULL;
	struct skid_trace_format *format = NULL;
	if (!tep_parse_format(tep, &event, declarations.data, declarations.size, "any") && event)
		format = copy_format(tracepoints, event);
	tep_free(tep);
	return format;
}

/* The kernel leaves the gaps between fields as it finds them. */
static void mark_printable(struct skid_trace_format *format, bool prints_common)
{
	for (const struct skid_trace_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		uint64_t end = field->dynamic || !field->size ? UINT64_MAX : (uint64_t)field->offset + field->size;
		for (size_t at = field->offset; at < SKID_MIN(end, sizeof(format->printable)); at++)
			format->printable[at] |= prints_common || !field->is_common ? UINT8_MAX : 0;
	}
}

static const struct skid_trace_format *parse_source(struct skid_tracepoints *tracepoints,
						    const struct skid_format_text *source)
{
	if (source->text.size > MAX_FORMAT_SIZE)
		return NULL;
	SKID_AUTO(skid_heap) char *text = strndup((const char *)source->text.data, source->text.size);
	if (!text)
		return NULL;
	const char *print = strstr(text, PRINT_LABEL);
	struct skid_trace_format *format =
		parse_declarations(tracepoints, text, print ? (size_t)(print - text) : strlen(text));
	if (!format)
		return NULL;
	format->system = source->system;
	mark_printable(format, print && strstr(print, "common_"));
	if (print)
		format->print = skid_print_format_compile(print + strlen(PRINT_LABEL), format, &tracepoints->machine,
							  &tracepoints->arena);
	return format;
}

const struct skid_trace_format *skid_tracepoints_format(struct skid_tracepoints *tracepoints,
							const struct skid_recorded_event *event)
{
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	SKID_LOCKED(&tracepoints->lock);
	if (!tracepoints->index.present)
		index_tracing_data(tracepoints);
	const struct skid_format_text *source = skid_map_get(&tracepoints->index.formats, event->attr.config, 0);
	bool is_new = !skid_map_find(&tracepoints->parsed, event->attr.config, 0);
	struct skid_map_entry *entry = source ? skid_map_insert(&tracepoints->parsed, event->attr.config, 0) : NULL;
	if (entry && is_new)
		entry->pointer = (void *)parse_source(tracepoints, source);
	if (entry && entry->pointer)
		return entry->pointer;
	if (!tracepoints->first_unusable || strcmp(event->name, tracepoints->first_unusable) < 0)
		tracepoints->first_unusable = event->name;
	return NULL;
}

void skid_tracepoints_notes(struct skid_tracepoints *tracepoints, struct skid_notes *notes)
{
	if (!tracepoints->first_unusable)
		return;
	struct skid_error *note = skid_error_new("the fields of '%s' are not shown", tracepoints->first_unusable);
	skid_notes_add(notes, skid_error_cause(note, "the recording %s",
					       tracepoints->index.present ? "has no usable format for that tracepoint"
									  : "holds no tracepoint formats"));
}
