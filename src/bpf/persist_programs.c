#include "bpf/persist_programs.h"

#include <errno.h>
#include <fcntl.h>

#include <bpf/libbpf.h>

static const unsigned char persist_object[] = {
#include "bpf/persist_object.h"
};

const char *const skid_persist_map_names[SKID_PERSIST_MAP_COUNT] = { "about", "ring", "files", "shapes", "members" };

static int load(struct bpf_object *object, enum skid_persist_program kind, const struct skid_persist_setup *setup,
		const int maps[SKID_PERSIST_MAP_COUNT])
{
	static const char *const names[] = { "at_tracepoint", "at_sample", "at_fork" };
	for (size_t i = 0; i < SKID_COUNT(names); i++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, names[i]), i == kind);
	int result = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), setup, sizeof(*setup));
	for (size_t i = 0; i < SKID_PERSIST_MAP_COUNT && !result; i++)
		result = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, skid_persist_map_names[i]), maps[i]);
	if (result || (result = bpf_object__load(object)))
		return result;
	int fd = fcntl(bpf_program__fd(bpf_object__find_program_by_name(object, names[kind])), F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

struct skid_error *skid_persist_program_load(enum skid_persist_program kind, const struct skid_persist_setup *setup,
					     const int maps[SKID_PERSIST_MAP_COUNT], int *fd)
{
	libbpf_print_fn_t previous = libbpf_set_print(NULL);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "skid");
	struct bpf_object *object = bpf_object__open_mem(persist_object, sizeof(persist_object), &options);
	int result = object ? load(object, kind, setup, maps) : -errno;
	bpf_object__close(object);
	libbpf_set_print(previous);
	if (result >= 0) {
		*fd = result;
		return NULL;
	}
	return skid_error_hint(skid_error_os(-result, "cannot load the recording program into the kernel"),
			       "it needs root, and Linux 6.1 or later for x86-64 or arm64, built with BTF");
}
