#include "render/script_fields.h"

#include "base/text.h"
#include "decode/fate.h"

#define PLACE (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR)

static const struct field {
	const char *name;
	uint64_t needs; /* The event must have one of these sample_type bits. */
	const char *record_option;
} fields[SKID_F_COUNT] = {
	[SKID_F_COMM] = { "comm", 0, NULL },
	[SKID_F_PID] = { "pid", PERF_SAMPLE_TID, NULL },
	[SKID_F_TID] = { "tid", PERF_SAMPLE_TID, NULL },
	[SKID_F_CPU] = { "cpu", PERF_SAMPLE_CPU, "--sample-cpu" },
	[SKID_F_MISC] = { "misc", 0, NULL },
	[SKID_F_TOD] = { "tod", PERF_SAMPLE_TIME, "-k monotonic" },
	[SKID_F_TIME] = { "time", PERF_SAMPLE_TIME, "-T" },
	[SKID_F_PERIOD] = { "period", 0, NULL },
	[SKID_F_EVENT] = { "event", 0, NULL },
	[SKID_F_FLAGS] = { "flags", 0, NULL },
	[SKID_F_TRACE] = { "trace", 0, NULL },
	[SKID_F_ADDR] = { "addr", PERF_SAMPLE_ADDR, "-d" },
	[SKID_F_DATA_SRC] = { "data_src", PERF_SAMPLE_DATA_SRC, "-d" },
	[SKID_F_WEIGHT] = { "weight", PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	[SKID_F_INS_LAT] = { "ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[SKID_F_RETIRE_LAT] = { "retire_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W" },
	[SKID_F_INSN_FATE] = { "insn_fate", 0, "--insn" },
	[SKID_F_CGROUP] = { "cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups" },
	[SKID_F_IP] = { "ip", PERF_SAMPLE_IP, NULL },
	[SKID_F_SYM] = { "sym", PLACE, NULL },
	[SKID_F_SYMOFF] = { "symoff", PLACE, NULL },
	[SKID_F_DSO] = { "dso", PLACE, NULL },
	[SKID_F_DSOFF] = { "dsoff", PLACE, NULL },
	[SKID_F_SRCLINE] = { "srcline", PERF_SAMPLE_IP, NULL },
	[SKID_F_IREGS] = { "iregs", PERF_SAMPLE_REGS_INTR, "--intr-regs" },
	[SKID_F_UREGS] = { "uregs", PERF_SAMPLE_REGS_USER, "--user-regs" },
	[SKID_F_BRSTACK] = { "brstack", 0, NULL },
	[SKID_F_BRSTACKSYM] = { "brstacksym", 0, NULL },
	[SKID_F_BRSTACKOFF] = { "brstackoff", 0, NULL },
	[SKID_F_BPF_OUTPUT] = { "bpf-output", 0, NULL },
	[SKID_F_INSNLEN] = { "insnlen", PERF_SAMPLE_IP, NULL },
	[SKID_F_INSN] = { "insn", PERF_SAMPLE_IP, NULL },
	[SKID_F_DISASM] = { "disasm", PERF_SAMPLE_IP, NULL },
	[SKID_F_PHYS_ADDR] = { "phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	[SKID_F_DATA_PAGE_SIZE] = { "data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
	[SKID_F_CODE_PAGE_SIZE] = { "code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
	[SKID_F_SRCCODE] = { "srccode", PERF_SAMPLE_IP, NULL },
};

#define FROM_TRACES "it comes from hardware traces, which skid does not decode; use perf script"
#define FROM_BRANCHES "use brstacksym or brstackoff for the branches themselves"

static const struct {
	const char *name, *advice;
} missing_fields[] = {
	{ "callindent", FROM_TRACES },
	{ "ipc", FROM_TRACES },
	{ "synth", FROM_TRACES },
	{ "machine_pid", FROM_TRACES },
	{ "vcpu", FROM_TRACES },
	{ "brstackinsn", FROM_BRANCHES },
	{ "brstackinsnlen", FROM_BRANCHES },
	{ "brstackdisasm", FROM_BRANCHES },
	{ "brcntr", FROM_BRANCHES },
	{ "metric", "use period and event: each member of a sampled group gets its own line" },
};

#define WHO_AND_WHEN (SKID_F(COMM) | SKID_F(TID) | SKID_F(CPU) | SKID_F(TIME) | SKID_F(EVENT))
#define WHERE (SKID_F(IP) | SKID_F(SYM) | SKID_F(SYMOFF) | SKID_F(DSO))
#define USUAL (WHO_AND_WHEN | SKID_F(PERIOD) | WHERE)
#define MEMORY \
	(SKID_F(ADDR) | SKID_F(DATA_SRC) | SKID_F(WEIGHT) | SKID_F(INS_LAT) | SKID_F(RETIRE_LAT) | SKID_F(PHYS_ADDR) | \
	 SKID_F(DATA_PAGE_SIZE) | SKID_F(CODE_PAGE_SIZE))

static const struct {
	const char *prefix;
	uint32_t type;
	uint64_t defaults;
} classes[SKID_CLASS_COUNT] = {
	[SKID_CLASS_HARDWARE] = { "hw", PERF_TYPE_HARDWARE, USUAL },
	[SKID_CLASS_SOFTWARE] = { "sw", PERF_TYPE_SOFTWARE, USUAL | SKID_F(BPF_OUTPUT) },
	[SKID_CLASS_TRACEPOINT] = { "trace", PERF_TYPE_TRACEPOINT, WHO_AND_WHEN | SKID_F(TRACE) },
	[SKID_CLASS_RAW] = { "raw", PERF_TYPE_RAW, USUAL | MEMORY },
	[SKID_CLASS_BREAKPOINT] = { "break", PERF_TYPE_BREAKPOINT, USUAL },
	[SKID_CLASS_OTHER] = { "other", 0, USUAL },
};

const char *skid_script_field_name(enum skid_script_field field)
{
	return fields[field].name;
}

static enum skid_event_class class_of(const struct skid_attr *attr)
{
	enum skid_event_class class = 0;
	while (class < SKID_CLASS_OTHER && classes[class].type != attr->type)
		class ++;
	return class;
}

static struct skid_error *find_field(const char *name, bool removing, uint64_t *bit)
{
	struct skid_suggestion suggestion = { .word = name };
	*bit = 0;
	for (unsigned i = 0; i < SKID_F_COUNT; i++) {
		if (!strcasecmp(fields[i].name, name)) {
			*bit = 1ULL << i;
			return NULL;
		}
		skid_suggestion_offer(&suggestion, fields[i].name);
	}
	for (size_t i = 0; i < SKID_COUNT(missing_fields); i++) {
		if (!strcasecmp(missing_fields[i].name, name))
			return removing ? NULL
					: skid_error_hint(skid_error_new("skid does not have perf's field '%s'", name),
							  "%s", missing_fields[i].advice);
	}
	struct skid_error *err = skid_error_new("there is no field '%s'", name);
	if (suggestion.best)
		return skid_error_hint(err, "did you mean '%s'?", suggestion.best);
	return skid_error_hint(err, "'skid script --help' lists them");
}

static struct skid_error *parse_list(char *list, struct skid_class_choice *parsed)
{
	bool changes = false;
	for (char *item; (item = strsep(&list, ", \t\r\n"));) {
		if (!*item)
			continue;
		bool is_change = *item == '+' || *item == '-';
		uint64_t bit;
		SKID_TRY(find_field(item + is_change, *item == '-', &bit));
		parsed->added = *item == '-' ? parsed->added & ~bit : parsed->added | bit;
		parsed->removed = *item == '-' ? parsed->removed | bit : parsed->removed & ~bit;
		changes |= is_change;
		parsed->replaces_defaults |= !is_change;
	}
	if (changes && parsed->replaces_defaults)
		return skid_error_hint(skid_error_new("+FIELD and -FIELD cannot be mixed with plain names"),
				       "give every name a sign, or none");
	parsed->replaces_defaults = !changes;
	return NULL;
}

struct skid_error *skid_field_choice_parse(struct skid_field_choice *choice, const char *text)
{
	SKID_AUTO(skid_heap) char *copy = strdup(text);
	if (!copy)
		return skid_error_nomem();
	char *list = copy;
	const char *prefix = strchr(copy, ':') ? skid_trim(strsep(&list, ":")) : NULL;
	struct skid_class_choice parsed = { 0 };
	SKID_TRY(parse_list(list, &parsed));
	if (!prefix && parsed.replaces_defaults && !parsed.added)
		return skid_error_new("the list of fields is empty");

	bool matched = false;
	for (enum skid_event_class i = 0; i < SKID_CLASS_COUNT; i++) {
		if (prefix && strcasecmp(prefix, classes[i].prefix))
			continue;
		matched = true;
		struct skid_class_choice *class = &choice->by_class[i];
		if (parsed.replaces_defaults)
			*class = parsed;
		class->added = (class->added | parsed.added) & ~parsed.removed;
		class->removed = (class->removed | parsed.removed) & ~parsed.added;
	}
	return matched ? NULL
		       : skid_error_hint(skid_error_new("there is no type of event '%s'", prefix),
					 "the types are hw, sw, trace, raw, break and other");
}

static uint64_t carried_by(const struct skid_attr *attr)
{
	uint64_t carried = 0;
	for (unsigned i = 0; i < SKID_F_COUNT; i++)
		carried |= (uint64_t)(!fields[i].needs || (attr->sample_type & fields[i].needs)) << i;
	return carried;
}

struct skid_error *skid_field_choice_check(const struct skid_field_choice *choice, const struct skid_header *header,
					   struct skid_notes *notes)
{
	uint64_t shown = 0, lacking = 0;
	SKID_VEC_EACH(event, &header->events) {
		const struct skid_attr *attr = &(*event)->attr;
		if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
			continue;
		uint64_t asked = choice->by_class[class_of(attr)].added;
		uint64_t carried = carried_by(attr) & ~(header->clock.wall_ns ? 0 : SKID_F(TOD));
		if (!skid_fate_decoder_of(header, *event).source)
			carried &= ~SKID_F(INSN_FATE);
		shown |= asked & carried;
		lacking |= asked & ~carried;
	}
	for (unsigned i = 0; i < SKID_F_COUNT; i++) {
		if (!(lacking >> i & 1))
			continue;
		struct skid_error *err =
			shown >> i & 1 ? skid_error_new("'%s' is left out for the events that lack it", fields[i].name)
				       : skid_error_new("these samples do not carry the field '%s'", fields[i].name);
		if (fields[i].record_option)
			skid_error_hint(err, "record with %s", fields[i].record_option);
		if (!(shown >> i & 1))
			return err;
		skid_notes_add(notes, err);
	}
	return NULL;
}

uint64_t skid_field_choice_for(const struct skid_field_choice *choice, const struct skid_attr *attr, bool stacks)
{
	const struct skid_class_choice *class = &choice->by_class[class_of(attr)];
	uint64_t defaults = classes[class_of(attr)].defaults | (stacks ? WHERE : 0);
	uint64_t chosen = ((class->replaces_defaults ? 0 : defaults) | class->added) & ~class->removed;
	return (chosen | (chosen & SKID_F(DSOFF) ? SKID_F(DSO) : 0)) & carried_by(attr);
}

uint64_t skid_field_choice_named(const struct skid_field_choice *choice)
{
	uint64_t named = 0;
	for (enum skid_event_class i = 0; i < SKID_CLASS_COUNT; i++)
		named |= choice->by_class[i].added;
	return named;
}
