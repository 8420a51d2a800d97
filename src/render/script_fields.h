/* script_fields.h: the fields that `skid script` prints, and which of them each event gets. */
#pragma once

#include "perfdata/header.h"

/* In the order of printing. */
enum skid_script_field {
	SKID_F_COMM,
	SKID_F_PID,
	SKID_F_TID,
	SKID_F_CPU,
	SKID_F_MISC,
	SKID_F_TOD,
	SKID_F_TIME,
	SKID_F_PERIOD,
	SKID_F_EVENT,
	SKID_F_FLAGS,
	SKID_F_TRACE,
	SKID_F_ADDR,
	SKID_F_DATA_SRC,
	SKID_F_WEIGHT,
	SKID_F_INS_LAT,
	SKID_F_RETIRE_LAT,
	SKID_F_INSN_FATE,
	SKID_F_CGROUP,
	SKID_F_IP,
	SKID_F_SYM,
	SKID_F_SYMOFF,
	SKID_F_DSO,
	SKID_F_DSOFF,
	SKID_F_SRCLINE,
	SKID_F_IREGS,
	SKID_F_UREGS,
	SKID_F_BRSTACK,
	SKID_F_BRSTACKSYM,
	SKID_F_BRSTACKOFF,
	SKID_F_BPF_OUTPUT,
	SKID_F_INSNLEN,
	SKID_F_INSN,
	SKID_F_DISASM,
	SKID_F_PHYS_ADDR,
	SKID_F_DATA_PAGE_SIZE,
	SKID_F_CODE_PAGE_SIZE,
	SKID_F_SRCCODE,
	SKID_F_COUNT,
};

#define SKID_F(name) (1ULL << SKID_F_##name)

/* What "TYPE:" in a list of fields can name. */
enum skid_event_class {
	SKID_CLASS_HARDWARE,
	SKID_CLASS_SOFTWARE,
	SKID_CLASS_TRACEPOINT,
	SKID_CLASS_RAW,
	SKID_CLASS_BREAKPOINT,
	SKID_CLASS_OTHER,
	SKID_CLASS_COUNT,
};

/** What -F asked for. Zero-initialise for the defaults. */
struct skid_field_choice {
	struct skid_class_choice {
		bool replaces_defaults;
		uint64_t added, removed;
	} by_class[SKID_CLASS_COUNT];
};

/** Applies one -F: "[TYPE:]FIELD,..." or "[TYPE:]+FIELD,-FIELD,...". */
SKID_MUST_USE struct skid_error *skid_field_choice_parse(struct skid_field_choice *choice, const char *text);

/** Fails if a field was asked for that no event of its class carries; notes one that only some carry. */
SKID_MUST_USE struct skid_error *skid_field_choice_check(const struct skid_field_choice *choice,
							 const struct skid_header *header, struct skid_notes *notes);

/** The SKID_F() bits for one event. @stacks: callchains are shown. */
uint64_t skid_field_choice_for(const struct skid_field_choice *choice, const struct skid_attr *attr, bool stacks);

/** Those asked for by name, for any class. */
uint64_t skid_field_choice_named(const struct skid_field_choice *choice);

const char *skid_script_field_name(enum skid_script_field field);
