/* ibs_dump.c: every field of an IBS payload, under the names that perf's dump has. */
#include "decode/ibs.h"

#define FIELDS(...) ((const struct skid_register_field[]){ __VA_ARGS__, { 0 } })
#define FLAG(name, position) \
	{ \
		name, position, 1, 0, 0 \
	}
#define FLAG_IF(name, position, needs) \
	{ \
		name, position, 1, 0, needs \
	}

/* What a field may need. */
enum {
	ZEN4 = 1 << 0,
	BRANCH = 1 << 1,
	TRUSTED = 1 << 2,
	COMPLETED = 1 << 3,
	TLB = 1 << 4,
	PAGE_FLAGS = 1 << 5,
	PAGE_CODE = 1 << 6,
	SOCKETS = 1 << 7,
};

static void print_number(struct skid_buf *out, const char *label, uint32_t value, size_t width)
{
	skid_buf_puts(out, label);
	skid_buf_decimal(out, value, width, ' ');
}

static void print_address(struct skid_buf *out, bool valid, const char *name, uint64_t value)
{
	if (!valid)
		return;
	skid_register_print(out, name, value);
	skid_buf_putc(out, '\n');
}

static void print_op_control(struct skid_buf *out, const struct skid_ibs_op *op, unsigned has)
{
	uint64_t control = op->control;
	skid_register_print(out, "ibs_op_ctl", control);
	print_number(out, " MaxCnt ", (SKID_BITS(control, 20, 7) << 16 | SKID_BITS(control, 0, 16)) << 4, 9);
	skid_register_print_fields(
		out, control,
		FIELDS(FLAG_IF("L3MissOnly", 16, ZEN4), FLAG("En", 17), FLAG("Val", 18), FLAG("CntCtl", 19)), has);
	print_number(out, SKID_BIT(control, 19) ? "=uOps CurCnt " : "=cycles CurCnt ", SKID_BITS(control, 32, 27), 9);
	if (SKID_BIT(op->caps, SKID_IBS_CAP_LOAD_LATENCY))
		skid_buf_printf(out, " LdLatThrsh %4u LdLatEn %d", (SKID_BITS(control, 59, 4) + 1) * 128,
				SKID_BIT(control, 63));
	skid_buf_putc(out, '\n');
}

static void print_op_data(struct skid_buf *out, const struct skid_ibs_op *op, unsigned has)
{
	static const struct skid_register_field fields[] = {
		{ "CompToRetCtr", 0, 16, 5, 0 },
		{ "TagToRetCtr", 16, 16, 5, 0 },
		FLAG_IF("OpReturn", 34, BRANCH),
		FLAG_IF("OpBrnTaken", 35, BRANCH),
		FLAG_IF("OpBrnMisp", 36, BRANCH),
		FLAG("BrnRet", 37),
		{ 0 },
	};
	skid_register_print(out, "ibs_op_data", op->data);
	skid_register_print_fields(out, op->data, fields, has);
	skid_buf_putc(out, ' ');
	skid_register_print_fields(out, op->data,
				   FIELDS(FLAG("RipInvalid", 38), FLAG("BrnFuse", 39), FLAG("Microcode", 40)), has);
	skid_buf_putc(out, '\n');
}

static void print_op_source(struct skid_buf *out, const struct skid_ibs_op *op, unsigned has)
{
	enum {
		LAST_SOURCE = 12
	};
	static const char *const names[2][LAST_SOURCE + 1] = {
		{ [2] = "Local node cache", "DRAM", "Remote node cache", [7] = "Other" },
		{ [1] = "Own complex's cache",
		  "Near complex's cache",
		  "DRAM",
		  [5] = "Far complex's cache",
		  "Persistent memory",
		  "I/O",
		  "Extension memory",
		  [12] = "Peer agent's memory" },
	};
	uint32_t source = op->source;
	skid_register_print(out, "ibs_op_data2", op->data2);
	if (source == 2 || (has & ZEN4 && (source == 1 || source == 5)))
		skid_buf_puts(out, SKID_BIT(op->data2, 5) ? " CacheHitSt 1=O-State" : " CacheHitSt 0=M-state");
	skid_register_print_fields(
		out, op->data2,
		FIELDS(FLAG("RmtNode", 4), FLAG_IF("StrmSt", 8, SOCKETS), FLAG_IF("RmtSocket", 9, SOCKETS)), has);
	if (source && source <= LAST_SOURCE) {
		print_number(out, " DataSrc ", source, 0);
		skid_buf_putc(out, '=');
		skid_buf_puts(out, names[has & ZEN4][source] ?: "(reserved)");
	}
	skid_buf_putc(out, '\n');
}

static void print_op_access(struct skid_buf *out, const struct skid_ibs_op *op, unsigned has)
{
	static const struct skid_register_field flags[] = {
		FLAG("LdOp", 0),
		FLAG("StOp", 1),
		FLAG_IF("DcL1TlbMiss", 2, TLB),
		FLAG_IF("DcL2TlbMiss", 3, TLB),
		FLAG_IF("DcL1TlbHit2M", 4, PAGE_FLAGS),
		FLAG_IF("DcL1TlbHit1G", 5, PAGE_FLAGS),
		FLAG_IF("DcL2TlbHit2M", 6, PAGE_FLAGS),
		{ "DcPgSzCode", 4, 2, 0, PAGE_CODE | TLB },
		FLAG("DcMiss", 7),
		FLAG("DcMisAcc", 8),
		FLAG("DcWcMemAcc", 13),
		FLAG("DcUcMemAcc", 14),
		FLAG("DcLockedOp", 15),
		FLAG("DcMissNoMabAlloc", 16),
		FLAG("DcLinAddrValid", 17),
		FLAG("DcPhyAddrValid", 18),
		FLAG_IF("DcL2TlbHit1G", 19, PAGE_FLAGS),
		FLAG_IF("L2Miss", 20, TRUSTED),
		FLAG("SwPf", 21),
		{ 0 },
	};
	static const struct skid_register_field counts[] = {
		{ "OpDcMissOpenMemReqs", 26, 6, 2, TRUSTED },
		{ "DcMissLat", 32, 16, 5, 0 },
		{ "TlbRefillLat", 48, 16, 5, 0 },
		{ 0 },
	};
	skid_register_print(out, "ibs_op_data3", op->data3);
	skid_register_print_fields(out, op->data3, flags, has);
	if (SKID_BITS(op->data3, 22, 4))
		skid_buf_printf(out, " OpMemWidth %2u bytes", 1U << (SKID_BITS(op->data3, 22, 4) - 1));
	skid_register_print_fields(out, op->data3, counts, has);
	skid_buf_putc(out, '\n');
}

void skid_ibs_op_print(struct skid_buf *out, const struct skid_fate_decoder *decoder, struct skid_bytes raw)
{
	struct skid_ibs_op op;
	if (!skid_ibs_op_read(raw, decoder->early_zen3, &op))
		return;
	unsigned has = (SKID_BIT(op.caps, SKID_IBS_CAP_ZEN4) ? ZEN4 : 0) |
		       (SKID_BIT(op.caps, SKID_IBS_CAP_PAGE_SIZE) ? PAGE_CODE : PAGE_FLAGS) |
		       (SKID_BIT(op.caps, SKID_IBS_CAP_REMOTE_SOCKET) ? SOCKETS : 0) |
		       (SKID_BIT(op.data, SKID_IBS_DATA_BRANCH) ? BRANCH : 0) | (op.trusts_data2 ? TRUSTED : 0) |
		       (op.trusts_tlb ? TLB : 0);
	print_op_control(out, &op, has);
	print_address(out, !SKID_BIT(op.data, SKID_IBS_DATA_RIP_INVALID), "IbsOpRip", op.rip);
	print_op_data(out, &op, has);
	if (op.trusts_data2)
		print_op_source(out, &op, has);
	print_op_access(out, &op, has);
	print_address(out, SKID_BIT(op.data3, SKID_IBS_DATA3_LINEAR_VALID), "IbsDCLinAd", op.linear);
	print_address(out, SKID_BIT(op.data3, SKID_IBS_DATA3_PHYSICAL_VALID), "IbsDCPhysAd", op.physical);
	print_address(out, has & BRANCH && op.target, "IbsBrTarget", op.target);
}

void skid_ibs_fetch_print(struct skid_buf *out, const struct skid_fate_decoder *decoder, struct skid_bytes raw)
{
	static const struct skid_register_field progress[] = {
		{ "Lat", 32, 16, 5, 0 },	FLAG("En", 48),		  FLAG("Val", 49), FLAG("Comp", 50),
		FLAG_IF("IcMiss", 51, TRUSTED), FLAG("PhyAddrValid", 52), { 0 },
	};
	static const struct skid_register_field misses[] = {
		FLAG("L1TlbMiss", 55),
		FLAG("L2TlbMiss", 56),
		FLAG("RandEn", 57),
		FLAG_IF("L2Miss", 58, COMPLETED),
		FLAG_IF("L3MissOnly", 59, ZEN4),
		FLAG_IF("FetchOcMiss", 60, ZEN4),
		FLAG_IF("FetchL3Miss", 61, ZEN4),
		{ 0 },
	};
	/* The second row is erratum 1347. */
	static const char *const pages[2][4] = { { "4KB", "2MB", "1GB", "RESERVED" }, { "4KB", "16KB", "2MB", "1GB" } };
	struct skid_ibs_fetch fetch;
	if (!skid_ibs_fetch_read(raw, &fetch))
		return;
	uint64_t control = fetch.control;
	bool translated = SKID_BIT(control, SKID_IBS_FETCH_PHYSICAL_VALID);
	unsigned has = (SKID_BIT(fetch.caps, SKID_IBS_CAP_ZEN4) ? ZEN4 : 0) | (decoder->early_zen3 ? 0 : TRUSTED) |
		       (SKID_BIT(control, SKID_IBS_FETCH_COMPLETED) ? COMPLETED : 0);
	skid_register_print(out, "ibs_fetch_ctl", control);
	print_number(out, " MaxCnt ", SKID_BITS(control, 0, 16) << 4, 7);
	print_number(out, " Cnt ", SKID_BITS(control, 16, 16) << 4, 7);
	skid_register_print_fields(out, control, progress, has);
	if (translated)
		skid_buf_printf(out, " L1TlbPgSz %s", pages[decoder->early_zen3][SKID_BITS(control, 53, 2)]);
	skid_register_print_fields(out, control, misses, has);
	skid_buf_putc(out, '\n');
	print_address(out, true, "IbsFetchLinAd", fetch.linear);
	print_address(out, translated, "IbsFetchPhysAd", fetch.physical);
	if (SKID_BIT(fetch.caps, SKID_IBS_CAP_FETCH_EXTENDED)) {
		skid_register_print(out, "ic_ibs_ext_ctl", fetch.extended);
		skid_buf_printf(out, " IbsItlbRefillLat %3u\n", SKID_BITS(fetch.extended, 0, 16));
	}
}
