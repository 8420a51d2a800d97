#include "unwind/rules.h"

void skid_rules_cleanup(struct skid_rules *rules)
{
	skid_intern_cleanup(&rules->rows);
}

/* The dynamic loader's entry point, a few instructions long, has no CFI to say that nothing called it. */
static bool is_bare_entry_point(const struct skid_elf *elf, const struct skid_cfi *cfi, uint64_t vaddr)
{
	enum {
		LONGEST_ENTRY_STUB = 96
	};
	uint64_t entry = skid_elf_entry(elf);
	return entry && vaddr - entry < LONGEST_ENTRY_STUB && skid_cfi_is_gap(cfi, entry, vaddr);
}

static bool has_no_caller(const struct skid_cfi_row *row)
{
	for (size_t i = 0; i < row->rule_count; i++) {
		if (row->rules[i].reg == row->return_address_reg)
			return row->rules[i].how == SKID_CFI_UNDEFINED;
	}
	return false;
}

static void note_if_plain(const struct skid_arch *arch, struct skid_exit *way)
{
	const struct skid_cfi_row *row = &way->row;
	uint64_t saved = 0;
	way->saved = way->lowest_offset = way->return_offset = 0;
	for (const struct skid_cfi_rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
		if (rule->how != SKID_CFI_AT_CFA || rule->offset > -(int)sizeof(uint64_t) || rule->reg == arch->sp)
			return;
		saved |= 1ULL << rule->reg;
		way->lowest_offset = SKID_MIN(way->lowest_offset, rule->offset);
		way->return_offset = rule->reg == row->return_address_reg ? rule->offset : way->return_offset;
	}
	if (way->return_offset && !row->is_signal_frame && row->cfa.how == SKID_CFI_IS_REGISTER)
		way->saved = saved;
}

const struct skid_exit *skid_rules_load(struct skid_rules *rules, struct skid_binary *binary, uint64_t offset)
{
	static const struct skid_exit root = { .kind = SKID_EXIT_ROOT }, no_row = { .kind = SKID_EXIT_NO_ROW },
				      no_binary = { .kind = SKID_EXIT_NO_BINARY };
	const struct skid_cfi *cfi = skid_cfi_of(binary);
	const struct skid_elf *elf = skid_binary_elf(binary);
	uint64_t vaddr;
	if (!cfi || skid_elf_machine(elf) != rules->arch->elf_machine || !skid_elf_vaddr_of(elf, offset, &vaddr))
		return &no_binary;

	struct skid_exit way;
	if (!skid_cfi_row(cfi, vaddr, &way.row))
		return is_bare_entry_point(elf, cfi, vaddr) ? &root : &no_row;
	if (has_no_caller(&way.row))
		return &root;
	way.kind = SKID_EXIT_HAS_ROW;
	note_if_plain(rules->arch, &way);
	uint32_t id =
		skid_intern_add(&rules->rows, &way, offsetof(struct skid_exit, row) + skid_cfi_row_size(&way.row));
	return id == SKID_NO_ID ? &no_binary : (const void *)rules->rows.by_id.items[id].text;
}
