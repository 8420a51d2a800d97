/* trace_print.c: runs a compiled print format over one payload. */
#include <ctype.h>

#include "decode/print_format.h"

struct printer {
	struct skid_buf *out;
	struct skid_bytes raw;
	const struct skid_trace_machine *machine;
	const struct skid_kernel_names *kernel;
};

static uint64_t value_of(const struct printer *printer, const struct skid_expr *expr)
{
	return skid_expr_evaluate(expr, printer->raw);
}

static const struct skid_expr *chosen(const struct printer *printer, const struct skid_expr *expr)
{
	while (expr->op == SKID_EXPR_CHOICE)
		expr = expr->operands[value_of(printer, expr->operands[0]) ? 1 : 2];
	return expr;
}

/* What a pointer leads to, if that is in the payload. */
static struct skid_bytes data_of(const struct printer *printer, const struct skid_expr *expr)
{
	expr = chosen(printer, expr);
	return expr->op == SKID_EXPR_FIELD ? skid_trace_field_data(expr->field, printer->raw)
					   : (struct skid_bytes){ 0 };
}

static void print_hex(struct skid_buf *out, uint64_t value)
{
	skid_buf_puts(out, "0x");
	skid_buf_hex(out, value, 0, ' ');
}

static void print_flags(const struct printer *printer, const struct skid_expr *expr)
{
	struct skid_int_type unsigned_type = { expr->operands[0]->type.size, false };
	uint64_t left = skid_int_convert(value_of(printer, expr->operands[0]), unsigned_type);
	struct skid_bytes separator = { 0 };
	for (const struct skid_value_name *flag = expr->names; flag && left; flag = flag->next) {
		/* 1 << 31 is a negative int. */
		uint64_t bits = (int64_t)flag->value < 0 ? skid_int_convert(flag->value, unsigned_type) : flag->value;
		if (!bits || (left & bits) != bits)
			continue;
		skid_buf_add(printer->out, separator.data, separator.size);
		skid_buf_add(printer->out, flag->name.data, flag->name.size);
		separator = expr->operands[1]->text;
		left &= ~bits;
	}
	if (left) {
		skid_buf_add(printer->out, separator.data, separator.size);
		print_hex(printer->out, left);
	}
}

static void print_symbolic(const struct printer *printer, const struct skid_expr *expr)
{
	uint64_t value = value_of(printer, expr->operands[0]);
	const struct skid_value_name *entry = expr->names;
	while (entry && entry->value != value)
		entry = entry->next;
	if (entry)
		skid_buf_add(printer->out, entry->name.data, entry->name.size);
	else
		print_hex(printer->out,
			  skid_int_convert(value, (struct skid_int_type){ expr->operands[0]->type.size, false }));
}

static void print_array(const struct printer *printer, const struct skid_expr *expr)
{
	struct skid_bytes data = data_of(printer, expr->operands[0]);
	uint64_t count = value_of(printer, expr->operands[1]);
	if (expr->op != SKID_EXPR_ARRAY) {
		data.size = SKID_MIN(data.size, count);
		skid_print_hex_bytes(printer->out, data, expr->op == SKID_EXPR_HEX ? " " : "");
		return;
	}
	uint64_t size = value_of(printer, expr->operands[2]);
	for (size_t i = 0; size && i < count && i < data.size / size; i++) {
		struct skid_bytes element = { data.data + i * size, size };
		skid_buf_puts(printer->out, i ? " " : "");
		skid_buf_decimal(printer->out, skid_trace_number(element, false, printer->machine->swap), 0, ' ');
	}
}

static void print_constant_string(const struct printer *printer, uint64_t address)
{
	const char *text = skid_map_get(&printer->machine->strings, address, 0);
	if (text)
		skid_buf_name(printer->out, text);
	else
		skid_buf_hex(printer->out, address, 0, ' ');
}

static void print_string(const struct printer *printer, const struct skid_expr *expr)
{
	expr = chosen(printer, expr);
	if (expr->op == SKID_EXPR_STRING)
		skid_buf_add(printer->out, expr->text.data, expr->text.size);
	else if (expr->op == SKID_EXPR_FIELD && expr->field->kind != SKID_FIELD_NUMBER)
		skid_trace_text(printer->out, skid_trace_field_data(expr->field, printer->raw));
	else if (expr->op == SKID_EXPR_FLAGS)
		print_flags(printer, expr);
	else if (expr->op == SKID_EXPR_SYMBOLIC)
		print_symbolic(printer, expr);
	else if (expr->op == SKID_EXPR_BITMASK || expr->op == SKID_EXPR_CPUMASK)
		skid_print_bitmap(printer->out, skid_trace_field_data(expr->field, printer->raw), printer->machine,
				  expr->op == SKID_EXPR_CPUMASK);
	else if (expr->op > SKID_EXPR_SYMBOLIC)
		print_array(printer, expr);
	else if (expr->op != SKID_EXPR_NUMBER)
		print_constant_string(printer, value_of(printer, expr));
}

struct __attribute__((packed, may_alias)) code_place {
	struct skid_binary *binary; /* NULL if no mapping holds it. */
	uint64_t offset;
};

static uint64_t pointer_of(const struct printer *printer, const struct skid_print_step *step)
{
	return skid_int_convert(value_of(printer, step->value),
				(struct skid_int_type){ printer->machine->long_size, false });
}

static struct code_place place_in(const struct skid_maps *maps, uint64_t address)
{
	const struct skid_mapping *mapping = skid_maps_find(maps, address);
	return mapping ? (struct code_place){ mapping->binary, address - mapping->bias } : (struct code_place){ 0 };
}

size_t skid_trace_located_size(const struct skid_trace_format *format)
{
	return format->print ? format->print->function_count * sizeof(struct code_place) : 0;
}

void skid_trace_locate(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw,
		       const struct skid_maps *maps)
{
	unsigned left = format->print ? format->print->function_count : 0;
	for (const struct skid_print_step *step = left ? format->print->steps : NULL; left; step = step->next) {
		if (!step->function)
			continue;
		struct printer printer = { .raw = raw, .machine = format->print->machine };
		struct code_place place = place_in(maps, pointer_of(&printer, step));
		skid_buf_add(out, &place, sizeof(place));
		left--;
	}
}

static void print_function(const struct printer *printer, const struct skid_print_step *step, uint64_t address)
{
	const struct skid_kernel_names *kernel = printer->kernel;
	struct code_place place = kernel && kernel->located
					  ? ((const struct code_place *)kernel->located)[step->function - 1]
					  : place_in(kernel ? kernel->maps : NULL, address);
	const struct skid_symbol *symbol =
		kernel && place.binary ? skid_symbolizer_function(kernel->symbolizer, place.binary, place.offset)
				       : NULL;
	if (!symbol || !symbol->linkage_name) {
		print_hex(printer->out, address);
		return;
	}
	skid_buf_name(printer->out, symbol->linkage_name);
	if (isupper(*step->extension)) {
		skid_buf_putc(printer->out, '+');
		print_hex(printer->out, place.offset - symbol->start);
	}
}

/* Gives the width that is left to apply: some extensions take it as a length. */
static int print_pointer(const struct printer *printer, const struct skid_print_step *step, int width)
{
	char kind = *step->extension;
	if (kind && kind != 'x' && !step->function) {
		struct skid_bytes data = data_of(printer, step->value);
		if (kind == 'b') {
			skid_print_bitmap(printer->out, data, printer->machine, step->extension[1] == 'l');
			return 0;
		}
		if (kind == 'h')
			data.size = SKID_MIN(data.size, (size_t)width);
		if (skid_print_pointee(printer->out, step->extension, data, printer->machine->swap))
			return kind == 'h' ? 0 : width;
	}
	uint64_t address = pointer_of(printer, step);
	if (step->function)
		print_function(printer, step, address);
	else if (address)
		print_hex(printer->out, address);
	else
		skid_buf_puts(printer->out, "(nil)");
	return width;
}

static void print_integer(struct skid_buf *out, const struct skid_print_step *step, uint64_t value, int width,
			  int precision)
{
	bool is_signed = step->letter == 'd' || step->letter == 'i';
	value = skid_int_convert(value, (struct skid_int_type){ step->size, is_signed });
	size_t start = out->size;
	if (is_signed && (int64_t)value < 0) {
		skid_buf_putc(out, '-');
		value = -value;
	} else if (is_signed && step->sign) {
		skid_buf_putc(out, step->sign);
	} else if (step->alternate && value && tolower(step->letter) == 'x') {
		skid_buf_puts(out, step->letter == 'x' ? "0x" : "0X");
	}
	int digits = precision >= 0 ? precision : step->zeros && !step->left ? width - (int)(out->size - start) : 1;
	digits = SKID_MAX(digits, precision != 0);
	if (step->letter == 'o')
		skid_buf_printf(out, step->alternate ? "%#.*llo" : "%.*llo", digits, (unsigned long long)value);
	else if (step->letter == 'X' || !digits)
		skid_buf_printf(out,
				tolower(step->letter) != 'x' ? "%.*llu"
				: step->letter == 'x'	     ? "%.*llx"
							     : "%.*llX",
				digits, (unsigned long long)value);
	else if (step->letter == 'x')
		skid_buf_hex(out, value, digits, '0');
	else
		skid_buf_decimal(out, value, digits, '0');
}

static int amount_of(const struct printer *printer, const struct skid_expr *value, int otherwise)
{
	int amount = value ? (int)value_of(printer, value) : otherwise;
	return SKID_MAX(SKID_MIN(amount, SKID_MAX_PRINT_WIDTH), -SKID_MAX_PRINT_WIDTH);
}

static void print_conversion(const struct printer *printer, const struct skid_print_step *step)
{
	struct skid_buf *out = printer->out;
	size_t start = out->size;
	int width = amount_of(printer, step->width_value, step->width);
	int precision = amount_of(printer, step->precision_value, step->precision);
	bool left = step->left || width < 0;
	width = abs(width);
	if (step->letter == 's') {
		print_string(printer, step->value);
		if (precision >= 0 && out->size - start > (size_t)precision) {
			out->size = start + precision;
			while (out->size > start && (out->data[out->size] & 0xc0) == 0x80)
				out->size--;
		}
	} else if (step->letter == 'p') {
		width = print_pointer(printer, step, width);
	} else if (step->letter == 'c') {
		uint8_t character = (uint8_t)value_of(printer, step->value);
		skid_trace_text(out, (struct skid_bytes){ &character, 1 });
	} else {
		print_integer(out, step, value_of(printer, step->value), width, precision);
	}
	if (width)
		skid_buf_pad(out, start, width, left);
}

void skid_trace_print_fields(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw)
{
	for (const struct skid_trace_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		if (field->is_common)
			continue;
		skid_buf_putc(out, ' ');
		skid_buf_name(out, field->name);
		skid_buf_putc(out, '=');
		skid_trace_field_print(out, field, skid_trace_field_bytes(field, raw));
	}
}

void skid_trace_print(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw,
		      const struct skid_kernel_names *kernel)
{
	if (!format->print) {
		skid_buf_puts(out, "[FAILED TO PARSE]");
		skid_trace_print_fields(out, format, raw);
		return;
	}
	struct printer printer = { out, raw, format->print->machine, kernel };
	for (const struct skid_print_step *step = format->print->steps; step; step = step->next) {
		skid_buf_add(out, step->literal.data, step->literal.size);
		if (step->letter)
			print_conversion(&printer, step);
	}
}

static bool ends_with_label(struct skid_bytes text, const char *name)
{
	size_t length = strlen(name);
	const uint8_t *label = text.size > length ? text.data + text.size - length - 1 : NULL;
	return label && label[length] == '=' && !memcmp(label, name, length) &&
	       (label == text.data || label[-1] == ' ');
}

bool skid_trace_print_labelled(struct skid_buf *out, const struct skid_trace_format *format,
			       const struct skid_trace_field *field, struct skid_bytes raw,
			       const struct skid_kernel_names *kernel)
{
	const struct skid_print_step *step = format->print ? format->print->steps : NULL;
	while (step && !(step->letter && ends_with_label(step->literal, field->name)))
		step = step->next;
	if (!step)
		return false;
	struct printer printer = { out, raw, format->print->machine, kernel };
	for (const uint8_t *space = NULL; step && !space;) {
		if (step->letter)
			print_conversion(&printer, step);
		if ((step = step->next) && step->literal.size) {
			space = memchr(step->literal.data, ' ', step->literal.size);
			skid_buf_add(out, step->literal.data,
				     space ? (size_t)(space - step->literal.data) : step->literal.size);
		}
	}
	return true;
}
