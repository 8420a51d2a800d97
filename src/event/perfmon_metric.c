#include "event/perfmon_metric.h"

#include <ctype.h>

#include "base/text.h"

static const char *const renamed[][2] = {
	{ "PERF_METRICS.RETIRING", "topdown\\-retiring" },
	{ "PERF_METRICS.BAD_SPECULATION", "topdown\\-bad\\-spec" },
	{ "PERF_METRICS.FRONTEND_BOUND", "topdown\\-fe\\-bound" },
	{ "PERF_METRICS.BACKEND_BOUND", "topdown\\-be\\-bound" },
	{ "PERF_METRICS.HEAVY_OPERATIONS", "topdown\\-heavy\\-ops" },
	{ "PERF_METRICS.BRANCH_MISPREDICTS", "topdown\\-br\\-mispredict" },
	{ "PERF_METRICS.FETCH_LATENCY", "topdown\\-fetch\\-lat" },
	{ "PERF_METRICS.MEMORY_BOUND", "topdown\\-mem\\-bound" },
	{ "TOPDOWN.SLOTS:perf_metrics", "slots" },
	{ "TSC", "msr@tsc@" },
	{ "HYPERTHREADING_ON", "#smt_on" },
	{ "THREADS_PER_CORE", "(#num_cpus_online / #num_cores)" },
	{ "CORES_PER_SOCKET", "(#num_cores / #num_packages)" },
	{ "SOCKET_COUNT", "#num_packages" },
	{ "CHAS_PER_SOCKET", "(source_count(UNC_CHA_CLOCKTICKS) / #num_packages)" },
	{ "SYSTEM_TSC_FREQ", "#system_tsc_freq" },
	{ "DURATIONTIMEINSECONDS", "duration_time" },
	{ "DURATIONTIMEINMILLISECONDS", "(1000 * duration_time)" },
	{ "system.sockets[0].cpus.count * system.socket_count", "#num_cpus_online" },
};

/* What follows a colon in an event's name: a prefix, and the term that takes the rest as its value. */
static const char *const suffix_terms[][2] = {
	{ "ocr_msr_val=", "offcore_rsp" },
	{ "eq", "eq" },
	{ "c", "cmask" },
	{ "e", "edge" },
	{ "i", "inv" },
	{ "u", "umask" },
};

static void translate_suffix(const char *suffix, struct skid_buf *terms, struct skid_buf *modifiers)
{
	if (!strcasecmp(suffix, "SUP") || !strcasecmp(suffix, "USER") || !strcmp(suffix, "retire_latency")) {
		skid_buf_putc(modifiers, *suffix == 'r' ? 'R' : tolower((unsigned char)*suffix) == 's' ? 'k' : 'u');
		return;
	}
	if (!strcmp(suffix, "percore"))
		return;
	for (size_t i = 0; i < SKID_COUNT(suffix_terms); i++) {
		size_t length = strlen(suffix_terms[i][0]);
		if (!strncmp(suffix, suffix_terms[i][0], length) && isdigit((unsigned char)suffix[length])) {
			skid_buf_printf(terms, "%s%s\\=%s", terms->size ? "\\," : "", suffix_terms[i][1],
					suffix + length);
			return;
		}
	}
	skid_buf_printf(terms, "%s%s", terms->size ? "\\," : "", suffix);
}

static void translate_name(const char *name, struct skid_buf *out)
{
	for (size_t i = 0; i < SKID_COUNT(renamed); i++) {
		if (!strcmp(name, renamed[i][0])) {
			skid_buf_puts(out, renamed[i][1]);
			return;
		}
	}
	SKID_AUTO(skid_heap) char *copy = strdup(name);
	SKID_AUTO(skid_buf) struct skid_buf terms = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf modifiers = { 0 };
	out->failed |= !copy;
	char *rest = copy;
	skid_buf_puts(out, strsep(&rest, ":") ?: "");
	while (rest)
		translate_suffix(strsep(&rest, ":"), &terms, &modifiers);
	if (terms.size)
		skid_buf_printf(out, "@%s@%s", skid_buf_string(&terms), skid_buf_string(&modifiers));
	else if (modifiers.size)
		skid_buf_printf(out, ":%s", skid_buf_string(&modifiers));
}

static const char *name_of_alias(const json_t *metric, const char *alias)
{
	json_t *arrays[] = { json_object_get(metric, "Events"), json_object_get(metric, "Constants") }, *entry;
	for (size_t i = 0, index; i < SKID_COUNT(arrays); i++) {
		json_array_foreach(arrays[i], index, entry) {
			if (!strcmp(json_string_value(json_object_get(entry, "Alias")) ?: "", alias))
				return json_string_value(json_object_get(entry, "Name")) ?: alias;
		}
	}
	return alias;
}

void skid_perfmon_metric_translate(const json_t *metric, struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf word = { 0 };
	for (const char *at = json_string_value(json_object_get(metric, "Formula")); at && *at;) {
		word.size = 0;
		while (isalnum((unsigned char)*at) || *at == '_' || *at == '.')
			skid_buf_putc(&word, *at++);
		if (word.size)
			translate_name(name_of_alias(metric, skid_buf_string(&word)), out);
		else
			skid_buf_putc(out, *at++);
	}
}
