/* profileme.c: the fate of an instruction that an Alpha EV67 or later tagged. */
#include "decode/fate_sources.h"

/* The payload's registers, after its version. Later versions only append. */
enum {
	PMPC,
	I_STAT,
	PCTR_CTL,
	REGISTER_COUNT
};

/* Sets of trap types. */
enum {
	ABORTING_TRAPS = 0x1fd, /* 0, and 2 to 8. */
	DTB_MISSES = 1 << 2 | 1 << 3 | 1 << 6,
	UNALIGNED = 1 << 5,
};

/* Where PALcode is entered, in the low 15 bits of PMPC. */
enum {
	ENTRY_ACCESS_VIOLATION = 0x481,
	ENTRY_ITB_MISS = 0x581,
	ENTRY_INTERRUPT = 0x681,
};

bool skid_profileme_decode(const struct skid_fate_decoder *decoder, const struct skid_sample *sample,
			   struct skid_fate *fate)
{
	if (!skid_payload_head(sample->raw, REGISTER_COUNT))
		return false;
	uint64_t pc = skid_payload_register(sample->raw, PMPC), status = skid_payload_register(sample->raw, I_STAT),
		 control = skid_payload_register(sample->raw, PCTR_CTL);

	/* Each of these makes the later ones stale, so the order matters. */
	bool killed = SKID_BIT(control, 26);
	bool trapped = !killed && SKID_BIT(status, 39);
	bool mispredicted = trapped && SKID_BIT(status, 40);
	uint32_t trap = trapped && !mispredicted ? 1U << SKID_BITS(status, 34, 4) : 0;
	bool aborted = trap & ABORTING_TRAPS;
	bool retired = trapped ? !aborted : !killed && SKID_BIT(control, 1);

	skid_fate_tell(fate, SKID_FACT_RETIRED, retired);
	skid_fate_tell(fate, SKID_FACT_KILLED, killed);
	skid_fate_tell(fate, SKID_FACT_ABORTED, aborted);
	skid_fate_tell(fate, SKID_FACT_INVALID, !retired && !killed && !aborted);
	skid_fate_tell(fate, SKID_FACT_TRAPPED, trapped);
	skid_fate_tell(fate, SKID_FACT_MISPREDICTED, mispredicted);
	skid_fate_tell_if(fate, retired && !trapped, SKID_FACT_TAKEN, SKID_BIT(control, 0));
	skid_fate_tell(fate, SKID_FACT_STALLED, SKID_BIT(control, 27));
	skid_fate_tell(fate, SKID_FACT_ICACHE_MISS, SKID_BIT(status, 33));
	skid_fate_tell(fate, SKID_FACT_ITLB_MISS, SKID_BITS(pc, 0, 15) == ENTRY_ITB_MISS);
	skid_fate_tell_if(fate, retired || aborted, SKID_FACT_DTLB_MISS, trap & DTB_MISSES);
	skid_fate_tell_if(fate, retired || aborted, SKID_FACT_MISALIGNED, trap & UNALIGNED);
	skid_fate_measure_if(fate, true, SKID_MEASURE_WINDOW_CYCLES + SKID_BITS(control, 2, 2),
			     SKID_BITS(control, 6, 20));
	fate->trap = (uint8_t)(mispredicted ? SKID_TRAP_MISPREDICT : SKID_BITS(status, 34, 4));

	if (SKID_BIT(pc, 0)) {
		fate->misplaced = fate->has_pal_pc = true;
		fate->pal_pc = pc & ~3ULL;
	} else if (decoder->sample_type & PERF_SAMPLE_DATA_SRC) {
		bool known = sample->data_source & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE | PERF_MEM_OP_PFETCH);
		skid_fate_tell_if(fate, known, SKID_FACT_LOAD, sample->data_source & PERF_MEM_OP_LOAD);
		skid_fate_tell_if(fate, known, SKID_FACT_STORE, sample->data_source & PERF_MEM_OP_STORE);
		fate->data_source = sample->data_source;
	}
	return true;
}

static const char *entry_name(uint64_t pc)
{
	switch (SKID_BITS(pc, 0, 15)) {
	case ENTRY_ACCESS_VIOLATION:
		return " (instruction access violation)";
	case ENTRY_ITB_MISS:
		return " (ITB miss)";
	case ENTRY_INTERRUPT:
		return " (interrupt)";
	default:
		return "";
	}
}

void skid_profileme_print(struct skid_buf *out, SKID_UNUSED const struct skid_fate_decoder *decoder,
			  struct skid_bytes raw)
{
	static const struct skid_register_field status[] = {
		{ "OVR", 30, 3, 0, 0 },
		{ "ICM", 33, 1, 0, 0 },
		{ "TrapType", 34, 4, 0, 0 },
		{ "LSO", 38, 1, 0, 0 },
		{ "TRP", 39, 1, 0, 0 },
		{ "MIS", 40, 1, 0, 0 },
		{ 0 },
	};
	static const struct skid_register_field control[] = {
		{ "TAK", 0, 1, 0, 0 },	    { "VAL", 1, 1, 0, 0 },     { "SL1", 2, 2, 0, 0 },
		{ "SL0", 4, 1, 0, 0 },	    { "PCTR1", 6, 20, 0, 0 },  { "Killed", 26, 1, 0, 0 },
		{ "Stalled", 27, 1, 0, 0 }, { "PCTR0", 28, 20, 0, 0 }, { 0 },
	};
	uint32_t version = skid_payload_head(raw, REGISTER_COUNT);
	if (!version)
		return;
	uint64_t pc = skid_payload_register(raw, PMPC);
	skid_buf_printf(out, "profileme:\tversion %u\n", version);
	skid_register_print(out, "pmpc", pc);
	skid_buf_printf(out, " PAL %d%s\n", SKID_BIT(pc, 0), entry_name(pc));
	skid_register_print(out, "i_stat", skid_payload_register(raw, I_STAT));
	skid_register_print_fields(out, skid_payload_register(raw, I_STAT), status, 0);
	skid_buf_putc(out, '\n');
	skid_register_print(out, "pctr_ctl", skid_payload_register(raw, PCTR_CTL));
	skid_register_print_fields(out, skid_payload_register(raw, PCTR_CTL), control, 0);
	skid_buf_putc(out, '\n');
}
