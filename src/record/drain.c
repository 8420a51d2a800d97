#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/workers.h"
#include "record/haul.h"
#include "record/priority.h"

enum {
	RINGS_PER_THREAD = 32,
	BURSTS_PER_SIGNAL = 16,
	CREW = 64, /* Threads that share the rings of one drainer in a crowd. */
	TURN_NS = 4000000, /* Between the drains of a crew. */
	CROWD_PER_CPU = 32, /* Tasks. */
	ROUND_PAUSE_NS = 4000000, /* Samples alone ask for no round sooner than this after the last. */
	SIDE_BAND_PAUSE_MS = 2, /* Side-band records wake us at once, but no more often than this. */
};

struct drainer {
	struct skid_drain *drain;
	struct skid_ring *rings;
	size_t ring_count;
	struct skid_depot depot; /* It has bursts if the drainer has one ring and runs on that CPU. */
	pthread_t thread;
	bool is_running;
	int request_fd; /* An eventfd that asks the thread to drain. */
	sem_t has_drained; /* Its answer. */
	_Atomic uint64_t collected_ns;

	/* Outside a crowd, this spares the thread and the collector copying the same records. */
	pthread_mutex_t turn;
	bool may_call_crew;
	_Atomic bool fell_behind, is_crowded;
	_Atomic unsigned crew_size;
	struct skid_hauler hauler;
};

struct skid_drain {
	bool is_wide; /* There are more rings than the collecting thread could drain. */
	int ready_fd, stop_fd;
	struct skid_hauler hauler; /* The collecting thread's. */
	size_t drainer_count;
	struct drainer drainers[];
};

/* Rings wake us at every quarter. A collector that has not ended its loans by then is busy elsewhere. */
static void recall_overdue(struct drainer *drainer)
{
	for (struct skid_ring *ring = drainer->rings; ring < drainer->rings + drainer->ring_count; ring++) {
		uint64_t tail = skid_ring_tail(ring);
		if (tail < ring->read_until && skid_ring_head(ring) - tail >= ring->size / 4)
			skid_depot_recall(&drainer->depot, ring);
	}
}

static void drain_rings(struct drainer *drainer, struct skid_hauler *hauler)
{
	bool takes_turn = !drainer->is_crowded;
	if (takes_turn)
		pthread_mutex_lock(&drainer->turn);
	for (struct skid_ring *ring = drainer->rings; ring < drainer->rings + drainer->ring_count; ring++) {
		if (skid_haul(hauler, &drainer->depot, ring) > ring->size / 4 * 3)
			drainer->fell_behind = true;
	}
	if (takes_turn)
		pthread_mutex_unlock(&drainer->turn);
}

/*
 * Among hundreds of busy threads, one that may not raise its priority gets less CPU than draining takes. Several get a
 * share each. They take turns by the clock: if all woke for the rings, waking would use up their shares. Nor could one
 * afford to start them all, so each starts the next.
 */
static void *run_crew(void *argument)
{
	struct drainer *drainer = argument;
	const uint64_t round_ns = CREW * (uint64_t)TURN_NS, place = drainer->crew_size++;
	pthread_t next;
	bool has_next = place + 1 < CREW && !skid_thread_start(&next, run_crew, drainer);
	struct skid_hauler *hauler = calloc(1, sizeof(*hauler));
	for (struct pollfd stop = { .fd = drainer->drain->stop_fd, .events = POLLIN }; hauler && !stop.revents;) {
		recall_overdue(drainer);
		drain_rings(drainer, hauler);
		uint64_t wait_ns = round_ns - (skid_clock_ns(CLOCK_MONOTONIC) + place * TURN_NS) % round_ns;
		ppoll(&stop, 1, &(struct timespec){ .tv_nsec = (long)wait_ns }, NULL);
	}
	if (hauler)
		skid_hauler_cleanup(hauler);
	free(hauler);
	if (has_next)
		pthread_join(next, NULL);
	return NULL;
}

static bool needs_crew(const struct drainer *drainer)
{
	return drainer->may_call_crew && !drainer->is_crowded &&
	       (drainer->fell_behind || drainer->depot.new_tasks > (int64_t)(drainer->ring_count / 2 * CROWD_PER_CPU));
}

static void *run_drainer(void *argument)
{
	struct drainer *drainer = argument;
	skid_thread_hurry();
	if (drainer->depot.bursts) /* If this is refused, the CPU's samples are counted as missed. */
		skid_thread_move_to_cpu(drainer->rings->cpu);
	unsigned drains = 0;
	pthread_t crew;
	bool has_crew = false;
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
		if (any_ready)
			recall_overdue(drainer);
		drain_rings(drainer, &drainer->hauler);
		if (needs_crew(drainer)) {
			drainer->is_crowded = true;
			drainer->depot.lends = false;
			has_crew = !skid_thread_start(&crew, run_crew, drainer);
		}
		if (is_asked)
			sem_post(&drainer->has_drained);
		bool is_due = pausing || skid_clock_ns(CLOCK_MONOTONIC) - drainer->collected_ns >= ROUND_PAUSE_NS;
		if (any_ready && (drainer->depot.bursts ? ++drains % BURSTS_PER_SIGNAL == 0 : is_due))
			eventfd_write(drainer->drain->ready_fd, 1);
	}
	if (has_crew)
		pthread_join(crew, NULL);
	return NULL;
}

static struct skid_error *prepare_bursts(struct skid_drain *drain, const struct skid_event_list *list)
{
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count; drainer++) {
		if (!drainer->rings->side_band)
			SKID_TRY(skid_bursts_new(list, drainer->depot.header, drainer->rings->cpu,
						 &drainer->depot.bursts));
	}
	return NULL;
}

struct skid_error *skid_drain_start(struct skid_rings *rings, const struct skid_event_list *list,
				    const struct skid_header *header, bool lends, struct skid_drain **out)
{
	bool follows = skid_bursts_planned(list);
	size_t share = follows ? 1 : RINGS_PER_THREAD, count = (rings->all.count + share - 1) / share;
	struct skid_drain *drain = calloc(1, sizeof(*drain) + count * sizeof(*drain->drainers));
	if (!drain)
		return skid_error_nomem();
	drain->is_wide = !follows && count > 1;
	drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	int failure = drain->ready_fd < 0 || drain->stop_fd < 0 ? errno : 0;

	for (size_t first = 0; first < rings->all.count; first += share) {
		struct drainer *drainer = &drain->drainers[drain->drainer_count++];
		drainer->drain = drain;
		drainer->rings = &rings->all.items[first];
		drainer->ring_count = SKID_MIN(rings->all.count - first, share);
		drainer->depot.header = header;
		drainer->depot.lends = lends && !follows;
		drainer->may_call_crew = !follows && !skid_thread_may_take_priority();
		drainer->request_fd = !drain->is_wide ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		failure = drain->is_wide && drainer->request_fd < 0 ? errno : failure;
		pthread_mutex_init(&drainer->depot.lock, NULL);
		pthread_mutex_init(&drainer->turn, NULL);
		sem_init(&drainer->has_drained, 0, 0);
	}
	struct skid_error *err = follows ? prepare_bursts(drain, list) : NULL;
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + count && !failure && !err;
	     drainer++) {
		failure = skid_thread_start(&drainer->thread, run_drainer, drainer);
		drainer->is_running = !failure;
	}
	if (failure || err) {
		skid_drain_free(drain);
		return err ?: skid_error_os(failure, "cannot start a thread to read the rings");
	}
	*out = drain;
	return NULL;
}

void skid_drain_free(struct skid_drain *drain)
{
	if (!drain)
		return;
	eventfd_write(drain->stop_fd, 1);
	for (struct drainer *drainer = drain->drainers; drainer < drain->drainers + drain->drainer_count; drainer++) {
		if (drainer->is_running)
			pthread_join(drainer->thread, NULL);
		skid_fd_cleanup(&drainer->request_fd);
		skid_error_free(skid_depot_empty(&drainer->depot, NULL, NULL));
		skid_hauler_cleanup(&drainer->hauler);
		skid_bursts_free(drainer->depot.bursts);
	}
	skid_hauler_cleanup(&drain->hauler);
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
		SKID_LOCKED(&drainer->turn);
		if (drainer->depot.bursts)
			skid_account_add(sum, skid_bursts_account(drainer->depot.bursts));
	}
}

/* The collecting thread drains for itself, which saves a wake-up, unless the rings are too many for it. */
static void visit_rings(struct skid_drain *drain)
{
	struct drainer *end = drain->drainers + drain->drainer_count;
	for (struct drainer *drainer = drain->drainers; drainer < end; drainer++) {
		if (drain->is_wide)
			eventfd_write(drainer->request_fd, 1);
		else
			drain_rings(drainer, &drain->hauler);
	}
	for (struct drainer *drainer = drain->drainers; drainer < end; drainer++) {
		while (drain->is_wide && sem_wait(&drainer->has_drained))
			continue;
		drainer->collected_ns = skid_clock_ns(CLOCK_MONOTONIC);
	}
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
	visit_rings(drain);
	for (size_t i = 0; i < drain->drainer_count; i++)
		SKID_TRY(skid_depot_empty(&drain->drainers[i].depot, feed, context));
	struct skid_block *round = round_marker();
	return round ? feed(context, round) : skid_error_nomem();
}
