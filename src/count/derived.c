#include "count/derived.h"

#define MODE_BITS (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HOST | SKID_ATTR_EXCLUDE_IDLE)
#define MISSES (PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

static const struct ratio {
	uint32_t type, config, base_config;
	const char *unit;
} ratios[] = {
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, "insn per cycle" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "of all branches" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, "of all cache refs" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, "frontend cycles idle" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, "backend cycles idle" },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D | MISSES, PERF_COUNT_HW_CACHE_L1D, "of all L1-dcache accesses" },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1I | MISSES, PERF_COUNT_HW_CACHE_L1I, "of all L1-icache accesses" },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL | MISSES, PERF_COUNT_HW_CACHE_LL, "of all LL-cache accesses" },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_DTLB | MISSES, PERF_COUNT_HW_CACHE_DTLB,
	  "of all dTLB cache accesses" },
	{ PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_ITLB | MISSES, PERF_COUNT_HW_CACHE_ITLB,
	  "of all iTLB cache accesses" },
};

/* The count of an event that covers the same cgroup, and for hardware the same modes and cores; or 0. */
static double base_count(const struct skid_counts *counts, size_t row, size_t unit, uint32_t type, uint32_t config)
{
	const struct skid_event *event = counts->rows.items[row].event;
	for (size_t i = 0; i < counts->rows.count; i++) {
		const struct skid_event *other = counts->rows.items[i].event;
		bool alike = type == PERF_TYPE_SOFTWARE ||
			     (other->pmu == event->pmu && !other->pmu_stem == !event->pmu_stem &&
			      !((other->attr.flags ^ event->attr.flags) & MODE_BITS));
		if (alike && skid_event_is(other, type, config) && !strcmp(other->cgroup ?: "", event->cgroup ?: ""))
			return skid_counts_cell(counts, i, unit)->value.mean;
	}
	return 0;
}

struct skid_figure skid_derived_figure(const struct skid_counts *counts, size_t row, size_t unit)
{
	const struct skid_event *event = counts->rows.items[row].event;
	const struct skid_spread *count = &skid_counts_cell(counts, row, unit)->value;
	double value = count->mean;
	if (count->count == 0 || event->tool || !(counts->elapsed.mean > 0))
		return (struct skid_figure){ 0 };
	if (skid_event_is_clock(event))
		return (struct skid_figure){ value / 1000 / counts->elapsed.mean, "CPUs utilized", 3, false };
	for (const struct ratio *ratio = ratios; ratio < ratios + SKID_COUNT(ratios); ratio++) {
		if (!skid_event_is(event, ratio->type, ratio->config))
			continue;
		double base = base_count(counts, row, unit, ratio->type, ratio->base_config);
		bool percent = ratio != ratios;
		return (struct skid_figure){ base > 0 ? value / base * (percent ? 100 : 1) : 0,
					     base > 0 ? ratio->unit : NULL, 2, percent };
	}
	double milliseconds = base_count(counts, row, unit, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	if (milliseconds == 0)
		milliseconds = base_count(counts, row, unit, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	if (!(milliseconds > 0) || *event->unit)
		return (struct skid_figure){ 0 };
	double rate = value / milliseconds * 1000;
	if (skid_event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
		return (struct skid_figure){ rate / 1e9, "GHz", 3, false };
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	size_t step = 0;
	for (; rate > 1000 && step + 1 < SKID_COUNT(units); step++)
		rate /= 1000;
	return (struct skid_figure){ rate, units[step], 3, false };
}
