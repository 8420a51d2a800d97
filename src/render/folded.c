/* Stacks as the lines that flame graph tools read: "command;outer;inner weight", sorted, weighted by period. */
#include "analyse/graph.h"
#include "render/view.h"

struct skid_error *skid_folded_write(struct skid_stacks *stacks, struct skid_view_output *out)
{
	SKID_AUTO(skid_graph) struct skid_graph graph = { 0 };
	SKID_TRY(skid_stacks_label(stacks, SKID_ROOTS_COMMANDS, SKID_GRAIN_NAME));
	SKID_TRY(skid_graph_build(&graph, stacks, 0, SIZE_MAX));

	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	SKID_AUTO(skid_vec) SKID_VEC(size_t) ends = { 0 }; /* In the path, by depth. */
	if (!SKID_VEC_PUSH(&ends, 0) || !skid_buf_reserve(&path, 1))
		return skid_error_nomem();
	SKID_VEC_EACH(node, &graph.nodes) {
		ends.count = node->depth;
		if (node->depth) {
			size_t start = path.size = ends.items[node->depth - 1];
			skid_buf_puts(&path, stacks->labels.items[node->label].name);
			for (char *at; !path.failed && (at = memchr(path.data + start, ';', path.size - start));) {
				*at = ':';
				start = at - path.data;
			}
			skid_buf_putc(&path, ';');
		}
		if (path.failed || !SKID_VEC_PUSH(&ends, path.size))
			return skid_error_nomem();
		if (!node->self.samples)
			continue;
		skid_buf_add(&out->text, path.data, path.size - 1);
		skid_buf_putc(&out->text, ' ');
		skid_buf_decimal(&out->text, node->self.period, 0, ' ');
		skid_buf_putc(&out->text, '\n');
		SKID_TRY(skid_view_flush(out, false));
	}
	return skid_view_flush(out, true);
}
