#include "persist/filter.h"

#include <fnmatch.h>
#include <stdio.h>

#include "capture/target.h"
#include "filter/filter.h"

#define INPUT(name) (1U << SKID_INPUT_##name)
#define TASK_INPUTS \
	(INPUT(IP) | INPUT(PID) | INPUT(TID) | INPUT(TIME) | INPUT(CPU) | INPUT(CGROUP) | INPUT(UID) | INPUT(GID))
#define DATA_INPUTS (INPUT(ADDR) | INPUT(WEIGHT) | INPUT(DATA_SOURCE) | -INPUT(DERIVED))

enum {
	LONGEST_PATTERN = 63
};

struct compiler {
	const struct skid_trace_format *format;
	struct skid_persist_setup *setup;
	SKID_VEC(struct skid_filter_term) terms;
	SKID_VEC(const struct skid_trace_field *) fields; /* For the first of the terms. */
	struct skid_filter *filter;
};

static void compiler_cleanup(struct compiler *compiler)
{
	SKID_VEC_FREE(&compiler->terms);
	SKID_VEC_FREE(&compiler->fields);
	skid_filter_free(compiler->filter);
}

static bool add_fields(struct compiler *compiler)
{
	const struct skid_trace_format *format = compiler->format;
	for (const struct skid_trace_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		/* The kernel shows programs no flags and no preemption count. */
		if (field->kind == SKID_FIELD_BYTES || (field->is_common && strcmp(field->name, "common_pid") != 0))
			continue;
		struct skid_filter_term term = { .name = field->name, .kind = SKID_TERM_TEXT };
		if (field->kind == SKID_FIELD_NUMBER)
			term.kind = field->is_signed ? SKID_TERM_SIGNED : SKID_TERM_NUMBER;
		if (!SKID_VEC_PUSH(&compiler->terms, term) || !SKID_VEC_PUSH(&compiler->fields, field))
			return false;
	}
	return SKID_VEC_PUSH(&compiler->terms,
			     (struct skid_filter_term){ .name = "common_cpu", .field = SKID_INPUT_CPU });
}

static bool gather_terms(struct compiler *compiler)
{
	if (compiler->format && !add_fields(compiler))
		return false;
	uint32_t known = TASK_INPUTS | (compiler->format ? 0 : INPUT(PERIOD) | DATA_INPUTS);
	for (const struct skid_filter_term *term = skid_terms; term->name; term++) {
		bool usable = term->kind > SKID_TERM_CGROUP ? term->kind == SKID_TERM_COMM : known >> term->field & 1;
		if (usable && !SKID_VEC_PUSH(&compiler->terms, *term))
			return false;
	}
	return SKID_VEC_PUSH(&compiler->terms, (struct skid_filter_term){ 0 });
}

/* How many characters of a glob stand for the next one of a text. */
static size_t token_length(const char *glob)
{
	if (*glob == '\\' && glob[1])
		return 2;
	const char *first = glob + 1 + (*glob == '[' && glob[1] == '!');
	const char *close = *glob == '[' && *first ? strchr(first + 1, ']') : NULL;
	return close ? (size_t)(close - glob) + 1 : 1;
}

static bool build_automaton(const char *text, bool is_glob, struct skid_persist_pattern *pattern)
{
	pattern->done = 1;
	for (size_t length; *text; text += length) {
		length = is_glob ? token_length(text) : 1;
		if (is_glob && *text == '*') {
			pattern->stays |= pattern->done;
			continue;
		}
		char token[256];
		if (pattern->done >> LONGEST_PATTERN || length >= sizeof(token))
			return false;
		snprintf(token, sizeof(token), "%.*s", (int)length, text);
		for (size_t i = 1; i < SKID_COUNT(pattern->advances); i++) {
			if (is_glob ? !fnmatch(token, (char[]){ (char)i, '\0' }, 0) : *text == (char)i)
				pattern->advances[i] |= pattern->done;
		}
		pattern->done <<= 1;
	}
	return true;
}

static struct skid_error *add_pattern(struct compiler *compiler, size_t index, const struct skid_trace_field *field)
{
	const struct skid_filter_source *source = &compiler->filter->sources[index];
	struct skid_persist_setup *setup = compiler->setup;
	if (setup->pattern_count == SKID_PERSIST_MAX_PATTERNS)
		return skid_error_new("this filter may compare at most %d texts", SKID_PERSIST_MAX_PATTERNS);
	struct skid_persist_pattern *pattern = &setup->patterns[setup->pattern_count++];
	pattern->comparison = (uint8_t)index;
	pattern->place = field ? skid_persist_place_of(field) : SKID_PLACE_COMM;
	pattern->offset = (uint16_t)(field ? field->offset : 0);
	pattern->size = (uint16_t)(field ? field->size : sizeof(((struct skid_persist_record *)NULL)->comm));
	if (!build_automaton(source->name, source->is_glob || !field, pattern))
		return skid_error_hint(skid_error_new("a text may have at most %d characters here", LONGEST_PATTERN),
				       "match a part of it, as in ~ \"*part*\"");
	return NULL;
}

/* A field is loaded into an input that means nothing for a tracepoint. */
static struct skid_error *add_number(struct compiler *compiler, size_t index, const struct skid_trace_field *field)
{
	static const uint8_t spare_inputs[SKID_PERSIST_MAX_NUMBERS] = {
		SKID_INPUT_ID,	   SKID_INPUT_PERIOD,	   SKID_INPUT_ADDR,	      SKID_INPUT_PHYS_ADDR,
		SKID_INPUT_WEIGHT, SKID_INPUT_TRANSACTION, SKID_INPUT_CODE_PAGE_SIZE, SKID_INPUT_DATA_PAGE_SIZE,
	};
	struct skid_filter_comparison *comparison = &compiler->filter->code.comparisons[index];
	struct skid_persist_setup *setup = compiler->setup;
	bool is_ordered = field->is_signed && !compiler->filter->sources[index].tests_bits;
	uint64_t bias = is_ordered ? 1ULL << 63 : 0;
	if (is_ordered && field->size < sizeof(uint64_t) && comparison->operand >> (8 * field->size - 1) == 1)
		comparison->operand |= UINT64_MAX << 8 * field->size; /* 0xffffffff is -1 in an int. */
	comparison->operand += bias;
	struct skid_persist_number *number = setup->numbers, *end = number + setup->number_count;
	while (number < end && (number->offset != field->offset || number->bias != bias))
		number++;
	if (number == end && setup->number_count++ == SKID_PERSIST_MAX_NUMBERS)
		return skid_error_new("this filter may test at most %d numeric fields", SKID_PERSIST_MAX_NUMBERS);
	number->bias = bias;
	number->offset = (uint16_t)field->offset;
	number->size = (uint8_t)field->size;
	number->is_signed = field->is_signed;
	comparison->field = number->input = spare_inputs[number - setup->numbers];
	return NULL;
}

static struct skid_error *bind_comparison(struct compiler *compiler, struct skid_host *host, size_t index)
{
	const struct skid_filter_source *source = &compiler->filter->sources[index];
	size_t term = source->term - compiler->terms.items;
	const struct skid_trace_field *field = term < compiler->fields.count ? compiler->fields.items[term] : NULL;
	if (!source->name)
		return field ? add_number(compiler, index, field) : NULL;
	if (source->term->kind != SKID_TERM_CGROUP)
		return add_pattern(compiler, index, field);
	uint64_t id = 0;
	SKID_TRY(skid_cgroup_id(host, source->name, &id));
	skid_filter_set_cgroup(compiler->filter, index, id);
	return NULL;
}

struct skid_error *skid_persist_filter_compile(struct skid_host *host, const struct skid_event *event,
					       const struct skid_trace_format *format, struct skid_persist_setup *setup)
{
	SKID_AUTO(compiler) struct compiler compiler = { .format = format, .setup = setup };
	if (!gather_terms(&compiler))
		return skid_error_nomem();
	struct skid_error *err = skid_filter_parse_with(compiler.terms.items, event->filter, &compiler.filter);
	for (size_t i = 0; !err && i < compiler.filter->code.count; i++) {
		if ((err = bind_comparison(&compiler, host, i)))
			skid_filter_point(compiler.filter, compiler.filter->sources[i].operand, err);
	}
	if (err)
		return skid_error_wrap(err, "cannot filter '%s'", event->name);
	skid_filter_bind(compiler.filter, &event->attr, &setup->filter);
	setup->with_data |= !format && setup->filter.fields & DATA_INPUTS;
	return NULL;
}
