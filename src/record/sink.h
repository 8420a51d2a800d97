/* sink.h: where one stage of the recorder hands on its records, in time order and in the form that the file has. */
#pragma once

#include "base/error.h"
#include "perfdata/block.h"

struct skid_sink {
	struct skid_error *(*add)(void *context, const void *records, size_t size);
	void *context;
};

/** @records are whole. */
SKID_MUST_USE static inline struct skid_error *skid_sink_add(const struct skid_sink *sink, const void *records,
							     size_t size)
{
	return size ? sink->add(sink->context, records, size) : NULL;
}
