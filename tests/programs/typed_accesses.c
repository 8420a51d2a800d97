/* Functions whose every access to memory has a known type and field. It need not run. */
struct point {
	int x, y;
};

typedef struct {
	long total;
} tally;

struct node {
	struct node *next;
	char padding[64];
	struct point corner;
	tally *counts;
};

struct node origin;

static __attribute__((noinline, used)) int by_argument(const struct node *node)
{
	return node->corner.y;
}

static __attribute__((noinline, used)) long by_chain(struct node *node)
{
	return node->next->counts->total;
}

static __attribute__((noinline, used)) int by_global(void)
{
	return origin.corner.x;
}

static __attribute__((noinline, used)) int by_local(void)
{
	struct point local;
	__asm__ volatile("" : "=m"(local));
	local.y = 1;
	__asm__ volatile("" : "+m"(local));
	return local.y;
}

static __attribute__((noinline, used)) int by_cast(long address)
{
	return *(int *)(address * 3);
}

int main(void)
{
	return 0;
}
