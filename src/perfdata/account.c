#include "perfdata/account.h"

#include <inttypes.h>
#include <jansson.h>

/* The account is stored as one JSON object. A reader ignores keys that it does not know. */
static const struct field {
	const char *key;
	size_t offset;
} fields[] = {
#define FIELD(key, member) \
	{ \
		key, offsetof(struct skid_account, member) \
	}
	FIELD("samples", samples),
	FIELD("lost_samples", lost_samples),
	FIELD("lost_side_band", lost_side_band),
	FIELD("throttles", throttles),
	FIELD("missed_ticks", missed_ticks),
	FIELD("filters", filters),
	FIELD("filtered", filtered),
	FIELD("filtered_in_kernel", filtered_in_kernel),
	FIELD("stacks_complete", stacks[SKID_STACK_COMPLETE]),
	FIELD("stacks_too_deep", stacks[SKID_STACK_TOO_DEEP]),
	FIELD("stacks_unreadable", stacks[SKID_STACK_UNREADABLE]),
	FIELD("stacks_no_binary", stacks[SKID_STACK_NO_BINARY]),
	FIELD("stacks_no_rules", stacks[SKID_STACK_NO_RULES]),
	FIELD("stacks_bad_frame", stacks[SKID_STACK_BAD_FRAME]),
	FIELD("stacks_too_long", stacks[SKID_STACK_TOO_LONG]),
	FIELD("stacks_not_taken", stacks[SKID_STACK_NOT_TAKEN]),
	FIELD("stacks_joined", joined_stacks),
	FIELD("stacks_kernel_only", kernel_only_stacks),
	FIELD("branches_stepped", stepped_branches),
	FIELD("bursts", bursts),
	FIELD("bursts_short", short_bursts),
	FIELD("bursts_short_at_limit", burst_stops[0]),
	FIELD("bursts_short_at_system_call", burst_stops[1]),
	FIELD("bursts_short_at_unknown_value", burst_stops[2]),
	FIELD("bursts_short_at_unknown_instruction", burst_stops[3]),
	FIELD("bursts_missed", missed_bursts),
	FIELD("bursts_unreadable", unreadable_bursts),
	FIELD("user_time_ns", user_time_ns),
	FIELD("kernel_time_ns", kernel_time_ns),
	FIELD("sampleable_ns", sampleable_ns),
	FIELD("sampled_ns", sampled_ns),
	FIELD("left_running", left_running),
	FIELD("kernel_forbidden", kernel_forbidden),
	FIELD("missed_snapshots", missed_snapshots),
	FIELD("stopped_groups", stopped_groups),
	FIELD("wall_running_ns", wall_ns[SKID_STATE_RUNNING]),
	FIELD("wall_blocked_ns", wall_ns[SKID_STATE_BLOCKED]),
	FIELD("wall_waiting_ns", wall_ns[SKID_STATE_WAITING]),
	FIELD("wall_unsampled_ns", wall_ns[SKID_STATE_UNSAMPLED]),
	FIELD("wall_stackless_ns", wall_stackless_ns),
	FIELD("wall_cut_ns", wall_cut_ns),
	FIELD("wall_from_outside", wall_from_outside),
	FIELD("wall_denied_threads", wall_denied_threads),
	FIELD("wall_elapsed_ns", wall_elapsed_ns),
	FIELD("wall_late_ns", wall_late_ns),
	FIELD("overwritten", overwritten),
	FIELD("unsampled_cpus", unsampled_cpus),
#undef FIELD
};

static const struct {
	const char *reason, *remedy;
} stack_ends[SKID_STACK_END_COUNT] = {
	[SKID_STACK_TOO_DEEP] = { "deeper than the stack copy",
				  "their inner frames are right; `skid record` copies up to 64 KB (less with a small "
				  "-m or "
				  "`ulimit -l`), and reads the rest from the process when that is safe" },
	[SKID_STACK_UNREADABLE] = { "on stack that the kernel could not copy",
				    "this happens while a stack grows, under swapping, and in a signal handler that "
				    "has a stack of its own" },
	[SKID_STACK_NO_BINARY] = { "in code whose binary could not be read",
				   "the binary must be readable, and the same build, when stacks are unwound" },
	[SKID_STACK_NO_RULES] = { "in code with neither CFI nor frame pointers",
				  "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer; for a JIT, "
				  "record with --jit; a coroutine's stack always ends so" },
	[SKID_STACK_BAD_FRAME] = { "where the CFI led to no caller", "the usual causes are assembly with wrong CFI, "
								     "and coroutines on stacks of their own" },
	[SKID_STACK_TOO_LONG] = { "with more frames than a record holds", "their innermost 7,000 frames are kept" },
	[SKID_STACK_NOT_TAKEN] = { "that could not be taken", "record as root" },
};

/* Below this share, a loss cannot change what a reader concludes. */
#define NOTEWORTHY_PERCENT 1.0

static uint64_t *place_of(struct skid_account *account, const struct field *field)
{
	return (void *)((char *)account + field->offset);
}

static uint64_t value_of(const struct skid_account *account, const struct field *field)
{
	return *place_of((struct skid_account *)account, field);
}

struct skid_error *skid_account_store(const struct skid_account *account, struct skid_header *header)
{
	json_auto_t *object = json_object();
	for (const struct field *field = fields; field < fields + SKID_COUNT(fields); field++) {
		if (json_object_set_new(object, field->key, json_integer((json_int_t)value_of(account, field))))
			return skid_error_nomem();
	}
	SKID_AUTO(skid_heap) char *text = json_dumps(object, JSON_COMPACT);
	const char *stored = text ? skid_arena_strdup(&header->arena, text) : NULL;
	if (!stored)
		return skid_error_nomem();
	header->parts[SKID_PART_ACCOUNT] = (struct skid_bytes){ (const uint8_t *)stored, strlen(stored) };
	return NULL;
}

bool skid_account_load(const struct skid_header *header, struct skid_account *out)
{
	enum {
		LARGEST = 1 << 20
	};
	const struct skid_bytes *part = &header->parts[SKID_PART_ACCOUNT];
	if (!part->size || part->size > LARGEST)
		return false;
	json_auto_t *object = json_loadb((const char *)part->data, part->size, JSON_DISABLE_EOF_CHECK, NULL);
	*out = (struct skid_account){ 0 };
	for (const struct field *field = fields; field < fields + SKID_COUNT(fields); field++)
		*place_of(out, field) = json_integer_value(json_object_get(object, field->key));
	return json_is_object(object);
}

void skid_account_add(struct skid_account *sum, const struct skid_account *part)
{
	for (const struct field *field = fields; field < fields + SKID_COUNT(fields); field++)
		*place_of(sum, field) += value_of(part, field);
}

void skid_account_subtract(struct skid_account *sum, const struct skid_account *part)
{
	for (const struct field *field = fields; field < fields + SKID_COUNT(fields); field++)
		*place_of(sum, field) -= SKID_MIN(value_of(sum, field), value_of(part, field));
}

uint64_t skid_account_wall_time(const struct skid_account *account)
{
	uint64_t total = 0;
	for (size_t state = 0; state < SKID_STATE_COUNT; state++)
		total += account->wall_ns[state];
	return total;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

double skid_account_completeness(const struct skid_account *account)
{
	uint64_t wall_ns = skid_account_wall_time(account), whole = wall_ns ?: skid_account_unwound(account);
	uint64_t complete = wall_ns ? wall_ns - SKID_MIN(wall_ns, account->wall_stackless_ns + account->wall_cut_ns)
				    : account->stacks[SKID_STACK_COMPLETE];
	uint64_t tenths = whole ? (uint64_t)((__uint128_t)complete * 1000 / whole) : 0;
	return (double)tenths / 10;
}

uint64_t skid_account_unwound(const struct skid_account *account)
{
	uint64_t total = 0;
	for (size_t end = 0; end < SKID_STACK_END_COUNT; end++)
		total += account->stacks[end];
	return total;
}

void skid_account_describe_cuts(const struct skid_account *account, struct skid_buf *out)
{
	const char *separator = "";
	for (size_t end = SKID_STACK_COMPLETE + 1; end < SKID_STACK_END_COUNT; end++) {
		if (!account->stacks[end])
			continue;
		skid_buf_printf(out, "%s%" PRIu64 " %s", separator, account->stacks[end], stack_ends[end].reason);
		separator = ", ";
	}
}

static struct skid_error *note_cut_stacks(const struct skid_account *account)
{
	uint64_t unwound = skid_account_unwound(account);
	uint64_t wall_ns = skid_account_wall_time(account);
	double share = wall_ns ? percent(account->wall_cut_ns, wall_ns)
			       : percent(unwound - account->stacks[SKID_STACK_COMPLETE], unwound);
	if (share < NOTEWORTHY_PERCENT)
		return NULL;
	size_t worst = SKID_STACK_COMPLETE + 1;
	for (size_t end = worst; end < SKID_STACK_END_COUNT; end++)
		worst = account->stacks[end] > account->stacks[worst] ? end : worst;

	SKID_AUTO(skid_buf) struct skid_buf cuts = { 0 };
	skid_account_describe_cuts(account, &cuts);
	struct skid_error *note = skid_error_new("%.1f%% of the %s in [truncated], so outer callers are undercounted",
						 share, wall_ns ? "time has stacks that end" : "stacks end");
	return skid_error_hint(skid_error_cause(note, "%s", skid_buf_string(&cuts)), "%s", stack_ends[worst].remedy);
}

static struct skid_error *note_stackless_time(const struct skid_account *account)
{
	double share = percent(account->wall_stackless_ns, skid_account_wall_time(account));
	if (share < NOTEWORTHY_PERCENT)
		return NULL;
	struct skid_error *note =
		skid_error_new("%.1f%% of the time (%.2f s) has no stack, and is shown under [truncated]", share,
			       (double)account->wall_stackless_ns / 1e9);
	if (account->wall_denied_threads) {
		skid_error_cause(note, "skid was not allowed to read the stacks of %" PRIu64 " thread%s",
				 account->wall_denied_threads, account->wall_denied_threads == 1 ? "" : "s");
		return skid_error_hint(
			note, "let skid start the program, record as root, or set kernel.yama.ptrace_scope to 0");
	}
	if (account->wall_from_outside) {
		skid_error_cause(note, "without the privilege to sample the kernel, system calls, very short waits "
				       "and runnable threads can be timed but not seen");
		return skid_error_hint(note,
				       "record as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 1");
	}
	if (account->lost_samples)
		return skid_error_cause(note, "its samples were lost");
	skid_error_cause(note, "the timer misses threads that run only briefly");
	return skid_error_hint(note, "raise -F");
}

static struct skid_error *note_late_recorder(const struct skid_account *account)
{
	const double noteworthy_percent = 10;
	double share = percent(account->wall_late_ns, account->wall_elapsed_ns);
	if (share < noteworthy_percent)
		return NULL;
	struct skid_error *note =
		skid_error_new("skid was kept from a CPU for %.0f%% of the recording, so waits may lack "
			       "stacks, and waiting to run may count as blocked",
			       SKID_MIN(share, 100));
	return skid_error_hint(note, "%s",
			       account->wall_from_outside ? "run the program under nice, or record as root"
							  : "run the program under nice");
}

static struct skid_error *note_overwritten(const struct skid_account *account)
{
	if (!account->overwritten)
		return NULL;
	struct skid_error *note = skid_error_new(
		"only the last moments were kept; %" PRIu64 " older samples were overwritten", account->overwritten);
	return account->samples ? note
				: skid_error_hint(note, "nothing ran in those moments; keep a longer time, or a size");
}

static double kernel_share(const struct skid_account *account)
{
	return percent(account->kernel_time_ns, account->user_time_ns + account->kernel_time_ns);
}

bool skid_account_lacks_kernel_time(const struct skid_account *account)
{
	/* The kernel splits CPU time by ticks, so a brief run's split means nothing. */
	const uint64_t shortest_ns = 20000000;
	return account->kernel_forbidden && !skid_account_wall_time(account) &&
	       kernel_share(account) >= NOTEWORTHY_PERCENT && account->kernel_time_ns >= shortest_ns;
}

static struct skid_error *note_kernel_time(const struct skid_account *account)
{
	if (!skid_account_lacks_kernel_time(account))
		return NULL;
	struct skid_error *note =
		skid_error_new("%.0f%% of the CPU time (%.2f s) was in the kernel and could not be sampled; "
			       "percentages cover only the rest",
			       kernel_share(account), (double)account->kernel_time_ns / 1e9);
	skid_error_cause(note, "the recording was made without the privilege to sample the kernel");
	return skid_error_hint(note, "record as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 1");
}

static struct skid_error *note_unsampled_time(const struct skid_account *account)
{
	/* CPU time is counted in ticks, and a virtual machine's timer is often late. */
	const uint64_t shortest_ns = 100000000;
	const double usual_percent = 70;
	double share = percent(account->sampled_ns, account->sampleable_ns);
	if (account->sampleable_ns < shortest_ns || share >= usual_percent)
		return NULL;
	struct skid_error *note = skid_error_new("the samples cover only %.0f%% of %.2f s of CPU time", share,
						 (double)account->sampleable_ns / 1e9);
	skid_error_cause(note, "a thread that ends within one period is never sampled, nor is a set-id program");
	return skid_error_hint(note, "raise -F for short threads; put sudo before skid, not after it; or use -a");
}

static struct skid_error *note_left_running(const struct skid_account *account)
{
	if (!account->left_running)
		return NULL;
	struct skid_error *note = skid_error_new("the recording ended with the command, while %" PRIu64
						 " thread%s that it started ran on",
						 account->left_running, account->left_running == 1 ? "" : "s");
	return skid_error_hint(note, "keep the program in the foreground, or attach to it with -p");
}

static struct skid_error *note_unsampled_cpus(const struct skid_account *account)
{
	if (!account->unsampled_cpus)
		return NULL;
	struct skid_error *note =
		skid_error_new("%" PRIu64 " CPU%s not sampled for part of the recording", account->unsampled_cpus,
			       account->unsampled_cpus == 1 ? " was" : "s were");
	skid_error_cause(
		note, "a CPU gets no events if it comes online later, and loses system-wide ones if it goes offline");
	return skid_error_hint(note, "start the recording again once the set of CPUs is steady");
}

static struct skid_error *note_lost_samples(const struct skid_account *account)
{
	if (!account->lost_samples)
		return NULL;
	if (skid_account_wall_time(account))
		return skid_error_new(
			"%" PRIu64
			" samples were lost; wall-clock time still adds up, but other events are undercounted",
			account->lost_samples);
	struct skid_error *note = skid_error_new(
		"%" PRIu64 " samples (%.1f%%) were lost, so busy moments are undercounted", account->lost_samples,
		percent(account->lost_samples, account->samples + account->filtered + account->lost_samples));
	skid_error_cause(note, "they came faster than the kernel or the recorder could take them");
	return skid_error_hint(note, "sample less often (-F, -c), or use a larger ring (-m)");
}

static struct skid_error *note_missed_ticks(const struct skid_account *account)
{
	double share = percent(account->missed_ticks, account->samples + account->filtered + account->missed_ticks);
	if (share < 1)
		return NULL;
	struct skid_error *note = skid_error_new("the timer missed %" PRIu64 " ticks (%.1f%%), which have no samples",
						 account->missed_ticks, share);
	skid_error_cause(note, "its interrupt came late, as it does at high rates or in a VM on a busy host");
	return skid_error_hint(note, "sample less often (-F, -c)");
}

static struct skid_error *note_lost_side_band(const struct skid_account *account)
{
	if (!account->lost_side_band)
		return NULL;
	struct skid_error *note = skid_error_new(
		"%" PRIu64 " records of mappings and threads were lost, so some samples may be misnamed or unnamed",
		account->lost_side_band);
	return skid_error_hint(note, "use a larger ring (-m)");
}

static struct skid_error *note_throttles(const struct skid_account *account)
{
	if (!account->throttles)
		return NULL;
	struct skid_error *note = skid_error_new("the kernel throttled sampling %" PRIu64
						 " times, and took no samples until the next tick",
						 account->throttles);
	return skid_error_hint(note, "sample less often (-F, -c), or raise kernel.perf_event_max_sample_rate");
}

static struct skid_error *note_snapshots(const struct skid_account *account)
{
	if (account->stopped_groups) {
		struct skid_error *note =
			skid_error_new("an event with branch records stopped early, so hits are missing");
		skid_error_cause(note,
				 "the hardware event that keeps its records found no free counter, or LBR in use");
		return skid_error_hint(note, "stop the PMU's other users, or use -g");
	}
	if (!account->missed_snapshots)
		return NULL;
	return skid_error_cause(skid_error_new("%" PRIu64 " samples have no branch records", account->missed_snapshots),
				"hits came faster than the recorder could take their snapshots");
}

static struct skid_error *note_stepping(const struct skid_account *account)
{
	if (!account->bursts)
		return NULL;
	return skid_error_new(
		"branch records were stepped in software: they are the user branches that come after each "
		"sample, and their prediction and cycles are unknown");
}

static void explain_short_bursts(const struct skid_account *account, struct skid_error *note)
{
	static const char *const stops[SKID_COUNT(account->burst_stops)] = {
		"a very long copy or stretch without branches, or memory that cannot be followed",
		"a system call",
		"a branch or address that depends on a vector register, or on a rounded floating-point result",
		"an instruction that skid does not model, such as rdtsc, x87 or a gather",
	};
	size_t most = 0;
	for (size_t i = 0; i < SKID_COUNT(stops); i++)
		most = account->burst_stops[i] > account->burst_stops[most] ? i : most;
	if (account->burst_stops[most])
		skid_error_cause(note, "%.0f%% of those ended at %s",
				 percent(account->burst_stops[most], account->short_bursts), stops[most]);
}

static struct skid_error *note_weak_bursts(const struct skid_account *account)
{
	const double noteworthy_percent = 10;
	uint64_t wanted = account->bursts + account->missed_bursts + account->unreadable_bursts;
	double unreadable = percent(account->unreadable_bursts, wanted),
	       missed = percent(account->missed_bursts, wanted);
	double cut = percent(account->short_bursts, wanted);
	struct skid_error *note = NULL;
	if (unreadable >= NOTEWORTHY_PERCENT) {
		note = skid_error_new("%.0f%% of the user samples have no branch records", unreadable);
		skid_error_cause(note, "their process is 32-bit, or skid may not read its memory");
		skid_error_hint(note, "let skid start the program, or record as root");
	} else if (missed >= noteworthy_percent) {
		note = skid_error_new("%.0f%% of the user samples have no branch records", missed);
		skid_error_cause(note, "their thread ran on before the recorder was given its CPU");
		skid_error_hint(note, "record for longer, at a lower rate (-F), on a quieter machine, or as root");
	} else if (cut >= noteworthy_percent) {
		note = skid_error_new("%.0f%% of the bursts ended within 16 branches, so some code is undercounted",
				      cut);
		explain_short_bursts(account, note);
	}
	return note;
}

void skid_account_notes(const struct skid_account *account, struct skid_notes *notes)
{
	skid_notes_add(notes, note_kernel_time(account));
	skid_notes_add(notes, note_stackless_time(account));
	skid_notes_add(notes, note_late_recorder(account));
	skid_notes_add(notes, note_overwritten(account));
	skid_notes_add(notes, note_unsampled_time(account));
	skid_notes_add(notes, note_left_running(account));
	skid_notes_add(notes, note_lost_samples(account));
	skid_notes_add(notes, note_unsampled_cpus(account));
	skid_notes_add(notes, note_missed_ticks(account));
	skid_notes_add(notes, note_lost_side_band(account));
	skid_notes_add(notes, note_snapshots(account));
	skid_notes_add(notes, note_throttles(account));
	skid_notes_add(notes, note_cut_stacks(account));
	skid_notes_add(notes, note_stepping(account));
	skid_notes_add(notes, note_weak_bursts(account));
}
