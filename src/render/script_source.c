/* script_source.c: the srccode field, a line of source whenever a thread moves to another. */
#include "render/script_worker.h"

void skid_script_forget_sources(struct skid_script_worker *worker)
{
	skid_source_files_cleanup(&worker->source_files);
	skid_map_cleanup(&worker->last_source_lines);
}

void skid_script_source_code(struct skid_script_worker *worker, struct skid_buf *out, const struct skid_hit *hit)
{
	struct skid_frame frame = skid_resolve_ip(worker->resolver, hit);
	struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
	if (!frame.binary || !skid_symbolizer_source(worker->input->symbolizer, frame.binary, frame.offset, sources) ||
	    !sources->file)
		return;
	const struct skid_source_file *file = skid_source_file(&worker->source_files, sources->file);
	const char *text = skid_source_line(file, sources->line);
	struct skid_map_entry *last = skid_map_insert(&worker->last_source_lines, hit->task->tid, 0);
	if (!text || !last || last->pointer == text)
		return;
	last->pointer = (void *)text;

	SKID_AUTO(skid_heap) char *line = strdup(text);
	char *rest = line;
	if (!worker->options->json)
		skid_buf_printf(out, "|%-8u ", sources->line);
	for (const char *part; (part = strsep(&rest, "\t"));) {
		skid_buf_name(out, part);
		skid_buf_puts(out, rest ? "\t" : worker->options->json ? "" : "\n");
	}
}
