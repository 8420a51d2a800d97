#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

int skid_read_all(int fd, size_t limit, struct skid_buf *out)
{
	for (size_t total = 0; total <= limit;) {
		char *room = skid_buf_reserve(out, 4096);
		if (!room)
			return ENOMEM;
		ssize_t got = read(fd, room, out->capacity - out->size - 1);
		if (!got)
			return 0;
		if (got < 0 && errno != EINTR)
			return errno;
		if (got > 0) {
			out->size += got;
			total += got;
		}
	}
	return EFBIG;
}

int skid_read_file(const char *path, size_t limit, struct skid_buf *out)
{
	SKID_AUTO(skid_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? errno : skid_read_all(fd, limit, out);
}

struct skid_error *skid_write_all(int fd, const void *data, size_t size, const char *what)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);
		if (written < 0 && errno != EINTR)
			return skid_error_os(errno, "cannot write to %s", what);
		if (written > 0)
			done += written;
	}
	return NULL;
}

bool skid_descriptors_left(int fd)
{
	int spare[6];
	size_t count = 0;
	while (count < SKID_COUNT(spare) && (spare[count] = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	for (size_t i = 0; i < count; i++)
		close(spare[i]);
	return count == SKID_COUNT(spare);
}
