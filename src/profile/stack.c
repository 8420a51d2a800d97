#include "profile/stack.h"

#include "symbol/names.h"
#include "unwind/unwinder.h"

/* A record cannot hold more addresses, and unwinding adds fewer than this to the kernel's. */
enum {
	MAX_FRAMES = 8192,
	MAX_LOOP_BRANCHES = 32,
};

struct skid_resolver {
	struct skid_locator locator;
	const struct skid_header *header;
	struct skid_unwinder *unwinder; /* Made for the first stack copy. */
	struct skid_walk walk;
	struct skid_buf chain;
	uint64_t serial, noted_serial; /* Of the last stack, and of the last whose places were noted. */
	uint64_t task_serial;
	size_t reusable; /* How many of its outer frames the next stack of that task may share. */
	/* A stack lies at the far end of these, so that the frames which it shares with the next stay where they are.
	 */
	uint64_t addresses[MAX_FRAMES];
	struct skid_frame frames[MAX_FRAMES];
};

_Static_assert(offsetof(struct skid_resolver, locator) == 0, "skid_resolve_ip() finds it there");

struct skid_resolver *skid_resolver_new(const struct skid_header *header)
{
	struct skid_resolver *resolver = calloc(1, sizeof(*resolver));
	if (!resolver)
		return NULL;
	resolver->header = header;
	explicit_bzero(&resolver->locator, sizeof(resolver->locator)); /* See skid_big_calloc(). */
	return resolver;
}

void skid_resolver_free(struct skid_resolver *resolver)
{
	if (!resolver)
		return;
	skid_unwinder_free(resolver->unwinder);
	SKID_VEC_FREE(&resolver->walk.frames);
	skid_buf_cleanup(&resolver->chain);
	free(resolver);
}

SKID_INLINE struct skid_frame locate(struct skid_resolver *resolver, const struct skid_task *task, unsigned cpumode,
				     uint64_t address, bool is_return)
{
	struct skid_frame frame = { .offset = address, .address = address, .cpumode = (uint8_t)cpumode };
	if (SKID_UNLIKELY(cpumode != PERF_RECORD_MISC_USER && cpumode != PERF_RECORD_MISC_KERNEL))
		return frame;
	const struct skid_mapping *mapping =
		skid_locate(&resolver->locator, task, cpumode == PERF_RECORD_MISC_KERNEL, address - is_return);
	if (mapping) {
		frame.binary = mapping->binary;
		frame.offset = address - is_return - mapping->bias;
		frame.is_return = is_return;
	}
	return frame;
}

SKID_INLINE struct skid_frame at_time(struct skid_frame frame, const struct skid_hit *hit)
{
	if (SKID_UNLIKELY(skid_frame_moves_with_time(&frame)))
		frame.offset = skid_binary_offset_at(frame.binary, frame.offset, hit->sample.time);
	return frame;
}

struct skid_frame skid_resolve_address(struct skid_resolver *resolver, const struct skid_task *task, unsigned cpumode,
				       uint64_t address)
{
	return locate(resolver, task, cpumode, address, false);
}

const struct skid_mapping *skid_resolve_mapping(struct skid_resolver *resolver, const struct skid_task *task,
						bool in_kernel, uint64_t address)
{
	return skid_locate(&resolver->locator, task, in_kernel, address);
}

struct skid_frame skid_resolve_unusual_ip(struct skid_resolver *resolver, const struct skid_hit *hit)
{
	unsigned cpumode = hit->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	return at_time(locate(resolver, hit->task, cpumode, hit->sample.ip, false), hit);
}

struct skid_frame skid_resolve_branch_end(struct skid_resolver *resolver, const struct skid_hit *hit, uint64_t address)
{
	bool high = address >> 63; /* Kernels live there, except on 32-bit machines. */
	struct skid_frame frame =
		locate(resolver, hit->task, high ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, address, false);
	if (SKID_LIKELY(frame.binary))
		return at_time(frame, hit);
	frame = locate(resolver, hit->task, high ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL, address, false);
	frame.cpumode = frame.binary ? frame.cpumode : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	return frame;
}

static unsigned cpumode_of_marker(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return PERF_RECORD_MISC_KERNEL;
	case PERF_CONTEXT_USER:
		return PERF_RECORD_MISC_USER;
	case PERF_CONTEXT_HV:
		return PERF_RECORD_MISC_HYPERVISOR;
	case PERF_CONTEXT_GUEST_KERNEL:
		return PERF_RECORD_MISC_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return PERF_RECORD_MISC_GUEST_USER;
	default:
		return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}
}

static bool is_marker(uint64_t address)
{
	return address >= (uint64_t)PERF_CONTEXT_MAX;
}

/* How many outer addresses are the last stack's. One more is too, so they are return addresses in both. */
static size_t count_shared(const struct skid_resolver *resolver, const struct skid_hit *hit, const skid_u64 *end,
			   size_t count)
{
	const uint64_t *known = resolver->addresses + MAX_FRAMES;
	size_t most = resolver->task_serial == hit->task->serial ? SKID_MIN(count, resolver->reusable) : 0, same = 0;
	while (same < most && *--end == *--known)
		same++;
	return same - (same != 0);
}

/* The first address after a marker is where a context was stopped; the others are return addresses. */
static struct skid_stack resolve_chain(struct skid_resolver *resolver, const struct skid_hit *hit,
				       const skid_u64 *chain, size_t count, size_t max_frames)
{
	struct skid_stack stack = { .serial = ++resolver->serial };
	if (count && chain[count - 1] - SKID_CUT_MARKER < SKID_STACK_END_COUNT)
		stack.end = (enum skid_stack_end)(chain[--count] - SKID_CUT_MARKER);
	size_t shared = count <= max_frames ? count_shared(resolver, hit, chain + count, count) : 0, inner = 0;
	unsigned first_mode = hit->sample.misc & PERF_RECORD_MISC_CPUMODE_MASK, cpumode = first_mode;
	for (size_t i = 0; i < count - shared; i++) {
		if (SKID_LIKELY(!is_marker(chain[i]))) {
			inner++;
		} else if (chain[i] == SKID_CONTEXT_USER_DEFERRED) {
			count = i; /* What follows is a cookie. */
			shared = 0;
		} else {
			cpumode = cpumode_of_marker(chain[i]);
		}
	}
	if (SKID_UNLIKELY(shared && cpumode != resolver->frames[MAX_FRAMES - 1].cpumode)) {
		inner += shared;
		shared = 0;
	}
	if (SKID_UNLIKELY(inner > max_frames)) {
		inner = max_frames;
		stack.end = SKID_STACK_COMPLETE; /* The user asked for no more. */
	}

	size_t first = MAX_FRAMES - shared - inner, reusable_from = first;
	bool is_return = false;
	cpumode = first_mode;
	for (size_t at = first; at < first + inner; chain++) {
		if (SKID_UNLIKELY(is_marker(*chain))) {
			cpumode = cpumode_of_marker(*chain);
			is_return = false;
			reusable_from = at;
			continue;
		}
		struct skid_frame frame = locate(resolver, hit->task, cpumode, *chain, is_return);
		resolver->addresses[at] = *chain;
		resolver->frames[at++] = at_time(frame, hit);
		reusable_from = SKID_UNLIKELY(skid_frame_moves_with_time(&frame)) ? at : reusable_from;
		is_return = true;
	}
	resolver->task_serial = hit->task->serial;
	resolver->reusable = MAX_FRAMES - reusable_from;
	stack.frames = resolver->frames + first;
	stack.count = inner + shared;
	stack.unchanged = shared;
	return stack;
}

/* A recording that keeps stack memory beside unwound callchains needs no second walk. */
static bool needs_unwinding(const struct skid_hit *hit)
{
	const uint64_t copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	const struct skid_attr *attr = &hit->event->attr;
	if ((attr->sample_type & copy) != copy)
		return false;
	if (attr->flags & SKID_ATTR_EXCLUDE_CALLCHAIN_USER)
		return true;
	return hit->sample.user_stack.size && !(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

struct skid_stack skid_resolve_stack(struct skid_resolver *resolver, const struct skid_hit *hit, size_t max_frames)
{
	max_frames = SKID_MIN(max_frames, MAX_FRAMES);
	if (!needs_unwinding(hit))
		return resolve_chain(resolver, hit, hit->sample.callchain, hit->sample.callchain_count, max_frames);

	if (!resolver->unwinder &&
	    !(resolver->unwinder = skid_unwinder_new(skid_arch_named(resolver->header->arch), false)))
		return (struct skid_stack){ .end = SKID_STACK_TOO_LONG };
	enum skid_stack_end end = skid_unwind_sample(resolver->unwinder, hit->task, &hit->sample, &resolver->walk);
	resolver->chain.size = 0;
	skid_walk_to_callchain(&resolver->walk, end, &hit->sample, &resolver->chain);
	struct skid_stack stack = resolve_chain(resolver, hit, (const void *)resolver->chain.data,
						resolver->chain.size / sizeof(uint64_t), max_frames);
	stack.unwound = true;
	return stack;
}

/* How many of the @count branches at @first are one turn of a loop that the next ones repeat; 0 if none. */
static size_t repeated_turn(const struct skid_branch *first, size_t count)
{
	for (size_t length = 1; 2 * length <= count && length <= MAX_LOOP_BRANCHES; length++) {
		size_t same = 0;
		while (same < length && first[same].from == first[length + same].from &&
		       first[same].to == first[length + same].to)
			same++;
		if (same == length)
			return length;
	}
	return 0;
}

struct skid_stack skid_resolve_branch_history(struct skid_resolver *resolver, const struct skid_hit *hit,
					      size_t max_frames)
{
	const uint64_t longest_call = 8;
	const struct skid_branch *branches = hit->sample.branches;
	size_t branch_count = hit->sample.branch_count, count = 0;
	struct skid_stack stack = skid_resolve_stack(resolver, hit, MAX_FRAMES - 1 - 2 * branch_count);
	struct skid_frame *frames = resolver->frames, *end = frames + MAX_FRAMES, *caller = end - stack.count;
	caller += caller < end; /* The stack's first frame is the ip. */
	resolver->reusable = stack.unchanged = 0;
	frames[count++] = skid_resolve_ip(resolver, hit);
	for (size_t i = 0; i < branch_count; i++) {
		for (size_t turn; (turn = repeated_turn(&branches[i], branch_count - i));)
			i += turn;
		if (!branches[i].from && !branches[i].to)
			continue; /* A slot that the hardware had not filled. */
		frames[count++] = skid_resolve_branch_end(resolver, hit, branches[i].to);
		frames[count++] = skid_resolve_branch_end(resolver, hit, branches[i].from);
		caller += caller < end && caller->address - branches[i].from - 1 < longest_call;
	}
	memmove(frames + count, caller, (end - caller) * sizeof(*frames));
	stack.frames = frames;
	stack.count = SKID_MIN(count + (end - caller), max_frames);
	return stack;
}

bool skid_resolve_hit_places(struct skid_resolver *resolver, const struct skid_hit *hit, struct skid_hit_places *out)
{
	struct skid_frame own = skid_resolve_ip(resolver, hit);
	struct skid_stack stack = skid_resolve_stack(resolver, hit, SIZE_MAX);
	if (out->places.count && stack.serial == resolver->noted_serial + 1)
		stack.count -= stack.unchanged;
	resolver->noted_serial = stack.serial;
	for (const struct skid_frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
		if (frame->binary)
			skid_map_prefetch(&out->places, frame->binary->id, frame->offset);
	}
	bool added = skid_hit_places_add(out, own.binary, own.offset);
	for (size_t i = 0; i < stack.count; i++)
		added &= skid_hit_places_add(out, stack.frames[i].binary, stack.frames[i].offset);
	for (size_t i = 0; i < hit->sample.branch_count; i++) {
		struct skid_frame from = skid_resolve_branch_end(resolver, hit, hit->sample.branches[i].from);
		struct skid_frame to = skid_resolve_branch_end(resolver, hit, hit->sample.branches[i].to);
		added &= skid_hit_places_add(out, from.binary, from.offset) &&
			 skid_hit_places_add(out, to.binary, to.offset);
	}
	return added;
}
