/* Preloaded into perf, makes every perf_event_open() succeed, so that it shows the attributes it first chose. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...);

long syscall(long number, ...)
{
	if (number == SYS_perf_event_open)
		return open("/dev/zero", O_RDONLY | O_CLOEXEC);
	long words[6];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
