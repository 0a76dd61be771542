/* The order between the users of memory from hipMallocAsync and its hipFreeAsync, which takes effect when its
 * stream reaches it.
 *
 * Neither the host nor another queue can learn that a kernel has ended unless its queue signals, in that
 * packet or a later one. So a free on another queue cannot wait for a kernel unless such a packet was queued
 * before the free, and has completed by the time that the free does. Times are those of check/blocks.h, and a
 * block goes by the time of its allocation. */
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

/* Whether there has been any block. If so, the device must tell of each packet that is about to signal. */
bool mg_pools_are_used(void);
void mg_pools_note_signal(struct mg_origin packet);

struct mg_pool_use {
    struct mg_position position;
    struct mg_space *space;
    uint64_t address;
    const char *access; /* "read", "write" or "atomic". */
};

/* One access of each kernel is enough. */
void mg_pools_note_use(uint64_t block, const struct mg_pool_use *use);
