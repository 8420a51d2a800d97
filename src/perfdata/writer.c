#include "perfdata/writer.h"

#include <errno.h>
#include <zstd.h>

#include "perfdata/destination.h"
#include "perfdata/preamble.h"

struct skid_writer {
	const struct skid_header *header;
	struct skid_destination to;
	int zstd_level;
	struct skid_file_header file;
	size_t early_build_ids;
	struct skid_buf records, ready; /* Before and after compression. */
	ZSTD_CCtx *zstd;
	uint64_t size;
};

void skid_writer_free(struct skid_writer *writer)
{
	if (!writer)
		return;
	skid_destination_cleanup(&writer->to);
	ZSTD_freeCCtx(writer->zstd);
	skid_buf_cleanup(&writer->records);
	skid_buf_cleanup(&writer->ready);
	free(writer);
}

static struct skid_error *send(struct skid_writer *writer, struct skid_buf *bytes)
{
	writer->size += bytes->size;
	return skid_buf_flush(bytes, writer->to.fd, writer->to.name);
}

struct skid_error *skid_writer_new(const struct skid_writer_options *options, const struct skid_header *header,
				   struct skid_writer **out)
{
	SKID_AUTO(skid_writer) struct skid_writer *writer = malloc(sizeof(*writer));
	if (!writer)
		return skid_error_nomem();
	*writer = (struct skid_writer){ header, SKID_NO_DESTINATION, options->zstd_level,
					.early_build_ids = header->build_ids.count };
	SKID_TRY(skid_destination_open(&writer->to, options->path));
	if (writer->zstd_level && !(writer->zstd = ZSTD_createCCtx()))
		return skid_error_nomem();
	if (writer->zstd)
		ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, writer->zstd_level);

	/* A pipe gets nothing until the start has succeeded; a file must show now that it has room. */
	if (writer->to.is_stream) {
		SKID_TRY(skid_pipe_preamble(header, writer->zstd_level, &writer->ready));
	} else {
		skid_file_preamble(header, writer->zstd_level, &writer->file, &writer->ready);
		SKID_TRY(send(writer, &writer->ready));
	}
	*out = SKID_TAKE(writer);
	return NULL;
}

struct skid_error *skid_writer_publish(struct skid_writer *writer)
{
	return skid_destination_publish(&writer->to);
}

/* All compressed records continue one stream. Each chunk is flushed, so that no reader waits for a later one. */
static struct skid_error *compress(struct skid_writer *writer, const void *data, size_t size)
{
	ZSTD_inBuffer in = { data, size, 0 };
	for (size_t left = size; left;) {
		struct skid_record *record = (void *)skid_buf_reserve(&writer->ready, UINT16_MAX);
		if (!record)
			return skid_error_nomem();
		ZSTD_outBuffer out = { record->body, UINT16_MAX - 2 * sizeof(*record), 0 };
		left = ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush);
		if (ZSTD_isError(left))
			return skid_error_new("cannot compress: %s", ZSTD_getErrorName(left));
		*record = (struct skid_record){ SKID_RECORD_COMPRESSED, 0, (uint16_t)(sizeof(*record) + out.pos) };
		writer->ready.size += out.pos ? record->size : 0;
	}
	return NULL;
}

static struct skid_error *rewrite(const struct skid_writer *writer, const void *data, size_t size, size_t offset)
{
	if (pwrite(writer->to.fd, data, size, (off_t)offset) != (ssize_t)size)
		return skid_error_os(errno, "cannot write to %s", writer->to.name);
	return NULL;
}

struct skid_error *skid_writer_flush(struct skid_writer *writer)
{
	struct skid_buf *records = &writer->records;
	if (records->failed)
		return skid_error_nomem();
	if (!records->size && !writer->ready.size)
		return NULL;
	for (size_t done = 0; writer->zstd && done < records->size; done += SKID_COMPRESSION_CHUNK)
		SKID_TRY(
			compress(writer, records->data + done, SKID_MIN(records->size - done, SKID_COMPRESSION_CHUNK)));
	if (writer->zstd)
		records->size = 0;
	SKID_TRY(send(writer, &writer->ready));
	SKID_TRY(send(writer, records));
	if (writer->to.is_stream)
		return NULL;
	writer->file.data.size = writer->size - writer->file.data.offset;
	return rewrite(writer, &writer->file, sizeof(writer->file), 0);
}

struct skid_error *skid_writer_add(struct skid_writer *writer, const void *records, size_t size)
{
	skid_buf_add(&writer->records, records, size);
	return writer->records.size >= SKID_COMPRESSION_CHUNK / 2 ? skid_writer_flush(writer) : NULL;
}

struct skid_error *skid_writer_finish(struct skid_writer *writer)
{
	/* Readers take a file with no records for one whose recorder was killed. */
	const struct skid_record round = { .type = SKID_RECORD_FINISHED_ROUND, .size = sizeof(round) };
	skid_buf_add(&writer->records, &round, sizeof(round));
	SKID_TRY(skid_writer_flush(writer));
	if (writer->to.is_stream) {
		skid_pipe_postamble(writer->header, writer->early_build_ids, &writer->ready);
		return send(writer, &writer->ready);
	}

	/* The header comes last, so that it never promises features that are not there. */
	const uint64_t finished = true;
	skid_file_postamble(writer->header, writer->zstd_level, &writer->file, &writer->ready);
	SKID_TRY(send(writer, &writer->ready));
	SKID_TRY(rewrite(writer, &writer->file, sizeof(writer->file), 0));
	SKID_TRY(rewrite(writer, &finished, sizeof(finished),
			 sizeof(writer->file) + offsetof(struct skid_rescue_header, finished)));
	/* Closing reports late errors. It is a copy that closes, as a draft with no name lives only while it is open.
	 */
	int copy = dup(writer->to.fd);
	return copy >= 0 && close(copy) ? skid_error_os(errno, "cannot write to %s", writer->to.name) : NULL;
}

const char *skid_writer_path(const struct skid_writer *writer)
{
	return writer->to.path;
}

uint64_t skid_writer_size(const struct skid_writer *writer)
{
	return writer->size;
}
