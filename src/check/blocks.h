/* The blocks that a caching allocator, such as PyTorch's, cuts from its segments.
 *
 * It frees a block and hands it out again while kernels that use it are still queued, and relies on the
 * stream's order. So a kernel is held against the blocks as they were at its launch. Time counts the changes
 * to blocks, from 1. */
#pragma once

#include "check/allocation.h"

/* 0 until there has been a block. */
uint64_t mg_blocks_now(void);

/* Until mg_blocks_set_size, all of it may be used. */
void mg_blocks_add(uint64_t start, uint64_t reserved, const void *caller);
void mg_blocks_set_size(uint64_t start, uint64_t size);
void mg_blocks_free(uint64_t start, const void *caller);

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
