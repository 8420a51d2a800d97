/* The sort keys that depend on where the code is, and so apply to callers too. */
#include <limits.h>

#include "analyse/keys.h"
#include "base/text.h"

enum {
	ADDRESS_DIGITS = 16
};

static struct skid_value binary_of(const struct skid_location *location)
{
	return (struct skid_value){ .text = location->binary_name };
}

static struct skid_value function_of(const struct skid_location *location)
{
	return (struct skid_value){ location->function, location->binary_name, location->start,
				    2U * location->cpumode + location->inlined };
}

static struct skid_value coarse_function_of(const struct skid_location *location)
{
	if (location->function || location->size)
		return function_of(location);
	return (struct skid_value){ .owner = location->binary_name };
}

const struct skid_key skid_coarse_function_key = { "function", .of_place = coarse_function_of, .shows_function = true };

static struct skid_value offset_of(const struct skid_location *location)
{
	struct skid_value value = function_of(location);
	value.mode |= (location->offset - location->start) << CHAR_BIT;
	return value;
}

static struct skid_value line_of(const struct skid_location *location)
{
	if (!location->file)
		return (struct skid_value){ .owner = location->function };
	return (struct skid_value){ .text = location->file, .number = location->line };
}

static struct skid_value file_of(const struct skid_location *location)
{
	return (struct skid_value){ .text = location->file };
}

static struct skid_value size_of(const struct skid_location *location)
{
	return (struct skid_value){ .number = location->size };
}

void skid_print_cpumode(struct skid_buf *out, unsigned cpumode)
{
	static const char letters[PERF_RECORD_MISC_CPUMODE_MASK + 1] = { 'H', 'k', '.', 'H', 'g', 'u', 'H', 'H' };
	char text[] = { '[', letters[cpumode & PERF_RECORD_MISC_CPUMODE_MASK], ']', ' ' };
	skid_buf_add(out, text, sizeof(text));
}

static void print_binary(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_name(out, row->location->binary_name);
}

static void print_address(struct skid_buf *out, uint64_t address)
{
	skid_buf_puts(out, address ? "0x" : "");
	skid_buf_hex(out, address, ADDRESS_DIGITS, '0');
}

static void print_function(struct skid_buf *out, const struct skid_key_output *row)
{
	const struct skid_location *location = row->location;
	skid_print_cpumode(out, location->cpumode);
	if (location->function)
		skid_buf_puts(out, skid_names_get(row->names, location));
	else
		print_address(out, location->start);
	if (location->inlined)
		skid_buf_puts(out, " (inlined)");
}

static void print_offset(struct skid_buf *out, const struct skid_key_output *row)
{
	const struct skid_location *location = row->location;
	print_function(out, row);
	if (location->size && !location->inlined) {
		skid_buf_puts(out, "+0x");
		skid_buf_hex(out, location->offset - location->start, 0, '0');
	}
}

static void print_path(struct skid_buf *out, const char *path, bool full)
{
	skid_buf_name(out, !path ? "??" : full ? path : skid_basename(path));
}

void skid_print_source_line(struct skid_buf *out, const struct skid_location *location, bool full_path)
{
	print_path(out, location->file, full_path);
	skid_buf_putc(out, ':');
	skid_buf_decimal(out, location->file ? location->line : 0, 0, ' ');
}

static void print_line(struct skid_buf *out, const struct skid_key_output *row)
{
	if (!row->location->file && row->location->function)
		skid_buf_puts(out, skid_names_get(row->names, row->location));
	else
		skid_print_source_line(out, row->location, row->full_paths);
}

static void print_file(struct skid_buf *out, const struct skid_key_output *row)
{
	print_path(out, row->location->file, row->full_paths);
}

static void print_size(struct skid_buf *out, const struct skid_key_output *row)
{
	if (row->value.number)
		skid_buf_decimal(out, row->value.number, 0, ' ');
	else
		skid_buf_puts(out, "unknown");
}

static void print_rate(struct skid_buf *out, uint64_t part, uint64_t whole)
{
	if (whole)
		skid_buf_printf(out, "%.1f%%", skid_percent(part, whole));
	else
		skid_buf_puts(out, "N/A");
}

static void print_taken_rate(struct skid_buf *out, const struct skid_key_output *row)
{
	const struct skid_branch_site *site = row->location->site ?: &(struct skid_branch_site){ 0 };
	print_rate(out, site->taken, site->taken + site->fell_through);
}

static void print_mispredict_rate(struct skid_buf *out, const struct skid_key_output *row)
{
	const struct skid_branch_site *site = row->location->site ?: &(struct skid_branch_site){ 0 };
	print_rate(out, site->mispredicted, site->judged);
}

/* The two rows for the ends of a branch. */
#define ENDS(name, alias, from_heading, to_heading, help, ...) \
	{ name "_from", alias "_from",	 from_heading,	   help " of a branch's source", \
	  __VA_ARGS__,	SKID_BRANCH_KEY, .at_source = true }, \
	{ \
		name "_to", alias "_to", to_heading, help " of its target", __VA_ARGS__, SKID_BRANCH_KEY \
	}
#define RATE(printer) \
	offset_of, .print = (printer), .detail = SKID_DETAIL_OFFSET | SKID_DETAIL_SITE, SKID_BRANCH_KEY, \
		   .at_source = true, .right_aligned = true

const struct skid_key skid_place_keys[] = {
	{ "dso", NULL, "Shared Object", "binary", binary_of, .print = print_binary },
	{ "symbol", "sym", "Symbol", "function", function_of, .print = print_function, .shows_function = true },
	{ "symoff", NULL, "Symbol Offset", "instruction", offset_of, .print = print_offset,
	  .detail = SKID_DETAIL_OFFSET, .shows_function = true },
	{ "srcline", NULL, "Source:Line", "source line", line_of, .print = print_line, .detail = SKID_DETAIL_LINE,
	  .shows_function = true },
	{ "srcfile", NULL, "Source File", "source file", file_of, .print = print_file, .detail = SKID_DETAIL_LINE },
	{ "symbol_size", NULL, "Symbol size", "size of the function", size_of, .print = print_size,
	  .right_aligned = true },
	{ "symbol_iaddr", NULL, "Code Symbol", "instruction, under its name in `perf mem`", offset_of,
	  .print = print_offset, .detail = SKID_DETAIL_OFFSET, .shows_function = true },
	ENDS("dso", "dso", "Source Shared Object", "Target Shared Object", "binary", binary_of, .print = print_binary),
	ENDS("symbol", "sym", "Source Symbol", "Target Symbol", "function", function_of, .print = print_function,
	     .shows_function = true),
	ENDS("srcline", "srcline", "From Source:Line", "To Source:Line", "source line", line_of, .print = print_line,
	     .detail = SKID_DETAIL_LINE, .shows_function = true),
	ENDS("addr", "symoff", "Source Address", "Target Address", "instruction", offset_of, .print = print_offset,
	     .detail = SKID_DETAIL_OFFSET, .shows_function = true),
	{ "taken_rate", NULL, "Taken", "how often the branch was taken when reached", RATE(print_taken_rate) },
	{ "mispredict_rate", NULL, "Mispredicted", "how often it was mispredicted when taken",
	  RATE(print_mispredict_rate) },
	{ 0 },
};
