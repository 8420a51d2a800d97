/* Reads arbitrary bytes as .eh_frame_hdr, .eh_frame and .debug_frame, and evaluates the rules that they give. */
#include "cfi/table.h"
#include "unwind/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void evaluate(const struct skid_cfi_rule *rule, struct skid_bytes stack)
{
	struct skid_frame_state state = { .known = 0xffff };
	uint64_t cfa = 16, value;
	if (rule->how >= SKID_CFI_AT_EXPRESSION)
		skid_expression_evaluate(rule, &state, &(struct skid_stack_memory){ 0, stack }, &cfa, &value);
}

static void look_up(const struct skid_fde_table *table, uint64_t vaddr)
{
	struct skid_fde fde;
	struct skid_cfi_row row;
	if (!skid_fde_table_floor(table, vaddr, &fde) || !skid_fde_row(&fde, fde.end - 1, &row))
		return;
	evaluate(&row.cfa, table->section.region.bytes);
	for (size_t i = 0; i < row.rule_count; i++)
		evaluate(&row.rules[i], table->section.region.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct skid_elf_region region = { { data, size }, 0x1000 };
	for (unsigned form = 0; form < 3; form++) {
		SKID_AUTO(skid_fde_table) struct skid_fde_table table = { .section = { region, form == 2, 8 } };
		if (form)
			skid_fde_table_scan(&table);
		else
			skid_fde_table_adopt(&table, &region);
		look_up(&table, UINT64_MAX);
		SKID_VEC_EACH(position, &table.own_index)
			look_up(&table, position->start);
	}
	return 0;
}
