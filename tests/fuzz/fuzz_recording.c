/* Feeds arbitrary bytes through the reader and the pipeline. It opens no file that the input names. */
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "decode/fate.h"
#include "perfdata/features.h"
#include "perfdata/reader.h"
#include "profile/pipeline.h"
#include "render/header.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input's payloads are tried as each source's, since a header that names one is hard to come upon. */
static void decode_fates(const struct skid_hit *hit, struct skid_buf *out)
{
	for (enum skid_fate_source source = SKID_FATE_IBS_OP; source <= SKID_FATE_PEBS; source++) {
		struct skid_fate_decoder decoder = { source, hit->event->attr.sample_type,
						     .early_zen3 = hit->sample.ip & 1 };
		struct skid_fate fate;
		skid_fate_decode(&decoder, &hit->sample, &fate);
		skid_fate_print(out, &fate);
		skid_fate_print_payload(out, &decoder, &hit->sample);
	}
}

/* Encoding reads every byte that the decoded sample points to. */
static struct skid_error *take_sample(SKID_UNUSED void *context, SKID_UNUSED unsigned worker,
				      const struct skid_hit *hit, struct skid_buf *out)
{
	skid_sample_encode(out, &hit->event->attr, &hit->sample);
	skid_buf_puts(out, hit->task->comm);
	decode_fates(hit, out);
	out->size = 0;
	skid_maps_find(hit->task->maps, hit->sample.ip);
	return NULL;
}

static struct skid_error *take_other(SKID_UNUSED void *context, SKID_UNUSED unsigned worker, const struct skid_hit *hit,
				     struct skid_buf *out)
{
	skid_buf_add(out, hit->record, hit->record->size);
	out->size = 0;
	return NULL;
}

static struct skid_error *run_pipeline(struct skid_reader *reader, struct skid_binaries *binaries, bool ordered)
{
	const struct skid_consumer consumer = { .ordered = ordered, .sample = take_sample, .other = take_other };
	SKID_AUTO(skid_pipeline) struct skid_pipeline *pipeline = NULL;
	SKID_TRY(skid_pipeline_new(skid_reader_header(reader), binaries, &consumer, 1, &pipeline));
	if (ordered)
		skid_pipeline_interpret(pipeline);
	for (;;) {
		struct skid_block *block;
		skid_error_free(skid_reader_next(reader, &block));
		if (!block)
			return skid_pipeline_finish(pipeline);
		SKID_TRY(skid_pipeline_feed(pipeline, block));
	}
}

static struct skid_error *read_recording(const char *path, bool ordered)
{
	SKID_AUTO(skid_reader) struct skid_reader *reader = NULL;
	SKID_TRY(skid_reader_open(path, &reader));
	struct skid_binaries *binaries;
	SKID_TRY(skid_binaries_new(&(struct skid_binaries_options){ 0 }, &binaries));
	skid_error_free(run_pipeline(reader, binaries, ordered));
	skid_binaries_free(binaries);

	SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf features = { 0 };
	skid_reader_notes(reader, &notes);
	skid_header_print(&features, skid_reader_header(reader), true);
	for (unsigned feature = 0; feature < SKID_FEATURE_LIMIT; feature++)
		skid_feature_write(skid_reader_header(reader), feature, &features);
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SKID_AUTO(skid_fd) int fd = memfd_create("recording", MFD_CLOEXEC);
	if (fd < 0 || skid_write_all(fd, data, size, "memory"))
		abort();
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	skid_error_free(read_recording(path, size % 16 < 8));
	return 0;
}
