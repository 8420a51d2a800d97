/* Runs what x86_packed_decode.c decodes, an element at a time. */
#include "follow/x86_operands.h"

static uint64_t element_of(const struct skid_x86_vector *vector, unsigned index, unsigned size)
{
	const uint8_t *bytes = vector->bytes + (size_t)index * size;
	return size == 1   ? *bytes
	       : size == 2 ? *(const skid_u16 *)bytes
	       : size == 4 ? *(const skid_u32 *)bytes
			   : *(const skid_u64 *)bytes;
}

static uint64_t by_truth_table(unsigned table, uint64_t a, uint64_t b, uint64_t c)
{
	uint64_t result = 0;
	for (unsigned row = 0; row < 8; row++)
		result |= table >> row & 1 ? (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) : 0;
	return result;
}

/* The predicates are equal, less, less or equal, never, and then their opposites. */
static uint64_t satisfies(unsigned predicate, int order)
{
	const bool results[] = { order == 0, order < 0, order <= 0, false };
	return results[predicate & 3] != ((predicate & 4) != 0) ? UINT64_MAX : 0;
}

static uint64_t combine(const struct skid_x86_instruction *instruction, uint64_t old, uint64_t a, uint64_t b)
{
	unsigned function = instruction->packed.function, size = instruction->packed.element;
	switch (instruction->action) {
	case SKID_DO_PACKED_LOGIC:
		return by_truth_table(function, old, a, b);
	case SKID_DO_PACKED_LEAST:
		return SKID_MIN(a, b);
	case SKID_DO_PACKED_ADD:
		return a + b;
	case SKID_DO_PACKED_COMPARE:
		return satisfies(function, SKID_COMPARE(signed_of(a, size), signed_of(b, size)));
	case SKID_DO_PACKED_COMPARE_UNSIGNED:
		return satisfies(function, SKID_COMPARE(a, b));
	case SKID_DO_PACKED_TEST:
		return satisfies(function, (a & b) != 0);
	case SKID_DO_PACKED_SIGNS:
		return b >> 7;
	default:
		return b;
	}
}

/* Unlike get_vector(), this leaves it to each element whether the result is known. */
static struct skid_x86_vector source_of(struct skid_x86 *cpu, const struct skid_x86_operand *operand)
{
	if (operand->place == SKID_IN_VECTOR)
		return cpu->vectors[operand->reg];
	struct skid_x86_vector vector = get_vector(cpu, operand, operand->size);
	vector.known = cpu->unsure ? 0 : UINT64_MAX;
	cpu->unsure = false;
	return vector;
}

static bool is_known(const struct skid_x86_vector *vector, unsigned index, unsigned size)
{
	return !(~vector->known >> index * size & low_bits(size));
}

/* Which element of its source the result's element @index is made from. */
static unsigned source_index(const struct skid_x86_instruction *instruction, unsigned index)
{
	unsigned function = instruction->packed.function;
	switch (instruction->action) {
	case SKID_DO_PACKED_SPREAD:
		return 0;
	case SKID_DO_PACKED_SHUFFLE:
		return (index & ~3U) | (function >> 2 * (index & 3) & 3);
	case SKID_DO_PACKED_PICK:
		return (index & ~1U) | (function >> index & 1);
	default:
		return index;
	}
}

/* Also gives the lowest bit of each element in @bits, and which elements are unknown in @unknown. */
static struct skid_x86_vector compute(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction,
				      uint64_t chosen, uint64_t *bits, uint64_t *unknown)
{
	const struct skid_x86_operand *to = instruction->operands, *left = to + 1, *right = to + 2;
	const struct skid_x86_packing *packed = &instruction->packed;
	const struct skid_x86_vector zero = { .known = UINT64_MAX };
	unsigned action = instruction->action, size = packed->element;
	bool is_logic = action == SKID_DO_PACKED_LOGIC;
	bool cancels = is_same_register(left, right) &&
		       ((is_logic && packed->function == SKID_X86_XOR_TABLE) || action == SKID_DO_PACKED_COMPARE);
	struct skid_x86_vector b = cancels ? zero : source_of(cpu, right), result = b;
	if (action == SKID_DO_PACKED_MOVE && !packed->mask)
		return result;
	struct skid_x86_vector a = cancels || action < SKID_DO_PACKED_PICK ? zero : source_of(cpu, left);
	const struct skid_x86_vector *old = to->place == SKID_IN_VECTOR ? &cpu->vectors[to->reg] : &zero;
	const struct skid_x86_vector *unchosen = packed->zeroing ? &zero : old;
	bool uses_old = is_logic && packed->function >> 4 != (packed->function & 15);

	result.known = 0;
	for (unsigned i = 0; i < packed->width / size; i++) {
		uint64_t value = element_of(unchosen, i, size);
		bool known = is_known(unchosen, i, size);
		if (chosen >> i & 1) {
			const struct skid_x86_vector *source = action == SKID_DO_PACKED_PICK && i % 2 == 0 ? &a : &b;
			unsigned from = source_index(instruction, i);
			value = combine(instruction, element_of(old, i, size), element_of(&a, i, size),
					element_of(source, from, size));
			known = is_known(source, from, size) && is_known(&a, i, size) &&
				(!uses_old || is_known(old, i, size));
		}
		*bits |= (value & 1) << i;
		*unknown |= (uint64_t)!known << i;
		result.known |= known ? low_bits(size) << i * size : 0;
		for (unsigned byte = 0; byte < size; byte++)
			result.bytes[i * size + byte] = (uint8_t)(value >> 8 * byte);
	}
	return result;
}

static void store_chosen(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction,
			 const struct skid_x86_vector *vector, uint64_t chosen)
{
	struct skid_x86_operand place = instruction->operands[0];
	unsigned width = instruction->packed.width;
	bool is_whole = !instruction->packed.mask && is_known(vector, 0, width);
	unsigned size = is_whole ? width : instruction->packed.element;
	for (unsigned i = 0; i < width / size; i++, place.value += size) {
		cpu->unsure = !is_known(vector, i, size);
		if (chosen >> i & 1)
			store(cpu, &place, vector->bytes + (size_t)i * size, size);
	}
}

void skid_x86_execute_packed(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	const struct skid_x86_operand *to = instruction->operands;
	const struct skid_x86_packing *packed = &instruction->packed;
	uint64_t chosen = packed->mask ? cpu->regs[SKID_X86_MASKS + packed->mask] : UINT64_MAX, bits = 0, unknown = 0;
	cpu->stuck |= packed->mask &&
		      cpu->unknown_bits[SKID_X86_MASKS + packed->mask] & low_bits(packed->width / packed->element);
	struct skid_x86_vector result = compute(cpu, instruction, chosen, &bits, &unknown);
	if (to->place == SKID_IN_REGISTER) {
		cpu->regs[to->reg] = bits;
		cpu->unknown_bits[to->reg] = unknown;
	} else if (to->place == SKID_IN_MEMORY) {
		store_chosen(cpu, instruction, &result, chosen);
	} else {
		memset(result.bytes + packed->width, 0, sizeof(result.bytes) - packed->width);
		result.known =
			(result.known & low_bits(packed->width)) | (packed->clears_rest ? ~low_bits(packed->width) : 0);
		cpu->vectors[to->reg] = result;
	}
}
