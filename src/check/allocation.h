/* A piece of GPU memory that a program has asked for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mg_allocation_source {
    MG_ALLOCATION_OF_RUNTIME,
    MG_ALLOCATION_OF_PEER,       /* Another process's, opened through IPC. */
    MG_ALLOCATION_OF_GRAPH,      /* A node's. It has memory only while the graph says so. */
    MG_ALLOCATION_ADDRESS_RANGE, /* Reserved for the virtual memory API, by the program or by a pool. */
};

struct mg_allocation {
    enum mg_allocation_source source;
    uint64_t start, size;
    uint64_t reserved;             /* With the red zone. */
    const void *allocator, *freer; /* From mg_caller_find. The runtime's own allocations have none. */
    bool is_freed;
    bool is_exported;    /* Another process may have opened it. */
    uint64_t pool_block; /* Its name in check/pools.h, or 0. */

    /* Of a caching allocator's segment. */
    bool has_graph_blocks;  /* A graph's replays use blocks that have been freed, so none is checked. */
    uint64_t blocks_since;  /* The time of its first block, or 0. */
    uint64_t blocks_extent; /* No block has reached beyond so many bytes. */
};
