/* The order between the users of memory from hipMallocAsync and its hipFreeAsync, which takes effect when its
 * stream reaches it.
 *
 * The race checker's history tells whether the stream, or for hipFree the host, knew by then that each user
 * had ended. A block goes by the time of its allocation, as check/blocks.h counts it. */
#pragma once

#include "finding/site.h"

void mg_pools_add(uint64_t block, uint64_t start, uint64_t size);

/* These bracket hipFreeAsync. `marker` is the origin of the packet that HIP queued to learn when the stream
 * has come that far, or zeros. */
void mg_pools_begin_free(uint64_t block);
void mg_pools_end_free(uint64_t block, struct mg_origin marker);

/* Takes the place of the second after hipFree, which waits for no kernel if the memory is a pool's. */
void mg_pools_end_free_at_once(uint64_t block);

/* Whether a kernel that is still queued may have a right to some of these bytes, from before their free. */
bool mg_pools_is_being_freed(uint64_t start, uint64_t size);

/* Whether there has been any block. If so, kernels' flags must be followed, and the device must tell of each
 * packet that is about to signal, with the record of what its queue knows. */
bool mg_pools_are_used(void);
void mg_pools_note_signal(struct mg_origin packet, uint32_t known);

struct mg_pool_use {
    struct mg_position position;
    struct mg_space *space;
    uint64_t address;
    const char *access; /* "read", "write" or "atomic". */
    uint32_t launch;    /* Its record in the history, or 0. */
    uint16_t slot;
};

/* One access of each kernel is enough. */
void mg_pools_note_use(uint64_t block, const struct mg_pool_use *use);
