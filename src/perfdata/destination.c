#include "perfdata/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

enum {
	MAX_LINKS = 40
};

SKID_PRINTF(1) static char *text_of(const char *format, ...)
{
	char *text;
	va_list args;
	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return length < 0 ? NULL : text;
}

static int folder_length(const char *path)
{
	return (int)(skid_basename(path) - path);
}

/* Replaces a link with what it leads to, which need not exist. A stranger's link could aim root at any file. */
static struct skid_error *follow_links(char **path)
{
	struct stat status;
	for (int links = 0; *path && !lstat(*path, &status) && S_ISLNK(status.st_mode); links++) {
		if (status.st_uid != geteuid() && status.st_uid != 0)
			return skid_error_hint(skid_error_new("'%s' is another user's symbolic link", *path),
					       "give -o the path that it leads to");
		char target[PATH_MAX] = { 0 };
		if (links == MAX_LINKS || readlink(*path, target, sizeof(target) - 1) < 0)
			return skid_error_os(links == MAX_LINKS ? ELOOP : errno, "cannot follow '%s'", *path);
		SKID_AUTO(skid_heap) char *link = *path;
		*path = text_of("%.*s%s", target[0] == '/' ? 0 : folder_length(link), link, target);
	}
	return *path ? NULL : skid_error_nomem();
}

static char *draft_name(const char *path)
{
	uint64_t random = 0;
	getentropy(&random, sizeof(random));
	return text_of("%.*s.skid-%016" PRIx64, folder_length(path), path, random);
}

/* Where the file system allows it, the draft has no name, so that not even SIGKILL leaves it behind. */
static struct skid_error *open_draft(struct skid_destination *destination, const char *path)
{
	destination->path = strdup(path);
	SKID_TRY(follow_links(&destination->path));
	SKID_AUTO(skid_heap) char *folder = text_of("%.*s.", folder_length(destination->path), destination->path);
	SKID_AUTO(skid_heap) char *draft = draft_name(destination->path);
	if (!folder || !draft)
		return skid_error_nomem();
	destination->fd = access("/proc/self/fd", F_OK) ? -1 : open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	destination->is_nameless = destination->fd >= 0;
	if (!destination->is_nameless)
		destination->fd = open(draft, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (destination->fd < 0) {
		struct skid_error *err = skid_error_os(errno, "cannot create %s", destination->name);
		return err->hint ? err : skid_error_hint(err, "give -o a path in a folder that you can write to");
	}
	destination->draft_path = SKID_TAKE(draft);
	return NULL;
}

/* A link, unlike a rename, fails if the name is taken. */
static bool link_nameless(const struct skid_destination *destination, const char *path)
{
	char own[32];
	snprintf(own, sizeof(own), "/proc/self/fd/%d", destination->fd);
	return !linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

static struct skid_error *open_stream(struct skid_destination *destination, const char *path)
{
	destination->is_stream = true;
	destination->fd = path ? open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	if (destination->fd < 0)
		return skid_error_os(errno, "cannot open %s", destination->name);
	if (isatty(destination->fd))
		return skid_error_hint(skid_error_new("a recording is binary and cannot go to a terminal"),
				       "pipe it to a command, or give -o a file");
	return NULL;
}

struct skid_error *skid_destination_open(struct skid_destination *destination, const char *path)
{
	bool is_stdout = !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
	destination->name = is_stdout ? strdup("standard output") : text_of("'%s'", path);
	if (!destination->name)
		return skid_error_nomem();
	if (is_stdout)
		return open_stream(destination, NULL);

	struct stat status;
	bool exists = !stat(path, &status);
	if (!exists && (errno != ENOENT || !*skid_basename(path)))
		return skid_error_os(errno, "cannot create %s", destination->name);
	if (exists && S_ISDIR(status.st_mode))
		return skid_error_hint(skid_error_os(EISDIR, "cannot create %s", destination->name),
				       "give -o the name of a file, or move the folder away");
	return exists && !S_ISREG(status.st_mode) ? open_stream(destination, path) : open_draft(destination, path);
}

struct skid_error *skid_destination_publish(struct skid_destination *destination)
{
	if (!destination->draft_path)
		return NULL;
	SKID_AUTO(skid_heap) char *old = text_of("%s.old", destination->path);
	if (!old)
		return skid_error_nomem();
	struct stat status;
	if (!lstat(destination->path, &status) && status.st_size && rename(destination->path, old))
		return skid_error_hint(
			skid_error_os(errno, "cannot keep the earlier %s as '%s'", destination->name, old),
			"give -o another name");
	bool is_linked = destination->is_nameless && link_nameless(destination, destination->path);
	if (!is_linked && ((destination->is_nameless && !link_nameless(destination, destination->draft_path)) ||
			   rename(destination->draft_path, destination->path)))
		return skid_error_os(errno, "cannot create %s", destination->name);
	free(SKID_TAKE(destination->draft_path));
	return NULL;
}

void skid_destination_cleanup(struct skid_destination *destination)
{
	if (destination->draft_path)
		unlink(destination->draft_path);
	skid_fd_cleanup(&destination->fd);
	free(destination->draft_path);
	free(destination->path);
	free(destination->name);
}
