/* cmd_doctor.c: what this machine and user can do. Each answer comes from trying it on this process. */
#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "capture/capture.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "elf/debug_file.h"
#include "event/catalog.h"
#include "event/traits.h"

static struct skid_error *lack(const char *cause, const char *hint)
{
	return skid_error_hint(skid_error_new("%s", cause), "%s", hint);
}

static struct skid_error *try_events(struct skid_event_list *list, const char *text)
{
	SKID_TRY(skid_event_list_parse(list, text));
	SKID_AUTO(skid_capture) struct skid_capture *capture = NULL;
	struct skid_capture_options how = { .target = &(struct skid_target){ .no_inherit = true }, .delayed = true };
	return skid_capture_open(list, &how, &capture);
}

static struct skid_error *try_ibs(struct skid_event_list *list, const char *text)
{
	if (!skid_catalog_pmu(list->catalog, "ibs_op"))
		return lack("there is no ibs_op PMU", "IBS needs an AMD processor, outside a virtual machine");
	return try_events(list, text);
}

/* Decided from the settings, so that nothing but this process is ever observed. */
static struct skid_error *try_whole_cpus(struct skid_event_list *list, SKID_UNUSED const char *text)
{
	if (skid_host_privileged(list->host) || skid_host_sysctl(list->host, "perf_event_paranoid", 2) <= 0)
		return NULL;
	return lack("kernel.perf_event_paranoid is above 0",
		    "run as root or with CAP_PERFMON, or set it to 0 with sysctl");
}

static struct skid_error *try_probes(struct skid_event_list *list, const char *kind)
{
	if (!skid_catalog_pmu(list->catalog, kind))
		return lack("this kernel was built without them",
			    "use a kernel with CONFIG_KPROBE_EVENTS and CONFIG_UPROBE_EVENTS");
	return skid_host_privileged(list->host) ? NULL : lack("making a probe takes privilege", "run as root");
}

static struct skid_error *try_tracefs(struct skid_event_list *list, const char *text)
{
	return skid_event_list_parse(list, text);
}

static struct skid_error *try_bpf(struct skid_event_list *list, SKID_UNUSED const char *text)
{
	const struct bpf_insn program[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insn_cnt = SKID_COUNT(program);
	attr.insns = (uintptr_t)program;
	attr.license = (uintptr_t) "Dual MIT/GPL";
	SKID_AUTO(skid_fd) int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	if (fd < 0)
		return lack(errno == EPERM ? "this user may not load BPF programs"
					   : "this kernel has no BPF for perf events",
			    "run as root, or with CAP_BPF and CAP_PERFMON, on a kernel with CONFIG_BPF_EVENTS");
	if (!skid_host_has(list->host, SKID_SYSFS, "kernel/btf/vmlinux"))
		return lack("this kernel has no BTF", "use one with CONFIG_DEBUG_INFO_BTF");
	return NULL;
}

static struct skid_error *try_kernel_symbols(struct skid_event_list *list, SKID_UNUSED const char *text)
{
	const char *start = skid_host_text(list->host, SKID_PROCFS, &list->arena, "kallsyms") ?: "";
	/* Per-CPU symbols may come first, at small addresses; hidden ones are all zero. */
	for (const char *line = start; line; line = strchr(line + 1, '\n')) {
		if (strtoull(line, NULL, 16))
			return NULL;
	}
	return lack("/proc/kallsyms hides its addresses",
		    "run as root, or set kernel.kptr_restrict to 0 and kernel.perf_event_paranoid to 1");
}

static struct skid_error *try_libc_symbols(struct skid_event_list *list, const char *text)
{
	SKID_AUTO(skid_buf) struct skid_buf maps = { 0 };
	skid_host_read(list->host, SKID_PROCFS, &maps, "self/maps");
	char *name = strstr(skid_buf_string(&maps), text), *path = name;
	if (!name)
		return lack("skid's own C library was not found", "install your C library's debug symbols");
	name[strcspn(name, "\n")] = '\0';
	while (path[-1] != ' ')
		path--;
	SKID_AUTO(skid_elf) struct skid_elf *elf = NULL;
	SKID_TRY(skid_elf_open(path, &elf));
	struct skid_build_id id = skid_elf_build_id(elf);
	SKID_AUTO(skid_elf) struct skid_elf *debug = skid_debug_file_by_build_id(&id, "");
	return debug || skid_elf_find_section(elf, ".symtab")
		       ? NULL
		       : lack("the C library is stripped, so its inner functions have no names",
			      "install libc6-dbg, or set DEBUGINFOD_URLS");
}

static const struct check {
	const char *name;
	struct skid_error *(*run)(struct skid_event_list *list, const char *text);
	const char *text;
} checks[] = {
	{ "user-space profiling", try_events, "cpu-clock/freq=999/u" },
	{ "kernel profiling", try_events, "cpu-clock/freq=999/k" },
	{ "system-wide (-a, -C, -G)", try_whole_cpus, NULL },
	{ "hardware PMU", try_events, "cycles" },
	{ "precise sampling", try_events, "cycles/freq=999/p" },
	{ "LBR branch stacks", try_events, "cycles/freq=999,branch_type=any/u" },
	{ "AMD IBS", try_ibs, "ibs_op/period=65536/" },
	{ "tracefs and tracepoints", try_tracefs, "sched:sched_switch" },
	{ "uprobes", try_probes, "uprobe" },
	{ "kprobes", try_probes, "kprobe" },
	{ "BPF", try_bpf, NULL },
	{ "kernel symbols", try_kernel_symbols, NULL },
	{ "C library symbols", try_libc_symbols, "/libc.so" },
};

static struct skid_error *examine(struct skid_host *host, struct skid_buf *out)
{
	SKID_AUTO(skid_event_list) struct skid_event_list *machine = NULL;
	SKID_TRY(skid_event_list_new(host, "", &machine));
	skid_buf_printf(out, "%s user; kernel.perf_event_paranoid is %" PRId64 "\nPMUs:",
			skid_host_privileged(host) ? "Privileged" : "Unprivileged",
			skid_host_sysctl(host, "perf_event_paranoid", 2));
	SKID_VEC_EACH(pmu, &machine->catalog->pmus) {
		skid_buf_putc(out, ' ');
		skid_buf_name(out, pmu->name);
		if (skid_pmu_load(pmu)->core)
			skid_buf_printf(out, " (%s)", pmu->traits->name);
	}
	skid_buf_puts(out, "\n\n");
	for (const struct check *check = checks; check < checks + SKID_COUNT(checks); check++) {
		SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
		SKID_TRY(skid_event_list_new(host, "", &list));
		SKID_AUTO(skid_error) struct skid_error *why = check->run(list, check->text);
		skid_buf_printf(out, "%-26s%s", check->name, why ? "no: " : "yes");
		skid_buf_name(out, why ? why->cause ?: why->message : "");
		if (why && why->hint) {
			skid_buf_printf(out, "\n%30s", "");
			skid_buf_name(out, why->hint);
		}
		skid_buf_putc(out, '\n');
	}
	return skid_buf_flush(out, STDOUT_FILENO, "standard output");
}

static int run_doctor(int argc, char **argv)
{
	cli_parse(&cli_doctor_command, argc, argv, NULL);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	return cli_finish(examine(&host, &out));
}

const struct cli_command cli_doctor_command = {
	.name = "doctor",
	.summary = "say what this machine and user can do, and how to get the rest",
	.examples = "  skid doctor\n",
	.groups = (const struct cli_group[]){ { 0 } },
	.run = run_doctor,
};
