#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/workers.h"
#include "record/bursts.h"

enum {
	RINGS_PER_THREAD = 32,
	CHUNK_BYTES = 256 << 10,
	MAX_WAITING_CHUNKS = 1024, /* For one thread. Past this the rings fill, and the kernel counts the loss. */
	MAX_SPARE_CHUNKS = 32,
	STOCKED_CHUNKS = 8,
	BURSTS_PER_SIGNAL = 16,
	CREW = 64, /* Threads that share the rings of one drainer in a crowd. */
	TURN_NS = 4000000, /* Between the drains of a crew. */
	CROWD_PER_CPU = 32, /* Tasks. */
	ROUND_PAUSE_NS = 4000000, /* Samples alone ask for no round sooner than this after the last. */
	SIDE_BAND_PAUSE_MS = 2, /* Side-band records wake us at once, but no more often than this. */
};

struct chunk {
	struct skid_block block;
	struct drainer *owner;
	struct chunk *next;
	uint8_t data[CHUNK_BYTES];
};

struct drainer {
	struct skid_drain *drain;
	struct skid_ring *rings;
	size_t ring_count;
	int request_fd; /* An eventfd that asks the crew to drain. */
	_Atomic unsigned turns_taken;
	struct chunk *_Atomic stock[STOCKED_CHUNKS]; /* Memory that the crew has touched already. */

	pthread_mutex_t lock; /* Guards the rings and all that follows. */
	pthread_cond_t drained;
	uint64_t drains, awaited_drains;
	uint64_t collected_ns;
	pthread_t crew[CREW];
	size_t crew_size;
	bool may_grow;
	int64_t new_tasks; /* Forks less exits. */
	struct chunk *first, *last, *spare;
	size_t waiting_count, spare_count;
	struct skid_bursts *bursts; /* If samples are followed, when it has one ring and runs on that CPU. */
	uint8_t scratch[UINT16_MAX];
};

struct skid_drain {
	const struct skid_header *header;
	bool has_stack_copies;
	bool is_wide; /* There are more rings than the collecting thread could drain. */
	int ready_fd, stop_fd;
	size_t drainer_count;
	struct drainer drainers[];
};

static void release_chunk(struct skid_block *block)
{
	struct chunk *chunk = (struct chunk *)block;
	struct drainer *drainer = chunk->owner;
	pthread_mutex_lock(&drainer->lock);
	if (drainer->spare_count < MAX_SPARE_CHUNKS) {
		chunk->next = drainer->spare;
		drainer->spare = SKID_TAKE(chunk);
		drainer->spare_count++;
	}
	pthread_mutex_unlock(&drainer->lock);
	free(chunk);
}

/* A page fault can outlast a time slice, and a thread that is preempted must not be holding the rings. */
static void restock(struct drainer *drainer)
{
	for (size_t i = 0; i < STOCKED_CHUNKS; i++) {
		if (!drainer->stock[i]) {
			free(atomic_exchange(&drainer->stock[i], skid_big_calloc(1, sizeof(struct chunk))));
			return;
		}
	}
}

static struct chunk *new_chunk(struct drainer *drainer)
{
	struct chunk *chunk = NULL;
	for (size_t i = 0; i < STOCKED_CHUNKS && !chunk; i++)
		chunk = atomic_exchange(&drainer->stock[i], NULL);
	return chunk ?: malloc(sizeof(*chunk));
}

/* Room for @size more bytes, or NULL. */
static uint8_t *claim(struct drainer *drainer, size_t size)
{
	struct chunk *chunk = drainer->last;
	if (!chunk || chunk->block.size + size > CHUNK_BYTES) {
		if (drainer->waiting_count == MAX_WAITING_CHUNKS)
			return NULL;
		if ((chunk = drainer->spare)) {
			drainer->spare = chunk->next;
			drainer->spare_count--;
		} else if (!(chunk = new_chunk(drainer))) {
			return NULL;
		}
		chunk->block = (struct skid_block){ .data = chunk->data, .references = 1, .release = release_chunk };
		chunk->owner = drainer;
		chunk->next = NULL;
		*(drainer->last ? &drainer->last->next : &drainer->first) = chunk;
		drainer->last = chunk;
		drainer->waiting_count++;
	}
	chunk->block.size += size;
	return chunk->data + chunk->block.size - size;
}

/* A stack copy is its reserved size, that many bytes, and then, unless that is 0, how many were filled. */
static bool take_trimmed(struct drainer *drainer, const struct skid_record *record, struct skid_bytes stack)
{
	const uint8_t *start = (const uint8_t *)record;
	size_t before = stack.data - start, reserved = *((const skid_u64 *)stack.data - 1);
	size_t kept = SKID_ALIGN_UP(stack.size, 8);
	size_t after = before + reserved + (reserved && !kept ? sizeof(uint64_t) : 0);
	size_t size = before + kept + record->size - after;
	uint8_t *copy = claim(drainer, size);
	if (!copy)
		return false;
	memcpy(copy, start, before + kept);
	memcpy(copy + before + kept, start + after, record->size - after);
	*((skid_u64 *)(copy + before) - 1) = kept;
	((struct skid_record *)copy)->size = (uint16_t)size;
	return true;
}

static bool take(void *context, const struct skid_record *record)
{
	struct drainer *drainer = context;
	drainer->new_tasks += (record->type == PERF_RECORD_FORK) - (record->type == PERF_RECORD_EXIT);
	if (drainer->bursts && !(record = skid_bursts_add(drainer->bursts, record)))
		return false;
	if (drainer->drain->has_stack_copies && record->type == PERF_RECORD_SAMPLE) {
		const struct skid_recorded_event *event = skid_header_event_of(drainer->drain->header, record);
		struct skid_sample sample;
		sample.user_stack.data = NULL;
		if (event && skid_sample_decode(&event->attr, record, &sample) && sample.user_stack.data)
			return take_trimmed(drainer, record, sample.user_stack);
	}
	uint8_t *copy = claim(drainer, record->size);
	if (copy)
		memcpy(copy, record, record->size);
	return copy;
}

static void *run_relief(void *argument);

/*
 * Among hundreds of busy threads, one that may not raise its priority gets less CPU than draining takes. Several get
 * a share each.
 */
static void call_crew(struct drainer *drainer)
{
	drainer->may_grow = false;
	while (drainer->crew_size < CREW && !skid_thread_start(&drainer->crew[drainer->crew_size], run_relief, drainer))
		drainer->crew_size++;
}

static void drain_rings(struct drainer *drainer)
{
	bool is_crowded = drainer->new_tasks > (int64_t)(drainer->ring_count / 2 * CROWD_PER_CPU);
	for (struct skid_ring *ring = drainer->rings; ring < drainer->rings + drainer->ring_count; ring++)
		is_crowded |= skid_ring_drain(ring, drainer->scratch, take, drainer) > ring->size / 4 * 3;
	if (is_crowded && drainer->may_grow)
		call_crew(drainer);
	drainer->drains++;
}

void skid_thread_hurry(void)
{
	/* struct sched_attr. Since Linux 6.12 anyone may ask for a short slice, which preempts longer ones. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr), .policy = SCHED_OTHER, .runtime_ns = 300000 };
	setpriority(PRIO_PROCESS, gettid(), -20);
	prctl(PR_SET_TIMERSLACK, 1000);
	attr.nice = getpriority(PRIO_PROCESS, gettid());
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

/* If this is refused, the CPU's samples are counted as missed. */
static void move_to_cpu(int cpu)
{
	cpu_set_t *set = CPU_ALLOC(cpu + 1);
	if (!set)
		return;
	CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), set);
	CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
	sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set);
	CPU_FREE(set);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }); /* Surer, where allowed. */
}

static void *run_drainer(void *argument)
{
	struct drainer *drainer = argument;
	skid_thread_hurry();
	if (drainer->bursts)
		move_to_cpu(drainer->rings->cpu);
	unsigned drains = 0;
	struct pollfd all[RINGS_PER_THREAD + 2] = { { .fd = drainer->drain->stop_fd, .events = POLLIN },
						    { .fd = drainer->request_fd, .events = POLLIN } };
	struct pollfd *polled = all + 2;
	size_t ended_fds[RINGS_PER_THREAD] = { 0 };

	for (bool pausing = false; !all[0].revents;) {
		for (size_t i = 0; i < drainer->ring_count; i++) {
			const struct skid_ring *ring = &drainer->rings[i];
			bool wanted = ended_fds[i] < ring->fds.count && !(pausing && ring->side_band);
			polled[i] =
				(struct pollfd){ .fd = wanted ? ring->fds.items[ended_fds[i]] : -1, .events = POLLIN };
		}
		poll(all, drainer->ring_count + 2, pausing ? SIDE_BAND_PAUSE_MS : -1);

		bool any_ready = pausing = false;
		for (size_t i = 0; i < drainer->ring_count; i++) {
			short events = polled[i].revents;
			ended_fds[i] += (events & ~POLLIN) != 0;
			any_ready |= events != 0;
			pausing |= (events & POLLIN) && drainer->rings[i].side_band;
		}
		bool is_asked = all[1].revents && !eventfd_read(drainer->request_fd, &(eventfd_t){ 0 });
		if (!any_ready && !is_asked)
			continue;
		pthread_mutex_lock(&drainer->lock);
		drain_rings(drainer);
		bool is_due = pausing || skid_clock_ns(CLOCK_MONOTONIC) - drainer->collected_ns >= ROUND_PAUSE_NS;
		pthread_mutex_unlock(&drainer->lock);
		pthread_cond_signal(&drainer->drained);
		if (any_ready && (drainer->bursts ? ++drains % BURSTS_PER_SIGNAL == 0 : is_due))
			eventfd_write(drainer->drain->ready_fd, 1);
	}
	return NULL;
}

/* These take turns by the clock. If all woke for the rings, waking would use up their shares. */
static void *run_relief(void *argument)
{
	struct drainer *drainer = argument;
	skid_thread_hurry();
	const uint64_t round_ns = (CREW - 1) * (uint64_t)TURN_NS, turn_ns = drainer->turns_taken++ * (uint64_t)TURN_NS;
	for (struct pollfd stop = { .fd = drainer->drain->stop_fd, .events = POLLIN }; !stop.revents;) {
		if (!pthread_mutex_trylock(&drainer->lock)) {
			drain_rings(drainer);
			pthread_mutex_unlock(&drainer->lock);
			pthread_cond_signal(&drainer->drained);
		}
		restock(drainer);
		uint64_t wait_ns = round_ns - (skid_clock_ns(CLOCK_MONOTONIC) + turn_ns) % round_ns;
		ppoll(&stop, 1, &(struct timespec){ .tv_nsec = (long)wait_ns }, NULL);
	}
	return NULL;
}

static bool may_take_priority(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NICE, &limit);
	return !geteuid() || limit.rlim_cur >= 40;
}

static struct skid_error *prepare_bursts(struct skid_drain *drain, const struct skid_event_list *list)
{
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count; drainer++) {
		if (!drainer->rings->side_band)
			SKID_TRY(skid_bursts_new(list, drain->header, drainer->rings->cpu, &drainer->bursts));
	}
	return NULL;
}

struct skid_error *skid_drain_start(struct skid_rings *rings, const struct skid_event_list *list,
				    const struct skid_header *header, struct skid_drain **out)
{
	bool follows = skid_bursts_planned(list);
	size_t share = follows ? 1 : RINGS_PER_THREAD, count = (rings->all.count + share - 1) / share;
	struct skid_drain *drain = calloc(1, sizeof(*drain) + count * sizeof(*drain->drainers));
	if (!drain)
		return skid_error_nomem();
	drain->header = header;
	drain->is_wide = !follows && count > 1;
	SKID_VEC_EACH(event, &header->events)
		drain->has_stack_copies |= ((*event)->attr.sample_type & PERF_SAMPLE_STACK_USER) != 0;
	drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	int failure = drain->ready_fd < 0 || drain->stop_fd < 0 ? errno : 0;

	for (size_t first = 0; first < rings->all.count; first += share) {
		struct drainer *drainer = &drain->drainers[drain->drainer_count++];
		drainer->drain = drain;
		drainer->rings = &rings->all.items[first];
		drainer->ring_count = SKID_MIN(rings->all.count - first, share);
		drainer->may_grow = !follows && !may_take_priority();
		drainer->request_fd = follows ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		failure = !follows && drainer->request_fd < 0 ? errno : failure;
		pthread_mutex_init(&drainer->lock, NULL);
		pthread_cond_init(&drainer->drained, NULL);
	}
	struct skid_error *err = follows ? prepare_bursts(drain, list) : NULL;
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + count && !failure && !err;
	     drainer++) {
		SKID_LOCKED(&drainer->lock);
		failure = skid_thread_start(drainer->crew, run_drainer, drainer);
		drainer->crew_size = !failure;
	}
	if (failure || err) {
		skid_drain_free(drain);
		return err ?: skid_error_os(failure, "cannot start a thread to read the rings");
	}
	*out = drain;
	return NULL;
}

static void free_chunks(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
}

void skid_drain_free(struct skid_drain *drain)
{
	if (!drain)
		return;
	eventfd_write(drain->stop_fd, 1);
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count; drainer++) {
		pthread_mutex_lock(&drainer->lock);
		drainer->may_grow = false;
		pthread_mutex_unlock(&drainer->lock);
		for (size_t i = 0; i < drainer->crew_size; i++)
			pthread_join(drainer->crew[i], NULL);
		skid_fd_cleanup(&drainer->request_fd);
		free_chunks(drainer->first);
		free_chunks(drainer->spare);
		for (size_t i = 0; i < STOCKED_CHUNKS; i++)
			free(drainer->stock[i]);
		skid_bursts_free(drainer->bursts);
	}
	skid_fd_cleanup(&drain->ready_fd);
	skid_fd_cleanup(&drain->stop_fd);
	free(drain);
}

int skid_drain_ready_fd(const struct skid_drain *drain)
{
	return drain->ready_fd;
}

void skid_drain_add_account(struct skid_drain *drain, struct skid_account *sum)
{
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count; drainer++) {
		SKID_LOCKED(&drainer->lock);
		if (drainer->bursts)
			skid_account_add(sum, skid_bursts_account(drainer->bursts));
	}
}

/*
 * The collecting thread drains for itself, which saves a wake-up, unless the rings are too many for it. Nor does it in
 * a crowd, where it waits long for its turns and must not be holding the rings when one ends.
 */
static void begin_drain(struct drainer *drainer)
{
	pthread_mutex_lock(&drainer->lock);
	bool asks = drainer->drain->is_wide || drainer->crew_size > 1;
	drainer->awaited_drains = drainer->drains + 1;
	if (!asks)
		drain_rings(drainer);
	pthread_mutex_unlock(&drainer->lock);
	if (asks)
		eventfd_write(drainer->request_fd, 1);
}

static struct chunk *take_chunks(struct drainer *drainer)
{
	SKID_LOCKED(&drainer->lock);
	while (drainer->drains < drainer->awaited_drains)
		pthread_cond_wait(&drainer->drained, &drainer->lock);
	drainer->collected_ns = skid_clock_ns(CLOCK_MONOTONIC);
	drainer->last = NULL;
	drainer->waiting_count = 0;
	return SKID_TAKE(drainer->first);
}

static struct skid_block *round_marker(void)
{
	const struct skid_record round = { .type = SKID_RECORD_FINISHED_ROUND, .size = sizeof(round) };
	uint8_t *room;
	struct skid_block *block = skid_block_new(sizeof(round), &room);
	if (block)
		memcpy(room, &round, sizeof(round));
	return block;
}

struct skid_error *skid_drain_collect(struct skid_drain *drain,
				      struct skid_error *(*feed)(void *context, struct skid_block *block),
				      void *context)
{
	struct skid_error *err = NULL;
	for (size_t i = 0; i < drain->drainer_count; i++)
		begin_drain(&drain->drainers[i]);
	for (size_t i = 0; i < drain->drainer_count; i++) {
		for (struct chunk *chunk = take_chunks(&drain->drainers[i]), *next; chunk; chunk = next) {
			next = chunk->next;
			if (err)
				skid_block_unref(&chunk->block);
			else
				err = feed(context, &chunk->block);
		}
	}
	if (err)
		return err;
	struct skid_block *round = round_marker();
	return round ? feed(context, round) : skid_error_nomem();
}
