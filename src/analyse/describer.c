#include "analyse/describer.h"

#include "analyse/description.h"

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
		SKID_VEC_FREE(&describer->caches[i].formats);
		skid_map_cleanup(&describer->caches[i].fields);
		skid_map_cleanup(&describer->caches[i].types);
		skid_map_cleanup(&describer->caches[i].parents);
		skid_intern_cleanup(&describer->caches[i].parent_names);
	}
	free(describer->caches);
	if (describer->has_regex)
		regfree(&describer->parent_regex);
	skid_type_finder_free(describer->type_finder);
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
	struct skid_key_datum data;
	data.known = false;
	struct skid_key_input input = { NULL, hit, resolver, context, worker, out, &data };
	SKID_VEC_EACH(key, &input.describer->keys) {
		input.key = *key;
		if (!(*key)->is_costly)
			skid_description_end_value(out, (*key)->of_sample(&input));
	}
}

static SKID_COLD const struct skid_trace_format *list_formats(struct skid_describer *describer,
							      struct skid_describer_cache *cache,
							      const struct skid_recorded_event *event)
{
	struct skid_recorded_event *const *events = describer->input->header->events.items;
	while (cache->formats.count <= event->index) {
		const struct skid_trace_format *format =
			skid_tracepoints_format(describer->tracepoints, events[cache->formats.count]);
		if (!SKID_VEC_PUSH(&cache->formats, format))
			break;
	}
	return skid_tracepoints_format(describer->tracepoints, event);
}

const struct skid_trace_format *skid_describer_format(struct skid_describer *describer, unsigned worker,
						      const struct skid_recorded_event *event)
{
	struct skid_describer_cache *cache = &describer->caches[worker];
	if (SKID_LIKELY(event->index < cache->formats.count))
		return cache->formats.items[event->index];
	return list_formats(describer, cache, event);
}

/*
 * A draft has the values of the cheap keys, where the payload's functions lie, and the payload. Payloads repeat, once
 * what is not printed is blank.
 */
static void draft(void *context, unsigned worker, struct skid_resolver *resolver, const struct skid_hit *hit,
		  struct skid_buf *out)
{
	struct skid_describer *describer = context;
	if (describer->keys.count > 1)
		describe(context, worker, resolver, hit, out);
	const struct skid_trace_format *format = skid_describer_format(describer, worker, hit->event);
	struct skid_bytes raw = hit->sample.raw;
	if (format)
		skid_trace_locate(out, format, raw, hit->task->kernel_maps);
	char *copy = format && raw.size ? skid_buf_reserve(out, raw.size) : NULL;
	if (!copy)
		return;
	size_t masked = SKID_MIN(raw.size, sizeof(format->printable)) & -sizeof(uint32_t);
	if (masked < raw.size)
		memcpy(copy + masked, raw.data + masked, raw.size - masked);
	typedef uint8_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
	size_t at = 0;
	for (; at + sizeof(chunk) <= masked; at += sizeof(chunk))
		*(chunk *)(copy + at) = *(const chunk *)(raw.data + at) & *(const chunk *)(format->printable + at);
	for (; at < masked; at += sizeof(uint32_t))
		*(skid_u32 *)(copy + at) =
			*(const skid_u32 *)(raw.data + at) & *(const skid_u32 *)(format->printable + at);
	out->size += raw.size;
}

static void complete(void *context, unsigned worker, const struct skid_recorded_event *event, struct skid_bytes drafted,
		     struct skid_buf *out)
{
	struct skid_describer *describer = context;
	const char *value = (const char *)drafted.data, *payload = value;
	SKID_VEC_EACH(key, &describer->keys)
		payload = (*key)->is_costly ? payload : skid_description_skip(payload);
	const struct skid_trace_format *format = skid_describer_format(describer, worker, event);
	describer->caches[worker].located = payload;
	payload += format ? skid_trace_located_size(format) : 0;
	struct skid_hit *hit = &describer->caches[worker].payload_hit;
	hit->event = event;
	hit->sample.raw = (struct skid_bytes){ (const uint8_t *)payload, drafted.size - (size_t)(payload - value) };
	SKID_VEC_EACH(key, &describer->keys) {
		if ((*key)->is_costly) {
			struct skid_key_input input = { *key, hit, .describer = describer, .worker = worker,
							.text = out };
			skid_description_end_value(out, (*key)->of_sample(&input));
			continue;
		}
		const char *next = skid_description_skip(value);
		skid_buf_add(out, value, (size_t)(next - value));
		value = next;
	}
}

static void choose_callbacks(struct skid_describer *describer, struct skid_collect_options *collect)
{
	bool costly = false;
	collect->ignores_task = true;
	SKID_VEC_EACH(key, &describer->keys) {
		collect->ignores_task &= (*key)->by_source;
		costly |= (*key)->is_costly;
	}
	collect->context = describer;
	collect->describe = costly ? draft : describe;
	collect->complete = costly ? complete : NULL;
}

struct skid_error *skid_describer_prepare(struct skid_describer *describer, const struct skid_key *const *keys,
					  size_t key_count, struct skid_collect_options *collect)
{
	for (size_t i = 0; i < key_count; i++) {
		collect->detail |= keys[i]->detail;
		collect->branch_flags |= keys[i]->branch_flags;
		collect->by_source |= keys[i]->by_source;
		collect->scope = SKID_MAX(collect->scope, keys[i]->scope);
		if (keys[i] == skid_key_named("parent"))
			SKID_TRY(compile_parent_pattern(describer));
		SKID_TRY(keys[i]->prepare ? keys[i]->prepare(describer) : NULL);
		if (keys[i]->of_sample && !SKID_VEC_PUSH(&describer->keys, keys[i]))
			return skid_error_nomem();
	}
	choose_callbacks(describer, collect);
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
