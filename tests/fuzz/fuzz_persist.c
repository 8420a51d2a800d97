/* Reads arbitrary bytes as persist.conf, and each of its values as a size and as a tracepoint's filter. */
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "persist/config.h"
#include "persist/filter.h"
#include "persist/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_value(const char *value)
{
	uint64_t bytes = 0;
	SKID_AUTO(skid_error) struct skid_error *err = skid_persist_size_parse(value, &bytes);
	if (!err && __builtin_popcountll(bytes) != 1)
		abort();

	static const struct skid_trace_field fields[] = {
		{ .name = "sig", .kind = SKID_FIELD_NUMBER, .offset = 8, .size = 4, .is_signed = true },
		{ .name = "count", .kind = SKID_FIELD_NUMBER, .offset = 16, .size = 8 },
		{ .name = "filename", .kind = SKID_FIELD_STRING, .offset = 24, .size = 4, .dynamic = true },
	};
	static const struct skid_trace_format format = { .fields = fields, .field_count = SKID_COUNT(fields) };
	struct skid_persist_setup setup = { 0 };
	/* That term would open a folder that the input names. */
	if (!strcasestr(value, "cgroup"))
		skid_error_free(skid_persist_filter_compile(NULL, &(struct skid_event){ .name = "e", .filter = value },
							    &format, &setup));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SKID_AUTO(skid_fd) int fd = memfd_create("conf", MFD_CLOEXEC);
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	SKID_AUTO(skid_persist_config) struct skid_persist_config config = { 0 };
	SKID_AUTO(skid_error)
	struct skid_error *err = skid_write_all(fd, data, size, path) ?: skid_persist_config_read(path, &config);
	if (err)
		return 0;
	SKID_VEC_EACH(section, &config.sections) {
		if (!*section->name.text || strpbrk(section->name.text, "/.+"))
			abort();
		for (size_t i = 0; i < section->count; i++)
			try_value(config.settings.items[section->first + i].value);
	}
	return 0;
}
