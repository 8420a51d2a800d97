/* input.h: a recording opened for analysis. Every command that reads starts here. */
#pragma once

#include "perfdata/reader.h"
#include "profile/pipeline.h"
#include "symbol/symbolizer.h"

/** Which samples to keep, as typed: comma-separated lists or ranges. NULL keeps all. */
struct skid_selection_options {
	const char *comms, *pids, *tids, *dsos, *symbols, *cpus, *time;
	const char *filter; /* In the language of sample filters. */
};

struct skid_input_options {
	const char *path; /* "-" for standard input. */
	unsigned threads; /* 0 for one a CPU. */
	const char *symfs;
	bool stitch_lbr;
	struct skid_symbolizer_options symbols;
	struct skid_selection_options selection;
	/* Called now and then while reading, on the calling thread. May be NULL. */
	void (*progress)(uint64_t done, uint64_t total);
	const _Atomic bool *stops; /* If another thread sets it, the run ends as if the file did. May be NULL. */
};

struct skid_input {
	struct skid_reader *reader;
	const struct skid_header *header;
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	unsigned threads;
	bool postpones_kernel; /* Its names may well not be needed, so running does not read them ahead. */
	uint64_t filtered_on_reading; /* Like `counts`. */
	struct skid_record_counts counts; /* Set by skid_input_run(). */
	/* For samples that come from no file, and so have no reader: stands in for skid_input_run(). */
	struct skid_error *(*run_live)(struct skid_input *input, const struct skid_consumer *consumer);
};

SKID_MUST_USE struct skid_error *skid_input_open(const struct skid_input_options *options, struct skid_input **out);
/** Opens the same recording for another run, with the binaries and names of @first, which must outlive it. */
SKID_MUST_USE struct skid_error *skid_input_reopen(const struct skid_input *first,
						   const struct skid_input_options *options, struct skid_input **out);
void skid_input_free(struct skid_input *input);
SKID_DEFINE_AUTO(skid_input);

/**
 * Sends the selected samples, and all other records, to @consumer. Call it once. Comms live as long as the input.
 * In a corrupt file, all that precedes the damage is consumed before the error is returned.
 */
SKID_MUST_USE struct skid_error *skid_input_run(struct skid_input *input, const struct skid_consumer *consumer);

/** After a whole run: if the recording had no samples, says so and gives true. */
bool skid_input_note_if_empty(const struct skid_input *input, struct skid_notes *notes);

/** After the run and after naming: all that could mislead, from the reader, the account and the symbolizer. */
void skid_input_notes(struct skid_input *input, struct skid_notes *notes);
