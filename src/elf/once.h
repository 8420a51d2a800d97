/* once.h: a value that is made on first use, by one thread while the others wait. Zero-initialise. */
#pragma once

#include <stdatomic.h>

#include "base/workers.h"

struct skid_once {
	atomic_bool done;
	pthread_mutex_t lock; /* All zeros is an unlocked mutex in every Linux C library. */
};

static inline bool skid_once_done(struct skid_once *once)
{
	return atomic_load_explicit(&once->done, memory_order_acquire);
}

/** True for the one caller that must do the work and then call skid_once_end(). */
static inline bool skid_once_begin(struct skid_once *once)
{
	if (SKID_LIKELY(skid_once_done(once)))
		return false;
	pthread_mutex_lock(&once->lock);
	if (!skid_once_done(once))
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void skid_once_end(struct skid_once *once)
{
	atomic_store_explicit(&once->done, true, memory_order_release);
	pthread_mutex_unlock(&once->lock);
}
