/* ranks.h: the order of a place key's values, as integers. */
#pragma once

#include "analyse/table.h"

/** By location, numbers that compare as @key's values do, for those that rows show. NULL when out of memory. */
uint32_t *skid_ranks_of_places(const struct skid_ranking *table, const struct skid_key *key);
