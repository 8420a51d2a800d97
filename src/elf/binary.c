#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/text.h"
#include "elf/registry.h"

enum {
	MAX_HELD_DESCRIPTORS = 1024,
	MAX_COPIED_BYTES = 256 << 20,
};

struct skid_error *skid_binaries_new(const struct skid_binaries_options *options, struct skid_binaries **out)
{
	struct skid_binaries *binaries = calloc(1, sizeof(*binaries));
	if (!binaries)
		return skid_error_nomem();
	binaries->options = *options;
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	binaries->spare_descriptors = (long)SKID_MIN(limit.rlim_cur / 4, MAX_HELD_DESCRIPTORS);
	binaries->spare_copy_bytes = MAX_COPIED_BYTES;
	pthread_mutex_init(&binaries->lock, NULL);
	*out = binaries;
	return NULL;
}

void skid_binaries_free(struct skid_binaries *binaries)
{
	if (!binaries)
		return;
	SKID_VEC_EACH(entry, &binaries->by_id) {
		for (size_t i = SKID_SLOT_COUNT; i--;) {
			struct skid_slot *slot = &(*entry)->slots[i];
			if (slot->value && slot->release)
				slot->release(slot->value);
		}
		skid_held_file_cleanup(&(*entry)->held);
	}
	SKID_VEC_FREE(&binaries->by_id);
	SKID_VEC_FREE(&binaries->expected_ids);
	skid_intern_cleanup(&binaries->expected_paths);
	skid_intern_cleanup(&binaries->keys);
	skid_arena_cleanup(&binaries->arena);
	skid_buf_cleanup(&binaries->key);
	free(binaries);
}

void skid_binaries_set_origin(struct skid_binaries *binaries, struct skid_binaries_origin origin)
{
	binaries->origin = origin;
}

struct skid_published_code skid_binary_published_code(struct skid_binary *binary, uint64_t address, uint64_t time)
{
	const struct skid_binaries_origin *origin = &skid_registered(binary)->registry->origin;
	return origin->code_at ? origin->code_at(origin->context, binary, address, time)
			       : (struct skid_published_code){ 0 };
}

uint64_t skid_binary_offset_at(struct skid_binary *binary, uint64_t address, uint64_t time)
{
	const struct skid_binaries_origin *origin = &skid_registered(binary)->registry->origin;
	return origin->offset_at ? origin->offset_at(origin->context, binary, address, time) : address;
}

const struct skid_binaries_options *skid_binaries_options(const struct skid_binaries *binaries)
{
	return &binaries->options;
}

struct skid_error *skid_binaries_expect(struct skid_binaries *binaries, const char *path,
					const struct skid_build_id *build_id)
{
	SKID_LOCKED(&binaries->lock);
	if (!SKID_VEC_RESERVE(&binaries->expected_ids, 1))
		return skid_error_nomem();
	uint32_t index = skid_intern_add(&binaries->expected_paths, path, strlen(path));
	if (index == SKID_NO_ID)
		return skid_error_nomem();
	struct skid_build_id *expected = &binaries->expected_ids.items[index];
	if (index == binaries->expected_ids.count) {
		binaries->expected_ids.count++;
		*expected = *build_id;
	} else if (memcmp(expected->bytes, build_id->bytes, sizeof(expected->bytes))) {
		*expected = (struct skid_build_id){
			0
		}; /* Two builds ran under one path, and nothing says which is which. */
	}
	return NULL;
}

static const char *kernel_name(const struct skid_binary_identity *identity)
{
	return identity->guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]";
}

static struct skid_build_id expected_build_id(struct skid_binaries *binaries,
					      const struct skid_binary_identity *identity)
{
	const char *path = identity->kind == SKID_BINARY_KERNEL ? kernel_name(identity) : identity->path;
	uint32_t index = skid_intern_find(&binaries->expected_paths, path, strlen(path));
	return index == SKID_NO_ID ? (struct skid_build_id){ 0 } : binaries->expected_ids.items[index];
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]". */
static const char *module_name(struct skid_arena *arena, const char *path)
{
	const char *base = skid_basename(path), *extension = strstr(base, ".ko");
	if (base[0] == '[' || !extension)
		return base;
	size_t length = extension - base;
	char *name = skid_arena_alloc(arena, length + sizeof("[]"));
	if (!name)
		return NULL;
	name[0] = '[';
	for (size_t i = 0; i < length; i++)
		name[i + 1] = base[i] == '-' ? '_' : base[i];
	name[length + 1] = ']';
	return name;
}

static bool give_names(struct skid_arena *arena, struct skid_binary *binary)
{
	const struct skid_binary_identity *identity = &binary->identity;
	binary->long_name = identity->path;
	binary->name = skid_basename(identity->path);
	if (identity->kind == SKID_BINARY_KERNEL) {
		binary->name = binary->long_name = kernel_name(identity);
	} else if (identity->kind == SKID_BINARY_MODULE) {
		binary->name = module_name(arena, identity->path);
	} else if (identity->kind == SKID_BINARY_ANONYMOUS && identity->pid) {
		char text[32];
		snprintf(text, sizeof(text), "/tmp/perf-%" PRIu32 ".map", identity->pid);
		binary->long_name = skid_arena_strdup(arena, text);
		snprintf(text, sizeof(text), "[JIT] tid %" PRIu32, identity->pid);
		binary->name = skid_arena_strdup(arena, text);
	}
	return binary->name && binary->long_name;
}

static void identity_key(const struct skid_binary_identity *identity, struct skid_buf *out)
{
	const uint64_t numbers[] = {
		identity->kind,
		identity->guest,
		identity->pid,
		identity->major,
		identity->minor,
		identity->inode,
		identity->inode_generation,
		identity->start,
		identity->length,
		identity->file_offset,
	};
	skid_buf_add(out, numbers, sizeof(numbers));
	skid_buf_add(out, identity->build_id.bytes, sizeof(identity->build_id.bytes));
	skid_buf_puts(out, identity->path);
}

static struct skid_binary *add_binary(struct skid_binaries *binaries, const struct skid_binary_identity *identity)
{
	struct skid_registered *entry = skid_arena_alloc(&binaries->arena, sizeof(*entry));
	if (!entry)
		return NULL;
	struct skid_binary *binary = &entry->binary;
	entry->registry = binaries;
	entry->held.fd = -1;
	binary->id = (uint32_t)binaries->by_id.count + 1;
	binary->identity = *identity;
	binary->identity.path = skid_arena_strdup(&binaries->arena, identity->path);
	if (!binary->identity.path || !give_names(&binaries->arena, binary) || !SKID_VEC_RESERVE(&binaries->by_id, 1) ||
	    skid_intern_add(&binaries->keys, binaries->key.data, binaries->key.size) == SKID_NO_ID)
		return NULL;
	binaries->by_id.items[binaries->by_id.count++] = entry;
	return binary;
}

struct skid_binary *skid_binaries_intern(struct skid_binaries *binaries, const struct skid_binary_identity *identity)
{
	SKID_LOCKED(&binaries->lock);
	struct skid_binary_identity whole = *identity;
	if (!whole.build_id.size)
		whole.build_id = expected_build_id(binaries, identity);
	binaries->key.size = 0;
	identity_key(&whole, &binaries->key);
	if (binaries->key.failed)
		return NULL;
	uint32_t index = skid_intern_find(&binaries->keys, binaries->key.data, binaries->key.size);
	return index == SKID_NO_ID ? add_binary(binaries, &whole) : &binaries->by_id.items[index]->binary;
}

static bool is_anonymous(const struct skid_mmap_record *mmap)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon:", "/memfd:doublemapper",
	};
	for (size_t i = 0; i < SKID_COUNT(prefixes); i++) {
		if (skid_starts_with(mmap->path, prefixes[i]))
			return true;
	}
	return mmap->flags & MAP_HUGETLB;
}

struct skid_binary *skid_binaries_of_mmap(struct skid_binaries *binaries, const struct skid_mmap_record *mmap)
{
	struct skid_binary_identity identity = { .path = mmap->path, .build_id = mmap->build_id };
	if (is_anonymous(mmap)) {
		identity = (struct skid_binary_identity){ .kind = SKID_BINARY_ANONYMOUS, .path = mmap->path };
		if (mmap->protection & PROT_EXEC) {
			identity.path = "//anon";
			identity.pid = mmap->pid;
		}
	} else if (!strcmp(mmap->path, "[vdso]")) {
		/* A 32-bit process has another image under the same name; its place gives it away. */
		identity.kind = SKID_BINARY_VDSO;
		identity.minor = mmap->start <= UINT32_MAX ? 32 : 0;
	} else {
		identity.major = mmap->major;
		identity.minor = mmap->minor;
		identity.inode = mmap->inode;
		identity.inode_generation = mmap->inode_generation;
	}
	struct skid_binary *binary = skid_binaries_intern(binaries, &identity);
	if (binary && binaries->options.live && mmap->protection & PROT_EXEC)
		skid_binary_hold(binary, mmap);
	return binary;
}

uint32_t skid_binaries_count(struct skid_binaries *binaries)
{
	SKID_LOCKED(&binaries->lock);
	return (uint32_t)binaries->by_id.count;
}

struct skid_binary *skid_binaries_get(struct skid_binaries *binaries, uint32_t id)
{
	SKID_LOCKED(&binaries->lock);
	return id && id <= binaries->by_id.count ? &binaries->by_id.items[id - 1]->binary : NULL;
}

void *skid_binary_derived(struct skid_binary *binary, enum skid_binary_slot slot,
			  void *(*make)(struct skid_binary *binary, void *context), void *context,
			  void (*release)(void *derived))
{
	struct skid_slot *place = &skid_registered(binary)->slots[slot];
	if (skid_once_begin(&place->making)) {
		place->value = make(binary, context);
		place->release = release;
		skid_once_end(&place->making);
	}
	return place->value;
}

void *skid_binary_derived_so_far(struct skid_binary *binary, enum skid_binary_slot slot)
{
	struct skid_slot *place = &skid_registered(binary)->slots[slot];
	return skid_once_done(&place->making) ? place->value : NULL;
}

const char *skid_binary_symfs(struct skid_binary *binary)
{
	const char *symfs = skid_registered(binary)->registry->options.symfs;
	return symfs ? symfs : "";
}
