#include "render/palette.h"

const struct skid_kind_style skid_kind_styles[SKID_LABEL_KINDS] = {
	[SKID_LABEL_USER] = { "user code", 0xf4846b, 0xfcd271 },
	[SKID_LABEL_KERNEL] = { "kernel", 0x62c4b0, 0x9fdcc4 },
	[SKID_LABEL_JIT] = { "JIT code", 0xa6cf62, 0xd5e27f },
	[SKID_LABEL_THREAD] = { "command", 0xd9d2c7, 0xd9d2c7 },
	[SKID_LABEL_GAP] = { "unknown or merged", 0xcfd1d6, 0xcfd1d6 },
	[SKID_LABEL_BLOCKED] = { "blocked", 0x86b5f2, 0x86b5f2 },
	[SKID_LABEL_WAITING] = { "waiting to run", 0xc9a2ee, 0xc9a2ee },
};

uint32_t skid_colour_mix(uint32_t from, uint32_t to, double share)
{
	uint32_t mixed = 0;
	for (unsigned shift = 0; shift < 24; shift += 8)
		mixed |= (uint32_t)((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share + 0.5) << shift;
	return mixed;
}

static double fraction_of(const char *text)
{
	return (double)(skid_hash_bytes(text, strlen(text)) & 0xff) / 0xff;
}

uint32_t skid_label_colour(const struct skid_label *label)
{
	const struct skid_kind_style *style = &skid_kind_styles[label->kind];
	return skid_colour_mix(style->from, style->to,
			       0.5 * fraction_of(label->binary) + 0.5 * fraction_of(label->name));
}
