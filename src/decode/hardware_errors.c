/* Bits and codes are those of Intel's SDM volume 3, AMD's APM volume 2, PCI Express AER and UEFI's error records. */
#include "decode/hardware_errors.h"

#include <inttypes.h>

#define BIT(number) (1ULL << (number))
#define NAME_IN(names, index) ((index) < SKID_COUNT(names) && (names)[index] ? (names)[index] : "unknown")

struct report {
	struct skid_buf *out;
	const struct skid_trace_format *format;
	struct skid_bytes raw;
};

/* Fields come and go with the kernel's version. One that is absent reads as 0, or as empty. */
static uint64_t number(const struct report *report, const char *name)
{
	const struct skid_trace_field *field = skid_trace_field_named(report->format, name);
	return field ? skid_trace_field_number(field, report->raw) : 0;
}

static void add_text(const struct report *report, const char *before, const char *name)
{
	const struct skid_trace_field *field = skid_trace_field_named(report->format, name);
	struct skid_bytes bytes = field ? skid_trace_field_bytes(field, report->raw) : (struct skid_bytes){ 0 };
	if (!bytes.size)
		return;
	skid_buf_puts(report->out, before);
	skid_trace_field_print(report->out, field, bytes);
}

/* The names of the set bits among @count, from the top. */
static void add_flags(struct skid_buf *out, const char *before, const char *between, uint64_t bits,
		      const char *const *names, size_t count)
{
	for (size_t bit = count; bit--;) {
		if (bits & BIT(bit) && names[bit]) {
			skid_buf_printf(out, "%s%s", before, names[bit]);
			before = between;
		}
	}
}

enum {
	STATUS_POISON = 43,
	STATUS_DEFERRED = 44,
	STATUS_ACTION_REQUIRED = 55,
	STATUS_SIGNALLED = 56,
	STATUS_CONTEXT_CORRUPT = 57,
	STATUS_HAS_ADDRESS = 58,
	STATUS_UNCORRECTED = 61,
	STATUS_OVERFLOW = 62,
	CAPABILITY_COUNTS = 10,
	CAPABILITY_RECOVERY = 24,
	VENDOR_AMD = 2,
	VENDOR_HYGON = 9,
};

static const char *gravity(uint64_t status, bool is_amd, bool can_recover)
{
	if (is_amd && status & BIT(STATUS_DEFERRED))
		return "uncorrected error (deferred)";
	if (!(status & BIT(STATUS_UNCORRECTED)))
		return "corrected error";
	if (status & BIT(STATUS_CONTEXT_CORRUPT))
		return "uncorrected error (fatal)";
	if (is_amd || !can_recover)
		return "uncorrected error";
	return !(status & BIT(STATUS_SIGNALLED))      ? "uncorrected error (no action required)"
	       : status & BIT(STATUS_ACTION_REQUIRED) ? "uncorrected error (action required)"
						      : "uncorrected error (action optional)";
}

/* Where the first bit is set says which form the low 16 bits of the status have. */
static void add_error_code(struct skid_buf *out, unsigned code, bool is_amd)
{
	static const char *const simple[] = {
		"no error",
		"unclassified",
		"microcode ROM parity",
		"external",
		"functional redundancy check",
		"internal parity",
		"SMM handler code access violation",
	};
	static const char *const levels[] = { "level 0", "level 1", "level 2", "generic" };
	static const char *const kinds[] = { "instruction", "data", "generic" };
	static const char *const requests[] = { "access",    "read",	   "write",
						"data read", "data write", "instruction fetch",
						"prefetch",  "eviction",   "snoop" };
	static const char *const transactions[] = { "access", "read", "write", "address or command", "scrubbing" };
	const char *level = levels[code & 3], *kind = NAME_IN(kinds, code >> 2 & 3);
	const char *request = NAME_IN(requests, code >> 4 & 15);
	code &= ~0x1000U; /* It only says that further reports are filtered. */
	if (code >> 11 == 1) {
		skid_buf_printf(out, "bus or interconnect %s%s", request, code & 0x100 ? ", timed out" : "");
	} else if (code >> 10 == 1) {
		skid_buf_puts(out, code == 0x400 && !is_amd ? "internal timer" : "internal");
	} else if (code >> 8 == 1) {
		skid_buf_printf(out, "%s %s cache %s", level, kind, request);
	} else if (!is_amd && (code >> 7 == 1 || code >> 7 == 5)) {
		skid_buf_printf(out, "%s %s", code >> 7 == 1 ? "memory" : "extended memory",
				NAME_IN(transactions, code >> 4 & 7));
		if ((code & 15) != 15)
			skid_buf_printf(out, " on channel %u", code & 15);
	} else if (code >> 4 == 1) {
		skid_buf_printf(out, "%s %s TLB", level, kind);
	} else if (!is_amd && code >> 2 == 3) {
		skid_buf_printf(out, "%s cache", level);
	} else if (!is_amd && code < SKID_COUNT(simple)) {
		skid_buf_puts(out, simple[code]);
	} else {
		skid_buf_printf(out, "code %#x", code);
	}
}

static void describe_machine_check(const struct report *report)
{
	static const char *const common[64] = {
		[63] = "VAL", [62] = "OVER", [61] = "UC", [60] = "EN", [59] = "MISCV", [58] = "ADDRV", [57] = "PCC"
	};
	static const char *const intel[] = { [STATUS_SIGNALLED] = "S", [STATUS_ACTION_REQUIRED] = "AR" };
	static const char *const amd[] = { [55] = "TCC",
					   [53] = "SYNDV",
					   [46] = "CECC",
					   [45] = "UECC",
					   [STATUS_DEFERRED] = "DEFERRED",
					   [STATUS_POISON] = "POISON",
					   [40] = "SCRUB" };
	static const char *const global[] = { "RIPV", "EIPV", "MCIP", "LMCE" };
	struct skid_buf *out = report->out;
	uint64_t status = number(report, "status"), capabilities = number(report, "mcgcap");
	bool is_amd = number(report, "cpuvendor") == VENDOR_AMD || number(report, "cpuvendor") == VENDOR_HYGON;
	bool can_recover = capabilities & BIT(CAPABILITY_RECOVERY);
	skid_buf_printf(out, "%s on CPU %" PRIu64 ", bank %" PRIu64 ": ", gravity(status, is_amd, can_recover),
			number(report, "cpu"), number(report, "bank"));
	add_error_code(out, (uint16_t)status, is_amd);
	if (status & BIT(STATUS_HAS_ADDRESS))
		skid_buf_printf(out, ", address %#" PRIx64, number(report, "addr"));
	uint64_t corrected = status >> 38 & 0x7fff;
	if (!is_amd && capabilities & BIT(CAPABILITY_COUNTS) && corrected > 1)
		skid_buf_printf(out, ", %" PRIu64 " corrected in all", corrected);
	if (status & BIT(STATUS_OVERFLOW))
		skid_buf_puts(out, ", and others that were not logged");
	add_flags(out, "; status ", " ", status, common, SKID_COUNT(common));
	if (is_amd || can_recover)
		add_flags(out, " ", " ", status, is_amd ? amd : intel, is_amd ? SKID_COUNT(amd) : SKID_COUNT(intel));
	add_flags(out, "; global ", " ", number(report, "mcgstatus"), global, SKID_COUNT(global));
}

static void describe_memory_controller(const struct report *report)
{
	static const char *const types[] = { "corrected", "uncorrected", "uncorrected (deferred)",
					     "uncorrected (fatal)", "informational" };
	uint64_t type = number(report, "error_type"), count = number(report, "error_count");
	skid_buf_printf(report->out, "%" PRIu64 " %s error%s in memory controller %" PRIu64, count,
			NAME_IN(types, type), count == 1 ? "" : "s", number(report, "mc_index"));
	add_text(report, ", module ", "label");
	if (number(report, "address"))
		skid_buf_printf(report->out, ", address %#" PRIx64, number(report, "address"));
	add_text(report, ": ", "msg");
}

static void describe_pci(const struct report *report)
{
	static const char *const severities[] = { "uncorrected error", "uncorrected error (fatal)", "corrected error" };
	static const char *const corrected[] = {
		[0] = "receiver error",
		[6] = "bad TLP",
		[7] = "bad DLLP",
		[8] = "replay count rollover",
		[12] = "replay timer timeout",
		[13] = "advisory non-fatal",
		[14] = "internal",
		[15] = "header log overflow",
	};
	static const char *const uncorrected[] = {
		[4] = "data link protocol",
		[5] = "surprise down",
		[12] = "poisoned TLP",
		[13] = "flow control protocol",
		[14] = "completion timeout",
		[15] = "completer abort",
		[16] = "unexpected completion",
		[17] = "receiver overflow",
		[18] = "malformed TLP",
		[19] = "ECRC",
		[20] = "unsupported request",
		[21] = "ACS violation",
		[22] = "internal",
		[23] = "multicast TLP blocked",
		[24] = "atomic egress blocked",
		[25] = "TLP prefix blocked",
		[26] = "poisoned TLP egress blocked",
	};
	uint64_t severity = number(report, "severity");
	bool is_corrected = severity == 2;
	skid_buf_puts(report->out, NAME_IN(severities, severity));
	add_text(report, " on PCIe device ", "dev_name");
	add_flags(report->out, ": ", ", ", number(report, "status"), is_corrected ? corrected : uncorrected,
		  is_corrected ? SKID_COUNT(corrected) : SKID_COUNT(uncorrected));
}

static void describe_firmware_memory(const struct report *report)
{
	static const char *const severities[] = { "uncorrected error", "uncorrected error (fatal)", "corrected error",
						  "informational report" };
	static const char *const types[] = {
		"unknown",
		"no error",
		"single-bit ECC",
		"multi-bit ECC",
		"single-symbol ChipKill ECC",
		"multi-symbol ChipKill ECC",
		"master abort",
		"target abort",
		"parity",
		"watchdog timeout",
		"invalid address",
		"mirror broken",
		"memory sparing",
		"corrected by scrubbing",
		"found by scrubbing",
		"memory mapped out",
	};
	uint64_t severity = number(report, "sev"), type = number(report, "etype"), address = number(report, "pa");
	skid_buf_printf(report->out, "%s in memory: %s", NAME_IN(severities, severity), NAME_IN(types, type));
	if (address != UINT64_MAX)
		skid_buf_printf(report->out, ", address %#" PRIx64, address);
	add_text(report, ", part ", "fru_text");
}

/* The kernel has put these in its own order. Older ones leave the severity out of an Arm error. */
static const char *firmware_severity(const struct report *report)
{
	static const char *const severities[] = { "informational report", "corrected error", "uncorrected error",
						  "uncorrected error (fatal)" };
	uint64_t severity = number(report, "sev");
	return skid_trace_field_named(report->format, "sev") ? NAME_IN(severities, severity) : "error";
}

static void describe_arm(const struct report *report)
{
	skid_buf_printf(report->out, "%s in the processor with MPIDR %#" PRIx64, firmware_severity(report),
			number(report, "mpidr"));
	if (skid_trace_field_named(report->format, "cpu") && (int64_t)number(report, "cpu") >= 0)
		skid_buf_printf(report->out, ", CPU %" PRIu64, number(report, "cpu"));
}

static void describe_vendor_section(const struct report *report)
{
	skid_buf_printf(report->out, "%s, in %" PRIu64 " bytes of a vendor's own format", firmware_severity(report),
			number(report, "len"));
	add_text(report, ", part ", "fru_text");
}

static void describe_page_failure(const struct report *report)
{
	static const char *const results[] = { "ignored it", "could not isolate it", "will isolate it later",
					       "isolated it" };
	uint64_t result = number(report, "result");
	skid_buf_printf(report->out, "bad memory in page frame %#" PRIx64 ": the kernel %s", number(report, "pfn"),
			NAME_IN(results, result));
}

static const struct describer {
	const char *name;
	void (*describe)(const struct report *report);
} describers[] = {
	{ "mce_record", describe_machine_check },
	{ "mc_event", describe_memory_controller },
	{ "aer_event", describe_pci },
	{ "extlog_mem_event", describe_firmware_memory },
	{ "arm_event", describe_arm },
	{ "non_standard_event", describe_vendor_section },
	{ "memory_failure_event", describe_page_failure },
};

/* This runs for every tracepoint sample that is printed. The systems are mce, ras and memory_failure. */
static const struct describer *describer_of(const struct skid_trace_format *format)
{
	const char *system = format->system ?: "";
	for (size_t i = 0; (*system == 'm' || !strcmp(system, "ras")) && i < SKID_COUNT(describers); i++) {
		if (!strcmp(format->name, describers[i].name))
			return &describers[i];
	}
	return NULL;
}

bool skid_is_hardware_error(const struct skid_trace_format *format)
{
	return describer_of(format);
}

void skid_hardware_error_describe(struct skid_buf *out, const struct skid_trace_format *format, struct skid_bytes raw)
{
	const struct describer *describer = describer_of(format);
	if (describer)
		describer->describe(&(struct report){ out, format, raw });
}
