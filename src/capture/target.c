#include "capture/target.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/text.h"

struct skid_error *skid_target_check(const struct skid_target *target)
{
	if (target->user && (target->pids || target->tids))
		return skid_error_new("-u names its own tasks, so it cannot go with -p or -t");
	if (skid_target_attaches(target) && (target->all_cpus || target->cgroups))
		return skid_error_hint(skid_error_new("-%c covers every task, so it cannot go with -p, -t or -u",
						      target->all_cpus ? 'a' : 'G'),
				       "choose one target");
	return NULL;
}

/* The number after @label in a task's status file, or -1. */
static long status_number(struct skid_host *host, pid_t task, const char *label)
{
	SKID_AUTO(skid_buf) struct skid_buf status = { 0 };
	skid_host_read(host, SKID_PROCFS, &status, "%d/status", task);
	const char *line = strstr(skid_buf_string(&status), label);
	return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

static struct skid_error *add_process(struct skid_host *host, pid_t pid, struct skid_thread_ids *out)
{
	SKID_AUTO(skid_listing) struct skid_listing tasks = { 0 };
	skid_host_list(host, SKID_PROCFS, true, &tasks, "%d/task", pid);
	SKID_VEC_EACH(task, &tasks.names) {
		if (!SKID_VEC_PUSH(&out->ids, (struct skid_thread_id){ pid, (pid_t)strtol(*task, NULL, 10) }))
			return skid_error_nomem();
	}
	return NULL;
}

static struct skid_error *add_listed(struct skid_host *host, const char *list, bool whole_processes,
				     struct skid_thread_ids *out)
{
	const char *kind = whole_processes ? "process" : "thread";
	SKID_AUTO(skid_heap) char *copy = list ? strdup(list) : NULL;
	if (list && !copy)
		return skid_error_nomem();
	/* Spaces and newlines separate too, as pidof and pgrep print them. */
	char *rest, *word = copy ? strtok_r(copy, ", \t\r\n", &rest) : NULL;
	if (list && !word)
		return skid_error_new("the list of %s ids is empty", kind);
	for (; word; word = strtok_r(NULL, ", \t\r\n", &rest)) {
		uint64_t id;
		if (!skid_parse_u64(word, &id) || !id || id > INT_MAX)
			return skid_error_new("'%s' is not a %s id", word, kind);
		pid_t pid = (pid_t)status_number(host, (pid_t)id, "\nTgid:");
		if (pid < 0)
			return skid_error_new("there is no %s %s", kind, word);
		if (whole_processes)
			SKID_TRY(add_process(host, pid, out));
		else if (!SKID_VEC_PUSH(&out->ids, (struct skid_thread_id){ pid, (pid_t)id }))
			return skid_error_nomem();
	}
	return NULL;
}

static struct skid_error *add_user(struct skid_host *host, const char *user, struct skid_thread_ids *out)
{
	struct passwd entry, *found = NULL;
	char room[16384];
	getpwnam_r(user, &entry, room, sizeof(room), &found);
	uint64_t uid = found ? found->pw_uid : 0;
	if (!found && !skid_parse_u64(user, &uid))
		return skid_error_new("there is no user '%s'", user);
	SKID_AUTO(skid_listing) struct skid_listing processes = { 0 };
	skid_host_list(host, SKID_PROCFS, true, &processes, ".");
	SKID_VEC_EACH(name, &processes.names) {
		pid_t pid = (pid_t)strtol(*name, NULL, 10);
		if (pid > 0 && pid != getpid() && status_number(host, pid, "\nUid:") == (long)uid)
			SKID_TRY(add_process(host, pid, out));
	}
	return out->ids.count ? NULL : skid_error_new("user '%s' has no processes", user);
}

static int compare_tids(const void *a, const void *b)
{
	return SKID_COMPARE(((const struct skid_thread_id *)a)->tid, ((const struct skid_thread_id *)b)->tid);
}

struct skid_error *skid_target_threads(struct skid_host *host, const struct skid_target *target,
				       struct skid_thread_ids *out)
{
	out->ids.count = 0;
	SKID_TRY(add_listed(host, target->pids, true, out));
	SKID_TRY(add_listed(host, target->tids, false, out));
	if (target->user)
		SKID_TRY(add_user(host, target->user, out));
	SKID_VEC_SORT(&out->ids, compare_tids);
	size_t kept = 0;
	SKID_VEC_EACH(id, &out->ids) {
		if (id->tid != target->spared_thread && (!kept || out->ids.items[kept - 1].tid != id->tid))
			out->ids.items[kept++] = *id;
	}
	out->ids.count = kept;
	return NULL;
}

const struct skid_thread_id *skid_thread_ids_find(const struct skid_thread_ids *threads, pid_t tid)
{
	struct skid_thread_id key = { .tid = tid };
	return threads->ids.count ? bsearch(&key, threads->ids.items, threads->ids.count, sizeof(key), compare_tids)
				  : NULL;
}

void skid_thread_ids_cleanup(struct skid_thread_ids *threads)
{
	SKID_VEC_FREE(&threads->ids);
}

struct skid_error *skid_target_cpus(struct skid_host *host, const struct skid_target *target, struct skid_cpus *out)
{
	SKID_TRY(skid_cpus_online(host, out));
	if (!target->cpus)
		return NULL;
	struct skid_cpus online = *out;
	SKID_TRY(skid_cpus_parse(target->cpus, out));
	SKID_CPUS_EACH(cpu, out) {
		if (skid_cpus_has(&online, cpu))
			continue;
		SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
		skid_cpus_format(&online, &text);
		return skid_error_hint(skid_error_new("CPU %d is not online", cpu), "choose among %s",
				       skid_buf_string(&text));
	}
	return skid_cpus_count(out) ? NULL : skid_error_new("the list of CPUs is empty");
}

struct skid_error *skid_cgroup_open(struct skid_host *host, const char *name, int *fd)
{
	SKID_AUTO(skid_buf) struct skid_buf mounts = { 0 };
	skid_host_read(host, SKID_PROCFS, &mounts, "mounts");
	skid_buf_putc(&mounts, '\0');
	const char *root = NULL;
	for (char *rest = mounts.failed ? NULL : mounts.data; rest;) {
		char *line = strsep(&rest, "\n");
		strsep(&line, " ");
		const char *folder = strsep(&line, " "), *type = strsep(&line, " ") ?: "";
		if ((!strcmp(type, "cgroup") && line && strstr(line, "perf_event")) ||
		    (!strcmp(type, "cgroup2") && !root))
			root = folder;
	}
	if (!root)
		return skid_error_cause(skid_error_new("cannot find cgroup '%s'", name),
					"neither cgroup2 nor version 1's perf_event controller is mounted");
	SKID_AUTO(skid_buf) struct skid_buf path = { 0 };
	if (!skid_starts_with(name, root))
		skid_buf_printf(&path, "%s%s", root, *name == '/' ? "" : "/");
	skid_buf_puts(&path, name);
	*fd = open(skid_buf_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return skid_error_hint(skid_error_os(errno, "cannot open cgroup '%s'", name),
				       "name a folder below %s, as /proc/PID/cgroup does", root);
	return NULL;
}

bool skid_thread_lives(struct skid_host *host, struct skid_thread_id id)
{
	SKID_AUTO(skid_buf) struct skid_buf stat = { 0 };
	skid_host_read(host, SKID_PROCFS, &stat, "%d/task/%d/stat", id.pid, id.tid);
	const char *after_name = strrchr(skid_buf_string(&stat), ')');
	return after_name && after_name[1] && !strchr("ZX", after_name[2]);
}

struct skid_error *skid_cgroup_id(struct skid_host *host, const char *name, uint64_t *id)
{
	SKID_AUTO(skid_fd) int fd = -1;
	SKID_TRY(skid_cgroup_open(host, name, &fd));
	struct stat folder;
	if (fstat(fd, &folder))
		return skid_error_os(errno, "cannot read cgroup '%s'", name);
	*id = folder.st_ino;
	return NULL;
}
