#include "render/accesses.h"

#include <inttypes.h>

#include "profile/profile.h"

static const struct {
	const char *heading, *key;
} facets[SKID_FACET_COUNT] = {
	{ "Operation", "op" },
	{ "Level", "mem" },
	{ "Snoop", "snoop" },
	{ "TLB", "tlb" },
	{ "Latency in cycles", "local_weight" },
	{ "Variable or mapping", "variable" },
	{ "Page", "data_page" },
	{ "Function", "sym" },
};

static void print_row(struct skid_buf *out, const struct skid_access_row *row, const struct skid_access_sum *whole)
{
	const struct skid_access_sum *sum = &row->sum;
	if (sum->timed)
		skid_buf_printf(out, "%7.2f%% %8.0f ", skid_percent(sum->cycles, whole->cycles),
				(double)sum->cycles / (double)sum->timed);
	else if (whole->timed)
		skid_buf_printf(out, "%8s %8s ", "-", "-");
	skid_buf_printf(out, "%9" PRIu64 " %7.2f%%  %s\n", sum->samples, skid_percent(sum->samples, whole->samples),
			row->label);
}

static void print_title(struct skid_buf *out, const struct skid_event_accesses *event)
{
	skid_buf_name(out, event->event->name);
	skid_buf_printf(out, ": %" PRIu64 " sampled access%s", event->whole.samples,
			event->whole.samples == 1 ? "" : "es");
	if (event->whole.timed)
		skid_buf_printf(out, ", %" PRIu64 " with a latency, %" PRIu64 " cycles in all", event->whole.timed,
				event->whole.cycles);
	if (event->others)
		skid_buf_printf(out, "; %" PRIu64 " other samples name no access", event->others);
	skid_buf_putc(out, '\n');
}

void skid_accesses_print(struct skid_buf *out, const struct skid_accesses *accesses)
{
	SKID_VEC_EACH(event, &accesses->events) {
		skid_buf_puts(out, event == accesses->events.items ? "" : "\n");
		print_title(out, event);
		for (size_t facet = 0; facet < SKID_FACET_COUNT; facet++) {
			const struct skid_access_table *table = &event->tables[facet];
			if (table->rows.count)
				skid_buf_printf(out, "\n%s  Samples    Share  %s\n",
						event->whole.timed ? "  Cycles     Mean " : "", facets[facet].heading);
			SKID_VEC_EACH(row, &table->rows)
				print_row(out, row, &event->whole);
			if (table->left_out)
				skid_buf_printf(out, "  and %zu more; --sort %s lists them\n", table->left_out,
						facets[facet].key);
		}
	}
}
