/* folded.h: stacks as the lines that flame graph tools read: "command;outer;inner weight". */
#pragma once

#include "analyse/analysis.h"

/** Writes the stacks of one section, sorted, weighted by period. @analysis must have the key "comm". */
SKID_MUST_USE struct skid_error *skid_folded_write(struct skid_analysis *analysis, size_t section, int fd,
						   const char *destination);
