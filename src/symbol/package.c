#include "symbol/package.h"

#include <dirent.h>
#include <fcntl.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/cache.h"

enum {
	MAX_LIST_SIZE = 64 << 20,
	LIKELY_PREFIX = 6, /* Most packages begin like their binaries. */
};

static bool list_holds(DIR *folder, const char *list, const char *line, struct skid_buf *text)
{
	SKID_AUTO(skid_fd) int fd = openat(dirfd(folder), list, O_RDONLY | O_CLOEXEC);
	text->size = 0;
	if (skid_read_all(fd, MAX_LIST_SIZE, text))
		return false;
	const char *start = skid_buf_string(text);
	for (const char *at = start; (at = strstr(at, line)); at++) {
		const char *before = memrchr(start, '\n', at - start);
		if (before &&
		    (before + 1 == at || (before + strlen("\n/usr") == at && skid_starts_with(before, "\n/usr"))))
			return true;
	}
	return false;
}

static void search_lists(const char *path, struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf line = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	skid_buf_printf(&line, "%s\n", path + strlen("/usr")); /* Lists may have /lib for /usr/lib. */
	DIR *folder = line.failed ? NULL : opendir("/var/lib/dpkg/info");
	if (!folder)
		return;
	for (int pass = 0; pass < 2 && !out->size; pass++, rewinddir(folder)) {
		for (const struct dirent *entry; !out->size && (entry = readdir(folder));) {
			const char *name = entry->d_name;
			bool is_likely = !strncasecmp(name, skid_basename(path), LIKELY_PREFIX);
			if (is_likely != pass && skid_ends_with(name, ".list") &&
			    list_holds(folder, name, skid_buf_string(&line), &text))
				skid_buf_add(out, name, SKID_MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
		}
	}
	closedir(folder);
}

/* Debian's older hand-made debug packages do not follow its rule. */
static void name_debug_package(struct skid_buf *package)
{
	const char *name = skid_buf_string(package);
	bool is_python = skid_starts_with(name, "python3.") || skid_starts_with(name, "libpython3.");
	if (is_python)
		package->size = strcspn(name, "-");
	skid_buf_puts(package, is_python || !strcmp(name, "libc6") ? "-dbg" : "-dbgsym");
}

bool skid_debug_package_of(struct skid_binary *binary, struct skid_buf *out)
{
	const char *path = binary->identity.path;
	if (!skid_starts_with(path, "/usr/") || skid_starts_with(path, "/usr/local/") || !skid_binary_elf(binary))
		return false;
	struct skid_build_id id = skid_binary_build_id(binary);
	struct skid_bytes cached = skid_cache_map("package", &id);
	skid_buf_add(out, cached.data, cached.size);
	skid_cache_unmap(cached);
	if (!out->size) {
		search_lists(path, out);
		if (out->size)
			skid_cache_store("package", &id, (struct skid_bytes){ (const uint8_t *)out->data, out->size });
	}
	if (out->size)
		name_debug_package(out);
	return out->size;
}
