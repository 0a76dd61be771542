/* The operations that F32 and F64 share, under both names. */
#pragma once

#include "wave/backend.h"
#include "wave/simd/simd.h"

#define TYPED(name) name##_f32
#define vreal vf32
#define vbits vi32
#define FRACTION_BITS 23
#define BIAS 127
#define DIVISION_SCALE 64
#include "wave/semantics/ieee.inc"

#define TYPED(name) name##_f64
#define vreal vf64
#define vbits vi64
#define FRACTION_BITS 52
#define BIAS 1023
#define DIVISION_SCALE 128
#include "wave/semantics/ieee.inc"

/* The even (parity 0) or odd lanes as F64, and the way back. */
static inline vf64 widen_f32(vf32 value, unsigned parity)
{
    return __builtin_convertvector((half_vf32)half_of((vu32)value, parity), vf64);
}

static inline vf32 narrow_f64(vf64 even, vf64 odd)
{
    return (vf32)merge_halves((half_vu32) __builtin_convertvector(even, half_vf32),
                              (half_vu32) __builtin_convertvector(odd, half_vf32));
}
