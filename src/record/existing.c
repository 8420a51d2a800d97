#include "record/existing.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "elf/build_id.h"

static struct skid_build_id build_id_in(struct skid_host *host, const char *module)
{
	SKID_AUTO(skid_buf) struct skid_buf notes = { 0 };
	if (module)
		skid_host_read(host, SKID_SYSFS, &notes, "module/%s/notes/.note.gnu.build-id", module);
	else
		skid_host_read(host, SKID_SYSFS, &notes, "kernel/notes");
	return skid_build_id_in_notes(skid_cursor_over(notes.data, notes.size));
}

static void stream_cleanup(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

/* The symbol that perf relocates a kernel by is among the first, and reading them all takes 60 ms. */
static uint64_t find_kernel_start(struct skid_host *host, const char **symbol)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(host, SKID_PROCFS, "kallsyms");
	SKID_AUTO(stream) FILE *stream = fd < 0 ? NULL : fdopen(skid_fd_take(&fd), "r");
	SKID_AUTO(skid_heap) char *line = NULL;
	size_t capacity = 0;
	while (stream && getline(&line, &capacity, stream) > 0) {
		*symbol = skid_ends_with(line, " _text\n")    ? "_text"
			  : skid_ends_with(line, " _stext\n") ? "_stext"
							      : NULL;
		if (*symbol)
			return strtoull(line, NULL, 16);
	}
	return 0;
}

static struct skid_error *describe_modules(const struct skid_task_describer *describer,
					   struct skid_record_headers *headers)
{
	SKID_AUTO(skid_buf) struct skid_buf modules = { 0 };
	skid_host_read(describer->host, SKID_PROCFS, &modules, "modules");
	for (char *rest = (char *)skid_buf_string(&modules), *line; modules.size && (line = strsep(&rest, "\n"));) {
		char name[64], path[sizeof(name) + 2];
		struct skid_mmap_record mmap = { .pid = UINT32_MAX, .path = path };
		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &mmap.length, &mmap.start) != 3 ||
		    !mmap.start)
			continue;
		snprintf(path, sizeof(path), "[%s]", name);
		skid_side_band_kernel_mmap(&describer->to, &mmap);
		struct skid_build_id build_id = build_id_in(describer->host, name);
		SKID_TRY(skid_record_headers_list(headers, path, &build_id, true));
	}
	return NULL;
}

struct skid_error *skid_describe_kernel(struct skid_host *host, struct skid_record_headers *headers,
					struct skid_buf *out)
{
	const struct skid_task_describer describer = { .host = host, .to = { skid_side_band_event(headers), out } };
	struct skid_build_id build_id = build_id_in(host, NULL);
	SKID_TRY(skid_record_headers_list(headers, "[kernel.kallsyms]", &build_id, true));

	const char *symbol = NULL;
	uint64_t start = find_kernel_start(host, &symbol);
	char path[32];
	snprintf(path, sizeof(path), "[kernel.kallsyms]%s", symbol ? symbol : "_text");
	/* Where the address is hidden, the kernel is still known to lie in the upper half. */
	uint64_t lowest = start ? start : 1ULL << 63;
	struct skid_mmap_record mmap = {
		.pid = UINT32_MAX, .start = lowest, .length = UINT64_MAX - lowest, .file_offset = start, .path = path
	};
	skid_side_band_kernel_mmap(&describer.to, &mmap);
	return describe_modules(&describer, headers);
}

/* Takes @fd, the folder of the cgroup at @path. */
static void describe_cgroup(const struct skid_task_describer *describer, int fd, struct skid_buf *path)
{
	struct stat status;
	DIR *folder = fd < 0 || path->size >= PATH_MAX || fstat(fd, &status) ? NULL : fdopendir(fd);
	if (!folder) {
		skid_fd_cleanup(&fd);
		return;
	}
	size_t length = path->size;
	skid_side_band_cgroup(&describer->to, status.st_ino, length ? skid_buf_string(path) : "/");
	for (const struct dirent *entry; (entry = readdir(folder)); path->size = length) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		skid_buf_printf(path, "/%s", entry->d_name);
		describe_cgroup(describer, openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
	}
	closedir(folder);
}

void skid_describe_cgroups(struct skid_host *host, const struct skid_record_headers *headers, struct skid_buf *out)
{
	const struct skid_task_describer describer = { .host = host, .to = { skid_side_band_event(headers), out } };
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	int root = -1;
	skid_error_free(skid_cgroup_open(host, "/", &root));
	describe_cgroup(&describer, root, &path);
}

static void describe_mapping(const struct skid_task_describer *describer, uint32_t pid, const char *line)
{
	struct skid_mmap_record mmap = { .pid = pid, .tid = pid };
	uint64_t end;
	char mode[5];
	int path_offset = 0;
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mmap.start, &end, mode,
		   &mmap.file_offset, &mmap.major, &mmap.minor, &mmap.inode, &path_offset) != 7 ||
	    strlen(mode) != 4)
		return;
	bool executable = mode[2] == 'x';
	if (!executable && !(describer->to.event->attr.flags & SKID_ATTR_MMAP_DATA))
		return;
	mmap.length = end - mmap.start;
	mmap.protection =
		(mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) | (executable ? PROT_EXEC : 0);
	mmap.flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mmap.path = line[path_offset] ? line + path_offset : "//anon";

	/* As the kernel does for new mappings, give the build id, which outlasts the inode. */
	struct skid_binary *binary =
		executable && mmap.inode ? skid_binaries_of_mmap(describer->binaries, &mmap) : NULL;
	if (binary && (describer->to.event->attr.flags & SKID_ATTR_BUILD_ID)) {
		skid_binary_hold(binary, &mmap);
		mmap.build_id = skid_binary_build_id(binary);
	}
	skid_side_band_user_mmap(&describer->to, &mmap);
}

void skid_describe_thread(const struct skid_task_describer *describer, uint32_t pid, uint32_t tid)
{
	SKID_AUTO(skid_buf) struct skid_buf name = { 0 };
	if (skid_host_read(describer->host, SKID_PROCFS, &name, "%u/task/%u/comm", pid, tid) || !name.size)
		return;
	name.size = SKID_MIN(name.size - 1, 15); /* Without the newline, and no longer than the kernel's records. */
	skid_side_band_comm(&describer->to, &(struct skid_comm_record){ pid, tid, skid_buf_string(&name) });
}

void skid_describe_process(const struct skid_task_describer *describer, uint32_t pid)
{
	SKID_AUTO(skid_listing) struct skid_listing threads = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf maps = { 0 };
	skid_host_list(describer->host, SKID_PROCFS, true, &threads, "%u/task", pid);
	SKID_VEC_EACH(name, &threads.names) {
		uint32_t tid = (uint32_t)strtoul(*name, NULL, 10);
		skid_describe_thread(describer, pid, tid);
		/* A leader that has exited shows no mappings, while its threads do. */
		if (!maps.size)
			skid_host_read(describer->host, SKID_PROCFS, &maps, "%u/task/%u/maps", pid, tid);
	}
	for (char *rest = (char *)skid_buf_string(&maps), *line; maps.size && (line = strsep(&rest, "\n"));)
		describe_mapping(describer, pid, line);
}

struct skid_error *skid_describe_processes(const struct skid_capture *capture,
					   const struct skid_record_headers *headers, struct skid_binaries *binaries,
					   struct skid_buf *out)
{
	const struct skid_task_describer describer = { capture->host,
						       { skid_side_band_event(headers), out },
						       binaries };
	if (capture->system_wide) {
		SKID_AUTO(skid_listing) struct skid_listing folders = { 0 };
		int errnum = skid_host_list(capture->host, SKID_PROCFS, true, &folders, ".");
		if (errnum)
			return skid_error_os(errnum, "cannot list the processes in /proc");
		SKID_VEC_EACH(name, &folders.names) {
			uint64_t pid;
			if (skid_parse_u64(*name, &pid))
				skid_describe_process(&describer, (uint32_t)pid);
		}
		return NULL;
	}

	SKID_AUTO(skid_map) struct skid_map described = { 0 };
	SKID_VEC_EACH(thread, &capture->threads.ids) {
		struct skid_map_entry *entry = skid_map_insert(&described, thread->pid, 0);
		if (!entry)
			return skid_error_nomem();
		if (!entry->number++)
			skid_describe_process(&describer, thread->pid);
	}
	return NULL;
}
