#include "perfdata/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

// clang-format off
static const char *const hardware_names[] = {
	"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
	"stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
};
static const char *const software_names[] = {
	"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
	"alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
};
// clang-format on
static const char *const cache_names[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" };
static const char *const cache_accesses[] = { "loads", "stores", "prefetches" };
static const char *const cache_misses[] = { "load-misses", "store-misses", "prefetch-misses" };

#define NAME_IN(table, index, otherwise) ((index) < SKID_COUNT(table) ? (table)[index] : (otherwise))

static void add_modifiers(struct skid_buf *out, uint64_t flags)
{
	size_t start = out->size;
	skid_buf_putc(out, ':');
	bool names_modes = flags & (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV);
	if (names_modes)
		skid_buf_printf(out, "%s%s%s", flags & SKID_ATTR_EXCLUDE_KERNEL ? "" : "k",
				flags & SKID_ATTR_EXCLUDE_USER ? "" : "u", flags & SKID_ATTR_EXCLUDE_HV ? "" : "h");
	skid_buf_fill(out, 'p', (flags & SKID_ATTR_PRECISE) >> SKID_ATTR_PRECISE_SHIFT);

	/* H and G are spelled only where they differ from what the other modifiers imply. */
	bool implies_guests = names_modes || (flags & SKID_ATTR_PRECISE);
	if ((flags & SKID_ATTR_EXCLUDE_HOST) || !!(flags & SKID_ATTR_EXCLUDE_GUEST) == implies_guests)
		skid_buf_printf(out, "%s%s", flags & SKID_ATTR_EXCLUDE_HOST ? "" : "H",
				flags & SKID_ATTR_EXCLUDE_GUEST ? "" : "G");
	if (out->size == start + 1)
		out->size = start;
}

void skid_name_from_attr(struct skid_buf *out, const struct skid_attr *attr)
{
	uint8_t cache = attr->config & 0xff, operation = attr->config >> 8 & 0xff, missed = attr->config >> 16 & 0xff;
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		skid_buf_puts(out, NAME_IN(hardware_names, (uint32_t)attr->config, "unknown-hardware"));
		break;
	case PERF_TYPE_SOFTWARE:
		skid_buf_puts(out, NAME_IN(software_names, attr->config, "unknown-software"));
		break;
	case PERF_TYPE_HW_CACHE:
		skid_buf_printf(out, "%s-%s", NAME_IN(cache_names, cache, "unknown-cache"),
				missed ? NAME_IN(cache_misses, operation, "misses")
				       : NAME_IN(cache_accesses, operation, "accesses"));
		break;
	case PERF_TYPE_RAW:
		skid_buf_printf(out, "raw 0x%" PRIx64, attr->config);
		break;
	case PERF_TYPE_BREAKPOINT:
		skid_buf_printf(out, "mem:0x%" PRIx64 ":%s%s%s", attr->config1,
				attr->bp_type & HW_BREAKPOINT_R ? "r" : "", attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
				attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		skid_buf_printf(out, "tracepoint %" PRIu64, attr->config);
		return;
	default:
		skid_buf_printf(out, "%" PRIu32 ":0x%" PRIx64, attr->type, attr->config);
		return;
	}
	add_modifiers(out, attr->flags);
}
