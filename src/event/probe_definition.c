#include "event/probe_definition.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "event/pmu.h"
#include "event/resolve.h"

#define GROUP_PREFIX "skid_"

/* Gives 0 or an errno. */
static int tell_tracefs(struct skid_host *host, const struct skid_event *event, struct skid_buf *command)
{
	if (host->roots[SKID_TRACEFS] < 0)
		return -host->roots[SKID_TRACEFS];
	const char *file = event->pmu->name[0] == 'u' ? "uprobe_events" : "kprobe_events";
	SKID_AUTO(skid_fd) int fd = openat(host->roots[SKID_TRACEFS], file, O_WRONLY | O_APPEND | O_CLOEXEC);
	return fd < 0 || write(fd, command->data, command->size) < 0 ? errno : 0;
}

static void remove_named(struct skid_host *host, const struct skid_event *event, const char *name, const char *suffix)
{
	SKID_AUTO(skid_buf) struct skid_buf command = { 0 };
	skid_buf_printf(&command, "-:%s%s\n", name, suffix);
	tell_tracefs(host, event, &command);
}

/* A skid that was killed leaves its definitions, which do nothing while no event uses them. */
static void remove_orphans(struct skid_host *host, const struct skid_event *event)
{
	SKID_AUTO(skid_listing) struct skid_listing groups = { 0 };
	skid_host_list(host, SKID_TRACEFS, true, &groups, "events");
	SKID_VEC_EACH(group, &groups.names) {
		uint64_t pid;
		if (skid_starts_with(*group, GROUP_PREFIX) && skid_parse_u64(*group + strlen(GROUP_PREFIX), &pid) &&
		    pid && pid <= INT32_MAX && kill((pid_t)pid, 0) && errno == ESRCH)
			remove_named(host, event, *group, "/");
	}
}

int skid_probe_define(struct skid_event_list *list, struct skid_event *event, size_t number)
{
	struct skid_host *host = list->host;
	remove_orphans(host, event);
	const char *name = skid_event_list_printf(list, GROUP_PREFIX "%d/probe%zu", getpid(), number);
	if (!name)
		return ENOMEM;

	/* The path goes as a descriptor, since the command's syntax cannot quote. */
	bool in_file = event->pmu->name[0] == 'u';
	SKID_AUTO(skid_fd) int binary = in_file ? open(event->probe, O_PATH | O_CLOEXEC) : -1;
	SKID_AUTO(skid_buf) struct skid_buf command = { 0 };
	skid_buf_printf(&command, "%c:%s ", event->attr.config & 1 ? 'r' : 'p', name);
	if (in_file)
		skid_buf_printf(&command, "/proc/self/fd/%d:%#" PRIx64, binary, event->attr.config2);
	else
		skid_buf_printf(&command, "%s+%" PRIu64, event->probe, event->attr.config2);
	skid_buf_puts(&command, "\n");

	int errnum = strpbrk(in_file ? "" : event->probe, " \t\n") ? ENOENT : tell_tracefs(host, event, &command);
	if (errnum)
		return errnum;
	event->tracepoint = name;
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = skid_host_number(host, SKID_TRACEFS, -1, "events/%s/id", name);
	event->attr.config2 = 0;
	return 0;
}

void skid_probe_remove(struct skid_host *host, const struct skid_event *event)
{
	remove_named(host, event, event->tracepoint, "");
}
