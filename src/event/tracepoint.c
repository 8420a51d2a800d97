/* tracepoint.c: SYSTEM:NAME, with globs on both sides. */
#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "event/resolve.h"

static bool is_glob(const char *text)
{
	return strpbrk(text, "*?[");
}

static struct skid_error *add_one(struct skid_event_resolver *resolver, const char *system, const char *name)
{
	struct skid_event_list *list = resolver->list;
	const struct skid_spec *spec = resolver->spec;
	int64_t id = skid_host_number(list->host, SKID_TRACEFS, -1, "events/%s/%s/id", system, name);
	if (id < 0)
		return NULL;
	SKID_TRY(skid_resolver_use_words(resolver, 2));
	struct skid_event *event;
	SKID_TRY(skid_resolver_add(resolver, skid_catalog_pmu(list->catalog, "tracepoint"), PERF_TYPE_TRACEPOINT, id,
				   &event));
	event->logical = list->logical_count++;
	event->tracepoint = skid_event_list_printf(list, "%s/%s", system, name);
	event->stem = skid_event_list_printf(list, "%s:%s", system, name);
	if (!event->tracepoint || !event->stem)
		return skid_error_nomem();
	return spec->terms ? skid_terms_apply(resolver, event, NULL, false) : NULL;
}

static struct skid_error *add_in_system(struct skid_event_resolver *resolver, const char *system)
{
	const char *pattern = resolver->spec->words[1].text;
	if (!is_glob(pattern))
		return add_one(resolver, system, pattern);
	SKID_AUTO(skid_listing) struct skid_listing names = { 0 };
	skid_host_list(resolver->list->host, SKID_TRACEFS, true, &names, "events/%s", system);
	SKID_VEC_EACH(name, &names.names) {
		if (!fnmatch(pattern, *name, 0))
			SKID_TRY(add_one(resolver, system, *name));
	}
	return NULL;
}

static struct skid_error *explain_miss(struct skid_event_resolver *resolver)
{
	struct skid_host *host = resolver->list->host;
	const struct skid_word *words = resolver->spec->words;
	struct skid_word both = { .offset = words[0].offset,
				  .length = words[1].offset + words[1].length - words[0].offset };
	SKID_AUTO(skid_listing) struct skid_listing names = { 0 };
	int errnum = skid_host_list(host, SKID_TRACEFS, true, &names, "events");
	SKID_AUTO(skid_fd) int id = skid_host_open(host, SKID_TRACEFS, "events/%s/%s/id", words[0].text, words[1].text);
	if (errnum || id == -EACCES) {
		struct skid_error *err =
			skid_error_new("cannot look up tracepoint '%s:%s'", words[0].text, words[1].text);
		if (errnum == ENODEV || errnum == ENOENT)
			skid_error_cause(err, "this kernel has no tracefs");
		else
			skid_error_hint(skid_error_cause(err, "tracefs is not mounted, or this user may not read it"),
					"run as root, or have root mount it for a group of yours: "
					"mount -t tracefs -o gid=GROUP,mode=750 tracefs /sys/kernel/tracing");
		return skid_resolver_blame(resolver, both, err);
	}
	bool system_exists = skid_host_has(host, SKID_TRACEFS, "events/%s", words[0].text);
	if (system_exists) {
		skid_listing_cleanup(&names);
		names = (struct skid_listing){ 0 };
		skid_host_list(host, SKID_TRACEFS, true, &names, "events/%s", words[0].text);
	}
	struct skid_suggestion suggestion = { .word = words[system_exists].text };
	SKID_VEC_EACH(name, &names.names)
		skid_suggestion_offer(&suggestion, *name);
	struct skid_error *err = skid_error_new("no tracepoint matches '%s:%s'", words[0].text, words[1].text);
	if (suggestion.best)
		skid_error_hint(err, "did you mean '%s:%s'?", system_exists ? words[0].text : suggestion.best,
				system_exists ? suggestion.best : words[1].text);
	else
		skid_error_hint(err, "see 'skid list tracepoint'");
	return skid_resolver_blame(resolver, is_glob(words[0].text) ? both : words[system_exists], err);
}

struct skid_error *skid_resolve_tracepoints(struct skid_event_resolver *resolver, struct skid_error **miss)
{
	const char *pattern = resolver->spec->words[0].text;
	size_t before = resolver->list->events.count;
	SKID_AUTO(skid_listing) struct skid_listing systems = { 0 };
	if (is_glob(pattern))
		skid_host_list(resolver->list->host, SKID_TRACEFS, true, &systems, "events");
	else
		SKID_TRY(add_in_system(resolver, pattern));
	SKID_VEC_EACH(system, &systems.names) {
		if (!fnmatch(pattern, *system, 0))
			SKID_TRY(add_in_system(resolver, *system));
	}
	if (resolver->list->events.count == before)
		*miss = explain_miss(resolver);
	return NULL;
}
