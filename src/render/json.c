#include "render/json.h"

#include "base/buf.h"
#include "base/file.h"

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

struct skid_error *skid_json_write(json_t *document, int fd)
{
	SKID_AUTO(skid_heap) char *text = document ? json_dumps(document, JSON_REAL_PRECISION(6)) : NULL;
	json_decref(document);
	if (!text)
		return skid_error_nomem();
	SKID_TRY(skid_write_all(fd, text, strlen(text), "standard output"));
	return skid_write_all(fd, "\n", 1, "standard output");
}
