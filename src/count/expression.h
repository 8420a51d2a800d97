/* expression.h: the arithmetic of vendors' metrics, in the syntax of the kernel's pmu-events files. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum skid_operation {
	SKID_OP_NUMBER = 256, /* Below this, an operator is its character. */
	SKID_OP_NAME, /* An event, another metric, or a #literal. */
	SKID_OP_IF, /* operands: condition, then, else. */
	SKID_OP_AT_MOST,
	SKID_OP_AT_LEAST,
	SKID_OP_MIN,
	SKID_OP_MAX,
	SKID_OP_RATIO,
	SKID_OP_SOURCE_COUNT, /* This and the next two take a name. */
	SKID_OP_HAS_EVENT,
	SKID_OP_CPU_IS,
	SKID_OP_COUNT, /* A name that was bound to the event `logical`. */
};

struct skid_expression {
	int operation;
	struct skid_expression *operands[3];
	double number;
	const char *name; /* Unescaped, with '/' for '@'. */
	size_t logical;
};

SKID_MUST_USE struct skid_error *skid_expression_parse(const char *text, struct skid_arena *arena,
						       struct skid_expression **out);

/** NAN if it depends on an unbound name, a count that is NAN, or a division by zero. @count may be NULL. */
double skid_expression_value(const struct skid_expression *expression,
			     double (*count)(const void *context, size_t logical), const void *context);
