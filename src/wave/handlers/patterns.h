/* Finding the pattern of a register of indices, and whether it fits a window of memory. */
#pragma once

#include "wave/pattern.h"
#include "wave/simd/simd.h"

/* Lanes further apart than this go one by one, so that distances fit a gather's signed 32 bits. */
#define PATTERN_REACH (1U << 30)

/* A lane's offset is its value, extended to 64 bits and shifted left. */
struct indices {
    const uint32_t *values;
    unsigned shift;
    bool are_signed;
};

/* Whether `lanes` is known, when compiling, to be a whole wave of either size. */
ALWAYS_INLINE bool is_whole(uint64_t lanes)
{
    return __builtin_constant_p(lanes) && (lanes == UINT64_MAX || lanes == UINT32_MAX);
}

ALWAYS_INLINE unsigned first_of(uint64_t lanes)
{
    return (unsigned)__builtin_ctzll(lanes);
}

ALWAYS_INLINE unsigned last_of(uint64_t lanes)
{
    return 63 - (unsigned)__builtin_clzll(lanes);
}

/* `lane` is the first of each slice, from that of the first active lane to that of the last. */
#define FOR_SLICES_OF(lanes)                                                                       \
    _Pragma("GCC unroll 8") for (unsigned lane = first_of(lanes) & -LANES; lane <= last_of(lanes); \
                                 lane += LANES)

ALWAYS_INLINE vu32 active_in(uint64_t lanes, unsigned lane)
{
    return is_whole(lanes) ? splat(UINT32_MAX) : (vu32)mask_from_bits(lanes >> lane & ALL_LANES);
}

ALWAYS_INLINE bool is_linear(const uint32_t *values, uint64_t lanes, uint32_t stride)
{
    unsigned first = first_of(lanes);
    vu32 expected = (lane_numbers() - first % LANES) * stride + values[first], astray = {0};
    FOR_SLICES_OF(lanes)
    {
        astray |= (*(const vu32 *)(values + lane) ^ expected) & active_in(lanes, lane);
        expected += LANES * stride;
    }
    return !any_bits(astray);
}

ALWAYS_INLINE uint32_t bias_of(struct indices indices)
{
    return indices.are_signed ? 1U << 31 : 0;
}

ALWAYS_INLINE uint64_t first_offset(struct indices indices, uint64_t lanes)
{
    uint32_t first = indices.values[first_of(lanes)];
    return (indices.are_signed ? (uint64_t)(int32_t)first : first) << indices.shift;
}

ALWAYS_INLINE uint32_t largest_lane(vu32 values)
{
#pragma GCC unroll 4
    for (unsigned distance = LANES / 2; distance > 1; distance /= 2)
        values = max_u32(values, permute_slice(values, lane_numbers() ^ distance));
    return max_u32(values, (vu32)((vu64)values >> 32))[0];
}

/* `lowest` and `highest` are indices with their bias. */
ALWAYS_INLINE void set_reach(struct mg_pattern *pattern, struct indices indices, uint64_t lanes,
                             uint32_t lowest, uint64_t highest)
{
    uint32_t first = indices.values[first_of(lanes)] + bias_of(indices);
    bool is_near = highest <= UINT32_MAX && highest - lowest <= PATTERN_REACH >> indices.shift;
    pattern->offset = first_offset(indices, lanes);
    pattern->below = (uint64_t)(first - lowest) << indices.shift;
    pattern->above = is_near ? (highest - first) << indices.shift : UINT64_MAX;
}

ALWAYS_INLINE bool find_linear_slices(struct mg_pattern *pattern, struct indices indices, uint64_t lanes)
{
    const uint32_t *values = indices.values;
    uint32_t stride = values[1] - values[0], lowest = UINT32_MAX, highest = 0;
    uint64_t extent = (uint64_t)stride * (LANES - 1);
    if (values[LANES - 1] - values[0] != extent)
        return false;
    vu32 steps = lane_numbers() * stride, astray = {0};
    FOR_SLICES_OF(lanes)
    {
        uint32_t start = values[lane];
        astray |= (*(const vu32 *)(values + lane) - start) ^ steps;
        lowest = (uint32_t)mg_min(lowest, start + bias_of(indices));
        highest = (uint32_t)mg_max(highest, start + bias_of(indices));
        pattern->apart[lane] = (int32_t)((start - values[0]) << indices.shift);
    }
    pattern->kind = MG_PATTERN_LINEAR_SLICES;
    pattern->stride = stride << indices.shift;
    set_reach(pattern, indices, lanes, lowest, highest + extent);
    return !any_bits(astray);
}

ALWAYS_INLINE void measure_distances(struct mg_pattern *pattern, struct indices indices, uint64_t lanes)
{
    if (is_whole(lanes) && find_linear_slices(pattern, indices, lanes))
        return;
    uint32_t bias = bias_of(indices), first = indices.values[first_of(lanes)];
    vu32 lowest = splat(first + bias), highest = lowest;
    FOR_SLICES_OF(lanes)
    {
        vu32 own = choose((vi32)active_in(lanes, lane), *(const vu32 *)(indices.values + lane), splat(first));
        lowest = min_u32(lowest, own + bias);
        highest = max_u32(highest, own + bias);
        *(vu32 *)(pattern->apart + lane) = (own - first) << splat(indices.shift);
    }
    pattern->kind = MG_PATTERN_SCATTERED;
    set_reach(pattern, indices, lanes, ~largest_lane(~lowest), largest_lane(highest));
}

static MG_UNUSED __attribute__((noinline)) void find_distances(struct mg_pattern *pattern,
                                                               const uint32_t *values, unsigned shift,
                                                               bool are_signed, uint64_t lanes)
{
    struct indices indices = {values, shift, are_signed};
    if (lanes == UINT64_MAX)
        measure_distances(pattern, indices, UINT64_MAX);
    else if (lanes == UINT32_MAX)
        measure_distances(pattern, indices, UINT32_MAX);
    else
        measure_distances(pattern, indices, lanes);
}

/* Returns false unless each index is `stride` above the one before it, with no wrap. */
ALWAYS_INLINE bool find_linear_pattern(struct mg_pattern *pattern, struct indices indices, uint64_t lanes,
                                       uint32_t stride)
{
    uint32_t first = indices.values[first_of(lanes)];
    uint64_t extent = (uint64_t)stride * (last_of(lanes) - first_of(lanes));
    if (indices.values[last_of(lanes)] - first != extent || extent > ~(first + bias_of(indices)) ||
        extent > PATTERN_REACH >> indices.shift || !is_linear(indices.values, lanes, stride))
        return false;
    pattern->kind = MG_PATTERN_LINEAR;
    pattern->offset = first_offset(indices, lanes);
    pattern->stride = stride << indices.shift;
    pattern->below = 0;
    pattern->above = extent << indices.shift;
    return true;
}

/* `lanes` is not empty. */
ALWAYS_INLINE void find_pattern(struct mg_pattern *pattern, struct indices indices, uint64_t lanes)
{
    const uint32_t *first = indices.values + first_of(lanes);
    unsigned count = last_of(lanes) - first_of(lanes);
    uint32_t stride = lanes >> first_of(lanes) & 2 ? first[1] - first[0]
                      : count                      ? (first[count] - first[0]) / count
                                                   : 0;
    if (!find_linear_pattern(pattern, indices, lanes, stride))
        find_distances(pattern, indices.values, indices.shift, indices.are_signed, lanes);
}

/* Whether every lane starts at most that many bytes below and above the first active one. */
ALWAYS_INLINE bool pattern_fits(const struct mg_pattern *pattern, uint64_t below, uint64_t above)
{
    return pattern->below <= below && pattern->above <= above;
}

/* Bytes from the first active lane to the first lane of a slice. */
ALWAYS_INLINE int32_t slice_distance(const struct mg_pattern *pattern, uint64_t lanes, unsigned lane)
{
    return pattern->kind == MG_PATTERN_LINEAR ? (int32_t)((lane - first_of(lanes)) * pattern->stride)
                                              : pattern->apart[lane];
}

/* The part of `apart` that linear slices have. */
ALWAYS_INLINE const int32_t *slice_distances_of(struct mg_pattern *pattern, uint64_t lanes)
{
    if (pattern->kind == MG_PATTERN_LINEAR) {
        FOR_SLICES_OF(lanes)
        pattern->apart[lane] = slice_distance(pattern, lanes, lane);
    }
    return pattern->apart;
}

/* All of `apart`, which the other kinds get only when it is needed. */
ALWAYS_INLINE const int32_t *distances_of(struct mg_pattern *pattern, uint64_t lanes)
{
    if (pattern->kind != MG_PATTERN_SCATTERED) {
        vu32 steps = lane_numbers() * pattern->stride;
        FOR_SLICES_OF(lanes)
        *(vu32 *)(pattern->apart + lane) =
            (steps + (uint32_t)slice_distance(pattern, lanes, lane)) & active_in(lanes, lane);
    }
    return pattern->apart;
}
