#include "profile/datum.h"

static void find_variable(struct skid_symbolizer *symbolizer, const struct skid_mapping *mapping, uint64_t address,
			  struct skid_datum *datum)
{
	if (!mapping || mapping->binary->identity.kind != SKID_BINARY_FILE)
		return;
	datum->variable = skid_symbolizer_variable(symbolizer, mapping->binary, mapping->start - mapping->bias,
						   mapping->end - mapping->bias, address - mapping->bias);
	if (datum->variable.linkage_name)
		datum->binary = mapping->binary;
}

struct skid_datum skid_resolve_datum(struct skid_resolver *resolver, struct skid_symbolizer *symbolizer,
				     const struct skid_hit *hit)
{
	uint64_t address = hit->sample.addr;
	bool in_kernel = address >> 63;
	struct skid_datum datum = {
		.space = in_kernel ? 0 : hit->task->pid + 1ULL,
		.position = address,
		.cpumode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
	};
	const struct skid_mapping *mapping = skid_resolve_mapping(resolver, hit->task, in_kernel, address);
	if (!mapping)
		return datum;
	datum.binary = mapping->binary;
	if (mapping->shared_object) {
		datum.space = mapping->shared_object;
		datum.position = address - mapping->shared_bias;
	}
	if (!symbolizer || in_kernel)
		return datum;
	/* Most of .bss is anonymous memory that follows the program's last mapping. */
	if (mapping->binary->identity.kind == SKID_BINARY_ANONYMOUS)
		mapping = skid_maps_below(hit->task->maps, mapping->start);
	find_variable(symbolizer, mapping, address, &datum);
	return datum;
}
