#include "symbol/jit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/hotspot.h"
#include "symbol/names.h"
#include "symbol/state.h"

enum {
	MAX_WATCHED = 128,
	SLACK_SECONDS = 2,
};

/* A JVM turns %p into "pid" and its id. */
#define JVM_FLAGS \
	"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer -XX:+LogCompilation " \
	"-XX:LogFile=/tmp/perf-%p.log"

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
	uint32_t own_pid; /* In its own namespace, which is what names its files. */
	int folder, dump;
	uid_t owner;
	time_t started; /* A map that is older was left by another process with this id. */
	SKID_VEC(struct skid_map_growth) growth;
	uint64_t size_when_asked; /* Of its files together. */
};

struct file_name {
	char text[32];
};

static struct file_name map_name(const struct process *process)
{
	struct file_name name;
	snprintf(name.text, sizeof(name.text), "perf-%" PRIu32 ".map", process->own_pid);
	return name;
}

static struct file_name jvm_log_name(const struct process *process)
{
	struct file_name name;
	snprintf(name.text, sizeof(name.text), "perf-pid%" PRIu32 ".log", process->own_pid);
	return name;
}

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
	process->own_pid = (uint32_t)status_number(status, "\nNStgid:", pid);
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

/* This thread may be held up anywhere, so the clock is read on both sides of the look at a map. */
void skid_jit_watch_poll(struct skid_jit_watch *watch, clockid_t clock)
{
	SKID_LOCKED(&watch->lock);
	uint64_t before = skid_clock_ns(clock);
	SKID_MAP_EACH(entry, &watch->by_pid) {
		struct process *process = entry->pointer;
		struct stat status;
		size_t count = process->growth.count;
		if (fstatat(process->folder, map_name(process).text, &status, 0))
			status.st_size = 0;
		if (!count || (uint64_t)status.st_size != process->growth.items[count - 1].size)
			(void)SKID_VEC_PUSH(&process->growth,
					    (struct skid_map_growth){ status.st_size, count ? watch->last_poll : 0,
								      skid_clock_ns(clock) });
	}
	watch->last_poll = before;
}

bool skid_jit_watch_changed(struct skid_jit_watch *watch, uint32_t pid)
{
	SKID_LOCKED(&watch->lock);
	struct process *process = skid_map_get(&watch->by_pid, pid, 0);
	if (!process)
		return true;
	struct stat map, dump, log;
	uint64_t before = process->size_when_asked;
	process->size_when_asked = (fstatat(process->folder, map_name(process).text, &map, 0) ? 0 : map.st_size) +
				   (fstatat(process->folder, jvm_log_name(process).text, &log, 0) ? 0 : log.st_size) +
				   (fstat(process->dump, &dump) ? 0 : dump.st_size);
	return process->size_when_asked != before;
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

static enum skid_jit_fault read_trusted(int fd, const struct process *process, uint64_t offset, struct skid_buf *out)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_mtim.tv_sec + SLACK_SECONDS < process->started)
		return SKID_JIT_NO_FILE;
	if (status.st_uid && status.st_uid != geteuid() && status.st_uid != process->owner)
		return SKID_JIT_OTHER_OWNER;
	return lseek(fd, (off_t)offset, SEEK_SET) < 0 || skid_read_all(fd, INT32_MAX, out) ? SKID_JIT_NO_FILE
											   : SKID_JIT_SOUND;
}

bool skid_is_monotonic(const struct skid_header *header)
{
	const struct skid_attr *attr = header->events.count ? &header->events.items[0]->attr : NULL;
	return attr && attr->flags & SKID_ATTR_USE_CLOCKID && attr->clockid == CLOCK_MONOTONIC;
}

static bool has_files_here(const struct skid_symbolizer *symbolizer)
{
	const struct skid_binaries_options *options = skid_binaries_options(symbolizer->binaries);
	return options->live || options->symfs || skid_recorded_here(symbolizer->header);
}

/* A view, valid while the watch is locked. */
static struct process process_of(struct skid_symbolizer *symbolizer, const struct skid_binary *binary)
{
	const struct process *watched = skid_map_get(&symbolizer->jit.by_pid, binary->identity.pid, 0);
	return watched ? *watched : (struct process){ binary->identity.pid, .folder = -1, .dump = -1 };
}

enum skid_jit_fault skid_jit_dump_from(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t offset,
				       struct skid_buf *out)
{
	if (!has_files_here(symbolizer))
		return SKID_JIT_OTHER_MACHINE;
	SKID_LOCKED(&symbolizer->jit.lock);
	struct process process = process_of(symbolizer, binary);
	SKID_AUTO(skid_fd) int unwatched = process.dump < 0 ? open_recorded_dump(symbolizer->binaries, binary) : -1;
	return read_trusted(SKID_MAX(process.dump, unwatched), &process, offset, out);
}

static enum skid_jit_fault read_in_tmp(struct skid_binary *binary, const struct process *process, struct file_name name,
				       struct skid_buf *out)
{
	char path[sizeof("/tmp/") + sizeof(name)];
	snprintf(path, sizeof(path), "/tmp/%s", name.text);
	SKID_AUTO(skid_fd)
	int fd = process->folder >= 0
			 ? openat(process->folder, name.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW)
			 : open_under(skid_binary_symfs(binary), path);
	return read_trusted(fd, process, 0, out);
}

static enum skid_jit_fault load_map(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
				    struct skid_jit_table *out)
{
	SKID_LOCKED(&symbolizer->jit.lock);
	struct process process = process_of(symbolizer, binary);
	SKID_AUTO(skid_buf) struct skid_buf map = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf log = { 0 };
	enum skid_jit_fault fault = read_in_tmp(binary, &process, map_name(&process), &map);
	struct skid_bytes lines = { (uint8_t *)map.data, fault ? 0 : map.size };
	if (read_in_tmp(binary, &process, jvm_log_name(&process), &log)) {
		skid_jit_read_map(out, lines, process.growth.items, process.growth.count);
		out->lacks_freed_code = skid_is_hotspot_map(lines);
		return fault;
	}
	const struct skid_clock_reference *clock = &symbolizer->header->clock;
	uint64_t shift = clock->clock_ns - clock->wall_ns;
	skid_hotspot_read(out, (struct skid_bytes){ (uint8_t *)log.data, log.size }, lines,
			  clock->wall_ns ? &shift : NULL);
	return out->codes.count ? SKID_JIT_SOUND : fault;
}

enum skid_jit_fault skid_jit_load(struct skid_symbolizer *symbolizer, struct skid_binary *binary,
				  struct skid_jit_table *out)
{
	SKID_AUTO(skid_buf) struct skid_buf dump = { 0 };
	SKID_AUTO(skid_dump_reader)
	struct skid_dump_reader reader = { .is_monotonic = skid_is_monotonic(symbolizer->header) };
	enum skid_jit_fault fault = skid_jit_dump_from(symbolizer, binary, 0, &dump);
	if (!fault)
		skid_jit_read_dump(out, &reader, (struct skid_bytes){ (uint8_t *)dump.data, dump.size });
	if (!out->codes.count && fault != SKID_JIT_OTHER_MACHINE) {
		enum skid_jit_fault map_fault = load_map(symbolizer, binary, out);
		fault = fault && map_fault == SKID_JIT_NO_FILE ? fault : map_fault;
	}
	skid_jit_seal(out);
	return !fault && !out->codes.count ? SKID_JIT_MALFORMED : fault;
}
