/* The arithmetic of 16-bit integers. They arrive extended to 32 bits, and only 16 bits of a result count. */
#pragma once

#include "wave/semantics/integer.h"

static inline vu32 v_mad_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 * s1 + s2;
}

static inline vi32 v_mad_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_add_i32(s0 * s1, s2);
}

static inline vu32 v_lshlrev_b16(vu32 s0, vu32 s1)
{
    return s1 << (s0 & 15);
}

static inline vu32 v_lshrrev_b16(vu32 s0, vu32 s1)
{
    return s1 >> (s0 & 15);
}

static inline vi32 v_ashrrev_i16(vu32 s0, vi32 s1)
{
    return s1 >> (vi32)(s0 & 15);
}
