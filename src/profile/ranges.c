#include "profile/ranges.h"

#include <ctype.h>

#include "base/text.h"

#define SPACE " \t\r\n"
#define NS_PER_SECOND 1000000000ULL
#define ALL_PERCENT (100 * NS_PER_SECOND) /* Percentages have nine decimals, as seconds do. */

void skid_ranges_cleanup(struct skid_ranges *ranges)
{
	SKID_VEC_FREE(&ranges->list);
}

static int by_first(const void *left, const void *right)
{
	const struct skid_range *a = left, *b = right;
	return SKID_COMPARE(a->first, b->first);
}

static void merge(struct skid_ranges *ranges)
{
	SKID_VEC_SORT(&ranges->list, by_first);
	struct skid_range *items = ranges->list.items;
	size_t kept = 0;
	for (size_t i = 0; i < ranges->list.count; i++) {
		if (kept && items[i].first <= items[kept - 1].last)
			items[kept - 1].last = SKID_MAX(items[kept - 1].last, items[i].last);
		else
			items[kept++] = items[i];
	}
	ranges->list.count = kept;
}

bool skid_ranges_hold(const struct skid_ranges *ranges, uint64_t value)
{
	size_t low = SKID_PARTITION_POINT(i, 0, ranges->list.count, ranges->list.items[i].last < value);
	return low < ranges->list.count && ranges->list.items[low].first <= value;
}

/* Each take_ function skips white space, and moves *@at past what it takes. */
static bool take_character(const char **at, char character)
{
	const char *next = *at + strspn(*at, SPACE);
	if (*next == character)
		*at = next + 1;
	return *next == character;
}

static bool take_number(const char **at, uint64_t *out)
{
	*at += strspn(*at, SPACE);
	const char *start = *at;
	for (*out = 0; isdigit((unsigned char)**at); ++*at) {
		if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, **at - '0', out))
			return false;
	}
	return *at != start;
}

/* A decimal number with up to nine places, times a billion. Floating point would move the edges of a span. */
static bool take_billionths(const char **at, uint64_t *out)
{
	*at += strspn(*at, SPACE);
	uint64_t whole = 0, fraction = 0;
	if ((**at != '.' || !isdigit((unsigned char)(*at)[1])) && !take_number(at, &whole))
		return false;
	if (**at == '.') {
		uint64_t place = NS_PER_SECOND;
		for (++*at; isdigit((unsigned char)**at) && (place /= 10); ++*at)
			fraction += (**at - '0') * place;
	}
	return !isdigit((unsigned char)**at) && !__builtin_mul_overflow(whole, NS_PER_SECOND, out) &&
	       !__builtin_add_overflow(*out, fraction, out);
}

static bool take_numbers(const char **at, struct skid_range *range)
{
	if (!take_number(at, &range->first))
		return false;
	range->last = range->first;
	return !take_character(at, '-') || take_number(at, &range->last);
}

static bool take_seconds(const char **at, struct skid_range *range)
{
	*range = (struct skid_range){ 0, UINT64_MAX };
	if (**at != ',' && !take_billionths(at, &range->first))
		return false;
	if (take_character(at, ',') && (*at)[strspn(*at, SPACE)] && !take_billionths(at, &range->last))
		return false;
	if (!range->last)
		range->last = UINT64_MAX;
	return true;
}

static bool take_percentages(const char **at, struct skid_range *range)
{
	uint64_t share, slice = 1;
	if (!take_billionths(at, &share) || !take_character(at, '%') || share > ALL_PERCENT)
		return false;
	if (take_character(at, '-')) {
		range->first = share;
		return take_billionths(at, &range->last) && take_character(at, '%') && range->last <= ALL_PERCENT;
	}
	if ((take_character(at, '/') && !take_number(at, &slice)) || !slice || !share || slice > ALL_PERCENT / share)
		return false;
	*range = (struct skid_range){ (slice - 1) * share, slice * share };
	return true;
}

struct form {
	bool (*take)(const char **at, struct skid_range *range);
	const char *separators, *what, *hint;
};

static struct skid_error *parse(struct skid_ranges *ranges, const char *text, const struct form *form)
{
	const char *at = text + strspn(text, form->separators);
	do {
		const char *start = at;
		struct skid_range range;
		bool taken = form->take(&at, &range) && strchr(form->separators, *at);
		if (!taken || range.first > range.last) {
			struct skid_error *err = taken ? skid_error_new("a range ends before it starts")
						       : skid_error_new("this is not %s", form->what);
			size_t length = at - start + strcspn(at, form->separators);
			return skid_error_hint(skid_error_point(err, text, start - text, length), "%s", form->hint);
		}
		if (!SKID_VEC_PUSH(&ranges->list, range))
			return skid_error_nomem();
		at += strspn(at, form->separators);
	} while (*at);
	merge(ranges);
	return NULL;
}

struct skid_error *skid_ranges_parse_numbers(struct skid_ranges *ranges, const char *text)
{
	static const struct form numbers = { take_numbers, "," SPACE, "a number or a range",
					     "write a list like 0,2-3" };
	return parse(ranges, text, &numbers);
}

static uint64_t time_at(struct skid_range whole, uint64_t percent)
{
	return whole.first +
	       (uint64_t)(((__uint128_t)(whole.last - whole.first) * percent + ALL_PERCENT / 2) / ALL_PERCENT);
}

struct skid_error *skid_ranges_parse_time(struct skid_ranges *ranges, const char *text, struct skid_range whole)
{
	static const struct form seconds = { take_seconds, SPACE, "a span of time",
					     "write START,STOP in seconds, as 'skid script' prints them: 12.5,13" };
	static const struct form percentages = { take_percentages, "," SPACE, "a part of the recording",
						 "write 10%/2 for the second tenth, or 0%-25% for the first quarter" };
	if (!strchr(text, '%'))
		return parse(ranges, text, &seconds);

	SKID_TRY(parse(ranges, text, &percentages));
	if (!whole.last || whole.first > whole.last)
		return skid_error_hint(
			skid_error_new("the times of the first and last samples are not known in advance"),
			"give START,STOP in seconds, or save the recording with 'skid convert' first");
	/* A slice stops short of the next, so that no sample is in two. */
	SKID_VEC_EACH(range, &ranges->list) {
		uint64_t end = time_at(whole, range->last);
		*range = (struct skid_range){ time_at(whole, range->first), end - (end && range->last != ALL_PERCENT) };
	}
	return NULL;
}
