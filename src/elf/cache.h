/*
 * cache.h: files under $XDG_CACHE_HOME/skid that save work on later runs.
 * The folder is private and bounded, a file appears whole or not at all, and any may be deleted at any time.
 */
#pragma once

#include "abi/record.h"

/** Maps what was stored for this build under @kind, or gives nothing. The content is untrusted. */
struct skid_bytes skid_cache_map(const char *kind, const struct skid_build_id *id);
void skid_cache_unmap(struct skid_bytes bytes);
bool skid_cache_has(const char *kind, const struct skid_build_id *id);

/** Failure is silent: the work is just done again next time. */
void skid_cache_store(const char *kind, const struct skid_build_id *id, struct skid_bytes content);
