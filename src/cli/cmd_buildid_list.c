#include "cli/commands.h"
#include "cli/input_options.h"
#include "profile/stack.h"

struct settings {
	struct cli_input input;
	bool with_hits;
};

static const struct cli_option options[] = {
	{ "with-hits", 'H', NULL, "list only the binaries that samples fell in", cli_set_true,
	  offsetof(struct settings, with_hits) },
	{ 0 },
};

static const struct cli_missing_option missing[] = {
	{ "kernel", 'k', "a recording lists its own kernel; for the running one, use perf buildid-list" },
	{ "kernel-maps", 'm', "a recording lists its own modules; for the loaded ones, use perf buildid-list" },
	{ "verbose", 'v', "leave it out" },
	{ 0 },
};

struct hits {
	struct skid_resolver *resolver;
	struct skid_map binaries; /* By id. */
};

static struct skid_error *note_hit(void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				   SKID_UNUSED struct skid_buf *out)
{
	struct hits *hits = context;
	const struct skid_binary *binary = skid_resolve_ip(hits->resolver, hit).binary;
	return !binary || skid_map_insert(&hits->binaries, binary->id, 0) ? NULL : skid_error_nomem();
}

/* Adds a line unless @lines has it. */
static bool add_line(struct skid_intern *lines, const struct skid_build_id *id, const char *path)
{
	SKID_AUTO(skid_buf) struct skid_buf line = { 0 };
	for (size_t i = 0; i < id->size; i++)
		skid_buf_hex(&line, id->bytes[i], 2, '0');
	skid_buf_fill(&line, ' ', 2 * (SKID_BUILD_ID_MAX - id->size) + 1);
	skid_buf_name(&line, path);
	return !line.failed && skid_intern_string(lines, skid_buf_string(&line));
}

/* Mmap records carry build ids too, and only the samples tell which binaries were hit. */
static struct skid_error *find_in_records(struct skid_input *input, bool with_hits, struct skid_intern *lines)
{
	struct hits hits = { .resolver = skid_resolver_new(input->header) };
	if (!hits.resolver)
		return skid_error_nomem();
	struct skid_error *err = skid_input_run(input, &(struct skid_consumer){ &hits, .sample = note_hit });
	for (uint32_t id = 1; id <= skid_binaries_count(input->binaries); id++) {
		const struct skid_binary *binary = skid_binaries_get(input->binaries, id);
		bool wanted = with_hits ? skid_map_find(&hits.binaries, id, 0) != NULL : binary->identity.build_id.size;
		if (wanted && !add_line(lines, &binary->identity.build_id, binary->long_name) && !err)
			err = skid_error_nomem();
	}
	skid_map_cleanup(&hits.binaries);
	skid_resolver_free(hits.resolver);
	return err;
}

static struct skid_error *list(void *context, struct skid_input *input, SKID_UNUSED struct skid_notes *notes)
{
	const struct settings *settings = context;
	const struct skid_header *header = input->header;
	SKID_AUTO(skid_intern) struct skid_intern lines = { 0 };
	SKID_AUTO(skid_error) struct skid_error *damage = NULL;
	if (settings->with_hits || header->is_pipe || !header->build_ids.count)
		damage = find_in_records(input, settings->with_hits, &lines);
	SKID_VEC_EACH(entry, &header->build_ids)
		if (!settings->with_hits && !add_line(&lines, &entry->build_id, entry->path))
			return skid_error_nomem();

	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	SKID_VEC_EACH(line, &lines.by_id)
		skid_buf_printf(&out, "%s\n", line->text);
	SKID_TRY(skid_buf_flush(&out, STDOUT_FILENO, "standard output"));
	return SKID_TAKE(damage);
}

static int run(int argc, char **argv)
{
	struct settings settings = { 0 };
	cli_parse(&cli_buildid_list_command, argc, argv, &settings);
	settings.input.options.threads = 1;
	return cli_with_input(&settings.input, list, &settings);
}

const struct cli_command cli_buildid_list_command = {
	.name = "buildid-list",
	.summary = "list the build ids of a recording's binaries",
	.examples = "  skid buildid-list --with-hits\n",
	.groups = (const struct cli_group[]){ { cli_input_options, offsetof(struct settings, input) },
					      { options, 0 },
					      { 0 } },
	.missing = missing,
	.run = run,
};
