/* package.h: which package would bring a binary's symbols. */
#pragma once

#include "elf/binary.h"

/** Appends its name to the empty @out, going by dpkg's lists. False if no installed package holds the binary. */
bool skid_debug_package_of(struct skid_binary *binary, struct skid_buf *out);
