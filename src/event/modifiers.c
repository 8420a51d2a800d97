/* modifiers.c: the letters after an event or a group. */
#include "event/resolve.h"
#include "event/traits.h"

#define LETTERS "ukhGHpPISDeWbRX"

bool skid_modifiers_plausible(const char *text)
{
	return !text[strspn(text, LETTERS)];
}

static struct skid_error *check_letters(const struct skid_event_resolver *resolver, struct skid_word word)
{
	for (size_t i = 0; i < word.length; i++) {
		char letter = word.text[i];
		struct skid_error *err = NULL;
		if (!strchr(LETTERS, letter))
			err = skid_error_hint(skid_error_new("unknown modifier in '%s'", word.text),
					      "the modifiers are u k h, G H, p P, I S D e W and b R X");
		else if (letter != 'p' && memchr(word.text, letter, i))
			err = skid_error_new("modifier '%c' is repeated", letter);
		if (err)
			return skid_error_point(err, resolver->text, word.offset + i, 1);
	}
	return NULL;
}

static void type_flags(struct skid_event *event, uint64_t bits, uint64_t value)
{
	/* A flag that a term has set stays set. */
	event->attr.flags = (event->attr.flags & ~(bits & ~event->typed.flags)) | (value & bits);
	event->typed.flags |= bits;
}

/* Naming any of a family's letters excludes the ones that are not named. */
static void type_family(struct skid_event *event, const char *letters, const uint64_t *exclusions)
{
	for (size_t i = 0; strpbrk(event->modifiers, letters) && letters[i]; i++)
		type_flags(event, exclusions[i], strchr(event->modifiers, letters[i]) ? 0 : UINT64_MAX);
}

static struct skid_error *apply_precision(struct skid_event_resolver *resolver, struct skid_event *event,
					  struct skid_word blamed)
{
	uint64_t level = 0;
	for (const char *letter = event->modifiers; *letter; letter++)
		level += *letter == 'p';
	if (level > 3)
		return skid_resolver_blame(resolver, blamed,
					   skid_error_hint(skid_error_new("precision goes up to ppp"),
							   "a member's p and its group's add up"));
	event->highest_precision = strchr(event->modifiers, 'P');
	if (event->highest_precision) {
		level = SKID_MAX(level, skid_traits_max_precise(event));
		skid_event_choose(resolver->list, event, &event->attr.flags, SKID_ATTR_PRECISE,
				  level << SKID_ATTR_PRECISE_SHIFT,
				  "P starts at the highest level that the PMU offers, and steps down until it opens");
	} else if (level) {
		type_flags(event, SKID_ATTR_PRECISE, level << SKID_ATTR_PRECISE_SHIFT);
	}
	return NULL;
}

static const char *merge_letters(struct skid_event_list *list, struct skid_word own, struct skid_word group)
{
	SKID_AUTO(skid_buf) struct skid_buf letters = { 0 };
	skid_buf_add(&letters, own.text, own.length);
	for (size_t i = 0; i < group.length; i++) {
		if (group.text[i] == 'p' || !strchr(own.text ?: "", group.text[i]))
			skid_buf_putc(&letters, group.text[i]);
	}
	return letters.failed ? NULL : skid_arena_strdup(&list->arena, skid_buf_string(&letters));
}

struct skid_error *skid_modifiers_apply(struct skid_event_resolver *resolver, struct skid_event *event,
					const struct skid_item *item)
{
	SKID_TRY(check_letters(resolver, resolver->modifiers));
	SKID_TRY(check_letters(resolver, item->modifiers));
	const char *letters = event->modifiers = merge_letters(resolver->list, resolver->modifiers, item->modifiers);
	if (!letters)
		return skid_error_nomem();

	type_family(event, "ukh",
		    (const uint64_t[]){ SKID_ATTR_EXCLUDE_USER, SKID_ATTR_EXCLUDE_KERNEL, SKID_ATTR_EXCLUDE_HV });
	type_family(event, "GH", (const uint64_t[]){ SKID_ATTR_EXCLUDE_GUEST, SKID_ATTR_EXCLUDE_HOST });
	SKID_TRY(apply_precision(resolver, event, item->modifiers.length ? item->modifiers : resolver->modifiers));
	if (strchr(letters, 'I'))
		type_flags(event, SKID_ATTR_EXCLUDE_IDLE, UINT64_MAX);
	if (strchr(letters, 'D') && event->leader == event)
		type_flags(event, SKID_ATTR_PINNED, UINT64_MAX);
	if (strchr(letters, 'e') && event->leader == event)
		type_flags(event, SKID_ATTR_EXCLUSIVE, UINT64_MAX);

	event->sample_read = strchr(letters, 'S') || event->leader->sample_read;
	if (event->sample_read) {
		const char *why = "S reads the counters in each sample";
		uint64_t format = PERF_FORMAT_ID | (item->braced ? PERF_FORMAT_GROUP : 0);
		skid_event_choose(resolver->list, event, &event->attr.sample_type, PERF_SAMPLE_READ, UINT64_MAX, why);
		skid_event_choose(resolver->list, event, &event->attr.read_format, format, UINT64_MAX, why);
		if (event->leader != event)
			skid_event_choose(resolver->list, event, &event->attr.sample_period, UINT64_MAX, 0,
					  "with S only the leader samples");
	}
	event->weak_group = strchr(letters, 'W');
	if (event->weak_group && !item->braced)
		return skid_resolver_blame(resolver, resolver->modifiers,
					   skid_error_hint(skid_error_new("W is for groups"), "write '{a,b}:W'"));
	if (strchr(letters, 'b'))
		skid_notes_add(
			&resolver->list->notes,
			skid_error_new(
				"the b modifier changes nothing: skid reads counters directly, not through BPF"));
	if (strchr(letters, 'R'))
		event->unavailable = "skid does not measure retire latency (the R modifier)";
	return NULL;
}
