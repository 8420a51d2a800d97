#include "event/field.h"

#include "base/text.h"

// clang-format off
#define NUMBER(name, word, bits, ...) { #name, word, bits, false, { __VA_ARGS__ } }
#define HEX(name, word, bits, ...) { #name, word, bits, true, { __VA_ARGS__ } }
#define FLAG(name, suffix) { #name, SKID_WORD_FLAGS, SKID_ATTR_##suffix, false, { NULL } }
// clang-format on

const struct skid_field skid_fields[] = {
	NUMBER(type, 0, SKID_LOW_HALF, NULL),
	NUMBER(size, 0, SKID_HIGH_HALF, NULL),
	HEX(config, 1, UINT64_MAX, NULL),
	NUMBER(sample_period, 2, UINT64_MAX, "sample_freq"),
	HEX(sample_type, 3, UINT64_MAX, NULL),
	HEX(read_format, 4, UINT64_MAX, NULL),
	FLAG(disabled, DISABLED),
	FLAG(inherit, INHERIT),
	FLAG(pinned, PINNED),
	FLAG(exclusive, EXCLUSIVE),
	FLAG(exclude_user, EXCLUDE_USER),
	FLAG(exclude_kernel, EXCLUDE_KERNEL),
	FLAG(exclude_hv, EXCLUDE_HV),
	FLAG(exclude_idle, EXCLUDE_IDLE),
	FLAG(mmap, MMAP),
	FLAG(comm, COMM),
	FLAG(freq, FREQ),
	FLAG(inherit_stat, INHERIT_STAT),
	FLAG(enable_on_exec, ENABLE_ON_EXEC),
	FLAG(task, TASK),
	FLAG(watermark, WATERMARK),
	FLAG(precise_ip, PRECISE),
	FLAG(mmap_data, MMAP_DATA),
	FLAG(sample_id_all, SAMPLE_ID_ALL),
	FLAG(exclude_host, EXCLUDE_HOST),
	FLAG(exclude_guest, EXCLUDE_GUEST),
	FLAG(exclude_callchain_kernel, EXCLUDE_CALLCHAIN_KERNEL),
	FLAG(exclude_callchain_user, EXCLUDE_CALLCHAIN_USER),
	FLAG(mmap2, MMAP2),
	FLAG(comm_exec, COMM_EXEC),
	FLAG(use_clockid, USE_CLOCKID),
	FLAG(context_switch, CONTEXT_SWITCH),
	FLAG(write_backward, WRITE_BACKWARD),
	FLAG(namespaces, NAMESPACES),
	FLAG(ksymbol, KSYMBOL),
	FLAG(bpf_event, BPF_EVENT),
	FLAG(aux_output, AUX_OUTPUT),
	FLAG(cgroup, CGROUP),
	FLAG(text_poke, TEXT_POKE),
	FLAG(build_id, BUILD_ID),
	FLAG(inherit_thread, INHERIT_THREAD),
	FLAG(remove_on_exec, REMOVE_ON_EXEC),
	FLAG(sigtrap, SIGTRAP),
	FLAG(defer_callchain, DEFER_CALLCHAIN),
	FLAG(defer_output, DEFER_OUTPUT),
	HEX(__reserved_1, 5, UINT64_MAX << 40, NULL),
	NUMBER(wakeup_events, 6, SKID_LOW_HALF, "wakeup_watermark"),
	NUMBER(bp_type, 6, SKID_HIGH_HALF, NULL),
	HEX(config1, 7, UINT64_MAX, "bp_addr", "kprobe_func", "uprobe_path"),
	HEX(config2, 8, UINT64_MAX, "bp_len", "kprobe_addr", "probe_offset"),
	HEX(branch_sample_type, 9, UINT64_MAX, NULL),
	HEX(sample_regs_user, 10, UINT64_MAX, NULL),
	NUMBER(sample_stack_user, 11, SKID_LOW_HALF, NULL),
	NUMBER(clockid, 11, SKID_HIGH_HALF, NULL),
	HEX(sample_regs_intr, 12, UINT64_MAX, NULL),
	NUMBER(aux_watermark, 13, SKID_LOW_HALF, NULL),
	NUMBER(sample_max_stack, 13, 0xffffULL << 32, NULL),
	HEX(__reserved_2, 13, 0xffffULL << 48, NULL),
	NUMBER(aux_sample_size, 14, SKID_LOW_HALF, NULL),
	HEX(aux_action, 14, SKID_HIGH_HALF, NULL),
	HEX(sig_data, 15, UINT64_MAX, NULL),
	HEX(config3, 16, UINT64_MAX, NULL),
	HEX(config4, 17, UINT64_MAX, NULL),
	{ 0 },
};

bool skid_word_named(const char *name, uint64_t *word)
{
	if (skid_starts_with(name, "attr")) {
		const char *digits = name + strlen("attr");
		*word = strtoull(digits, NULL, 10);
		return !digits[strspn(digits, "0123456789")];
	}
	for (const struct skid_field *field = skid_fields; field->name; field++) {
		if (skid_starts_with(name, "config") && !strcmp(field->name, name)) {
			*word = field->word;
			return true;
		}
	}
	return false;
}
