/* Spends three parts of its time on one line and one part on another, which is inlined. Built freestanding, too. */
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define SLOW_LOOP(value, count) \
	for (long left = (count); left; left--) { \
		(value) = (value) * (value) + 1; \
		KEEP(value); \
	}

unsigned long helper(unsigned long value);
unsigned long hot_loops(unsigned long value, long count);

static inline unsigned long stir(unsigned long value, long count)
{
	SLOW_LOOP(value, count) /* LIGHT */
	return value;
}

__attribute__((noinline)) unsigned long helper(unsigned long value)
{
	KEEP(value);
	return value;
}

__attribute__((noinline)) unsigned long hot_loops(unsigned long value, long count)
{
	SLOW_LOOP(value, 3 * count) /* HEAVY */
	value = helper(value);
	return stir(value, count) + 1; /* CALLS_LIGHT */
}

int main(int argc, char **argv)
{
	unsigned long value = (unsigned long)argv;
	for (int round = 0; round < 400; round++)
		value = hot_loops(value, 250001L * argc);
	return value == 42;
}
