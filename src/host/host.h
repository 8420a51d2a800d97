/*
 * host.h: the one seam to the kernel: perf events, /proc, sysfs and tracefs.
 * Tests replace `kernel` with a model of a PMU, and point SYSFS_PATH, PROCFS_PATH and TRACEFS_PATH at trees of their
 * own.
 */
#pragma once

#include <sys/types.h>

#include "abi/attr.h"
#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"

struct skid_host;

/** System calls on perf events. Each gives a negative errno on failure. A descriptor can always be polled. */
struct skid_kernel {
	/* On E2BIG the kernel writes the size that it knows into attr->size. */
	int (*open)(struct skid_host *host, struct skid_attr *attr, pid_t pid, int cpu, int group_fd,
		    unsigned long flags);
	int (*ioctl)(struct skid_host *host, int fd, unsigned long request, uintptr_t argument);
	ssize_t (*read)(struct skid_host *host, int fd, void *buffer, size_t size);
	/* Maps a ring, shared and writable. @size includes the control page. */
	int (*map)(struct skid_host *host, int fd, size_t size, void **out);
	int (*map_read_only)(struct skid_host *host, int fd, size_t size, void **out);
	void (*unmap)(struct skid_host *host, void *ring, size_t size);
	void (*close)(struct skid_host *host, int fd);
};

extern const struct skid_kernel skid_real_kernel;

enum skid_fs {
	SKID_PROCFS,
	SKID_SYSFS,
	SKID_TRACEFS,
	SKID_FS_COUNT,
};

/** Safe from any thread, except that the first use of tracefs must not race with another. */
struct skid_host {
	const struct skid_kernel *kernel;
	void *model; /* For a replaced `kernel`. */
	int roots[SKID_FS_COUNT]; /* A folder's descriptor, or a negative errno. */
	bool tracefs_sought;
	bool keeps_limits; /* The process is another program's, so its resource limits are never raised. */
};

/** Cannot fail: a missing file system shows when it is read. */
void skid_host_init(struct skid_host *host);
void skid_host_cleanup(struct skid_host *host);

/* Paths below are relative to the root of @fs, as in skid_host_read(host, SKID_PROCFS, &text, "%d/maps", pid). */

/** A read-only descriptor, or a negative errno. An unmounted tracefs is reached without leaving a mount behind. */
int skid_host_open(struct skid_host *host, enum skid_fs fs, const char *format, ...) SKID_PRINTF(3);

bool skid_host_has(struct skid_host *host, enum skid_fs fs, const char *format, ...) SKID_PRINTF(3);

/** Replaces the content of @out with the file's. Gives 0 or an errno. */
int skid_host_read(struct skid_host *host, enum skid_fs fs, struct skid_buf *out, const char *format, ...)
	SKID_PRINTF(4);

/** A short file, trimmed and copied into @arena; NULL if it cannot be read. */
char *skid_host_text(struct skid_host *host, enum skid_fs fs, struct skid_arena *arena, const char *format, ...)
	SKID_PRINTF(4);

/** The number in a file, or @fallback. */
int64_t skid_host_number(struct skid_host *host, enum skid_fs fs, int64_t fallback, const char *format, ...)
	SKID_PRINTF(4);

/** kernel.@name, such as "perf_event_mlock_kb", or @fallback. */
int64_t skid_host_sysctl(struct skid_host *host, const char *name, int64_t fallback);

/** Zero-initialise. */
struct skid_listing {
	SKID_VEC(const char *) names; /* Sorted, with numbers in numeric order. None starts with a dot. */
	struct skid_arena arena;
};

/** Fills an empty listing with a folder's entries, or only its subfolders. Gives 0 or an errno. */
int skid_host_list(struct skid_host *host, enum skid_fs fs, bool only_folders, struct skid_listing *out,
		   const char *format, ...) SKID_PRINTF(5);
/** The same for any open folder. */
int skid_list_folder(int fd, bool only_folders, struct skid_listing *out);
void skid_listing_cleanup(struct skid_listing *listing);

/** Whether this process has CAP_PERFMON or CAP_SYS_ADMIN where it counts, which lifts perf_event_paranoid. */
bool skid_host_privileged(struct skid_host *host);
