/* Which pages of the arena nobody has touched, asked by the address at which morgana maps them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_process;

/* The process's own mappings of the arena. Shared with workers. */
struct mg_arena_views {
    struct mg_arena_view *views;
    size_t count, capacity;
};

void mg_holes_add_view(struct mg_process *process, const void *host, uint64_t offset, uint64_t size);
void mg_holes_remove_view(struct mg_process *process, const void *host);

/* How many of the `size` bytes from `host` on are a hole. It is 0 outside the arena. */
uint64_t mg_holes_measure(struct mg_process *process, const void *host, uint64_t size);
