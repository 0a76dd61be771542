/* Moving a wave's data between registers and one contiguous stretch of host memory. */
#pragma once

#include "wave/handlers/elements.h"
#include "wave/handlers/slices.h"

/* A lane reaches host + (its offset + bias, in 32 bits), which must not exceed `last`. */
struct window {
    uint8_t *host;
    uint32_t bias, last;
};

/* The lanes' places in a window. Inactive lanes repeat the first active one's. */
struct pattern {
    _Alignas(64) uint32_t at[MG_MAX_LANES];
    uint32_t origin; /* Where lane 0 would be, if they are consecutive. */
    bool inside, uniform, consecutive;
};

/* Whether `lanes` is known, when compiling, to be a whole wave of either size. */
ALWAYS_INLINE bool is_whole(uint64_t lanes)
{
    return __builtin_constant_p(lanes) && (lanes == UINT64_MAX || lanes == UINT32_MAX);
}

ALWAYS_INLINE unsigned span_of(uint64_t lanes)
{
    return lanes >> 32 ? 64 : 32;
}

ALWAYS_INLINE void find_pattern(struct pattern *pattern, struct window window, const uint32_t *offsets,
                                uint64_t lanes, unsigned bytes)
{
    unsigned first_lane = (unsigned)__builtin_ctzll(lanes);
    uint32_t first = offsets[first_lane] + window.bias;
    pattern->origin = first - first_lane * bytes;
    vu32 highest = {0}, different = {0}, astray = {0}, in_order = lane_numbers() * bytes + pattern->origin;
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < span_of(lanes); lane += LANES, in_order += LANES * bytes) {
        vi32 active = is_whole(lanes) ? splat_i32(-1) : mask_from_bits(slice_bits(lanes, lane));
        vu32 at = choose(active, *(const vu32 *)(offsets + lane) + window.bias, splat(first));
        *(vu32 *)(pattern->at + lane) = at;
        highest = max_u32(highest, at);
        different |= at ^ first;
        astray |= (at ^ in_order) & (vu32)active;
    }
    pattern->inside = !any(highest > window.last);
    pattern->uniform = !any(different != 0);
    pattern->consecutive = !any(astray != 0);
}

ALWAYS_INLINE void load_slice(struct slice slice, uint32_t data, const uint8_t *host,
                              const struct pattern *pattern, quad shared, unsigned bytes)
{
    vu32 rows[4] = {splat(shared[0]), splat(shared[1]), splat(shared[2]), splat(shared[3])};
    const uint8_t *in_order = host + (int32_t)(pattern->origin + slice.lane * bytes);
    if (bytes <= 4 && pattern->consecutive && slice.active == ALL_LANES)
        rows[0] = load_in_order(in_order, bytes);
    else if (bytes == 4 && pattern->consecutive)
        rows[0] = load_active(in_order, slice.active);
    else if (!pattern->uniform)
        load_scattered(rows, host, pattern->at + slice.lane, bytes);
    if (bytes < 4 && slice.step->access.is_signed)
        rows[0] = with_sign(rows[0], bytes);
#pragma GCC unroll 4
    for (unsigned dword = 0; dword < (bytes + 3) / 4; dword++)
        write_slice(slice, data + dword * MG_VGPR_BYTES, rows[dword]);
}

ALWAYS_INLINE void store_slice(struct slice slice, uint32_t data, uint8_t *host,
                               const struct pattern *pattern, unsigned bytes)
{
    vu32 rows[4] = {0};
#pragma GCC unroll 4
    for (unsigned dword = 0; dword < (bytes + 3) / 4; dword++)
        rows[dword] = *slice_of(slice, data + dword * MG_VGPR_BYTES);

    uint8_t *in_order = host + (int32_t)(pattern->origin + slice.lane * bytes);
    if (bytes <= 4 && pattern->consecutive && slice.active == ALL_LANES)
        store_in_order(in_order, rows[0], bytes);
    else if (bytes == 4 && pattern->consecutive)
        store_active(in_order, rows[0], slice.active);
    else
        store_scattered(host, pattern->at + slice.lane, rows, slice.active, bytes);
}

/* Moves `bytes` a lane for `lanes`, which is not empty, to or from the registers at `data`.
 * Returns false, having done nothing, if a lane is outside the window. */
ALWAYS_INLINE bool transfer(struct mg_wave *wave, const struct mg_step *step, uint32_t data,
                            struct window window, const uint32_t *offsets, uint64_t lanes, unsigned bytes,
                            bool stores)
{
    struct pattern pattern;
    find_pattern(&pattern, window, offsets, lanes, bytes);
    if (MG_UNLIKELY(!pattern.inside))
        return false;
    quad shared = {0};
    if (!stores && pattern.uniform)
        shared = load_element(window.host + pattern.at[0], bytes);
    for (unsigned done = 0; done < span_of(lanes); done += LANES) {
        unsigned lane = stores ? done : span_of(lanes) - LANES - done;
        struct slice slice = {wave, step, lane, is_whole(lanes) ? ALL_LANES : slice_bits(lanes, lane)};
        if (slice.active && stores)
            store_slice(slice, data, window.host, &pattern, bytes);
        else if (slice.active)
            load_slice(slice, data, window.host, &pattern, shared, bytes);
        __asm__ volatile("" ::: "memory"); /* Masked accesses and gathers cannot be volatile. */
    }
    return true;
}
