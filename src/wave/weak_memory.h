/* A GPU's caches under --weak-memory: loads return what the caches hold, and stores stay in them until they
 * are released. Without that option none of this exists.
 *
 * Nothing here has a lock. The process has one worker, and any other thread pauses it first. */
#pragma once

#include "wave/coherence.h"
#include "wave/step.h"

#define MG_WEAK_MEMORY_VARIABLE "MORGANA_WEAK_MEMORY"

bool mg_weak_is_on(void);

struct mg_weak_gpu;
struct mg_weak_unit; /* A CU, with its caches and its stores in flight. */

struct mg_weak_gpu *mg_weak_create(enum mg_target target, unsigned xcds, uint64_t l1_bytes,
                                   uint64_t l2_bytes);
void mg_weak_destroy(struct mg_weak_gpu *gpu);

/* The command processor's fences, which reach all XCDs. Whatever its scope, an acquire keeps the
 * workgroups that begin later from what is now in the caches above L2. */
void mg_weak_release(struct mg_weak_gpu *gpu, enum mg_scope scope);
void mg_weak_acquire(struct mg_weak_gpu *gpu, enum mg_scope scope);

/* Finishes all stores, and empties L2. */
void mg_weak_flush(struct mg_weak_gpu *gpu);

/* Another process runs kernels on this GPU, with an L2 of its own here. So from now on, as between XCDs,
 * whatever is of agent scope goes to memory. */
void mg_weak_share(struct mg_weak_gpu *gpu);

/* Small numbers, each of which names one of its kind in an XCD. */
struct mg_weak_location {
    unsigned xcd, shader_array, compute_unit;
};

/* The CU for a new workgroup. */
struct mg_weak_unit *mg_weak_begin_group(struct mg_weak_gpu *gpu, struct mg_weak_location location,
                                         uint64_t seed);

/* Stores take some turns of the CU's workgroups to arrive. `waiting` other workgroups will each have a turn
 * before this one's next. */
void mg_weak_begin_turn(struct mg_weak_unit *unit, unsigned waiting);

/* These serve the access that the wave's last step announced, at an address that it has translated. */
void mg_weak_transfer(struct mg_wave *wave, uint64_t address, uint8_t *data, unsigned bytes, unsigned rights);

/* Returns false if the atomic is to be done in memory. Otherwise it is done in L2, on the value in `old`, and
 * mg_weak_end_atomic takes the result. */
bool mg_weak_begin_atomic(struct mg_wave *wave, uint64_t address, unsigned bytes, uint64_t *old);
void mg_weak_end_atomic(struct mg_wave *wave, uint64_t address, unsigned bytes, uint64_t old,
                        uint64_t result);

/* Whether the wave would find a store to that dword which has not reached memory. */
bool mg_weak_holds_store(struct mg_wave *wave, uint64_t address);
