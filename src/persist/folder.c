/*
 * Entries come and go by one rename, to or from a draft that only the holder of the folder's lock may have. A child
 * process outlives any signal to its parent just long enough to clear the draft away.
 */
#include "persist/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <bpf/bpf.h>

#include "base/text.h"

#define FOLDER "skid"
#define DRAFT "+draft" /* No entry can have this name, and the file system allows no dots. */
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct skid_error *skid_persist_name_parse(const char *text, struct skid_persist_name *out)
{
	static const char prefix[] = "persistent/";
	const char *name = text;
	size_t length = strlen(text);
	if (length > strlen(prefix) && !strncasecmp(text, prefix, strlen(prefix)) && text[length - 1] == '/') {
		name += strlen(prefix);
		length -= strlen(prefix) + 1;
	}
	*out = (struct skid_persist_name){ 0 };
	bool valid = length && length <= SKID_PERSIST_LONGEST_NAME && *name != '-';
	for (size_t i = 0; valid && i < length; i++) {
		valid = isalnum((unsigned char)name[i]) || name[i] == '_' || name[i] == '-';
		out->text[i] = (char)tolower((unsigned char)name[i]);
	}
	if (valid)
		return NULL;
	return skid_error_hint(skid_error_new("'%.80s' cannot name a persistent entry", text),
			       "use up to %d letters, digits, '_' and '-', and do not start with '-'",
			       SKID_PERSIST_LONGEST_NAME);
}

static const char *file_system(void)
{
	return getenv("BPFFS_PATH") ?: "/sys/fs/bpf";
}

static struct skid_error *refusal(int errnum, const char *action)
{
	struct skid_error *err = skid_error_os(errnum, "cannot %s %s/" FOLDER, action, file_system());
	return errnum == EACCES || errnum == EPERM ? skid_error_hint(err, "persistent entries need root") : err;
}

/* Anyone may make folders on the file system, so one that others could have touched is refused. */
static struct skid_error *open_own(int parent, int *out)
{
	SKID_AUTO(skid_fd) int fd = parent < 0 ? -1 : openat(parent, FOLDER, OPEN_FOLDER);
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return refusal(errno, "open");
	if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
		return skid_error_hint(skid_error_new("%s/" FOLDER " is not this user's alone", file_system()),
				       "remove it, or give it this owner and mode 700");
	*out = skid_fd_take(&fd);
	return NULL;
}

static struct skid_error *open_entries(int *out)
{
	SKID_AUTO(skid_fd) int parent = open(file_system(), O_PATH | O_DIRECTORY | O_CLOEXEC);
	return open_own(parent, out);
}

struct skid_error *skid_persist_folder_list(struct skid_listing *out)
{
	SKID_AUTO(skid_fd) int fd = -1;
	SKID_AUTO(skid_error) struct skid_error *err = open_entries(&fd);
	if (err)
		return err->errnum == ENOENT ? NULL : SKID_TAKE(err);
	int errnum = skid_list_folder(fd, true, out);
	size_t kept = 0;
	SKID_VEC_EACH(name, &out->names) {
		if (strcmp(*name, DRAFT) != 0)
			out->names.items[kept++] = *name;
	}
	out->names.count = kept;
	return errnum ? refusal(errnum, "list") : NULL;
}

static struct skid_error *no_such_entry(const struct skid_persist_name *name)
{
	SKID_AUTO(skid_listing) struct skid_listing others = { 0 };
	skid_error_free(skid_persist_folder_list(&others));
	struct skid_suggestion suggestion = { .word = name->text };
	SKID_VEC_EACH(other, &others.names)
		skid_suggestion_offer(&suggestion, *other);
	struct skid_error *err = skid_error_new("there is no persistent entry '%s'", name->text);
	err->errnum = err->errnum ?: ENOENT;
	return suggestion.best ? skid_error_hint(err, "did you mean '%s'?", suggestion.best)
			       : skid_error_hint(err, "see 'skid persist list'; entries do not survive a reboot");
}

struct skid_error *skid_persist_folder_open(const struct skid_persist_name *name, int *fd)
{
	SKID_AUTO(skid_fd) int entries = -1;
	SKID_AUTO(skid_error) struct skid_error *err = open_entries(&entries);
	if (!err && (*fd = openat(entries, name->text, OPEN_FOLDER)) < 0)
		err = refusal(errno, "open an entry in");
	return err && err->errnum == ENOENT ? no_such_entry(name) : SKID_TAKE(err);
}

static struct skid_error *name_taken(const struct skid_persist_name *name)
{
	struct skid_error *err = skid_error_os(EEXIST, "the name '%s' is taken", name->text);
	return skid_error_hint(skid_error_cause(err, "a persistent entry has it"),
			       "choose another, or run 'skid persist remove %s'", name->text);
}

struct skid_error *skid_persist_folder_check_free(const struct skid_persist_name *name)
{
	SKID_AUTO(skid_fd) int fd = -1;
	SKID_AUTO(skid_error) struct skid_error *err = skid_persist_folder_open(name, &fd);
	return !err ? name_taken(name) : err->errnum == ENOENT ? NULL : SKID_TAKE(err);
}

/* Before Linux 6.5 a pin is reached by a path alone. */
#define PIN_PATH(path, folder, pin) \
	char path[64]; \
	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", folder, pin)

int skid_persist_pin_open(int folder, const char *pin)
{
	PIN_PATH(path, folder, pin);
	return bpf_obj_get(path);
}

/* The right to change the entries, and the duty to tidy up. */
struct change {
	int parent, entries;
	int lifeline; /* The sweeper starts when this closes. */
	pid_t sweeper;
};

#define NO_CHANGE ((struct change){ -1, -1, -1, -1 })

/* It allocates nothing, so a forked child may call it. */
static void clear_draft(int entries)
{
	SKID_AUTO(skid_fd) int draft = openat(entries, DRAFT, OPEN_FOLDER);
	_Alignas(struct dirent64) char room[4096];
	for (ssize_t size; draft >= 0 && (size = getdents64(draft, room, sizeof(room))) > 0;) {
		for (const char *at = room; at < room + size; at += ((const struct dirent64 *)at)->d_reclen)
			unlinkat(draft, ((const struct dirent64 *)at)->d_name, 0);
	}
	unlinkat(entries, DRAFT, AT_REMOVEDIR);
}

static void sweep(int parent, int entries)
{
	clear_draft(entries);
	unlinkat(parent, FOLDER, AT_REMOVEDIR); /* Only if it is empty. */
}

static void change_cleanup(struct change *change)
{
	skid_fd_cleanup(&change->lifeline);
	while (change->sweeper > 0 && waitpid(change->sweeper, NULL, 0) < 0 && errno == EINTR)
		continue;
	skid_fd_cleanup(&change->entries);
	skid_fd_cleanup(&change->parent);
}

/* The last holder may have removed the folder. */
static struct skid_error *lock_entries(struct change *change, bool create)
{
	for (struct stat status = { 0 }; !status.st_nlink;) {
		skid_fd_cleanup(&change->entries);
		change->entries = -1;
		if (create && mkdirat(change->parent, FOLDER, S_IRWXU) && errno != EEXIST)
			return refusal(errno, "make");
		SKID_AUTO(skid_error) struct skid_error *err = open_own(change->parent, &change->entries);
		if (err && !(create && err->errnum == ENOENT))
			return SKID_TAKE(err);
		if (!err && (flock(change->entries, LOCK_EX) || fstat(change->entries, &status)))
			return refusal(errno, "lock");
	}
	return NULL;
}

static void sweep_when_closed(const struct change *change, int pipe_ends[2])
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	close(pipe_ends[1]);
	while (read(pipe_ends[0], &(char){ 0 }, 1) < 0 && errno == EINTR)
		continue;
	sweep(change->parent, change->entries);
	_exit(0);
}

static struct skid_error *change_begin(struct change *change, bool create)
{
	if ((change->parent = open(file_system(), O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return refusal(errno, "open");
	SKID_TRY(lock_entries(change, create));
	clear_draft(change->entries);
	int pipe_ends[2] = { -1, -1 };
	if (!pipe2(pipe_ends, O_CLOEXEC) && !(change->sweeper = fork()))
		sweep_when_closed(change, pipe_ends);
	int errnum = errno;
	skid_fd_cleanup(&pipe_ends[0]);
	change->lifeline = pipe_ends[1];
	if (change->sweeper < 0) {
		sweep(change->parent, change->entries);
		return skid_error_os(errnum, "cannot start a process");
	}
	setpgid(change->sweeper, 0); /* Out of reach of a signal to the whole job. */
	return NULL;
}

static struct skid_error *mount_if_absent(struct skid_notes *notes)
{
	struct statfs status;
	if (statfs(file_system(), &status))
		return skid_error_os(errno, "cannot use %s", file_system());
	if (status.f_type == BPF_FS_MAGIC)
		return NULL;
	if (getenv("BPFFS_PATH") || mount("bpf", file_system(), "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700"))
		return skid_error_hint(skid_error_new("%s is not a BPF file system", file_system()),
				       "run 'mount -t bpf bpf %s' as root", file_system());
	skid_notes_add(notes, skid_error_new("mounted the BPF file system on %s", file_system()));
	return NULL;
}

struct skid_error *skid_persist_folder_create(const struct skid_persist_name *name, const struct skid_persist_pin *pins,
					      size_t count, struct skid_notes *notes)
{
	SKID_TRY(mount_if_absent(notes));
	SKID_AUTO(change) struct change change = NO_CHANGE;
	SKID_TRY(change_begin(&change, true));
	SKID_AUTO(skid_fd)
	int draft = mkdirat(change.entries, DRAFT, S_IRWXU) ? -1 : openat(change.entries, DRAFT, OPEN_FOLDER);
	if (draft < 0)
		return refusal(errno, "make a folder in");
	for (const struct skid_persist_pin *pin = pins; pin < pins + count; pin++) {
		PIN_PATH(path, draft, pin->name);
		if (bpf_obj_pin(pin->fd, path))
			return refusal(errno, "pin an object in");
	}
	if (renameat2(change.entries, DRAFT, change.entries, name->text, RENAME_NOREPLACE))
		return errno == EEXIST ? name_taken(name) : refusal(errno, "name an entry in");
	return NULL;
}

struct skid_error *skid_persist_folder_remove(const struct skid_persist_name *name)
{
	SKID_AUTO(change) struct change change = NO_CHANGE;
	SKID_AUTO(skid_error) struct skid_error *err = change_begin(&change, false);
	if (!err && renameat(change.entries, name->text, change.entries, DRAFT))
		err = refusal(errno, "remove an entry from");
	return err && err->errnum == ENOENT ? no_such_entry(name) : SKID_TAKE(err);
}
