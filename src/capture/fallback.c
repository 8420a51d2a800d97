#include "capture/fallback.h"

#include <errno.h>
#include <sys/resource.h>

#include "event/catalog.h"
#include "event/probe_definition.h"
#include "event/traits.h"

static bool raise_descriptor_limit(struct skid_opener *opener)
{
	struct rlimit limit;
	if (opener->descriptors_raised || opener->list->host->keeps_limits || getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	opener->descriptors_raised = true;
	rlim_t most = skid_host_number(opener->list->host, SKID_PROCFS, 0, "sys/fs/nr_open");
	/* Only root can raise the hard limit. */
	return (most > limit.rlim_max && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most })) ||
	       !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int skid_open_exactly(struct skid_opener *opener, struct skid_event *event, const struct skid_site *site)
{
	struct skid_host *host = opener->list->host;
	if (event->probe && !event->tracepoint && event->attr.flags & SKID_ATTR_INHERIT) {
		int errnum = skid_probe_define(opener->list, event, opener->probes_defined++);
		if (errnum)
			return -errnum;
	}
	event->attr.size = skid_attr_smallest_size(&event->attr);
	struct skid_attr attr = event->attr;
	if (event->probe && !event->tracepoint)
		attr.config1 = (uintptr_t)event->probe;
	int fd = host->kernel->open(host, &attr, site->pid, site->cpu, site->group_fd, site->flags);
	if (fd == -EMFILE && raise_descriptor_limit(opener))
		fd = host->kernel->open(host, &attr, site->pid, site->cpu, site->group_fd, site->flags);
	opener->kernel_attr_size = attr.size;
	return fd;
}

/* The state of one event's attempts. A fallback that applies changes the event and gives true. */
struct attempt {
	struct skid_opener *opener;
	struct skid_event *event;
	int errnum;
	unsigned first_precision;
	bool guest_flipped, uses_timer;
};

static bool drop_missing_features(struct attempt *attempt)
{
	return attempt->errnum == EINVAL &&
	       skid_features_drop_missing(&attempt->opener->features, attempt->opener->list, attempt->event);
}

static bool exclude_kernel(struct attempt *attempt)
{
	struct skid_event *event = attempt->event;
	struct skid_event_list *list = attempt->opener->list;
	uint64_t *flags = &event->attr.flags, before = *flags;
	bool has_chain = event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	if ((attempt->errnum != EACCES && attempt->errnum != EPERM) || skid_host_privileged(list->host) ||
	    (~*flags & event->typed.flags & SKID_ATTR_EXCLUDE_KERNEL) || *flags & SKID_ATTR_EXCLUDE_USER)
		return false;
	if (!(*flags & SKID_ATTR_EXCLUDE_KERNEL) && skid_event_needs_kernel(event))
		return false;
	skid_event_choose(list, event, flags,
			  (SKID_ATTR_EXCLUDE_KERNEL | SKID_ATTR_EXCLUDE_HV |
			   (has_chain ? SKID_ATTR_EXCLUDE_CALLCHAIN_KERNEL : 0)) &
				  ~before,
			  UINT64_MAX, "this user may not observe the kernel");
	event->kernel_excluded |= (*flags ^ before) & SKID_ATTR_EXCLUDE_KERNEL;
	return *flags != before;
}

static bool is_about_the_event(int errnum)
{
	return errnum == EINVAL || errnum == EOPNOTSUPP || errnum == ENOENT || errnum == ENODEV || errnum == ENXIO;
}

static bool lower_precision(struct attempt *attempt)
{
	struct skid_event *event = attempt->event;
	uint64_t level = skid_event_precision(event), typed_level = 0;
	for (const char *letter = event->modifiers; *letter; letter++)
		typed_level += *letter == 'p';
	if (!event->highest_precision || level <= typed_level || event->typed.flags & SKID_ATTR_PRECISE ||
	    !is_about_the_event(attempt->errnum))
		return false;
	skid_event_choose(attempt->opener->list, event, &event->attr.flags, SKID_ATTR_PRECISE,
			  (level - 1) << SKID_ATTR_PRECISE_SHIFT, "the highest level that opened, for P");
	skid_traits_choose_guest(attempt->opener->list, event);
	return true;
}

static bool use_timer(struct attempt *attempt)
{
	struct skid_event *event = attempt->event;
	struct skid_event_list *list = attempt->opener->list;
	bool absent = attempt->errnum == ENOENT || attempt->errnum == ENODEV || attempt->errnum == ENXIO;
	/* Where a PMU exists, what the user typed for it is refused and never swapped. */
	bool replaceable =
		event->pmu ? event->implicit && !event->pmu_stem && is_about_the_event(attempt->errnum) : absent;
	if (!attempt->opener->sampling || !replaceable || !event->attr.sample_period ||
	    event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK ||
	    !skid_event_is(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
		return false;
	attempt->uses_timer = true;
	event->typed.flags &= ~SKID_ATTR_PRECISE;
	const char *why = "there is no PMU to sample cycles, so the CPU clock stands in";
	skid_event_choose(list, event, &event->attr.words[0], UINT32_MAX, PERF_TYPE_SOFTWARE, why);
	skid_event_choose(list, event, &event->attr.flags, SKID_ATTR_PRECISE, 0, why);
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event->pmu = skid_catalog_pmu(list->catalog, "software");
	return true;
}

static void flip_guest(struct attempt *attempt, const char *why)
{
	uint64_t *flags = &attempt->event->attr.flags;
	skid_event_choose(attempt->opener->list, attempt->event, flags, SKID_ATTR_EXCLUDE_GUEST, ~*flags, why);
}

static bool may_flip_guest(const struct attempt *attempt)
{
	return !attempt->guest_flipped && (attempt->errnum == EINVAL || attempt->errnum == EOPNOTSUPP) &&
	       attempt->event->pmu && !skid_traits_of(attempt->event)->recognises &&
	       !skid_event_guest_typed(attempt->event);
}

static void announce_timer(const struct attempt *attempt, const struct skid_event *asked)
{
	struct skid_error *note =
		skid_error_new("%s, so %s samples in place of %s",
			       asked->pmu ? "this machine's PMU cannot sample" : "this machine has no hardware PMU",
			       attempt->event->name, asked->name);
	if (strpbrk(asked->modifiers, "pP"))
		skid_error_cause(note, "a timer is not precise: its samples skid, and miss code that masks interrupts");
	if (!(asked->attr.flags & SKID_ATTR_FREQ))
		skid_error_hint(note, "the period now counts nanoseconds, not cycles");
	skid_notes_add(&attempt->opener->list->notes, note);
}

/* Names the event by what was really opened, and says what changed. */
static int settle(struct attempt *attempt, const struct skid_event *asked)
{
	struct skid_event *event = attempt->event;
	struct skid_event_list *list = attempt->opener->list;
	if (!attempt->uses_timer && !attempt->guest_flipped && event->kernel_excluded == asked->kernel_excluded &&
	    !event->highest_precision)
		return 0;
	SKID_AUTO(skid_buf) struct skid_buf letters = { 0 };
	for (const char *letter = asked->modifiers; *letter; letter++) {
		if (!attempt->uses_timer || !strchr("pP", *letter))
			skid_buf_putc(&letters, *letter);
	}
	if (event->kernel_excluded && !strchr(asked->modifiers, 'u'))
		skid_buf_putc(&letters, 'u');
	if (attempt->guest_flipped && event->attr.flags & SKID_ATTR_EXCLUDE_GUEST)
		skid_buf_putc(&letters, 'H');
	event->modifiers = skid_arena_strdup(&list->arena, skid_buf_string(&letters));
	if (attempt->uses_timer)
		event->stem = "cpu-clock";
	SKID_AUTO(skid_error) struct skid_error *err = skid_event_rename(list, event);
	if (err)
		return -ENOMEM;

	if (attempt->uses_timer)
		announce_timer(attempt, asked);
	else if (event->highest_precision &&
		 (skid_event_precision(event) < attempt->first_precision || !skid_event_precision(event)))
		skid_notes_add(&list->notes, skid_error_new("%s has precise_ip %u, the highest level that works here",
							    event->name, skid_event_precision(event)));
	if (attempt->guest_flipped && event->attr.flags & SKID_ATTR_EXCLUDE_GUEST)
		skid_notes_add(
			&list->notes,
			skid_error_new("PMU '%s' refused %s; a retry with exclude_guest worked, so the event is %s",
				       event->pmu->name, asked->name, event->name));
	return 0;
}

int skid_open_with_fallbacks(struct skid_opener *opener, struct skid_event *event, const struct skid_site *site)
{
	const struct skid_event asked = *event;
	struct attempt attempt = { .opener = opener, .event = event, .first_precision = skid_event_precision(event) };
	int fd;
	while ((fd = skid_open_exactly(opener, event, site)) < 0) {
		attempt.errnum = -fd;
		if (drop_missing_features(&attempt) || exclude_kernel(&attempt))
			continue;
		if (may_flip_guest(&attempt)) {
			attempt.guest_flipped = true;
			flip_guest(&attempt, "this PMU is not one that skid knows, and it refused the other choice");
			int retried = skid_open_exactly(opener, event, site);
			if (retried >= 0) {
				fd = retried;
				break;
			}
			flip_guest(&attempt, NULL);
		}
		if (lower_precision(&attempt))
			attempt.guest_flipped = false;
		else if (!use_timer(&attempt))
			break;
	}
	/* A task that has just ended says nothing about the event: the next one starts afresh. */
	if (fd == -ESRCH && !event->probe)
		*event = asked;
	if (fd >= 0 && settle(&attempt, &asked)) {
		opener->list->host->kernel->close(opener->list->host, fd);
		return -ENOMEM;
	}
	return fd;
}
