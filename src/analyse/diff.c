/*
 * A cost is a sum of periods at random moments, so its variance is the sum of their squares. Two costs are compared
 * by the score test for two Poisson rates, and the chance of a false alarm is divided among all that are compared.
 */
#include "analyse/diff.h"

#include <math.h>

#include "perfdata/account.h"

/* For one family of changes: the chance that sampling alone makes any of them look real. */
static const double false_alarm_rate = 0.005;
/* With fewer samples than this, the normal approximation is poor and no change could pass anyway. */
static const double min_samples = 10;
static const double min_regression_share = 0.01;

/* The number of standard deviations that a normal variable exceeds, in either direction, with @chance. */
static double deviations_for(double chance)
{
	double low = 0, high = 10;
	while (high - low > 1e-6) {
		double middle = (low + high) / 2;
		*(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
	}
	return high;
}

/* What a typical sample of a recording weighs. */
static double grain_of(const struct skid_cost *whole)
{
	return whole->period && whole->variance > 0 ? whole->variance / (double)whole->period : 1;
}

struct evidence {
	double samples, deviation;
};

/*
 * A function's samples may be heavier or lighter than is typical. If nothing changed, they are so by one factor in both
 * recordings. Taking it from each alone would trust a side that happened to miss the rare heavy samples.
 */
static struct evidence evidence_of(const struct skid_diff *diff, const struct skid_change *change)
{
	double old_grain = grain_of(&diff->costs[0].whole), new_grain = grain_of(&diff->costs[1].whole);
	double typical = (double)change->old->period / old_grain + (double)change->new->period / new_grain;
	double squares =
		change->old->variance / (old_grain * old_grain) + change->new->variance / (new_grain * new_grain);
	if (squares <= 0)
		squares = typical;
	/* With grains a and b, the common cost is typical / (1/a + 1/b), and each unit of it has a variance of a + b.
	 */
	return (struct evidence){ squares > 0 ? typical * typical / squares : 0,
				  sqrt(squares * old_grain * new_grain) };
}

void skid_diff_judge(const struct skid_diff *diff, struct skid_change *first, size_t count, size_t stride)
{
	size_t tests = 0;
	for (size_t i = 0; i < count; i++)
		tests += evidence_of(diff, (const void *)((char *)first + i * stride)).samples >= min_samples;
	double deviations = deviations_for(false_alarm_rate / (double)SKID_MAX(tests, 1));
	for (size_t i = 0; i < count; i++) {
		struct skid_change *change = (void *)((char *)first + i * stride);
		struct evidence evidence = evidence_of(diff, change);
		double amount = fabs(skid_change_amount(change));
		change->margin =
			deviations * evidence.deviation + diff->options.tolerance * (double)change->old->period;
		if (evidence.samples < min_samples)
			change->margin = SKID_MAX(change->margin, amount);
		change->is_real = amount > change->margin;
	}
}

static int compare_rows(const void *left, const void *right, void *diff)
{
	const struct skid_diff_row *a = left, *b = right;
	const struct skid_change *first = skid_diff_row_change(diff, a), *second = skid_diff_row_change(diff, b);
	return SKID_COMPARE(second->is_real, first->is_real) ?:
	       SKID_COMPARE(fabs(skid_change_amount(second)), fabs(skid_change_amount(first))) ?:
	       SKID_COMPARE(a->label, b->label);
}

struct skid_error *skid_diff_build(struct skid_diff *diff, const struct skid_stacks *stacks,
				   struct skid_diff_options options)
{
	diff->stacks = stacks;
	diff->options = options;
	for (size_t side = 0; side < 2; side++)
		SKID_TRY(skid_costs_build(&diff->costs[side], stacks, side));
	diff->whole = (struct skid_change){ &diff->costs[0].whole, .new = &diff->costs[1].whole };
	skid_diff_judge(diff, &diff->whole, 1, 0);

	for (uint32_t label = 0; label < stacks->labels.count; label++) {
		const struct skid_label_cost *old = &diff->costs[0].by_label[label],
					     *new = &diff->costs[1].by_label[label];
		struct skid_diff_row row = { label,
					     { &old->self, .new = &new->self },
					     { &old->total, .new = &new->total } };
		if ((old->total.samples || new->total.samples) && !SKID_VEC_PUSH(&diff->rows, row))
			return skid_error_nomem();
	}
	struct skid_diff_row *rows = diff->rows.items;
	if (!rows)
		return NULL;
	skid_diff_judge(diff, &rows->self, diff->rows.count, sizeof(*rows));
	skid_diff_judge(diff, &rows->total, diff->rows.count, sizeof(*rows));
	qsort_r(rows, diff->rows.count, sizeof(*rows), compare_rows, diff);
	return NULL;
}

void skid_diff_cleanup(struct skid_diff *diff)
{
	for (size_t side = 0; side < 2; side++)
		skid_costs_cleanup(&diff->costs[side]);
	SKID_VEC_FREE(&diff->rows);
}

double skid_diff_unsampled_change(const struct skid_diff *diff)
{
	const double longest_tick_ns = 1e7; /* The kernel splits CPU time by ticks, which are samples too. */
	struct skid_account accounts[2];
	for (size_t i = 0; i < 2; i++) {
		const struct skid_side *side = &diff->stacks->sides[i];
		if (!skid_account_load(skid_side_input(side)->header, &accounts[i]) || !accounts[i].kernel_forbidden ||
		    skid_side_is_wall(side) || !accounts[i].sampleable_ns)
			return 0;
	}
	double old = (double)accounts[0].kernel_time_ns, new = (double)accounts[1].kernel_time_ns;
	double whole = old + (double)accounts[0].user_time_ns;
	double margin = deviations_for(false_alarm_rate) * sqrt((old + new) * longest_tick_ns) +
			diff->options.tolerance * whole;
	return fabs(new - old) > margin ? 100 * (new - old) / whole : 0;
}

bool skid_diff_is_regression(const struct skid_diff *diff, const struct skid_change *change, double percent)
{
	return change->is_real && skid_change_percent(change) > percent &&
	       (double)change->new->period >= (double)diff->whole.new->period *min_regression_share;
}
