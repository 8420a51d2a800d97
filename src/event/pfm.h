/* pfm.h: vendor event names from libpfm4. Every function accepts NULL, for a machine without the library. */
#pragma once

#include "host/host.h"

struct skid_pfm;

/** NULL if the library is not installed. It keeps state of its own, so use it from one thread. */
struct skid_pfm *skid_pfm_load(void);
void skid_pfm_free(struct skid_pfm *pfm);

/** Encodes a name such as INST_RETIRED.ANY_P or skl::L2_RQSTS:MISS:c=1. False if this CPU has no such event. */
bool skid_pfm_encode(struct skid_pfm *pfm, const char *name, struct skid_attr *out);

/** Calls @visit for each event of this machine's PMUs, as EVENT or EVENT.UMASK. The strings last for the call. */
void skid_pfm_each(struct skid_pfm *pfm,
		   void (*visit)(void *context, const char *pmu, const char *name, const char *description),
		   void *context);

/** Appends those names. */
void skid_pfm_names(struct skid_pfm *pfm, struct skid_listing *out);
