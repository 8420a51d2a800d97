#include "record/go_target.h"

#include "base/buf.h"
#include "base/text.h"
#include "elf/elf.h"

enum {
	MAX_WORDS = 16 /* Enough for wrappers such as taskset and env. */
};

static const char shell_separators[] = " \n;&|()";

/* It may start anything. */
static bool is_shell_script(const char *path)
{
	char line[32] = { 0 };
	SKID_AUTO(skid_fd) int fd = skid_open_regular(path);
	return fd >= 0 && read(fd, line, sizeof(line) - 1) > 0 && skid_starts_with(line, "#!") &&
	       (strstr(line, "sh\n") || strstr(line, "sh -"));
}

static bool is_go(const char *prefix, const char *name, size_t length, const char *suffix)
{
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	skid_buf_printf(&path, "%s%.*s%s%s", prefix, (int)length, name, *suffix ? "/" : "", suffix);
	if (!access(skid_buf_string(&path), X_OK))
		skid_error_free(skid_elf_open(skid_buf_string(&path), &elf));
	return elf && skid_elf_find_section(elf, ".go.buildinfo");
}

static bool has_go(const char *list, const char *separators, const char *prefix, const char *suffix)
{
	for (size_t length; list && *(list += strspn(list, separators)); list += length) {
		if (is_go(prefix, list, length = strcspn(list, separators), suffix))
			return true;
	}
	return false;
}

bool skid_target_may_run_go(const struct skid_target *target, char *const *program)
{
	bool found = skid_target_system_wide(target) || target->user || has_go(target->pids, ", ", "/proc/", "exe") ||
		     has_go(target->tids, ", ", "/proc/", "exe") ||
		     (*program && !strchr(*program, '/') && has_go(getenv("PATH"), ":", "", *program));
	/* A word may be a shell's command line. */
	for (size_t i = 0; !found && i < MAX_WORDS && program[i]; i++)
		found = is_shell_script(program[i]) || is_go("", program[i], strlen(program[i]), "") ||
			(strpbrk(program[i], shell_separators) && has_go(program[i], shell_separators, "", ""));
	return found;
}
