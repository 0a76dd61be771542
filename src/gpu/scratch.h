/* Scratch memory: ROCr allocates it when the queue asks, and the queue divides it among waves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/gpu.h"
#include "gpu/packet.h"
#include "gpu/worker.h"

enum mg_scratch_state {
    MG_SCRATCH_SETTLED,
    MG_SCRATCH_REQUESTED,  /* Waiting for ROCr to allocate. */
    MG_SCRATCH_USING_ONCE, /* A kernel has it, and it must then be given back. */
    MG_SCRATCH_RETURNED,   /* Waiting for ROCr to take it back. */
};

enum mg_scratch_kind {
    MG_SCRATCH_MAIN,
    MG_SCRATCH_ALTERNATE,
    MG_SCRATCH_KINDS,
};

#define MG_SCRATCH_MAX_SLOTS 32768

/* An array of slots, one for each resident wave. */
struct mg_scratch {
    enum mg_scratch_kind kind;
    uint64_t base;
    uint32_t slot_size, slot_count;
    uint32_t resource[4]; /* A buffer descriptor of it. */
};

struct mg_scratch_slots {
    uint32_t taken_count;
    uint64_t taken[MG_SCRATCH_MAX_SLOTS / 64];
};

/* The slots that a value of COMPUTE_TMPRING_SIZE gives, over that many XCCs. */
struct mg_scratch mg_scratch_describe(const struct mg_gpu *gpu, uint64_t base, uint32_t tmpring_size,
                                      uint32_t xccs);

/* Tells ROCr what the firmware can do. */
void mg_scratch_connect(struct mg_worker *worker);

/* Finds scratch for the packet about to launch. Without enough, it asks ROCr and returns false. */
bool mg_scratch_acquire(struct mg_worker *worker, const struct mg_aql_dispatch *packet, uint32_t lanes,
                        struct mg_scratch *scratch);

/* Carries on any exchange with ROCr. No packet may launch until it returns true. */
bool mg_scratch_settle(struct mg_worker *worker);

/* Takes the lowest free slot, so that few pages are ever touched. There must be one. */
uint32_t mg_scratch_take_slot(struct mg_scratch_slots *slots);
void mg_scratch_give_slot(struct mg_scratch_slots *slots, uint32_t slot);
