/* Reads the packets of an AQL queue from a thread that is not a worker. */
#pragma once

#include "finding/site.h"

struct mg_gpu;
struct mg_queue;

/* The packets from `first` to before `end`. It may outlive its queue, and is then unreadable. */
struct mg_ring_range {
    struct mg_gpu *gpu;
    uint64_t hsa_queue, ring;
    uint32_t ring_packets;
    uint64_t first, end;
};

/* Needs the pool's lock. */
struct mg_ring_range mg_ring_range_of(const struct mg_queue *queue, uint64_t first, uint64_t end);

struct mg_origin mg_ring_origin(const struct mg_queue *queue, uint64_t packet);

/* When the oldest unfinished packet of all queues was queued, by the clock of check/blocks.h, or UINT64_MAX.
 */
uint64_t mg_ring_oldest_time(void);

/* The first kernel among packets that have not been launched. Returns false if there is none. */
bool mg_ring_find_next_kernel(const struct mg_ring_range *range, struct mg_tlb *tlb,
                              struct mg_kernel *kernel);

/* Calls `visit` for each of a queue's packets that launches a kernel of RCCL's, or has done so. */
void mg_ring_list_rccl_kernels(uint32_t queue, uint64_t first, uint64_t end,
                               void (*visit)(void *context, uint32_t queue, uint64_t packet), void *context);

/* Reads bytes of one page, without a fault if they are gone. `tlb` has entered the GPU's space. */
bool mg_ring_peek(struct mg_tlb *tlb, uint64_t address, void *to, size_t size);
