/* A process's compiled code, by key. It serves every GPU, and is freed some time after its last use. */
#pragma once

#include <stdatomic.h>

#include "jit/cache.h"

/* Unloading any module drops all decoded code of a GPU, so this many units are kept that nothing uses. */
#define MG_JIT_IDLE_UNITS 64

struct mg_unit {
    struct mg_jit_key key;
    _Atomic(struct mg_jit_object *) code; /* NULL until it is there. */
    char *source;                         /* NULL if the cache had the code. */
    size_t source_length;
    const char *backend;

    /* Nanoseconds of interpreting for want of it: in this process, how many of those the cache has been
     * told of, and in all ranks and runs. */
    _Atomic uint64_t spent, reported, heat;
    atomic_bool requested;
    unsigned users;        /* Regions, and the job that compiles it. */
    struct mg_unit *older; /* By their last release. */
};

/* The unit for a region's source, with its code if the cache has that. */
struct mg_unit *mg_jit_acquire_unit(const char *source);

void mg_jit_retain_unit(struct mg_unit *unit);

/* Call it once no thread can still be running the code for this user. */
void mg_jit_release_unit(struct mg_unit *unit);

/* In the child of a fork. */
void mg_jit_forget_units(void);
