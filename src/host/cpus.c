#include "host/cpus.h"

#include <ctype.h>

static bool take_cpu(const char **at, unsigned long *cpu)
{
	*at += strspn(*at, " \t");
	if (!isdigit((unsigned char)**at))
		return false;
	char *end;
	*cpu = strtoul(*at, &end, 10);
	*at = end + strspn(end, " \t\r\n");
	return *cpu < SKID_MAX_CPUS;
}

static bool take_range(const char **at, struct skid_cpus *cpus)
{
	unsigned long first, last;
	if (!take_cpu(at, &first))
		return false;
	last = first;
	if (**at == '-' && (++*at, !take_cpu(at, &last) || last < first))
		return false;
	for (unsigned long cpu = first; cpu <= last; cpu++)
		cpus->bits[cpu / 64] |= 1ULL << cpu % 64;
	return !**at || *(*at)++ == ',';
}

struct skid_error *skid_cpus_parse(const char *text, struct skid_cpus *out)
{
	*out = (struct skid_cpus){ 0 };
	for (const char *at = text + strspn(text, " \t\r\n"); *at;) {
		if (!take_range(&at, out))
			return skid_error_hint(skid_error_new("'%s' is not a list of CPUs", text),
					       "write numbers below %d and rising ranges, such as 0-3,8",
					       SKID_MAX_CPUS);
	}
	return NULL;
}

struct skid_error *skid_cpus_online(struct skid_host *host, struct skid_cpus *out)
{
	SKID_AUTO(skid_buf) struct skid_buf text = { 0 };
	/* A sandbox may have no sysfs. */
	if (skid_host_read(host, SKID_SYSFS, &text, "devices/system/cpu/online"))
		skid_buf_printf(&text, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	return skid_cpus_parse(skid_buf_string(&text), out);
}

void skid_cpus_format(const struct skid_cpus *cpus, struct skid_buf *out)
{
	const char *separator = "";
	SKID_CPUS_EACH(cpu, cpus) {
		if (!skid_cpus_has(cpus, cpu - 1))
			skid_buf_printf(out, "%s%d", separator, cpu);
		else if (!skid_cpus_has(cpus, cpu + 1))
			skid_buf_printf(out, "-%d", cpu);
		separator = ",";
	}
}

int skid_cpus_next(const struct skid_cpus *cpus, int cpu)
{
	for (cpu++; cpu < SKID_MAX_CPUS; cpu = (cpu | 63) + 1) {
		uint64_t rest = cpus->bits[cpu / 64] >> cpu % 64;
		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

size_t skid_cpus_count(const struct skid_cpus *cpus)
{
	size_t count = 0;
	for (size_t i = 0; i < SKID_COUNT(cpus->bits); i++)
		count += __builtin_popcountll(cpus->bits[i]);
	return count;
}

void skid_cpus_intersect(struct skid_cpus *cpus, const struct skid_cpus *other)
{
	for (size_t i = 0; i < SKID_COUNT(cpus->bits); i++)
		cpus->bits[i] &= other->bits[i];
}
