#include "symbol/notes.h"

#include "elf/download.h"
#include "symbol/package.h"
#include "symbol/state.h"

enum {
	MAX_LISTED = 3
};

static const char find_the_build[] = "put the build that ran under a folder, at the same path, and use --symfs FOLDER";

static const struct {
	const char *cause, *hint;
} reasons[SKID_UNNAMED_REASON_COUNT] = {
	[SKID_UNNAMED_STRIPPED] = { "the symbols were stripped", "install the debug package, set DEBUGINFOD_URLS, or "
								 "link without -s and do not strip" },
	[SKID_UNNAMED_MISSING] = { "the file is not on this machine", find_the_build },
	[SKID_UNNAMED_UNREADABLE] = { "this user may not read the file", "run as a user who may" },
	[SKID_UNNAMED_NOT_ELF] = { "the file is not in ELF format", NULL },
	[SKID_UNNAMED_OTHER_BUILD] = { "the file on this machine is another build than the one that ran",
				       find_the_build },
	[SKID_UNNAMED_CHANGED] = { "the file was changed or replaced after it ran", find_the_build },
	[SKID_UNNAMED_UNVERIFIABLE] = { "the recording has no build id that would show the file on this machine to be "
					"the one that "
					"ran",
					"if it is, use --symfs /" },
	[SKID_UNNAMED_OTHER_KERNEL] = { "this machine runs another build than the one that was recorded, or the "
					"recording does not say which that was",
					"use --kallsyms with a copy of that machine's /proc/kallsyms; or --vmlinux, "
					"and --symfs for modules" },
	[SKID_UNNAMED_HIDDEN_KERNEL] = { "/proc/kallsyms hides its addresses from this user",
					 "run as root, set kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to "
					 "1, or use "
					 "--vmlinux" },
	[SKID_UNNAMED_BAD_KERNEL_FILE] = { "the file given with --kallsyms or --vmlinux is of another build, or has no "
					   "addresses "
					   "for it",
					   "copy /proc/kallsyms as root; its lines must be UTF-8, read ADDRESS TYPE "
					   "NAME, and include _text" },
	[SKID_UNNAMED_NO_MAP] = { "the code was made at run time, and the runtime left no perf map or jitdump",
				  "record with --jit, or have the runtime write /tmp/perf-PID.map" },
	[SKID_UNNAMED_UNTRUSTED_MAP] = { "its perf map or jitdump is owned by another user",
					 "if you trust the file, make it yours with chown" },
	[SKID_UNNAMED_FOREIGN_MAP] = { "the perf maps on this machine belong to other processes",
				       "put the recorded machine's at FOLDER/tmp/perf-PID.map, and use --symfs "
				       "FOLDER" },
	[SKID_UNNAMED_MALFORMED_MAP] = { "its perf map has no line that can be read",
					 "lines must be UTF-8 and read START SIZE NAME, with both numbers in "
					 "hexadecimal" },
	[SKID_UNNAMED_REUSED_ADDRESS] = { "the runtime reused some addresses, and it is not known exactly when",
					  "have it write a jitdump (node --perf-prof) and record on the monotonic "
					  "clock, or have it keep its code (java -XX:-MethodFlushing)" },
	[SKID_UNNAMED_FREED_JAVA_CODE] = { "Java's perf map lists only the code that was left when it was written, so "
					   "code that had been freed may have its successor's name",
					   NULL },
};

static enum skid_unnamed_reason reason_on_this_machine(struct skid_binary *binary, const struct skid_symbols *symbols)
{
	static const uint8_t by_kernel_fault[] = { SKID_NAMED, SKID_UNNAMED_OTHER_KERNEL, SKID_UNNAMED_HIDDEN_KERNEL,
						   SKID_UNNAMED_BAD_KERNEL_FILE };
	static const uint8_t by_jit_fault[] = { SKID_NAMED, SKID_UNNAMED_NO_MAP, SKID_UNNAMED_UNTRUSTED_MAP,
						SKID_UNNAMED_FOREIGN_MAP, SKID_UNNAMED_MALFORMED_MAP };
	static const uint8_t by_file_fault[] = { SKID_NAMED,
						 SKID_UNNAMED_MISSING,
						 SKID_UNNAMED_UNREADABLE,
						 SKID_UNNAMED_NOT_ELF,
						 SKID_UNNAMED_OTHER_BUILD,
						 SKID_UNNAMED_CHANGED,
						 SKID_UNNAMED_UNVERIFIABLE };
	const struct skid_binary_identity *identity = &binary->identity;
	if (identity->kind == SKID_BINARY_ANONYMOUS)
		return by_jit_fault[symbols->jit_fault];
	if (identity->kind != SKID_BINARY_FILE)
		return by_kernel_fault[symbols->kernel.fault];
	if (identity->path[0] != '/')
		return SKID_NAMED;
	return symbols->is_stripped ? SKID_UNNAMED_STRIPPED : by_file_fault[skid_binary_fault(binary)];
}

enum skid_unnamed_reason skid_unnamed_reason(struct skid_symbolizer *symbolizer, struct skid_binary *binary)
{
	const struct skid_symbols *symbols = skid_binary_derived_so_far(binary, SKID_SLOT_SYMBOLS);
	const struct skid_stored_binary *stored = symbols ? skid_symbolizer_stored(symbolizer, binary) : NULL;
	if (symbols && (symbols->jit.lacks_freed_code || (stored && stored->reason == SKID_UNNAMED_FREED_JAVA_CODE)))
		return SKID_UNNAMED_FREED_JAVA_CODE;
	if (!symbols || !symbols->missed)
		return SKID_NAMED;
	if (symbols->was_ambiguous)
		return SKID_UNNAMED_REUSED_ADDRESS;
	/* The recorder was closer to the cause. */
	if (stored && stored->reason != SKID_UNNAMED_REUSED_ADDRESS &&
	    (symbols->is_stripped || !symbols->table.entries.count))
		return stored->reason;
	return reason_on_this_machine(binary, symbols);
}

struct group {
	SKID_VEC(struct skid_binary *) binaries;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct skid_binary *const *)a)->name, (*(struct skid_binary *const *)b)->name);
}

static void advise_flags(struct skid_error *note, struct skid_binaries *binaries)
{
	SKID_AUTO(skid_buf) struct skid_buf flags = { 0 };
	skid_jit_advise(binaries, &flags);
	if (flags.size)
		skid_error_hint(note, "record with --jit, or use %s", skid_buf_string(&flags));
}

static void advise_packages(struct skid_error *note, const struct group *group)
{
	SKID_AUTO(skid_buf) struct skid_buf list = { 0 };
	for (size_t i = 0; i < SKID_MIN(group->binaries.count, MAX_LISTED); i++) {
		SKID_AUTO(skid_buf) struct skid_buf package = { 0 };
		if (!skid_debug_package_of(group->binaries.items[i], &package))
			continue;
		SKID_AUTO(skid_buf) struct skid_buf word = { 0 };
		skid_buf_putc(&word, ' ');
		skid_buf_name(&word, skid_buf_string(&package));
		if (!strstr(skid_buf_string(&list), skid_buf_string(&word)))
			skid_buf_puts(&list, skid_buf_string(&word));
	}
	if (list.size)
		skid_error_hint(note, "install%s, or set DEBUGINFOD_URLS", skid_buf_string(&list));
}

static struct skid_error *describe(struct skid_binaries *binaries, enum skid_unnamed_reason reason, struct group *group)
{
	SKID_AUTO(skid_buf) struct skid_buf list = { 0 };
	SKID_VEC_SORT(&group->binaries, compare_names);
	size_t distinct = 0;
	SKID_VEC_EACH(binary, &group->binaries) {
		if ((!distinct || compare_names(binary, binary - 1)) && distinct++ < MAX_LISTED) {
			skid_buf_puts(&list, distinct > 1 ? ", " : "");
			skid_buf_name(&list, (*binary)->name);
		}
	}
	if (distinct > MAX_LISTED)
		skid_buf_printf(&list, " and %zu more", distinct - MAX_LISTED);
	struct skid_error *note = skid_error_new("%s in %s",
						 reason == SKID_UNNAMED_STRIPPED ? "some functions have no names"
						 : reason == SKID_UNNAMED_FREED_JAVA_CODE ? "some names may be wrong"
											  : "cannot name code",
						 skid_buf_string(&list));
	skid_error_cause(note, "%s", reasons[reason].cause);
	if (reasons[reason].hint)
		skid_error_hint(note, "%s", reasons[reason].hint);
	if (reason == SKID_UNNAMED_STRIPPED)
		advise_packages(note, group);
	if (reason == SKID_UNNAMED_NO_MAP || reason == SKID_UNNAMED_FREED_JAVA_CODE)
		advise_flags(note, binaries);
	return note;
}

void skid_symbolizer_notes(struct skid_symbolizer *symbolizer, struct skid_notes *notes)
{
	if (symbolizer->stored.is_damaged)
		skid_notes_add(
			notes,
			skid_error_new(
				"the names in the recording are damaged or from a newer skid, and were not used"));
	if (skid_downloads_timed_out(symbolizer->binaries))
		skid_notes_add(notes, skid_error_hint(skid_error_new("downloads from DEBUGINFOD_URLS ran out of time"),
						      "run again to go on, or set DEBUGINFOD_MAXTIME to more seconds"));
	struct group groups[SKID_UNNAMED_REASON_COUNT] = { 0 };
	for (uint32_t id = 1; id <= skid_binaries_count(symbolizer->binaries); id++) {
		struct skid_binary *binary = skid_binaries_get(symbolizer->binaries, id);
		enum skid_unnamed_reason reason = skid_unnamed_reason(symbolizer, binary);
		if (reason && !SKID_VEC_PUSH(&groups[reason].binaries, binary))
			break;
	}
	for (enum skid_unnamed_reason reason = SKID_NAMED + 1; reason < SKID_UNNAMED_REASON_COUNT; reason++) {
		if (groups[reason].binaries.count)
			skid_notes_add(notes, describe(symbolizer->binaries, reason, &groups[reason]));
		SKID_VEC_FREE(&groups[reason].binaries);
	}
}
