/*
 * Scalar floating point. A sample lacks the control register, which says how to round and whether tiny numbers count
 * as zero. So only exact results are known, such as those of the whole numbers that interpreters keep in doubles.
 */
#include <math.h>

#include "follow/x86_operands.h"

union real {
	uint64_t bits;
	float narrow;
	double wide;
};

static double get_real(struct skid_x86 *cpu, const struct skid_x86_operand *operand, unsigned size)
{
	union real real = { get_vector(cpu, operand, size).words[0] };
	cpu->unsure |= (size == sizeof(float) ? fpclassify(real.narrow) : fpclassify(real.wide)) == FP_SUBNORMAL;
	return size == sizeof(float) ? real.narrow : real.wide;
}

/* Far enough from the ends of the range that the error of a sum or a product can be computed exactly. */
static bool is_ordinary(double value)
{
	return value == 0 || (fabs(value) > 0x1p-120 && fabs(value) < 0x1p120);
}

/* The rest of the register is that of the @left operand. */
static void put_real(struct skid_x86 *cpu, const struct skid_x86_operand *to, const struct skid_x86_operand *left,
		     double value, unsigned size)
{
	cpu->unsure |= !is_ordinary(value) || (size == sizeof(float) && (float)value != value);
	union real real = { .wide = value };
	if (size == sizeof(float) && !cpu->unsure)
		real.narrow = (float)value;
	struct skid_x86_vector result = cpu->vectors[left->reg];
	memcpy(result.bytes, &real, size);
	result.known = (result.known & low_bits(16) & ~low_bits(size)) | (cpu->unsure ? 0 : low_bits(size));
	cpu->vectors[to->reg] = result;
}

static double add_reals(struct skid_x86 *cpu, double a, double b)
{
	double sum = a + b;
	/* Where the two cancel, the sign of the zero depends on the rounding. */
	cpu->unsure |= sum - a != b || sum - b != a || (sum == 0 && !signbit(a) != !signbit(b));
	return sum;
}

static double combine(struct skid_x86 *cpu, unsigned action, double a, double b)
{
	cpu->unsure |= !is_ordinary(a) || !is_ordinary(b) || (action == SKID_DO_DIVIDE_REAL && b == 0);
	if (cpu->unsure)
		return 0;
	switch (action) {
	case SKID_DO_ADD_REAL:
		return add_reals(cpu, a, b);
	case SKID_DO_SUBTRACT_REAL:
		return add_reals(cpu, a, -b);
	case SKID_DO_MULTIPLY_REAL:
		cpu->unsure = fma(a, b, -(a * b)) != 0;
		return a * b;
	case SKID_DO_DIVIDE_REAL:
		cpu->unsure = fma(a / b, b, -a) != 0;
		return a / b;
	case SKID_DO_LESSER_REAL:
		return a < b ? a : b;
	default:
		return a > b ? a : b;
	}
}

static void compare_reals(struct skid_x86 *cpu, double a, double b)
{
	put_flags(cpu, ALL_FLAGS, ALL_FLAGS,
		  isunordered(a, b) ? ZERO | PARITY | CARRY
		  : a < b	    ? CARRY
		  : a > b	    ? 0
				    : ZERO);
}

/* What does not fit gives the lowest integer. */
static uint64_t truncate_real(double value, unsigned size)
{
	uint64_t lowest = size == 8 ? 1ULL << 63 : 1ULL << 31;
	return fabs(value) < (double)lowest ? (uint64_t)(int64_t)value : lowest;
}

void skid_x86_execute_real(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction)
{
	const struct skid_x86_operand *to = instruction->operands;
	const struct skid_x86_operand *left = to + (instruction->operand_count == 3), *right = left + 1;
	unsigned size = instruction->detail;
	switch (instruction->action) {
	case SKID_DO_COMPARE_REAL:
		compare_reals(cpu, get_real(cpu, left, size), get_real(cpu, right, size));
		break;
	case SKID_DO_TRUNCATE_REAL:
		put(cpu, to, truncate_real(get_real(cpu, right, size), to->size));
		break;
	case SKID_DO_RESIZE_REAL:
		put_real(cpu, to, left, get_real(cpu, right, sizeof(float) + sizeof(double) - size), size);
		break;
	case SKID_DO_TO_REAL: {
		int64_t integer = signed_of(get(cpu, right), right->size);
		cpu->unsure |= (long double)integer != (double)integer;
		put_real(cpu, to, left, (double)integer, size);
		break;
	}
	default: {
		double a = get_real(cpu, left, size), b = get_real(cpu, right, size);
		put_real(cpu, to, left, combine(cpu, instruction->action, a, b), size);
	}
	}
}
