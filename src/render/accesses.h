/* accesses.h: the overview of `skid mem report`. */
#pragma once

#include "analyse/accesses.h"

void skid_accesses_print(struct skid_buf *out, const struct skid_accesses *accesses);
