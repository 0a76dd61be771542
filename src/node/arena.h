/* The arena: one sparse memfd that holds all of a node's buffers, and which ranges of it are free. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/kept_file.h"
#include "check/shadow_layout.h"

/* Buffers lie below MG_SHADOW_LIMIT, which is enough for the most GPUs with the most VRAM, and the race
 * checker's shared state above it. No other file has this size, so it identifies an arena. */
#define MG_ARENA_NAME "morgana-arena"
#define MG_ARENA_SIZE (MG_SHADOW_FILE_SIZE + 0x6d6f7000)

/* Every range starts on a multiple of this, and none at 0. */
#define MG_ARENA_GRANULE 0x10000U

struct mg_arena_range {
    uint64_t start, end;
};

struct mg_arena {
    struct mg_kept_file file;
    struct mg_arena_range *free; /* Sorted, and none touching the next. */
    size_t free_count, free_capacity;
};

bool mg_arena_create(struct mg_arena *arena, struct mg_error *error);
void mg_arena_destroy(struct mg_arena *arena);

/* Returns the offset of a range that reads as zero, or 0 if the arena is full. */
uint64_t mg_arena_allocate(struct mg_arena *arena, uint64_t size);

/* Returns the range's pages to the system. */
void mg_arena_free(struct mg_arena *arena, uint64_t offset, uint64_t size);

/* Opens a memfd again, with a position and locks of its own. Returns -1 and sets errno on failure. */
int mg_arena_reopen(int memfd, int flags);
