/* The hole, a range of never-touched pages, that a thread last found. handlers/zero_store.h drops stores of
 * zero that fall in it. */
#pragma once

#include "wave/space.h"

struct mg_holes {
    uint64_t start, size;
    /* Each look-up is a system call, which lowers this. Each store that it saves raises it. */
    int lookup_budget;
};

/* Forgets the hole and renews the budget, for a thread that has just entered the space. */
void mg_holes_reset(struct mg_holes *holes, const struct mg_space *space);

/* How many bytes from `address` up are known to be writable and never to have been touched. */
uint64_t mg_holes_bytes_above(struct mg_holes *holes, struct mg_tlb *tlb, uint64_t address);

static inline void mg_holes_forget(struct mg_holes *holes)
{
    holes->size = 0;
}
