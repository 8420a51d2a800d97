#include "capture/kernel_features.h"

#include <errno.h>

#include "event/field.h"

static const struct feature {
	const char *name;
	size_t word;
	uint64_t bits;
	uint64_t sample_type; /* If set, the feature is the bits together with PERF_SAMPLE_READ. */
	bool quiet; /* Nothing that the user asked for is lost without it. */
} table[] = {
	{ "deferred callchains", SKID_WORD_FLAGS, SKID_ATTR_DEFER_CALLCHAIN | SKID_ATTR_DEFER_OUTPUT, .quiet = true },
	{ "inheritance of events that sample their counters (Linux 6.12)", SKID_WORD_FLAGS, SKID_ATTR_INHERIT,
	  PERF_SAMPLE_READ | PERF_SAMPLE_TID, false },
	{ "counts of lost samples (Linux 6.0)", SKID_WORD_READ_FORMAT, PERF_FORMAT_LOST, .quiet = true },
	{ "build ids in mmap records (Linux 5.12)", SKID_WORD_FLAGS, SKID_ATTR_BUILD_ID, .quiet = true },
	{ "weights in parts (Linux 5.12)", SKID_WORD_SAMPLE_TYPE, PERF_SAMPLE_WEIGHT_STRUCT, .quiet = false },
	{ "page sizes in samples (Linux 5.11)", SKID_WORD_SAMPLE_TYPE,
	  PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE, .quiet = false },
	{ "text poke records (Linux 5.9)", SKID_WORD_FLAGS, SKID_ATTR_TEXT_POKE, .quiet = true },
	{ "cgroups in samples (Linux 5.7)", SKID_WORD_SAMPLE_TYPE, PERF_SAMPLE_CGROUP, .quiet = false },
	{ "cgroup records (Linux 5.7)", SKID_WORD_FLAGS, SKID_ATTR_CGROUP, .quiet = true },
	{ "records of kernel symbols (Linux 5.1)", SKID_WORD_FLAGS, SKID_ATTR_KSYMBOL | SKID_ATTR_BPF_EVENT,
	  .quiet = true },
};

int skid_try_attr(struct skid_host *host, struct skid_attr attr)
{
	attr.flags |= SKID_ATTR_DISABLED | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV;
	attr.size = skid_attr_smallest_size(&attr);
	int fd = host->kernel->open(host, &attr, 0, -1, -1, 0);
	if (fd >= 0)
		host->kernel->close(host, fd);
	return fd < 0 ? -fd : 0;
}

static bool is_used_but_missing(struct skid_features *features, struct skid_host *host, const struct skid_attr *attr,
				size_t index)
{
	const struct feature *feature = &table[index];
	if (!(attr->words[feature->word] & feature->bits) ||
	    (feature->sample_type && !(attr->sample_type & PERF_SAMPLE_READ)))
		return false;
	if (!(features->probed >> index & 1)) {
		struct skid_attr probe = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
		probe.sample_type = feature->sample_type;
		probe.words[feature->word] |= feature->bits;
		features->probed |= 1U << index;
		features->missing |= (uint32_t)(skid_try_attr(host, probe) == EINVAL) << index;
	}
	return features->missing >> index & 1;
}

bool skid_features_drop_missing(struct skid_features *features, struct skid_event_list *list, struct skid_event *event)
{
	bool dropped = false;
	for (size_t i = 0; i < SKID_COUNT(table); i++) {
		const struct feature *feature = &table[i];
		if (event->typed.words[feature->word] & feature->bits ||
		    !is_used_but_missing(features, list->host, &event->attr, i))
			continue;
		skid_event_choose(list, event, &event->attr.words[feature->word], feature->bits, 0,
				  "this kernel lacks it");
		if (!feature->quiet)
			skid_notes_add(&list->notes,
				       skid_error_new("going on without %s, which this kernel lacks", feature->name));
		dropped = true;
	}
	return dropped;
}

const char *skid_features_find_missing(struct skid_features *features, struct skid_host *host,
				       const struct skid_event *event)
{
	for (size_t i = 0; i < SKID_COUNT(table); i++) {
		if (is_used_but_missing(features, host, &event->attr, i))
			return table[i].name;
	}
	return NULL;
}
