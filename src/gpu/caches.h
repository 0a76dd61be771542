/* What queues and the scheduler do to a GPU's caches, which exist only under --weak-memory. */
#pragma once

#include "gpu/device.h"

struct mg_workgroup;

/* The cache controls of PM4 and SDMA are all taken as the widest. */
void mg_caches_fence(struct mg_gpu *gpu);

/* Moves the workgroup of that flat index to a CU that the seed chooses, and gives it that CU's caches. */
void mg_caches_place_group(struct mg_workgroup *group, const struct mg_queue *queue, uint64_t index);

void mg_caches_begin_turn(struct mg_workgroup *group, const struct mg_queue *queue);
