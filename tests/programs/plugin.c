/* A library for awkward_frames.c to load. */
#include "spin.h"

void plugin_run(double seconds);

FRAME static void plugin_leaf(void)
{
	work(100000);
}

FRAME void plugin_run(double seconds)
{
	FOR_SECONDS(seconds)
	plugin_leaf();
}
