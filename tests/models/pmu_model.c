/*
 * pmu_model.c: hardware PMUs that this machine lacks, linked into skid-model around skid_host_init().
 *
 * $PMU_MODEL names a row of `models`, and $SYSFS_PATH its tree (tests/cli/machines.py). A hardware event that the
 * model accepts is backed by a real task clock, and reads as made-up counts. Each attempt to open one is appended
 * to $PMU_MODEL_LOG as "type config flags errno".
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "host/host.h"

#define MODES (SKID_ATTR_EXCLUDE_USER | SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV)
#define GUESTS (SKID_ATTR_EXCLUDE_GUEST | SKID_ATTR_EXCLUDE_HOST)

enum {
	IBS_OP_TYPE = 11,
	ATOM_TYPE = 10,
	COUNTERS = 6,
	MAX_FDS = 1024
};

static unsigned precision(const struct skid_attr *attr)
{
	return (attr->flags & SKID_ATTR_PRECISE) >> SKID_ATTR_PRECISE_SHIFT;
}

static uint64_t branches(const struct skid_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? attr->branch_sample_type : 0;
}

#define BRANCH(name) PERF_SAMPLE_BRANCH_##name
#define TRANSACTIONS (BRANCH(ABORT_TX) | BRANCH(IN_TX) | BRANCH(NO_TX))
#define KINDS \
	(BRANCH(ANY) | BRANCH(ANY_CALL) | BRANCH(ANY_RETURN) | BRANCH(IND_CALL) | BRANCH(COND) | BRANCH(IND_JUMP) | \
	 BRANCH(CALL))

static int intel(const struct skid_attr *attr)
{
	if (branches(attr) & BRANCH(CALL_STACK) && branches(attr) & KINDS)
		return EINVAL;
	return precision(attr) && !attr->sample_period ? EINVAL : 0;
}

/* A kernel that insists on exclude_guest for PEBS, on a CPU that goes up to level 2. */
static int strict_intel(const struct skid_attr *attr)
{
	if (precision(attr) > 2 || (precision(attr) && !(attr->flags & SKID_ATTR_EXCLUDE_GUEST)))
		return EOPNOTSUPP;
	return intel(attr);
}

static int amd(const struct skid_attr *attr)
{
	if (attr->type != IBS_OP_TYPE) {
		if (!precision(attr) || precision(attr) == 3)
			return precision(attr) ? EOPNOTSUPP : 0;
		if (attr->type == PERF_TYPE_HARDWARE ? attr->config != 0 : attr->config != 0x76 && attr->config != 0xc1)
			return ENOENT;
	}
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return EOPNOTSUPP;
	bool bad_period = !attr->sample_period || (!(attr->flags & SKID_ATTR_FREQ) && attr->sample_period % 16);
	return attr->flags & (MODES | GUESTS | SKID_ATTR_EXCLUDE_IDLE) || bad_period ? EINVAL : 0;
}

static int nehalem(const struct skid_attr *attr)
{
	return branches(attr) & BRANCH(CALL_STACK) ? EOPNOTSUPP : intel(attr);
}

static int amd_brs(const struct skid_attr *attr)
{
	bool fits = attr->type == PERF_TYPE_RAW && attr->config == 0xc4 && !(attr->flags & SKID_ATTR_FREQ) &&
		    attr->sample_period > 16 && (branches(attr) & ~BRANCH(PLM_ALL)) == BRANCH(ANY);
	return branches(attr) && !fits ? EINVAL : amd(attr);
}

static int amd_lbr(const struct skid_attr *attr)
{
	uint64_t lacking = BRANCH(CALL_STACK) | TRANSACTIONS | BRANCH(NO_FLAGS) | BRANCH(NO_CYCLES);
	return branches(attr) & lacking ? EOPNOTSUPP : amd(attr);
}

static int apple(const struct skid_attr *attr)
{
	return attr->flags & SKID_ATTR_EXCLUDE_GUEST ? 0 : EOPNOTSUPP;
}

static int arm(const struct skid_attr *attr)
{
	return attr->flags & SKID_ATTR_EXCLUDE_IDLE ? EOPNOTSUPP : 0;
}

static int arm_brbe(const struct skid_attr *attr)
{
	return branches(attr) & (BRANCH(CALL_STACK) | TRANSACTIONS | SKID_SAMPLE_BRANCH_COUNTERS) ? EOPNOTSUPP
												  : arm(attr);
}

static int alpha(const struct skid_attr *attr)
{
	bool profileme = precision(attr) || attr->config & 0x100;
	if (precision(attr) == 3)
		return EOPNOTSUPP;
	if (attr->flags & (GUESTS | SKID_ATTR_EXCLUDE_IDLE))
		return EINVAL;
	return (profileme ? !attr->sample_period : attr->flags & MODES || attr->config1) ? EINVAL : 0;
}

static const struct model {
	const char *name;
	int (*refuse)(const struct skid_attr *attr);
	uint64_t unknown_flags, unknown_read_formats; /* For an old kernel. */
} models[] = {
	{ "intel", .refuse = intel },
	{ "hybrid", .refuse = intel },
	{ "strict_intel", .refuse = strict_intel },
	{ "old_intel", intel, SKID_ATTR_BUILD_ID, PERF_FORMAT_LOST },
	{ "amd", .refuse = amd },
	{ "nehalem_intel", .refuse = nehalem },
	{ "brs_amd", .refuse = amd_brs },
	{ "lbrv2_amd", .refuse = amd_lbr },
	{ "brbe_arm", .refuse = arm_brbe },
	{ "apple", .refuse = apple },
	{ "unknown", .refuse = apple },
	{ "arm", .refuse = arm },
	{ "alpha", .refuse = alpha },
};

static const struct model *model;

static struct modelled {
	struct skid_attr attr;
	int next_member;
	bool hardware;
} events[MAX_FDS];

static int open_event(struct skid_host *host, struct skid_attr *attr, pid_t pid, int cpu, int group_fd,
		      unsigned long flags)
{
	if (attr->flags & model->unknown_flags || attr->read_format & model->unknown_read_formats)
		return -EINVAL;
	bool hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
	struct skid_attr real = *attr;
	int last = group_fd, members = group_fd >= 0;
	for (; last >= 0 && events[last].next_member; members++)
		last = events[last].next_member;
	if (hardware) {
		int errnum = members >= COUNTERS ? EINVAL : model->refuse(attr);
		FILE *log = fopen(getenv("PMU_MODEL_LOG") ?: "/dev/null", "ae");
		if (log) {
			fprintf(log, "%u %" PRIu64 " %" PRIu64 " %d\n", attr->type, attr->config, attr->flags, errnum);
			fclose(log);
		}
		if (errnum)
			return -errnum;
		real.type = PERF_TYPE_SOFTWARE;
		real.config = PERF_COUNT_SW_TASK_CLOCK;
		real.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
		real.flags = (real.flags & ~SKID_ATTR_EXCLUDE_USER) | SKID_ATTR_EXCLUDE_KERNEL;
	}
	int fd = skid_real_kernel.open(host, &real, pid, cpu, group_fd, flags);
	if (fd >= MAX_FDS)
		abort();
	if (fd >= 0)
		events[fd] = (struct modelled){ *attr, 0, hardware };
	if (fd >= 0 && last >= 0)
		events[last].next_member = fd;
	return fd;
}

/*
 * Over a whole run an event would count a million times one more than the low 16 bits of its config. On the hybrid
 * CPU the task spends a quarter of its time on the small cores; $PMU_MODEL_SHARE is the percentage left by
 * multiplexing.
 */
static ssize_t read_event(struct skid_host *host, int fd, void *buffer, size_t size)
{
	ssize_t result = skid_real_kernel.read(host, fd, buffer, size);
	const struct skid_attr *attr = &events[fd].attr;
	if (result <= 0 || !events[fd].hardware || !(attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING))
		return result;
	uint64_t *words = buffer, share = 100 * strtoull(getenv("PMU_MODEL_SHARE") ?: "100", NULL, 10);
	if (!strcmp(model->name, "hybrid"))
		share = share / 4 * (attr->type == ATOM_TYPE || attr->config >> 32 == ATOM_TYPE ? 1 : 3);
	words[1] = 1000000;
	words[2] = 100 * share;
	uint64_t *value = attr->read_format & PERF_FORMAT_GROUP ? &words[3] : &words[0];
	for (int member = fd; member; member = events[member].next_member)
		*value++ = ((events[member].attr.config & 0xffff) + 1) * 100 * share;
	return result;
}

void __real_skid_host_init(struct skid_host *host);
void __wrap_skid_host_init(struct skid_host *host);

void __wrap_skid_host_init(struct skid_host *host)
{
	static struct skid_kernel kernel;
	__real_skid_host_init(host);
	for (size_t i = 0; i < SKID_COUNT(models); i++) {
		if (!strcmp(models[i].name, getenv("PMU_MODEL") ?: ""))
			model = &models[i];
	}
	if (!model)
		abort();
	kernel = skid_real_kernel;
	kernel.open = open_event;
	kernel.read = read_event;
	host->kernel = &kernel;
}
