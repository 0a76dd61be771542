/* Memory that a NIC has been given. GPU memory stays for as long as it is pinned, as in Linux. Host memory is
 * known by its address alone, so an access fails once the program has unmapped it. */
#pragma once

#include <stdint.h>

#include "driver/backing.h"

struct mg_pinned {
    unsigned references;
    uint64_t size;
    size_t count;
    struct mg_pinned_piece {
        uint64_t start, end; /* Within the whole. */
        char *host;
        struct mg_backing *backing; /* NULL for the program's own pages. */
    } * pieces;
};

/* A place in pinned memory. A zeroed one is nowhere. */
struct mg_area {
    struct mg_pinned *pinned;
    uint64_t offset;
};

static inline struct mg_area mg_area_at(struct mg_area area, uint64_t offset)
{
    return (struct mg_area){area.pinned, area.offset + offset};
}

/* These return 0 or an errno. An address may be of the host's memory or of a GPU's. */
int mg_area_pin(uint64_t address, uint64_t size, struct mg_area *area);
int mg_area_pin_dmabuf(int dmabuf, uint64_t offset, uint64_t size, struct mg_area *area);

/* Takes another reference. */
struct mg_area mg_area_hold(struct mg_area area);
void mg_area_release(struct mg_area *area);

/* The piece that holds the area's first byte, which must exist. */
const struct mg_pinned_piece *mg_area_piece(struct mg_area area);
