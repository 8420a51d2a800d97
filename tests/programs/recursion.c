/*
 * usage: recursion DEPTH [SECONDS [SECONDS_A_TURN [SECONDS_A_TURN_OF_B]]]
 * Works at the bottom of a recursion with 256 bytes of locals a level. Given a turn, it takes turns between
 * two routes whose stacks differ only in the outermost frame and in the leaf: via_a ends in leaf_a, via_b in leaf_b.
 */
#include "spin.h"

static int depth;
static double turn, turn_of_b;
static void (*leaf)(void);

FRAME static void leaf_a(void)
{
	FOR_SECONDS(turn)
	work(100000);
}

FRAME static void leaf_b(void)
{
	FOR_SECONDS(turn_of_b)
	work(100001);
}

FRAME static void recurse(int level)
{
	volatile char locals[256];
	locals[0] = 0;
	if (level < depth)
		recurse(level + 1);
	else
		leaf();
	locals[1] = locals[0];
}

FRAME static void via_a(void)
{
	leaf = leaf_a;
	recurse(1);
}

FRAME static void via_b(void)
{
	leaf = leaf_b;
	recurse(1);
}

int main(int argc, char **argv)
{
	depth = (int)number_argument(argc, argv, 1, 50);
	double seconds = number_argument(argc, argv, 2, 0.3);
	turn = number_argument(argc, argv, 3, seconds);
	turn_of_b = number_argument(argc, argv, 4, turn);
	FOR_SECONDS(seconds)
	{
		via_a();
		if (turn < seconds)
			via_b();
	}
	return 0;
}
