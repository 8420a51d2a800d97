/* kernel_filter.h: a sample filter, loaded into the kernel as a BPF program. */
#pragma once

#include "filter/filter.h"

struct skid_kernel_filter;

/** Fails, saying why in the cause, where this kernel or user cannot have it. */
SKID_MUST_USE struct skid_error *skid_kernel_filter_load(const struct skid_filter_code *code,
							 struct skid_kernel_filter **out);
void skid_kernel_filter_free(struct skid_kernel_filter *filter);

/** For PERF_EVENT_IOC_SET_BPF. The program then runs for that descriptor and its heirs, and for no other. */
int skid_kernel_filter_fd(const struct skid_kernel_filter *filter);

/** Adds what the program has counted on every CPU to @sum. */
SKID_MUST_USE struct skid_error *skid_kernel_filter_tally(const struct skid_kernel_filter *filter,
							  struct skid_filter_tally *sum);
