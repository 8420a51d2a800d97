#include "analyse/annotation.h"

#include <elf.h>

#include "base/workers.h"

enum {
	MAX_EMPTY_COLUMNS = 8 /* With more events than this, those that missed the function are left out. */
};

static struct skid_error *explain_missing_code(const struct skid_hot_function *function, const struct skid_elf *elf)
{
	static const char find_the_build[] =
		"put the build that ran under a folder, at the same path, and use --symfs FOLDER";
	static const char use_report[] = "'skid report --sort sym,srcline' gives what the recording itself holds";
	static const char *const faults[] = {
		[SKID_BINARY_SOUND] = "was changed or replaced after it ran",
		[SKID_BINARY_MISSING] = "is not on this machine",
		[SKID_BINARY_UNREADABLE] = "may not be read by this user",
		[SKID_BINARY_NOT_ELF] = "is not in ELF format",
		[SKID_BINARY_OTHER_BUILD] = "is another build than the one that ran",
		[SKID_BINARY_CHANGED] = "was changed or replaced after it ran",
		[SKID_BINARY_UNVERIFIABLE] = "has no build id that would show it to be the one that ran",
	};
	struct skid_binary *binary = function->binary;
	enum skid_binary_kind kind = binary->identity.kind;
	struct skid_error *err = skid_error_new("its code is not at hand");
	if (kind == SKID_BINARY_ANONYMOUS || kind == SKID_BINARY_KSYMBOL)
		return skid_error_hint(skid_error_cause(err, "it was made at run time"), use_report);
	if (kind == SKID_BINARY_KERNEL || kind == SKID_BINARY_MODULE)
		return skid_error_hint(
			skid_error_cause(
				err,
				"no file of the recorded kernel's build holds it, and /proc/kcore does not give it"),
			"install the kernel's debug package, use --vmlinux, or annotate as root while that build runs");
	enum skid_binary_fault fault = skid_binary_fault(binary);
	if (elf && !fault)
		return skid_error_hint(skid_error_cause(err, "neither symbols nor unwind tables bound it in the file"),
				       "install the debug package, or link without -s and do not strip");
	return skid_error_hint(skid_error_cause(err, "'%s' %s", binary->long_name, faults[fault]), find_the_build);
}

/* With no file, its addresses are those that were recorded. */
static void copy_running_code(struct skid_annotation *annotation, struct skid_symbolizer *symbolizer,
			      struct skid_elf_region *region, uint16_t *machine)
{
	const struct skid_symbol *symbol = annotation->function->symbol;
	uint64_t size = symbol->end - symbol->start;
	uint8_t *bytes = size <= SKID_MAX_FUNCTION_SIZE ? skid_arena_alloc(&annotation->arena, size) : NULL;
	if (bytes &&
	    skid_symbolizer_running_code(symbolizer, annotation->function->binary, symbol->start, bytes, size, machine))
		*region = (struct skid_elf_region){ { bytes, size }, symbol->start };
}

static struct skid_error *read_code(struct skid_annotation *annotation, struct skid_annotator *annotator,
				    const struct skid_elf **elf)
{
	const struct skid_hot_function *function = annotation->function;
	const struct skid_symbol *symbol = function->symbol;
	struct skid_image_code image = skid_symbolizer_code(annotator->spots->input->symbolizer, function->binary,
							    symbol ? symbol->start : skid_spot_offset(function->spots));
	*elf = image.elf;
	uint16_t machine = image.elf ? skid_elf_machine(image.elf) : 0;
	if (symbol && !image.elf)
		copy_running_code(annotation, annotator->spots->input->symbolizer, &image.region, &machine);
	if (!symbol || !image.region.bytes.size || symbol->end <= symbol->start)
		return explain_missing_code(function, image.elf);
	image.region.bytes.size = SKID_MIN(image.region.bytes.size, symbol->end - symbol->start);
	if (image.region.bytes.size > SKID_MAX_FUNCTION_SIZE)
		return skid_error_new("its %zu bytes are above the limit of %d", image.region.bytes.size,
				      SKID_MAX_FUNCTION_SIZE);
	annotator->code_reader.options = &annotator->options->code;
	SKID_TRY(skid_code_read(&annotation->code, machine, image.region, &annotator->code_reader, annotator->notes));
	bool changed = function->binary->identity.kind == SKID_BINARY_FILE && skid_binary_fault(function->binary);
	return changed ? explain_missing_code(function, image.elf) : NULL;
}

/* Sets each event's column in @column_of. */
static bool add_events(struct skid_annotation *annotation, const struct skid_spots *spots, size_t *column_of)
{
	for (const struct skid_spot *spot = annotation->function->spots; spot; spot = spot->next)
		column_of[skid_spot_event(spot)] = 1;
	for (size_t i = 0; i < spots->events.count; i++) {
		struct skid_annotation_event event = { spots->input->header->events.items[i],
						       .whole = &spots->events.items[i] };
		bool is_shown =
			column_of[i] || (event.whole->weight.samples && spots->events.count <= MAX_EMPTY_COLUMNS);
		column_of[i] = annotation->events.count;
		if (is_shown && !SKID_VEC_PUSH(&annotation->events, event))
			return false;
	}
	return true;
}

static bool add_rows(struct skid_annotation *annotation, const struct skid_spots *spots)
{
	const struct skid_hot_function *function = annotation->function;
	SKID_AUTO(skid_heap) size_t *column_of = calloc(spots->events.count, sizeof(*column_of));
	annotation->rows = calloc(annotation->code.lines.count, sizeof(*annotation->rows));
	if (!column_of || !annotation->rows || !add_events(annotation, spots, column_of))
		return false;
	uint64_t bias = annotation->code.lines.items[0].address - function->symbol->start;
	SKID_VEC_EACH(line, &annotation->code.lines) {
		struct skid_annotation_row *row = &annotation->rows[annotation->row_count++];
		row->code = line;
		row->site = skid_spots_site(spots, function->binary, line->address - bias);
		annotation->has_branches |=
			row->site.taken || row->site.fell_through || row->site.judged || row->site.timed;
		if (!(row->tallies =
			      skid_arena_alloc(&annotation->arena, annotation->events.count * sizeof(*row->tallies))))
			return false;
	}
	for (const struct skid_spot *spot = function->spots; spot; spot = spot->next) {
		size_t row = skid_code_line_at(&annotation->code, skid_spot_offset(spot) + bias);
		size_t column = column_of[skid_spot_event(spot)];
		if (!skid_tally_add_spot(&annotation->events.items[column].here, spot, &annotation->arena) ||
		    (row < annotation->row_count &&
		     !skid_tally_add_spot(&annotation->rows[row].tallies[column], spot, &annotation->arena)))
			return false;
	}
	return true;
}

/* Gives what is kept for @linkage_name, which is @short_name if that is the first. */
static const char *keep_name(struct skid_annotation_texts *texts, const char *linkage_name, const char *short_name)
{
	SKID_LOCKED(&texts->names_lock);
	uint32_t id = skid_intern_add(&texts->names, linkage_name, strlen(linkage_name));
	struct skid_map_entry *entry = id == SKID_NO_ID ? NULL : skid_map_insert(&texts->short_names, id, 0);
	if (entry && !entry->pointer && short_name)
		entry->pointer = (void *)skid_intern_string(&texts->names, short_name);
	return entry ? entry->pointer : NULL;
}

static const char *shared_short_name(struct skid_annotator *annotator, const char *linkage_name)
{
	const char *known = keep_name(annotator->shared, linkage_name, NULL);
	if (known)
		return known;
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_demangle(&name, linkage_name, annotator->options->raw_names ? SKID_NAME_RAW : SKID_NAME_SHORT);
	return keep_name(annotator->shared, linkage_name, skid_buf_string(&name));
}

const char *skid_annotator_short_name(struct skid_annotator *annotator, const char *linkage_name)
{
	struct skid_map_entry *entry = skid_map_insert(&annotator->short_names, (uintptr_t)linkage_name, 0);
	if (entry && !entry->pointer)
		entry->pointer = (void *)shared_short_name(annotator, linkage_name);
	return entry ? entry->pointer : NULL;
}

/* In a module, the file holds only placeholders for targets outside the function. */
static bool add_targets(struct skid_annotation *annotation, struct skid_annotator *annotator,
			const struct skid_elf *elf)
{
	const struct skid_hot_function *function = annotation->function;
	uint64_t bias = annotation->rows->code->address - function->symbol->start;
	for (struct skid_annotation_row *row = annotation->rows; row < annotation->rows + annotation->row_count;
	     row++) {
		const struct skid_code_line *code = row->code;
		row->target_row = SIZE_MAX;
		size_t inside = code->has_target ? skid_code_line_at(&annotation->code, code->target) : 0;
		bool is_placeholder =
			elf && skid_elf_type(elf) == ET_REL &&
			(inside == annotation->row_count || code->target - code->address <= code->bytes.size);
		if (!code->has_target || is_placeholder)
			continue;
		if (inside < annotation->row_count && code->flow != SKID_FLOW_CALL) {
			row->target_row = inside;
			annotation->rows[inside].is_target = true;
			continue;
		}
		uint64_t offset = code->target - bias;
		if (function->binary->identity.kind == SKID_BINARY_FILE &&
		    !skid_elf_offset_of(elf, code->target, &offset))
			continue;
		const struct skid_symbol *symbol =
			skid_symbolizer_function(annotator->spots->input->symbolizer, function->binary, offset);
		if (!symbol || !symbol->linkage_name)
			continue;
		row->target_offset = offset - symbol->start;
		if (!(row->target_name = skid_annotator_short_name(annotator, symbol->linkage_name)))
			return false;
	}
	return true;
}

static const char *name_in(struct skid_annotation *annotation, const struct skid_annotator *annotator,
			   enum skid_name_style style)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	skid_hot_function_name(&name, annotation->function, annotator->options->raw_names ? SKID_NAME_RAW : style);
	return name.failed ? NULL : skid_arena_strdup(&annotation->arena, skid_buf_string(&name));
}

struct skid_error *skid_annotation_build(struct skid_annotation *annotation, struct skid_annotator *annotator,
					 const struct skid_hot_function *function)
{
	annotation->function = function;
	annotation->name = name_in(annotation, annotator, SKID_NAME_SHORT);
	annotation->full_name = name_in(annotation, annotator, SKID_NAME_FULL);
	if (!annotation->name || !annotation->full_name)
		return skid_error_nomem();
	const struct skid_elf *elf;
	struct skid_error *err = read_code(annotation, annotator, &elf);
	if (err)
		return skid_error_wrap(err, "cannot annotate %s (%.2f%%)", annotation->name, function->percent);
	bool built = add_rows(annotation, annotator->spots) && add_targets(annotation, annotator, elf) &&
		     skid_annotation_add_arrows(annotation) &&
		     (annotator->options->without_source || skid_annotation_add_places(annotation, annotator, elf));
	return built ? NULL : skid_error_nomem();
}

double skid_annotation_heat(const struct skid_annotation *annotation, const struct skid_event_share *tallies)
{
	double heat = 0;
	for (size_t i = 0; i < annotation->events.count; i++)
		heat = SKID_MAX(heat, skid_annotation_percent(annotation, tallies, i));
	return heat;
}

bool skid_annotation_is_sampled(const struct skid_annotation *annotation, const struct skid_event_share *tallies)
{
	for (size_t i = 0; i < annotation->events.count; i++) {
		if (tallies[i].weight.samples)
			return true;
	}
	return false;
}

void skid_annotation_cleanup(struct skid_annotation *annotation)
{
	SKID_VEC_FREE(&annotation->events);
	skid_code_cleanup(&annotation->code);
	free(annotation->rows);
	SKID_VEC_FREE(&annotation->hot_places);
	skid_arena_cleanup(&annotation->arena);
}

void skid_annotator_cleanup(struct skid_annotator *annotator)
{
	skid_code_reader_cleanup(&annotator->code_reader);
	skid_map_cleanup(&annotator->short_names);
	skid_map_cleanup(&annotator->sources);
	skid_intern_cleanup(&annotator->strings);
	skid_map_cleanup(&annotator->string_ids);
}

void skid_annotation_texts_cleanup(struct skid_annotation_texts *texts)
{
	skid_source_files_cleanup(&texts->sources);
	skid_intern_cleanup(&texts->names);
	skid_map_cleanup(&texts->short_names);
}
