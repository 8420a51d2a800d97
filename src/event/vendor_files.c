#include "event/vendor_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>

#include "base/file.h"
#include "base/text.h"

enum {
	LARGEST_MAP = 16 << 20
};

static const char *cpuinfo_value(const char *text, const char *key)
{
	const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;
	return colon ? colon + 1 + (colon[1] == ' ') : "";
}

void skid_cpu_id(struct skid_host *host, struct skid_buf *out)
{
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	const char *id = getenv("PERF_CPUID")
				 ?: skid_host_text(host, SKID_SYSFS, &arena,
						   "devices/system/cpu/cpu0/regs/identification/midr_el1");
	const char *info = id ? NULL : skid_host_text(host, SKID_PROCFS, &arena, "cpuinfo");
	const char *vendor = info ? cpuinfo_value(info, "\nvendor_id") : "";
	if (id)
		skid_buf_puts(out, id);
	else if (*vendor)
		skid_buf_printf(out, "%.*s-%ld-%lX-%lX", (int)strcspn(vendor, "\n"), vendor,
				strtol(cpuinfo_value(info, "\ncpu family"), NULL, 10),
				strtol(cpuinfo_value(info, "\nmodel\t"), NULL, 10),
				strtol(cpuinfo_value(info, "\nstepping"), NULL, 10));
}

bool skid_cpu_id_matches(const char *pattern, const char *id)
{
	uint64_t wanted, midr, variant_and_revision = 0xf0000f;
	if (skid_parse_u64(pattern, &wanted) && skid_parse_u64(id, &midr))
		return !((wanted ^ midr) & ~variant_and_revision) && midr >= wanted;
	/* A pattern may leave out the stepping. */
	SKID_AUTO(skid_buf) struct skid_buf whole = { 0 };
	skid_buf_printf(&whole, "^(%s)(-[0-9A-F]+)?$", pattern);
	regex_t regex;
	if (regcomp(&regex, skid_buf_string(&whole), REG_EXTENDED | REG_ICASE | REG_NOSUB))
		return false;
	bool matches = !regexec(&regex, id, 0, NULL, 0);
	regfree(&regex);
	return matches;
}

static const char *path_below(struct skid_vendor_files *out, const char *folder, const char *name)
{
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	skid_buf_printf(&path, "%s/%s", folder, name + (*name == '/'));
	return skid_arena_strdup(&out->arena, skid_buf_string(&path)) ?: "";
}

static int is_json(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && skid_ends_with(entry->d_name, ".json");
}

/* Intel's file for one kind of core is named after its microarchitecture. */
static const char *core_in_name(const char *name)
{
	if (!skid_ends_with(name, "_core.json") || strchr(name, '_') == strrchr(name, '_'))
		return NULL;
	return strstr(name, "cove_") ? "cpu_core" : strstr(name, "mont_") ? "cpu_atom" : NULL;
}

/* Adds a JSON file, or those directly in a folder. One that is absent adds none. */
static struct skid_error *add_path(struct skid_vendor_files *out, struct skid_vendor_file file)
{
	if (skid_ends_with(file.path, ".json")) {
		file.pmu = file.pmu ?: core_in_name(skid_basename(file.path));
		return access(file.path, F_OK) || SKID_VEC_PUSH(&out->files, file) ? NULL : skid_error_nomem();
	}
	SKID_AUTO(skid_heap) struct dirent **entries = NULL;
	struct skid_error *err = NULL;
	for (int i = 0, count = scandir(file.path, &entries, is_json, alphasort); i < count; i++) {
		struct skid_vendor_file inner = { path_below(out, file.path, entries[i]->d_name), file.pmu,
						  file.standard };
		err = err ?: add_path(out, inner);
		free(entries[i]);
	}
	return err;
}

static struct skid_error *add_mapped_row(struct skid_vendor_files *out, const char *folder, char *row, const char *id)
{
	enum {
		PATTERN,
		PATH = 2,
		KIND,
		ROLE = 6,
		COLUMNS
	};
	const char *columns[COLUMNS];
	for (size_t i = 0; i < COLUMNS; i++)
		columns[i] = row ? skid_trim(strsep(&row, ",")) : "";
	bool wanted = strstr(columns[KIND], "core") || !strcmp(columns[KIND], "metrics");
	if (!wanted || *columns[PATTERN] == '#' || !skid_cpu_id_matches(columns[PATTERN], id))
		return NULL;
	const char *pmu = !strcmp(columns[ROLE], "Core")	    ? "cpu_core"
			  : !strcmp(columns[ROLE], "Atom")	    ? "cpu_atom"
			  : !strcmp(columns[ROLE], "LowPower_Atom") ? "cpu_lowpower"
								    : NULL;
	return add_path(out, (struct skid_vendor_file){ path_below(out, folder, columns[PATH]), pmu, false });
}

static struct skid_error *add_mapped(struct skid_vendor_files *out, const char *folder, const char *id, bool *has_map)
{
	SKID_AUTO(skid_buf) struct skid_buf map = { 0 };
	if (skid_read_file(path_below(out, folder, "mapfile.csv"), LARGEST_MAP, &map))
		return NULL;
	*has_map = true;
	size_t before = out->files.count;
	SKID_TRY(add_path(out, (struct skid_vendor_file){ folder, NULL, true }));
	size_t with_standard = out->files.count;
	skid_buf_putc(&map, '\0');
	for (char *rest = map.failed ? NULL : map.data; rest;)
		SKID_TRY(add_mapped_row(out, folder, strsep(&rest, "\n"), id));
	if (out->files.count == with_standard)
		out->files.count = before;
	return NULL;
}

/* The folder of one CPU. Arm's lie two levels below the definitions that they refer to. */
static struct skid_error *add_unmapped(struct skid_vendor_files *out, const char *folder)
{
	if (!access(path_below(out, folder, "../../common-and-microarch.json"), F_OK))
		SKID_TRY(add_path(out, (struct skid_vendor_file){ path_below(out, folder, "../.."), NULL, true }));
	SKID_TRY(add_path(out, (struct skid_vendor_file){ .path = folder }));
	SKID_TRY(add_path(out, (struct skid_vendor_file){ .path = path_below(out, folder, "events") }));
	return add_path(out, (struct skid_vendor_file){ .path = path_below(out, folder, "metrics") });
}

struct skid_error *skid_vendor_files_find(struct skid_host *host, const char *folder, struct skid_vendor_files *out)
{
	static const char *const map_folders[] = { ".", "x86", "arm64", "arch/x86", "arch/arm64" };
	if (access(folder, R_OK))
		return skid_error_os(errno, "cannot read the events folder '%s'", folder);
	SKID_AUTO(skid_buf) struct skid_buf id = { 0 };
	skid_cpu_id(host, &id);
	bool has_map = false;
	for (size_t i = 0; i < SKID_COUNT(map_folders) && !out->files.count; i++)
		SKID_TRY(add_mapped(out, path_below(out, folder, map_folders[i]), skid_buf_string(&id), &has_map));
	if (!has_map)
		SKID_TRY(add_unmapped(out, folder));
	if (out->files.count)
		return NULL;
	if (has_map)
		return skid_error_hint(
			skid_error_cause(skid_error_new("the mapfile.csv in '%s' names no files for this CPU, '%s'",
							folder, skid_buf_string(&id)),
					 "no line CPU,VERSION,PATH,TYPE (with commas, and no quotes) both matches it "
					 "and has a PATH that exists"),
			"point at the folder of one CPU, or set PERF_CPUID");
	return skid_error_hint(skid_error_new("the events folder '%s' has no JSON files", folder),
			       "point at a copy of Intel's perfmon, or of the kernel's tools/perf/pmu-events");
}

void skid_vendor_files_cleanup(struct skid_vendor_files *files)
{
	SKID_VEC_FREE(&files->files);
	skid_arena_cleanup(&files->arena);
}
