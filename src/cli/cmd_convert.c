#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/messages.h"
#include "record/convert.h"

struct settings {
	struct cli_input input;
	const char *output;
};

static const struct cli_option options[] = {
	{ "output", 'o', "FILE", "where to write; - for the pipe form on standard output", cli_set_string,
	  offsetof(struct settings, output) },
	{ 0 },
};

static struct skid_error *convert(void *context, struct skid_input *input, struct skid_notes *notes)
{
	const struct settings *settings = context;
	static const struct skid_selection_options everything;
	bool selects = memcmp(&settings->input.options.selection, &everything, sizeof(everything));
	SKID_VEC_EACH(event, &input->header->events)
		if (selects && ((*event)->attr.sample_type & PERF_SAMPLE_READ))
			return skid_error_hint(skid_error_new("cannot leave out samples that hold running counts: the "
							      "next ones would take their periods"),
					       "convert all of it, and select when you read it");
	return skid_convert(input, settings->output, notes);
}

static int run(int argc, char **argv)
{
	struct settings settings = { 0 };
	cli_parse(&cli_convert_command, argc, argv, &settings);
	if (!settings.output)
		return cli_usage_error(skid_error_hint(skid_error_new("convert needs a file to write"), "add -o FILE"));
	return cli_with_input(&settings.input, convert, &settings);
}

const struct cli_command cli_convert_command = {
	.name = "convert",
	.summary = "rewrite a recording as a plain one that perf 6.1 reads",
	.examples = "  skid convert -i dwarf.data -o plain.data\n",
	.groups = (const struct cli_group[]){ { cli_input_options, offsetof(struct settings, input) },
					      { options, 0 },
					      { cli_selection_options, offsetof(struct settings, input) },
					      { cli_symbol_options, offsetof(struct settings, input) },
					      { 0 } },
	.run = run,
};
