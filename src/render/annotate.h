/* annotate.h: a function's annotation as text or as JSON. */
#pragma once

#include "analyse/annotation.h"

struct skid_annotate_style {
	bool colour, unicode;
	bool samples, periods; /* Beside the shares. */
	bool of_recording; /* Shares are of all of an event's samples, not of the function's. */
	bool by_count; /* Shares are of samples, not of their periods. */
	bool bytes, full_paths;
	bool fold; /* Leaves out long runs of instructions that have no samples. */
};

void skid_annotate_text(struct skid_buf *out, const struct skid_annotation *annotation,
			const struct skid_annotate_style *style);

/** Appends one object. */
void skid_annotate_json(struct skid_buf *out, const struct skid_annotation *annotation,
			const struct skid_annotate_style *style);

static inline double skid_annotate_share(const struct skid_annotate_style *style,
					 const struct skid_annotation_event *event,
					 const struct skid_event_share *tally)
{
	struct skid_weight whole = style->of_recording ? event->whole->weight : event->here.weight;
	return style->by_count ? skid_percent(tally->weight.samples, whole.samples)
			       : skid_percent(tally->weight.period, whole.period);
}
