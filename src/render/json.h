/* json.h: helpers for jansson. A value is NULL when out of memory, which jansson's setters then refuse. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/** An untrusted name, escaped as for a terminal. */
json_t *skid_json_name(const char *text);

/** Gives @value, or drops it and gives NULL. */
json_t *skid_json_unless(bool failed, json_t *value);

/** Takes @value, an object or an array, and appends its text. */
void skid_json_append(struct skid_buf *out, json_t *value);

/** Takes @document, and writes it as one line. */
SKID_MUST_USE struct skid_error *skid_json_write(json_t *document, int fd);
