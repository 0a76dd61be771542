/* A piece of GPU memory that a program has asked for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mg_allocation {
    uint64_t start, size;
    uint64_t reserved;             /* With the red zone. */
    const void *allocator, *freer; /* From mg_caller_find. The runtime's own allocations have none. */
    bool is_freed;

    /* Of a caching allocator's segment. */
    bool has_graph_blocks;  /* A graph's replays use blocks that have been freed, so none is checked. */
    uint64_t blocks_since;  /* The time of its first block, or 0. */
    uint64_t blocks_extent; /* No block has reached beyond so many bytes. */
};
