/* kernel.c: the real system calls behind struct skid_kernel. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "host/host.h"

static long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

static int open_event(SKID_UNUSED struct skid_host *host, struct skid_attr *attr, pid_t pid, int cpu, int group_fd,
		      unsigned long flags)
{
	return (int)or_errno(syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC));
}

static int control_event(SKID_UNUSED struct skid_host *host, int fd, unsigned long request, uintptr_t argument)
{
	return (int)or_errno(ioctl(fd, request, argument));
}

static ssize_t read_event(SKID_UNUSED struct skid_host *host, int fd, void *buffer, size_t size)
{
	return or_errno(read(fd, buffer, size));
}

static int map_with(int protection, int fd, size_t size, void **out)
{
	void *ring = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	*out = ring;
	return 0;
}

static int map_ring(SKID_UNUSED struct skid_host *host, int fd, size_t size, void **out)
{
	return map_with(PROT_READ | PROT_WRITE, fd, size, out);
}

static int map_read_only(SKID_UNUSED struct skid_host *host, int fd, size_t size, void **out)
{
	return map_with(PROT_READ, fd, size, out);
}

static void unmap_ring(SKID_UNUSED struct skid_host *host, void *ring, size_t size)
{
	munmap(ring, size);
}

static void close_event(SKID_UNUSED struct skid_host *host, int fd)
{
	close(fd);
}

const struct skid_kernel skid_real_kernel = {
	.open = open_event,
	.ioctl = control_event,
	.read = read_event,
	.map = map_ring,
	.map_read_only = map_read_only,
	.unmap = unmap_ring,
	.close = close_event,
};
