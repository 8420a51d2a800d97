#include "symbol/jit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/names.h"
#include "symbol/state.h"

enum {
	MAX_WATCHED = 128,
	SLACK_SECONDS = 2,
};

#define JVM_FLAGS "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"

static const struct {
	const char *binary; /* How its name starts. */
	const char *variable, *value;
	bool is_list;
	const char *advice;
} runtimes[] = {
	{ "node", "NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack", true,
	  "node --perf-basic-prof or --perf-prof" },
	{ "libnode.so", .advice = "node --perf-basic-prof or --perf-prof" },
	{ "libjvm.so", "JAVA_TOOL_OPTIONS", JVM_FLAGS, true, "java " JVM_FLAGS },
	{ "libcoreclr.so", "DOTNET_PerfMapEnabled", "3", false, "DOTNET_PerfMapEnabled=3" },
	{ "python3.1", "PYTHONPERFSUPPORT", "1", false, "python -X perf (3.12 or later)" },
};

void skid_jit_advise(struct skid_binaries *binaries, struct skid_buf *out)
{
	for (size_t i = 0; i < SKID_COUNT(runtimes); i++) {
		uint32_t id = skid_binaries_count(binaries);
		while (id && !skid_starts_with(skid_binaries_get(binaries, id)->name, runtimes[i].binary))
			id--;
		if (id && !strstr(skid_buf_string(out), runtimes[i].advice))
			skid_buf_printf(out, "%s%s", out->size ? "; " : "", runtimes[i].advice);
	}
}

char **skid_jit_environment(struct skid_arena *arena)
{
	char **settings = skid_arena_alloc(arena, (SKID_COUNT(runtimes) + 1) * sizeof(*settings));
	for (size_t i = 0, count = 0; settings && i < SKID_COUNT(runtimes); i++) {
		if (!runtimes[i].variable)
			continue;
		/* The user's own options come last, and so win. */
		const char *own = runtimes[i].is_list ? getenv(runtimes[i].variable) : NULL;
		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		skid_buf_printf(&text, "%s=%s%s%s", runtimes[i].variable, runtimes[i].value, own ? " " : "",
				own ? own : "");
		if (text.failed || !(settings[count++] = skid_arena_strdup(arena, skid_buf_string(&text))))
			return NULL;
	}
	return settings;
}

struct process {
	char map_name[32]; /* By the id that it has in its own namespace. */
	int folder, dump;
	uid_t owner;
	time_t started; /* A map that is older was left by another process with this id. */
	SKID_VEC(struct skid_map_growth) growth;
};

/* The last number on a line of /proc/PID/status. */
static uint64_t status_number(const char *status, const char *key, uint64_t fallback)
{
	const char *line = strstr(status, key), *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
	return tab ? strtoull(tab, NULL, 10) : fallback;
}

static const char *read_proc(uint32_t pid, const char *leaf, struct skid_buf *text)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, leaf);
	text->size = 0;
	return skid_read_file(path, 1 << 20, text) ? "" : skid_buf_string(text);
}

static time_t start_of(uint32_t pid)
{
	enum {
		FIELDS_AFTER_NAME = 20
	};
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	const char *field = strrchr(read_proc(pid, "stat", &text), ')');
	for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
		field = strchr(field + 1, ' ');
	time_t uptime = (time_t)(skid_clock_ns(CLOCK_BOOTTIME) / 1000000000);
	return time(NULL) - (field ? uptime - strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) : SLACK_SECONDS);
}

static struct process *watch_process(struct skid_jit_watch *watch, uint32_t pid)
{
	struct process *process = skid_map_get(&watch->by_pid, pid, 0);
	if (process || watch->by_pid.count >= MAX_WATCHED || !(process = calloc(1, sizeof(*process))))
		return process;
	struct skid_map_entry *entry = skid_map_insert(&watch->by_pid, pid, 0);
	if (!entry) {
		free(process);
		return NULL;
	}
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	const char *status = read_proc(pid, "status", &text);
	snprintf(process->map_name, sizeof(process->map_name), "perf-%" PRIu64 ".map",
		 status_number(status, "\nNStgid:", pid));
	process->owner = (uid_t)status_number(status, "\nUid:", 0);
	process->started = start_of(pid);
	process->dump = -1;
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root/tmp", pid);
	if ((process->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		process->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return entry->pointer = process;
}

static bool is_dump(const char *path)
{
	return skid_starts_with(skid_basename(path), "jit-") && skid_ends_with(path, ".dump");
}

static int open_under(const char *root, const char *path)
{
	SKID_AUTO(skid_buf) struct skid_buf whole = { 0 };
	skid_buf_printf(&whole, "%s%s", root, path);
	return skid_open_regular(skid_buf_string(&whole));
}

void skid_jit_watch_mmap(struct skid_jit_watch *watch, struct skid_binary *binary, const struct skid_mmap_record *mmap)
{
	if (binary->identity.kind != SKID_BINARY_ANONYMOUS && !is_dump(mmap->path))
		return;
	SKID_LOCKED(&watch->lock);
	struct process *process = watch_process(watch, mmap->pid);
	if (!process || process->dump >= 0 || !is_dump(mmap->path))
		return;
	char root[32];
	snprintf(root, sizeof(root), "/proc/%" PRIu32 "/root", mmap->pid);
	if ((process->dump = open_under(root, mmap->path)) < 0)
		process->dump = open_under("", mmap->path);
}

void skid_jit_watch_poll(struct skid_jit_watch *watch, uint64_t now)
{
	SKID_LOCKED(&watch->lock);
	SKID_MAP_EACH(entry, &watch->by_pid) {
		struct process *process = entry->pointer;
		struct stat status;
		size_t count = process->growth.count;
		if (fstatat(process->folder, process->map_name, &status, 0))
			status.st_size = 0;
		if (!count || (uint64_t)status.st_size != process->growth.items[count - 1].size)
			(void)SKID_VEC_PUSH(
				&process->growth,
				(struct skid_map_growth){ status.st_size, count ? watch->last_poll : 0, now });
	}
	watch->last_poll = now;
}

void skid_jit_watch_cleanup(struct skid_jit_watch *watch)
{
	SKID_MAP_EACH(entry, &watch->by_pid) {
		struct process *process = entry->pointer;
		skid_fd_cleanup(&process->folder);
		skid_fd_cleanup(&process->dump);
		SKID_VEC_FREE(&process->growth);
		free(process);
	}
	skid_map_cleanup(&watch->by_pid);
}

/* A runtime maps its dump only so that the recording names it. */
static int open_recorded_dump(struct skid_binaries *binaries, struct skid_binary *binary)
{
	char name[32];
	snprintf(name, sizeof(name), "jit-%" PRIu32 ".dump", binary->identity.pid);
	for (uint32_t id = skid_binaries_count(binaries); id; id--) {
		const struct skid_binary *other = skid_binaries_get(binaries, id);
		if (!strcmp(other->name, name))
			return open_under(skid_binary_symfs(binary), other->identity.path);
	}
	return -1;
}

static enum skid_jit_fault read_trusted(int fd, const struct process *process, struct skid_buf *out)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_mtim.tv_sec + SLACK_SECONDS < process->started)
		return SKID_JIT_NO_FILE;
	if (status.st_uid && status.st_uid != geteuid() && status.st_uid != process->owner)
		return SKID_JIT_OTHER_OWNER;
	return skid_read_all(fd, INT32_MAX, out) ? SKID_JIT_NO_FILE : SKID_JIT_SOUND;
}

static bool is_monotonic(const struct skid_header *header)
{
	const struct skid_attr *attr = header->events.count ? &header->events.items[0]->attr : NULL;
	return attr && attr->flags & SKID_ATTR_USE_CLOCKID && attr->clockid == CLOCK_MONOTONIC;
}

enum skid_jit_fault skid_jit_load(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
				  struct skid_jit_table *out)
{
	const struct skid_binaries_options *options = skid_binaries_options(symbolizer->binaries);
	if (!options->live && !options->symfs && !skid_recorded_here(symbolizer->header))
		return SKID_JIT_OTHER_MACHINE;
	SKID_LOCKED(&symbolizer->jit.lock);
	const struct process unwatched = { .folder = -1, .dump = -1 };
	const struct process *process = skid_map_get(&symbolizer->jit.by_pid, binary->identity.pid, 0);
	process = process ? process : &unwatched;

	SKID_AUTO(skid_buf) struct skid_buf content = { 0 };
	SKID_AUTO(skid_fd)
	int dump = process->dump >= 0 ? dup(process->dump) : open_recorded_dump(symbolizer->binaries, binary);
	enum skid_jit_fault fault = read_trusted(dump, process, &content);
	if (!fault)
		skid_jit_read_dump(out, (struct skid_bytes){ (uint8_t *)content.data, content.size },
				   is_monotonic(symbolizer->header));
	if (!out->codes.count) {
		SKID_AUTO(skid_fd)
		int map = process->folder >= 0 ? openat(process->folder, process->map_name,
							O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW)
					       : open_under(skid_binary_symfs(binary), binary->long_name);
		content.size = 0;
		if ((map >= 0 || !fault) && !(fault = read_trusted(map, process, &content)))
			skid_jit_read_map(out, (struct skid_bytes){ (uint8_t *)content.data, content.size },
					  process->growth.items, process->growth.count);
	}
	skid_jit_seal(out);
	return !fault && !out->codes.count ? SKID_JIT_MALFORMED : fault;
}
