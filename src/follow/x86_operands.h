/* x86_operands.h: reading and writing operands and flags, keeping track of what is unknown. Private to follow. */
#pragma once

#include "follow/x86.h"

enum {
	CARRY = 1 << 0,
	PARITY = 1 << 2,
	ZERO = 1 << 6,
	SIGN = 1 << 7,
	BACKWARD = 1 << 10,
	OVERFLOW = 1 << 11,
	ALL_FLAGS = CARRY | PARITY | ZERO | SIGN | OVERFLOW,
};

SKID_INLINE uint64_t mask_of(unsigned size)
{
	return size >= 8 ? UINT64_MAX : (1ULL << 8 * size) - 1;
}

SKID_INLINE uint64_t low_bits(unsigned count)
{
	return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

SKID_INLINE int64_t signed_of(uint64_t value, unsigned size)
{
	unsigned above = (64 - 8 * size) % 64;
	return (int64_t)(value << above) >> above;
}

SKID_INLINE uint64_t get_register(struct skid_x86 *cpu, unsigned reg, unsigned size)
{
	cpu->unsure |= (cpu->unknown_bits[reg] & mask_of(size)) != 0;
	return cpu->regs[reg] & mask_of(size);
}

SKID_INLINE void put_bits(struct skid_x86 *cpu, unsigned reg, uint64_t bits, uint64_t value)
{
	cpu->regs[reg] = (cpu->regs[reg] & ~bits) | (value & bits);
	cpu->unknown_bits[reg] = (cpu->unknown_bits[reg] & ~bits) | (cpu->unsure ? bits : 0);
}

SKID_INLINE void put_register(struct skid_x86 *cpu, unsigned reg, unsigned size, uint64_t value)
{
	if (size == 4)
		cpu->regs[reg] = cpu->unknown_bits[reg] = 0;
	put_bits(cpu, reg, mask_of(size), value);
}

SKID_INLINE bool is_address_known(const struct skid_x86 *cpu, const struct skid_x86_operand *operand)
{
	return !(cpu->unknown_bits[operand->reg] | cpu->unknown_bits[operand->index]);
}

SKID_INLINE uint64_t offset_of(const struct skid_x86 *cpu, const struct skid_x86_operand *operand)
{
	return operand->value + cpu->regs[operand->reg] + cpu->regs[operand->index] * operand->scale;
}

static inline bool locate(struct skid_x86 *cpu, const struct skid_x86_operand *operand, uint64_t *address)
{
	if (operand->thread_local && !cpu->thread_pointer)
		cpu->thread_pointer = skid_view_thread_pointer(cpu->memory);
	*address = offset_of(cpu, operand) + (operand->thread_local ? cpu->thread_pointer : 0);
	return is_address_known(cpu, operand) && (!operand->thread_local || cpu->thread_pointer);
}

static inline void load(struct skid_x86 *cpu, const struct skid_x86_operand *operand, void *out, size_t size)
{
	uint64_t address;
	enum skid_view_result result =
		locate(cpu, operand, &address) ? skid_view_read(cpu->memory, address, out, size) : SKID_VIEW_UNKNOWN;
	cpu->unsure |= result != SKID_VIEW_KNOWN;
	cpu->stuck |= result == SKID_VIEW_FAILED;
}

/* A store to an unknown address could have changed anything. */
static inline void store(struct skid_x86 *cpu, const struct skid_x86_operand *operand, const void *bytes, size_t size)
{
	uint64_t address;
	cpu->stuck |= !locate(cpu, operand, &address) ||
		      !skid_view_write(cpu->memory, address, cpu->unsure ? NULL : bytes, size);
}

static inline uint64_t get(struct skid_x86 *cpu, const struct skid_x86_operand *operand)
{
	uint64_t value = 0;
	switch (operand->place) {
	case SKID_IN_REGISTER:
		return get_register(cpu, operand->reg, operand->size);
	case SKID_IN_CONSTANT:
		return operand->value;
	case SKID_IN_MEMORY:
		load(cpu, operand, &value, SKID_MIN(operand->size, sizeof(value)));
		return value;
	case SKID_IN_HIGH_BYTE:
		cpu->unsure |= (cpu->unknown_bits[operand->reg] & 0xff00) != 0;
		return cpu->regs[operand->reg] >> 8 & 0xff;
	default:
		cpu->stuck = true;
		return 0;
	}
}

static inline void put(struct skid_x86 *cpu, const struct skid_x86_operand *operand, uint64_t value)
{
	if (operand->place == SKID_IN_REGISTER)
		put_register(cpu, operand->reg, operand->size, value);
	else if (operand->place == SKID_IN_MEMORY)
		store(cpu, operand, &value, SKID_MIN(operand->size, sizeof(value)));
	else if (operand->place == SKID_IN_HIGH_BYTE)
		put_bits(cpu, operand->reg, 0xff00, value << 8);
	else
		cpu->stuck = true;
}

/* Of the flags that are @changed, those that are not @defined become unknown. */
SKID_INLINE void put_flags(struct skid_x86 *cpu, uint64_t changed, uint64_t defined, uint64_t flags)
{
	cpu->flags = (cpu->flags & ~changed) | (flags & changed);
	cpu->known_flags = (cpu->known_flags & ~changed) | (cpu->unsure ? 0 : defined & changed);
}

SKID_INLINE bool any_flag(struct skid_x86 *cpu, uint64_t flags)
{
	cpu->unsure |= (~cpu->known_flags & flags) != 0;
	return cpu->flags & flags;
}

SKID_INLINE bool is_same_register(const struct skid_x86_operand *a, const struct skid_x86_operand *b)
{
	return a->place == b->place && a->reg == b->reg && (a->place == SKID_IN_REGISTER || a->place == SKID_IN_VECTOR);
}

/* The low @size bytes, and zeros above. */
static inline struct skid_x86_vector get_vector(struct skid_x86 *cpu, const struct skid_x86_operand *operand,
						unsigned size)
{
	struct skid_x86_vector vector = { .known = low_bits(16) };
	if (operand->place == SKID_IN_VECTOR) {
		cpu->unsure |= (~cpu->vectors[operand->reg].known & low_bits(size)) != 0;
		memcpy(vector.bytes, cpu->vectors[operand->reg].bytes, size);
	} else if (operand->place == SKID_IN_MEMORY) {
		load(cpu, operand, vector.bytes, size);
	} else {
		vector.words[0] = get(cpu, operand);
	}
	return vector;
}

static inline void put_vector(struct skid_x86 *cpu, const struct skid_x86_operand *operand,
			      struct skid_x86_vector *vector, unsigned size)
{
	vector->known = cpu->unsure ? 0 : vector->known;
	if (operand->place == SKID_IN_VECTOR)
		cpu->vectors[operand->reg] = *vector;
	else if (operand->place == SKID_IN_MEMORY)
		store(cpu, operand, vector->bytes, size);
	else if (operand->place != SKID_IN_NOTHING)
		put(cpu, operand, vector->words[0]);
}

void skid_x86_execute_packed(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction);
void skid_x86_execute_real(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction);
void skid_x86_execute_wide(struct skid_x86 *cpu, const struct skid_x86_instruction *instruction);
