/* script_source.c: the srccode field, a line of source whenever a thread moves to another. */
#include <sys/stat.h>

#include "base/file.h"
#include "render/script_worker.h"

enum {
	MAX_SOURCE_SIZE = 16 << 20
};

struct source_file {
	struct skid_buf text;
	SKID_VEC(char *) lines;
};

static struct source_file *load(const char *path)
{
	struct source_file *file = calloc(1, sizeof(*file));
	struct stat status;
	if (!file || stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    skid_read_file(path, MAX_SOURCE_SIZE, &file->text) || !*skid_buf_string(&file->text))
		return file;
	for (char *rest = file->text.data; rest && SKID_VEC_PUSH(&file->lines, rest);)
		strsep(&rest, "\n");
	return file;
}

void skid_script_forget_sources(struct skid_script_worker *worker)
{
	SKID_MAP_EACH(entry, &worker->source_files) {
		struct source_file *file = entry->pointer;
		if (file) {
			skid_buf_cleanup(&file->text);
			SKID_VEC_FREE(&file->lines);
		}
		free(file);
	}
	skid_map_cleanup(&worker->source_files);
	skid_map_cleanup(&worker->last_source_lines);
	skid_intern_cleanup(&worker->source_paths);
}

void skid_script_source_code(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
	if (!frame.binary || !skid_symbolizer_source(worker->input->symbolizer, frame.binary, frame.offset, sources) ||
	    !sources->file)
		return;
	uint64_t id = skid_intern_add(&worker->source_paths, sources->file, strlen(sources->file));
	struct skid_map_entry *last = skid_map_insert(&worker->last_source_lines, hit->task->tid, 0);
	struct skid_map_entry *entry = skid_map_insert(&worker->source_files, id, 0);
	if (id == SKID_NO_ID || !last || !entry || last->number == (id << 32 | sources->line))
		return;
	if (!entry->pointer)
		entry->pointer = load(sources->file);
	const struct source_file *file = entry->pointer;
	if (!file || !sources->line || sources->line > file->lines.count)
		return;
	last->number = id << 32 | sources->line;

	SKID_AUTO(skid_heap) char *line = strdup(file->lines.items[sources->line - 1]);
	char *rest = line;
	if (line)
		line[strcspn(line, "\r")] = '\0';
	if (!worker->options->json)
		skid_buf_printf(out, "|%-8u ", sources->line);
	for (const char *part; (part = strsep(&rest, "\t"));) {
		skid_buf_name(out, part);
		skid_buf_puts(out, rest ? "\t" : worker->options->json ? "" : "\n");
	}
}
