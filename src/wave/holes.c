/* Looking up holes, as long as that saves more than it costs. */
#include "wave/holes.h"

#include "wave/tlb.h"

/* In stores saved. */
enum {
    LOOKUP_BUDGET = 128,
    HIT_COST = 16,
    MISS_COST = 64,
};

/* Added to `start`, which is otherwise aligned, when that page turned out to be no hole. */
#define MISSED 1

void mg_holes_reset(struct mg_holes *holes, const struct mg_space *space)
{
    *holes = (struct mg_holes){.lookup_budget = mg_space_finds_holes(space) ? LOOKUP_BUDGET : 0};
}

uint64_t mg_holes_bytes_above(struct mg_holes *holes, struct mg_tlb *tlb, uint64_t address)
{
    if (address - holes->start >= holes->size) {
        /* Keep the known hole: a look-up that used up the budget would end all dropping of stores. */
        if (holes->lookup_budget <= HIT_COST && holes->size)
            return 0;
        /* The waves of a workgroup come to a touched page one after another, and it is looked up once. */
        uint64_t page = address / MG_PAGE_SIZE * MG_PAGE_SIZE, size;
        if (holes->start == page + MISSED)
            return 0;
        const void *host = mg_tlb_translate(tlb, page, MG_WRITE, &size);
        holes->size = host ? mg_space_measure_hole(tlb->space, host, size) : 0;
        holes->start = holes->size ? page : page + MISSED;
        holes->lookup_budget -= holes->size ? HIT_COST : MISS_COST;
    }
    holes->lookup_budget += holes->size != 0;
    return holes->size ? holes->start + holes->size - address : 0;
}
