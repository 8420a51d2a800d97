#include "record/tally.h"

#include "record/plan.h"

static enum skid_stack_end end_of(const struct skid_sample *sample)
{
	uint64_t end = sample->callchain_count ? sample->callchain[sample->callchain_count - 1] - SKID_CUT_MARKER : 0;
	return end < SKID_STACK_END_COUNT ? (enum skid_stack_end)end : SKID_STACK_COMPLETE;
}

void skid_file_tally_add(struct skid_file_tally *tally, const struct skid_record_headers *headers,
			 const struct skid_recorded_event *event, const struct skid_record *record)
{
	struct skid_account *account = &tally->account;
	struct skid_sample sample;
	skid_sample_init(&sample, &event->attr);
	skid_sample_decode(&event->attr, record, &sample);
	tally->first_time = account->samples++ ? SKID_MIN(tally->first_time, sample.time) : sample.time;
	tally->last_time = SKID_MAX(tally->last_time, sample.time);

	enum skid_stack_end end = end_of(&sample);
	if (skid_attr_copies_stack(&headers->live.events.items[event->index]->attr) &&
	    !skid_attr_copies_stack(&event->attr))
		account->stacks[end]++;
	if (!skid_event_is_wall(event))
		return;
	account->wall_ns[skid_state_at(sample.ip)] += sample.period;
	if (end != SKID_STACK_COMPLETE)
		*(end == SKID_STACK_NOT_TAKEN ? &account->wall_stackless_ns : &account->wall_cut_ns) += sample.period;
}

void skid_file_tally_apply(const struct skid_file_tally *tally, struct skid_account *account, struct skid_header *file)
{
	const struct skid_account *own = &tally->account;
	file->first_sample_time = tally->first_time;
	file->last_sample_time = tally->last_time;
	account->samples = own->samples;
	account->overwritten = own->overwritten;
	account->wall_stackless_ns = own->wall_stackless_ns;
	account->wall_cut_ns = own->wall_cut_ns;
	memcpy(account->wall_ns, own->wall_ns, sizeof(own->wall_ns));
	/* How a kept copy unwinds cannot be told from here. */
	if (skid_account_unwound(own) || !own->samples)
		memcpy(account->stacks, own->stacks, sizeof(own->stacks));
	account->joined_stacks = SKID_MIN(account->joined_stacks, account->stacks[SKID_STACK_COMPLETE]);
	account->kernel_only_stacks = SKID_MIN(account->kernel_only_stacks, account->stacks[SKID_STACK_COMPLETE]);
}
