/* A set of ranks, as a sorted JSON array. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Adds a rank, unless it is there or negative. */
void mg_ranks_add(json_t *ranks, int64_t rank);

/* "rank 3" or "ranks 0-2, 5". Release with free. */
char *mg_ranks_text(const json_t *ranks);
