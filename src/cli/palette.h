/* palette.h: what each ink looks like on terminals with 256 colours, with 8, and with none. */
#pragma once

#include "browse/canvas.h"

/** Colours are the terminal's numbers; -1 is its own. */
struct cli_look {
	short text, ground;
	bool bold, dim, reverse, underline;
};

struct cli_look cli_look_of(enum skid_ink ink, bool selected, int colours);
