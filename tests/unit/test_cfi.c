/* Our rows against libdw's, over whole real libraries. */
#include "unit/check.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "cfi/table.h"
#include "unwind/expression.h"

static const struct skid_cfi_rule *rule_for(const struct skid_cfi_row *row, int reg)
{
	for (size_t i = 0; i < row->rule_count; i++) {
		if (row->rules[i].reg == reg)
			return &row->rules[i];
	}
	return NULL;
}

static void compare_row(const struct skid_cfi_row *row, Dwarf_Frame *frame)
{
	bool is_signal_frame;
	assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal_frame), row->return_address_reg);
	assert_int_equal(is_signal_frame, row->is_signal_frame);

	Dwarf_Op *ops, room[3];
	size_t count;
	require(!dwarf_frame_cfa(frame, &ops, &count));
	assert_int_equal(count == 1 && ops[0].atom == DW_OP_bregx, row->cfa.how == SKID_CFI_IS_REGISTER);
	if (row->cfa.how == SKID_CFI_IS_REGISTER) {
		assert_int_equal(ops[0].number, row->cfa.base);
		assert_int_equal(ops[0].number2, row->cfa.offset);
	}

	for (int reg = 0; reg < SKID_MAX_DWARF_REGS; reg++) {
		require(!dwarf_frame_register(frame, reg, room, &ops, &count));
		const struct skid_cfi_rule *rule = rule_for(row, reg);
		bool at_cfa = ops == room && count && ops[0].atom == DW_OP_call_frame_cfa &&
			      ops[count - 1].atom != DW_OP_stack_value;
		assert_int_equal(at_cfa, rule && rule->how == SKID_CFI_AT_CFA);
		if (at_cfa && rule)
			assert_int_equal(count > 1 ? ops[1].number : 0, rule->offset);
	}
}

static void compare_file(const char *path, bool by_scanning)
{
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	assert_ok(skid_elf_open(path, &elf));
	SKID_AUTO(skid_fde_table) struct skid_fde_table table = { .section.address_size = 8 };
	table.section.region = skid_elf_section(elf, ".eh_frame");
	struct skid_elf_region index = skid_elf_segment(elf, PT_GNU_EH_FRAME), text = skid_elf_section(elf, ".text");
	if (by_scanning)
		skid_fde_table_scan(&table);
	else
		assert_int_equal(skid_fde_table_adopt(&table, &index), table.section.region.vaddr);

	SKID_AUTO(skid_fd) int fd = open(path, O_RDONLY);
	elf_version(EV_CURRENT);
	Elf *their_elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *theirs = dwarf_getcfi_elf(their_elf);
	require(theirs && text.bytes.size);

	size_t compared = 0;
	for (uint64_t seed = 7, i = 0; i < 20000; i++) {
		uint64_t vaddr = text.vaddr + random_below(&seed, text.bytes.size);
		SKID_AUTO(skid_heap) Dwarf_Frame *frame = NULL;
		struct skid_fde fde;
		struct skid_cfi_row row;
		bool found =
			skid_fde_table_floor(&table, vaddr, &fde) && vaddr < fde.end && skid_fde_row(&fde, vaddr, &row);
		assert_int_equal(found, !dwarf_cfi_addrframe(theirs, vaddr, &frame));
		if (found)
			compare_row(&row, frame);
		compared += found;
	}
	assert_true(compared > 15000);
	dwarf_cfi_end(theirs);
	elf_end(their_elf);
}

static const char *library_of(const void *function)
{
	Dl_info info;
	require(dladdr(function, &info));
	return info.dli_fname;
}

TEST(rows_equal_libdws)
{
	compare_file(library_of(getpagesize), false);
	compare_file(library_of(getpagesize), true);
	compare_file(library_of(dwarf_begin), false);
}

TEST(rows_of_arm64_equal_libdws)
{
	const char *path = "/usr/aarch64-linux-gnu/lib/libc.so.6";
	if (access(path, R_OK)) {
		print_message("libc6-arm64-cross is not installed\n");
		skip();
	}
	compare_file(path, false);
}

static enum skid_stack_end evaluate(const uint8_t *code, size_t size, uint64_t pc, uint64_t *out)
{
	static const uint64_t words[] = { 11, 22 };
	struct skid_stack_memory memory = { 0x1000, { (const uint8_t *)words, sizeof(words) } };
	struct skid_frame_state state = { 0 };
	skid_state_set(&state, 7, 0x1000);
	skid_state_set(&state, 16, pc);
	struct skid_cfi_rule rule = { .expression = code, .offset = (int32_t)size };
	return skid_expression_evaluate(&rule, &state, &memory, NULL, out);
}

TEST(the_plt_expression_follows_the_push)
{
	static const uint8_t plt[] = { DW_OP_breg7, 8,	      DW_OP_breg16, 0,	       DW_OP_lit15, DW_OP_and,
				       DW_OP_lit11, DW_OP_ge, DW_OP_lit3,   DW_OP_shl, DW_OP_plus };
	uint64_t cfa;
	assert_int_equal(evaluate(plt, sizeof(plt), 0x406, &cfa), SKID_STACK_COMPLETE);
	assert_int_equal(cfa, 0x1008);
	assert_int_equal(evaluate(plt, sizeof(plt), 0x40b, &cfa), SKID_STACK_COMPLETE);
	assert_int_equal(cfa, 0x1010);
}

TEST(an_expression_reads_only_the_copy_and_known_registers)
{
	uint64_t value;
	assert_int_equal(evaluate((uint8_t[]){ DW_OP_breg7, 8, DW_OP_deref }, 3, 0, &value), SKID_STACK_COMPLETE);
	assert_int_equal(value, 22);
	assert_int_equal(evaluate((uint8_t[]){ DW_OP_breg7, 9, DW_OP_deref }, 3, 0, &value), SKID_STACK_TOO_DEEP);
	assert_int_equal(evaluate((uint8_t[]){ DW_OP_breg3, 0 }, 2, 0, &value), SKID_STACK_BAD_FRAME);
	assert_int_equal(evaluate((uint8_t[]){ DW_OP_plus }, 1, 0, &value), SKID_STACK_BAD_FRAME);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_equal_libdws),
		cmocka_unit_test(rows_of_arm64_equal_libdws),
		cmocka_unit_test(the_plt_expression_follows_the_push),
		cmocka_unit_test(an_expression_reads_only_the_copy_and_known_registers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
