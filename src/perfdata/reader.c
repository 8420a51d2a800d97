#include "perfdata/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "perfdata/features.h"
#include "perfdata/framer.h"

enum {
	MAX_PARTS = 8192, /* Of a `--threads` directory. */
	READ_AHEAD_BYTES = 256 << 20,
	READ_AHEAD_BLOCKS = 1 << 18,
};

/* One file or stream of records. */
struct part {
	int fd;
	uint64_t size; /* 0 for a stream. */
	struct skid_framer framer;
};

struct skid_reader {
	const char *path;
	struct skid_findings findings;
	struct skid_inband inband;
	SKID_VEC(struct part *) parts;
	SKID_VEC(struct skid_block *) ahead;
	size_t ahead_given;
	struct skid_error *after_ahead;
};

void skid_reader_free(struct skid_reader *reader)
{
	if (!reader)
		return;
	while (reader->ahead_given < reader->ahead.count)
		skid_block_unref(reader->ahead.items[reader->ahead_given++]);
	SKID_VEC_FREE(&reader->ahead);
	SKID_VEC_EACH(part, &reader->parts) {
		skid_framer_cleanup(&(*part)->framer);
		close((*part)->fd);
		free(*part);
	}
	SKID_VEC_FREE(&reader->parts);
	skid_inband_cleanup(&reader->inband);
	skid_error_free(reader->after_ahead);
	skid_error_free(reader->findings.damage);
	skid_notes_cleanup(&reader->findings.notes);
	skid_header_cleanup(&reader->findings.header);
	free(reader);
}

/* Takes *@fd. */
static struct skid_error *add_part(struct skid_reader *reader, int *fd, uint64_t size, struct skid_file_extent extent)
{
	SKID_AUTO(skid_heap) struct part *part = calloc(1, sizeof(*part));
	if (!part || !SKID_VEC_PUSH(&reader->parts, part))
		return skid_error_nomem();
	part->fd = skid_fd_take(fd);
	part->size = size;
	struct skid_source source = extent.end == UINT64_MAX ? skid_source_of_stream(part->fd, extent.start)
							     : skid_source_of_file(part->fd, extent.start, extent.end);
	skid_framer_init(&SKID_TAKE(part)->framer, &reader->inband, source, extent);
	return NULL;
}

static struct skid_file_extent until_the_end(uint64_t start, uint64_t end)
{
	return (struct skid_file_extent){ start, end, .open_ended = true, .vouched_end = UINT64_MAX };
}

static ssize_t read_start(int fd, uint8_t *start, size_t size)
{
	size_t done = 0;
	for (ssize_t got; done < size && (got = TEMP_FAILURE_RETRY(read(fd, start + done, size - done))); done += got) {
		if (got < 0)
			return -1;
	}
	return (ssize_t)done;
}

/* The file form keeps its features last, so one that comes through a pipe must be stored before it can be read. */
static struct skid_error *spool(int *fd, const uint8_t *start, size_t size, struct stat *status)
{
	const char *folder = getenv("TMPDIR") ?: "/var/tmp";
	SKID_AUTO(skid_fd) int stream = skid_fd_take(fd);
	*fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (*fd < 0)
		return skid_error_hint(skid_error_os(errno, "cannot store it in %s", folder),
				       "set TMPDIR, or save it as a file");
	SKID_TRY(skid_write_all(*fd, start, size, folder));
	uint8_t chunk[64 << 10];
	for (ssize_t got; (got = read_start(stream, chunk, sizeof(chunk)));)
		SKID_TRY(got < 0 ? skid_error_os(errno, "reading failed") : skid_write_all(*fd, chunk, got, folder));
	return fstat(*fd, status) ? skid_error_os(errno, "reading failed") : NULL;
}

static struct skid_error *open_first_part(struct skid_reader *reader, int *fd)
{
	struct skid_header *header = &reader->findings.header;
	uint8_t start[SKID_PIPE_HEADER_SIZE];
	struct stat status;
	ssize_t size = fstat(*fd, &status) ? -1 : read_start(*fd, start, sizeof(start));
	if (size < 0)
		return skid_error_os(errno, "reading failed");
	SKID_TRY(skid_recognise(start, size, header));
	bool is_stream = !S_ISREG(status.st_mode);
	header->modified = is_stream ? 0 : status.st_mtime;
	if (header->is_pipe)
		return add_part(reader, fd, is_stream ? 0 : status.st_size,
				until_the_end(size, is_stream ? UINT64_MAX : (uint64_t)status.st_size));

	if (is_stream)
		SKID_TRY(spool(fd, start, size, &status));
	struct skid_file_extent extent;
	SKID_TRY(skid_file_header_read(*fd, status.st_size, &reader->findings, &extent));
	return add_part(reader, fd, extent.end, extent);
}

static int is_part(const struct dirent *entry)
{
	const char *number = skid_starts_with(entry->d_name, "data.") ? entry->d_name + strlen("data.") : "";
	return *number && !number[strspn(number, "0123456789")];
}

static struct skid_error *open_part(struct skid_reader *reader, int folder, const char *name)
{
	SKID_AUTO(skid_fd) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return skid_error_os(errno, "cannot open its part %s", name);
	return add_part(reader, &fd, status.st_size, until_the_end(0, status.st_size));
}

static struct skid_error *open_folder(struct skid_reader *reader, int folder)
{
	SKID_AUTO(skid_fd) int first = openat(folder, "data", O_RDONLY | O_CLOEXEC);
	if (first < 0)
		return skid_error_cause(skid_error_new("it is a folder, and not one from 'perf record --threads'"),
					"it has no readable file called 'data'");
	SKID_TRY(open_first_part(reader, &first));
	struct dirent **parts;
	int count = scandirat(folder, ".", &parts, is_part, versionsort);
	if (count < 0)
		return skid_error_os(errno, "cannot list it");
	struct skid_error *err = count > MAX_PARTS ? skid_error_new("it has more than %d parts", MAX_PARTS) : NULL;
	unsigned long last = count ? strtoul(parts[count - 1]->d_name + strlen("data."), NULL, 10) : 0;
	for (int i = 0; i < count; i++) {
		err = err ?: open_part(reader, folder, parts[i]->d_name);
		free(parts[i]);
	}
	free(parts);
	bool has_gaps = count && last >= (unsigned long)count;
	reader->findings.lacks_records |= has_gaps;
	if (has_gaps)
		skid_notes_add(
			&reader->findings.notes,
			skid_error_new("some of the parts from data.0 to data.%lu are missing, with their samples",
				       last));
	return err;
}

/* The file called "data" in a folder from `perf record --threads` holds no samples. */
static void note_if_partless(struct skid_reader *reader)
{
	struct skid_bytes version = reader->findings.header.features[SKID_FEATURE_DIR_FORMAT];
	if (reader->parts.count == 1 && version.size >= sizeof(uint64_t) && *(const skid_u64 *)version.data)
		skid_notes_add(
			&reader->findings.notes,
			skid_error_hint(
				skid_error_new("its samples are in files called data.0 and so on, which were not read"),
				"name the folder that 'perf record --threads' made, with all its files"));
}

static double share_done(const struct part *part)
{
	return part->size ? (double)part->framer.outer.offset / (double)part->size : 0;
}

/* The parts of a folder cover the same time, so they are read at the same pace. The first has what came before. */
static struct skid_error *next_from_parts(struct skid_reader *reader, struct skid_block **out)
{
	for (*out = NULL; !*out;) {
		struct part *behind = NULL;
		SKID_VEC_EACH(each, &reader->parts) {
			struct part *part = *each;
			bool has_more = !part->framer.ended || part->framer.pending;
			if (has_more &&
			    (!behind || (behind != reader->parts.items[0] && share_done(part) < share_done(behind))))
				behind = part;
		}
		if (!behind)
			return SKID_TAKE(reader->findings.damage);
		SKID_TRY(skid_framer_next(&behind->framer, out));
	}
	return NULL;
}

static bool has_sample(const struct skid_block *block)
{
	SKID_BLOCK_EACH(record, block) {
		if (record->type == PERF_RECORD_SAMPLE)
			return true;
	}
	return false;
}

/* Records before the first sample may add events, names and features. */
static struct skid_error *read_ahead(struct skid_reader *reader)
{
	for (size_t bytes = 0; bytes < READ_AHEAD_BYTES && reader->ahead.count < READ_AHEAD_BLOCKS;) {
		struct skid_block *block;
		reader->after_ahead = next_from_parts(reader, &block);
		if (reader->after_ahead || !block)
			break;
		if (!SKID_VEC_PUSH(&reader->ahead, block)) {
			skid_block_unref(block);
			return skid_error_nomem();
		}
		if (has_sample(block))
			break;
		bytes += block->size;
	}
	if (!reader->findings.header.events.count)
		return reader->after_ahead ? SKID_TAKE(reader->after_ahead)
					   : skid_error_new("it defines no event before its records");
	skid_inband_settle(&reader->inband);
	return NULL;
}

static struct skid_error *about(const struct skid_reader *reader, struct skid_error *err)
{
	if (!err)
		return NULL;
	return strcmp(reader->path, "-") ? skid_error_wrap(err, "cannot read '%s'", reader->path)
					 : skid_error_wrap(err, "cannot read standard input");
}

struct skid_error *skid_reader_open(const char *path, struct skid_reader **out)
{
	SKID_AUTO(skid_reader) struct skid_reader *reader = calloc(1, sizeof(*reader));
	if (!reader || !(reader->path = skid_arena_strdup(&reader->findings.header.arena, path)))
		return skid_error_nomem();
	reader->inband.findings = &reader->findings;

	SKID_AUTO(skid_fd)
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	struct stat status;
	if (fd < 0 || fstat(fd, &status)) {
		struct skid_error *err = skid_error_os(errno, "cannot open '%s'", path);
		if (err->errnum == EACCES)
			return skid_error_hint(
				err,
				"a recording is private to the user who made it; read it as that user, or chown it");
		return err->errnum == ENOENT ? skid_error_hint(err, "make one with 'skid record', or name one with -i")
					     : err;
	}
	if (S_ISCHR(status.st_mode) && isatty(fd))
		return skid_error_hint(skid_error_new("cannot read a recording from a terminal"),
				       "pipe one in, or name a file with -i");
	SKID_TRY(about(reader, S_ISDIR(status.st_mode) ? open_folder(reader, fd) : open_first_part(reader, &fd)));
	SKID_TRY(about(reader, read_ahead(reader)));
	note_if_partless(reader);
	*out = SKID_TAKE(reader);
	return NULL;
}

const struct skid_header *skid_reader_header(const struct skid_reader *reader)
{
	return &reader->findings.header;
}

struct skid_error *skid_reader_next(struct skid_reader *reader, struct skid_block **out)
{
	*out = reader->ahead_given < reader->ahead.count ? reader->ahead.items[reader->ahead_given++] : NULL;
	if (*out)
		return NULL;
	return about(reader, reader->after_ahead ? SKID_TAKE(reader->after_ahead) : next_from_parts(reader, out));
}

static void widen_sample_times(struct skid_header *header, const struct skid_block *block)
{
	SKID_BLOCK_EACH(record, block) {
		const struct skid_recorded_event *event =
			record->type == PERF_RECORD_SAMPLE ? skid_header_event_of(header, record) : NULL;
		if (!event || !event->layout.sample_time || record->size < event->layout.sample_fixed_size)
			continue;
		uint64_t time = *(const skid_u64 *)((const uint8_t *)record + event->layout.sample_time);
		if (!header->last_sample_time || time < header->first_sample_time)
			header->first_sample_time = time;
		header->last_sample_time = SKID_MAX(header->last_sample_time, time);
	}
}

struct skid_error *skid_reader_find_sample_times(struct skid_reader *reader)
{
	struct skid_header *header = &reader->findings.header;
	if (header->last_sample_time || !header->modified || !strcmp(reader->path, "-"))
		return NULL;
	SKID_AUTO(skid_reader) struct skid_reader *second = NULL;
	SKID_TRY(skid_reader_open(reader->path, &second));
	for (bool more = second; more;) {
		struct skid_block *block;
		skid_error_free(skid_reader_next(second, &block)); /* The real pass meets any damage again. */
		more = block;
		if (more)
			widen_sample_times(header, block);
		skid_block_unref(block);
	}
	return NULL;
}

bool skid_reader_would_wait(const struct skid_reader *reader)
{
	return reader->ahead_given == reader->ahead.count && skid_framer_would_wait(&reader->parts.items[0]->framer);
}

void skid_reader_progress(const struct skid_reader *reader, uint64_t *done, uint64_t *total)
{
	*done = *total = 0;
	SKID_VEC_EACH(part, &reader->parts) {
		*done += (*part)->framer.outer.offset;
		*total += (*part)->size;
	}
}

bool skid_reader_lacks_records(const struct skid_reader *reader)
{
	return reader->findings.lacks_records;
}

void skid_reader_notes(const struct skid_reader *reader, struct skid_notes *notes)
{
	for (const struct skid_error *note = reader->findings.notes.first; note; note = note->next)
		skid_notes_add(notes, skid_error_copy(note));
	skid_inband_notes(&reader->inband, notes);

	uint64_t records = 0;
	uint32_t first_type = 0;
	SKID_VEC_EACH(part, &reader->parts) {
		first_type = first_type ?: (*part)->framer.first_unknown_type;
		records += (*part)->framer.unknown_records;
	}
	if (records)
		skid_notes_add(notes, skid_error_new("skipped %" PRIu64
						     " records of kinds that skid does not know, such as type %" PRIu32,
						     records, first_type));

	SKID_AUTO(skid_buf) struct skid_buf features = { 0 };
	size_t count = 0;
	for (unsigned feature = 0; feature < SKID_FEATURE_LIMIT; feature++) {
		if (reader->findings.header.features[feature].data && !skid_feature_name(feature))
			skid_buf_printf(&features, "%s%u", count++ ? ", " : "", feature);
	}
	if (count)
		skid_notes_add(notes, skid_error_new("skipped %zu header features that skid does not know: %s", count,
						     skid_buf_string(&features)));
}
