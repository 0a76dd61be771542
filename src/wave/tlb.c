/* Translation of GPU addresses through a thread's cache. */
#include "wave/tlb.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct mg_tlb *mg_tlb_create(void)
{
    static atomic_uint created;
    struct mg_tlb *tlb = mg_alloc_aligned(sizeof *tlb, _Alignof(struct mg_tlb));
    tlb->stripe = created++;
    return tlb;
}

void mg_tlb_destroy(struct mg_tlb *tlb)
{
    free(tlb);
}

const struct mg_mapping *mg_tlb_find_by_page(struct mg_tlb *tlb, uint64_t address)
{
    struct mg_tlb_entry *page = &tlb->by_page[address / MG_PAGE_SIZE % MG_TLB_PAGES];
    if (mg_tlb_entry_holds(tlb, page, address))
        return &page->mapping;
    if (!mg_space_find(tlb->space, address, false, &page->mapping))
        return NULL;
    page->stamp = tlb->stamp;
    *mg_tlb_entry_by_region(tlb, address) = *page;
    return &page->mapping;
}

bool mg_tlb_move_window(struct mg_tlb *tlb, struct mg_tlb_window *window, uint64_t address, uint64_t bytes,
                        unsigned rights)
{
    const struct mg_mapping *mapping = mg_tlb_find(tlb, address);
    if (!mapping || !(mapping->rights & rights))
        return false;
    *window = (struct mg_tlb_window){mapping->start, mapping->size, mapping->host};
    return mg_tlb_window_holds(window, address, bytes);
}

void *mg_tlb_translate(struct mg_tlb *tlb, uint64_t address, unsigned rights, uint64_t *contiguous)
{
    const struct mg_mapping *mapping = mg_tlb_find(tlb, address);
    if (!mapping || (mapping->rights & rights) != rights)
        return NULL;
    if (contiguous)
        *contiguous = mapping->start + mapping->size - address;
    return mapping->host + (address - mapping->start);
}

/* Copies to `to`, or from `from` when that is given. */
static uint64_t copy(struct mg_tlb *tlb, uint64_t address, uint8_t *to, const uint8_t *from, uint64_t size)
{
    uint64_t done = 0;
    while (done < size) {
        uint64_t piece;
        void *host = mg_tlb_translate(tlb, address + done, from ? MG_WRITE : MG_READ, &piece);
        if (!host)
            break;
        piece = mg_min(piece, size - done);
        if (from)
            memcpy(host, from + done, piece);
        else if (to)
            memcpy(to + done, host, piece);
        done += piece;
    }
    return done;
}

uint64_t mg_tlb_read(struct mg_tlb *tlb, uint64_t address, void *to, uint64_t size)
{
    return copy(tlb, address, to, NULL, size);
}

uint64_t mg_tlb_write(struct mg_tlb *tlb, uint64_t address, const void *from, uint64_t size)
{
    return copy(tlb, address, NULL, from, size);
}
