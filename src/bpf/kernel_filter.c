#include "bpf/kernel_filter.h"

#include <errno.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static const unsigned char filter_object[] = {
#include "bpf/filter_object.h"
};

struct skid_kernel_filter {
	struct bpf_object *object;
};

void skid_kernel_filter_free(struct skid_kernel_filter *filter)
{
	if (filter)
		bpf_object__close(filter->object);
	free(filter);
}

static int load(struct bpf_object *object, const struct skid_filter_code *code)
{
	struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
	int result = constants ? bpf_map__set_initial_value(constants, code, sizeof(*code)) : -ENOENT;
	return result ? result : bpf_object__load(object);
}

struct skid_error *skid_kernel_filter_load(const struct skid_filter_code *code, struct skid_kernel_filter **out)
{
	struct skid_kernel_filter *filter = calloc(1, sizeof(*filter));
	if (!filter)
		return skid_error_nomem();
	libbpf_print_fn_t previous = libbpf_set_print(NULL);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "skid");
	filter->object = bpf_object__open_mem(filter_object, sizeof(filter_object), &options);
	int errnum = filter->object ? -load(filter->object, code) : errno;
	libbpf_set_print(previous);
	if (!errnum) {
		*out = filter;
		return NULL;
	}

	skid_kernel_filter_free(filter);
	struct skid_error *err = skid_error_os(errnum, "cannot load the filter into the kernel");
	if (errnum == EPERM)
		return skid_error_cause(err, "BPF needs root, or CAP_BPF and CAP_PERFMON");
	if (errnum == EINVAL || errnum == ESRCH || errnum == ENOENT)
		return skid_error_cause(err, "filtering samples with BPF needs Linux 6.3 or later, built with BTF");
	return err;
}

int skid_kernel_filter_fd(const struct skid_kernel_filter *filter)
{
	return bpf_program__fd(bpf_object__next_program(filter->object, NULL));
}

struct skid_error *skid_kernel_filter_tally(const struct skid_kernel_filter *filter, struct skid_filter_tally *sum)
{
	int cpus = libbpf_num_possible_cpus();
	if (cpus <= 0)
		return skid_error_os(-cpus, "cannot count the possible CPUs");
	SKID_AUTO(skid_heap) struct skid_filter_tally *tallies = calloc(cpus, sizeof(*tallies));
	if (!tallies)
		return skid_error_nomem();
	uint32_t key = 0;
	if (bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(filter->object, "tally"), &key, tallies))
		return skid_error_os(errno, "cannot read the filter's counts");
	for (int cpu = 0; cpu < cpus; cpu++)
		skid_filter_tally_add(sum, &tallies[cpu]);
	return NULL;
}
