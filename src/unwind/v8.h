/* v8.h: recognises the builtins of V8, which are linked into Node with no CFI. Private to the unwinder. */
#pragma once

#include "unwind/step.h"

/** Builtins keep a frame pointer whenever they make a call. */
bool skid_code_is_v8_builtin(const struct skid_mapped_code *code);

/** The bytes from the start of the builtin up to @code. Empty if the start is not near. */
struct skid_bytes skid_v8_builtin_before(const struct skid_mapped_code *code);
