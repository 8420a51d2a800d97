#include "elf/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"
#include "base/text.h"
#include "elf/registry.h"

enum {
	DEFAULT_SECONDS = 60 /* For all of one run's downloads. */
};

#define LIBRARY_FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct transfer {
	struct skid_binaries *registry;
	uint64_t deadline;
};

/* The callback is given only the client, and the library that leads from it to the transfer is not linked in. */
static _Thread_local const struct transfer *current;

static int on_progress(SKID_UNUSED debuginfod_client *client, long done, long total)
{
	if (current->registry->options.progress && done >= 0 && done < total)
		current->registry->options.progress(done, total);
	current->registry->timed_out |= skid_clock_ns(CLOCK_MONOTONIC) > current->deadline;
	return current->registry->timed_out;
}

static char *fetch(enum skid_download_kind kind, const struct skid_build_id *id)
{
	/* It brings in curl and TLS, which would slow the start of every command. They cannot be unloaded safely. */
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
	debuginfod_client *client = library ? LIBRARY_FUNCTION(library, debuginfod_begin)() : NULL;
	if (!client)
		return NULL;
	LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(client, on_progress);
	__typeof__(debuginfod_find_debuginfo) *find = kind == SKID_DOWNLOAD_IMAGE
							      ? LIBRARY_FUNCTION(library, debuginfod_find_executable)
							      : LIBRARY_FUNCTION(library, debuginfod_find_debuginfo);
	char *path = NULL;
	SKID_AUTO(skid_fd) int fd = find(client, id->bytes, id->size, &path);
	LIBRARY_FUNCTION(library, debuginfod_end)(client);
	return fd >= 0 ? path : NULL;
}

struct skid_elf *skid_download(struct skid_binary *binary, enum skid_download_kind kind, const struct skid_build_id *id)
{
	struct skid_binaries *registry = skid_registered(binary)->registry;
	const char *servers = getenv("DEBUGINFOD_URLS"), *limit = getenv("DEBUGINFOD_MAXTIME");
	if (!servers || !*servers || !id->size || registry->options.live)
		return NULL;
	uint64_t seconds;
	if (!limit || !skid_parse_u64(limit, &seconds) || !seconds || seconds > UINT32_MAX)
		seconds = DEFAULT_SECONDS;

	SKID_LOCKED(&registry->download_lock);
	if (registry->timed_out)
		return NULL;
	uint64_t start = skid_clock_ns(CLOCK_MONOTONIC);
	struct transfer transfer = { registry, start + seconds * 1000000000 - registry->download_ns };
	current = &transfer;
	SKID_AUTO(skid_heap) char *path = fetch(kind, id);
	current = NULL;
	uint64_t end = skid_clock_ns(CLOCK_MONOTONIC);
	registry->download_ns += end - start;
	registry->timed_out |= !path && end > transfer.deadline;
	if (registry->options.progress)
		registry->options.progress(1, 1);
	return path ? skid_elf_open_build(id, "%s", path) : NULL;
}

bool skid_downloads_timed_out(struct skid_binaries *binaries)
{
	SKID_LOCKED(&binaries->download_lock);
	return binaries->timed_out;
}
