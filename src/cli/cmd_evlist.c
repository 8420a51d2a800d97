#include <inttypes.h>

#include "cli/commands.h"
#include "cli/input_options.h"
#include "decode/tracepoints.h"
#include "render/header.h"

struct settings {
	struct cli_input input;
	bool rate, verbose, groups, trace_fields;
};

#define FLAG(name) cli_set_true, offsetof(struct settings, name)

static const struct cli_option options[] = {
	{ "freq", 'F', NULL, "show each event's frequency or period", FLAG(rate) },
	{ "verbose", 'v', NULL, "show each event's whole attr", FLAG(verbose) },
	{ "group", 'g', NULL, "show groups", FLAG(groups) },
	{ "trace-fields", 0, NULL, "show the fields of tracepoints", FLAG(trace_fields) },
	{ 0 },
};

static void add_trace_fields(struct skid_buf *out, const struct skid_trace_format *format)
{
	if (!format)
		skid_buf_puts(out, "(not a tracepoint)");
	for (size_t i = 0, shown = 0; format && i < format->field_count; i++) {
		if (format->fields[i].is_common)
			continue;
		skid_buf_puts(out, shown++ ? "," : "trace_fields: ");
		skid_buf_name(out, format->fields[i].name);
	}
}

static struct skid_error *list(void *context, struct skid_input *input, SKID_UNUSED struct skid_notes *notes)
{
	const struct settings *settings = context;
	const struct skid_header *header = input->header;
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	SKID_AUTO(skid_tracepoints) struct skid_tracepoints *tracepoints = skid_tracepoints_new(header);
	if (!tracepoints)
		return skid_error_nomem();
	for (uint32_t index = 0; index < header->events.count; index++) {
		const struct skid_recorded_event *event = header->events.items[index];
		if (settings->groups)
			index += skid_group_print(&out, header, index) - 1;
		else
			skid_buf_name(&out, event->name);
		if (settings->verbose) {
			skid_buf_puts(&out, ": ");
			skid_attr_print(&out, header, &event->attr, ": ");
		} else if (settings->rate) {
			skid_buf_printf(&out, ": sample_%s=%" PRIu64,
					event->attr.flags & SKID_ATTR_FREQ ? "freq" : "period",
					event->attr.sample_period);
		}
		if (settings->trace_fields) {
			skid_buf_puts(&out, settings->verbose || settings->rate ? ", " : ": ");
			add_trace_fields(&out, skid_tracepoints_format(tracepoints, event));
		}
		skid_buf_putc(&out, '\n');
	}
	return skid_buf_flush(&out, STDOUT_FILENO, "standard output");
}

static int run(int argc, char **argv)
{
	struct settings settings = { .input.quiet = true };
	cli_parse(&cli_evlist_command, argc, argv, &settings);
	return cli_with_input(&settings.input, list, &settings);
}

const struct cli_command cli_evlist_command = {
	.name = "evlist",
	.summary = "list the events of a recording",
	.examples = "  skid evlist -v -i perf.data\n",
	.groups = (const struct cli_group[]){ { cli_input_options, offsetof(struct settings, input) },
					      { options, 0 },
					      { 0 } },
	.run = run,
};
