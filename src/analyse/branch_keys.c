/* The sort keys that read a branch record's flags. Those for its two ends are in place_keys.c. */
#include "abi/branch.h"
#include "analyse/keys.h"

static uint64_t read_flags(const struct skid_key_input *input)
{
	return input->hit->sample.branches->flags & input->key->branch_flags;
}

static uint64_t read_cycles(const struct skid_key_input *input)
{
	return skid_branch_cycles(read_flags(input));
}

static uint64_t read_type(const struct skid_key_input *input)
{
	skid_buf_puts(input->text, skid_branch_type_name(read_flags(input)));
	return 0;
}

static void print_prediction(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_puts(out, row->value.number & SKID_BRANCH_PREDICTED ? "N" : row->value.number ? "Y" : "N/A");
}

static void print_abort(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_putc(out, row->value.number ? 'A' : '.');
}

static void print_in_transaction(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_putc(out, row->value.number ? 'T' : '.');
}

static void print_cycles(struct skid_buf *out, const struct skid_key_output *row)
{
	if (row->value.number)
		skid_buf_decimal(out, row->value.number, 0, ' ');
	else
		skid_buf_putc(out, '-');
}

static void print_type(struct skid_buf *out, const struct skid_key_output *row)
{
	skid_buf_puts(out, *row->value.text ? row->value.text : "N/A");
}

#define FLAGS(bits, reader, printer) .of_sample = (reader), .print = (printer), .branch_flags = (bits), SKID_BRANCH_KEY

const struct skid_key skid_branch_keys[] = {
	{ "mispredict", NULL, "Branch Mispredicted", "whether the branch was mispredicted",
	  FLAGS(SKID_BRANCH_MISPREDICTED | SKID_BRANCH_PREDICTED, read_flags, print_prediction) },
	{ "abort", NULL, "Transaction abort", "whether it aborted a transaction",
	  FLAGS(SKID_BRANCH_ABORT, read_flags, print_abort) },
	{ "in_tx", NULL, "Branch in transaction", "whether it was in one",
	  FLAGS(SKID_BRANCH_IN_TRANSACTION, read_flags, print_in_transaction) },
	{ "cycles", NULL, "Basic Block Cycles", "cycles since the branch before",
	  FLAGS(SKID_BRANCH_CYCLES, read_cycles, print_cycles) },
	{ "branch_type", NULL, "Branch Type", "call, return, conditional and so on",
	  FLAGS(SKID_BRANCH_TYPE, read_type, print_type) },
	{ 0 },
};
