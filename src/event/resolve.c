/* resolve.c: finds what an event's words name. */
#include "event/resolve.h"

#include <linux/hw_breakpoint.h>

#include "base/text.h"
#include "event/field.h"
#include "event/generic.h"
#include "event/pfm.h"
#include "event/vendor.h"

struct skid_error *skid_resolver_use_words(struct skid_event_resolver *resolver, size_t count)
{
	const struct skid_spec *spec = resolver->spec;
	size_t allowed = count + !spec->term_text.text;
	if (spec->word_count > allowed)
		return skid_resolver_blame(resolver, spec->words[allowed],
					   skid_error_hint(skid_error_new("unexpected '%s'", spec->words[allowed].text),
							   "modifiers come last and together, as in cycles:upp"));
	resolver->modifiers = spec->word_count > count ? spec->words[count] : spec->modifiers;
	return NULL;
}

static const char *stem_of(const struct skid_event_resolver *resolver)
{
	const struct skid_spec *spec = resolver->spec;
	struct skid_word last = spec->words[spec->word_count - 1];
	size_t end = last.offset + last.length;
	if (spec->term_text.text)
		end = spec->term_text.offset + spec->term_text.length + 1;
	else if (resolver->modifiers.text)
		end = (const char *)memrchr(resolver->text, ':', last.offset) - resolver->text;
	else if (spec->length.offset > last.offset)
		end = spec->length.offset + spec->length.length;
	else
		end += resolver->text[end] == '\'';
	size_t start = spec->words[0].offset;
	char *stem = skid_arena_copy(&resolver->list->arena, resolver->text + start, end - start);
	return stem ? skid_trim(stem) : NULL;
}

struct skid_error *skid_resolver_add(struct skid_event_resolver *resolver, struct skid_pmu *pmu, uint32_t type,
				     uint64_t config, struct skid_event **out)
{
	struct skid_event_list *list = resolver->list;
	struct skid_event *event = skid_arena_alloc(&list->arena, sizeof(*event));
	const char *stem = stem_of(resolver);
	if (!event || !stem || !SKID_VEC_PUSH(&list->events, event))
		return skid_error_nomem();
	*event = (struct skid_event){ .attr = { .type = type, .config = config },
				      .stem = stem,
				      .pmu = pmu,
				      .leader = event,
				      .logical = list->logical_count - 1,
				      .unit = "",
				      .scale = 1 };
	*out = event;
	return list->events.count > SKID_MAX_EVENTS ? skid_error_new("more than %d events", SKID_MAX_EVENTS) : NULL;
}

/* Appends an event whose attributes are known, and applies the spec's terms. */
static struct skid_error *add_with_attr(struct skid_event_resolver *resolver, struct skid_pmu *pmu,
					struct skid_attr attr, bool with_formats)
{
	struct skid_event *event = NULL;
	struct skid_error *err = skid_resolver_add(resolver, pmu, attr.type, attr.config, &event);
	if (err || !event)
		return err;
	event->attr = attr;
	event->typed.flags = attr.flags;
	event->typed.sample_period = attr.sample_period ? UINT64_MAX : 0;
	return skid_terms_apply(resolver, event, NULL, with_formats);
}

/* When one word gave the events from @first on, each gets a name with its PMU. */
static struct skid_error *name_by_pmu(struct skid_event_resolver *resolver, size_t first, const char *word)
{
	struct skid_event_list *list = resolver->list;
	const char *terms = resolver->spec->term_text.text ?: "";
	for (size_t i = first; list->events.count - first > 1 && i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		event->pmu_stem = skid_event_list_printf(list, "%s/%s%s%s/", event->pmu->name, word,
							 *word && *terms ? "," : "", terms);
		if (!event->pmu_stem)
			return skid_error_nomem();
	}
	return NULL;
}

/* A hardware, cache or raw event: one for each kind of core. */
static struct skid_error *add_on_cores(struct skid_event_resolver *resolver, uint32_t type, uint64_t config)
{
	struct skid_catalog *catalog = resolver->list->catalog;
	size_t cores = skid_catalog_find_cores(catalog), first = resolver->list->events.count;
	for (size_t i = 0; i < SKID_MAX(cores, 1); i++) {
		struct skid_pmu *pmu = cores ? catalog->cores.items[i] : NULL;
		struct skid_event *event;
		SKID_TRY(skid_resolver_add(resolver, pmu, pmu && cores > 1 ? pmu->type : type, config, &event));
		if (type == PERF_TYPE_RAW)
			event->typed.config = UINT64_MAX;
		else
			skid_event_set_generic(resolver->list, event, type, config);
		SKID_TRY(skid_terms_apply(resolver, event, NULL, type == PERF_TYPE_RAW));
	}
	return name_by_pmu(resolver, first, resolver->spec->words[0].text);
}

static struct skid_error *add_generic(struct skid_event_resolver *resolver, const struct skid_generic *generic)
{
	if (generic->type != PERF_TYPE_SOFTWARE)
		return add_on_cores(resolver, generic->type, generic->config);
	struct skid_event *event;
	SKID_TRY(skid_resolver_add(resolver, skid_catalog_pmu(resolver->list->catalog, "software"), generic->type,
				   generic->config, &event));
	event->tool = generic->tool;
	if (event->tool)
		event->unit = "ns";
	return skid_terms_apply(resolver, event, NULL, false);
}

static struct skid_error *add_aliases(struct skid_event_resolver *resolver, const char *name)
{
	size_t first = resolver->list->events.count;
	struct skid_catalog *catalog = resolver->list->catalog;
	skid_catalog_find_cores(catalog);
	/* Cores come first, in the order that generic events have. */
	for (size_t i = 0; i < catalog->cores.count + catalog->pmus.count; i++) {
		bool among_cores = i < catalog->cores.count;
		struct skid_pmu *pmu =
			among_cores ? catalog->cores.items[i] : &catalog->pmus.items[i - catalog->cores.count];
		struct skid_alias alias = { 0 };
		if (pmu->core == among_cores)
			SKID_TRY(skid_catalog_alias(pmu, name, &alias));
		if (!alias.terms)
			continue;
		struct skid_event *event;
		SKID_TRY(skid_resolver_add(resolver, pmu, skid_pmu_load(pmu)->type, 0, &event));
		SKID_TRY(skid_terms_apply(resolver, event, &alias, true));
	}
	return name_by_pmu(resolver, first, name);
}

/* With several matches, those that lack the terms are passed over, as long as one has them. */
static struct skid_error *add_on_pmus(struct skid_event_resolver *resolver, const char *pattern)
{
	struct skid_event_list *list = resolver->list;
	const struct skid_pmu *exact = skid_catalog_pmu(list->catalog, pattern);
	SKID_AUTO(skid_error) struct skid_error *first_error = NULL;
	size_t first = list->events.count;
	SKID_VEC_EACH(pmu, &list->catalog->pmus) {
		if (exact ? pmu != exact : !skid_pmu_matches(pmu, pattern))
			continue;
		if (skid_pmu_load(pmu)->type == UINT32_MAX)
			return skid_error_new("cannot read the type of PMU '%s' in sysfs", pmu->name);
		struct skid_event *event;
		SKID_TRY(skid_resolver_add(resolver, pmu, pmu->type, 0, &event));
		struct skid_error *err = skid_terms_apply(resolver, event, NULL, true);
		list->events.count -= err != NULL;
		if (first_error)
			skid_error_free(err);
		else
			first_error = err;
	}
	return list->events.count == first ? SKID_TAKE(first_error) : name_by_pmu(resolver, first, "");
}

/* Tries the first word as a generic name, a PMU, an alias and a raw code. Appends nothing if it is none of them. */
static struct skid_error *add_named(struct skid_event_resolver *resolver)
{
	const char *name = resolver->spec->words[0].text;
	const size_t *count = &resolver->list->events.count, before = *count;
	struct skid_generic generic;
	uint64_t config;
	if (skid_generic_find(name, &generic))
		return add_generic(resolver, &generic);
	if (resolver->spec->term_text.text)
		SKID_TRY(add_on_pmus(resolver, name));
	if (*count == before)
		SKID_TRY(add_aliases(resolver, name));
	if (*count == before && skid_parse_raw(name, &config))
		return add_on_cores(resolver, PERF_TYPE_RAW, config);
	return NULL;
}

static struct skid_error *add_numeric(struct skid_event_resolver *resolver, uint64_t type, uint64_t config)
{
	SKID_TRY(skid_resolver_use_words(resolver, 2));
	if (type > UINT32_MAX)
		return skid_resolver_blame(resolver, resolver->spec->words[0], skid_error_new("a type has 32 bits"));
	struct skid_catalog *catalog = resolver->list->catalog;
	struct skid_pmu *pmu = skid_catalog_pmu_of_type(catalog, (uint32_t)type);
	bool is_generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
	if (is_generic && config >> 32)
		pmu = skid_catalog_pmu_of_type(catalog, (uint32_t)(config >> 32));
	else if (!pmu && (is_generic || type == PERF_TYPE_RAW) && skid_catalog_find_cores(catalog))
		pmu = catalog->cores.items[0];
	return add_with_attr(resolver, pmu, (struct skid_attr){ .type = (uint32_t)type, .config = config }, false);
}

static struct skid_error *parse_access(struct skid_event_resolver *resolver, struct skid_word word, uint32_t *access)
{
	*access = 0;
	for (const char *letter = word.text; *letter; letter++) {
		uint32_t bit = *letter == 'r' ? HW_BREAKPOINT_R : *letter == 'w' ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
		if (*access & bit || !strchr("rwx", *letter))
			return skid_resolver_blame(
				resolver, word, skid_error_new("an access is made of r, w and x, each at most once"));
		*access |= bit;
	}
	return NULL;
}

static struct skid_error *add_breakpoint(struct skid_event_resolver *resolver)
{
	const struct skid_spec *spec = resolver->spec;
	uint64_t address, length = HW_BREAKPOINT_LEN_4;
	uint32_t access = HW_BREAKPOINT_RW;
	bool has_access = spec->word_count > 2 && !skid_modifiers_plausible(spec->words[2].text);
	SKID_TRY(skid_resolver_use_words(resolver, 2 + has_access));
	if (!skid_parse_u64(spec->words[1].text, &address))
		return skid_resolver_blame(resolver, spec->words[1],
					   skid_error_hint(skid_error_new("a breakpoint needs an address"),
							   "write mem:0xADDRESS[/LENGTH][:rwx]"));
	if (has_access)
		SKID_TRY(parse_access(resolver, spec->words[2], &access));
#ifndef __aarch64__
	if (access == HW_BREAKPOINT_X)
		length = sizeof(long);
#endif
	if (spec->length.text && !skid_parse_u64(spec->length.text, &length))
		return skid_resolver_blame(resolver, spec->length, skid_error_new("a length is a number of bytes"));
	struct skid_attr attr = {
		.type = PERF_TYPE_BREAKPOINT, .bp_type = access, .config1 = address, .config2 = length
	};
	return add_with_attr(resolver, skid_catalog_pmu(resolver->list->catalog, "breakpoint"), attr, false);
}

/* libpfm4 has modifiers of its own, each behind a colon. Ours are a last word of our letters. */
static struct skid_error *add_from_pfm(struct skid_event_resolver *resolver)
{
	const struct skid_spec *spec = resolver->spec;
	struct skid_catalog *catalog = resolver->list->catalog;
	size_t count = spec->word_count;
	count -= count > 1 && !spec->term_text.text && skid_modifiers_plausible(spec->words[count - 1].text);
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	for (size_t i = 0; i < count; i++)
		skid_buf_printf(&name, "%s%s", i ? ":" : "", spec->words[i].text);
	struct skid_attr attr;
	if (!skid_pfm_encode(skid_catalog_pfm(catalog), skid_buf_string(&name), &attr))
		return NULL;
	SKID_TRY(skid_resolver_use_words(resolver, count));
	struct skid_pmu *pmu = skid_catalog_pmu_of_type(catalog, attr.type);
	if (!pmu && attr.type == PERF_TYPE_RAW && skid_catalog_find_cores(catalog))
		pmu = catalog->cores.items[0];
	return add_with_attr(resolver, pmu, attr, true);
}

static struct skid_error *unknown_name(struct skid_event_resolver *resolver)
{
	struct skid_catalog *catalog = resolver->list->catalog;
	struct skid_word word = resolver->spec->words[0];
	bool may_be_pmu = resolver->spec->term_text.text;
	struct skid_suggestion suggestion = { .word = word.text };
	for (const struct skid_generic *generic = skid_generics; generic->name; generic++) {
		skid_suggestion_offer(&suggestion, generic->name);
		skid_suggestion_offer(&suggestion, generic->other_name ?: generic->name);
	}
	SKID_AUTO(skid_listing) struct skid_listing others = { 0 };
	skid_generic_cache_names(&others);
	skid_pfm_names(catalog->pfm, &others);
	SKID_VEC_EACH(name, &others.names)
		skid_suggestion_offer(&suggestion, *name);
	SKID_VEC_EACH(pmu, &catalog->pmus) {
		if (may_be_pmu)
			skid_suggestion_offer(&suggestion, pmu->name);
		const struct skid_listing *aliases = skid_pmu_aliases(pmu);
		SKID_VEC_EACH(alias, &aliases->names)
			skid_suggestion_offer(&suggestion, *alias);
	}
	skid_vendor_suggest(catalog->vendor, &suggestion);

	struct skid_error *err = skid_error_new("unknown %s '%s'", may_be_pmu ? "PMU or event" : "event", word.text);
	skid_resolver_blame(resolver, word, err);
	bool wants_core = skid_starts_with(word.text, "cpu") && may_be_pmu;
	const struct skid_vendor_event *vendors = skid_vendor_find(catalog->vendor, NULL, word.text);
	if (vendors && !skid_catalog_can_count(catalog, vendors))
		return skid_error_hint(skid_error_cause(err, "it belongs to the PMU '%s', which this machine lacks",
							vendors->pmu ?: "cpu"),
				       "a VM seldom has uncore PMUs, and a host needs their driver; see 'skid doctor'");
	if (suggestion.best && !suggestion.distance)
		return skid_error_cause(err, "it is known, but not with these words, or not for a PMU of this machine");
	if (!skid_catalog_pmu(catalog, word.text) && (!strcmp(word.text, "ibs_op") || !strcmp(word.text, "ibs_fetch")))
		return skid_error_hint(
			skid_error_cause(err, "IBS needs an AMD processor, and most virtual machines hide it"),
			"'skid record --insn' picks what this machine has; plain 'skid record' works anywhere");
	if (wants_core && !skid_starts_with(word.text, "cpu-") && !skid_catalog_find_cores(catalog))
		return skid_error_hint(skid_error_cause(err, "this machine has no hardware PMU"),
				       "use a software event, such as cpu-clock; 'skid list' has them all");
	if (strchr(word.text, '.') && !skid_catalog_find_cores(catalog))
		skid_error_cause(err, "this machine has no hardware PMU");
	if (wants_core && !strcmp(word.text, "cpu") && skid_catalog_find_cores(catalog))
		suggestion.best = catalog->cores.items[0]->name;
	if (suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	if (skid_catalog_pmu(catalog, word.text))
		return skid_error_hint(err, "that is a PMU: write %s/TERMS/", word.text);
	return skid_error_hint(err, "see 'skid list'; for a vendor's names, point --events-dir at its JSON files");
}

/* NAME, NAME:MODIFIERS, SYSTEM:TRACEPOINT, or a name of libpfm4's. */
static struct skid_error *add_by_name(struct skid_event_resolver *resolver)
{
	const struct skid_spec *spec = resolver->spec;
	const size_t *count = &resolver->list->events.count, before = *count;
	struct skid_generic generic;
	bool modified = spec->word_count == 2 && !spec->term_text.text && skid_modifiers_plausible(spec->words[1].text);
	bool one_word = spec->word_count == 1 || modified || skid_generic_find(spec->words[0].text, &generic);
	if (one_word) {
		SKID_TRY(skid_resolver_use_words(resolver, 1));
		SKID_TRY(add_named(resolver));
	}
	SKID_AUTO(skid_error) struct skid_error *miss = NULL;
	if (*count == before && spec->word_count > 1)
		SKID_TRY(skid_resolve_tracepoints(resolver, &miss));
	if (*count == before)
		SKID_TRY(add_from_pfm(resolver));
	if (*count == before && !one_word && spec->word_count == 2 && !spec->term_text.text) {
		/* An alias with a wrong modifier is reported as that, later. */
		SKID_TRY(skid_resolver_use_words(resolver, 1));
		SKID_TRY(add_named(resolver));
	}
	if (*count > before)
		return NULL;
	return one_word ? unknown_name(resolver) : SKID_TAKE(miss);
}

/* The kernel's PMU of this name, if there is one, has the first say. Any other word names a pinned entry. */
static struct skid_error *add_persistent(struct skid_event_resolver *resolver)
{
	struct skid_event_list *list = resolver->list;
	const struct skid_spec *spec = resolver->spec;
	struct skid_pmu *pmu = skid_catalog_pmu(list->catalog, "persistent");
	struct skid_alias alias = { 0 };
	SKID_TRY(skid_resolver_use_words(resolver, 1));
	SKID_TRY(pmu && spec->terms ? skid_catalog_alias(pmu, spec->terms->name.text, &alias) : NULL);
	bool in_kernel = pmu && (alias.terms || strchr(spec->term_text.text, '='));
	struct skid_event *event = NULL;
	struct skid_error *err =
		skid_resolver_add(resolver, in_kernel ? pmu : NULL, in_kernel ? pmu->type : UINT32_MAX, 0, &event);
	if (err || !event)
		return err;
	event->tool = SKID_TOOL_PERSISTENT;
	if (!(event->persistent = skid_arena_strdup(&list->arena, spec->term_text.text)))
		return skid_error_nomem();
	return in_kernel ? skid_terms_apply(resolver, event, NULL, true) : NULL;
}

static struct skid_error *add_any(struct skid_event_resolver *resolver)
{
	static const struct {
		const char *prefix;
		struct skid_error *(*add)(struct skid_event_resolver *resolver);
	} forms[] = {
		{ "mem", add_breakpoint },
		{ "uprobe", skid_resolve_uprobe },
		{ "uretprobe", skid_resolve_uprobe },
		{ "kprobe", skid_resolve_kprobe },
		{ "kretprobe", skid_resolve_kprobe },
	};
	const struct skid_spec *spec = resolver->spec;
	uint64_t type, config;
	for (size_t i = 0; spec->word_count > 1 && i < SKID_COUNT(forms); i++) {
		if (!strcmp(spec->words[0].text, forms[i].prefix))
			return forms[i].add(resolver);
	}
	if (spec->term_text.text && !strcmp(spec->words[0].text, "persistent"))
		return add_persistent(resolver);
	if (spec->word_count > 1 && skid_parse_u64(spec->words[0].text, &type) &&
	    skid_parse_u64(spec->words[1].text, &config))
		return add_numeric(resolver, type, config);
	return add_by_name(resolver);
}

struct skid_error *skid_resolve(struct skid_event_resolver *resolver)
{
	struct skid_event_list *list = resolver->list;
	size_t first = list->events.count;
	SKID_TRY(add_any(resolver));
	for (size_t i = first; i < list->events.count; i++) {
		struct skid_event *event = list->events.items[i];
		uint32_t type = event->attr.type;
		if ((type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT || event->probe) &&
		    !event->typed.sample_period)
			skid_event_choose(list, event, &event->attr.sample_period, UINT64_MAX, 1,
					  "tracepoints, probes and breakpoints sample every hit");
	}
	return NULL;
}
