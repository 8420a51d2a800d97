#include "decode/print_format.h"

static uint64_t divide(uint64_t left, uint64_t right, bool is_signed, bool remainder)
{
	if (!right)
		return 0;
	if (!is_signed)
		return remainder ? left % right : left / right;
	if (right == UINT64_MAX)
		return remainder ? 0 : -left;
	return remainder ? (int64_t)left % (int64_t)right : (int64_t)left / (int64_t)right;
}

static uint64_t combine(const struct skid_expr *expr, uint64_t left, uint64_t right)
{
	bool is_signed = expr->operand_type.is_signed;
	left = skid_int_convert(left, expr->operand_type);
	right = skid_int_convert(right, expr->operand_type);
	bool less = is_signed ? (int64_t)left < (int64_t)right : left < right;
	switch (expr->op) {
	case SKID_EXPR_OR_ELSE:
		return left || right;
	case SKID_EXPR_AND_THEN:
		return left && right;
	case SKID_EXPR_EQUAL:
		return left == right;
	case SKID_EXPR_UNEQUAL:
		return left != right;
	case SKID_EXPR_LESS:
		return less;
	case SKID_EXPR_AT_MOST:
		return less || left == right;
	case SKID_EXPR_GREATER:
		return !less && left != right;
	case SKID_EXPR_AT_LEAST:
		return !less;
	case SKID_EXPR_SHIFT_LEFT:
		return right < 64 ? left << right : 0;
	case SKID_EXPR_SHIFT_RIGHT:
		return right >= 64 ? 0 : is_signed ? (uint64_t)((int64_t)left >> right) : left >> right;
	case SKID_EXPR_OR:
		return left | right;
	case SKID_EXPR_XOR:
		return left ^ right;
	case SKID_EXPR_AND:
		return left & right;
	case SKID_EXPR_ADD:
		return left + right;
	case SKID_EXPR_SUBTRACT:
		return left - right;
	case SKID_EXPR_MULTIPLY:
		return left * right;
	default:
		return divide(left, right, is_signed, expr->op == SKID_EXPR_REMAINDER);
	}
}

static uint64_t element(const struct skid_trace_field *field, struct skid_bytes raw, uint64_t index)
{
	struct skid_bytes data = skid_trace_field_data(field, raw);
	if (index >= data.size / field->element_size)
		return 0;
	return skid_trace_number((struct skid_bytes){ data.data + index * field->element_size, field->element_size },
				 field->is_signed, field->swap);
}

uint64_t skid_expr_evaluate(const struct skid_expr *expr, struct skid_bytes raw)
{
	const struct skid_expr *const *operands = expr->operands;
	switch (expr->op) {
	case SKID_EXPR_NUMBER:
		return expr->number;
	case SKID_EXPR_FIELD:
		/* An array is its address, of which all that can matter is that it is not null. */
		return expr->field->kind == SKID_FIELD_NUMBER ? skid_trace_field_number(expr->field, raw) : 1;
	case SKID_EXPR_ELEMENT:
		return element(expr->field, raw, skid_expr_evaluate(operands[0], raw));
	case SKID_EXPR_LENGTH:
		return skid_trace_field_data(expr->field, raw).size;
	case SKID_EXPR_CAST:
		return skid_int_convert(skid_expr_evaluate(operands[0], raw), expr->type);
	case SKID_EXPR_CHOICE:
		return skid_int_convert(skid_expr_evaluate(operands[skid_expr_evaluate(operands[0], raw) ? 1 : 2], raw),
					expr->type);
	default:
		if (expr->op == SKID_EXPR_STRING || expr->op >= SKID_EXPR_FLAGS)
			return 1;
		return skid_int_convert(
			combine(expr, skid_expr_evaluate(operands[0], raw), skid_expr_evaluate(operands[1], raw)),
			expr->type);
	}
}
