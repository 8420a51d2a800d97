/* expression.h: the DWARF expressions that occur in call frame information. */
#pragma once

#include "cfi/row.h"
#include "perfdata/account.h"
#include "unwind/state.h"

/** Evaluates the expression of @rule, with *@cfa pushed first unless that is NULL. SKID_STACK_COMPLETE is success. */
enum skid_stack_end skid_expression_evaluate(const struct skid_cfi_rule *rule, const struct skid_frame_state *state,
					     const struct skid_stack_memory *memory, const uint64_t *cfa,
					     uint64_t *out);
