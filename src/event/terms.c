/* terms.c: what stands between an event's slashes. */
#include <inttypes.h>

#include "base/text.h"
#include "event/branch.h"
#include "event/field.h"
#include "event/generic.h"
#include "event/resolve.h"
#include "event/vendor.h"

struct setting {
	struct skid_event_list *list;
	struct skid_event *event;
	const char *name;
	const char *text; /* NULL for a bare name. */
	uint64_t number; /* 1 for a bare name. */
};

/* Spreads @value over the positions of @bits. Bits that are typed already stay set, so formats may overlap. */
static struct skid_error *deposit(const struct setting *setting, struct skid_format format, uint64_t value)
{
	uint64_t spread = 0, rest = value;
	for (uint64_t bits = format.bits; bits; bits &= bits - 1, rest >>= 1)
		spread |= rest & 1 ? bits & -bits : 0;
	if (rest) {
		int width = __builtin_popcountll(format.bits);
		return skid_error_cause(skid_error_new("%s is too wide for '%s'", setting->text, setting->name),
					"it has %d bit%s, so its maximum is %" PRIu64, width, width > 1 ? "s" : "",
					UINT64_MAX >> (64 - width));
	}
	uint64_t *word = &setting->event->attr.words[format.word], *typed = &setting->event->typed.words[format.word];
	*word = (*word & ~(format.bits & ~*typed)) | spread;
	*typed |= format.bits;
	return NULL;
}

static struct skid_error *assign(const struct setting *setting, unsigned word, uint64_t bits, uint64_t value)
{
	setting->event->attr.words[word] &= ~bits;
	return deposit(setting, (struct skid_format){ word, bits }, value);
}

static struct skid_error *set_word(const struct setting *setting, uint64_t word)
{
	if (word >= SKID_ATTR_WORDS)
		return skid_error_cause(skid_error_new("'%s' is past the end of perf_event_attr", setting->name),
					"its words are attr0 to attr%d", SKID_ATTR_WORDS - 1);
	if (word == SKID_WORD_TYPE && setting->number & SKID_HIGH_HALF)
		return skid_error_cause(skid_error_new("'%s' would write the size field", setting->name),
					"bits 32-63 of word 0 hold the size of perf_event_attr, which skid sets");
	if (!skid_word_is_bit_set((unsigned)word))
		return assign(setting, (unsigned)word, word == SKID_WORD_TYPE ? SKID_LOW_HALF : UINT64_MAX,
			      setting->number);
	/* Zeros in a whole word of flags are not choices: the event must still be able to start disabled. */
	setting->event->attr.words[word] |= setting->number;
	setting->event->typed.words[word] |= setting->number;
	return NULL;
}

static struct skid_error *set_name(const struct setting *setting)
{
	struct skid_event *event = setting->event;
	event->named = true;
	event->name = event->logical_name = skid_arena_strdup(&setting->list->arena, setting->text);
	return event->name ? NULL : skid_error_nomem();
}

static struct skid_error *set_rate(const struct setting *setting)
{
	SKID_TRY(assign(setting, SKID_WORD_FLAGS, SKID_ATTR_FREQ, !strcmp(setting->name, "freq")));
	return assign(setting, SKID_WORD_PERIOD, UINT64_MAX, setting->number);
}

static struct skid_error *set_per_core(const struct setting *setting)
{
	setting->event->per_core = setting->number;
	return setting->number > 1 ? skid_error_new("percore is 0 or 1") : NULL;
}

static struct skid_error *set_cpus(const struct setting *setting)
{
	struct skid_cpus cpus;
	const struct skid_pmu *pmu = skid_catalog_pmu(setting->list->catalog, setting->text);
	if (pmu && pmu->cpus)
		cpus = *pmu->cpus;
	else
		SKID_TRY(skid_cpus_parse(setting->text, &cpus));
	for (size_t i = 0; setting->event->cpus && i < SKID_COUNT(cpus.bits); i++)
		cpus.bits[i] |= setting->event->cpus->bits[i];
	setting->event->cpus = skid_arena_copy(&setting->list->arena, &cpus, sizeof(cpus));
	return setting->event->cpus ? NULL : skid_error_nomem();
}

static struct skid_error *set_branch_type(const struct setting *setting)
{
	uint64_t types = 0;
	if (strcmp(setting->text, "no"))
		SKID_TRY(skid_branch_types_parse(setting->text, &types));
	SKID_TRY(assign(setting, SKID_WORD_SAMPLE_TYPE, PERF_SAMPLE_BRANCH_STACK, types != 0));
	return assign(setting, SKID_WORD_BRANCH_TYPE, UINT64_MAX, types);
}

/* The index of the value among @choices, which end with NULL. */
static struct skid_error *pick(const struct setting *setting, const char *const *choices, size_t *out)
{
	SKID_AUTO(skid_buf) struct skid_buf all = { 0 };
	for (*out = 0; choices[*out]; ++*out) {
		if (!strcasecmp(choices[*out], setting->text))
			return NULL;
		skid_buf_printf(&all, "%s%s", *out ? ", " : "", choices[*out]);
	}
	return skid_error_hint(skid_error_new("%s cannot be '%s'", setting->name, setting->text), "use one of %s",
			       skid_buf_string(&all));
}

static struct skid_error *set_call_graph(const struct setting *setting)
{
	static const char *const modes[] = { "fp", "dwarf", "lbr", "no", NULL };
	size_t mode;
	SKID_TRY(pick(setting, modes, &mode));
	setting->event->call_graph = modes[mode];
	return NULL;
}

static struct skid_error *set_stack_size(const struct setting *setting)
{
	if (!setting->number || setting->number > 65528)
		return skid_error_new("stack-size runs from 1 to 65528 bytes");
	setting->event->stack_size = (uint32_t)SKID_ALIGN_UP(setting->number, 8);
	return NULL;
}

static struct skid_error *set_aux_action(const struct setting *setting)
{
	size_t bit;
	SKID_TRY(pick(setting, (const char *const[]){ "start-paused", "pause", "resume", NULL }, &bit));
	return assign(setting, offsetof(struct skid_attr, aux_action) / 8, 1ULL << (32 + bit), 1);
}

static struct skid_error *set_generic(const struct setting *setting)
{
	uint32_t type = strstr(setting->name, "cache") ? PERF_TYPE_HW_CACHE : PERF_TYPE_HARDWARE;
	if (!setting->event->pmu || !setting->event->pmu->core || setting->number > UINT32_MAX)
		return skid_error_new("%s takes a 32-bit number, on a core PMU", setting->name);
	skid_event_set_generic(setting->list, setting->event, type, setting->number);
	return NULL;
}

static struct skid_error *set_ratio(const struct setting *setting)
{
	setting->event->unavailable = "skid does not derive ratio-to-prev; give each event a period and an acr_mask";
	return strtod(setting->text, NULL) > 0 ? NULL : skid_error_new("ratio-to-prev is a number above 0");
}

static struct skid_error *set_nothing(const struct setting *setting)
{
	skid_notes_add(&setting->list->notes, skid_error_new("the term '%s' changes nothing in skid", setting->name));
	return NULL;
}

/* Terms that every event takes. A row without `set` assigns to `format`. */
static const struct common_term {
	const char *name;
	struct skid_error *(*set)(const struct setting *setting);
	bool takes_text, only_recording, negated;
	struct skid_format format;
} common_terms[] = {
	{ "name", set_name, .takes_text = true },
	{ "period", set_rate, .takes_text = false },
	{ "percore", set_per_core, .takes_text = false },
	{ "metric-id", set_nothing, .takes_text = true },
	{ "cpu", set_cpus, .takes_text = true },
	{ "legacy-hardware-config", set_generic, .takes_text = false },
	{ "legacy-cache-config", set_generic, .takes_text = false },
	{ "freq", set_rate, .only_recording = true },
	{ "branch_type", set_branch_type, .takes_text = true, .only_recording = true },
	{ "time", .only_recording = true, .format = { SKID_WORD_SAMPLE_TYPE, PERF_SAMPLE_TIME } },
	{ "call-graph", set_call_graph, .takes_text = true, .only_recording = true },
	{ "stack-size", set_stack_size, .only_recording = true },
	{ "max-stack", .only_recording = true, .format = { 13, 0xffffULL << 32 } },
	{ "nr", set_nothing, .only_recording = true },
	{ "inherit", .format = { SKID_WORD_FLAGS, SKID_ATTR_INHERIT } },
	{ "no-inherit", .negated = true, .format = { SKID_WORD_FLAGS, SKID_ATTR_INHERIT } },
	{ "overwrite", .only_recording = true, .format = { SKID_WORD_FLAGS, SKID_ATTR_WRITE_BACKWARD } },
	{ "no-overwrite", .only_recording = true, .negated = true,
	  .format = { SKID_WORD_FLAGS, SKID_ATTR_WRITE_BACKWARD } },
	{ "aux-output", .only_recording = true, .format = { SKID_WORD_FLAGS, SKID_ATTR_AUX_OUTPUT } },
	{ "aux-sample-size", .only_recording = true, .format = { 14, SKID_LOW_HALF } },
	{ "aux-action", set_aux_action, .takes_text = true, .only_recording = true },
	{ "ratio-to-prev", set_ratio, .takes_text = true, .only_recording = true },
};

static const struct common_term *find_common(const char *name)
{
	for (size_t i = 0; i < SKID_COUNT(common_terms); i++) {
		if (!strcmp(common_terms[i].name, name))
			return &common_terms[i];
	}
	return NULL;
}

void skid_event_set_generic(struct skid_event_list *list, struct skid_event *event, uint32_t type, uint64_t config)
{
	event->attr.type = type;
	event->attr.config = config;
	if (event->pmu && skid_catalog_find_cores(list->catalog) > 1)
		skid_event_choose(list, event, &event->attr.config, SKID_HIGH_HALF, (uint64_t)event->pmu->type << 32,
				  "on a hybrid CPU the upper half of config names the PMU");
}

bool skid_parse_raw(const char *text, uint64_t *config)
{
	if (*text++ != 'r')
		return false;
	text += strncasecmp(text, "0x", 2) ? 0 : 2;
	size_t digits = strspn(text, "0123456789abcdefABCDEF");
	*config = strtoull(text, NULL, 16);
	return digits && digits <= 16 && !text[digits];
}

/* The terms of one event, with those of its alias first. */
struct plan {
	struct skid_event_resolver *resolver;
	struct skid_event *event;
	struct skid_pmu *pmu; /* NULL if formats do not apply. */
	const char *alias;
	struct skid_word alias_place;
	SKID_VEC(struct step {
		const struct skid_term *term;
		struct skid_format format;
		bool from_alias;
	}) steps;
	struct skid_arena arena;
};

static void plan_cleanup(struct plan *plan)
{
	SKID_VEC_FREE(&plan->steps);
	skid_arena_cleanup(&plan->arena);
}

static struct skid_error *add_step(struct plan *plan, const struct skid_term *term, bool from_alias)
{
	struct step step = { .term = term, .from_alias = from_alias };
	if (strcmp(term->name.text, "name") && strcmp(term->name.text, "period"))
		SKID_TRY(skid_pmu_format(plan->pmu, term->name.text, &step.format));
	/* A term replaces an earlier one of its name, but an alias never replaces what was typed. */
	SKID_VEC_EACH(earlier, &plan->steps) {
		if (!strcmp(earlier->term->name.text, term->name.text) && strcmp(term->name.text, "cpu")) {
			if (!from_alias || earlier->from_alias)
				*earlier = step;
			return NULL;
		}
	}
	return SKID_VEC_PUSH(&plan->steps, step) ? NULL : skid_error_nomem();
}

static struct skid_error *add_alias(struct plan *plan, const struct skid_alias *alias, struct skid_word place)
{
	if (plan->alias)
		return skid_error_new("'%s' and '%s' both name the event", plan->alias, alias->name);
	plan->alias = alias->name;
	plan->alias_place = place;
	plan->event->unit = alias->unit ?: "";
	plan->event->scale = alias->scale;
	plan->event->per_package = alias->per_package;
	plan->event->snapshot = alias->snapshot;
	struct skid_term *terms;
	struct skid_error *err = skid_syntax_terms(alias->terms, &plan->arena, &terms);
	if (err)
		return skid_error_wrap(err, "alias '%s' is defined as '%s'", alias->name, alias->terms);
	for (const struct skid_term *term = terms; term; term = term->next)
		SKID_TRY(add_step(plan, term, true));
	return NULL;
}

/* A generic name's sysfs alias can take formats beside it, which the generic number cannot. */
static bool has_typed_format(const struct plan *plan)
{
	for (const struct skid_term *term = plan->resolver->spec->terms; term; term = term->next) {
		if (skid_pmu_text(plan->pmu, "format", term->name.text))
			return true;
	}
	return false;
}

/* Handles a term that names the event: an alias, a generic name or rHEX. */
static struct skid_error *add_naming_term(struct plan *plan, struct skid_word word, bool *found)
{
	struct skid_alias alias;
	struct skid_generic generic;
	uint64_t config;
	SKID_TRY(skid_catalog_alias(plan->pmu, word.text, &alias));
	bool is_generic = skid_generic_find(word.text, &generic) && !generic.tool;
	if (!alias.terms && is_generic && generic.name && has_typed_format(plan))
		SKID_TRY(skid_catalog_alias(plan->pmu, generic.name, &alias));
	*found = true;
	if (alias.terms)
		return add_alias(plan, &alias, word);
	if (is_generic && generic.type != PERF_TYPE_SOFTWARE && plan->pmu->core) {
		if (has_typed_format(plan))
			return skid_error_hint(
				skid_error_new("the generic event '%s' cannot take format terms", word.text),
				"give its code instead, as in %s/event=...,.../", plan->pmu->name);
		skid_event_set_generic(plan->resolver->list, plan->event, generic.type, generic.config);
	} else if (is_generic && generic.type == plan->pmu->type) {
		plan->event->attr.config = generic.config;
	} else if (skid_parse_raw(word.text, &config)) {
		plan->event->attr.config = config;
		plan->event->typed.config = UINT64_MAX;
	} else {
		*found = false;
	}
	return NULL;
}

static struct skid_error *add_typed_term(struct plan *plan, const struct skid_term *term)
{
	const char *name = term->name.text;
	uint64_t number;
	bool found = false;
	if (plan->pmu && !term->value.text && !find_common(name) && !skid_pmu_text(plan->pmu, "format", name))
		SKID_TRY(add_naming_term(plan, term->name, &found));
	else if (plan->pmu && term->value.text && !strcmp(name, "event") && !skid_parse_u64(term->value.text, &number))
		SKID_TRY(add_naming_term(plan, term->value, &found));
	return found ? NULL : add_step(plan, term, false);
}

static struct skid_error *unknown_term(const struct plan *plan, const char *name)
{
	struct skid_suggestion suggestion = { .word = name };
	for (size_t i = 0; i < SKID_COUNT(common_terms); i++)
		skid_suggestion_offer(&suggestion, common_terms[i].name);
	skid_suggestion_offer(&suggestion, "config");
	SKID_AUTO(skid_listing) struct skid_listing formats = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf all = { 0 };
	struct skid_error *err = plan->pmu ? skid_error_new("PMU '%s' has no term or event '%s'", plan->pmu->name, name)
					   : skid_error_new("unknown term '%s'", name);
	if (plan->pmu) {
		skid_pmu_formats(plan->pmu, &formats);
		SKID_VEC_EACH(format, &formats.names) {
			skid_suggestion_offer(&suggestion, *format);
			skid_buf_printf(&all, "%s, ", *format);
		}
		const struct skid_listing *aliases = skid_pmu_aliases(plan->pmu);
		SKID_VEC_EACH(alias, &aliases->names)
			skid_suggestion_offer(&suggestion, *alias);
		skid_vendor_suggest(plan->pmu->catalog->vendor, &suggestion);
	}
	if (suggestion.best && strcasecmp(suggestion.best, name))
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	return skid_error_hint(err, "it takes %sconfig, period, name and perf's other terms", skid_buf_string(&all));
}

static void note_flag_of_another_name(const struct plan *plan, const struct step *step)
{
	const char *name = step->term->name.text;
	for (const struct skid_field *field = skid_fields; field->name; field++) {
		uint64_t overlap = field->bits & step->format.bits;
		if (step->format.word != SKID_WORD_FLAGS || field->word != SKID_WORD_FLAGS || !overlap ||
		    !strcmp(field->name, name) || skid_starts_with(field->name, "__reserved"))
			continue;
		struct skid_error *note =
			skid_error_new("format '%s' of PMU '%s' lands on attr5:%d, which is the flag %s", name,
				       plan->pmu->name, __builtin_ctzll(overlap), field->name);
		skid_notes_add(&plan->resolver->list->notes,
			       skid_error_cause(note, "a stock kernel will read that bit as %s", field->name));
	}
}

static struct skid_error *apply_step(struct plan *plan, const struct step *step)
{
	struct setting setting = { plan->resolver->list, plan->event, step->term->name.text, step->term->value.text,
				   1 };
	const struct common_term *common = step->format.bits ? NULL : find_common(setting.name);
	uint64_t word = 0;
	if (*setting.name == '@') {
		plan->event->unavailable = "an @ term configures a trace sink, and skid does not record AUX traces";
		return NULL;
	}
	if (!step->format.bits && !common && !skid_word_named(setting.name, &word))
		return unknown_term(plan, setting.name);
	if (setting.text && !strcmp(setting.text, "?"))
		return skid_error_hint(skid_error_new("the term '%s' needs a value", setting.name),
				       "add %s=NUMBER between the slashes", setting.name);
	if (common && common->takes_text && !setting.text)
		return skid_error_new("the term '%s' needs a value", setting.name);
	if (setting.text && !(common && common->takes_text) && !skid_parse_u64(setting.text, &setting.number))
		return skid_error_new("'%s' takes a decimal or 0x number of up to 64 bits, not '%s'", setting.name,
				      setting.text);
	if (step->format.bits) {
		note_flag_of_another_name(plan, step);
		return deposit(&setting, step->format, setting.number);
	}
	if (!common)
		return set_word(&setting, word);
	if (common->only_recording && !step->from_alias && !plan->event->recording_term)
		plan->event->recording_term = common->name;
	if (common->set)
		return common->set(&setting);
	return assign(&setting, common->format.word, common->format.bits,
		      common->negated ? !setting.number : setting.number);
}

static struct skid_word whole_term(const struct skid_term *term)
{
	struct skid_word last = term->value.text ? term->value : term->name;
	return (struct skid_word){ .offset = term->name.offset,
				   .length = last.offset + last.length - term->name.offset };
}

struct skid_error *skid_terms_apply(struct skid_event_resolver *resolver, struct skid_event *event,
				    const struct skid_alias *alias, bool with_formats)
{
	SKID_AUTO(plan) struct plan plan = { .resolver = resolver, .event = event };
	plan.pmu = with_formats ? event->pmu : NULL;
	struct skid_error *err = alias ? add_alias(&plan, alias, resolver->spec->words[0]) : NULL;
	if (err)
		return skid_resolver_blame(resolver, resolver->spec->words[0], err);
	for (const struct skid_term *term = resolver->spec->terms; term; term = term->next) {
		if ((err = add_typed_term(&plan, term)))
			return skid_resolver_blame(resolver, whole_term(term), err);
	}
	/* Whole words come first, so that formats add to them wherever they stand. */
	for (int formats = 0; formats <= 1; formats++) {
		SKID_VEC_EACH(step, &plan.steps) {
			if ((step->format.bits != 0) == formats && (err = apply_step(&plan, step)))
				return skid_resolver_blame(
					resolver, step->from_alias ? plan.alias_place : whole_term(step->term), err);
		}
	}
	return NULL;
}
