#include "elf/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/vec.h"
#include "elf/build_id.h"

enum {
	MAX_BYTES = 64 << 20, /* These two hold for each kind. */
	MAX_FILES = 512,
	FRESH_SECONDS = 600,
	CHECKSUM_SIZE = sizeof(uint64_t), /* It ends each file. */
};

static bool is_ours(int fd, mode_t forbidden)
{
	struct stat status;
	return fd >= 0 && !fstat(fd, &status) && status.st_uid == geteuid() && !(status.st_mode & forbidden);
}

/* Creates nothing in a folder of someone else's, such as the home that sudo leaves in the environment. */
static int open_subfolder(int parent, const char *name, bool create)
{
	if (create && is_ours(parent, 0))
		mkdirat(parent, name, 0700);
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_user_cache(bool create)
{
	const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	char path[PATH_MAX];
	if (chosen && chosen[0] == '/')
		snprintf(path, sizeof(path), "%s", chosen);
	else if (!home || home[0] != '/' || snprintf(path, sizeof(path), "%s/.cache", home) >= PATH_MAX)
		return -1;
	size_t length = strlen(path);
	while (length > 1 && path[length - 1] == '/')
		path[--length] = '\0';
	char *slash = strrchr(path, '/');
	*slash = '\0';
	SKID_AUTO(skid_fd) int parent = open(slash == path ? "/" : path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return open_subfolder(parent, slash + 1, create);
}

static int open_folder(bool create)
{
	SKID_AUTO(skid_fd) int parent = open_user_cache(create);
	SKID_AUTO(skid_fd) int folder = parent < 0 ? -1 : open_subfolder(parent, "skid", create);
	return is_ours(folder, S_IRWXG | S_IRWXO) ? skid_fd_take(&folder) : -1;
}

struct file_name {
	char text[NAME_MAX + 1];
};

static struct file_name name_of(const char *kind, const struct skid_build_id *id)
{
	struct file_name name;
	snprintf(name.text, sizeof(name.text), "%s.%s", skid_build_id_text(id).hex, kind);
	return name;
}

struct skid_bytes skid_cache_map(const char *kind, const struct skid_build_id *id)
{
	SKID_AUTO(skid_fd) int folder = id->size ? open_folder(false) : -1;
	SKID_AUTO(skid_fd)
	int fd = folder < 0 ? -1 : openat(folder, name_of(kind, id).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || status.st_size <= CHECKSUM_SIZE || status.st_size > MAX_BYTES)
		return (struct skid_bytes){ 0 };
	if (status.st_mtime + FRESH_SECONDS < time(NULL))
		futimens(fd, NULL); /* What is in use goes last. */
	struct skid_bytes bytes = { mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0),
				    status.st_size - CHECKSUM_SIZE };
	if (bytes.data == MAP_FAILED)
		return (struct skid_bytes){ 0 };
	if (*(const skid_u64 *)(bytes.data + bytes.size) == skid_hash_bytes(bytes.data, bytes.size))
		return bytes;
	skid_cache_unmap(bytes);
	return (struct skid_bytes){ 0 };
}

bool skid_cache_has(const char *kind, const struct skid_build_id *id)
{
	SKID_AUTO(skid_fd) int folder = open_folder(false);
	return folder >= 0 && !faccessat(folder, name_of(kind, id).text, R_OK, 0);
}

void skid_cache_unmap(struct skid_bytes bytes)
{
	if (bytes.data)
		munmap((void *)bytes.data, bytes.size + CHECKSUM_SIZE);
}

struct cached_file {
	uint64_t written, size;
	struct file_name name;
};

/* Removes the oldest files of a @kind, and any that a crash left, until one of @incoming bytes fits. */
static void make_room(int folder, const char *kind, uint64_t incoming)
{
	DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (!listing)
		return;
	SKID_AUTO(skid_vec) SKID_VEC(struct cached_file) files = { 0 };
	uint64_t total = incoming;
	for (struct dirent *entry; (entry = readdir(listing));) {
		struct stat status;
		const char *dot = strchr(entry->d_name, '.');
		bool counts = (dot && !strcmp(dot + 1, kind)) || skid_starts_with(entry->d_name, "partial.");
		if (!counts || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
			continue;
		struct cached_file file = { .written = status.st_mtim.tv_sec, .size = status.st_size };
		snprintf(file.name.text, sizeof(file.name.text), "%s", entry->d_name);
		if (SKID_VEC_PUSH(&files, file))
			total += file.size;
	}
	closedir(listing);
	SKID_VEC_SORT(&files, skid_compare_leading_u64);
	for (size_t i = 0; i < files.count && (total > MAX_BYTES || files.count - i >= MAX_FILES); i++) {
		unlinkat(folder, files.items[i].name.text, 0);
		total -= files.items[i].size;
	}
}

void skid_cache_store(const char *kind, const struct skid_build_id *id, struct skid_bytes content)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_FSIZE, &limit); /* A write past it would end the process. */
	bool fits = content.size + CHECKSUM_SIZE <= SKID_MIN(limit.rlim_cur, MAX_BYTES / 2);
	SKID_AUTO(skid_fd) int folder = id->size && fits ? open_folder(true) : -1;
	if (folder < 0)
		return;
	make_room(folder, kind, content.size + CHECKSUM_SIZE);
	char temporary[32];
	snprintf(temporary, sizeof(temporary), "partial.%d", gettid());
	SKID_AUTO(skid_fd) int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return;
	uint64_t checksum = skid_hash_bytes(content.data, content.size);
	SKID_AUTO(skid_error) struct skid_error *err = skid_write_all(fd, content.data, content.size, temporary);
	if (!err)
		err = skid_write_all(fd, &checksum, sizeof(checksum), temporary);
	if (err || renameat(folder, temporary, folder, name_of(kind, id).text))
		unlinkat(folder, temporary, 0);
}
