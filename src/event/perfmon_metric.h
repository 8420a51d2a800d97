/* perfmon_metric.h: Intel's own form of a metric, a formula over aliases, as a pmu-events expression. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/** What has no counterpart is passed on, and refused if the metric is used. */
void skid_perfmon_metric_translate(const json_t *metric, struct skid_buf *out);
