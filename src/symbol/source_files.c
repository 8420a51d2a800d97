#include "symbol/source_files.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	MAX_SOURCE_SIZE = 16 << 20,
	READ_ROOM = 4096, /* For the read that finds the end. */
};

static struct skid_source_file *load(const char *path)
{
	struct skid_source_file *file = calloc(1, sizeof(*file));
	struct stat status;
	if (!file || stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    !skid_buf_reserve(&file->text, SKID_MIN(status.st_size, MAX_SOURCE_SIZE) + READ_ROOM) ||
	    skid_read_file(path, MAX_SOURCE_SIZE, &file->text) || !*skid_buf_string(&file->text))
		return file;
	file->modified = status.st_mtime;
	char *rest = file->text.data;
	if (skid_starts_with(rest, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	while (rest && SKID_VEC_PUSH(&file->lines, rest)) {
		char *end = strchrnul(rest, '\n'), *line = rest;
		rest = *end ? end + 1 : NULL;
		while (end > line && end[-1] == '\r')
			end--;
		*end = '\0';
	}
	return file;
}

const struct skid_source_file *skid_source_file(struct skid_source_files *files, const char *path)
{
	uint32_t id =
		SKID_VEC_RESERVE(&files->by_path, 1) ? skid_intern_add(&files->paths, path, strlen(path)) : SKID_NO_ID;
	if (id == files->by_path.count)
		files->by_path.items[files->by_path.count++] = load(path);
	return id == SKID_NO_ID ? NULL : files->by_path.items[id];
}

void skid_source_files_cleanup(struct skid_source_files *files)
{
	SKID_VEC_EACH(file, &files->by_path) {
		if (*file) {
			skid_buf_cleanup(&(*file)->text);
			SKID_VEC_FREE(&(*file)->lines);
		}
		free(*file);
	}
	SKID_VEC_FREE(&files->by_path);
	skid_intern_cleanup(&files->paths);
}
