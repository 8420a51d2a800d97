#include "record/drops.h"

static void add_record(struct skid_drops *drops, struct skid_buf *out, const struct skid_recorded_event *event,
		       uint64_t id, uint16_t misc, uint64_t total)
{
	if (!total || !event->ids.count)
		return;
	struct skid_map_entry *told = skid_map_insert(&drops->told, id, misc);
	out->failed |= !told;
	if (!told || total <= told->number)
		return;
	size_t position = skid_record_begin(out, PERF_RECORD_LOST_SAMPLES, misc);
	skid_buf_u64(out, total - told->number);
	told->number = total;
	skid_sample_id_encode(out, &event->attr, &(struct skid_sample){ .id = event->ids.items[0] });
	skid_record_end(out, position);
}

/* All 0 if the read format has nothing to tell. */
static struct skid_counter_value counter_of(struct skid_host *host, const struct skid_descriptor *descriptor)
{
	const struct skid_attr *attr = &descriptor->event->attr;
	uint64_t values[2048];
	ssize_t size = attr->read_format & (PERF_FORMAT_LOST | PERF_FORMAT_TOTAL_TIME_ENABLED)
			       ? host->kernel->read(host, descriptor->fd, values, sizeof(values))
			       : 0;
	struct skid_sample counters = { .read = { (const uint8_t *)values, SKID_MAX(size, 0) } };
	for (size_t i = 0; size > 0 && i < skid_sample_counter_count(attr, &counters); i++) {
		struct skid_counter_value counter = skid_sample_counter(attr, &counters, i);
		if (counter.id == descriptor->id)
			return counter;
	}
	return (struct skid_counter_value){ 0 };
}

/* A CPU that goes offline loses its system-wide events for good, and their time stands still. */
static bool has_stopped(struct skid_host *host, const struct skid_descriptor *descriptor)
{
	const useconds_t longest_tick = 10000;
	uint64_t time = counter_of(host, descriptor).time_enabled;
	if (!time || counter_of(host, descriptor).time_enabled != time)
		return false;
	usleep(longest_tick);
	return counter_of(host, descriptor).time_enabled == time;
}

void skid_drops_check_cpus(struct skid_drops *drops, const struct skid_target *target)
{
	const struct skid_capture *capture = drops->capture;
	struct skid_cpus online = { 0 };
	skid_error_free(target->cpus ? NULL : skid_cpus_online(capture->host, &online));
	drops->unsampled_cpus = 0;
	SKID_CPUS_EACH(cpu, &online)
		drops->unsampled_cpus += !skid_cpus_has(&capture->cpus, cpu);
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		if (capture->system_wide && descriptor->event->side_band &&
		    skid_cpus_has(&capture->cpus, descriptor->cpu))
			drops->unsampled_cpus += has_stopped(capture->host, descriptor);
	}
}

struct skid_error *skid_drops_tell(struct skid_drops *drops, struct skid_sink sink, struct skid_account *account)
{
	const struct skid_capture *capture = drops->capture;
	const struct skid_header *file = drops->file;
	SKID_AUTO(skid_buf) struct skid_buf records = { 0 };
	uint64_t lost_samples = 0, lost_side_band = 0;
	bool were_full = account->lost_samples || skid_rings_were_full(drops->rings);
	SKID_VEC_EACH(descriptor, &capture->descriptors) {
		const struct skid_recorded_event *event = skid_header_event_with_id(file, descriptor->id);
		/* A ring tells of a loss only with its next record, so the kernel's own count is the last word. */
		uint64_t lost = counter_of(capture->host, descriptor).lost;
		/* Some kernels count the ticks that a late timer skipped among them. No ring explains those. */
		if (lost && event && skid_event_is_clock(descriptor->event)) {
			struct skid_map_entry *missed = skid_map_insert(&drops->missed_ticks, descriptor->id, 0);
			if (!missed)
				return skid_error_nomem();
			missed->number = were_full ? missed->number : lost;
			account->missed_ticks += missed->number;
			lost -= missed->number;
		}
		*(event ? &lost_samples : &lost_side_band) += lost;
		if (event)
			add_record(drops, &records, event, descriptor->id, 0, lost);
	}
	account->lost_samples = SKID_MAX(account->lost_samples, lost_samples);
	account->lost_side_band = SKID_MAX(account->lost_side_band, lost_side_band);
	account->unsampled_cpus = drops->unsampled_cpus;

	for (size_t i = 0; drops->filters && i < file->events.count; i++) {
		uint64_t before = account->filtered;
		SKID_TRY(skid_record_filters_finish(drops->filters, i, account));
		add_record(drops, &records, file->events.items[i], i, SKID_MISC_FILTERED, account->filtered - before);
	}
	return records.failed ? skid_error_nomem() : skid_sink_add(&sink, records.data, records.size);
}
