#include "base/text.h"
#include "base/workers.h"
#include "profile/name_list.h"
#include "render/script_worker.h"

enum {
	CACHE_BUDGET = 64 << 20, /* For all workers. */
	MIN_WORKER_BUDGET = 4 << 20,
};

struct script {
	struct skid_script_worker blank;
	struct skid_script_worker *workers[SKID_MAX_THREADS];
	struct skid_tracepoints *tracepoints;
	struct skid_intern stop_functions;
	const struct skid_recorded_event *switch_on, *switch_off;
	bool switched_off;
	size_t event_width;
	int fd;
};

/* Whether a line depends on those before it, so that one thread must print them all. */
static bool is_serial(const struct skid_script_options *options, const struct skid_header *header)
{
	uint64_t fields = 0;
	SKID_VEC_EACH(event, &header->events)
		fields |= skid_field_choice_for(&options->fields, &(*event)->attr, false);
	return options->relative_time || options->delta_time || options->switch_on || options->switch_off ||
	       (fields & SKID_F(SRCCODE)) || (!options->json && (fields & SKID_F(DATA_SRC)));
}

static void worker_free(struct skid_script_worker *worker)
{
	if (!worker)
		return;
	if (worker->resolver)
		skid_resolver_free(worker->resolver);
	for (size_t i = 0; i < SKID_COUNT(worker->spans); i++) {
		if (worker->spans[i])
			skid_spans_cleanup(worker->spans[i]);
		free(worker->spans[i]);
	}
	skid_disassembler_free(worker->disassembler);
	SKID_VEC_EACH(plan, &worker->plans)
		skid_buf_cleanup(&plan->label);
	SKID_VEC_FREE(&worker->plans);
	skid_script_forget_places(worker);
	skid_script_forget_sources(worker);
	skid_buf_cleanup(&worker->scratch);
	free(worker);
}

static void script_cleanup(struct script *script)
{
	for (size_t i = 0; i < SKID_COUNT(script->workers); i++)
		worker_free(script->workers[i]);
	skid_tracepoints_free(script->tracepoints);
	skid_intern_cleanup(&script->stop_functions);
}

static SKID_COLD struct skid_error *start_worker(struct script *script, unsigned index)
{
	struct skid_script_worker *worker = script->workers[index] = malloc(sizeof(*worker));
	if (!worker)
		return skid_error_nomem();
	*worker = script->blank;
	worker->resolver = skid_resolver_new(worker->input->header);
	if (!worker->resolver)
		return skid_error_nomem();
	if (skid_field_choice_named(&worker->options->fields) & (SKID_F(INSN) | SKID_F(INSNLEN) | SKID_F(DISASM)))
		return skid_disassembler_new(worker->arch->elf_machine, &worker->disassembler);
	return NULL;
}

static SKID_COLD bool make_plan(struct script *script, struct skid_script_worker *worker,
				const struct skid_recorded_event *event)
{
	while (worker->plans.count <= event->index) {
		if (!SKID_VEC_PUSH(&worker->plans, (struct skid_script_plan){ 0 }))
			return false;
	}
	struct skid_script_plan *plan = &worker->plans.items[event->index];
	plan->stacks = !worker->options->hide_stacks &&
		       (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
	plan->fields = skid_field_choice_for(&worker->options->fields, &event->attr, plan->stacks);
	plan->fates = skid_fate_decoder_of(worker->input->header, event);
	if (!plan->fates.source)
		plan->fields &= ~SKID_F(INSN_FATE);
	plan->has_lines = plan->fields;
	if (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_BPF_OUTPUT)
		plan->fields &= ~SKID_F(BPF_OUTPUT);
	plan->stacks &= (plan->fields & SKID_F(IP)) != 0;
	if (plan->fields & SKID_F(TRACE))
		plan->format = skid_tracepoints_format(script->tracepoints, event);
	skid_buf_fill(&plan->label, ' ', script->event_width - SKID_MIN(strlen(event->name), script->event_width));
	skid_buf_name(&plan->label, event->name);
	skid_buf_puts(&plan->label, ": ");
	return !plan->label.failed;
}

SKID_INLINE struct skid_error *prepare(struct script *script, unsigned index, const struct skid_recorded_event *event)
{
	if (SKID_UNLIKELY(!script->workers[index]))
		SKID_TRY(start_worker(script, index));
	struct skid_script_worker *worker = script->workers[index];
	if (!event)
		return NULL;
	bool planned = event->index < worker->plans.count && worker->plans.items[event->index].label.size;
	if (SKID_UNLIKELY(!planned) && !make_plan(script, worker, event))
		return skid_error_nomem();
	worker->plan = &worker->plans.items[event->index];
	return NULL;
}

static bool passes_switches(struct script *script, const struct skid_recorded_event *event)
{
	if (event != (script->switched_off ? script->switch_on : script->switch_off))
		return !script->switched_off;
	script->switched_off = !script->switched_off;
	return script->blank.options->show_on_off;
}

static struct skid_error *on_sample(void *context, unsigned index, const struct skid_hit *hit, struct skid_buf *out)
{
	struct script *script = context;
	if (!passes_switches(script, hit->event))
		return NULL;
	SKID_TRY(prepare(script, index, hit->event));
	struct skid_script_worker *worker = script->workers[index];
	if (worker->options->dump)
		skid_script_dump(worker, out, hit);
	if (worker->plan->has_lines)
		(worker->options->json ? skid_script_json : skid_script_text)(worker, out, hit);
	return NULL;
}

static bool is_shown(const struct skid_script_options *options, uint32_t type)
{
	const bool shown[] = {
		[PERF_RECORD_MMAP] = options->show_mmaps,
		[PERF_RECORD_MMAP2] = options->show_mmaps,
		[PERF_RECORD_COMM] = options->show_tasks,
		[PERF_RECORD_FORK] = options->show_tasks,
		[PERF_RECORD_EXIT] = options->show_tasks,
		[PERF_RECORD_SWITCH] = options->show_switches,
		[PERF_RECORD_SWITCH_CPU_WIDE] = options->show_switches,
		[PERF_RECORD_NAMESPACES] = options->show_namespaces,
		[PERF_RECORD_CGROUP] = options->show_cgroups,
		[PERF_RECORD_LOST] = options->show_lost,
		[PERF_RECORD_KSYMBOL] = options->show_bpf,
		[PERF_RECORD_BPF_EVENT] = options->show_bpf,
		[PERF_RECORD_TEXT_POKE] = options->show_text_pokes,
		[SKID_RECORD_FINISHED_ROUND] = options->show_rounds,
	};
	return type < SKID_COUNT(shown) && shown[type];
}

static struct skid_error *on_other(void *context, unsigned index, const struct skid_hit *hit, struct skid_buf *out)
{
	struct script *script = context;
	const struct skid_script_options *options = script->blank.options;
	bool shown = is_shown(options, hit->record->type);
	SKID_TRY(prepare(script, index, shown ? hit->event : NULL));
	struct skid_script_worker *worker = script->workers[index];
	if (options->dump)
		skid_script_dump(worker, out, hit);
	if (!shown)
		return NULL;
	if (hit->event)
		(options->json ? skid_script_json_head : skid_script_text_head)(worker, out, hit);
	if (options->json)
		skid_buf_puts(out, hit->event ? ",\"text\":" : "{\"record\":\"FINISHED_ROUND\",\"text\":");
	size_t start = out->size;
	skid_script_record(out, hit->record);
	if (options->json)
		skid_script_quote(out, start);
	skid_buf_puts(out, options->json ? "}\n" : "\n");
	return NULL;
}

static struct skid_error *emit(void *context, struct skid_buf *out)
{
	const struct script *script = context;
	return skid_buf_flush(out, script->fd, "standard output");
}

static bool wants_other_records(const struct skid_script_options *options)
{
	bool wanted = options->dump;
	for (uint32_t type = 0; type < SKID_RECORD_TYPE_LIMIT; type++)
		wanted |= is_shown(options, type);
	return wanted;
}

static struct skid_error *find_event(const struct skid_header *header, const char *name,
				     const struct skid_recorded_event **out)
{
	SKID_VEC_EACH(event, &header->events) {
		if (name && !*out && !strcmp((*event)->name, name))
			*out = *event;
	}
	if (name && !*out)
		return skid_error_hint(skid_error_new("the recording has no event '%s'", name),
				       "'skid evlist' lists them");
	return NULL;
}

struct skid_error *skid_script_write(const struct skid_script_options *options, struct skid_input *input, int fd,
				     struct skid_notes *notes)
{
	const struct skid_header *header = input->header;
	SKID_TRY(skid_field_choice_check(&options->fields, header, notes));
	if (is_serial(options, header))
		input->threads = 1;
	bool is_ours = header->tool_version && skid_starts_with(header->tool_version, "skid ");
	SKID_AUTO(script)
	struct script script = {
		.blank = { .options = options,
			   .input = input,
			   .arch = skid_arch_named(header->arch),
			   .inlines_in_callchains = options->inlines == SKID_INLINE_ALWAYS ||
						    (options->inlines == SKID_INLINE_DEFAULT && is_ours),
			   .budget = SKID_MAX(CACHE_BUDGET / input->threads, MIN_WORKER_BUDGET) },
		.tracepoints = skid_tracepoints_new(header),
		.fd = fd,
	};
	if (!script.tracepoints)
		return skid_error_nomem();
	SKID_TRY(find_event(header, options->switch_on, &script.switch_on));
	SKID_TRY(find_event(header, options->switch_off, &script.switch_off));
	script.switched_off = script.switch_on;
	if (options->stop_functions) {
		SKID_TRY(skid_name_list_parse(&script.stop_functions, options->stop_functions));
		script.blank.stop_functions = &script.stop_functions;
	}
	SKID_VEC_EACH(event, &header->events)
		script.event_width = SKID_MAX(script.event_width, strnlen((*event)->name, UINT16_MAX));
	struct skid_consumer consumer = { .context = &script,
					  .ordered = true,
					  .as_perf_script = true,
					  .sample = on_sample,
					  .other = wants_other_records(options) ? on_other : NULL,
					  .emit = emit };
	struct skid_error *err = skid_input_run(input, &consumer);
	skid_tracepoints_notes(script.tracepoints, notes);
	return err;
}
