/* Spends its time in spin(): three parts under heavy(), one part under recurse(), which calls itself. */
static volatile long sink;

static __attribute__((noinline)) void spin(long rounds)
{
	volatile char frame[32] = { 0 }; /* So that even this leaf has a frame. */
	for (long i = 0; i < rounds; i++)
		sink += i + frame[0];
}

static __attribute__((noinline)) void heavy(void)
{
	spin(3000000);
	sink++;
}

static __attribute__((noinline)) void recurse(int depth) // NOLINT(misc-no-recursion)
{
	if (depth)
		recurse(depth - 1);
	else
		spin(1000000);
	sink++;
}

int main(void)
{
	for (int i = 0; i < 40; i++) {
		heavy();
		recurse(3);
	}
	return 0;
}
