/* The floats of 16 bits and fewer, to and from F32. */
#pragma once

#include "wave/float_layout.h"
#include "wave/semantics/ieee.h"
#include "wave/wave.h"

#define F32_SIGN 0x80000000U
#define F32_INFINITY 0x7f800000U
#define F32_QUIET_NAN 0x7fc00000U

/* The bits from `first` on of a run of registers, in the low end of each lane. Those past `width` are
 * left unspecified. `registers` points at the slice of the first register. */
ALWAYS_INLINE vu32 read_bits(const uint32_t *registers, unsigned first, unsigned width)
{
    const uint32_t *low = registers + (size_t)(first / 32) * MG_MAX_LANES;
    vu32 bits = *(const vu32 *)low >> (first % 32);
    if (first % 32 + width > 32)
        bits |= *(const vu32 *)(low + MG_MAX_LANES) << (32 - first % 32);
    return bits;
}

/* For formats of 8 bits and fewer. No step meets an F32 denormal, which would cost the host 150 cycles. */
ALWAYS_INLINE vf32 widen_small(vu32 code, struct mg_float_layout format)
{
    uint32_t sign_bit = 1U << (format.bits - !format.has_no_sign);
    vi32 magnitude = (vi32)(code & (sign_bit - 1));
    vf32 as_normal = (vf32)((magnitude << (23 - format.fraction_bits)) + ((127 - format.bias) << 23));
    vf32 as_denormal = as_normal + as_normal - power_of_two_f32(1 - format.bias);
    vu32 value = min_u32((vu32)as_normal, (vu32)as_denormal);

    if (format.unsigned_zero)
        value = choose((code & 0xff) == sign_bit, splat(F32_QUIET_NAN), value);
    else if (format.nan != format.largest)
        value = choose(magnitude > format.largest, splat(F32_QUIET_NAN), value);
    if (format.overflow != format.nan)
        value = choose(magnitude == format.overflow, splat(F32_INFINITY), value);
    return (vf32)(value | (code << (32 - format.bits) & (format.has_no_sign ? 0 : F32_SIGN)));
}

/* The value of the code in the low bits of each lane. The other bits do not matter. */
ALWAYS_INLINE vf32 widen_float(vu32 code, struct mg_float_layout format)
{
    if (format.bits == 32)
        return (vf32)code;
    if (format.bits == 16)
        return format.bias == 127 ? (vf32)(code << 16) : half_to_f32(code & 0xffff);
    return widen_small(code, format);
}

/* The magnitude as a code of the format with 23 bits of fraction. `lost` tells where a denormal had more. */
ALWAYS_INLINE vu32 align_to_format(vf32 value, struct mg_float_layout format, vi32 *lost)
{
    uint32_t least_normal = 128 - format.bias;
    vu32 magnitude = (vu32)magnitude_f32(value);
    vu32 exponent = max_u32(min_u32(magnitude >> 23, splat(least_normal)), splat(1));
    vu32 rebiased = magnitude - ((exponent - 1) << 23);
    vu32 shift = min_u32(least_normal - exponent, splat(31));
    *lost = (rebiased >> shift << shift) != rebiased;
    return rebiased >> shift;
}

/* Gives a rounded magnitude its sign, and replaces it in the special cases. An overflow becomes the largest
 * value in the lanes that `saturate` marks. */
ALWAYS_INLINE vu32 finish_code(vu32 code, vf32 value, struct mg_float_layout format, vi32 saturate)
{
    code =
        choose(code > format.largest, choose(saturate, splat(format.largest), splat(format.overflow)), code);
    code = choose(is_nan_f32(value), splat(format.nan), code);
    vu32 sign = (vu32)value >> 31 << (format.bits - 1);
    if (format.unsigned_zero)
        sign &= (vu32)(code != 0);
    return code | (sign & (format.has_no_sign ? 0 : UINT32_MAX));
}

/* To the nearest code, or of two the even one. */
ALWAYS_INLINE vu32 narrow_float(vf32 value, struct mg_float_layout format, vi32 saturate)
{
    unsigned dropped = 23 - format.fraction_bits;
    vi32 lost;
    vu32 exact = align_to_format(value, format, &lost);
    vu32 tie_goes_up = (exact >> dropped | (vu32)lost) & 1;
    return finish_code((exact + (1U << (dropped - 1)) - 1 + tie_goes_up) >> dropped, value, format, saturate);
}

/* Adds the top bits of `random` to those that are dropped, at the precision of the source, and truncates. */
ALWAYS_INLINE vu32 narrow_float_stochastically(vf32 value, unsigned source_fraction_bits, vu32 random,
                                               struct mg_float_layout format, vi32 saturate)
{
    unsigned dropped = 23 - format.fraction_bits;
    vi32 lost;
    vu32 exact = align_to_format(value, format, &lost) & UINT32_MAX << (23 - source_fraction_bits);
    return finish_code((exact + (random >> (32 - dropped))) >> dropped, value, format, saturate);
}

/* 2^(exponent - 127), and NaN for 255: the E8M0 format of scales. */
ALWAYS_INLINE vf32 scale_factor(vu32 exponent)
{
    return (vf32)(exponent << 23 | ((vu32)((exponent == 0) | (exponent == 255)) & 1U << 22));
}
