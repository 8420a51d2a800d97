/* Integer instructions and branches. A flag that the manuals leave undefined becomes unknown. */
#include "follow/x86_operands.h"

typedef const struct skid_x86_instruction *instruction_ref;
typedef const struct skid_x86_operand *operand_ref;

SKID_INLINE uint64_t flags_of(uint64_t result, unsigned size)
{
	return (result & mask_of(size) ? 0 : ZERO) | (signed_of(result, size) < 0 ? SIGN : 0) |
	       (__builtin_parity(result & 0xff) ? 0 : PARITY);
}

static bool holds(struct skid_x86 *cpu, unsigned condition)
{
	static const uint16_t tested[] = { OVERFLOW, CARRY, ZERO, CARRY | ZERO, SIGN, PARITY, 0, ZERO };
	bool result = any_flag(cpu, tested[condition / 2]);
	if (condition >= 12) /* Less, or less or equal. */
		result |= any_flag(cpu, SIGN) != any_flag(cpu, OVERFLOW);
	return result ^ (condition & 1);
}

SKID_INLINE uint64_t add(struct skid_x86 *cpu, uint64_t a, uint64_t b, bool carry, unsigned size, uint64_t changed)
{
	uint64_t sum = a + b + carry;
	bool carries = signed_of((a & b) | ((a | b) & ~sum), size) < 0;
	bool overflows = signed_of((a ^ sum) & (b ^ sum), size) < 0;
	put_flags(cpu, changed, ALL_FLAGS, flags_of(sum, size) | (carries ? CARRY : 0) | (overflows ? OVERFLOW : 0));
	return sum;
}

SKID_INLINE uint64_t subtract(struct skid_x86 *cpu, uint64_t a, uint64_t b, bool borrow, unsigned size,
			      uint64_t changed)
{
	uint64_t difference = add(cpu, a, ~b, !borrow, size, changed);
	cpu->flags ^= changed & CARRY;
	return difference;
}

static void arithmetic(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands;
	unsigned action = instruction->action, size = to->size;
	bool cancels = (action == SKID_DO_XOR || action == SKID_DO_SUBTRACT || action == SKID_DO_SUBTRACT_BORROW) &&
		       is_same_register(to, to + 1);
	uint64_t a = cancels ? 0 : get(cpu, to), b = cancels || instruction->operand_count < 2 ? 0 : get(cpu, to + 1);
	uint64_t result;
	switch (action) {
	case SKID_DO_ADD:
	case SKID_DO_ADD_CARRY:
		result = add(cpu, a, b, action == SKID_DO_ADD_CARRY && any_flag(cpu, CARRY), size, ALL_FLAGS);
		break;
	case SKID_DO_SUBTRACT:
	case SKID_DO_SUBTRACT_BORROW:
	case SKID_DO_COMPARE:
		result =
			subtract(cpu, a, b, action == SKID_DO_SUBTRACT_BORROW && any_flag(cpu, CARRY), size, ALL_FLAGS);
		break;
	case SKID_DO_INCREMENT:
	case SKID_DO_DECREMENT:
		result = add(cpu, a, action == SKID_DO_INCREMENT ? 1 : UINT64_MAX, false, size, ALL_FLAGS & ~CARRY);
		break;
	case SKID_DO_NEGATE:
		result = subtract(cpu, 0, a, false, size, ALL_FLAGS);
		break;
	case SKID_DO_NOT:
		result = ~a;
		break;
	default:
		result = action == SKID_DO_OR ? a | b : action == SKID_DO_XOR ? a ^ b : a & b;
		put_flags(cpu, ALL_FLAGS, ALL_FLAGS, flags_of(result, size));
	}
	if (action != SKID_DO_COMPARE && action != SKID_DO_TEST)
		put(cpu, to, result);
}

/* The forms with three operands leave the flags alone. */
static void shift(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands, from = to + (instruction->operand_count == 3);
	unsigned size = to->size, bits = 8 * size;
	unsigned count = instruction->operand_count == 1 ? 1 : (unsigned)get(cpu, from + 1) & (size == 8 ? 63 : 31);
	bool keeps_flags = from != to || (!count && !cpu->unsure);
	uint64_t value = get(cpu, from), result, last_out = 0, changed = ALL_FLAGS;
	uint64_t defined = ZERO | SIGN | PARITY | (count < bits ? CARRY : 0);
	if (instruction->action == SKID_DO_SHIFT_LEFT) {
		result = value << count;
		last_out = value >> ((bits - count) & 63);
	} else if (instruction->action == SKID_DO_SHIFT_RIGHT || instruction->action == SKID_DO_SHIFT_SIGNED) {
		result = instruction->action == SKID_DO_SHIFT_RIGHT ? value >> count
								    : (uint64_t)(signed_of(value, size) >> count);
		last_out = value >> ((count - 1) & 63);
	} else {
		unsigned left = (instruction->action == SKID_DO_ROTATE_LEFT ? count : -count) & (bits - 1) & 63;
		result = left ? value << left | value >> ((bits - left) & 63) : value;
		changed = CARRY | OVERFLOW;
		defined = 0;
	}
	if (!keeps_flags)
		put_flags(cpu, changed, defined, flags_of(result, size) | (last_out & CARRY));
	put(cpu, to, result);
}

static void multiply(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref first = instruction->operands, last = first + instruction->operand_count - 1;
	unsigned size = first->size;
	uint64_t a = first == last ? get_register(cpu, SKID_X86_AX, size) : get(cpu, last - 1), b = get(cpu, last);
	bool is_signed = instruction->action == SKID_DO_MULTIPLY_SIGNED;
	__uint128_t product =
		is_signed ? (__uint128_t)((__int128_t)signed_of(a, size) * signed_of(b, size)) : (__uint128_t)a * b;
	uint64_t low = (uint64_t)product & mask_of(size);
	bool fits = product == (is_signed ? (__uint128_t)signed_of(low, size) : low);
	put_flags(cpu, ALL_FLAGS, CARRY | OVERFLOW, fits ? 0 : CARRY | OVERFLOW);
	if (first != last) {
		put(cpu, first, low);
	} else if (size == 1) {
		put_register(cpu, SKID_X86_AX, 2, (uint64_t)product);
	} else {
		put_register(cpu, SKID_X86_AX, size, low);
		put_register(cpu, SKID_X86_DX, size, (uint64_t)(product >> 8 * size));
	}
}

/* Only a dividend that fits one register, as compilers make them. A division that would trap ends the burst. */
static void divide(struct skid_x86 *cpu, instruction_ref instruction)
{
	unsigned size = instruction->operands->size;
	uint64_t divisor = get(cpu, instruction->operands), low = get_register(cpu, SKID_X86_AX, size);
	uint64_t high = get_register(cpu, SKID_X86_DX, size), quotient = 0, remainder = 0;
	bool is_signed = instruction->action == SKID_DO_DIVIDE_SIGNED;
	if (size == 1 || (!cpu->unsure && (!divisor || (is_signed ? divisor == mask_of(size) : high >= divisor)))) {
		cpu->stuck = true;
	} else if (cpu->unsure || high != (is_signed && signed_of(low, size) < 0 ? mask_of(size) : 0)) {
		cpu->unsure = true;
	} else {
		quotient = is_signed ? (uint64_t)(signed_of(low, size) / signed_of(divisor, size)) : low / divisor;
		remainder = low - quotient * divisor;
	}
	put_flags(cpu, ALL_FLAGS, 0, 0);
	put_register(cpu, SKID_X86_AX, size, quotient);
	put_register(cpu, SKID_X86_DX, size, remainder);
}

static void test_bit(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands;
	unsigned action = instruction->action, bits = 8 * to->size;
	uint64_t value = get(cpu, to), position = get(cpu, to + 1), bit = 1ULL << position % bits;
	/* In memory, a position can reach past the operand. */
	cpu->stuck |= to->place == SKID_IN_MEMORY && (cpu->unsure || position >= bits);
	put_flags(cpu, ALL_FLAGS & ~ZERO, CARRY, value & bit ? CARRY : 0);
	if (action != SKID_DO_BIT_TEST)
		put(cpu, to,
		    action == SKID_DO_BIT_SET	  ? value | bit
		    : action == SKID_DO_BIT_RESET ? value & ~bit
						  : value ^ bit);
}

static void count_bits(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands;
	uint64_t value = get(cpu, to + 1), bits = 8ULL * to->size;
	uint64_t trailing = value ? (uint64_t)__builtin_ctzll(value) : bits;
	uint64_t length = value ? 64 - (uint64_t)__builtin_clzll(value) : 0;
	uint64_t result = instruction->action == SKID_DO_TRAILING_ZEROS ? trailing : bits - length;
	if (instruction->action == SKID_DO_TRAILING_ZEROS || instruction->action == SKID_DO_LEADING_ZEROS) {
		put_flags(cpu, ALL_FLAGS, ZERO | CARRY, (result ? 0 : ZERO) | (value ? 0 : CARRY));
		put(cpu, to, result);
		return;
	}
	put_flags(cpu, ALL_FLAGS, ZERO, value ? 0 : ZERO);
	if (instruction->action == SKID_DO_COUNT_BITS) {
		put(cpu, to, (uint64_t)__builtin_popcountll(value));
		return;
	}
	cpu->unsure |= !value;
	put(cpu, to, instruction->action == SKID_DO_LOWEST_BIT ? trailing : length - 1);
	if (cpu->unsure) /* The register may have been left as it was. */
		cpu->unknown_bits[to->reg] = UINT64_MAX;
}

static void mask_bits(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands;
	uint64_t a = get(cpu, to + 1), b = instruction->operand_count == 3 ? get(cpu, to + 2) : 0;
	uint64_t result = instruction->action == SKID_DO_AND_NOT	? ~a & b
			  : instruction->action == SKID_DO_CLEAR_LOWEST ? a & (a - 1)
			  : instruction->action == SKID_DO_MASK_LOWEST	? a ^ (a - 1)
			  : (b & 0xff) < 64				? a & ((1ULL << (b & 0xff)) - 1)
									: a;
	put_flags(cpu, ALL_FLAGS, ZERO | SIGN | OVERFLOW, flags_of(result, to->size));
	put(cpu, to, result);
}

static void exchange(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref first = instruction->operands, second = first + 1;
	uint64_t a = get(cpu, first), b = get(cpu, second);
	if (instruction->action == SKID_DO_COMPARE_EXCHANGE) {
		subtract(cpu, get_register(cpu, SKID_X86_AX, first->size), a, false, first->size, ALL_FLAGS);
		cpu->stuck |= cpu->unsure;
		if (cpu->flags & ZERO)
			put(cpu, first, b);
		else
			put_register(cpu, SKID_X86_AX, first->size, a);
		return;
	}
	if (instruction->action == SKID_DO_EXCHANGE_ADD)
		b = add(cpu, a, b, false, first->size, ALL_FLAGS);
	/* Memory goes first, since the register may be part of its address. */
	if (first->place == SKID_IN_MEMORY)
		put(cpu, first, b);
	put(cpu, second, a);
	if (first->place != SKID_IN_MEMORY)
		put(cpu, first, b);
}

static const struct skid_x86_operand stack_top = {
	.place = SKID_IN_MEMORY, .size = 8, .reg = SKID_X86_SP, .index = SKID_X86_ZERO
};

static void push(struct skid_x86 *cpu, uint64_t value)
{
	cpu->regs[SKID_X86_SP] -= 8;
	put(cpu, &stack_top, value);
}

static uint64_t pop(struct skid_x86 *cpu)
{
	uint64_t value = get(cpu, &stack_top);
	cpu->regs[SKID_X86_SP] += 8;
	return value;
}

static void move(struct skid_x86 *cpu, instruction_ref instruction)
{
	operand_ref to = instruction->operands, from = to + 1;
	switch (instruction->action) {
	case SKID_DO_MOVE:
		put(cpu, to, get(cpu, from));
		break;
	case SKID_DO_MOVE_SIGNED:
		put(cpu, to, signed_of(get(cpu, from), from->size));
		break;
	case SKID_DO_SPREAD_SIGN:
		put(cpu, to, signed_of(get(cpu, from), from->size) < 0 ? UINT64_MAX : 0);
		break;
	case SKID_DO_ADDRESS:
		cpu->unsure = !is_address_known(cpu, from);
		put(cpu, to, offset_of(cpu, from));
		break;
	case SKID_DO_MOVE_IF:
		put(cpu, to, get(cpu, holds(cpu, instruction->detail) ? from : to));
		break;
	case SKID_DO_SET_IF:
		put(cpu, to, holds(cpu, instruction->detail));
		break;
	case SKID_DO_SWAP_BYTES:
		put(cpu, to, __builtin_bswap64(get(cpu, to + instruction->operand_count - 1)) >> (64 - 8 * to->size));
		break;
	case SKID_DO_PUSH:
		push(cpu, get(cpu, to));
		break;
	case SKID_DO_POP:
		put(cpu, to, pop(cpu));
		break;
	default: /* leave */
		put_register(cpu, SKID_X86_SP, 8, get_register(cpu, SKID_X86_BP, 8));
		put_register(cpu, SKID_X86_BP, 8, pop(cpu));
	}
}

static enum skid_x86_outcome branch(struct skid_x86 *cpu, instruction_ref instruction)
{
	bool taken = instruction->action != SKID_DO_JUMP_IF || holds(cpu, instruction->detail);
	uint64_t target = instruction->action == SKID_DO_RETURN ? pop(cpu) : get(cpu, instruction->operands);
	if (instruction->action == SKID_DO_RETURN)
		cpu->regs[SKID_X86_SP] += instruction->operands->value;
	if (instruction->action == SKID_DO_CALL)
		push(cpu, cpu->ip);
	if (taken)
		cpu->ip = target;
	return cpu->unsure || cpu->stuck ? SKID_X86_STUCK : taken ? SKID_X86_BRANCHED : SKID_X86_WENT_ON;
}

void skid_x86_start(struct skid_x86 *cpu, struct skid_memory_view *memory, const uint64_t regs[static SKID_X86_ZERO],
		    uint64_t ip, uint64_t flags)
{
	*cpu = (struct skid_x86){ .ip = ip, .flags = flags, .known_flags = UINT64_MAX, .memory = memory };
	memcpy(cpu->regs, regs, SKID_X86_ZERO * sizeof(*regs));
	for (unsigned mask = SKID_X86_MASKS; mask < SKID_X86_REGISTERS; mask++)
		cpu->unknown_bits[mask] = UINT64_MAX;
}

enum skid_x86_outcome skid_x86_execute(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	/* clang-format off */
	static void (*const handlers[])(struct skid_x86 *, instruction_ref) = {
		[SKID_DO_MOVE ... SKID_DO_SPREAD_SIGN] = move,
		[SKID_DO_EXCHANGE ... SKID_DO_COMPARE_EXCHANGE] = exchange,
		[SKID_DO_PUSH ... SKID_DO_LEAVE] = move,
		[SKID_DO_ADD ... SKID_DO_NOT] = arithmetic,
		[SKID_DO_AND_NOT ... SKID_DO_CLEAR_HIGH] = mask_bits,
		[SKID_DO_SWAP_BYTES] = move,
		[SKID_DO_SHIFT_LEFT ... SKID_DO_ROTATE_RIGHT] = shift,
		[SKID_DO_MULTIPLY ... SKID_DO_MULTIPLY_SIGNED] = multiply,
		[SKID_DO_DIVIDE ... SKID_DO_DIVIDE_SIGNED] = divide,
		[SKID_DO_BIT_TEST ... SKID_DO_BIT_FLIP] = test_bit,
		[SKID_DO_LOWEST_BIT ... SKID_DO_COUNT_BITS] = count_bits,
		[SKID_DO_STORE_STRING ... SKID_DO_TEST_MASKS] = skid_x86_execute_wide,
		[SKID_DO_COMPARE_REAL ... SKID_DO_TRUNCATE_REAL] = skid_x86_execute_real,
		[SKID_DO_FORGET ... SKID_DO_FORGET_FLAGS] = skid_x86_execute_wide,
		[SKID_DO_PACKED_MOVE ... SKID_DO_PACKED_TEST] = skid_x86_execute_packed,
	};
	/* clang-format on */
	cpu->ip = instruction->address + instruction->size;
	cpu->unsure = false;
	if (instruction->action >= SKID_DO_JUMP_IF)
		return branch(cpu, instruction);
	if (handlers[instruction->action])
		handlers[instruction->action](cpu, instruction);
	return cpu->stuck || instruction->action == SKID_DO_STOP ? SKID_X86_STUCK : SKID_X86_WENT_ON;
}
