/* usage: stages [PARSE [RENDER]]. Spends that many tenths of a second of CPU time in each. */
#include "spin.h"

#ifdef REBUILT
#define parse(...) parse_clone(__VA_ARGS__)
FRAME static void parse_clone(double seconds) __asm__("parse.constprop.0");
#endif

FRAME static void parse(double seconds)
{
	FOR_SECONDS(seconds)
	work(200000);
}

FRAME static void render(double seconds)
{
	FOR_SECONDS(seconds)
	work(200001);
}

int main(int argc, char **argv)
{
	parse(number_argument(argc, argv, 1, 3) / 10);
	render(number_argument(argc, argv, 2, 3) / 10);
	return 0;
}
