/* Why a filter dropped everything, or nearly. */
#include <inttypes.h>

#include "filter/filter.h"

enum {
	NEARLY_ALL = 100
}; /* Fewer than one sample in this many was kept. */

static bool same_clause(const struct skid_filter *filter, size_t a, size_t b)
{
	return filter->sources[a].clause.offset == filter->sources[b].clause.offset;
}

/* Gives a comparison of the clause that dropped the most. */
static size_t worst_clause(const struct skid_filter *filter, const struct skid_filter_tally *tally, uint64_t *most)
{
	size_t worst = 0;
	*most = 0;
	for (size_t i = 0; i < filter->code.count; i++) {
		uint64_t drops = 0;
		for (size_t j = i; j < filter->code.count && same_clause(filter, i, j); j++)
			drops += tally->comparisons[j].drops;
		if (drops > *most) {
			*most = drops;
			worst = i;
		}
	}
	return worst;
}

static bool is_unfilled(const struct skid_filter_term *term, const struct skid_filter_values *values)
{
	return term->optional && values->lowest == values->highest &&
	       (values->lowest == term->unfilled || (!values->lowest && term->kind == SKID_TERM_FLAGS));
}

static void describe_values(const struct skid_filter_term *term, const struct skid_filter_values *values,
			    struct skid_buf *out)
{
	uint64_t tallied = 0;
	for (size_t i = 0; i < SKID_FILTER_TALLIED_VALUES; i++)
		tallied += values->counts[i];
	if (values->lowest == values->highest) {
		skid_buf_printf(out, "%s was always ", term->name);
		skid_term_format(term, values->lowest, out);
		return;
	}
	if (tallied < values->seen && !term->constants) {
		skid_buf_printf(out, "%s ranged from ", term->name);
		skid_term_format(term, values->lowest, out);
		skid_buf_puts(out, " to ");
		skid_term_format(term, values->highest, out);
		return;
	}

	/* Tallies fill in order of arrival, so sort them: the text must not depend on timing. */
	skid_buf_printf(out, "%s was ", term->name);
	bool shown[SKID_FILTER_TALLIED_VALUES] = { 0 };
	for (size_t rank = 0; rank < SKID_FILTER_TALLIED_VALUES && values->counts[rank]; rank++) {
		size_t best = SIZE_MAX;
		for (size_t i = 0; i < SKID_FILTER_TALLIED_VALUES && values->counts[i]; i++) {
			if (!shown[i] && (best == SIZE_MAX || values->values[i] < values->values[best]))
				best = i;
		}
		shown[best] = true;
		skid_buf_puts(out, rank ? ", " : "");
		skid_term_format(term, values->values[best], out);
		skid_buf_printf(out, " (%" PRIu64 ")", values->counts[best]);
	}
	if (tallied < values->seen)
		skid_buf_printf(out, ", or something else (%" PRIu64 ")", values->seen - tallied);
}

struct skid_error *skid_filter_diagnose(const struct skid_filter *filter, const struct skid_filter_tally *tally,
					const char *event)
{
	uint64_t total = tally->kept + tally->filtered, drops;
	if (!tally->filtered || tally->kept >= (total + NEARLY_ALL - 1) / NEARLY_ALL)
		return NULL;
	size_t first = worst_clause(filter, tally, &drops);
	struct skid_filter_span clause = filter->sources[first].clause;
	SKID_AUTO(skid_buf) struct skid_buf cause = { 0 };
	skid_buf_printf(&cause, "'%.*s' dropped %" PRIu64, (int)clause.length, filter->text + clause.offset, drops);

	const struct skid_filter_term *unfilled = NULL, *previous = NULL;
	for (size_t i = first; i < filter->code.count && same_clause(filter, first, i); i++) {
		const struct skid_filter_source *source = &filter->sources[i];
		const struct skid_filter_values *values = &tally->comparisons[i];
		bool by_name = filter->code.comparisons[i].field == SKID_INPUT_NAMES;
		if (!values->seen || (previous && source->term == previous && !by_name))
			continue;
		previous = source->term;
		skid_buf_puts(&cause, "; ");
		if (by_name)
			skid_buf_printf(&cause, "%s %s '%s'", source->term->name,
					!values->highest ? "never matched"
					: values->lowest ? "always matched"
							 : "sometimes matched",
					source->name);
		else
			describe_values(source->term, values, &cause);
		unfilled = !by_name && is_unfilled(source->term, values) ? source->term : unfilled;
	}

	struct skid_error *note = skid_error_new("the filter kept %" PRIu64 " of the %" PRIu64 " samples of %s",
						 tally->kept, total, event);
	skid_error_cause(skid_filter_point(filter, clause, note), "%s", skid_buf_string(&cause));
	if (unfilled)
		skid_error_hint(note,
				"the PMU never filled %s for this event; memory fields need a precise memory event, "
				"such as ibs_op// or mem-loads:p",
				unfilled->name);
	return note;
}
