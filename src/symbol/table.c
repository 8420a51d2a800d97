#include "symbol/table.h"

#include "symbol/symbolizer.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
};

static void sort_by_digit(const struct skid_table_entry *from, struct skid_table_entry *to, size_t count,
			  uint64_t lowest, unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[((from[i].start - lowest) >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[((from[i].start - lowest) >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: qsort() takes ten times as long on a compiler's symbols, and need not be stable. */
void skid_table_seal(struct skid_table *table)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	bool sorted = true;
	SKID_VEC_EACH(entry, &table->entries) {
		sorted &= entry->start >= highest;
		lowest = SKID_MIN(lowest, entry->start);
		highest = SKID_MAX(highest, entry->start);
	}
	if (sorted)
		return;
	size_t count = table->entries.capacity = table->entries.count;
	SKID_AUTO(skid_heap) struct skid_table_entry *spare = calloc(count, sizeof(*spare));
	if (!spare) {
		skid_table_cleanup(table);
		return;
	}
	for (unsigned shift = 0; shift < 64 && (highest - lowest) >> shift; shift += DIGIT_BITS) {
		struct skid_table_entry *from = table->entries.items;
		sort_by_digit(from, spare, count, lowest, shift);
		table->entries.items = spare;
		spare = from;
	}
}

static uint64_t end_of(const struct skid_table *table, size_t index)
{
	const struct skid_table_entry *entry = &table->entries.items[index];
	uint64_t end = entry->start + SKID_MIN(entry->size, UINT64_MAX - entry->start);
	return entry->is_label && index + 1 < table->entries.count ? SKID_MIN(end, entry[1].start) : end;
}

/* Higher is better: fewer leading underscores, then a longer name, both as shown. */
static uint64_t merit_of(const char *name)
{
	SKID_AUTO(skid_buf) struct skid_buf shown = { 0 };
	skid_demangle(&shown, name, strchr(name, '@') ? SKID_NAME_RAW : SKID_NAME_PERF);
	return (uint64_t)(UINT32_MAX - strspn(skid_buf_string(&shown), "_")) << 32 | (uint32_t)shown.size;
}

static bool is_better(const struct skid_table_entry *challenger, const struct skid_table_entry *best)
{
	if (challenger->binding != best->binding)
		return challenger->binding > best->binding;
	return strcmp(challenger->name, best->name) && merit_of(challenger->name) > merit_of(best->name);
}

/* Chooses among the entries from @first up to @after, which all start at one address. */
static bool match_aliases(const struct skid_table *table, size_t first, size_t after, uint64_t address,
			  struct skid_table_match *out)
{
	const struct skid_table_entry *best = NULL;
	uint64_t end = 0;
	for (size_t i = first; i < after; i++) {
		const struct skid_table_entry *entry = &table->entries.items[i];
		if (!entry->is_label)
			end = SKID_MAX(end, end_of(table, i));
	}
	bool is_label = !end;
	if (is_label)
		end = end_of(table, after - 1);
	if (address >= end)
		return false;
	for (size_t i = first; i < after; i++) {
		const struct skid_table_entry *entry = &table->entries.items[i];
		if (end_of(table, i) > entry->start && (!best || is_better(entry, best)))
			best = entry;
	}
	if (best)
		*out = (struct skid_table_match){ best->start, end, best->name, is_label,
						  after == table->entries.count ||
							  table->entries.items[after].start >= end };
	return best;
}

bool skid_table_divides(const struct skid_table *table, uint64_t start, uint64_t end)
{
	size_t after = SKID_VEC_COUNT_UP_TO(&table->entries, start);
	return after < table->entries.count && table->entries.items[after].start < end;
}

bool skid_table_find(const struct skid_table *table, uint64_t address, struct skid_table_match *out)
{
	const struct skid_table_entry *entries = table->entries.items;
	size_t after = SKID_VEC_COUNT_UP_TO(&table->entries, address);
	for (unsigned tried = 0; after && tried < SKID_MAX_NESTED_SYMBOLS; tried++) {
		size_t first = after - 1;
		while (first && entries[first - 1].start == entries[first].start)
			first--;
		if (match_aliases(table, first, after, address, out))
			return true;
		after = first;
	}
	return false;
}

const struct skid_table_entry *skid_table_named(const struct skid_table *table, const char *name)
{
	SKID_VEC_EACH(entry, &table->entries) {
		if (!strcmp(entry->name, name))
			return entry;
	}
	return NULL;
}

void skid_table_cleanup(struct skid_table *table)
{
	SKID_VEC_FREE(&table->entries);
}
