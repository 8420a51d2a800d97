#include "profile/name_list.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/symbolizer.h"

#define FILE_PREFIX "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	MAX_LIST_FILE_SIZE = 64 << 20
};

static struct skid_error *add_name(struct skid_intern *names, char *name)
{
	/* A thread's name may really end in a space. */
	if (*name && !skid_intern_string(names, name))
		return skid_error_nomem();
	name = skid_trim(name);
	return *name && !skid_intern_string(names, name) ? skid_error_nomem() : NULL;
}

static struct skid_error *add_lines(struct skid_intern *names, const char *path)
{
	SKID_AUTO(skid_buf) struct skid_buf content = { 0 };
	int errnum = skid_read_file(path, MAX_LIST_FILE_SIZE, &content);
	if (errnum)
		return skid_error_os(errnum, "cannot read the list in '%s'", path);
	if (strlen(skid_buf_string(&content)) != content.size)
		return skid_error_hint(skid_error_new("the list in '%s' is not UTF-8 text", path),
				       "save it as UTF-8, with one name a line");
	char *rest = content.data;
	if (rest && skid_starts_with(rest, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	for (char *line; (line = strsep(&rest, "\r\n"));)
		SKID_TRY(add_name(names, line));
	return NULL;
}

/* Up to the first comma outside brackets, as in "std::pair<int, int>". If they never close, as in "operator<", any. */
static size_t item_length(const char *text)
{
	size_t length = 0, depth = 0;
	for (; text[length] && (depth || text[length] != ','); length++) {
		if (strchr("<(", text[length]))
			depth++;
		else if (depth && strchr(">)", text[length]))
			depth--;
	}
	return depth ? strcspn(text, ",") : length;
}

struct skid_error *skid_name_list_parse(struct skid_intern *names, const char *text)
{
	for (const char *at = text; *at;) {
		size_t length = item_length(at);
		SKID_AUTO(skid_heap) char *item = strndup(at, length);
		if (!item)
			return skid_error_nomem();
		if (skid_starts_with(item + strspn(item, " "), FILE_PREFIX))
			SKID_TRY(add_lines(names, skid_trim(item) + strlen(FILE_PREFIX)));
		else
			SKID_TRY(add_name(names, item));
		at += length + (at[length] == ',');
	}
	return names->by_id.count ? NULL : skid_error_new("the list '%s' holds no name", text);
}

bool skid_name_list_hold_function(const struct skid_intern *names, const char *linkage_name)
{
	static const enum skid_name_style styles[] = { SKID_NAME_RAW, SKID_NAME_PERF, SKID_NAME_SHORT, SKID_NAME_FULL };
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	for (size_t i = 0; i < SKID_COUNT(styles); i++) {
		name.size = 0;
		skid_demangle(&name, linkage_name, styles[i]);
		if (skid_name_list_hold(names, skid_buf_string(&name)))
			return true;
	}
	return false;
}
