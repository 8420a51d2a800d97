#include "decode/objdump.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

enum {
	MAX_OUTPUT_SIZE = 1 << 30
};

/* The standard streams are files in memory, so nothing can block. Gives 0 or an errno. */
static int run(const struct skid_objdump_job *job, const char *program, const int streams[3], int *status)
{
	char origin[48];
	snprintf(origin, sizeof(origin), "--adjust-vma=%#" PRIx64, job->region.vaddr);
	const char *words[] = { program,
				"-D",
				"-z",
				"--no-show-raw-insn",
				"-EL",
				"-b",
				"binary",
				"-m",
				job->target->machine,
				origin,
				"/proc/self/fd/0",
				job->intel_syntax ? "-Mintel" : NULL,
				NULL };
	posix_spawn_file_actions_t actions;
	int errnum = posix_spawn_file_actions_init(&actions);
	if (errnum)
		return errnum;
	for (int fd = 0; fd < 3 && !errnum; fd++)
		errnum = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
	pid_t child = 0;
	errnum = errnum ?: posix_spawnp(&child, program, &actions, NULL, (char **)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	/* With SIGCHLD ignored this waits all the same, but learns no status. */
	if (!errnum)
		TEMP_FAILURE_RETRY(waitpid(child, status, 0));
	return errnum;
}

static char *squeeze(char *text)
{
	char *to = text;
	for (const char *from = text; *from && !skid_starts_with(from, "# ") && !skid_starts_with(from, "//"); from++) {
		if (!isspace((unsigned char)*from))
			*to++ = *from;
		else if (to > text && to[-1] != ' ')
			*to++ = ' ';
	}
	*to = '\0';
	return skid_trim(text);
}

struct skid_error *skid_objdump_parse(const struct skid_objdump_job *job, char *output)
{
	for (char *line; (line = strsep(&output, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);
		if (end != line && skid_starts_with(end, ":\t") && !job->add(job->context, address, squeeze(end + 1)))
			return skid_error_nomem();
	}
	return NULL;
}

struct skid_error *skid_objdump_run(const struct skid_objdump_job *job)
{
	SKID_AUTO(skid_fd) int input = memfd_create("code", MFD_CLOEXEC);
	SKID_AUTO(skid_fd) int output = memfd_create("listing", MFD_CLOEXEC);
	SKID_AUTO(skid_fd) int errors = memfd_create("errors", MFD_CLOEXEC);
	if (input < 0 || output < 0 || errors < 0)
		return skid_error_os(errno, "cannot make files for objdump");
	SKID_TRY(skid_write_all(input, job->region.bytes.data, job->region.bytes.size, "objdump's input"));

	char cross_tool[64];
	snprintf(cross_tool, sizeof(cross_tool), "%s-objdump", job->target->triplet);
	const char *program = job->program ?: cross_tool;
	const int streams[] = { input, output, errors };
	int status = 0, errnum = run(job, program, streams, &status);
	if (errnum == ENOENT && !job->program)
		errnum = run(job, program = "objdump", streams, &status);

	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	int result = status ? errors : output;
	errnum = errnum ?: lseek(result, 0, SEEK_SET) ? errno : skid_read_all(result, MAX_OUTPUT_SIZE, &text);
	char *printed = *skid_buf_string(&text) ? text.data : NULL;
	if (!errnum && !status)
		return skid_objdump_parse(job, printed);
	struct skid_error *err =
		errnum ? skid_error_os(errnum, "cannot run '%s'", program)
		       : skid_error_new("'%s' cannot disassemble %s code", program, job->target->machine);
	if (printed)
		skid_error_cause(err, "%s", strsep(&printed, "\n"));
	return skid_error_hint(err, "install the binutils that have %s, or name one with --objdump", cross_tool);
}
