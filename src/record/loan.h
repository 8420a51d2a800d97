/*
 * loan.h: a stack copy that is read where the kernel put it. A walk needs a small part of one, so moving it would cost
 * more than unwinding it. If its reader is slow, the drainer moves it after all, and the ring's bytes may then change.
 */
#pragma once

#include <stdatomic.h>

#include "abi/sample.h"

/** In the misc of a sample on its way to the rewriter: a struct skid_loan stands in place of its stack copy. */
#define SKID_MISC_LENT_STACK (1 << 11)

struct skid_loan {
	const uint8_t *_Atomic bytes;
	size_t size;
	struct skid_loan *next;
};

/** The stack copy of @sample, lent or not. What is read there counts only if skid_loan_held() afterwards. */
static inline struct skid_bytes skid_loan_borrow(const struct skid_sample *sample)
{
	const struct skid_loan *loan = (const void *)sample->user_stack.data;
	return sample->misc & SKID_MISC_LENT_STACK ? (struct skid_bytes){ loan->bytes, loan->size }
						   : sample->user_stack;
}

static inline bool skid_loan_held(const struct skid_sample *sample, struct skid_bytes borrowed)
{
	atomic_thread_fence(memory_order_acquire);
	return skid_loan_borrow(sample).data == borrowed.data;
}
