/* The back end for any x86-64: vector extensions and loops. simd.h says what each function does. */
#pragma once

#include "wave/soft_float.h"

ALWAYS_INLINE uint32_t mask_bits(vi32 mask)
{
    vi32 bits = mask & (vi32){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

ALWAYS_INLINE vi32 mask_from_bits(uint32_t bits)
{
    vu32 own_bit = {1, 2, 4, 8};
    return (splat(bits) & own_bit) == own_bit;
}

static inline void store_active(void *to, vu32 value, uint32_t active)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        if (active >> lane & 1)
            __builtin_memcpy((uint32_t *)to + lane, &(uint32_t){value[lane]}, 4);
}

static inline vu32 load_active(const void *from, uint32_t active)
{
    uint32_t values[LANES] = {0};
    for (unsigned lane = 0; lane < LANES; lane++)
        if (active >> lane & 1)
            __builtin_memcpy(&values[lane], (const uint32_t *)from + lane, 4);
    return *(vu32_unaligned *)values;
}

ALWAYS_INLINE vu32 gather(const uint8_t *base, const int32_t offsets[LANES])
{
    typedef uint32_t dword __attribute__((may_alias, aligned(1)));
    return (vu32){*(const dword *)(base + offsets[0]), *(const dword *)(base + offsets[1]),
                  *(const dword *)(base + offsets[2]), *(const dword *)(base + offsets[3])};
}

ALWAYS_INLINE vi32 multiply_words(vu32 a, vu32 b)
{
    return (vi32)((vu32)(((vi32)(a << 16) >> 16) * ((vi32)(b << 16) >> 16)) +
                  (vu32)(((vi32)a >> 16) * ((vi32)b >> 16)));
}

ALWAYS_INLINE bool any_bits(vu32 value)
{
    return ((vu64)value)[0] | ((vu64)value)[1];
}

ALWAYS_INLINE vu32 permute_slice(vu32 value, vu32 index)
{
    index %= LANES;
    return (vu32){value[index[0]], value[index[1]], value[index[2]], value[index[3]]};
}

ALWAYS_INLINE vu32 select_lanes(const uint32_t row[64], vu32 index)
{
    index &= 63;
    return (vu32){row[index[0]], row[index[1]], row[index[2]], row[index[3]]};
}

ALWAYS_INLINE vu32 load_quads(const quad quads[LANES / 4])
{
    return quads[0];
}

ALWAYS_INLINE void transpose_quads(vu32 rows[4])
{
    vu32 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        rows[i] = (vu32){a[i], b[i], c[i], d[i]};
}

ALWAYS_INLINE vu32 min_u32(vu32 a, vu32 b)
{
    return choose(a < b, a, b);
}

ALWAYS_INLINE vu32 max_u32(vu32 a, vu32 b)
{
    return choose(a > b, a, b);
}

ALWAYS_INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return choose_i32(a < b, a, b);
}

ALWAYS_INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return choose_i32(a > b, a, b);
}

ALWAYS_INLINE vu64 mul_even_u32(vu32 a, vu32 b)
{
    return (vu64){(uint64_t)a[0] * b[0], (uint64_t)a[2] * b[2]};
}

ALWAYS_INLINE vu64 mul_even_i32(vi32 a, vi32 b)
{
    return (vu64)(vi64){(int64_t)a[0] * b[0], (int64_t)a[2] * b[2]};
}

ALWAYS_INLINE bool any_nan_f32(vf32 value)
{
    vu64 unordered = (vu64)(value != value);
    return unordered[0] | unordered[1];
}

ALWAYS_INLINE bool any_nan_f64(vf64 value)
{
    return __builtin_isunordered(value[0], value[1]);
}

static inline vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    vf32 result = c;
    for (unsigned lane = 0; lane < LANES; lane++)
        result[lane] = mg_soft_fma_f32(a[lane], b[lane], c[lane], 1);
    return result;
}

static inline vf64 fma_f64(vf64 a, vf64 b, vf64 c)
{
    return (vf64){mg_soft_fma_f64(a[0], b[0], c[0], 0), mg_soft_fma_f64(a[1], b[1], c[1], 0)};
}

static inline vf32 sqrt_f32(vf32 value)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        value[lane] = __builtin_sqrtf(value[lane]);
    return value;
}

ALWAYS_INLINE vf64 sqrt_f64(vf64 value)
{
    return (vf64){__builtin_sqrt(value[0]), __builtin_sqrt(value[1])};
}

static inline vf64 trunc_f64(vf64 value)
{
    for (unsigned lane = 0; lane < LANES / 2; lane++) {
        if (__builtin_isnan(value[lane]))
            value[lane] += value[lane]; /* Quiets it. */
        else if (__builtin_fabs(value[lane]) < 0x1p52)
            value[lane] = __builtin_copysign((double)(int64_t)value[lane], value[lane]);
    }
    return value;
}

static inline vf64 floor_f64(vf64 value)
{
    vf64 whole = trunc_f64(value);
    return choose_f64(whole > value, whole - 1, whole);
}

static inline vf64 round_even_f64(vf64 value)
{
    vf64 whole = trunc_f64(value);
    for (unsigned lane = 0; lane < LANES / 2; lane++) {
        double rest = __builtin_fabs(value[lane] - whole[lane]);
        if (rest > 0.5 || (rest == 0.5 && ((int64_t)whole[lane] & 1)))
            whole[lane] += __builtin_copysign(1, value[lane]);
    }
    return whole;
}

ALWAYS_INLINE vf32 through_f64(vf64 (*function)(vf64), vf32 value)
{
    vf64 lower = function((vf64){value[0], value[1]}), upper = function((vf64){value[2], value[3]});
    return (vf32){(float)lower[0], (float)lower[1], (float)upper[0], (float)upper[1]};
}

static inline vf32 trunc_f32(vf32 value)
{
    return through_f64(trunc_f64, value);
}

static inline vf32 floor_f32(vf32 value)
{
    return through_f64(floor_f64, value);
}

static inline vf32 round_even_f32(vf32 value)
{
    return through_f64(round_even_f64, value);
}

static inline vf32 half_to_f32(vu32 half)
{
    return (vf32){mg_soft_half_to_f32(half[0]), mg_soft_half_to_f32(half[1]), mg_soft_half_to_f32(half[2]),
                  mg_soft_half_to_f32(half[3])};
}

static inline vu32 f32_to_half(vf32 value)
{
    return (vu32){mg_soft_f32_to_half(value[0]), mg_soft_f32_to_half(value[1]), mg_soft_f32_to_half(value[2]),
                  mg_soft_f32_to_half(value[3])};
}
