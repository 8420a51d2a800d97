#include "record/options.h"

#include <ctype.h>
#include <time.h>

#include "base/text.h"

struct skid_error *skid_stack_choice_parse(const char *text, struct skid_stack_choice *out)
{
	static const struct {
		const char *name;
		enum skid_call_graph method;
	} methods[] = {
		{ "dwarf", SKID_CALL_GRAPH_CFI }, { "fp", SKID_CALL_GRAPH_FRAME_POINTERS },
		{ "lbr", SKID_CALL_GRAPH_LBR },	  { "none", SKID_CALL_GRAPH_NONE },
		{ "no", SKID_CALL_GRAPH_NONE },
	};
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	char *size_text = copy;
	const char *name = skid_trim(strsep(&size_text, ","));
	uint64_t size = 0;
	if (size_text && (!skid_parse_u64(size_text, &size) || !size || size > SKID_LARGEST_STACK_COPY))
		return skid_error_new("the size '%s' is not a number from 1 to %d", size_text, SKID_LARGEST_STACK_COPY);

	for (size_t i = 0; i < SKID_COUNT(methods); i++) {
		if (strcasecmp(name, methods[i].name))
			continue;
		out->method = methods[i].method;
		out->size = (uint32_t)(out->method == SKID_CALL_GRAPH_CFI ? SKID_ALIGN_UP(size, 8) : size);
		return NULL;
	}
	return skid_error_hint(skid_error_new("skid cannot take stacks by '%s'", name),
			       "use dwarf (the default, which needs no frame pointers), fp, lbr or none");
}

struct skid_error *skid_windows_parse(const char *text, struct skid_windows *out)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	out->edge_count = 0;
	for (char *rest = copy; rest; out->edge_count++) {
		uint64_t edge;
		if (out->edge_count == SKID_COUNT(out->edges_ms))
			return skid_error_new("there are more than %d ranges", SKID_MAX_WINDOWS);
		if (!skid_parse_u64(strsep(&rest, out->edge_count % 2 ? "," : "-"), &edge) || edge > INT32_MAX ||
		    (out->edge_count && edge <= out->edges_ms[out->edge_count - 1]))
			return skid_error_hint(skid_error_new("'%s' is not a delay", text),
					       "give milliseconds, as in 500, or rising ranges, as in 10-20,30-40");
		out->edges_ms[out->edge_count] = (uint32_t)edge;
	}
	if (out->edge_count == 1 && !out->edges_ms[0])
		out->edge_count = 0;
	return NULL;
}

struct skid_error *skid_extent_parse(const char *text, struct skid_extent *out)
{
	/* As in perf, m is minutes and M is megabytes. Letter case decides nothing else. */
	static const struct {
		const char *name;
		struct skid_extent unit;
	} units[] = {
		{ "ms", { .ms = 1 } },		{ "s", { .ms = 1000 } },	{ "m", { .ms = 60000 } },
		{ "min", { .ms = 60000 } },	{ "h", { .ms = 3600000 } },	{ "d", { .ms = 86400000 } },
		{ "B", { .bytes = 1 } },	{ "K", { .bytes = 1 << 10 } },	{ "KB", { .bytes = 1 << 10 } },
		{ "M", { .bytes = 1 << 20 } },	{ "MB", { .bytes = 1 << 20 } }, { "G", { .bytes = 1 << 30 } },
		{ "GB", { .bytes = 1 << 30 } },
	};
	const double largest = 1e13;
	char *suffix;
	double count = strtod(text, &suffix);
	suffix += strspn(suffix, " ");
	for (size_t i = 0; i < SKID_COUNT(units); i++) {
		const struct skid_extent *unit = &units[i].unit;
		double amount = count * (double)(unit->ms + unit->bytes);
		if (!(strcasecmp(suffix, "m") ? strcasecmp : strcmp)(suffix, units[i].name) && amount >= 1 &&
		    amount <= largest) {
			*out = (struct skid_extent){ unit->ms ? (uint64_t)amount : 0,
						     unit->bytes ? (uint64_t)amount : 0 };
			return NULL;
		}
	}
	return skid_error_hint(skid_error_new("'%s' is not a time or a size", text),
			       "give a time such as 500ms, 30s, 10m or 1h, or a size such as 512K, 100M or 1G");
}

struct skid_error *skid_clock_parse(const char *text, int32_t *out)
{
	static const struct {
		const char *name, *short_name;
		int32_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	const char *name = strncasecmp(text, "clock_", 6) ? text : text + 6;
	uint64_t number = UINT64_MAX;
	skid_parse_u64(text, &number);
	for (size_t i = 0; i < SKID_COUNT(clocks); i++) {
		if (!strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].short_name) ||
		    number == (uint64_t)clocks[i].id) {
			*out = clocks[i].id;
			return NULL;
		}
	}
	return skid_error_hint(skid_error_new("'%s' is not a clock that events can use", text),
			       "use monotonic (the default), monotonic_raw, realtime, boottime or tai");
}

struct skid_error *skid_ring_size_parse(const char *text, uint64_t *out)
{
	static const char units[] = "BKMG";
	const uint64_t largest = 1 << 30;
	char *suffix;
	uint64_t count = strtoull(text, &suffix, 10);
	const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;
	if (!isdigit((unsigned char)*text) || !count || (*suffix && (!unit || suffix[1])))
		return skid_error_hint(skid_error_new("'%s' is not a ring size", text),
				       "give a number of pages, or a size such as 512K or 16M");
	uint64_t scale = unit ? 1ULL << 10 * (unit - units) : (uint64_t)getpagesize();
	if (count > largest / scale)
		return skid_error_new("%s is above the limit of 1G", text);
	for (*out = getpagesize(); *out < count * scale;)
		*out *= 2;
	return NULL;
}
