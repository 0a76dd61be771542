/* Moving a wave's data between registers and one contiguous stretch of host memory.
 *
 * RCCL guards data with a flag at the end of the same 8 or 64 bytes. So each lane's bytes move whole,
 * loads go from the highest lane down, stores from the lowest up, and all are volatile. */
#pragma once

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

typedef uint16_t unaligned16 __attribute__((may_alias, aligned(1)));
typedef uint32_t unaligned32 __attribute__((may_alias, aligned(1)));
typedef uint64_t unaligned64 __attribute__((may_alias, aligned(1)));
typedef uint64_t quad_as_pair __attribute__((vector_size(16)));

ALWAYS_INLINE uint32_t load_small(const volatile uint8_t *from, unsigned bytes)
{
    return bytes == 1   ? *from
           : bytes == 2 ? *(const volatile unaligned16 *)from
                        : *(const volatile unaligned32 *)from;
}

ALWAYS_INLINE quad load_element(const volatile uint8_t *from, unsigned bytes)
{
    if (bytes <= 4)
        return (quad){load_small(from, bytes)};
    if (bytes == 16)
        return *(const volatile quad *)from;
    uint64_t third = bytes == 12 ? load_small(from + 8, 4) : 0;
    return (quad)(quad_as_pair){*(const volatile unaligned64 *)from, third};
}

ALWAYS_INLINE void store_element(volatile uint8_t *to, const uint32_t *from, unsigned bytes)
{
    if (bytes == 1)
        *to = (uint8_t)*from;
    else if (bytes == 2)
        *(volatile unaligned16 *)to = (uint16_t)*from;
    else if (bytes == 4)
        *(volatile unaligned32 *)to = *from;
    else if (bytes == 16)
        *(volatile quad *)to = *(const quad *)from;
    else
        *(volatile unaligned64 *)to = *(const unaligned64 *)from;
    if (bytes == 12)
        *(volatile unaligned32 *)(to + 8) = from[2];
}

/* One slice of a load of up to a dword. */
ALWAYS_INLINE vu32 load_narrow(const uint8_t *host, const struct pattern *pattern, unsigned lane,
                               uint32_t active, unsigned bytes)
{
    const uint8_t *in_order = host + (int32_t)(pattern->origin + lane * bytes);
    if (bytes == 4 && pattern->consecutive)
        return active == ALL_LANES ? *(const volatile vu32_unaligned *)in_order
                                   : load_active(in_order, active);
    if (bytes == 4)
        return gather(host, *(const vi32 *)(pattern->at + lane));
    if (pattern->consecutive && active == ALL_LANES)
        return bytes == 2
                   ? __builtin_convertvector(*(const vu16_unaligned *)in_order, vu32)
                   : __builtin_convertvector(
                         __builtin_convertvector(*(const vu8_unaligned *)in_order, vu16_unaligned), vu32);
    uint32_t values[LANES];
    for (unsigned n = LANES; n-- > 0;)
        values[n] = load_small(host + pattern->at[lane + n], bytes);
    return *(vu32_unaligned *)values;
}

/* One slice of a load of several dwords, as a register each. */
ALWAYS_INLINE void load_wide(vu32 rows[4], const uint8_t *host, const uint32_t *at, unsigned bytes)
{
    quad elements[4][LANES / 4];
#pragma GCC unroll 16
    for (int lane = LANES - 1; lane >= 0; lane--)
        elements[lane % 4][lane / 4] = load_element(host + at[lane], bytes);
#pragma GCC unroll 4
    for (unsigned n = 0; n < 4; n++)
        rows[n] = load_quads(elements[n]);
    transpose_quads(rows);
}

ALWAYS_INLINE void load_slice(struct slice slice, uint32_t data, const uint8_t *host,
                              const struct pattern *pattern, quad shared, unsigned bytes)
{
    vu32 rows[4] = {splat(shared[0]), splat(shared[1]), splat(shared[2]), splat(shared[3])};
    if (!pattern->uniform && bytes <= 4)
        rows[0] = load_narrow(host, pattern, slice.lane, slice.active, bytes);
    else if (!pattern->uniform)
        load_wide(rows, host, pattern->at + slice.lane, bytes);
    if (bytes < 4 && slice.step->access.is_signed)
        rows[0] = (vu32)((vi32)(rows[0] << (32 - 8 * bytes)) >> (32 - 8 * bytes));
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
    bool whole = slice.active == ALL_LANES;
    if (pattern->consecutive && bytes == 4 && whole) {
        *(volatile vu32_unaligned *)in_order = rows[0];
    } else if (pattern->consecutive && bytes == 4) {
        store_active(in_order, rows[0], slice.active);
    } else if (pattern->consecutive && bytes == 2 && whole) {
        *(vu16_unaligned *)in_order = __builtin_convertvector(rows[0], vu16_unaligned);
    } else if (pattern->consecutive && bytes == 1 && whole) {
        *(vu8_unaligned *)in_order = __builtin_convertvector(rows[0], vu8_unaligned);
    } else {
        const uint32_t *values = (const uint32_t *)slice_of(slice, data);
        if (bytes > 4) {
            transpose_quads(rows);
            values = (const uint32_t *)rows;
        }
#pragma GCC unroll 16
        for (unsigned n = 0; n < LANES; n++)
            if (slice.active >> n & 1)
                store_element(host + pattern->at[slice.lane + n],
                              values + (bytes > 4 ? n % 4 * LANES + n / 4 * 4 : n), bytes);
    }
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
