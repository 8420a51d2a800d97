/* sorter.h: puts the rows of a ranking in the order of its columns. */
#pragma once

#include "analyse/table.h"

/** `section_starts` must say where each section is to start. False when out of memory. */
SKID_MUST_USE bool skid_ranking_sort(struct skid_ranking *table);
