/* A process's compiled code, by key. It serves every GPU, and is freed some time after its last use. */
#pragma once

#include <stdatomic.h>

#include "jit/cache.h"

/* Unloading any module drops all decoded code of a GPU, so this many units are kept that nothing uses. */
#define MG_JIT_IDLE_UNITS 64

struct mg_unit {
    struct mg_jit_key key;
    _Atomic(struct mg_jit_object *) code; /* NULL until it is there. */
    _Atomic uint64_t heat;                /* Instructions interpreted for want of it. */
    atomic_bool requested;
    unsigned users;        /* Regions, and the job that compiles it. */
    struct mg_unit *older; /* By their last release. */
};

/* The unit for a region's source, with its code if the cache has that. */
struct mg_unit *mg_jit_acquire_unit(const char *source);

/* Call it once no thread can still be running the code for this user. */
void mg_jit_release_unit(struct mg_unit *unit);

/* Compiles a unit once, on a thread of its own unless the caller `waits`. Failure leaves it without code. */
void mg_jit_request_unit(struct mg_unit *unit, const char *source, bool waits);

/* In the child of a fork, which has no compiling thread. */
void mg_jit_forget_units(void);
