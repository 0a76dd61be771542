/* A process's compiled code, by key. It outlives the decoded blocks that use it, and serves every GPU. */
#pragma once

#include <stdatomic.h>

#include "jit/cache.h"

struct mg_unit {
    struct mg_jit_key key;
    _Atomic(mg_handler *) code; /* NULL until it is there. */
    _Atomic uint64_t heat;      /* Instructions interpreted for want of it. */
    atomic_bool requested;
    struct mg_unit *older;
};

/* The unit for a region's source, with its code if the cache has that. */
struct mg_unit *mg_jit_unit_for(const char *source);

/* Compiles a unit once, on a thread of its own unless the caller `waits`. Failure leaves it without code. */
void mg_jit_request_unit(struct mg_unit *unit, const char *source, bool waits);

/* In the child of a fork, which has no compiling thread. */
void mg_jit_forget_units(void);
