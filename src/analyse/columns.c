#include "analyse/columns.h"

#include <strings.h>

#include "base/text.h"

static uint64_t self_period(const struct skid_cell *cell)
{
	return cell->self.period;
}

static uint64_t self_samples(const struct skid_cell *cell)
{
	return cell->self.samples;
}

static uint64_t total_period(const struct skid_cell *cell)
{
	return cell->total.period;
}

static uint64_t kernel_period(const struct skid_cell *cell)
{
	return cell->parts->kernel;
}

static uint64_t user_period(const struct skid_cell *cell)
{
	return cell->self.period - cell->parts->kernel - cell->parts->guest_kernel - cell->parts->guest_user;
}

static uint64_t guest_kernel_period(const struct skid_cell *cell)
{
	return cell->parts->guest_kernel;
}

static uint64_t guest_user_period(const struct skid_cell *cell)
{
	return cell->parts->guest_user;
}

static uint64_t mean_period(const struct skid_cell *cell)
{
	return cell->self.samples ? cell->self.period / cell->self.samples : 0;
}

#define MEAN_WEIGHT(name, index) \
	static uint64_t name(const struct skid_cell *cell) \
	{ \
		return cell->self.samples \
			       ? (cell->parts->weights[index] + cell->self.samples / 2) / cell->self.samples \
			       : 0; \
	}

MEAN_WEIGHT(mean_first_weight, 0)
MEAN_WEIGHT(mean_second_weight, 1)
MEAN_WEIGHT(mean_third_weight, 2)

/* The keys that read each part of a weight. */
static const char *const weight_keys[SKID_WEIGHT_PARTS] = { "local_weight", "local_ins_lat", "local_retire_lat" };

static const struct skid_key *const key_tables[] = { skid_place_keys, skid_sample_keys, skid_memory_keys,
						     skid_branch_keys, skid_type_keys };

static const struct skid_quantity metrics[] = {
	{ "overhead", "Overhead", self_period, .is_share = true },
	{ "overhead_children", "Children", total_period, .is_share = true },
	{ "overhead_sys", "sys", kernel_period, .is_share = true, .reads_parts = true },
	{ "overhead_us", "usr", user_period, .is_share = true, .reads_parts = true },
	{ "overhead_guest_sys", "guest sys", guest_kernel_period, .is_share = true, .reads_parts = true },
	{ "overhead_guest_us", "guest usr", guest_user_period, .is_share = true, .reads_parts = true },
	{ "sample", "Samples", self_samples, .is_share = false },
	{ "period", "Period", self_period, .is_share = false },
	{ "avg_period", "Avg Period", mean_period, .is_share = false },
	{ "weight1", "Weight1", mean_first_weight, .weight_part = 1, .reads_parts = true },
	{ "weight2", "Weight2", mean_second_weight, .weight_part = 2, .reads_parts = true },
	{ "weight3", "Weight3", mean_third_weight, .weight_part = 3, .reads_parts = true },
};

/* perf's keys that skid lacks. Each list has a comma on both sides of every name. */
static const struct {
	const char *names, *advice;
} missing_keys[] = {
	{ ",ipc_lbr,ipc_null,", "report does not count instructions; --total-cycles gives each block's cycles" },
	{ ",simd,", "only Arm's SPE traces have it, and those are not decoded; use perf for them" },
};

struct parser {
	struct skid_columns *columns;
	struct skid_describer *describer;
	const struct skid_header *header;
};

static const char *name_of(const struct skid_column *column)
{
	return column->key ? column->key->name : column->metric->name;
}

static size_t position_of(const struct skid_column_list *list, const char *name)
{
	size_t position = 0;
	while (position < list->count && strcmp(name_of(&list->items[position]), name) != 0)
		position++;
	return position;
}

bool skid_columns_have(const struct skid_column_list *list, const char *name)
{
	return position_of(list, name) < list->count;
}

static struct skid_error *add_column(struct skid_column_list *list, struct skid_column column)
{
	if (skid_columns_have(list, name_of(&column)))
		return NULL;
	if (list->count == SKID_MAX_COLUMNS)
		return skid_error_new("a report has at most %d columns", SKID_MAX_COLUMNS);
	list->items[list->count++] = column;
	return NULL;
}

static bool is_recorded(const struct parser *parser, uint64_t any_of)
{
	uint64_t recorded = 0;
	SKID_VEC_EACH(event, &parser->header->events)
		recorded |= (*event)->attr.sample_type;
	return !any_of || recorded & any_of;
}

static struct skid_error *check_recorded(const struct parser *parser, const struct skid_key *key, const char *name)
{
	if (is_recorded(parser, key->needs))
		return NULL;
	return skid_error_hint(skid_error_new("the samples do not carry what the key '%s' needs", name),
			       "record with %s", key->record_flag);
}

static struct skid_error *add_metric(struct parser *parser, struct skid_column_list *list,
				     const struct skid_quantity *metric)
{
	if (metric->weight_part) {
		const struct skid_key *key = skid_key_named(weight_keys[metric->weight_part - 1]);
		SKID_TRY(check_recorded(parser, key, metric->name));
		parser->columns->summed[metric->weight_part - 1] = key;
	}
	return add_column(list, (struct skid_column){ .metric = metric });
}

static struct skid_error *add_key(struct parser *parser, struct skid_column_list *list, const struct skid_key *key)
{
	SKID_TRY(check_recorded(parser, key, key->name));
	struct skid_columns *columns = parser->columns;
	if (key->of_branches && !skid_view_has_pairs(columns->view))
		return skid_error_hint(skid_error_new("the key '%s' describes branches, not samples", key->name),
				       "use it with 'skid report -b'");
	for (size_t i = 0; i < columns->key_count; i++) {
		if (!strcmp(columns->keys[i]->name, key->name))
			return add_column(list, (struct skid_column){ .key = columns->keys[i] });
	}
	if (columns->key_count == SKID_MAX_COLUMNS)
		return skid_error_new("a report has at most %d columns", SKID_MAX_COLUMNS);
	columns->keys[columns->key_count++] = key;
	return add_column(list, (struct skid_column){ .key = key });
}

static struct skid_error *add_field(struct parser *parser, struct skid_column_list *list, const char *only_event,
				    const struct skid_trace_field *field)
{
	struct skid_arena *arena = &parser->columns->arena;
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	/* The event's name also keeps a field called "comm" or "pid" apart from the key. */
	skid_buf_printf(&name, "%s.%s", only_event ?: "trace", field->name);
	struct skid_key key = skid_key_for_field(skid_arena_strdup(arena, skid_buf_string(&name)), only_event, field);
	const struct skid_key *stored = skid_arena_copy(arena, &key, sizeof(key));
	return key.name && stored && !name.failed ? add_key(parser, list, stored) : skid_error_nomem();
}

/* @selector is "%N" for the Nth event, or any part of a name. */
static bool event_matches(const struct skid_recorded_event *event, const char *selector)
{
	uint64_t number;
	if (*selector == '%' && skid_parse_u64(selector + 1, &number))
		return event->index + 1 == number;
	return strstr(event->name, selector);
}

/* Reads "FIELD", "EVENT.FIELD", "EVENT.*" or "trace_fields", which it may overwrite. */
static struct skid_error *add_fields(struct parser *parser, struct skid_column_list *list, char *word, bool *found)
{
	word[strcspn(word, "/")] = '\0'; /* Fields are always shown as "/raw" asks. */
	char *dot = strrchr(word, '.');
	const char *wanted = dot ? dot + 1 : word;
	if (dot)
		*dot = '\0';
	bool all = !strcmp(wanted, "*") || !strcmp(wanted, "trace_fields");

	SKID_VEC_EACH(event, &parser->header->events) {
		const struct skid_trace_format *format =
			skid_tracepoints_format(parser->describer->tracepoints, *event);
		if (!format || (dot && !event_matches(*event, word)))
			continue;
		for (size_t i = 0; i < format->field_count; i++) {
			const struct skid_trace_field *field = &format->fields[i];
			if (all ? field->is_common : strcmp(field->name, wanted) != 0)
				continue;
			*found = true;
			SKID_TRY(add_field(parser, list, dot || all ? (*event)->name : NULL, field));
		}
	}
	return NULL;
}

static struct skid_error *unknown_key(const char *word)
{
	SKID_AUTO(skid_buf) struct skid_buf listed = { 0 };
	skid_buf_printf(&listed, ",%s,", word);
	for (size_t i = 0; i < SKID_COUNT(missing_keys); i++) {
		if (strcasestr(missing_keys[i].names, skid_buf_string(&listed)))
			return skid_error_hint(skid_error_new("skid does not have perf's sort key '%s'", word), "%s",
					       missing_keys[i].advice);
	}

	struct skid_suggestion suggestion = { .word = word };
	listed.size = 0;
	for (size_t i = 0; i < SKID_COUNT(key_tables); i++) {
		for (const struct skid_key *key = key_tables[i]; key->name; key++) {
			skid_suggestion_offer(&suggestion, key->name);
			skid_suggestion_offer(&suggestion, key->alias ?: key->name);
			skid_buf_printf(&listed, "%s, ", key->name);
		}
	}
	for (size_t i = 0; i < SKID_COUNT(metrics); i++)
		skid_suggestion_offer(&suggestion, metrics[i].name);
	struct skid_error *err =
		skid_error_new("'%s' is neither a sort key nor a field of a recorded tracepoint", word);
	if (suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	return skid_error_hint(err, "the keys are %sand trace_fields", skid_buf_string(&listed));
}

static struct skid_error *add_word(struct parser *parser, struct skid_column_list *list, const char *word)
{
	for (size_t i = 0; i < SKID_COUNT(metrics); i++) {
		if (!strcasecmp(word, metrics[i].name) ||
		    (!strcasecmp(word, "samples") && metrics[i].of == self_samples))
			return add_metric(parser, list, &metrics[i]);
	}
	bool is_branch_type = skid_view_has_pairs(parser->columns->view) && !strcasecmp(word, "type");
	const struct skid_key *key = skid_key_named(is_branch_type ? "branch_type" : word);
	if (key)
		return add_key(parser, list, key);

	SKID_AUTO(skid_heap) char *copy = strdup(word);
	if (!copy)
		return skid_error_nomem();
	bool found = false;
	SKID_TRY(add_fields(parser, list, copy, &found));
	return found ? NULL : unknown_key(word);
}

static struct skid_error *add_words(struct parser *parser, struct skid_column_list *list, const char *text)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	char *rest = copy;
	size_t brace_start = SIZE_MAX; /* The first key since a brace opened. */
	for (const char *word; (word = strsep(&rest, ",+{} \t\r\n"));) {
		size_t first = parser->columns->key_count;
		SKID_TRY(*word ? add_word(parser, list, word) : NULL);
		for (size_t key = first; key < parser->columns->key_count; key++)
			parser->columns->shares_level[key] = key > SKID_MIN(first, brace_start);
		char separator = rest ? text[rest - copy - 1] : '\0';
		if (separator == '{' || separator == '}')
			brace_start = separator == '{' ? parser->columns->key_count : SIZE_MAX;
	}
	return NULL;
}

static struct skid_error *add_all(struct skid_column_list *list, const struct skid_column_list *from)
{
	for (size_t i = 0; i < from->count; i++)
		SKID_TRY(add_column(list, from->items[i]));
	return NULL;
}

static const char *default_keys(const struct parser *parser)
{
	static const char *const by_view[] = {
		[SKID_VIEW_BRANCH_HISTORY] = "srcline,symbol,dso",
		[SKID_VIEW_BRANCHES] = "comm,dso_from,symbol_from,symbol_to,cycles",
		[SKID_VIEW_BLOCKS] = "addr_from,addr_to,srcline_from,srcline_to,dso",
	};
	if (by_view[parser->columns->view])
		return by_view[parser->columns->view];
	bool only_tracepoints = false;
	SKID_VEC_EACH(event, &parser->header->events) {
		const struct skid_attr *attr = &(*event)->attr;
		if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
			continue;
		only_tracepoints = attr->sample_type & PERF_SAMPLE_RAW &&
				   skid_tracepoints_format(parser->describer->tracepoints, *event);
		if (!only_tracepoints)
			break;
	}
	if (!only_tracepoints)
		return "comm,dso,symbol";
	return parser->describer->options.raw_trace ? "trace_fields" : "trace";
}

/* perf's order, without what the recording lacks. */
static struct skid_error *add_memory_keys(struct parser *parser, struct skid_column_list *list)
{
	static const char *const names[] = {
		"local_weight",	  "mem",   "symbol", "dso",    "symbol_daddr", "dso_daddr",	"phys_daddr",
		"data_page_size", "snoop", "tlb",    "locked", "blocked",      "local_ins_lat", "local_retire_lat"
	};
	for (size_t i = 0; i < SKID_COUNT(names); i++) {
		const struct skid_key *key = skid_key_named(names[i]);
		SKID_TRY(is_recorded(parser, key->needs) ? add_key(parser, list, key) : NULL);
	}
	return NULL;
}

static void hide_if(struct skid_columns *columns, bool useless, const char *name)
{
	struct skid_column_list *shown = &columns->shown;
	size_t keys = 0, position = position_of(shown, name);
	for (size_t i = 0; i < shown->count; i++)
		keys += shown->items[i].key != NULL;
	if (!useless || keys < 2 || position == shown->count)
		return;
	shown->count--;
	memmove(&shown->items[position], &shown->items[position + 1],
		(shown->count - position) * sizeof(*shown->items));
}

static struct skid_error *add_default_metrics(struct parser *parser, const struct skid_columns_options *options,
					      const struct skid_column_list *asked)
{
	struct skid_columns *columns = parser->columns;
	const char *const shares[] = { "overhead_children", "overhead" };
	for (size_t i = !options->children; i < SKID_COUNT(shares); i++) {
		SKID_TRY(add_word(parser, &columns->shown, shares[i]));
		if (!skid_columns_have(asked, shares[i]) && !skid_columns_have(asked, "overhead"))
			SKID_TRY(add_word(parser, &columns->order, shares[i]));
	}
	SKID_TRY(add_words(parser, &columns->shown, options->cpu_modes ? "overhead_sys,overhead_us" : ""));
	SKID_TRY(add_words(parser, &columns->shown, options->samples ? "sample" : ""));
	SKID_TRY(add_words(parser, &columns->shown, options->view == SKID_VIEW_BLOCKS ? "period,avg_period" : ""));
	return add_words(parser, &columns->shown, options->period ? "period" : "");
}

struct skid_error *skid_columns_parse(struct skid_columns *columns, const struct skid_columns_options *options,
				      struct skid_describer *describer)
{
	struct parser parser = { columns, describer, describer->input->header };
	columns->view = options->view;
	columns->memory = options->memory;
	bool only_fields = options->fields && *options->fields != '+';
	struct skid_column_list asked = { 0 };
	if (options->sort ? *options->sort == '+' : !only_fields)
		SKID_TRY(options->memory ? add_memory_keys(&parser, &asked)
					 : add_words(&parser, &asked, default_keys(&parser)));
	SKID_TRY(add_words(&parser, &asked, options->sort ?: ""));
	SKID_TRY(add_words(&parser, &asked, options->parent ? "parent" : ""));

	if (!only_fields)
		SKID_TRY(add_default_metrics(&parser, options, &asked));
	SKID_TRY(add_words(&parser, &columns->shown, options->fields ?: ""));
	SKID_TRY(add_all(&columns->order, &asked));
	SKID_TRY(add_all(&columns->order, &columns->shown));
	SKID_TRY(add_all(&columns->shown, &asked));
	if (!columns->shown.count)
		return skid_error_hint(skid_error_new("--fields names no column"), "try --fields overhead,symbol");
	if (options->needs_parent && !skid_columns_have(&columns->order, "parent"))
		return skid_error_hint(skid_error_new("-x hides rows by their parent, and there is no such column"),
				       "add --parent REGEX");

	hide_if(columns, options->one_comm && !only_fields, "comm");
	hide_if(columns, options->one_binary && !only_fields, "dso");
	hide_if(columns, options->one_function && !only_fields && !options->children, "symbol");
	return NULL;
}

void skid_columns_cleanup(struct skid_columns *columns)
{
	skid_arena_cleanup(&columns->arena);
}

void skid_columns_each_name(void (*visit)(void *context, const char *name, const char *help), void *context)
{
	for (size_t i = 0; i < SKID_COUNT(key_tables); i++) {
		for (const struct skid_key *key = key_tables[i]; key->name; key++)
			visit(context, key->name, key->help);
	}
	for (size_t i = 0; i < SKID_COUNT(metrics); i++)
		visit(context, metrics[i].name, NULL);
}
