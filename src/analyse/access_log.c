#include "analyse/access_log.h"

#include "abi/data_source.h"

#define TOUCH(name) (1U << SKID_TOUCH_##name)

static unsigned level_of_load(struct skid_mem_place place, uint32_t snoop)
{
	if (place.missed)
		return 0;
	switch (place.level) {
	case SKID_MEM_LFB:
		return TOUCH(FILL_BUFFER);
	case SKID_MEM_L0:
	case SKID_MEM_L1:
		return TOUCH(L1);
	case SKID_MEM_L2:
	case SKID_MEM_L3:
	case SKID_MEM_L4:
	case SKID_MEM_ANY_CACHE:
		if (snoop & SKID_MEM_SNOOP_MODIFIED)
			return place.remote ? TOUCH(REMOTE_HITM) : TOUCH(LOCAL_HITM);
		return place.remote ? TOUCH(REMOTE_CACHE) : place.level == SKID_MEM_L2 ? TOUCH(L2) : TOUCH(LLC);
	case SKID_MEM_RAM:
		return place.remote ? TOUCH(REMOTE_DRAM) : TOUCH(LOCAL_DRAM);
	default:
		return 0;
	}
}

static unsigned touches_of(uint64_t word)
{
	struct skid_data_source source = skid_data_source_of(word);
	struct skid_mem_place place = skid_mem_place_of(word);
	unsigned touches = TOUCH(ANY) | (source.lock & SKID_MEM_LOCKED ? TOUCH(LOCKED) : 0);
	if (source.op & SKID_MEM_OP_LOAD)
		return touches | TOUCH(LOAD) | level_of_load(place, source.snoop) |
		       (source.snoop & SKID_MEM_SNOOP_PEER ? TOUCH(PEER) : 0);
	if (!(source.op & SKID_MEM_OP_STORE))
		return touches;
	if (place.level == SKID_MEM_UNKNOWN)
		return touches | TOUCH(STORE);
	return touches | TOUCH(STORE) |
	       (place.level == SKID_MEM_L1 && !place.missed ? TOUCH(STORE_L1_HIT) : TOUCH(STORE_L1_MISS));
}

static bool log_access(struct skid_access_log *log, struct skid_symbolizer *symbolizer, const struct skid_hit *hit,
		       uint16_t touches)
{
	struct skid_datum datum = skid_resolve_datum(log->resolver, symbolizer, hit);
	struct skid_frame code = skid_resolve_ip(log->resolver, hit);
	const char *variable = datum.variable.linkage_name;
	struct skid_region region;
	struct skid_actor actor;
	memset(&region, 0, sizeof(region)); /* They are compared as bytes, and have padding on 32-bit machines. */
	memset(&actor, 0, sizeof(actor));
	region.space = datum.space;
	region.bias = hit->sample.addr - datum.position;
	region.binary = datum.binary;
	region.variable = variable;
	region.variable_start = variable ? datum.position - datum.variable.offset : 0;
	region.pid = actor.pid = hit->task->pid;
	actor.tid = hit->task->tid;
	actor.comm = hit->task->comm;
	actor.binary = code.binary;
	actor.offset = code.offset;

	bool has_cpu = hit->event->attr.sample_type & PERF_SAMPLE_CPU;
	struct skid_logged_access access = {
		.position = datum.position,
		.region = skid_intern_add(&log->regions, &region, sizeof(region)),
		.actor = skid_intern_add(&log->actors, &actor, sizeof(actor)),
		.cycles = (uint32_t)SKID_MIN(skid_hit_latency(hit), UINT32_MAX),
		.cpu = has_cpu ? (uint16_t)hit->sample.cpu : UINT16_MAX,
		.touches = touches,
	};
	return access.region != SKID_NO_ID && access.actor != SKID_NO_ID && SKID_VEC_PUSH(&log->accesses, access);
}

static struct skid_error *on_sample(void *context, unsigned worker, const struct skid_hit *hit,
				    SKID_UNUSED struct skid_buf *out)
{
	struct skid_access_logs *logs = context;
	struct skid_access_log *log = &logs->of_worker[worker];
	if (SKID_UNLIKELY(!log->resolver))
		log->resolver = skid_resolver_new(logs->input->header);
	uint64_t word = hit->sample.data_source;
	struct skid_map_entry *kind = skid_map_find(&log->kinds, word, 0) ?: skid_map_insert(&log->kinds, word, 0);
	if (!kind || !log->resolver)
		return skid_error_nomem();
	kind->number = (kind->number ?: touches_of(word)) + (1 << SKID_TOUCH_COUNT);
	uint16_t touches = (uint16_t)kind->number;
	if (!hit->sample.addr || !(touches & (TOUCH(LOAD) | TOUCH(STORE))))
		return NULL;
	return log_access(log, logs->input->symbolizer, hit, touches) ? NULL : skid_error_nomem();
}

struct skid_error *skid_access_logs_fill(struct skid_access_logs *logs, struct skid_touches *whole)
{
	_Static_assert(SKID_TOUCH_COUNT == 16, "the touches of an access fill a uint16_t");
	struct skid_error *err = skid_input_run(logs->input, &(struct skid_consumer){ logs, .sample = on_sample });
	for (unsigned i = 0; i < logs->input->threads; i++) {
		SKID_MAP_EACH(kind, &logs->of_worker[i].kinds)
			skid_touches_add(whole, (uint16_t)kind->number, kind->number >> SKID_TOUCH_COUNT);
	}
	return err;
}

void skid_access_logs_cleanup(struct skid_access_logs *logs)
{
	for (unsigned i = 0; i < logs->input->threads; i++) {
		struct skid_access_log *log = &logs->of_worker[i];
		SKID_VEC_FREE(&log->accesses);
		skid_intern_cleanup(&log->regions);
		skid_intern_cleanup(&log->actors);
		skid_map_cleanup(&log->kinds);
		skid_resolver_free(log->resolver);
	}
}
