/* name_list.h: lists of thread, binary or function names as users type them. */
#pragma once

#include "base/buf.h"
#include "base/intern.h"

/** Adds each name in a comma-separated list. An item "file://PATH" adds each line of that file. */
SKID_MUST_USE struct skid_error *skid_name_list_parse(struct skid_intern *names, const char *text);

static inline bool skid_name_list_hold(const struct skid_intern *names, const char *name)
{
	return skid_intern_find(names, name, strlen(name)) != SKID_NO_ID;
}

/** Whether the list has the function under any name that skid prints for it. */
bool skid_name_list_hold_function(const struct skid_intern *names, const char *linkage_name);
