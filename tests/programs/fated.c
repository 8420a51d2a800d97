/* A load, a branch and a store on known lines, for planted instruction samples. It needs no C library. */
long walk(const long *values, long count, volatile long *found);
void _start(void);

long walk(const long *values, long count, volatile long *found)
{
	long sum = 0;
	for (long i = 0; i < count; i++) {
		if (values[i] & 1)
			*found = i;
		sum += values[i];
	}
	return sum;
}

void _start(void)
{
	static long values[64], found;
	for (;;)
		found = walk(values, 64, &found);
}
