/* Where the race checker keeps what a node's processes share: in the sparse file of the node's buffers, above
 * them. Freeing a buffer then clears its shadow too. */
#pragma once

#include <stdint.h>

#define MG_SHADOW_LIMIT (UINT64_C(1) << 49) /* Of the buffers. */
#define MG_SHADOW_CELL_BYTES 16
#define MG_SHADOW_LINE_BYTES 64
#define MG_SHADOW_PAGE_BYTES 4096

#define MG_SHADOW_HISTORY_OFFSET MG_SHADOW_LIMIT
#define MG_SHADOW_FILE_SIZE (8 * MG_SHADOW_LIMIT)

/* The offset of the cell for the page, the line or the dword at an offset in the buffers. */
static inline uint64_t mg_shadow_of_pages(uint64_t offset)
{
    return 3 * MG_SHADOW_LIMIT + offset / MG_SHADOW_PAGE_BYTES * sizeof(uint64_t);
}

static inline uint64_t mg_shadow_of_lines(uint64_t offset)
{
    return 2 * MG_SHADOW_LIMIT + offset / MG_SHADOW_LINE_BYTES * MG_SHADOW_CELL_BYTES;
}

static inline uint64_t mg_shadow_of_dwords(uint64_t offset)
{
    return 4 * MG_SHADOW_LIMIT + offset / 4 * MG_SHADOW_CELL_BYTES;
}
