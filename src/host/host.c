#include "host/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/text.h"

enum {
	LARGEST_FILE = 1 << 30
};

static int open_folder(const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void skid_host_init(struct skid_host *host)
{
	*host = (struct skid_host){ .kernel = &skid_real_kernel };
	host->roots[SKID_PROCFS] = open_folder(getenv("PROCFS_PATH") ?: "/proc");
	host->roots[SKID_SYSFS] = open_folder(getenv("SYSFS_PATH") ?: "/sys");
	host->roots[SKID_TRACEFS] = -ENOENT;
}

void skid_host_cleanup(struct skid_host *host)
{
	for (size_t i = 0; host->kernel && i < SKID_FS_COUNT; i++)
		skid_fd_cleanup(&host->roots[i]);
}

/* A mount that is attached nowhere and ends with its descriptor. */
static int mount_tracefs_detached(void)
{
	SKID_AUTO(skid_fd) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -errno;
	int fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int find_tracefs(void)
{
	const char *chosen = getenv("TRACEFS_PATH");
	if (chosen)
		return open_folder(chosen);
	if (!access("/sys/kernel/tracing/events", F_OK))
		return open_folder("/sys/kernel/tracing");
	int fd = mount_tracefs_detached();
	if (fd < 0 && !access("/sys/kernel/debug/tracing/events", F_OK))
		return open_folder("/sys/kernel/debug/tracing");
	return fd;
}

__attribute__((format(printf, 4, 0))) static int open_path(struct skid_host *host, enum skid_fs fs, int flags,
							   const char *format, va_list arguments)
{
	if (fs == SKID_TRACEFS && !host->tracefs_sought) {
		host->roots[fs] = find_tracefs();
		host->tracefs_sought = true;
	}
	if (host->roots[fs] < 0)
		return host->roots[fs];
	char path[PATH_MAX];
	if (vsnprintf(path, sizeof(path), format, arguments) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	int fd = openat(host->roots[fs], path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Opens the path that the calling function's `format` and variable arguments spell. */
#define OPEN_FORMATTED(flags) \
	({ \
		va_list arguments; \
		va_start(arguments, format); \
		int opened = open_path(host, fs, flags, format, arguments); \
		va_end(arguments); \
		opened; \
	})

int skid_host_open(struct skid_host *host, enum skid_fs fs, const char *format, ...)
{
	return OPEN_FORMATTED(O_RDONLY);
}

bool skid_host_has(struct skid_host *host, enum skid_fs fs, const char *format, ...)
{
	SKID_AUTO(skid_fd) int fd = OPEN_FORMATTED(O_PATH);
	return fd >= 0;
}

int skid_host_read(struct skid_host *host, enum skid_fs fs, struct skid_buf *out, const char *format, ...)
{
	SKID_AUTO(skid_fd) int fd = OPEN_FORMATTED(O_RDONLY);
	out->size = 0;
	return fd < 0 ? -fd : skid_read_all(fd, LARGEST_FILE, out);
}

/* The kernel gives a sysfs attribute whole, in one read of at most a page. */
static char *read_short(int fd, char *text, size_t size)
{
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	if (length < 0)
		return NULL;
	text[length] = '\0';
	return skid_trim(text);
}

char *skid_host_text(struct skid_host *host, enum skid_fs fs, struct skid_arena *arena, const char *format, ...)
{
	SKID_AUTO(skid_fd) int fd = OPEN_FORMATTED(O_RDONLY);
	char room[16384];
	const char *text = read_short(fd, room, sizeof(room));
	return text ? skid_arena_strdup(arena, text) : NULL;
}

int64_t skid_host_number(struct skid_host *host, enum skid_fs fs, int64_t fallback, const char *format, ...)
{
	SKID_AUTO(skid_fd) int fd = OPEN_FORMATTED(O_RDONLY);
	char room[64];
	const char *text = read_short(fd, room, sizeof(room));
	uint64_t magnitude;
	if (!text || !skid_parse_u64(text + (*text == '-'), &magnitude))
		return fallback;
	return (int64_t)(*text == '-' ? -magnitude : magnitude);
}

int64_t skid_host_sysctl(struct skid_host *host, const char *name, int64_t fallback)
{
	return skid_host_number(host, SKID_PROCFS, fallback, "sys/kernel/%s", name);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

int skid_host_list(struct skid_host *host, enum skid_fs fs, bool only_folders, struct skid_listing *out,
		   const char *format, ...)
{
	SKID_AUTO(skid_fd) int fd = OPEN_FORMATTED(O_RDONLY | O_DIRECTORY);
	return fd < 0 ? -fd : skid_list_folder(fd, only_folders, out);
}

int skid_list_folder(int fd, bool only_folders, struct skid_listing *out)
{
	_Alignas(struct dirent64) char entries[32768];
	for (ssize_t size; (size = getdents64(fd, entries, sizeof(entries)));) {
		if (size < 0)
			return errno;
		for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
			const struct dirent64 *entry = (const struct dirent64 *)at;
			if (entry->d_name[0] == '.' || (only_folders && entry->d_type == DT_REG))
				continue;
			const char *name = skid_arena_strdup(&out->arena, entry->d_name);
			if (!name || !SKID_VEC_PUSH(&out->names, name))
				return ENOMEM;
		}
	}
	SKID_VEC_SORT(&out->names, compare_names);
	return 0;
}

void skid_listing_cleanup(struct skid_listing *listing)
{
	SKID_VEC_FREE(&listing->names);
	skid_arena_cleanup(&listing->arena);
}

bool skid_host_privileged(struct skid_host *host)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	/* Only the first user namespace maps every id, and the kernel honours capabilities only there. */
	if (!skid_host_read(host, SKID_PROCFS, &text, "self/uid_map") && !strstr(skid_buf_string(&text), "4294967295"))
		return false;
	if (skid_host_read(host, SKID_PROCFS, &text, "self/status"))
		return false;
	const char *line = strstr(skid_buf_string(&text), "\nCapEff:");
	return line && strtoull(line + strlen("\nCapEff:"), NULL, 16) & (1ULL << CAP_PERFMON | 1ULL << CAP_SYS_ADMIN);
}
