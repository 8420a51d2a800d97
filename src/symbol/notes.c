/* notes.c: why some code has no name, and what would give it one. */
#include "symbol/state.h"

enum {
	MAX_LISTED = 3
};

enum reason {
	STRIPPED,
	MISSING,
	UNREADABLE,
	NOT_ELF,
	OTHER_BUILD,
	CHANGED,
	UNVERIFIABLE,
	OTHER_KERNEL,
	HIDDEN_KERNEL,
	BAD_KERNEL_FILE,
	NO_REASON,
};

static const char find_the_build[] = "put the build that ran under a folder, at the same path, and use --symfs FOLDER";

static const struct {
	const char *cause, *hint;
} reasons[NO_REASON] = {
	[STRIPPED] = { "the symbols were stripped",
		       "install the debug package, set DEBUGINFOD_URLS, or link without -s and do not strip" },
	[MISSING] = { "the file is not on this machine", find_the_build },
	[UNREADABLE] = { "this user may not read the file", "run as a user who may" },
	[NOT_ELF] = { "the file is not in ELF format", NULL },
	[OTHER_BUILD] = { "the file on this machine is another build than the one that ran", find_the_build },
	[CHANGED] = { "the file was changed or replaced after it ran", find_the_build },
	[UNVERIFIABLE] = { "the recording has no build id that would show the file on this machine to be the one that "
			   "ran",
			   "if it is, use --symfs /" },
	[OTHER_KERNEL] = { "this machine runs another build than the one that was recorded",
			   "use --kallsyms with a copy of that machine's /proc/kallsyms, or --vmlinux" },
	[HIDDEN_KERNEL] = { "/proc/kallsyms hides its addresses from this user",
			    "run as root, set kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1, or use "
			    "--vmlinux" },
	[BAD_KERNEL_FILE] = { "the file given with --kallsyms or --vmlinux is of another build, or has no addresses "
			      "for it",
			      "copy /proc/kallsyms as root; its lines must read ADDRESS TYPE NAME and include _text" },
};

static enum reason reason_for(struct skid_binary *binary, const struct skid_symbols *symbols)
{
	static const enum reason by_kernel_fault[] = { NO_REASON, OTHER_KERNEL, HIDDEN_KERNEL, BAD_KERNEL_FILE };
	static const enum reason by_fault[] = { STRIPPED,    MISSING, UNREADABLE,  NOT_ELF,
						OTHER_BUILD, CHANGED, UNVERIFIABLE };
	switch (binary->identity.kind) {
	case SKID_BINARY_KERNEL:
	case SKID_BINARY_MODULE:
		return by_kernel_fault[symbols->kernel.fault];
	case SKID_BINARY_VDSO:
		return NO_REASON;
	case SKID_BINARY_FILE: {
		enum reason reason = binary->identity.path[0] == '/' ? by_fault[skid_binary_fault(binary)] : NO_REASON;
		return reason != STRIPPED || symbols->is_stripped ? reason : NO_REASON;
	}
	default:
		return NO_REASON;
	}
}

struct group {
	SKID_VEC(struct skid_binary *) binaries;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct skid_binary *const *)a)->name, (*(struct skid_binary *const *)b)->name);
}

static struct skid_error *describe(enum reason reason, struct group *group)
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
	struct skid_error *note =
		skid_error_new("%s in %s", reason == STRIPPED ? "some functions have no names" : "cannot name code",
			       skid_buf_string(&list));
	skid_error_cause(note, "%s", reasons[reason].cause);
	return reasons[reason].hint ? skid_error_hint(note, "%s", reasons[reason].hint) : note;
}

void skid_symbolizer_notes(struct skid_symbolizer *symbolizer, struct skid_notes *notes)
{
	struct group groups[NO_REASON] = { 0 };
	for (uint32_t id = 1; id <= skid_binaries_count(symbolizer->binaries); id++) {
		struct skid_binary *binary = skid_binaries_get(symbolizer->binaries, id);
		const struct skid_symbols *symbols = skid_binary_derived_so_far(binary, SKID_SLOT_SYMBOLS);
		enum reason reason = symbols && symbols->missed ? reason_for(binary, symbols) : NO_REASON;
		if (reason != NO_REASON && !SKID_VEC_PUSH(&groups[reason].binaries, binary))
			break;
	}
	for (enum reason reason = 0; reason < NO_REASON; reason++) {
		if (groups[reason].binaries.count)
			skid_notes_add(notes, describe(reason, &groups[reason]));
		SKID_VEC_FREE(&groups[reason].binaries);
	}
}
