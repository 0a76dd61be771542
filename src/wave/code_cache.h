/* Decoded blocks by address. They are only ever dropped all at once, so they may point at each other. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wave/step.h"

struct mg_code_cache;

struct mg_code_cache *mg_code_cache_create(void);
void mg_code_cache_destroy(struct mg_code_cache *cache);

/* Zeroed memory, aligned to 64 bytes, that lives as long as the cache. */
void *mg_code_cache_alloc(struct mg_code_cache *cache, size_t size);

/* Both are safe from any thread. Two threads may add the same block, and either copy serves. */
struct mg_block *mg_code_cache_find(struct mg_code_cache *cache, uint64_t pc, uint64_t state);
void mg_code_cache_add(struct mg_code_cache *cache, struct mg_block *block);
