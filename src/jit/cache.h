/* The user's cache of compiled regions, in $XDG_CACHE_HOME/morgana/jit. */
#pragma once

#include "jit/object.h"

/* A hash of the compiler and of all that goes to it, and so of the GPU code, its MODE and the semantics. */
struct mg_jit_key {
    uint64_t words[2];
};

struct mg_jit_key mg_jit_key_of(const char *source, const char *backend);

/* NULL if there is no entry, or it is damaged. */
struct mg_jit_object *mg_jit_cache_find(struct mg_jit_key key);

/* The path of an entry, or with a suffix of a file that goes with it. NULL if the cache cannot be used.
 * Release with free. */
char *mg_jit_cache_path(struct mg_jit_key key, const char *suffix);

/* Compiles the entry, unless another process does so first. */
struct mg_jit_object *mg_jit_cache_fill(struct mg_jit_key key, const char *source, const char *backend,
                                        struct mg_error *error);
