/* census.h: the records with which a file can begin in the middle of a recording. */
#pragma once

#include "process/machine.h"
#include "record/side_band.h"

/** Appends the mappings, thread names, namespaces and cgroups that @machine has now. */
void skid_census_take(struct skid_machine *machine, const struct skid_side_band *to);
