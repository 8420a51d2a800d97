/* persist_add.c: `skid persist add`, and `load`, whose settings are the same options. */
#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/persist_commands.h"
#include "persist/arm.h"
#include "persist/config.h"

struct settings {
	struct cli_events events;
	struct skid_persist_options options;
	bool optional;
};

static struct skid_error *set_size(void *field, const char *value)
{
	return skid_persist_size_parse(value, field);
}

static struct skid_error *set_rate(void *field, const char *value)
{
	SKID_TRY(cli_set_u64(field, value));
	return *(uint64_t *)field ? NULL : skid_error_new("it cannot be 0");
}

static struct skid_error *set_call_graph(void *field, const char *value)
{
	*(bool *)field = !strcasecmp(value, "fp") || !strcasecmp(value, "yes");
	if (*(bool *)field || !strcasecmp(value, "none") || !strcasecmp(value, "no"))
		return NULL;
	return skid_error_hint(skid_error_new("an entry's stacks come from frame pointers, so give 'fp' or 'none'"),
			       "unwinding needs a process; for that, see 'skid record --overwrite'");
}

#define AT(field) offsetof(struct skid_persist_options, field)
static const struct cli_option add_options[] = {
	{ "all-cpus", 'a', NULL, "every process (the default)", cli_set_true, AT(target.all_cpus) },
	{ "pid", 'p', "PIDS", "running processes, and the children that they start", cli_set_string, AT(target.pids) },
	{ "cgroup", 'G', "NAME", "a cgroup and those below it", cli_set_string, AT(target.cgroups) },
	{ "freq", 'F', "HZ", "samples a second (default: 99)", set_rate, AT(frequency) },
	{ "count", 'c', "N", "one sample in every N events or hits", set_rate, AT(period) },
	{ NULL, 'g', NULL, "take stacks; those of user code follow frame pointers", cli_set_true, AT(stacks) },
	{ "call-graph", 0, "fp|none", "the same, in perf's other spelling", set_call_graph, AT(stacks) },
	{ "data", 'd', NULL, "keep each sample's address, weight and data source", cli_set_true, AT(data) },
	{ "size", 0, "BYTES", "of the ring, such as 64M; rounded up to a power of two (default: 4M)", set_size,
	  AT(size) },
	{ 0 },
};

static const struct cli_missing_option add_missing[] = {
	{ "tid", 't', "give -p, and --filter 'tid == N'" },
	{ "cpu", 'C', "use --filter 'cpu == N'" },
	{ "uid", 'u', "use --filter 'uid == N'" },
	{ "mmap-pages", 'm', "use --size" },
	{ "output", 'o', "give it to 'skid persist dump'" },
	{ "overwrite", 0, "leave it out: the ring always overwrites" },
	{ 0 },
};

static struct skid_error *arm(struct skid_host *host, const struct skid_persist_name *name,
			      const struct settings *settings)
{
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	SKID_AUTO(skid_error) struct skid_error *err = cli_events_parse(&settings->events, host, &list);
	if (err && settings->optional && skid_host_privileged(host)) {
		struct skid_notes notes = { 0 };
		skid_notes_add(&notes, skid_error_new("left out '%s': %s", name->text, err->message));
		cli_print_notes(&notes);
		return NULL;
	}
	SKID_TRY(err ? SKID_TAKE(err) : skid_persist_arm(name, list, &settings->options));
	cli_print_notes(&list->notes);
	return NULL;
}

static int run_add(int argc, char **argv)
{
	struct settings settings = { 0 };
	const char *word = cli_persist_parse_named(&cli_persist_add_command, argc, argv, &settings);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	struct skid_persist_name name;
	int status = cli_finish(skid_persist_name_parse(word, &name) ?: arm(&host, &name, &settings));
	cli_events_cleanup(&settings.events);
	return status;
}

const struct cli_command cli_persist_add_command = {
	.name = "persist add",
	.summary = "arm events that go on recording, into a ring in the kernel, after skid exits",
	.usage = "NAME",
	.examples = "  skid persist add mce -e mce:mce_record\n"
		    "  skid persist add cpu -a -F 99 -g --size 64M\n"
		    "  skid persist add kills -e signal:signal_generate --filter 'sig == 9' -g\n",
	.groups = (const struct cli_group[]){ { cli_event_options, offsetof(struct settings, events) },
					      { add_options, offsetof(struct settings, options) },
					      { 0 } },
	.missing = add_missing,
	.run = run_add,
};

static const struct cli_option file_options[] = {
	{ "optional", 0, NULL, "", cli_set_true, 0 },
	{ 0 },
};

static const struct cli_group file_groups[] = {
	{ cli_event_options, offsetof(struct settings, events) },
	{ add_options, offsetof(struct settings, options) },
	{ file_options, offsetof(struct settings, optional) },
	{ 0 },
};

static struct skid_error *set_flag(bool *flag, const char *value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1", "none", "" };
	for (size_t i = 0; i < SKID_COUNT(words); i++) {
		*flag = i % 2;
		if (!strcasecmp(value, words[i]))
			return NULL;
	}
	return skid_error_new("give 'yes' or 'no', not '%s'", value);
}

static struct skid_error *apply(const struct skid_persist_setting *setting, struct settings *settings)
{
	struct skid_suggestion suggestion = { .word = setting->key };
	for (const struct cli_group *group = file_groups; group->options; group++) {
		for (const struct cli_option *option = group->options; option->set; option++) {
			void *field = (char *)settings + group->offset + option->offset;
			if (!option->name || strcmp(option->name, setting->key) != 0)
				skid_suggestion_offer(&suggestion, option->name ?: "call-graph");
			else if (!option->value)
				return set_flag(field, setting->value);
			else if (!*setting->value)
				return skid_error_new("'%s' needs a value", setting->key);
			else
				return option->set(field, setting->value);
		}
	}
	struct skid_error *err = skid_error_new("there is no setting '%s'", setting->key);
	return suggestion.best ? skid_error_hint(err, "did you mean '%s'?", suggestion.best)
			       : skid_error_hint(err, "write KEY = VALUE, with a long option of 'skid persist add'");
}

/* An event that is unknown as it is written is tried in lower case, as nearly all are spelt. */
static void fold_unknown_events(struct skid_host *host, struct cli_events *events, struct skid_arena *arena)
{
	SKID_VEC_EACH(word, &events->words) {
		char *lower = word->is_filter ? NULL : skid_arena_strdup(arena, word->text);
		for (char *at = lower; at && *at; at++)
			*at = (char)tolower((unsigned char)*at);
		if (!lower || !strcmp(lower, word->text))
			continue;
		SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
		SKID_AUTO(skid_error)
		struct skid_error *unknown = skid_event_list_new(host, events->vendor_folder, &list)
						     ?: skid_event_list_parse(list, word->text);
		word->text = unknown ? lower : word->text;
	}
}

/* The usual cause is a line [NAME] that was left commented out, which hands its settings to the entry above. */
static struct skid_error *refuse_repeat(const struct skid_persist_setting *first,
					const struct skid_persist_setting *setting)
{
	if (!strcmp(setting->key, "event") || !strcmp(setting->key, "filter"))
		return NULL;
	for (const struct skid_persist_setting *earlier = first; earlier < setting; earlier++) {
		if (!strcmp(earlier->key, setting->key))
			return skid_error_hint(
				skid_error_new("line %u has set '%s' already", earlier->line, setting->key),
				"remove one of the two, or start another entry with a line [NAME]");
	}
	return NULL;
}

static struct skid_error *load_section(struct skid_host *host, const char *path,
				       const struct skid_persist_config *config,
				       const struct skid_persist_section *section, struct settings *settings)
{
	for (size_t i = section->first; i < section->first + section->count; i++) {
		const struct skid_persist_setting *setting = &config->settings.items[i];
		struct skid_error *err =
			refuse_repeat(&config->settings.items[section->first], setting) ?: apply(setting, settings);
		if (err)
			return skid_error_wrap(err, "%s:%u", path, setting->line);
	}
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	fold_unknown_events(host, &settings->events, &arena);
	struct skid_error *err = settings->events.words.count ? arm(host, &section->name, settings)
							      : skid_error_new("it has no line 'event = ...'");
	if (!err || err->errnum != EEXIST)
		return err ? skid_error_wrap(err, "cannot arm '%s'", section->name.text) : NULL;
	skid_error_free(err);
	struct skid_notes notes = { 0 };
	skid_notes_add(&notes, skid_error_new("'%s' is armed already, and stays as it is", section->name.text));
	cli_print_notes(&notes);
	return NULL;
}

/* One bad entry does not keep the others from being armed. */
static int run_load(int argc, char **argv)
{
	char **words = cli_parse(&cli_persist_load_command, argc, argv, NULL);
	if (words[0] && words[1])
		return cli_usage_error(skid_error_new("skid persist load takes one file"));
	const char *path = words[0] ?: SKID_PERSIST_CONFIG;
	SKID_AUTO(skid_persist_config) struct skid_persist_config config = { 0 };
	struct skid_error *err = skid_persist_config_read(path, &config);
	if (err)
		return cli_finish(err);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	int status = EXIT_SUCCESS;
	SKID_VEC_EACH(section, &config.sections) {
		struct settings settings = { 0 };
		status |= cli_finish(load_section(&host, path, &config, section, &settings));
		cli_events_cleanup(&settings.events);
	}
	return status;
}

const struct cli_command cli_persist_load_command = {
	.name = "persist load",
	.summary = "arm the entries of a file, as skid-persist.service does at boot",
	.usage = "[FILE]",
	.examples = "  skid persist load                   reads " SKID_PERSIST_CONFIG "\n",
	.groups = (const struct cli_group[]){ { 0 } },
	.run = run_load,
};
