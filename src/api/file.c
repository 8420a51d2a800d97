/* file.c: workers name each distinct place once and queue whole samples; the calling thread only hands them out. */
#include "api/common.h"
#include "profile/input.h"
#include "profile/spans.h"
#include "profile/stack.h"

/* The frames of one offset in a binary: those that were inlined, then the real function. */
struct place {
	size_t count;
	struct skid_file_frame frames[];
};

struct worker {
	struct skid_resolver *resolver;
	struct skid_spans *spans; /* With SKID_FILE_FUNCTIONS_ONLY. */
	struct skid_map places, names;
	struct skid_arena arena;
};

struct skid_file {
	struct skid_input *input;
	unsigned flags;
	struct worker *workers;
	struct skid_arena arena;
	struct skid_notes notes;

	bool (*visit)(void *context, const struct skid_file_sample *sample);
	void *context;
	bool stopped;
};

SKID_DEFINE_AUTO(skid_file);

struct skid_error *skid_file_open(const char *path, const struct skid_file_options *options, struct skid_file **out)
{
	SKID_IN_C_LOCALE();
	SKID_TRY(skid_check_given(path, "a path"));
	struct skid_file_options settings;
	SKID_TRY(skid_sized_copy(&settings, sizeof(settings), options));
	if (settings.flags & ~(SKID_FILE_FUNCTIONS_ONLY | SKID_FILE_NO_DEMANGLE))
		return skid_error_new("the flags %#x include one that libskid " SKID_VERSION " lacks", settings.flags);
	SKID_AUTO(skid_file) struct skid_file *file = calloc(1, sizeof(*file));
	if (!file)
		return skid_error_nomem();
	file->flags = settings.flags;

	const char *texts[] = { path, settings.symfs, settings.filter };
	for (size_t i = 0; i < SKID_COUNT(texts); i++) {
		if (texts[i] && !(texts[i] = skid_arena_strdup(&file->arena, texts[i])))
			return skid_error_nomem();
	}
	const struct skid_input_options input = {
		.path = texts[0], .symfs = texts[1], .selection.filter = texts[2], .threads = settings.threads
	};
	SKID_TRY(skid_input_open(&input, &file->input));
	if (!(file->workers = calloc(file->input->threads, sizeof(*file->workers))))
		return skid_error_nomem();
	*out = SKID_TAKE(file);
	return NULL;
}

static const char *function_name(const struct skid_file *file, struct worker *worker, const char *linkage_name)
{
	if (!linkage_name || (file->flags & SKID_FILE_NO_DEMANGLE))
		return linkage_name;
	return skid_demangle_once(&worker->names, &worker->arena, linkage_name, SKID_NAME_FULL);
}

static SKID_COLD const struct place *add_place(const struct skid_file *file, struct worker *worker,
					       const struct skid_frame *frame, uint64_t key, uint64_t start)
{
	struct skid_symbolizer *symbolizer = file->input->symbolizer;
	struct skid_binary *binary = frame->binary;
	const struct skid_symbol *symbol = binary ? skid_symbolizer_function(symbolizer, binary, frame->offset) : NULL;
	struct skid_source_frame sources[SKID_MAX_INLINE_DEPTH];
	sources[0] = (struct skid_source_frame){ 0 };
	size_t count = binary && !(file->flags & SKID_FILE_FUNCTIONS_ONLY)
			       ? skid_symbolizer_source(symbolizer, binary, frame->offset, sources)
			       : 0;
	count = SKID_MAX(count, 1);
	sources[count - 1].linkage_name = symbol ? symbol->linkage_name : NULL;

	struct place *place = skid_arena_alloc(&worker->arena, sizeof(*place) + count * sizeof(*place->frames));
	struct skid_map_entry *entry = place ? skid_map_insert(&worker->places, key, start) : NULL;
	if (!entry)
		return NULL;
	place->count = count;
	for (size_t i = 0; i < count; i++)
		place->frames[i] = (struct skid_file_frame){
			.function = function_name(file, worker, sources[i].linkage_name),
			.binary = binary ? binary->long_name : NULL,
			.source = sources[i].file,
			.offset = worker->spans ? 0 : frame->offset,
			.line = sources[i].line,
			.inlined = i + 1 < count,
			.kernel = frame->cpumode == PERF_RECORD_MISC_KERNEL,
		};
	return entry->pointer = place;
}

/* Appends the addresses of the stack's frames, and gives their number. */
static size_t queue_frames(const struct skid_file *file, struct worker *worker, struct skid_stack stack,
			   struct skid_buf *out)
{
	size_t before = out->size;
	for (const struct skid_frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
		uint64_t key = (uint64_t)frame->cpumode << 32 | (frame->binary ? frame->binary->id : 0);
		uint64_t start = !worker->spans	 ? frame->offset
				 : frame->binary ? skid_span_start(worker->spans, frame->binary, frame->offset)
						 : 0;
		const struct place *place =
			skid_map_get(&worker->places, key, start) ?: add_place(file, worker, frame, key, start);
		out->failed |= !place;
		/* Where there can be only one, reading the count would cost a cache miss for nothing. */
		size_t count = !place ? 0 : worker->spans ? 1 : place->count;
		for (size_t i = 0; i < count; i++)
			skid_buf_add(out, &(const void *){ &place->frames[i] }, sizeof(void *));
	}
	return (out->size - before) / sizeof(void *);
}

static SKID_COLD bool prepare_worker(const struct skid_file *file, struct worker *worker)
{
	if (file->flags & SKID_FILE_FUNCTIONS_ONLY && !worker->spans) {
		if (!(worker->spans = calloc(1, sizeof(*worker->spans))))
			return false;
		worker->spans->symbolizer = file->input->symbolizer;
	}
	return (worker->resolver = skid_resolver_new(file->input->header));
}

static struct skid_error *queue_sample(void *context, unsigned index, const struct skid_hit *hit, struct skid_buf *out)
{
	const struct skid_file *file = context;
	struct worker *worker = &file->workers[index];
	if (!worker->resolver && !prepare_worker(file, worker))
		return skid_error_nomem();
	struct skid_stack stack = skid_resolve_stack(worker->resolver, hit, SIZE_MAX);
	struct skid_frame ip;
	if (!stack.count) {
		ip = skid_resolve_ip(worker->resolver, hit);
		stack.frames = &ip;
		stack.count = 1;
	}

	size_t start = out->size;
	if (!skid_buf_reserve(out, sizeof(struct skid_file_sample)))
		return skid_error_nomem();
	out->size += sizeof(struct skid_file_sample);
	size_t frame_count = queue_frames(file, worker, stack, out);
	if (out->failed)
		return skid_error_nomem();
	*(struct skid_file_sample *)(out->data + start) = (struct skid_file_sample){
		.event = hit->event->name,
		.comm = hit->task->comm,
		.frame_count = frame_count,
		.time = hit->sample.time,
		.period = hit->sample.period,
		.ip = hit->sample.ip,
		.addr = hit->sample.addr,
		.pid = (int32_t)hit->sample.pid,
		.tid = (int32_t)hit->sample.tid,
		.cpu = (int32_t)hit->sample.cpu,
		.truncated = stack.end != SKID_STACK_COMPLETE,
	};
	return NULL;
}

static struct skid_error *visit_batch(void *context, struct skid_buf *batch)
{
	struct skid_file *file = context;
	for (size_t at = 0; at < batch->size && !file->stopped;) {
		struct skid_file_sample *sample = (void *)(batch->data + at);
		sample->frames = (void *)(sample + 1);
		at += sizeof(*sample) + sample->frame_count * sizeof(void *);
		file->stopped = !file->visit(file->context, sample);
	}
	return file->stopped ? skid_error_new("the caller has seen enough") : NULL;
}

struct skid_error *skid_file_each_sample(struct skid_file *file,
					 bool (*visit)(void *context, const struct skid_file_sample *sample),
					 void *context)
{
	if (!visit)
		return skid_check_given(NULL, "a function");
	if (file->visit)
		return skid_error_hint(skid_error_new("this handle has been read already"), "open the file again");
	file->visit = visit;
	file->context = context;
	const struct skid_consumer consumer = { file, .ordered = true, .sample = queue_sample, .emit = visit_batch };
	SKID_AUTO(skid_error) struct skid_error *err = skid_input_run(file->input, &consumer);
	skid_input_notes(file->input, &file->notes);
	return file->stopped ? NULL : SKID_TAKE(err);
}

const struct skid_error *skid_file_notes(const struct skid_file *file)
{
	return file->notes.first;
}

void skid_file_free(struct skid_file *file)
{
	if (!file)
		return;
	for (unsigned i = 0; file->workers && i < file->input->threads; i++) {
		skid_resolver_free(file->workers[i].resolver);
		if (file->workers[i].spans)
			skid_spans_cleanup(file->workers[i].spans);
		free(file->workers[i].spans);
		skid_map_cleanup(&file->workers[i].places);
		skid_map_cleanup(&file->workers[i].names);
		skid_arena_cleanup(&file->workers[i].arena);
	}
	free(file->workers);
	skid_input_free(file->input);
	skid_notes_cleanup(&file->notes);
	skid_arena_cleanup(&file->arena);
	free(file);
}
