/* Moving one slice of lanes between vectors and host memory.
 *
 * RCCL guards data with a flag at the end of the same 8 or 64 bytes. So each lane's bytes move whole,
 * loads go from the highest lane down, stores from the lowest up, and all are volatile. */
#pragma once

#include "wave/simd/simd.h"
#include "wave/wave.h"

typedef uint16_t unaligned16 __attribute__((may_alias, aligned(1)));
typedef uint32_t unaligned32 __attribute__((may_alias, aligned(1)));
typedef uint64_t unaligned64 __attribute__((may_alias, aligned(1)));
typedef uint64_t quad_as_pair __attribute__((vector_size(16)));
typedef double unaligned_double __attribute__((may_alias, aligned(1)));
typedef double quad_as_doubles __attribute__((vector_size(16)));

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

/* Eight bytes a lane. Barriers keep the order here, because GCC would take each volatile load through an
 * integer register, in three instructions for one. */
ALWAYS_INLINE void load_pairs(vu32 *rows, const uint8_t *host, const int32_t *at)
{
    quad quads[2][LANES / 4];
    quad_as_doubles both[2];
#pragma GCC unroll 16
    for (int lane = LANES - 1; lane >= 0; lane--) {
        double pair = *(const unaligned_double *)(host + at[lane]);
        quad_as_doubles next = lane & 2 ? (quad_as_doubles){pair, pair} : both[lane % 2];
        next[0] = pair;
        __asm__ volatile("" : "+x"(next)::"memory");
        quads[lane % 2][lane / 4] = (quad)(both[lane % 2] = next);
    }
    vu64 even = (vu64)load_quads(quads[0]), odd = (vu64)load_quads(quads[1]);
    rows[0] = (vu32)((even & UINT32_MAX) | odd << 32);
    rows[1] = (vu32)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX));
}

/* Every lane's element from host + at[lane], as a vector for each dword. */
ALWAYS_INLINE void load_scattered(vu32 *rows, const uint8_t *host, const int32_t *at, unsigned bytes)
{
    if (bytes == 4) {
        rows[0] = gather(host, at);
    } else if (bytes == 8) {
        load_pairs(rows, host, at);
    } else if (bytes < 4) {
        vu32 values = {0};
#pragma GCC unroll 16
        for (int lane = LANES - 1; lane >= 0; lane--)
            values[lane] = load_small(host + at[lane], bytes);
        rows[0] = values;
    } else {
        quad elements[4][LANES / 4];
#pragma GCC unroll 16
        for (int lane = LANES - 1; lane >= 0; lane--)
            elements[lane % 4][lane / 4] = load_element(host + at[lane], bytes);
#pragma GCC unroll 4
        for (unsigned n = 0; n < 4; n++)
            rows[n] = load_quads(elements[n]);
        transpose_quads(rows);
    }
}

/* The other way, for the active lanes. `data` is the slice of the first register. */
ALWAYS_INLINE void store_scattered(uint8_t *host, const int32_t *at, const uint32_t *data, uint32_t active,
                                   unsigned bytes)
{
    vu32 rows[4] = {0};
#pragma GCC unroll 4
    for (size_t dword = 0; dword < bytes / 4; dword++)
        rows[dword] = *(const vu32 *)(data + dword * MG_MAX_LANES);
    transpose_quads(rows);
#pragma GCC unroll 16
    for (size_t lane = 0; lane < LANES; lane++)
        if (active >> lane & 1)
            store_element(host + at[lane],
                          bytes > 4 ? (const uint32_t *)&rows[lane % 4] + lane / 4 * 4 : data + lane, bytes);
}

/* One element for all lanes. */
ALWAYS_INLINE void load_alike(vu32 rows[4], const uint8_t *from, unsigned bytes)
{
    quad element = load_element(from, bytes);
#pragma GCC unroll 4
    for (unsigned dword = 0; dword < (bytes + 3) / 4; dword++)
        rows[dword] = splat(element[dword]);
}

ALWAYS_INLINE void number_elements(int32_t at[LANES], uint32_t stride)
{
#pragma GCC unroll 16
    for (unsigned lane = 0; lane < LANES; lane++)
        at[lane] = (int32_t)(lane * stride);
}

/* Elements of two or four dwords, in whole vectors. */
ALWAYS_INLINE void load_wide_in_order(vu32 *rows, const uint8_t *from, unsigned dwords)
{
    vu32 loaded[4], even[2], odd[2];
#pragma GCC unroll 4
    for (int n = (int)dwords - 1; n >= 0; n--)
        loaded[n] = ((const volatile vu32_unaligned *)from)[n];
    if (dwords == 2) {
        deinterleave(loaded[0], loaded[1], &rows[0], &rows[1]);
        return;
    }
    deinterleave(loaded[0], loaded[1], &even[0], &odd[0]);
    deinterleave(loaded[2], loaded[3], &even[1], &odd[1]);
    deinterleave(even[0], even[1], &rows[0], &rows[2]);
    deinterleave(odd[0], odd[1], &rows[1], &rows[3]);
}

ALWAYS_INLINE void store_wide_in_order(uint8_t *to, const uint32_t *data, unsigned dwords)
{
    const vu32 *rows = (const vu32 *)data;
    const size_t row = MG_MAX_LANES / LANES;
    vu32 stored[4], even[2], odd[2];
    if (dwords == 2) {
        interleave(rows[0], rows[row], &stored[0], &stored[1]);
    } else {
        interleave(rows[0], rows[2 * row], &even[0], &even[1]);
        interleave(rows[row], rows[3 * row], &odd[0], &odd[1]);
        interleave(even[0], odd[0], &stored[0], &stored[1]);
        interleave(even[1], odd[1], &stored[2], &stored[3]);
    }
#pragma GCC unroll 4
    for (unsigned n = 0; n < dwords; n++)
        ((volatile vu32_unaligned *)to)[n] = stored[n];
}

/* A whole slice of consecutive elements. */
ALWAYS_INLINE void load_in_order(vu32 *rows, const uint8_t *from, unsigned bytes)
{
    int32_t at[LANES];
    number_elements(at, bytes);
    if (bytes == 8 || (bytes == 16 && LANES > 8))
        load_wide_in_order(rows, from, bytes / 4);
    else if (bytes > 4)
        load_scattered(rows, from, at, bytes);
    else if (bytes == 4)
        rows[0] = *(const volatile vu32_unaligned *)from;
    else if (bytes == 2)
        rows[0] = __builtin_convertvector(*(const vu16_unaligned *)from, vu32);
    else
        rows[0] = __builtin_convertvector(
            __builtin_convertvector(*(const vu8_unaligned *)from, vu16_unaligned), vu32);
}

ALWAYS_INLINE void store_in_order(uint8_t *to, const uint32_t *data, unsigned bytes)
{
    int32_t at[LANES];
    number_elements(at, bytes);
    if (bytes == 8 || (bytes == 16 && LANES > 8))
        store_wide_in_order(to, data, bytes / 4);
    else if (bytes > 4)
        store_scattered(to, at, data, ALL_LANES, bytes);
    else if (bytes == 4)
        *(volatile vu32_unaligned *)to = *(const vu32 *)data;
    else if (bytes == 2)
        *(vu16_unaligned *)to = __builtin_convertvector(*(const vu32 *)data, vu16_unaligned);
    else
        *(vu8_unaligned *)to = __builtin_convertvector(*(const vu32 *)data, vu8_unaligned);
}

ALWAYS_INLINE vu32 with_sign(vu32 loaded, unsigned bytes)
{
    return (vu32)((vi32)(loaded << (32 - 8 * bytes)) >> (32 - 8 * bytes));
}
