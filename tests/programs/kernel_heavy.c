/* usage: kernel_heavy [SECONDS]. Spends nearly all of its time in read(). */
#include <fcntl.h>
#include <unistd.h>

#include "spin.h"

FRAME static void minor_function(void)
{
	work(3000);
}

int main(int argc, char **argv)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	FOR_SECONDS(number_argument(argc, argv, 1, 0.5))
	{
		for (int i = 0; i < 4; i++) {
			if (read(fd, buffer, sizeof(buffer)) < 0)
				return 1;
		}
		minor_function();
	}
	return 0;
}
