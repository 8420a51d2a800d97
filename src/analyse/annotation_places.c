/* annotation_places.c: ties an annotation's instructions to lines of source, and adds up the samples of each line. */
#include <sys/stat.h>

#include "analyse/annotation.h"
#include "base/workers.h"

struct placing {
	struct skid_annotation *annotation;
	struct skid_annotator *annotator;
	time_t built; /* When the binary was written, or 0. */
	struct skid_map places; /* By the ids of function and file, then by line and whether it is inlined. */
	uint64_t alike_until; /* Instructions before this address have the places of the one before. */
	const char *unread, *newer; /* The first such files among those of the function itself. */
};

static const struct skid_source_file *open_source(struct skid_annotator *annotator, const char *path)
{
	SKID_LOCKED(&annotator->shared->sources_lock);
	const struct skid_annotation_options *options = annotator->options;
	const char *root = options->source_prefix ?: skid_binaries_options(annotator->spots->input->binaries)->symfs;
	const char *rest = path + strspn(path, "/");
	for (unsigned i = 0; i < options->prefix_strip && strchr(rest, '/'); i++)
		rest = strchr(rest, '/') + 1;
	if (root || options->prefix_strip) {
		SKID_AUTO(skid_buf) struct skid_buf moved = { 0 };
		skid_buf_printf(&moved, "%s/%s", root ?: ".", rest);
		const struct skid_source_file *file =
			skid_source_file(&annotator->shared->sources, skid_buf_string(&moved));
		if (file && file->lines.count)
			return file;
	}
	return skid_source_file(&annotator->shared->sources, path);
}

static const struct skid_source_file *source_at(struct skid_annotator *annotator, const char *path)
{
	struct skid_map_entry *entry = path ? skid_map_insert(&annotator->sources, (uintptr_t)path, 0) : NULL;
	if (entry && !entry->pointer)
		entry->pointer = (void *)open_source(annotator, path);
	return entry ? entry->pointer : NULL;
}

static struct skid_annotation_place *new_place(struct placing *placing, const struct skid_source_frame *frame,
					       bool inlined)
{
	struct skid_annotation *annotation = placing->annotation;
	const struct skid_source_file *file = source_at(placing->annotator, frame->file);
	struct skid_annotation_place place = {
		.function =
			frame->linkage_name ? skid_annotator_short_name(placing->annotator, frame->linkage_name) : NULL,
		.file = frame->file,
		.line = frame->line,
		.text = skid_source_line(file, frame->line),
		.inlined = inlined,
		.tallies = skid_arena_alloc(&annotation->arena, annotation->events.count * sizeof(*place.tallies)),
	};
	if (!inlined && file && !file->lines.count)
		placing->unread = placing->unread ?: frame->file;
	if (!inlined && file && placing->built && file->modified > placing->built)
		placing->newer = placing->newer ?: frame->file;
	return place.tallies ? skid_arena_copy(&annotation->arena, &place, sizeof(place)) : NULL;
}

static uint64_t id_of(struct skid_annotator *annotator, const char *text)
{
	struct skid_map_entry *entry = skid_map_insert(&annotator->string_ids, (uintptr_t)text, 0);
	if (entry && !entry->number)
		entry->number = 1ULL + skid_intern_add(&annotator->strings, text ?: "", text ? strlen(text) : 0);
	return entry ? entry->number - 1 : SKID_NO_ID;
}

static struct skid_annotation_place *place_of(struct placing *placing, const struct skid_source_frame *frame,
					      bool inlined)
{
	uint64_t function = id_of(placing->annotator, frame->linkage_name),
		 file = id_of(placing->annotator, frame->file);
	struct skid_map_entry *entry =
		skid_map_insert(&placing->places, function << 32 | file, (uint64_t)frame->line << 1 | inlined);
	if (!entry || function == SKID_NO_ID || file == SKID_NO_ID)
		return NULL;
	return entry->pointer = entry->pointer ?: new_place(placing, frame, inlined);
}

static bool charge(struct skid_annotation *annotation, struct skid_annotation_place *place,
		   const struct skid_event_share *tallies)
{
	if (!skid_annotation_is_sampled(annotation, place->tallies) && !SKID_VEC_PUSH(&annotation->hot_places, place))
		return false;
	for (size_t i = 0; i < annotation->events.count; i++) {
		if (!skid_tally_add(&place->tallies[i], &tallies[i], &annotation->arena))
			return false;
	}
	place->percent = skid_annotation_heat(annotation, place->tallies);
	return true;
}

static bool find_places(struct placing *placing, struct skid_annotation_row *row)
{
	struct skid_annotation *annotation = placing->annotation;
	uint64_t offset = annotation->function->symbol->start + (row->code->address - annotation->rows->code->address);
	struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
	uint64_t alike;
	row->depth = skid_symbolizer_source_span(placing->annotator->spots->input->symbolizer,
						 annotation->function->binary, offset, frames, &alike);
	placing->alike_until = row->code->address + alike;
	if (row->depth == 1 && !frames->file)
		row->depth = 0;
	if (row->depth && !(row->places = skid_arena_alloc(&annotation->arena, row->depth * sizeof(*row->places))))
		return false;
	for (size_t i = 0; i < row->depth; i++) {
		if (!(row->places[i] = place_of(placing, &frames[i], i + 1 < row->depth)))
			return false;
	}
	return true;
}

/* Its samples count for the innermost line, and for that of the function itself. */
static bool place_row(struct placing *placing, struct skid_annotation_row *row)
{
	struct skid_annotation *annotation = placing->annotation;
	if (row->code->address < placing->alike_until) {
		row->depth = row[-1].depth;
		row->places = row[-1].places;
	} else if (!find_places(placing, row)) {
		return false;
	}
	if (!row->depth || !skid_annotation_is_sampled(annotation, row->tallies))
		return true;
	return charge(annotation, row->places[0], row->tallies) &&
	       (row->depth == 1 || charge(annotation, row->places[row->depth - 1], row->tallies));
}

static int compare_places(const void *left, const void *right)
{
	const struct skid_annotation_place *a = *(void *const *)left, *b = *(void *const *)right;
	return SKID_COMPARE(b->percent, a->percent)
		       ?: strcmp(a->file ?: "", b->file ?: "")
		       ?: SKID_COMPARE(a->line, b->line) ?: strcmp(a->function ?: "", b->function ?: "");
}

static void add_notes(const struct placing *placing)
{
	struct skid_notes *notes = placing->annotator->notes;
	const char *binary = placing->annotation->function->binary->name;
	if (!placing->places.count)
		skid_notes_add(notes,
			       skid_error_hint(skid_error_new("there are no source lines for code in %s", binary),
					       "compile with -g, install the debug package, or set DEBUGINFOD_URLS"));
	if (placing->unread)
		skid_notes_add(notes,
			       skid_error_hint(skid_error_new("cannot read the source file '%s'", placing->unread),
					       "if it has moved, use --prefix DIR and --prefix-strip N"));
	if (placing->newer)
		skid_notes_add(notes,
			       skid_error_cause(skid_error_new("the text shown from '%s' may not be what was compiled",
							       placing->newer),
						"it is newer than %s", binary));
}

static void placing_cleanup(struct placing *placing)
{
	skid_map_cleanup(&placing->places);
}

bool skid_annotation_add_places(struct skid_annotation *annotation, struct skid_annotator *annotator,
				const struct skid_elf *elf)
{
	struct stat status;
	SKID_AUTO(placing)
	struct placing placing = { annotation, annotator,
				   .built = !elf || stat(skid_elf_path(elf), &status) ? 0 : status.st_mtime };
	for (size_t i = 0; i < annotation->row_count; i++) {
		if (!place_row(&placing, &annotation->rows[i]))
			return false;
	}
	SKID_VEC_SORT(&annotation->hot_places, compare_places);
	add_notes(&placing);
	return true;
}
