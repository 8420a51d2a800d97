#include "event/traits.h"

#include <errno.h>

#include "base/text.h"
#include "event/catalog.h"

#define MODE_BITS (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV)
#define GUEST_BITS (SKID_ATTR_EXCLUDE_GUEST | SKID_ATTR_EXCLUDE_HOST)

/* Recognising a PMU */

static bool has_format(const struct skid_pmu *pmu, const char *name)
{
	return pmu && skid_pmu_text(pmu, "format", name);
}

static bool is_software(const struct skid_pmu *pmu)
{
	return pmu->type == PERF_TYPE_SOFTWARE || pmu->type == PERF_TYPE_TRACEPOINT || !strcmp(pmu->name, "kprobe") ||
	       !strcmp(pmu->name, "uprobe");
}

static bool is_breakpoint(const struct skid_pmu *pmu)
{
	return pmu->type == PERF_TYPE_BREAKPOINT;
}

static bool is_ibs(const struct skid_pmu *pmu)
{
	return skid_starts_with(pmu->name, "ibs_");
}

static bool is_apple(const struct skid_pmu *pmu)
{
	return skid_starts_with(pmu->name, "apple_");
}

static bool is_spe(const struct skid_pmu *pmu)
{
	return skid_starts_with(pmu->name, "arm_spe");
}

static bool is_arm(const struct skid_pmu *pmu)
{
	return skid_starts_with(pmu->name, "armv");
}

static bool is_alpha(const struct skid_pmu *pmu)
{
	return pmu->core && has_format(pmu, "profileme");
}

static bool is_amd(const struct skid_pmu *pmu)
{
	return !strcmp(pmu->name, "cpu") && skid_pmu_cap(pmu, "max_precise", 0) == 0 &&
	       (strstr(skid_pmu_text(pmu, "format", "event") ?: "", "32-35") ||
		skid_catalog_pmu(pmu->catalog, "ibs_op"));
}

static bool is_intel(const struct skid_pmu *pmu)
{
	return pmu->core && (skid_pmu_cap(pmu, "max_precise", 0) > 0 || has_format(pmu, "pc") ||
			     has_format(pmu, "offcore_rsp") || has_format(pmu, "ldlat"));
}

static bool is_plain_counter(const struct skid_pmu *pmu)
{
	return !strcmp(pmu->name, "msr") || (!pmu->core && pmu->cpus);
}

/* Properties of a request */

static bool samples(const struct skid_event *event)
{
	return event->attr.sample_period;
}

static uint64_t fixed_period(const struct skid_event *event)
{
	return event->attr.flags & SKID_ATTR_FREQ ? 0 : event->attr.sample_period;
}

static uint64_t branch_types(const struct skid_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK ? event->attr.branch_sample_type : 0;
}

static bool wants_branches(const struct skid_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
}

static bool lacks_branches(const struct skid_event *event)
{
	return wants_branches(event) && skid_pmu_cap(event->pmu, "branches", 0) <= 0;
}

static bool wants_call_stack(const struct skid_event *event)
{
	return branch_types(event) & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static bool excludes_mode(const struct skid_event *event)
{
	return event->attr.flags & MODE_BITS;
}

static bool excludes_idle(const struct skid_event *event)
{
	return event->attr.flags & SKID_ATTR_EXCLUDE_IDLE;
}

static bool excludes_guest_or_host(const struct skid_event *event)
{
	return event->attr.flags & GUEST_BITS;
}

static bool excludes_anything(const struct skid_event *event)
{
	return excludes_mode(event) || excludes_idle(event) || excludes_guest_or_host(event);
}

static bool includes_guest(const struct skid_event *event)
{
	return !(event->attr.flags & SKID_ATTR_EXCLUDE_GUEST);
}

static bool uses_frequency(const struct skid_event *event)
{
	return event->attr.flags & SKID_ATTR_FREQ;
}

static bool is_precise(const struct skid_event *event)
{
	return skid_event_precision(event);
}

static bool too_precise(const struct skid_event *event)
{
	return skid_event_precision(event) > skid_traits_max_precise(event);
}

static bool cannot_be_precise(const struct skid_event *event)
{
	return is_precise(event) && !skid_traits_max_precise(event);
}

static bool precise_but_counting(const struct skid_event *event)
{
	return is_precise(event) && !samples(event);
}

static bool always(SKID_UNUSED const struct skid_event *event)
{
	return true;
}

/* The value that the event gives a format whose bits are adjacent; 0 if there is no such format. */
static uint64_t format_value(const struct skid_event *event, const char *name)
{
	struct skid_format format;
	SKID_AUTO(skid_error) struct skid_error *err = skid_pmu_format(event->pmu, name, &format);
	return !err && format.bits ? (event->attr.words[format.word] & format.bits) >> __builtin_ctzll(format.bits) : 0;
}

static bool sets_unknown_bits(const struct skid_event *event)
{
	if (event->attr.type != event->pmu->type)
		return false;
	struct skid_attr rest = event->attr;
	SKID_AUTO(skid_listing) struct skid_listing formats = { 0 };
	skid_pmu_formats(event->pmu, &formats);
	SKID_VEC_EACH(name, &formats.names) {
		struct skid_format format;
		skid_error_free(skid_pmu_format(event->pmu, *name, &format));
		rest.words[format.word] &= ~format.bits;
	}
	return rest.config || rest.config1;
}

/* Intel */

static bool short_period(const struct skid_event *event)
{
	return fixed_period(event) && fixed_period(event) < 128;
}

static bool mixes_call_stack(const struct skid_event *event)
{
	uint64_t kinds = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
			 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |
			 PERF_SAMPLE_BRANCH_CALL;
	return wants_call_stack(event) && branch_types(event) & kinds;
}

static bool topdown_without_slots(const struct skid_event *event)
{
	uint64_t config = event->attr.config;
	return event->attr.type == event->pmu->type && (config & ~0x700ULL) == 0x8000 &&
	       (samples(event) || event->leader->attr.config != 0x400);
}

static const struct skid_rule intel_rules[] = {
	{ EOPNOTSUPP, cannot_be_precise, "this PMU has no PEBS (caps/max_precise is 0), as in most virtual machines",
	  "drop the p, or use :P to get the best precision that exists", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, too_precise, "the precision is above this PMU's caps/max_precise",
	  "use fewer p, or :P to get the highest level that works", SKID_RULE_PLAIN },
	{ EINVAL, precise_but_counting, "PEBS only samples, so a precise event cannot be counted",
	  "drop the p when counting", SKID_RULE_PLAIN },
	{ ENODATA, always, "on this model mem-loads gives data sources only behind mem-loads-aux in one group",
	  "use '{cpu/mem-loads-aux/,cpu/mem-loads/pp}', with cpu_core on a hybrid CPU", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, lacks_branches, "this PMU has no LBR (caps/branches is absent), as in most virtual machines",
	  "record without a branch stack", SKID_RULE_PLAIN },
	{ EINVAL, mixes_call_stack, "LBR records either a call stack or branches, not both",
	  "use the branch type 'stack' with no other", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, wants_call_stack, "LBR call stacks need Haswell or later", "use the default call graphs",
	  SKID_RULE_PLAIN },
	{ EINVAL, topdown_without_slots, "top-down events can only be counted, in a group that slots leads",
	  "count '{slots,topdown-retiring,...}' with skid stat", SKID_RULE_PLAIN },
	{ EINVAL, short_period, "the period is below this model's minimum", "use a period of 128 or more",
	  SKID_RULE_GUESS },
	{ EINVAL, is_precise, "this event is not one that PEBS supports on this model", "drop the p, or use :P",
	  SKID_RULE_GUESS },
	{ 0 },
};

/* AMD */

static bool ibs_can_serve(const struct skid_event *event)
{
	return skid_event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
	       (event->attr.type == PERF_TYPE_RAW && (event->attr.config == 0x76 || event->attr.config == 0xc1));
}

static bool precise_without_ibs(const struct skid_event *event)
{
	return is_precise(event) && !skid_catalog_pmu(event->pmu->catalog, "ibs_op");
}

static bool wants_intel_branch_types(const struct skid_event *event)
{
	return branch_types(event) &
	       (PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX |
		PERF_SAMPLE_BRANCH_NO_TX | PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES);
}

#define NO_IBS "precise events on AMD need IBS, and there is no ibs_op PMU, as in most virtual machines"
#define NOT_FOR_IBS "on AMD only cycles, r076 and r0C1 can be precise, through IBS"

static const struct skid_rule amd_rules[] = {
	{ ENOENT, precise_without_ibs, NO_IBS, "drop the p, or use :P", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, precise_without_ibs, NO_IBS, "drop the p, or use :P", SKID_RULE_PLAIN },
	{ ENOENT, is_precise, NOT_FOR_IBS, "drop the p, or sample cycles:p or ibs_op//", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, is_precise, NOT_FOR_IBS, "drop the p, or sample cycles:p or ibs_op//", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, lacks_branches, "this PMU has neither BRS nor LbrExtV2 (caps/branches is absent)",
	  "record without a branch stack", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, wants_intel_branch_types,
	  "AMD's branch records lack the types stack, *_tx, no_flags and no_cycles",
	  "use other branch types, such as any", SKID_RULE_PLAIN },
	{ EINVAL, wants_branches, "BRS needs the branch-brs event, a fixed period above 16 and the branch type any",
	  "use -e cpu/branch-brs/ -c 1000003", SKID_RULE_PLAIN },
	{ 0 },
};

static bool is_counting(const struct skid_event *event)
{
	return !samples(event) &&
	       !(event->attr.type == event->pmu->type && is_ibs(event->pmu) && event->attr.config & 0xffff);
}

static bool could_filter_in_software(const struct skid_event *event)
{
	return excludes_mode(event) && has_format(skid_catalog_pmu(event->pmu->catalog, "ibs_op"), "swfilt") &&
	       !format_value(event, "swfilt");
}

static bool excludes_mode_unfiltered(const struct skid_event *event)
{
	return excludes_mode(event) && !format_value(event, "swfilt");
}

static bool shares_ibs_in_group(const struct skid_event *event)
{
	return event->leader != event && event->leader->pmu == event->pmu;
}

static bool period_given_twice(const struct skid_event *event)
{
	return is_ibs(event->pmu) && samples(event) && event->attr.config & 0xffff;
}

static bool latency_out_of_range(const struct skid_event *event)
{
	uint64_t load = format_value(event, "ldlat"), fetch = format_value(event, "fetchlat");
	return (load && (load < 128 || load > 2048)) || (fetch && (fetch < 128 || fetch > 1920));
}

static bool bad_ibs_period(const struct skid_event *event)
{
	uint64_t period = fixed_period(event), least = strcmp(event->pmu->name, "ibs_fetch") ? 144 : 16;
	return period && (period % 16 || period < least);
}

static const struct skid_rule ibs_rules[] = {
	{ EOPNOTSUPP, too_precise, "IBS offers precision up to pp", "use :pp, or :P", SKID_RULE_PLAIN },
	{ EOPNOTSUPP, wants_branches, "IBS cannot record a branch stack", "drop the p, or the branch stack",
	  SKID_RULE_PLAIN },
	{ EINVAL, excludes_guest_or_host, "IBS cannot tell guest from host", NULL, SKID_RULE_GUESTS },
	{ EINVAL, excludes_idle, "IBS cannot exclude idle time", "drop the I", SKID_RULE_PLAIN },
	{ EINVAL, could_filter_in_software, "IBS cannot tell user from kernel mode unless the driver filters for it",
	  "use ibs_op/swfilt=1/u", SKID_RULE_PLAIN },
	{ EINVAL, excludes_mode_unfiltered, "IBS cannot tell user from kernel mode on this kernel",
	  "drop u, k and h, which takes access to the kernel; or drop the p", SKID_RULE_MODES },
	{ EINVAL, shares_ibs_in_group, "a group can hold only one event of each IBS PMU", "use separate groups",
	  SKID_RULE_PLAIN },
	{ EINVAL, is_counting, "IBS only samples, so it needs a period", "use skid record, or drop the p",
	  SKID_RULE_PLAIN },
	{ EINVAL, period_given_twice, "the period is given both in config and as a period",
	  "clear the low 16 bits of config", SKID_RULE_PLAIN },
	{ EINVAL, latency_out_of_range, "ldlat runs from 128 to 2048, and fetchlat from 128 to 1920",
	  "use a value in that range", SKID_RULE_PLAIN },
	{ EINVAL, bad_ibs_period, "IBS periods are multiples of 16, from 144 for ops and 16 for fetches",
	  "use a period such as 65536", SKID_RULE_PLAIN },
	{ EINVAL, sets_unknown_bits, "config has a bit that this IBS lacks (l3missonly needs Zen 4)",
	  "use only the terms that 'skid list pmu' shows", SKID_RULE_PLAIN },
	{ 0 },
};

/* Others */

static bool uses_profileme(const struct skid_event *event)
{
	return is_precise(event) || format_value(event, "profileme");
}

static bool profileme_but_counting(const struct skid_event *event)
{
	return uses_profileme(event) && !samples(event);
}

static bool needs_profileme(const struct skid_event *event)
{
	return !uses_profileme(event) &&
	       (excludes_mode(event) || event->attr.config1 || format_value(event, "randomize"));
}

static const struct skid_rule alpha_rules[] = {
	{ EOPNOTSUPP, too_precise, "ProfileMe offers precision up to pp", "use :pp, or :P", SKID_RULE_PLAIN },
	{ EINVAL, excludes_guest_or_host, "Alpha's PMU cannot tell guest from host", NULL, SKID_RULE_GUESTS },
	{ EINVAL, excludes_idle, "Alpha's PMU cannot exclude idle time", "drop the I", SKID_RULE_PLAIN },
	{ EINVAL, profileme_but_counting, "ProfileMe only samples", "use skid record, or drop p and profileme",
	  SKID_RULE_PLAIN },
	{ EINVAL, sets_unknown_bits, "config or config1 has a bit that this PMU lacks",
	  "use only the terms that 'skid list pmu' shows", SKID_RULE_PLAIN },
	{ EINVAL, needs_profileme, "filters, randomize and u, k or h work only in ProfileMe mode",
	  "add the term profileme, or :p", SKID_RULE_PLAIN },
	{ 0 },
};

static const struct skid_rule apple_rules[] = {
	{ EOPNOTSUPP, includes_guest, "Apple's PMU cannot count in guests, so it demands exclude_guest", NULL,
	  SKID_RULE_GUESTS },
	{ 0 },
};

static bool threshold_too_high(const struct skid_event *event)
{
	return (int64_t)format_value(event, "threshold") > skid_pmu_cap(event->pmu, "threshold_max", 0);
}

static const struct skid_rule arm_rules[] = {
	{ EOPNOTSUPP, excludes_idle, "Arm's PMU cannot exclude idle time", "drop the I", SKID_RULE_PLAIN },
	{ EINVAL, threshold_too_high, "the threshold is above this PMU's caps/threshold_max", "use a lower threshold",
	  SKID_RULE_PLAIN },
	{ EOPNOTSUPP, lacks_branches, "this CPU or kernel has no BRBE", "record without a branch stack",
	  SKID_RULE_PLAIN },
	{ EOPNOTSUPP, wants_branches,
	  "BRBE lacks the branch types stack, *_tx and counter, and cannot exclude the host",
	  "use other branch types, and no G", SKID_RULE_PLAIN },
	{ 0 },
};

static const struct skid_rule spe_rules[] = {
	{ EOPNOTSUPP, excludes_idle, "SPE cannot exclude idle time", "drop the I", SKID_RULE_PLAIN },
	{ EINVAL, uses_frequency, "SPE samples by period, not by frequency", "give a period, as in -c 4096",
	  SKID_RULE_PLAIN },
	{ EOPNOTSUPP, always, "this SPE lacks one of the filters asked for", "drop the *_filter and min_latency terms",
	  SKID_RULE_PLAIN },
	{ 0 },
};

static const struct skid_rule plain_counter_rules[] = {
	{ EINVAL, samples, "this PMU counts but cannot sample", "use skid stat, or read it in a group with :S",
	  SKID_RULE_PLAIN },
	{ EOPNOTSUPP, samples, "this PMU counts but cannot sample", "use skid stat, or read it in a group with :S",
	  SKID_RULE_PLAIN },
	{ EINVAL, excludes_anything, "this PMU counts everything: it cannot exclude a mode, a guest or idle time",
	  "drop u, k, h, I, G and H, which takes access to the kernel", SKID_RULE_MODES },
	{ 0 },
};

static const struct skid_rule software_rules[] = {
	{ EOPNOTSUPP, wants_branches, "software events and tracepoints cannot record a branch stack",
	  "sample a hardware event, such as cycles", SKID_RULE_PLAIN },
	{ 0 },
};

static const struct skid_rule breakpoint_rules[] = {
	{ ENOSPC, always, "the CPU's debug registers are all in use (x86 has four)", "use fewer breakpoints",
	  SKID_RULE_PLAIN },
	{ EINVAL, always, "the CPU cannot watch that address with that length and access",
	  "align the address to a length of 1, 2, 4 or 8; on x86, use rw for reads, and x with no length",
	  SKID_RULE_PLAIN },
	{ 0 },
};

enum {
	IBS_ROW
};

static const struct skid_traits traits[] = {
	[IBS_ROW] = { "AMD IBS", is_ibs, .guest_reason = "IBS refuses exclude_guest and exclude_host", .max_precise = 2,
		      .follows_tasks = true, .rules = ibs_rules },
	{ "software", is_software, .max_precise = 3, .rules = software_rules },
	{ "breakpoint", is_breakpoint, .max_precise = 3, .rules = breakpoint_rules },
	{ "Apple", is_apple, SKID_GUEST_EXCLUDED, "Apple's PMU demands exclude_guest", .max_precise = 3,
	  .rules = apple_rules },
	{ "Arm SPE", is_spe, .max_precise = 3, .follows_tasks = true, .rules = spe_rules },
	{ "Arm PMUv3", is_arm, .max_precise = 3, .rules = arm_rules },
	{ "Alpha", is_alpha, .guest_reason = "Alpha's PMU refuses exclude_guest and exclude_host", .max_precise = 2,
	  .rules = alpha_rules },
	{ "AMD core", is_amd, .rules = amd_rules },
	{ "Intel core", is_intel, SKID_GUEST_EXCLUDED_IF_PRECISE,
	  "PEBS writes to host memory, so a precise event on Intel leaves guests out", .max_precise = 3,
	  .precise_cap = true, .slots_lead_topdown = true, .rules = intel_rules },
	{ "counter", is_plain_counter, .rules = plain_counter_rules },
	{ "unknown", NULL, .max_precise = 3, .precise_cap = true },
};

const struct skid_traits *skid_traits_recognise(const struct skid_pmu *pmu)
{
	const struct skid_traits *row = traits;
	while (row->recognises && !(pmu && row->recognises(pmu)))
		row++;
	return row;
}

static bool reaches_ibs_if_precise(const struct skid_event *event)
{
	return event->pmu && event->pmu->traits->recognises == is_amd && ibs_can_serve(event) &&
	       skid_catalog_pmu(event->pmu->catalog, "ibs_op");
}

const struct skid_traits *skid_traits_of(const struct skid_event *event)
{
	if (is_precise(event) && reaches_ibs_if_precise(event))
		return &traits[IBS_ROW];
	return event->pmu ? event->pmu->traits : skid_traits_recognise(NULL);
}

unsigned skid_traits_max_precise(const struct skid_event *event)
{
	const struct skid_traits *row = reaches_ibs_if_precise(event) ? &traits[IBS_ROW] : skid_traits_of(event);
	if (!row->precise_cap || !event->pmu)
		return row->max_precise;
	uint64_t cap = skid_pmu_cap(event->pmu, "max_precise", row->max_precise);
	return (unsigned)SKID_MIN(cap, 3);
}

void skid_traits_choose_guest(struct skid_event_list *list, struct skid_event *event)
{
	if (skid_event_guest_typed(event))
		return;
	const struct skid_traits *row = skid_traits_of(event);
	bool if_precise = row->guest_default == SKID_GUEST_EXCLUDED_IF_PRECISE;
	bool exclude = row->guest_default == SKID_GUEST_EXCLUDED || (if_precise && is_precise(event));
	skid_event_choose(list, event, &event->attr.flags, SKID_ATTR_EXCLUDE_GUEST, exclude ? UINT64_MAX : 0,
			  if_precise && !exclude ? NULL : row->guest_reason);
}

const struct skid_rule *skid_traits_broken_rule(const struct skid_event *event, int errnum)
{
	for (const struct skid_rule *rule = skid_traits_of(event)->rules; rule && rule->cause; rule++) {
		if (rule->errnum == errnum && rule->broken_by(event))
			return rule;
	}
	return NULL;
}
