/* The sort keys that describe a memory access: where it went, and what served it. */
#include "analyse/describer.h"
#include "decode/memory.h"
#include "profile/datum.h"

enum {
	ADDRESS_DIGITS = 16
};

#define SOURCE_PART(name, part) \
	static uint64_t read_##name(const struct skid_key_input *input) \
	{ \
		return skid_source_part_of(part, input->hit->sample.data_source); \
	} \
	static void print_##name(struct skid_buf *out, const struct skid_key_output *row) \
	{ \
		skid_source_part_print(out, part, row->value.number); \
	}

SOURCE_PART(operation, SKID_SOURCE_OPERATION)
SOURCE_PART(level, SKID_SOURCE_LEVEL)
SOURCE_PART(snoop, SKID_SOURCE_SNOOP)
SOURCE_PART(tlb, SKID_SOURCE_TLB)
SOURCE_PART(lock, SKID_SOURCE_LOCK)
SOURCE_PART(block, SKID_SOURCE_BLOCK)

static struct skid_datum datum_of(const struct skid_key_input *input)
{
	if (!input->data->known)
		input->data->datum =
			skid_resolve_datum(input->resolver, input->describer->input->symbolizer, input->hit);
	input->data->known = true;
	return input->data->datum;
}

static void read_mode(const struct skid_key_input *input)
{
	skid_print_cpumode(input->text, skid_resolve_datum(input->resolver, NULL, input->hit).cpumode);
}

/* The text is a mode, then a name if the number is an offset in that variable. */
static uint64_t read_data_symbol(const struct skid_key_input *input)
{
	struct skid_datum datum = datum_of(input);
	skid_print_cpumode(input->text, datum.cpumode);
	skid_buf_puts(input->text, datum.variable.linkage_name ?: "");
	return datum.variable.linkage_name ? datum.variable.offset : input->hit->sample.addr;
}

static uint64_t read_cache_line(const struct skid_key_input *input)
{
	read_mode(input);
	return input->hit->sample.addr & -(uint64_t)SKID_CACHE_LINE;
}

static uint64_t read_page(const struct skid_key_input *input)
{
	read_mode(input);
	return skid_hit_data_page(input->hit);
}

static uint64_t read_physical_address(const struct skid_key_input *input)
{
	read_mode(input);
	return input->hit->sample.physical_address;
}

static void print_address(struct skid_buf *out, const struct skid_key_output *row)
{
	const size_t mode_length = strlen("[.] ");
	const char *name = row->value.text + mode_length;
	skid_buf_add(out, row->value.text, mode_length);
	if (*name)
		skid_print_name(out, name, row->names->style);
	skid_buf_puts(out, *name ? "+0x" : row->value.number ? "0x" : "");
	skid_buf_hex(out, row->value.number, *name ? 0 : ADDRESS_DIGITS, '0');
}

static uint64_t read_binary(const struct skid_key_input *input)
{
	struct skid_datum datum = datum_of(input);
	skid_buf_puts(input->text, datum.binary ? datum.binary->name : "[unknown]");
	return 0;
}

static uint64_t read_variable(const struct skid_key_input *input)
{
	struct skid_datum datum = datum_of(input);
	skid_buf_puts(input->text, datum.variable.linkage_name ?: datum.binary ? datum.binary->name : "[unknown]");
	return datum.variable.linkage_name != NULL;
}

static void print_variable(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_print_name(out, row->value.text, row->value.number ? row->names->style : SKID_NAME_RAW);
}

#define KEY(read, show, bits, flag) \
	.of_sample = (read), .print = (show), .needs = (bits), .record_flag = (flag), .scope = SKID_SCOPE_SAMPLE
#define SOURCE_KEY(name) \
	.of_sample = read_##name, .print = print_##name, .needs = PERF_SAMPLE_DATA_SRC, .record_flag = "-d", \
	.by_source = true
#define ADDRESS_KEY(read, show) KEY(read, show, PERF_SAMPLE_ADDR, "-d")

const struct skid_key skid_memory_keys[] = {
	{ "op", NULL, "Operation", "load, store or prefetch", SOURCE_KEY(operation) },
	{ "mem", NULL, "Memory access", "the level that served it", SOURCE_KEY(level) },
	{ "snoop", NULL, "Snoop", "what other caches held", SOURCE_KEY(snoop) },
	{ "tlb", NULL, "TLB access", "how the address was translated", SOURCE_KEY(tlb) },
	{ "locked", NULL, "Locked", "whether it was atomic", SOURCE_KEY(lock) },
	{ "blocked", NULL, "Blocked", "why a load waited for a store", SOURCE_KEY(block) },
	{ "symbol_daddr", NULL, "Data Symbol", "variable and offset, or address",
	  ADDRESS_KEY(read_data_symbol, print_address) },
	{ "variable", NULL, "Variable", "whole variable, or mapping", ADDRESS_KEY(read_variable, print_variable) },
	{ "dcacheline", NULL, "Data Cacheline", "64-byte line", ADDRESS_KEY(read_cache_line, print_address) },
	{ "data_page", NULL, "Data Page", "page", ADDRESS_KEY(read_page, print_address) },
	{ "dso_daddr", NULL, "Data Object", "what is mapped there", ADDRESS_KEY(read_binary, print_variable) },
	{ "phys_daddr", NULL, "Data Physical Address", "physical data address",
	  KEY(read_physical_address, print_address, PERF_SAMPLE_PHYS_ADDR, "--phys-data") },
	{ 0 },
};
