/* debug_file.c: the places where a binary's separate debug file may lie. */
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "elf/build_id.h"
#include "elf/download.h"
#include "elf/registry.h"

static struct skid_elf *open_quietly(const char *path)
{
	SKID_AUTO(skid_fd) int fd = skid_open_regular(path);
	struct skid_elf *elf = NULL;
	if (fd >= 0)
		skid_error_free(skid_elf_map(fd, path, &elf));
	return elf;
}

struct skid_elf *skid_elf_open_build(const struct skid_build_id *id, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	SKID_AUTO(skid_elf) struct skid_elf *elf = length < PATH_MAX ? open_quietly(path) : NULL;
	if (!elf)
		return NULL;
	struct skid_build_id found = skid_elf_build_id(elf);
	return skid_build_id_matches(&found, id) ? SKID_TAKE(elf) : NULL;
}

bool skid_perf_cache_path(const struct skid_build_id *id, const char *leaf, struct skid_buf *out)
{
	const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (!id->size || (!chosen && !home))
		return false;
	struct skid_build_id_text text = skid_build_id_text(id);
	skid_buf_printf(out, "%s%s/.build-id/%.2s/%s/%s", chosen ? chosen : home, chosen ? "" : "/.debug", text.hex,
			text.hex + 2, leaf);
	return !out->failed;
}

struct skid_elf *skid_elf_from_perf_cache(const struct skid_build_id *id, const char *leaf)
{
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	return skid_perf_cache_path(id, leaf, &path) ? skid_elf_open_build(id, "%s", skid_buf_string(&path)) : NULL;
}

struct debug_link {
	const char *name;
	uint32_t checksum;
	struct skid_build_id build_id;
};

/* A build id settles it without reading the whole file. */
static struct skid_elf *open_linked(const struct debug_link *link, const char *path)
{
	if (link->build_id.size)
		return skid_elf_open_build(&link->build_id, "%s", path);
	SKID_AUTO(skid_elf) struct skid_elf *elf = open_quietly(path);
	if (!elf)
		return NULL;
	struct skid_bytes bytes = skid_elf_bytes(elf);
	return libdeflate_crc32(0, bytes.data, bytes.size) == link->checksum ? SKID_TAKE(elf) : NULL;
}

static bool has_debug_data(const struct skid_elf *elf)
{
	return elf && (skid_elf_find_section(elf, ".debug_info") || skid_elf_find_section(elf, ".symtab"));
}

static struct skid_elf *follow_debug_link(const struct skid_elf *image, const char *recorded, const char *root)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { "/usr/lib/debug", "" } };

	struct skid_cursor in = skid_elf_cursor(image, skid_elf_section(image, ".gnu_debuglink").bytes);
	struct debug_link link = { .name = skid_cursor_string(&in), .build_id = skid_elf_build_id(image) };
	skid_cursor_take(&in, -(strlen(link.name) + 1) & 3);
	link.checksum = skid_cursor_u32(&in);
	for (size_t i = 0; i < SKID_COUNT(places) && !in.failed; i++) {
		char path[PATH_MAX];
		int folder_length = (int)(skid_basename(recorded) - recorded);
		if (snprintf(path, sizeof(path), "%s%s%.*s%s%s", root, places[i].before, folder_length, recorded,
			     places[i].after, link.name) >= PATH_MAX)
			continue;
		SKID_AUTO(skid_elf) struct skid_elf *elf = open_linked(&link, path);
		if (has_debug_data(elf))
			return SKID_TAKE(elf);
	}
	return NULL;
}

struct skid_elf *skid_debug_file_by_build_id(const struct skid_build_id *id, const char *root)
{
	struct skid_build_id_text text = skid_build_id_text(id);
	return id->size ? skid_elf_open_build(id, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, text.hex,
					      text.hex + 2)
			: NULL;
}

static struct skid_elf *find_under(struct skid_binary *binary, const struct skid_build_id *id, const char *root)
{
	const struct skid_elf *image = skid_binary_elf(binary);
	const char *recorded = binary->identity.path;
	struct skid_elf *elf = skid_debug_file_by_build_id(id, root);
	if (!elf && image)
		elf = follow_debug_link(image, recorded, root);
	if (!elf && id->size)
		elf = skid_elf_open_build(id, "%s/usr/lib/debug%s.debug", root, recorded);
	if (!elf && id->size)
		elf = skid_elf_open_build(id, "%s/usr/lib/debug%s", root, recorded);
	return elf;
}

static void *find_debug_file(struct skid_binary *binary, SKID_UNUSED void *context)
{
	struct skid_registered *entry = skid_registered(binary);
	struct skid_build_id id = skid_binary_build_id(binary);
	const char *symfs = skid_binary_symfs(binary);
	struct skid_elf *elf = find_under(binary, &id, symfs);
	if (!elf && *symfs)
		elf = skid_debug_file_by_build_id(&id, "");
	if (!elf)
		elf = skid_elf_from_perf_cache(&id, "debug");
	uint32_t pid = entry->last_pid;
	if (!elf && pid) {
		char root[32];
		snprintf(root, sizeof(root), "/proc/%" PRIu32 "/root", pid);
		elf = find_under(binary, &id, root);
	}
	const struct skid_elf *image = skid_binary_elf(binary);
	bool is_wanted = !elf && image && !skid_elf_find_section(image, ".debug_info");
	return is_wanted ? skid_download(binary, SKID_DOWNLOAD_DEBUG_FILE, &id) : elf;
}

const struct skid_elf *skid_binary_debug_elf(struct skid_binary *binary)
{
	enum skid_binary_kind kind = binary->identity.kind;
	if (kind == SKID_BINARY_ANONYMOUS || kind == SKID_BINARY_KSYMBOL)
		return NULL;
	return skid_binary_derived(binary, SKID_SLOT_DEBUG_FILE, find_debug_file, NULL, skid_elf_release);
}
