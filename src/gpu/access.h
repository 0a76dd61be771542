/* How a command processor reaches memory and signals. A bad address ends the worker's work as a fault. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/worker.h"

/* The host address of `address`. It cuts `size` down to the bytes that are contiguous there. */
void *mg_access_span(struct mg_worker *worker, uint64_t address, unsigned rights, uint64_t *size);

void mg_access_read(struct mg_worker *worker, uint64_t address, void *to, uint64_t size);

/* Single accesses of 4 or 8 bytes, ordered against all others. Like the hardware, they ignore the
 * address bits below that size. */
uint64_t mg_access_load(struct mg_worker *worker, uint64_t address, unsigned size);
void mg_access_store(struct mg_worker *worker, uint64_t address, unsigned size, uint64_t value);

/* Atomics as the L2 cache numbers them, for SDMA and PM4 packets. */
enum mg_atomic {
    MG_ATOMIC_SWAP = 7,
    MG_ATOMIC_COMPARE_SWAP = 8,
    MG_ATOMIC_ADD = 15,
    MG_ATOMIC_SUB = 16,
    MG_ATOMIC_SMIN = 17,
    MG_ATOMIC_UMIN = 18,
    MG_ATOMIC_SMAX = 19,
    MG_ATOMIC_UMAX = 20,
    MG_ATOMIC_AND = 21,
    MG_ATOMIC_OR = 22,
    MG_ATOMIC_XOR = 23,
    MG_ATOMIC_INC = 24,
    MG_ATOMIC_DEC = 25,
    MG_ATOMIC_64 = 32, /* Added to any of the above. */
};

/* Returns whether the old value equalled `compare`. */
bool mg_access_atomic(struct mg_worker *worker, unsigned operation, uint64_t address, uint64_t value,
                      uint64_t compare);

/* Whether a polled value of 4 or 8 bytes meets the FUNCTION field of POLL_REGMEM or WAIT_REG_MEM. */
bool mg_access_poll(struct mg_worker *worker, uint64_t address, unsigned size, uint64_t mask,
                    unsigned function, uint64_t reference);

/* For the race checker, before a write that others may be waiting for. */
void mg_access_note_signal(struct mg_worker *worker, uint64_t address);

void mg_access_interrupt(struct mg_worker *worker, uint32_t event_id, unsigned valid_bits);

static inline uint64_t mg_dword_pair(const uint32_t *dwords)
{
    return dwords[0] | (uint64_t)dwords[1] << 32;
}
