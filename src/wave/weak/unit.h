/* The caches between a CU and memory.
 *
 *   stores:  in flight -> L2 -> memory
 *   loads:   L1 <- the shader array's cache, on RDNA <- L2 <- memory
 *
 * Only L2 holds dirty bytes. It keeps clean ones only of memory whose lines can go stale. */
#pragma once

#include "base/table.h"
#include "wave/weak/cache.h"
#include "wave/weak_memory.h"

#define MG_LINES_IN_FLIGHT 64

struct mg_weak_gpu {
    enum mg_target target;
    enum mg_scope l2_scope; /* The widest whose waves all have the same L2. */
    uint64_t l1_bytes;
    uint64_t acquires; /* By the command processor. Each cache above L2 catches up when a workgroup begins. */
    struct mg_table units, shader_arrays; /* Those that have been used. */
    unsigned xcds;
    struct mg_cache l2[];
};

struct mg_shader_array {
    struct mg_cache cache;
    uint64_t acquires;
};

/* One wave's stores to one line, which arrive together. */
struct mg_store {
    const struct mg_wave *wave;
    uint64_t instruction; /* The latest to add to it, by the CU's count. */
    bool passes_l2, is_awaited;
    struct mg_line line;
};

struct mg_flight_timer {
    unsigned turns;     /* Until the next stores arrive, or 0 if it does not run. */
    unsigned overtaken; /* How many instructions' stores have arrived ahead of earlier ones. */
    bool is_long;
};

/* Stores that have not reached L2. Their CU sees them, and no other does. */
struct mg_stores_in_flight {
    unsigned count;
    struct mg_flight_timer timers[2]; /* By `is_awaited`. */
    uint64_t keys[MG_LINES_IN_FLIGHT];
    struct mg_store stores[MG_LINES_IN_FLIGHT];
};

struct mg_weak_access {
    struct mg_cache_policy policy;
    bool is_scalar;
};

struct mg_weak_unit {
    struct mg_weak_gpu *gpu;
    struct mg_cache l1, scalar_cache; /* RDNA's manuals call the first L0, and the shader array's L1. */
    struct mg_shader_array *array;    /* NULL on CDNA. */
    struct mg_cache *l2;
    uint64_t acquires, random;
    uint64_t instructions;
    /* How many turns the current one counts as. A pause costs a poll of every workgroup that waits, so pauses
     * are shorter and rarer where many do. */
    unsigned turn_weight;
    struct mg_weak_access access; /* Of the current instruction. */
    struct mg_stores_in_flight in_flight;
};

/* Does what a cache instruction asks. */
void mg_unit_control_caches(struct mg_weak_unit *unit, struct mg_cache_operation operation);

/* Puts a store into L2, or through it into memory. */
void mg_unit_deliver(struct mg_weak_unit *unit, uint64_t key, const struct mg_store *store);

/* The stores in flight to a line, or NULL. */
struct mg_store *mg_flight_find(struct mg_weak_unit *unit, uint64_t key);

/* The same, for the current instruction to add its bytes to. */
struct mg_store *mg_flight_add(struct mg_weak_unit *unit, const struct mg_wave *wave, uint64_t key,
                               bool passes_l2);

/* One of the wave's stores in flight, or NULL. */
const struct mg_store *mg_flight_find_own(const struct mg_weak_unit *unit, const struct mg_wave *wave);

/* Lets the wave's stores arrive over the next turns. A long pause is for those that other processes see. */
void mg_flight_await(struct mg_weak_unit *unit, const struct mg_wave *wave, bool may_be_long);

/* These make stores arrive at once. */
void mg_flight_finish_line(struct mg_weak_unit *unit, uint64_t key);
void mg_flight_finish_own(struct mg_weak_unit *unit, const struct mg_wave *wave);
void mg_flight_finish_others(struct mg_weak_unit *unit, const struct mg_wave *wave);
void mg_flight_finish_all(struct mg_weak_unit *unit);
