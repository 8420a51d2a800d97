/* image.c: finding the very file that ran, and noticing when it stops being that. */
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "elf/build_id.h"
#include "elf/download.h"
#include "elf/registry.h"

enum {
	LARGEST_COPY = 32 << 20,
	FINGERPRINT_SPAN = 4096,
};

void skid_elf_release(void *elf)
{
	skid_elf_free(elf);
}

void skid_held_file_cleanup(struct skid_held_file *held)
{
	skid_elf_free(held->elf);
	skid_fd_cleanup(&held->fd);
	*held = (struct skid_held_file){ .fd = -1 };
}

/* Both ends of the file: its build id and program headers, and its section headers. */
static uint64_t fingerprint_of(const struct skid_elf *elf)
{
	struct skid_bytes bytes = skid_elf_bytes(elf);
	size_t span = SKID_MIN(bytes.size, FINGERPRINT_SPAN);
	return skid_hash_pair(skid_hash_bytes(bytes.data, span), skid_hash_bytes(bytes.data + bytes.size - span, span));
}

static bool same_content(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool was_overwritten(const struct skid_held_file *held)
{
	struct stat now;
	if (held->fd >= 0 && (fstat(held->fd, &now) || !same_content(&now, &held->status)))
		return true;
	return fingerprint_of(held->elf) != held->fingerprint;
}

/* Package managers replace a file by renaming, which cannot hurt a mapping of the old one. */
static bool may_be_overwritten(const char *path)
{
	static const char *const packaged[] = { "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib",
						"/bin/",    "/sbin/",	 "/nix/" };
	for (size_t i = 0; i < SKID_COUNT(packaged); i++) {
		if (skid_starts_with(path, packaged[i]))
			return false;
	}
	return true;
}

/* Deleting a file moves its change time too. So does a new link, as `perf record` makes to each binary that it caches.
 */
static uint64_t changed_at(const struct stat *status, const char *path)
{
	bool has_other_cause = !status->st_nlink || (status->st_nlink > 1 && !may_be_overwritten(path));
	struct timespec time = has_other_cause ? status->st_mtim : status->st_ctim;
	return time.tv_sec * (uint64_t)1000000000 + time.tv_nsec;
}

static bool is_local(const struct skid_binaries *registry)
{
	return registry->options.live ||
	       (registry->origin.is_local && registry->origin.is_local(registry->origin.context));
}

/* Device numbers are not compared: on btrfs and overlayfs, stat() and the mmap record give different ones. */
static enum skid_binary_fault check_without_build_id(struct skid_registered *entry, const struct skid_held_file *file)
{
	const struct skid_binary_identity *identity = &entry->binary.identity;
	const struct skid_binaries *registry = entry->registry;
	if (registry->options.symfs)
		return SKID_BINARY_SOUND;
	bool local = is_local(registry);
	if (!identity->inode && !local)
		return SKID_BINARY_UNVERIFIABLE;
	long generation = 0;
	bool has_generation = identity->inode_generation && !ioctl(file->fd, FS_IOC_GETVERSION, &generation);
	if ((identity->inode && identity->inode != file->status.st_ino) ||
	    (has_generation && (uint32_t)generation != (uint32_t)identity->inode_generation))
		return local ? SKID_BINARY_CHANGED : SKID_BINARY_UNVERIFIABLE;
	if (registry->options.started_ns && changed_at(&file->status, identity->path) > registry->options.started_ns)
		return SKID_BINARY_CHANGED;
	return SKID_BINARY_SOUND;
}

static enum skid_binary_fault open_checked(struct skid_registered *entry, const char *path, struct skid_held_file *file)
{
	const struct skid_binary_identity *identity = &entry->binary.identity;
	if ((file->fd = skid_open_regular(path)) < 0)
		return errno == EACCES || errno == EPERM ? SKID_BINARY_UNREADABLE : SKID_BINARY_MISSING;
	if (fstat(file->fd, &file->status))
		return SKID_BINARY_UNREADABLE;
	SKID_AUTO(skid_error) struct skid_error *err = skid_elf_map(file->fd, identity->path, &file->elf);
	if (err)
		return identity->build_id.size ? SKID_BINARY_OTHER_BUILD : SKID_BINARY_NOT_ELF;
	file->fingerprint = fingerprint_of(file->elf);
	if (!identity->build_id.size)
		return check_without_build_id(entry, file);
	struct skid_build_id found = skid_elf_build_id(file->elf);
	return skid_build_id_matches(&found, &identity->build_id) ? SKID_BINARY_SOUND : SKID_BINARY_OTHER_BUILD;
}

/* Holds the file at @path if it is the right one. Called with the entry's lock. */
static bool try_path(struct skid_registered *entry, const char *path)
{
	SKID_AUTO(skid_held_file) struct skid_held_file file = { .fd = -1 };
	enum skid_binary_fault fault = open_checked(entry, path, &file);
	if (fault) {
		entry->fault = SKID_MAX(entry->fault, fault);
		return false;
	}
	entry->fault = SKID_BINARY_SOUND;
	entry->held = file;
	entry->held.elf = SKID_TAKE(file.elf);

	/* The mapping keeps the file alive. The descriptor only shows whether it has been written to since. */
	bool keep = entry->registry->options.live && skid_descriptors_left(file.fd) &&
		    atomic_fetch_sub(&entry->registry->spare_descriptors, 1) > 0;
	entry->held.fd = keep ? skid_fd_take(&file.fd) : -1;
	return true;
}

static bool try_recorded_path(struct skid_registered *entry, const char *root)
{
	const char *recorded = entry->binary.identity.path;
	size_t length = strlen(recorded) - (skid_ends_with(recorded, " (deleted)") ? strlen(" (deleted)") : 0);
	char path[PATH_MAX];
	return recorded[0] == '/' && snprintf(path, sizeof(path), "%s%.*s", root, (int)length, recorded) < PATH_MAX &&
	       try_path(entry, path);
}

static bool try_through_process(struct skid_registered *entry, const struct skid_mmap_record *mmap)
{
	char path[96];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root", mmap->pid);
	if (try_recorded_path(entry, path))
		return true;

	/* These reach a deleted file, and may be any other file by now; only root may follow the first. */
	enum skid_binary_fault fault = entry->fault;
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, mmap->pid, mmap->start,
		 mmap->start + mmap->length);
	if (try_path(entry, path))
		return true;
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/exe", mmap->pid);
	if ((mmap->inode || mmap->build_id.size) && try_path(entry, path))
		return true;
	entry->fault = fault;
	return false;
}

void skid_binary_hold(struct skid_binary *binary, const struct skid_mmap_record *mmap)
{
	if (binary->identity.kind != SKID_BINARY_FILE || mmap->path[0] != '/')
		return;
	struct skid_registered *entry = skid_registered(binary);
	SKID_LOCKED(&entry->lock);
	entry->last_pid = mmap->pid;
	if (!entry->held.elf && !try_recorded_path(entry, ""))
		try_through_process(entry, mmap);
}

void skid_binary_check_age(struct skid_binary *binary, uint64_t wall_ns)
{
	struct skid_registered *entry = skid_registered(binary);
	SKID_LOCKED(&entry->lock);
	/* Holding may fail for one mapping, as while the file is being rewritten, and succeed for a later one. */
	if (wall_ns && (!entry->first_mapped_ns || wall_ns < entry->first_mapped_ns))
		entry->first_mapped_ns = wall_ns;
	if (!entry->held.elf || binary->identity.build_id.size || binary->identity.kind != SKID_BINARY_FILE)
		return;
	const struct stat *held = &entry->held.status;
	struct stat now;
	entry->has_two_versions |=
		entry->first_mapped_ns && changed_at(held, binary->identity.path) > entry->first_mapped_ns;
	entry->has_two_versions |= entry->checked && !stat(binary->identity.path, &now) && now.st_ino == held->st_ino &&
				   !same_content(&now, held);
	entry->checked = true;
}

/* Swaps the mapping for a copy, which `cp new old` cannot reach. */
static void copy_held_file(struct skid_registered *entry)
{
	struct skid_held_file *held = &entry->held;
	off_t size = held->status.st_size;
	if (held->fd < 0 || size > LARGEST_COPY || !may_be_overwritten(entry->binary.identity.path) ||
	    atomic_fetch_sub(&entry->registry->spare_copy_bytes, size) < size)
		return;
	SKID_AUTO(skid_heap) uint8_t *content = malloc(size);
	if (!content || pread(held->fd, content, size, 0) != size || was_overwritten(held))
		return;
	struct skid_elf *copy;
	SKID_AUTO(skid_error)
	struct skid_error *err =
		skid_elf_adopt((struct skid_bytes){ SKID_TAKE(content), size }, skid_elf_path(held->elf), &copy);
	if (err)
		return;
	skid_elf_free(held->elf);
	close(skid_fd_take(&held->fd));
	atomic_fetch_add(&entry->registry->spare_descriptors, 1);
	held->elf = copy;
	entry->copied = true;
}

/* The build id that a header lists for "[vdso]" is that of the native one. */
static bool is_compat_vdso(const struct skid_binary_identity *identity)
{
	return identity->kind == SKID_BINARY_VDSO && identity->minor;
}

static struct skid_elf *copy_own_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(performance-no-int-to-ptr) */
	if (!header)
		return NULL;
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	uint8_t *content = malloc(size);
	struct skid_elf *elf = NULL;
	if (content)
		skid_error_free(
			skid_elf_adopt((struct skid_bytes){ memcpy(content, header, size), size }, "[vdso]", &elf));
	return elf;
}

static struct skid_elf *find_vdso(struct skid_registered *entry)
{
	const struct skid_binary_identity *identity = &entry->binary.identity;
	const struct skid_binaries *registry = entry->registry;
	SKID_AUTO(skid_elf) struct skid_elf *own = is_compat_vdso(identity) ? NULL : copy_own_vdso();
	if (!own)
		return NULL;
	struct skid_build_id id = skid_elf_build_id(own);
	bool same = identity->build_id.size ? skid_build_id_matches(&id, &identity->build_id) : is_local(registry);
	return same ? SKID_TAKE(own) : NULL;
}

static struct skid_elf *find_by_build_id(struct skid_binary *binary)
{
	const struct skid_build_id *id = &binary->identity.build_id;
	if (!id->size || is_compat_vdso(&binary->identity))
		return NULL;
	struct skid_build_id_text text = skid_build_id_text(id);
	struct skid_elf *elf = skid_elf_from_perf_cache(id, binary->identity.kind == SKID_BINARY_VDSO ? "vdso" : "elf");
	if (!elf)
		elf = skid_elf_open_build(id, "%s/usr/lib/.build-id/%.2s/%s", skid_binary_symfs(binary), text.hex,
					  text.hex + 2);
	if (!elf && *skid_binary_symfs(binary))
		elf = skid_elf_open_build(id, "%s/%s", skid_binary_symfs(binary), skid_basename(binary->identity.path));
	return elf ? elf : skid_download(binary, SKID_DOWNLOAD_IMAGE, id);
}

static void *find_image(struct skid_binary *binary, SKID_UNUSED void *context)
{
	struct skid_registered *entry = skid_registered(binary);
	struct skid_held_file *held = &entry->held;
	SKID_LOCKED(&entry->lock);
	if (held->elf && was_overwritten(held)) {
		skid_held_file_cleanup(held);
		entry->fault = SKID_BINARY_CHANGED;
		if (!binary->identity.build_id.size)
			return NULL;
	}
	if (binary->identity.kind == SKID_BINARY_VDSO) {
		held->elf = find_vdso(entry);
		entry->copied = held->elf;
	} else if (!held->elf) {
		try_recorded_path(entry, skid_binary_symfs(binary));
	}
	if (held->elf) {
		copy_held_file(entry);
	} else if ((held->elf = find_by_build_id(binary))) {
		held->fingerprint = fingerprint_of(held->elf);
		entry->fault = SKID_BINARY_SOUND;
	} else if (!entry->fault) {
		entry->fault = SKID_BINARY_MISSING;
	}
	return held->elf;
}

const struct skid_elf *skid_binary_elf(struct skid_binary *binary)
{
	enum skid_binary_kind kind = binary->identity.kind;
	if (kind != SKID_BINARY_FILE && kind != SKID_BINARY_VDSO)
		return NULL;
	return skid_binary_derived(binary, SKID_SLOT_IMAGE, find_image, NULL, NULL);
}

enum skid_binary_fault skid_binary_fault(struct skid_binary *binary)
{
	struct skid_registered *entry = skid_registered(binary);
	bool found = skid_binary_elf(binary);
	SKID_LOCKED(&entry->lock);
	if (entry->has_two_versions || (found && !entry->copied && was_overwritten(&entry->held)))
		return SKID_BINARY_CHANGED;
	return found || entry->fault ? entry->fault : SKID_BINARY_MISSING;
}

struct skid_build_id skid_binary_build_id(struct skid_binary *binary)
{
	const struct skid_elf *elf = binary->identity.build_id.size ? NULL : skid_binary_elf(binary);
	return elf ? skid_elf_build_id(elf) : binary->identity.build_id;
}
