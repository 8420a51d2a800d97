#include "analyse/describer.h"

#include "analyse/description.h"
#include "base/text.h"

static struct skid_error *compile_parent_pattern(struct skid_describer *describer)
{
	const char *pattern = describer->options.parent_pattern ?: "^sys_|^do_page_fault";
	int status = regcomp(&describer->parent_regex, pattern, REG_EXTENDED | REG_NOSUB);
	describer->has_regex = !status;
	if (!status)
		return NULL;
	char reason[128];
	regerror(status, &describer->parent_regex, reason, sizeof(reason));
	return skid_error_cause(skid_error_new("--parent: '%s' is not a regular expression", pattern), "%s", reason);
}

struct skid_error *skid_describer_new(struct skid_input *input, const struct skid_describer_options *options,
				      struct skid_describer **out)
{
	SKID_AUTO(skid_describer) struct skid_describer *describer = calloc(1, sizeof(*describer));
	if (!describer)
		return skid_error_nomem();
	*describer = (struct skid_describer){ .options = *options, .input = input, .lock = PTHREAD_MUTEX_INITIALIZER };

	size_t cache_bytes = input->threads * sizeof(*describer->caches);
	describer->caches = aligned_alloc(_Alignof(struct skid_describer_cache), cache_bytes);
	if (describer->caches)
		memset(describer->caches, 0, cache_bytes);
	describer->tracepoints = skid_tracepoints_new(input->header);
	if (!describer->caches || !describer->tracepoints)
		return skid_error_nomem();
	*out = SKID_TAKE(describer);
	return NULL;
}

void skid_describer_free(struct skid_describer *describer)
{
	if (!describer)
		return;
	for (unsigned i = 0; describer->caches && i < describer->input->threads; i++) {
		skid_map_cleanup(&describer->caches[i].formats);
		skid_map_cleanup(&describer->caches[i].parents);
		skid_intern_cleanup(&describer->caches[i].parent_names);
	}
	free(describer->caches);
	if (describer->has_regex)
		regfree(&describer->parent_regex);
	skid_tracepoints_free(describer->tracepoints);
	SKID_VEC_FREE(&describer->keys);
	skid_map_cleanup(&describer->last_comms);
	skid_arena_cleanup(&describer->strings);
	pthread_mutex_destroy(&describer->lock);
	free(describer);
}

static void describe(void *context, unsigned worker, struct skid_resolver *resolver, const struct skid_hit *hit,
		     struct skid_buf *out)
{
	struct skid_key_input input = {
		NULL, hit, resolver, context, worker, out, &(struct skid_key_datum){ .known = false }
	};
	SKID_VEC_EACH(key, &input.describer->keys) {
		input.key = *key;
		skid_description_end_value(out, (*key)->of_sample(&input));
	}
}

const struct skid_trace_format *skid_describer_format(struct skid_describer *describer, unsigned worker,
						      const struct skid_recorded_event *event)
{
	struct skid_map *formats = &describer->caches[worker].formats;
	struct skid_map_entry *entry = skid_map_find(formats, event->index, 0);
	if (entry)
		return entry->pointer;
	const struct skid_trace_format *format = skid_tracepoints_format(describer->tracepoints, event);
	entry = skid_map_insert(formats, event->index, 0);
	if (entry)
		entry->pointer = (void *)format;
	return format;
}

static size_t unread_bytes(void *context, unsigned worker, const struct skid_hit *hit)
{
	const struct skid_trace_format *format = skid_describer_format(context, worker, hit->event);
	return format ? format->unprinted : 0;
}

static void narrow_scope(const struct skid_describer *describer, struct skid_collect_options *collect)
{
	collect->ignores_task = true;
	collect->unread_bytes = unread_bytes;
	SKID_VEC_EACH(key, &describer->keys) {
		collect->ignores_task &= (*key)->scope == SKID_SCOPE_PAYLOAD || (*key)->by_source;
		if ((*key)->trace_field && skid_starts_with((*key)->trace_field, "common_"))
			collect->unread_bytes = NULL;
	}
}

struct skid_error *skid_describer_prepare(struct skid_describer *describer, const struct skid_key *const *keys,
					  size_t key_count, struct skid_collect_options *collect)
{
	collect->context = describer;
	collect->describe = describe;
	for (size_t i = 0; i < key_count; i++) {
		collect->detail |= keys[i]->detail;
		collect->branch_flags |= keys[i]->branch_flags;
		collect->by_source |= keys[i]->by_source;
		collect->scope = SKID_MAX(collect->scope, keys[i]->scope);
		if (keys[i] == skid_key_named("parent"))
			SKID_TRY(compile_parent_pattern(describer));
		if (keys[i]->of_sample && !SKID_VEC_PUSH(&describer->keys, keys[i]))
			return skid_error_nomem();
	}
	narrow_scope(describer, collect);
	return NULL;
}

const char *skid_describer_find(const struct skid_describer *describer, const struct skid_profile *profile,
				uint32_t description, const struct skid_key *key)
{
	const char *value = profile->descriptions.by_id.items[description].text;
	SKID_VEC_EACH(stored, &describer->keys) {
		if (*stored == key)
			return value;
		value = skid_description_skip(value);
	}
	static const char nothing[3 + SKID_DESCRIPTION_TAIL] = { '\0', 1 };
	return nothing;
}

struct skid_value skid_describer_value(const struct skid_describer *describer, const struct skid_profile *profile,
				       uint32_t description, const struct skid_key *key)
{
	return skid_description_value(skid_describer_find(describer, profile, description, key));
}
