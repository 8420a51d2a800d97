#include "cli/palette.h"

enum {
	OWN = -1,
	BLACK,
	RED,
	GREEN,
	YELLOW,
	BLUE,
	MAGENTA,
	CYAN,
	WHITE,
	SELECTED_GROUND = 24,
	BRIGHT_WHITE = 231,
};

/* Colours for text are of middle brightness, so that they can be read on light and on dark. */
static const struct {
	short text, ground, selected_text; /* With 256 colours. */
	short basic; /* With 8: of the ground if it has one, else of the text. */
	bool bold;
} inks[SKID_INK_COUNT] = {
	[SKID_INK_PLAIN] = { OWN, OWN, BRIGHT_WHITE, OWN, false },
	[SKID_INK_DIM] = { 244, OWN, 152, OWN, false },
	[SKID_INK_BOLD] = { OWN, OWN, BRIGHT_WHITE, OWN, true },
	[SKID_INK_ACCENT] = { 32, OWN, 159, CYAN, false },
	[SKID_INK_HOT] = { 203, OWN, 217, RED, true },
	[SKID_INK_WARM] = { 172, OWN, 222, YELLOW, false },
	[SKID_INK_KERNEL] = { 35, OWN, 157, GREEN, false },
	[SKID_INK_BLOCKED] = { 69, OWN, 153, BLUE, false },
	[SKID_INK_WAITING] = { 170, OWN, 219, MAGENTA, false },
	[SKID_INK_WARNING] = { 166, OWN, 222, YELLOW, true },
	[SKID_INK_BADGE] = { 16, 208, BRIGHT_WHITE, YELLOW, true },
	[SKID_INK_CHIP] = { 16, 110, BRIGHT_WHITE, CYAN, false },
	[SKID_INK_BOX_FAINT] = { 16, 248, BRIGHT_WHITE, WHITE, false },
	[SKID_INK_BOX_MATCH] = { BRIGHT_WHITE, 127, BRIGHT_WHITE, MAGENTA, true },
	[SKID_INK_BOX_BLOCKED] = { 16, 111, BRIGHT_WHITE, BLUE, false },
	[SKID_INK_BOX_WAITING] = { 16, 183, BRIGHT_WHITE, CYAN, false },
	[SKID_INK_BOX_KERNEL] = { 16, 108, BRIGHT_WHITE, GREEN, false },
	{ 16, 114, BRIGHT_WHITE, GREEN, false },
	{ 16, 150, BRIGHT_WHITE, GREEN, false },
	[SKID_INK_BOX_USER] = { 16, 209, BRIGHT_WHITE, RED, false },
	{ 16, 215, BRIGHT_WHITE, YELLOW, false },
	{ 16, 216, BRIGHT_WHITE, RED, false },
	{ 16, 221, BRIGHT_WHITE, YELLOW, false },
	{ 16, 222, BRIGHT_WHITE, YELLOW, false },
	{ 16, 210, BRIGHT_WHITE, RED, false },
};

struct cli_look cli_look_of(enum skid_ink ink, bool selected, int colours)
{
	bool has_ground = inks[ink].ground != OWN, bold = inks[ink].bold;
	if (colours >= 256 && selected)
		return (struct cli_look){ inks[ink].selected_text, SELECTED_GROUND, .bold = bold || has_ground };
	if (colours >= 256)
		return (struct cli_look){ inks[ink].text, inks[ink].ground, .bold = bold };
	if (selected)
		return (struct cli_look){ OWN, OWN, .bold = bold || has_ground, .reverse = true };
	if (colours >= 8 && has_ground)
		return (struct cli_look){ BLACK, inks[ink].basic, .bold = false };
	bool is_box = ink >= SKID_INK_BOX_FAINT;
	short text = (short)(colours >= 8 ? inks[ink].basic : OWN);
	return (struct cli_look){ text,
				  OWN,
				  bold,
				  .dim = ink == SKID_INK_DIM || ink == SKID_INK_BOX_FAINT,
				  .reverse = has_ground && !is_box,
				  .underline = is_box };
}
