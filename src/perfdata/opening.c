#include "perfdata/opening.h"

#include <errno.h>
#include <inttypes.h>

#include "perfdata/features.h"

enum {
	FEATURELESS_HEADER_SIZE = offsetof(struct skid_file_header, features),
	LARGEST_HEADER_SIZE = 4096,
};

struct opening {
	int fd;
	uint64_t file_size;
	struct skid_findings *findings;
	struct skid_header *header;
};

static const struct {
	const char *start, *what, *hint;
} other_formats[] = {
	{ "\x1f\x8b", "compressed with gzip", "pipe it through 'gzip -dc' and use '-i -'" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it through 'zstd -dc' and use '-i -'" },
	{ "\xfd\x37zXZ", "compressed with xz", "pipe it through 'xz -dc' and use '-i -'" },
	{ "BZh", "compressed with bzip2", "pipe it through 'bzip2 -dc' and use '-i -'" },
	{ "PK\3\4", "a zip archive", "unpack it first" },
	{ "\177ELF", "a program", "profile it with 'skid record'" },
	{ "version https://", "a Git LFS pointer", "fetch the real file with 'git lfs pull'" },
	{ "\x17\x08\x44tracing", "a trace-cmd recording", "read it with 'trace-cmd report'" },
};

void skid_findings_defer(struct skid_findings *findings, struct skid_error *err)
{
	if (findings->damage)
		skid_error_free(err);
	else
		findings->damage = err;
}

struct skid_error *skid_findings_charge(struct skid_findings *findings, uint64_t size, uint64_t offset)
{
	if (size > SKID_MAX_HEADER_BYTES - findings->header_bytes)
		return skid_error_damaged(offset, "its events and features take more than %d MB",
					  SKID_MAX_HEADER_BYTES >> 20);
	findings->header_bytes += size;
	return NULL;
}

struct skid_error *skid_findings_add_event(struct skid_findings *findings, struct skid_cursor *in, uint64_t attr_size,
					   uint64_t offset, struct skid_recorded_event **out)
{
	struct skid_attr attr = skid_attr_read(in, attr_size);
	if (in->failed || attr_size < PERF_ATTR_SIZE_VER0)
		return skid_error_damaged(offset, "an event's attr cannot be %" PRIu64 " bytes long", attr_size);
	if (findings->header.events.count == SKID_MAX_RECORDED_EVENTS)
		return skid_error_damaged(offset, "it has more than %d events", SKID_MAX_RECORDED_EVENTS);
	*out = skid_header_add_event(&findings->header, &attr, NULL);
	return *out ? NULL : skid_error_nomem();
}

static struct skid_error *explain_other_format(const uint8_t *start, size_t size)
{
	struct skid_error *err = skid_error_new("it is not a perf.data file");
	for (size_t i = 0; i < SKID_COUNT(other_formats); i++) {
		size_t length = strlen(other_formats[i].start);
		if (size >= length && !memcmp(start, other_formats[i].start, length))
			return skid_error_hint(skid_error_cause(err, "it is %s", other_formats[i].what), "%s",
					       other_formats[i].hint);
	}
	return skid_error_cause(err, "it does not start with 'PERFILE2'");
}

struct skid_error *skid_recognise(const uint8_t *start, size_t size, struct skid_header *header)
{
	if (!size)
		return skid_error_new("it is empty");
	struct skid_cursor in = skid_cursor_over(start, size);
	uint64_t magic = skid_cursor_u64(&in), header_size = skid_cursor_u64(&in);
	if (size >= sizeof(magic) && !memcmp(start, SKID_OLD_FILE_MAGIC, sizeof(magic)))
		header->swapped = header_size > UINT32_MAX;
	else if (magic == SKID_FILE_MAGIC || magic == __builtin_bswap64(SKID_FILE_MAGIC))
		header->swapped = magic != SKID_FILE_MAGIC;
	else
		return explain_other_format(start, size);
	if (in.failed)
		return skid_error_new("it is cut short inside its header, after %zu bytes", size);

	header_size = header->swapped ? __builtin_bswap64(header_size) : header_size;
	header->is_pipe = header_size == SKID_PIPE_HEADER_SIZE;
	if (!header->is_pipe && (header_size < FEATURELESS_HEADER_SIZE || header_size > LARGEST_HEADER_SIZE))
		return skid_error_damaged(sizeof(magic), "a header cannot be %" PRIu64 " bytes long", header_size);
	return NULL;
}

static bool is_inside(const struct opening *opening, struct skid_file_section section)
{
	return section.offset <= opening->file_size && section.size <= opening->file_size - section.offset;
}

/* Copies a section into the header's arena. */
static struct skid_error *load(struct opening *opening, struct skid_file_section section, const char *what,
			       struct skid_cursor *out)
{
	*out = skid_cursor_over(NULL, 0);
	if (section.size && !is_inside(opening, section))
		return skid_error_cause(skid_error_new("it is cut short or damaged before its first record"),
					"its %s should take %" PRIu64 " bytes at offset %" PRIu64
					", but the file has only %" PRIu64,
					what, section.size, section.offset, opening->file_size);
	SKID_TRY(skid_findings_charge(opening->findings, section.size, section.offset));
	uint8_t *bytes = skid_arena_alloc(&opening->header->arena, section.size);
	if (!bytes)
		return skid_error_nomem();
	for (size_t done = 0; done < section.size;) {
		ssize_t got = pread(opening->fd, bytes + done, section.size - done, (off_t)(section.offset + done));
		if (got <= 0)
			return skid_error_os(got ? errno : EIO, "cannot read its %s", what);
		done += got;
	}
	*out = skid_cursor_over(bytes, section.size);
	out->swap = opening->header->swapped;
	return NULL;
}

static struct skid_file_section read_section(struct skid_cursor *in)
{
	struct skid_file_section section = { .offset = skid_cursor_u64(in) };
	section.size = skid_cursor_u64(in);
	return section;
}

/* The bitmap is an array of longs, so a 32-bit big-endian machine orders it differently. All set a low bit. */
static void read_feature_bits(struct skid_cursor *in, uint64_t *words)
{
	for (size_t i = 0; i < SKID_FEATURE_LIMIT / 64; i++)
		words[i] = skid_cursor_u64(in);
	const uint64_t usual = 1 << SKID_FEATURE_HOSTNAME | 1 << SKID_FEATURE_BUILD_ID | 1 << SKID_FEATURE_EVENT_DESC;
	if (in->swap && !(words[0] & 1 << SKID_FEATURE_HOSTNAME) && (words[0] >> 32 & usual) &&
	    (!(words[0] & usual) || words[0] >> 32 & 1 << SKID_FEATURE_HOSTNAME))
		for (size_t i = 0; i < SKID_FEATURE_LIMIT / 64; i++)
			words[i] = words[i] >> 32 | words[i] << 32;
}

static struct skid_error *read_fixed_header(struct opening *opening, struct skid_file_header *out)
{
	struct skid_cursor in;
	uint64_t size = opening->file_size < sizeof(*out) ? FEATURELESS_HEADER_SIZE : sizeof(*out);
	SKID_TRY(load(opening, (struct skid_file_section){ 0, size }, "header", &in));
	out->magic = skid_cursor_u64(&in);
	out->size = skid_cursor_u64(&in);
	out->attr_size = skid_cursor_u64(&in);
	out->attrs = read_section(&in);
	out->data = read_section(&in);
	out->event_types = read_section(&in);
	if (out->size >= sizeof(*out))
		read_feature_bits(&in, out->features);
	return NULL;
}

static struct skid_error *read_events(struct opening *opening, const struct skid_file_header *file)
{
	if (file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct skid_file_section) ||
	    file->attr_size > file->attrs.size)
		return skid_error_damaged(offsetof(struct skid_file_header, attr_size),
					  "%" PRIu64 " bytes of events cannot have %" PRIu64 " bytes each",
					  file->attrs.size, file->attr_size);
	struct skid_cursor attrs;
	SKID_TRY(load(opening, file->attrs, "events", &attrs));
	while (skid_cursor_left(&attrs) >= file->attr_size) {
		uint64_t offset = file->attrs.offset + file->attrs.size - skid_cursor_left(&attrs);
		struct skid_recorded_event *event = NULL;
		struct skid_cursor ids;
		SKID_TRY(skid_findings_add_event(opening->findings, &attrs,
						 file->attr_size - sizeof(struct skid_file_section), offset, &event));
		SKID_TRY(load(opening, read_section(&attrs), "event ids", &ids));
		SKID_TRY(skid_ids_read(opening->header, event, &ids));
	}
	return NULL;
}

static void store_feature(struct opening *opening, unsigned feature, struct skid_cursor bytes, uint64_t offset)
{
	opening->header->features[feature] = (struct skid_bytes){ bytes.at, skid_cursor_left(&bytes) };
	opening->findings->feature_offsets[feature] = offset;
}

/* Stores the early features that skid keeps before the records. Sets *@out's magic only if they are there. */
static struct skid_error *read_rescue_copy(struct opening *opening, const struct skid_file_header *file,
					   struct skid_rescue_header *out)
{
	struct skid_rescue_header rescue;
	if (pread(opening->fd, &rescue, sizeof(rescue), (off_t)file->size) != sizeof(rescue) ||
	    rescue.magic != SKID_RESCUE_MAGIC)
		return NULL;
	*out = rescue;
	struct skid_file_section section = { file->size + sizeof(rescue), rescue.size };
	struct skid_cursor entries;
	SKID_TRY(load(opening, section, "early features", &entries));
	while (skid_cursor_left(&entries)) {
		uint64_t offset = section.offset + section.size - skid_cursor_left(&entries);
		uint64_t feature = skid_cursor_u64(&entries), size = skid_cursor_u64(&entries);
		struct skid_cursor bytes = skid_cursor_split(&entries, size);
		skid_cursor_take(&entries, -size % 8);
		if (entries.failed || feature >= SKID_FEATURE_LIMIT)
			return skid_error_damaged(offset, "an early feature has a bad number or size");
		store_feature(opening, (unsigned)feature, bytes, offset);
	}
	return NULL;
}

/* Gives in *@missing how many features lie past the end of the file. */
static struct skid_error *read_features(struct opening *opening, const struct skid_file_header *file, unsigned *missing)
{
	struct skid_file_section slot = { file->data.offset + file->data.size, sizeof(slot) };
	for (unsigned feature = 0; feature < SKID_FEATURE_LIMIT; feature++) {
		if (!(file->features[feature / 64] >> feature % 64 & 1))
			continue;
		struct skid_cursor in;
		struct skid_file_section section = slot;
		if (is_inside(opening, slot)) {
			SKID_TRY(load(opening, slot, "table of features", &in));
			section = read_section(&in);
		}
		/* No cut explains a section this far out, or one that overlaps the header. */
		if (section.size > SKID_MAX_HEADER_BYTES || (section.size && section.offset < file->size) ||
		    section.offset > slot.offset + SKID_MAX_HEADER_BYTES)
			return skid_error_damaged(slot.offset,
						  "feature %u cannot take %" PRIu64 " bytes at offset %" PRIu64,
						  feature, section.size, section.offset);
		if (!is_inside(opening, section)) {
			++*missing;
		} else {
			SKID_TRY(load(opening, section, "features", &in));
			store_feature(opening, feature, in, section.offset);
		}
		slot.offset += sizeof(slot);
	}
	return NULL;
}

static void note_cut(struct opening *opening, struct skid_error *note)
{
	skid_notes_add(&opening->findings->notes,
		       skid_error_hint(note, "'skid convert' makes a whole file of what it holds"));
}

/* perf writes the size of the records only when it finishes. A directory's first file may really have none. */
static bool lacks_size(const struct opening *opening, const struct skid_file_header *file)
{
	struct skid_file_section first;
	return !file->data.size &&
	       (pread(opening->fd, &first, sizeof(first), (off_t)file->data.offset) != sizeof(first) ||
		(opening->header->swapped ? __builtin_bswap64(first.offset) : first.offset) > opening->file_size);
}

struct skid_error *skid_file_header_read(int fd, uint64_t file_size, struct skid_findings *findings,
					 struct skid_file_extent *extent)
{
	struct opening opening = { fd, file_size, findings, &findings->header };
	struct skid_file_header file = { 0 };
	struct skid_rescue_header rescue = { 0 };
	SKID_TRY(read_fixed_header(&opening, &file));
	SKID_TRY(read_events(&opening, &file));
	skid_findings_defer(findings, read_rescue_copy(&opening, &file, &rescue));
	if (file.data.offset < file.size || file.data.offset > file_size || file.data.size > INT64_MAX)
		return skid_error_damaged(offsetof(struct skid_file_header, data),
					  "a file of %" PRIu64 " bytes cannot have %" PRIu64
					  " bytes of records at offset %" PRIu64,
					  file_size, file.data.size, file.data.offset);
	findings->header.data_offset = file.data.offset;
	findings->header.data_size = file.data.size;

	uint64_t end = file.data.offset + file.data.size;
	*extent =
		(struct skid_file_extent){ file.data.offset, file_size, .open_ended = true, .vouched_end = UINT64_MAX };
	if (end > file_size) {
		findings->lacks_records = true;
		note_cut(&opening, skid_error_new("the file is cut short: it holds %" PRIu64 " of the %" PRIu64
						  " bytes of records that were written",
						  file_size - file.data.offset, file.data.size));
	} else if (rescue.magic ? !rescue.finished : lacks_size(&opening, &file)) {
		findings->lacks_records = true;
		extent->vouched_end = end;
		note_cut(&opening, skid_error_cause(skid_error_new("the recording is unfinished: it ends early"),
						    "its recorder was killed, ran out of disk or is still running"));
	} else {
		extent->end = end;
		extent->open_ended = false;
		unsigned missing = 0;
		skid_findings_defer(findings, read_features(&opening, &file, &missing));
		if (missing)
			note_cut(&opening, skid_error_new("the file is cut short: its records are whole, but %u of the "
							  "features that describe them are missing",
							  missing));
	}
	return NULL;
}
