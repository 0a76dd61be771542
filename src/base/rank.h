/* The process's place in its job. */
#pragma once

#include <stdint.h>

/* As its launcher gave it, or -1. */
int32_t mg_rank(void);

/* It is 1 in a run of one rank, whose workload may start a launcher of its own, and otherwise 0. */
#define MG_ONLY_RANK_VARIABLE "MORGANA_ONLY_RANK"
