/* Spins in first_phase() until the file that is its first argument exists, then in second_phase() until it is gone. */
#include <unistd.h>

#include "spin.h"

static FRAME void first_phase(void)
{
	work(1000000);
}

static FRAME void second_phase(void)
{
	work(1000001);
}

static FRAME void driver(const char *flag)
{
	while (access(flag, F_OK))
		first_phase();
	while (!access(flag, F_OK))
		second_phase();
}

int main(int argc, char **argv)
{
	alarm(120);
	if (argc > 1)
		driver(argv[1]);
	return 3;
}
