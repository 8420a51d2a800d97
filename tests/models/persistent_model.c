/*
 * persistent_model.c: a kernel with the PMU `persistent`, as it was proposed, linked into skid-persistent.
 * CPU N's ring is the file $PERSISTENT_RINGS/N, which a test fills. Like the real ones, it cannot be mapped writable.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "host/host.h"

enum {
	PERSISTENT_TYPE = 6,
	PERSISTENT_FLAG = 1 << 23,
	RING_SIZE = 512 << 10,
};

static int open_event(struct skid_host *host, struct skid_attr *attr, pid_t pid, int cpu, int group_fd,
		      unsigned long flags)
{
	if (attr->type != PERSISTENT_TYPE)
		return skid_real_kernel.open(host, attr, pid, cpu, group_fd, flags);
	if (!(attr->flags & PERSISTENT_FLAG) || pid != -1 || cpu < 0 || group_fd >= 0)
		return -EINVAL;
	char path[4096];
	snprintf(path, sizeof(path), "%s/%d", getenv("PERSISTENT_RINGS"), cpu);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int map_read_only(struct skid_host *host, int fd, size_t size, void **out)
{
	return size == (size_t)getpagesize() + RING_SIZE ? skid_real_kernel.map_read_only(host, fd, size, out)
							 : -EINVAL;
}

void __real_skid_host_init(struct skid_host *host);
void __wrap_skid_host_init(struct skid_host *host);

void __wrap_skid_host_init(struct skid_host *host)
{
	static struct skid_kernel kernel;
	__real_skid_host_init(host);
	kernel = skid_real_kernel;
	kernel.open = open_event;
	kernel.map_read_only = map_read_only;
	host->kernel = &kernel;
}
