#include "render/json.h"

json_t *skid_json_name(const char *text)
{
	SKID_AUTO(skid_buf) struct skid_buf safe = { 0 };
	skid_buf_name(&safe, text);
	return json_string(skid_buf_string(&safe));
}

json_t *skid_json_unless(bool failed, json_t *value)
{
	if (failed)
		json_decref(value);
	return failed ? NULL : value;
}

static int append_text(const char *text, size_t size, void *out)
{
	skid_buf_add(out, text, size);
	return 0;
}

void skid_json_append(struct skid_buf *out, json_t *value)
{
	if (!value || json_dump_callback(value, append_text, out, JSON_REAL_PRECISION(6)))
		out->failed = true;
	json_decref(value);
}

struct skid_error *skid_json_write(json_t *document, int fd)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	skid_json_append(&text, document);
	skid_buf_putc(&text, '\n');
	return skid_buf_flush(&text, fd, "standard output");
}
