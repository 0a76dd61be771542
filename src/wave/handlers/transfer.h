/* Moving a wave's data between registers and one contiguous range of host memory. */
#pragma once

#include "wave/handlers/elements.h"
#include "wave/handlers/patterns.h"
#include "wave/handlers/slices.h"

/* Where the lanes of each slice are. */
enum layout {
    WAVE_IN_ORDER,
    WAVE_ALIKE,
    SLICES_IN_ORDER,
    SLICES_ALIKE,
    SLICES_STRIDED,
    ANYWHERE,
};

/* One access of `bytes` a lane, whose first active lane is at `host`. */
struct transfer {
    uint32_t *data;
    uint8_t *host;
    const int32_t *apart;
    uint64_t lanes;
    unsigned bytes;
    bool is_signed;
    const int32_t *steps; /* Strided slices: from the first lane of each to its others. */
};

ALWAYS_INLINE uint8_t *slice_start(struct transfer transfer, enum layout layout, unsigned lane)
{
    if (layout == WAVE_IN_ORDER)
        return transfer.host + ((ptrdiff_t)lane - first_of(transfer.lanes)) * transfer.bytes;
    return layout == WAVE_ALIKE || layout == ANYWHERE ? transfer.host : transfer.host + transfer.apart[lane];
}

ALWAYS_INLINE void load_slice(vu32 rows[4], struct transfer transfer, enum layout layout, unsigned lane,
                              uint32_t active)
{
    const uint8_t *from = slice_start(transfer, layout, lane);
    if (layout == WAVE_ALIKE || layout == SLICES_ALIKE)
        load_alike(rows, from, transfer.bytes);
    else if (layout == ANYWHERE)
        load_scattered(rows, from, transfer.apart + lane, transfer.bytes);
    else if (layout == SLICES_STRIDED)
        load_scattered(rows, from, transfer.steps, transfer.bytes);
    else if (active == ALL_LANES || transfer.bytes != 4)
        load_in_order(rows, from, transfer.bytes);
    else
        rows[0] = load_active(from, active);
    if (transfer.bytes < 4 && transfer.is_signed)
        rows[0] = with_sign(rows[0], transfer.bytes);
}

ALWAYS_INLINE void load_wave(struct transfer transfer, enum layout layout)
{
    int first = (int)first_of(transfer.lanes) & -LANES;
    vu32 rows[4];
    if (layout == WAVE_ALIKE)
        load_slice(rows, transfer, layout, 0, ALL_LANES);
#pragma GCC unroll 4
    for (int lane = (int)last_of(transfer.lanes) & -LANES; lane >= first; lane -= LANES) {
        uint32_t active = is_whole(transfer.lanes) ? ALL_LANES : slice_bits(transfer.lanes, lane);
        if (layout != WAVE_ALIKE)
            load_slice(rows, transfer, layout, lane, active);
#pragma GCC unroll 4
        for (size_t dword = 0; dword < (transfer.bytes + 3) / 4; dword++) {
            vu32 *to = (vu32 *)(transfer.data + dword * MG_MAX_LANES + lane);
            *to = is_whole(transfer.lanes) ? rows[dword] : choose(mask_from_bits(active), rows[dword], *to);
        }
        __asm__ volatile("" ::: "memory"); /* Masked accesses and gathers cannot be volatile. */
    }
}

ALWAYS_INLINE void store_wave(struct transfer transfer, enum layout layout)
{
#pragma GCC unroll 4
    for (unsigned lane = first_of(transfer.lanes) & -LANES; lane <= last_of(transfer.lanes); lane += LANES) {
        uint32_t active = is_whole(transfer.lanes) ? ALL_LANES : slice_bits(transfer.lanes, lane);
        uint8_t *to = slice_start(transfer, layout, lane);
        const uint32_t *from = transfer.data + lane;
        if (layout == SLICES_STRIDED)
            store_scattered(to, transfer.steps, from, active, transfer.bytes);
        else if (layout != ANYWHERE && active == ALL_LANES)
            store_in_order(to, from, transfer.bytes);
        else if (layout != ANYWHERE && transfer.bytes == 4)
            store_active(to, *(const vu32 *)from, active);
        else
            store_scattered(to, transfer.apart + lane, from, active, transfer.bytes);
        __asm__ volatile("" ::: "memory");
    }
}

ALWAYS_INLINE void move_wave(struct transfer transfer, enum layout layout, bool stores)
{
    if (stores)
        store_wave(transfer, layout);
    else
        load_wave(transfer, layout);
}

/* The pattern must fit the memory around `transfer.host`. */
ALWAYS_INLINE void move_by_pattern(struct transfer transfer, struct mg_pattern *pattern, bool stores)
{
    bool whole = is_whole(transfer.lanes), linear = pattern->kind == MG_PATTERN_LINEAR;
    bool by_slice = whole && pattern->kind == MG_PATTERN_LINEAR_SLICES;
    bool in_order = pattern->stride == transfer.bytes, alike = !stores && pattern->stride == 0;
    transfer.apart = pattern->apart;
    if (linear && in_order && (whole || transfer.bytes == 4)) {
        move_wave(transfer, WAVE_IN_ORDER, stores);
    } else if (linear && alike) {
        load_wave(transfer, WAVE_ALIKE);
    } else if (by_slice && in_order) {
        move_wave(transfer, SLICES_IN_ORDER, stores);
    } else if (by_slice && alike) {
        load_wave(transfer, SLICES_ALIKE);
    } else if (whole && (linear || by_slice)) {
        int32_t steps[LANES];
        number_elements(steps, pattern->stride);
        transfer.steps = steps;
        transfer.apart = slice_distances_of(pattern, transfer.lanes);
        move_wave(transfer, SLICES_STRIDED, stores);
    } else {
        transfer.apart = distances_of(pattern, transfer.lanes);
        move_wave(transfer, ANYWHERE, stores);
    }
}
