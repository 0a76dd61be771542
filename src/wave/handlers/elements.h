/* Moving one slice of lanes between vectors and host memory.
 *
 * RCCL guards data with a flag at the end of the same 8 or 64 bytes. So each lane's bytes move whole,
 * loads go from the highest lane down, stores from the lowest up, and all are volatile. */
#pragma once

#include "wave/simd/simd.h"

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

/* A whole slice of consecutive elements of up to a dword. */
ALWAYS_INLINE vu32 load_in_order(const uint8_t *from, unsigned bytes)
{
    if (bytes == 4)
        return *(const volatile vu32_unaligned *)from;
    if (bytes == 2)
        return __builtin_convertvector(*(const vu16_unaligned *)from, vu32);
    return __builtin_convertvector(__builtin_convertvector(*(const vu8_unaligned *)from, vu16_unaligned),
                                   vu32);
}

ALWAYS_INLINE void store_in_order(uint8_t *to, vu32 values, unsigned bytes)
{
    if (bytes == 4)
        *(volatile vu32_unaligned *)to = values;
    else if (bytes == 2)
        *(vu16_unaligned *)to = __builtin_convertvector(values, vu16_unaligned);
    else
        *(vu8_unaligned *)to = __builtin_convertvector(values, vu8_unaligned);
}

/* Every lane's element from host + at[lane], as a vector for each dword. */
ALWAYS_INLINE void load_scattered(vu32 rows[4], const uint8_t *host, const uint32_t *at, unsigned bytes)
{
    if (bytes == 4) {
        rows[0] = gather(host, *(const vi32 *)at);
    } else if (bytes < 4) {
        uint32_t values[LANES];
        for (unsigned lane = LANES; lane-- > 0;)
            values[lane] = load_small(host + at[lane], bytes);
        rows[0] = *(vu32_unaligned *)values;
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

/* The other way, for the active lanes. It uses up `rows`. */
ALWAYS_INLINE void store_scattered(uint8_t *host, const uint32_t *at, vu32 rows[4], uint32_t active,
                                   unsigned bytes)
{
    if (bytes > 4)
        transpose_quads(rows);
#pragma GCC unroll 16
    for (unsigned lane = 0; lane < LANES; lane++)
        if (active >> lane & 1)
            store_element(host + at[lane],
                          (const uint32_t *)rows + (bytes > 4 ? lane % 4 * LANES + lane / 4 * 4 : lane),
                          bytes);
}

ALWAYS_INLINE vu32 with_sign(vu32 loaded, unsigned bytes)
{
    return (vu32)((vi32)(loaded << (32 - 8 * bytes)) >> (32 - 8 * bytes));
}
