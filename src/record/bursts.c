#include "record/bursts.h"

#include <elf.h>
#include <sched.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "event/pmu.h"
#include "follow/follower.h"

enum {
	/* A drainer that takes the CPU at once is there well within this. One that does not comes a tick later. */
	LATEST_NS = 100000,
	LEVELS = PERF_SAMPLE_BRANCH_PLM_ALL,
	OPTIONS = PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_TYPE_SAVE,
	KINDS = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
		PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |
		PERF_SAMPLE_BRANCH_CALL,
};

_Static_assert(SKID_STOP_UNKNOWN_INSTRUCTION + 1 == SKID_COUNT((struct skid_account){ 0 }.burst_stops), "one for each");

/* By type of branch, the filters that keep it, beside `any`. */
static const uint64_t filters_of[PERF_BR_RET + 1] = {
	[PERF_BR_COND] = PERF_SAMPLE_BRANCH_COND,
	[PERF_BR_IND] = PERF_SAMPLE_BRANCH_IND_JUMP,
	[PERF_BR_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL,
	[PERF_BR_IND_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
	[PERF_BR_RET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
};

struct skid_bursts {
	const struct skid_event_list *list;
	const struct skid_header *live;
	int cpu;
	struct skid_follower *follower;
	struct skid_account account;
	struct skid_buf record;
	struct skid_branch kept[SKID_LONGEST_BURST];
};

static bool lacks_hardware(const struct skid_event *event)
{
	if (skid_arch_of_host()->elf_machine != EM_X86_64)
		return false;
	if (skid_event_is_clock(event))
		return true;
	/* A precise sample has registers from before the interrupt, which memory no longer matches. */
	return event->attr.type == PERF_TYPE_HARDWARE &&
	       (!event->pmu || (skid_pmu_cap(event->pmu, "branches", 0) <= 0 && !skid_event_precision(event)));
}

struct skid_error *skid_bursts_plan(struct skid_event_list *list, struct skid_event *event)
{
	uint64_t types = event->attr.branch_sample_type;
	if (!(event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) || !lacks_hardware(event))
		return NULL;
	bool lacks_user =
		(types & LEVELS && !(types & PERF_SAMPLE_BRANCH_USER)) || event->attr.flags & SKID_ATTR_EXCLUDE_USER;
	if (lacks_user || types & ~(uint64_t)(LEVELS | OPTIONS | KINDS)) {
		struct skid_error *err = skid_error_new("cannot record these branches for '%s'", event->name);
		skid_error_cause(err, "no hardware keeps branch records for it, and %s",
				 lacks_user ? "skid can follow only user code"
					    : "only hardware knows what this filter asks for");
		return skid_error_hint(
			err, "sample user code, with -b or with -j u, any, any_call, any_ret, call, ind_call, "
			     "ind_jmp or cond");
	}
	if (types & PERF_SAMPLE_BRANCH_KERNEL)
		skid_notes_add(&list->notes,
			       skid_error_new("only hardware records the kernel's branches, so 'k' adds none"));
	event->followed_branches = (types & KINDS ?: PERF_SAMPLE_BRANCH_ANY) | PERF_SAMPLE_BRANCH_USER | OPTIONS;
	event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	event->attr.branch_sample_type = 0;
	const struct skid_attr needs = { .sample_type = PERF_SAMPLE_REGS_USER,
					 .sample_regs_user = event->attr.sample_regs_user | SKID_FOLLOWER_REGS };
	skid_event_add_defaults(list, event, &needs, "to follow the thread for branch records");
	return NULL;
}

bool skid_bursts_planned(const struct skid_event_list *list)
{
	SKID_VEC_EACH(event, &list->events) {
		if ((*event)->followed_branches)
			return true;
	}
	return false;
}

struct skid_attr skid_bursts_attr(const struct skid_event *event)
{
	struct skid_attr attr = event->attr;
	if (event->followed_branches) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = event->followed_branches;
	}
	return attr;
}

struct skid_error *skid_bursts_new(const struct skid_event_list *list, const struct skid_header *live, int cpu,
				   struct skid_bursts **out)
{
	struct skid_bursts *bursts = *out = calloc(1, sizeof(*bursts));
	if (!bursts)
		return skid_error_nomem();
	bursts->list = list;
	bursts->live = live;
	bursts->cpu = cpu;
	struct skid_error *err = skid_follower_new(&bursts->follower);
	return err ? skid_error_wrap(err, "cannot follow threads for branch records") : NULL;
}

void skid_bursts_free(struct skid_bursts *bursts)
{
	if (!bursts)
		return;
	skid_follower_free(bursts->follower);
	skid_buf_cleanup(&bursts->record);
	free(bursts);
}

/* An idle CPU may take the waiting thread, and run it. */
static bool has_migrated(struct skid_bursts *bursts, uint32_t tid)
{
	enum {
		NAME_FIELD = 2,
		CPU_FIELD = 39
	};
	bursts->record.size = 0;
	if (skid_host_read(bursts->list->host, SKID_PROCFS, &bursts->record, "%u/task/%u/stat", tid, tid))
		return false;
	const char *field = strrchr(skid_buf_string(&bursts->record), ')');
	for (unsigned number = NAME_FIELD; field && number < CPU_FIELD; number++)
		field = strchr(field + 1, ' ');
	return field && strtol(field, NULL, 10) != bursts->cpu;
}

static void follow(struct skid_bursts *bursts, const struct skid_attr *attr, struct skid_sample *sample)
{
	struct skid_burst burst = { .end = SKID_BURST_MISSED };
	bool has_displaced = sched_getcpu() == bursts->cpu && sample->tid != (uint32_t)gettid();
	if (has_displaced && skid_clock_ns(attr->clockid) - sample->time < LATEST_NS)
		burst = skid_follow(bursts->follower, sample->tid, &sample->user_regs);
	if (burst.count && has_migrated(bursts, sample->tid))
		burst = (struct skid_burst){ .end = SKID_BURST_MISSED };

	sample->branches = bursts->kept;
	for (const struct skid_branch *branch = burst.branches; burst.count--; branch++) {
		uint64_t filters = PERF_SAMPLE_BRANCH_ANY | filters_of[branch->flags >> SKID_FOLLOWED_TYPE_SHIFT];
		if (attr->branch_sample_type & filters)
			bursts->kept[sample->branch_count++] = *branch;
	}
	struct skid_account *account = &bursts->account;
	account->stepped_branches += sample->branch_count;
	account->bursts += burst.end == SKID_BURST_WHOLE || burst.end == SKID_BURST_SHORT;
	account->short_bursts += burst.end == SKID_BURST_SHORT;
	account->burst_stops[burst.stop] += burst.end == SKID_BURST_SHORT;
	account->missed_bursts += burst.end == SKID_BURST_MISSED;
	account->unreadable_bursts += burst.end == SKID_BURST_UNREADABLE;
}

const struct skid_record *skid_bursts_add(struct skid_bursts *bursts, const struct skid_record *record)
{
	const struct skid_recorded_event *live =
		record->type == PERF_RECORD_SAMPLE ? skid_header_event_of(bursts->live, record) : NULL;
	const struct skid_event *event = live ? bursts->list->events.items[live->index] : NULL;
	if (!event || !event->followed_branches)
		return record;
	struct skid_sample sample;
	skid_sample_init(&sample, &event->attr);
	if (!skid_sample_decode(&event->attr, record, &sample))
		return record;
	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		follow(bursts, &live->attr, &sample);

	/* The kernel lets a copy of the stack fill the record. */
	bursts->record.size = 0;
	while (!skid_sample_encode(&bursts->record, &live->attr, &sample) && !bursts->record.failed) {
		if (sample.user_stack.size > 1024)
			sample.user_stack.size = (sample.user_stack.size - 1024) & ~(size_t)7;
		else if (sample.branch_count)
			sample.branch_count /= 2;
		else
			return NULL;
	}
	return bursts->record.failed ? NULL : (const struct skid_record *)bursts->record.data;
}

const struct skid_account *skid_bursts_account(const struct skid_bursts *bursts)
{
	return &bursts->account;
}
