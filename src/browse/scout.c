#include "browse/scout.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyse/annotation.h"
#include "base/workers.h"

/* Whose samples are read. */
struct task {
	enum skid_task_unit unit;
	bool is_chosen;
	char name[sizeof((struct skid_task_id){ 0 }.comm)]; /* As an option would give it. */
};

struct skid_scout {
	struct skid_input *first;
	struct skid_input_options options;
	int file;
	pthread_t thread;
	bool has_thread, has_task;
	_Atomic bool is_done, is_unwanted;

	/* The thread's orders, which change only while there is none. */
	struct task task;
	const struct skid_location *location;

	/* These are the thread's until it is joined. */
	struct skid_input *input;
	struct skid_spots spots;
};

struct skid_scout *skid_scout_new(struct skid_input *first, const struct skid_input_options *options)
{
	struct skid_scout *scout = calloc(1, sizeof(*scout));
	if (scout) {
		scout->first = first;
		scout->options = *options;
		scout->options.progress = NULL;
		scout->options.stops = &scout->is_unwanted;
		scout->file = open(options->path, O_PATH | O_CLOEXEC);
	}
	return scout;
}

static void drop_spots(struct skid_scout *scout)
{
	skid_spots_cleanup(&scout->spots);
	scout->spots = (struct skid_spots){ 0 };
	skid_input_free(SKID_TAKE(scout->input));
}

static void join(struct skid_scout *scout)
{
	if (scout->has_thread)
		pthread_join(scout->thread, NULL);
	scout->has_thread = false;
	scout->is_done = false;
}

void skid_scout_free(struct skid_scout *scout)
{
	if (!scout)
		return;
	scout->is_unwanted = true;
	join(scout);
	drop_spots(scout);
	skid_fd_cleanup(&scout->file);
	free(scout);
}

static struct skid_error *read_again(struct skid_scout *scout)
{
	struct stat file;
	if (fstat(scout->file, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
		return skid_error_hint(skid_error_new("a pipe cannot be read again to annotate it"),
				       "save it to a file");
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", scout->file);
	struct skid_input_options options = scout->options;
	options.path = path;
	const char **lists[] = { [SKID_BY_THREAD] = &options.selection.tids,
				 [SKID_BY_PROCESS] = &options.selection.pids,
				 [SKID_BY_COMMAND] = &options.selection.comms };
	if (scout->task.is_chosen)
		*lists[scout->task.unit] = scout->task.name;
	SKID_TRY(skid_input_reopen(scout->first, &options, &scout->input));
	return skid_spots_collect(&scout->spots, scout->input);
}

static struct skid_error *ensure_spots(struct skid_scout *scout)
{
	struct skid_error *err = scout->input ? NULL : read_again(scout);
	if (err)
		drop_spots(scout);
	return err;
}

const struct skid_hot_function *skid_spots_function_at(const struct skid_spots *spots,
						       const struct skid_location *location)
{
	SKID_VEC_EACH(function, &spots->functions) {
		const struct skid_symbol *symbol = function->symbol;
		if (skid_location_is_in(location, function->binary, symbol ? symbol->start : 0, symbol))
			return function;
	}
	return NULL;
}

/* An annotation that is thrown away leaves the disassembler and the debug information loaded. Errors recur later. */
static void *work_ahead(void *context)
{
	struct skid_scout *scout = context;
	skid_error_free(ensure_spots(scout));
	const struct skid_hot_function *function =
		scout->location && !scout->is_unwanted ? skid_spots_function_at(&scout->spots, scout->location) : NULL;
	if (function) {
		SKID_AUTO(skid_notes) struct skid_notes notes = { 0 };
		const struct skid_annotation_options options = { .raw_names = true };
		SKID_AUTO(skid_annotation_texts) struct skid_annotation_texts texts = { 0 };
		SKID_AUTO(skid_annotator)
		struct skid_annotator annotator = { &scout->spots, &options, &texts, .notes = &notes };
		SKID_AUTO(skid_annotation) struct skid_annotation annotation = { 0 };
		skid_error_free(skid_annotation_build(&annotation, &annotator, function));
	}
	scout->is_done = true;
	return NULL;
}

static struct task task_of(const struct skid_zoom *zoom)
{
	struct task task = { zoom->on_task ? zoom->unit : SKID_BY_THREAD, .is_chosen = zoom->on_task };
	if (zoom->on_task && zoom->unit == SKID_BY_COMMAND)
		memcpy(task.name, zoom->task.comm, sizeof(task.name));
	else if (zoom->on_task)
		snprintf(task.name, sizeof(task.name), "%u",
			 zoom->unit == SKID_BY_THREAD ? zoom->task.tid : zoom->task.pid);
	return task;
}

/* Tells the thread to give up if it reads for another task. That holds until settle(), whatever is asked next. */
static bool is_outdated(struct skid_scout *scout, const struct task *task)
{
	if (!scout->has_task || task->is_chosen != scout->task.is_chosen || task->unit != scout->task.unit ||
	    strcmp(task->name, scout->task.name) != 0)
		scout->is_unwanted = true;
	return scout->is_unwanted;
}

static void settle(struct skid_scout *scout, const struct task *task)
{
	bool drops = is_outdated(scout, task);
	join(scout);
	if (drops)
		drop_spots(scout);
	scout->task = *task;
	scout->has_task = true;
	scout->is_unwanted = false;
}

bool skid_scout_expect(struct skid_scout *scout, const struct skid_zoom *zoom, const struct skid_location *location)
{
	struct task task = task_of(zoom);
	if (!is_outdated(scout, &task) && (!location || location == scout->location))
		return true;
	if (scout->has_thread && !scout->is_done)
		return false;
	settle(scout, &task);
	scout->location = location;
	scout->has_thread = !skid_thread_start(&scout->thread, work_ahead, scout);
	return true;
}

struct skid_error *skid_scout_spots(struct skid_scout *scout, const struct skid_zoom *zoom,
				    const struct skid_spots **out)
{
	struct task task = task_of(zoom);
	settle(scout, &task);
	*out = &scout->spots;
	return ensure_spots(scout);
}
