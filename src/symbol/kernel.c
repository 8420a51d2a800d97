#include "symbol/kernel.h"

#include <elf.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/pages.h"
#include "base/text.h"
#include "elf/build_id.h"
#include "elf/cache.h"
#include "elf/debug_file.h"
#include "elf/module.h"
#include "symbol/kallsyms.h"

enum {
	MAX_KALLSYMS = 256 << 20,
	MAX_PER_CPU_TEXT = 128 << 10, /* Their lines may come before those of the code. */
	MAX_MODULE_LIST = 16 << 20,
	PAGE = 4096,
	USUAL_INDEX = 8 << 20,
	READ_STEP = 64 << 10,
};

static const char cache_kind[] = "kallsyms2";

bool skid_recorded_here(const struct skid_header *header)
{
	struct utsname here;
	return header->hostname && header->os_release && !uname(&here) && !strcmp(header->hostname, here.nodename) &&
	       !strcmp(header->os_release, here.release);
}

static struct skid_bytes bytes_of(const struct skid_buf *buf)
{
	return (struct skid_bytes){ (const uint8_t *)buf->data, buf->failed ? 0 : buf->size };
}

static struct skid_bytes given_kallsyms(struct skid_kernel_source *source)
{
	if (skid_once_begin(&source->reading)) {
		if (skid_read_file(source->options->kallsyms, MAX_KALLSYMS, &source->kallsyms))
			source->kallsyms.size = 0;
		skid_once_end(&source->reading);
	}
	return bytes_of(&source->kallsyms);
}

static uint64_t base_in(struct skid_bytes text)
{
	uint64_t base = skid_kallsyms_address(text, "_text");
	return base ? base : skid_kallsyms_address(text, "_stext");
}

/* From the first pages of kallsyms, since all of it takes some 50 ms to read. 0 if addresses are hidden. */
static uint64_t running_base(struct skid_kernel_source *source)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(&source->host, SKID_PROCFS, "kallsyms");
	SKID_AUTO(skid_buf) struct skid_buf start = { 0 };
	while (start.size < MAX_PER_CPU_TEXT && !strstr(skid_buf_string(&start), " _text\n")) {
		char *room = skid_buf_reserve(&start, PAGE);
		ssize_t got = room ? read(fd, room, PAGE) : 0;
		if (got <= 0)
			break;
		start.size += got;
	}
	return base_in(bytes_of(&start));
}

/* Indexes the text as it comes, and keeps only the pieces that mention modules. False if it did not reach the end. */
static bool stream_running(struct skid_kernel_source *source, struct skid_kallsyms_indexer *indexer)
{
	SKID_AUTO(skid_fd) int fd = skid_host_open(&source->host, SKID_PROCFS, "kallsyms");
	SKID_AUTO(skid_heap) uint8_t *text = malloc(READ_STEP);
	for (size_t size = 0, total = 0; text && total < MAX_KALLSYMS && !source->is_closing;) {
		ssize_t got = read(fd, text + size, READ_STEP - size);
		if (got < 0)
			break;
		size += got;
		total += got;
		const uint8_t *last = memrchr(text, '\n', size);
		size_t whole = !got ? size : last ? (size_t)(last + 1 - text) : 0;
		skid_kallsyms_add(indexer, (struct skid_bytes){ text, whole });
		if (memchr(text, '[', whole))
			skid_buf_add(&source->kallsyms, text, whole);
		if (!got)
			return true;
		memmove(text, text + whole, size -= whole);
	}
	return false;
}

/* True for the caller that did the reading, if it gave an index. */
static bool read_running(struct skid_kernel_source *source, uint64_t base)
{
	if (!skid_once_begin(&source->reading))
		return false;
	struct skid_kallsyms_indexer indexer = { .module = "", .base = base, .length = UINT64_MAX };
	if ((indexer.names.data = skid_big_realloc(NULL, USUAL_INDEX, 1)))
		indexer.names.capacity = USUAL_INDEX;
	bool is_whole = stream_running(source, &indexer);
	is_whole &= skid_kallsyms_finish(&indexer, &source->running_index);
	if (!is_whole)
		source->running_index.size = source->kallsyms.size = 0;
	skid_once_end(&source->reading);
	return is_whole;
}

static bool is_module(const struct skid_binary *binary)
{
	return binary->identity.kind == SKID_BINARY_MODULE;
}

/* The kernel's mmap record is named after a symbol, such as "[kernel.kallsyms]_text", and gives its address. */
static const char *anchor_of(const struct skid_binary *binary, uint64_t *address)
{
	const struct skid_binary_identity *identity = &binary->identity;
	const char *bracket = strrchr(identity->path, ']');
	*address = identity->file_offset && !is_module(binary) ? identity->file_offset : identity->start;
	return bracket && bracket[1] ? bracket + 1 : "_text";
}

/* Of a module, such as "[ext4]", or with NULL of the kernel proper. */
static struct skid_build_id running_build_id(struct skid_kernel_source *source, const char *module)
{
	SKID_AUTO(skid_buf) struct skid_buf notes = { 0 };
	int length = module ? (int)strlen(module) - 2 : 0;
	int failure = !module	    ? skid_host_read(&source->host, SKID_SYSFS, &notes, "kernel/notes")
		      : length <= 0 ? 1
				    : skid_host_read(&source->host, SKID_SYSFS, &notes,
						     "module/%.*s/notes/.note.gnu.build-id", length, module + 1);
	return skid_build_id_in_notes(skid_cursor_over(notes.data, failure ? 0 : notes.size));
}

static void index_running(struct skid_kernel_source *source, uint64_t base)
{
	if (read_running(source, base)) {
		struct skid_build_id running = running_build_id(source, NULL);
		skid_cache_store(cache_kind, &running, bytes_of(&source->running_index));
	}
}

/* Gives the address in @text that the index counts from, or 0 if it made none. */
static uint64_t index_text(struct skid_bytes text, const struct skid_binary *binary, struct skid_kernel_part *part)
{
	uint64_t base, length = UINT64_MAX;
	if (is_module(binary)) {
		base = skid_kallsyms_module_start(text, binary->name) & ~(uint64_t)(PAGE - 1);
		length = binary->identity.length;
	} else {
		base = base_in(text);
	}
	struct skid_kallsyms_indexer indexer = { is_module(binary) ? binary->name : "", base, .length = length };
	if (base)
		skid_kallsyms_add(&indexer, text);
	if (!skid_kallsyms_finish(&indexer, &part->built))
		return 0;
	part->index = bytes_of(&part->built);
	return base;
}

static bool place_index(const struct skid_binary *binary, struct skid_kernel_part *part, uint64_t listed_base)
{
	uint64_t address, relative = 0;
	const char *anchor = anchor_of(binary, &address);
	bool anchored = is_module(binary) || skid_kallsyms_named(part->index, anchor, &relative);
	part->base = anchored && address ? address - relative : listed_base;
	if (!part->base)
		part->index = (struct skid_bytes){ 0 };
	return part->index.size;
}

/* With no build id to go by, the same layout on the same machine shows the same boot. */
static bool load_running(struct skid_kernel_source *source, struct skid_binary *binary, struct skid_kernel_part *part)
{
	const struct skid_build_id *recorded = &binary->identity.build_id;
	struct skid_build_id running = running_build_id(source, is_module(binary) ? binary->name : NULL);
	if (binary->identity.guest ||
	    !(recorded->size ? skid_build_id_matches(recorded, &running) : skid_recorded_here(source->header)))
		return false;
	uint64_t base = running_base(source);
	if (!base) {
		part->fault = SKID_KERNEL_HIDDEN;
		return false;
	}
	if (!part->cached.size && !is_module(binary))
		part->cached = skid_cache_map(cache_kind, &running);
	part->index = part->cached;
	if (!part->index.size) {
		index_running(source, base);
		if (!is_module(binary))
			part->index = bytes_of(&source->running_index);
		else if ((base = index_text(bytes_of(&source->kallsyms), binary, part)))
			skid_cache_store(cache_kind, &running, part->index);
	}
	return base && place_index(binary, part, base) && (recorded->size || part->base == base);
}

static uint64_t running_module_start(struct skid_kernel_source *source, const char *bracketed_name)
{
	SKID_AUTO(skid_buf) struct skid_buf list = { 0 };
	skid_host_read(&source->host, SKID_PROCFS, &list, "modules");
	for (char *rest = (char *)skid_buf_string(&list), *line; list.size && (line = strsep(&rest, "\n"));) {
		size_t length = strcspn(line, " ");
		const char *address = strstr(line, " 0x");
		if (address && !strncmp(bracketed_name + 1, line, length) && bracketed_name[1 + length] == ']')
			return strtoull(address, NULL, 16);
	}
	return 0;
}

uint64_t skid_kernel_running_address(struct skid_kernel_source *source, const struct skid_binary *binary,
				     const struct skid_kernel_part *part, uint64_t address)
{
	const struct skid_build_id *recorded = &binary->identity.build_id;
	struct skid_build_id running = running_build_id(source, is_module(binary) ? binary->name : NULL);
	if (binary->identity.guest || !part->index.size || !recorded->size ||
	    !skid_build_id_matches(recorded, &running))
		return 0;
	uint64_t base = is_module(binary) ? running_module_start(source, binary->name) : running_base(source);
	return base ? address - part->base + base : 0;
}

static bool load_cached(const struct skid_binary *binary, struct skid_kernel_part *part)
{
	part->index = part->cached = skid_cache_map(cache_kind, &binary->identity.build_id);
	return part->index.size && place_index(binary, part, 0);
}

static bool load_kept_by_perf(const struct skid_binary *binary, struct skid_kernel_part *part)
{
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	if (!skid_perf_cache_path(&binary->identity.build_id, "kallsyms", &path) ||
	    skid_read_file(skid_buf_string(&path), MAX_KALLSYMS, &text))
		return false;
	uint64_t base = index_text(bytes_of(&text), binary, part);
	return base && place_index(binary, part, base);
}

/* skid records a module by its name, such as "[snd_pcm]". Appends the path that modules.dep gives, less ".ko". */
static void find_installed(const char *name, const char *root, const char *release, struct skid_buf *out)
{
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	SKID_AUTO(skid_buf) struct skid_buf list = { 0 };
	skid_buf_printf(&path, "%s/lib/modules/%s/modules.dep", root, release);
	SKID_AUTO(skid_fd) int fd = skid_open_regular(skid_buf_string(&path));
	if (fd < 0 || skid_read_all(fd, MAX_MODULE_LIST, &list) || !list.size)
		return;
	for (char *rest = (char *)skid_buf_string(&list), *line; (line = strsep(&rest, "\n"));) {
		const char *file = strsep(&line, ":"), *at = skid_basename(file), *letter = name + 1;
		for (; *letter && (*at == '-' ? '_' : *at) == *letter; letter++)
			at++;
		if (!strcmp(letter, "]") && skid_starts_with(at, ".ko")) {
			skid_buf_printf(out, "/lib/modules/%s/%.*s", release, (int)(at - file), file);
			return;
		}
	}
}

/* perf often records no build id for a module. Then only --symfs can vouch for the file. */
static struct skid_elf *find_module_by_path(const struct skid_binary *binary, const char *root, const char *release)
{
	static const struct {
		const char *folder, *suffix;
	} places[] = {
		{ "/usr/lib/debug", "" },
		{ "/usr/lib/debug", ".debug" },
		{ "", "" },
		{ "", ".xz" },
		{ "", ".zst" },
		{ "", ".gz" },
	};
	const struct skid_binary_identity *identity = &binary->identity;
	const char *suffix = strstr(skid_basename(identity->path), ".ko");
	SKID_AUTO(skid_buf) struct skid_buf stem = { 0 };
	if (suffix)
		skid_buf_add(&stem, identity->path, suffix - identity->path);
	else if (release && binary->name[0] == '[')
		find_installed(binary->name, root, release, &stem);
	for (size_t i = 0; i < SKID_COUNT(places) && stem.size && (identity->build_id.size || *root); i++) {
		SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
		skid_buf_printf(&path, "%s%s%s.ko%s", root, places[i].folder, skid_buf_string(&stem), places[i].suffix);
		SKID_AUTO(skid_elf) struct skid_elf *elf = skid_module_open(skid_buf_string(&path));
		struct skid_build_id found = elf ? skid_elf_build_id(elf) : (struct skid_build_id){ 0 };
		if (elf && (!identity->build_id.size || skid_build_id_matches(&found, &identity->build_id)))
			return SKID_TAKE(elf);
	}
	return NULL;
}

static void *find_elf(struct skid_binary *binary, void *context)
{
	const struct skid_kernel_source *source = context;
	const char *root = skid_binary_symfs(binary);
	static const struct {
		const char *before, *after; /* The release. */
	} places[] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	const struct skid_build_id *id = &binary->identity.build_id;
	struct skid_elf *elf = NULL;
	if (!is_module(binary) && source->options->vmlinux) {
		if (id->size)
			return skid_elf_open_build(id, "%s", source->options->vmlinux);
		skid_error_free(skid_elf_open(source->options->vmlinux, &elf));
		return elf;
	}
	if (id->size && ((elf = skid_debug_file_by_build_id(id, root)) || (elf = skid_elf_from_perf_cache(id, "elf"))))
		return elf;
	if (is_module(binary))
		return find_module_by_path(binary, root, source->header->os_release);
	for (size_t i = 0; i < SKID_COUNT(places) && !elf && id->size && source->header->os_release; i++)
		elf = skid_elf_open_build(id, "%s%s%s%s", root, places[i].before, source->header->os_release,
					  places[i].after);
	return elf;
}

static void release_elf(void *elf)
{
	skid_elf_free(elf);
}

const struct skid_elf *skid_kernel_file(struct skid_kernel_source *source, struct skid_binary *binary)
{
	return skid_binary_derived(binary, SKID_SLOT_KERNEL_FILE, find_elf, source, release_elf);
}

const struct skid_elf *skid_kernel_part_elf(struct skid_kernel_source *source, struct skid_binary *binary,
					    struct skid_kernel_part *part)
{
	if (!skid_once_begin(&part->opening))
		return part->elf;
	part->elf = skid_kernel_file(source, binary);
	skid_table_add_elf(&part->table, part->elf, ".symtab");
	skid_table_seal(&part->table);
	uint64_t address;
	const struct skid_table_entry *anchor = skid_table_named(&part->table, anchor_of(binary, &address));
	if (is_module(binary) || !address)
		part->bias = address;
	else if (part->elf)
		part->bias = address - (anchor ? anchor->start : skid_elf_section(part->elf, ".text").vaddr);
	skid_once_end(&part->opening);
	return part->elf;
}

void skid_kernel_part_load(struct skid_kernel_source *source, struct skid_binary *binary, struct skid_kernel_part *out)
{
	out->fault = SKID_KERNEL_OTHER_BUILD;
	bool found;
	if (source->options->kallsyms) {
		uint64_t base = index_text(given_kallsyms(source), binary, out);
		found = base && place_index(binary, out, base);
		out->fault = SKID_KERNEL_BAD_FILE;
	} else if (source->options->vmlinux && !is_module(binary)) {
		found = false;
		out->fault = SKID_KERNEL_BAD_FILE;
	} else {
		found = load_cached(binary, out) || load_running(source, binary, out) || load_kept_by_perf(binary, out);
	}
	if (!found)
		out->index = (struct skid_bytes){ 0 };
	if (found || (skid_kernel_part_elf(source, binary, out) && out->table.entries.count))
		out->fault = SKID_KERNEL_SOUND;
}

bool skid_kernel_part_find(const struct skid_kernel_part *part, uint64_t address, struct skid_table_match *out)
{
	uint64_t base = part->index.size ? part->base : part->bias;
	if (!(part->index.size ? skid_kallsyms_find(part->index, address - base, out)
			       : skid_table_find(&part->table, address - base, out)))
		return false;
	out->start += base;
	out->end += base;
	return true;
}

bool skid_kernel_part_dwarf_address(const struct skid_kernel_part *part, uint64_t address, uint64_t *out)
{
	*out = address - part->bias;
	if (skid_elf_type(part->elf) != ET_REL)
		return true;
	/* Where kallsyms is at hand, it must bear out that the kernel laid the module out as the file does. */
	struct skid_table_match loaded, in_file;
	bool agrees = skid_kernel_part_find(part, address, &loaded) && skid_table_find(&part->table, *out, &in_file) &&
		      loaded.start - part->bias == in_file.start;
	*out += skid_module_section_address(skid_module_first_code(part->elf));
	return agrees;
}

void skid_kernel_part_cleanup(struct skid_kernel_part *part)
{
	skid_cache_unmap(part->cached);
	skid_buf_cleanup(&part->built);
	skid_table_cleanup(&part->table);
}

static void *read_ahead(void *context)
{
	struct skid_kernel_source *source = context;
	uint64_t base = running_base(source);
	if (base)
		index_running(source, base);
	source->has_read_ahead = true;
	return NULL;
}

void skid_kernel_source_prefetch(struct skid_kernel_source *source)
{
	if (source->is_reading_ahead || source->options->kallsyms || source->options->vmlinux)
		return;
	struct skid_build_id running = running_build_id(source, NULL);
	bool was_hit = false;
	SKID_VEC_EACH(entry, &source->header->build_ids)
		was_hit |= skid_build_id_matches(&entry->build_id, &running);
	if (was_hit && !skid_cache_has(cache_kind, &running))
		source->is_reading_ahead = !skid_thread_start(&source->reader, read_ahead, source);
}

bool skid_kernel_source_is_busy(struct skid_kernel_source *source)
{
	return source->is_reading_ahead && !source->has_read_ahead && !skid_once_done(&source->reading);
}

void skid_kernel_source_cleanup(struct skid_kernel_source *source)
{
	source->is_closing = true;
	if (source->is_reading_ahead)
		pthread_join(source->reader, NULL);
	skid_host_cleanup(&source->host);
	skid_buf_cleanup(&source->kallsyms);
	skid_buf_cleanup(&source->running_index);
}
