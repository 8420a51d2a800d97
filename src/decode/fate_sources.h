/* fate_sources.h: the decoder of each source, and what they share. */
#pragma once

#include <endian.h>

#include "decode/fate.h"

#define SKID_BITS(word, first, count) ((uint32_t)((word) >> (first) & ((1ULL << (count)) - 1)))
#define SKID_BIT(word, position) ((bool)((word) >> (position)&1))

SKID_INLINE void skid_fate_tell_if(struct skid_fate *fate, bool known, enum skid_fact fact, bool value)
{
	fate->known |= (1U << fact) * known;
	fate->facts |= (1U << fact) * (known & value);
}

SKID_INLINE void skid_fate_tell(struct skid_fate *fate, enum skid_fact fact, bool value)
{
	skid_fate_tell_if(fate, true, fact, value);
}

SKID_INLINE void skid_fate_measure_if(struct skid_fate *fate, bool known, enum skid_measure measure, uint32_t value)
{
	fate->measured |= (1U << measure) * known;
	fate->slots[measure % SKID_MEASURE_SLOTS] = value & -(uint32_t)known;
}

/** Both payloads are a little-endian u32 and then registers, whatever the byte order of the file. */
static inline uint64_t skid_payload_register(struct skid_bytes raw, size_t index)
{
	return le64toh(((const skid_u64 *)(raw.data + sizeof(uint32_t)))[index]);
}

/** The u32, if @registers follow it; else 0. */
static inline uint32_t skid_payload_head(struct skid_bytes raw, size_t registers)
{
	return raw.size < sizeof(uint32_t) + registers * sizeof(uint64_t) ? 0 : le32toh(*(const skid_u32 *)raw.data);
}

/* Each adds to a zeroed fate, or gives false and adds nothing. */
bool skid_ibs_op_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			struct skid_fate *fate);
bool skid_ibs_fetch_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			   struct skid_fate *fate);
bool skid_profileme_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			   struct skid_fate *fate);
bool skid_pebs_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
		      struct skid_fate *fate);

void skid_ibs_op_print(struct skid_buf *out, const struct skid_fate_decoder *decoder, struct skid_bytes raw);
void skid_ibs_fetch_print(struct skid_buf *out, const struct skid_fate_decoder *decoder, struct skid_bytes raw);
void skid_profileme_print(struct skid_buf *out, const struct skid_fate_decoder *decoder, struct skid_bytes raw);

/** A field of a register, for dumps. A table of them ends with a zeroed row. */
struct skid_register_field {
	const char *name;
	uint8_t first, count, width;
	unsigned needs; /* It is shown only if the caller has all these bits. */
};

/** Starts a line with a register's name and value. */
void skid_register_print(struct skid_buf *out, const char *name, uint64_t value);
void skid_register_print_fields(struct skid_buf *out, uint64_t value, const struct skid_register_field *fields,
				unsigned has);
