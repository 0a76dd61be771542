/* The blocks that a caching allocator, such as PyTorch's or a pool of HIP's, cuts from its segments.
 *
 * It frees a block and hands it out again while kernels that use it are still queued, and relies on the
 * stream's order. So a kernel is held against the blocks as they were at its launch. Time counts the changes
 * to blocks and the packets that are queued, from 1. */
#pragma once

#include "check/allocation.h"

uint64_t mg_blocks_now(void);

/* A time that nothing else has. */
uint64_t mg_blocks_tick(void);

/* Until mg_blocks_set_size, all of it may be used. */
void mg_blocks_add(uint64_t start, uint64_t reserved, const void *caller);
void mg_blocks_set_size(uint64_t start, uint64_t size);
void mg_blocks_free(uint64_t start, const void *caller);

/* For blocks from hipMallocAsync. Each returns the block's name in check/pools.h, or 0 if none starts there.
 */
uint64_t mg_blocks_mark_pooled(uint64_t start);
uint64_t mg_blocks_free_pooled(uint64_t start, const void *caller);

enum mg_blocks_answer {
    MG_BLOCKS_FOUND,
    MG_BLOCKS_NONE,
    MG_BLOCKS_FORGOTTEN, /* Too much has changed since then. */
};

/* The last block to be put at an address between the times `since` and `time`, as it was at `time`. */
enum mg_blocks_answer mg_blocks_find(uint64_t address, uint64_t since, uint64_t time,
                                     struct mg_allocation *block);

/* For fork, whose child may free blocks. */
void mg_blocks_lock(void);
void mg_blocks_unlock(void);
