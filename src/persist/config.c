#include "persist/config.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

enum {
	LARGEST_FILE = 1 << 20,
	MOST_SECTIONS = 1024,
};

void skid_persist_config_cleanup(struct skid_persist_config *config)
{
	SKID_VEC_FREE(&config->sections);
	SKID_VEC_FREE(&config->settings);
	skid_buf_cleanup(&config->text);
}

/* Cuts off a comment, and makes no-break spaces plain, wherever they are outside quotes. */
static char *clean_line(char *line)
{
	char quote = '\0', *at = line;
	for (; *at; at++) {
		if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
			quote = (char)(quote ? '\0' : *at);
		else if (!quote && skid_starts_with(at, "\xc2\xa0"))
			at[0] = at[1] = ' ';
		else if (!quote && (*at == '#' || *at == ';') && (at == line || isspace((unsigned char)at[-1])))
			break;
	}
	*at = '\0';
	return skid_trim(line);
}

static char *unquote(char *value)
{
	char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
	if (!close || close[1])
		return value;
	*close = '\0';
	return value + 1;
}

static struct skid_error *add_section(struct skid_persist_config *config, char *line)
{
	if (!skid_ends_with(line, "]"))
		return skid_error_new("a line that starts with '[' must end with ']'");
	line[strlen(line) - 1] = '\0';
	struct skid_persist_section section = { .first = config->settings.count };
	SKID_TRY(skid_persist_name_parse(skid_trim(line + 1), &section.name));
	SKID_VEC_EACH(other, &config->sections) {
		if (!strcmp(other->name.text, section.name.text))
			return skid_error_new("there is a second entry '%s'", section.name.text);
	}
	if (config->sections.count == MOST_SECTIONS)
		return skid_error_new("there may be at most %d entries", MOST_SECTIONS);
	return SKID_VEC_PUSH(&config->sections, section) ? NULL : skid_error_nomem();
}

static struct skid_error *add_setting(struct skid_persist_config *config, char *line, unsigned number)
{
	if (!config->sections.count)
		return skid_error_hint(skid_error_new("a setting comes before the first entry"),
				       "start each entry with a line [NAME]");
	char *key = skid_trim(strsep(&line, "=")), *end = key;
	for (const char *at = key; *at; at++) {
		if (!isspace((unsigned char)*at) && *at != '_')
			*end++ = (char)tolower((unsigned char)*at);
		else if (end > key && end[-1] != '-')
			*end++ = '-';
	}
	*end = '\0';
	config->sections.items[config->sections.count - 1].count++;
	struct skid_persist_setting setting = { key, line ? unquote(skid_trim(line)) : "", number };
	return SKID_VEC_PUSH(&config->settings, setting) ? NULL : skid_error_nomem();
}

struct skid_error *skid_persist_config_read(const char *path, struct skid_persist_config *out)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	int errnum = skid_read_file(path, LARGEST_FILE, &out->text);
	if (errnum)
		return skid_error_os(errnum, "cannot read '%s'", path);
	if (strlen(skid_buf_string(&out->text)) != out->text.size)
		return skid_error_hint(skid_error_new("'%s' is not plain text", path), "save it as UTF-8");
	char *rest = out->text.size ? out->text.data : NULL;
	if (rest && skid_starts_with(rest, byte_order_mark))
		rest += strlen(byte_order_mark);
	const char *line_end = rest && strchr(rest, '\n') ? "\n" : "\r";
	for (unsigned number = 1; rest; number++) {
		char *line = clean_line(strsep(&rest, line_end));
		if (!*line)
			continue;
		struct skid_error *err = *line == '[' ? add_section(out, line) : add_setting(out, line, number);
		if (err)
			return skid_error_wrap(err, "%s:%u", path, number);
	}
	return NULL;
}
