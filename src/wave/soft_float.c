/* Fused multiply-add and half precision without the host's help. */
#include "wave/soft_float.h"

#include <stdbool.h>

#include "base/macros.h"

typedef unsigned __int128 uint128;

/* MXCSR numbers "down" and "up" the other way round, so this maps in both directions. */
static const unsigned swap_up_and_down[] = {0, 2, 1, 3};
enum {
    MXCSR_ROUNDING_SHIFT = 13
};

void mg_soft_set_rounding(enum mg_rounding rounding)
{
    __builtin_ia32_ldmxcsr(MG_MXCSR_DEFAULT | swap_up_and_down[rounding] << MXCSR_ROUNDING_SHIFT);
}

static enum mg_rounding current_rounding(void)
{
    return swap_up_and_down[__builtin_ia32_stmxcsr() >> MXCSR_ROUNDING_SHIFT & 3];
}

float mg_soft_fma_f32(float a, float b, float c, double scale)
{
    /* The product is exact. Rounding the sum to odd leaves a trace of what was lost, so that the
     * second rounding, to float, is the right one. */
    double product = (double)a * b, sum = product + c;
    double part = sum - product, error = (product - (sum - part)) + (c - part);
    if (error < 0 || error > 0) {
        uint64_t overshot = (error < 0) != (sum < 0);
        sum = mg_f64_from_bits((mg_f64_bits(sum) - overshot) | 1);
    }
    return (float)(sum * scale);
}

/* A finite value other than zero: magnitude * 2^exponent. */
struct number {
    bool negative;
    int exponent;
    uint128 magnitude;
};

static int width_of(uint128 value)
{
    uint64_t high = (uint64_t)(value >> 64);
    return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)value);
}

static uint128 shift_right_sticky(uint128 value, int count)
{
    if (count >= 128)
        return value != 0;
    return value >> count | ((value & (((uint128)1 << count) - 1)) != 0);
}

static struct number unpack(double value)
{
    uint64_t bits = mg_f64_bits(value), field = mg_bits(bits, 62, 52);
    return (struct number){bits >> 63, (int)mg_max(field, 1) - 1075,
                           mg_bits(bits, 51, 0) | (uint64_t)(field != 0) << 52};
}

/* Leaves room for a carry above, and for at least 20 bits below a product. */
static struct number normalize(struct number number)
{
    int shift = 126 - width_of(number.magnitude);
    number.magnitude <<= shift;
    number.exponent -= shift;
    return number;
}

/* The bits of the IEEE format with these field widths. */
static uint64_t round_and_pack(struct number number, int exponent_bits, int fraction_bits)
{
    if (width_of(number.magnitude) > 126) {
        number.magnitude = shift_right_sticky(number.magnitude, 1);
        number.exponent++;
    }
    number = normalize(number);
    int bias = (1 << (exponent_bits - 1)) - 1;
    int field = number.exponent + 125 + bias;
    int dropped = 125 - fraction_bits + (field < 1 ? 1 - field : 0);
    uint64_t guarded = (uint64_t)shift_right_sticky(number.magnitude, dropped - 2);
    uint64_t kept = guarded >> 2, rest = guarded & 3;

    enum mg_rounding rounding = current_rounding();
    bool nearest = rounding == MG_ROUND_NEAREST_EVEN;
    bool away = rounding == (number.negative ? MG_ROUND_DOWN : MG_ROUND_UP);
    kept += nearest ? rest + (kept & 1) > 2 : away && rest;

    uint64_t all_ones = (UINT64_C(1) << exponent_bits) - 1, infinity = all_ones << fraction_bits;
    /* The hidden bit adds the last 1 to the exponent field. */
    uint64_t bits = (mg_min(field < 1 ? 0 : (uint64_t)field - 1, all_ones) << fraction_bits) + kept;
    if (bits >= infinity)
        bits = nearest || away ? infinity : infinity - 1;
    return bits | (uint64_t)number.negative << (exponent_bits + fraction_bits);
}

static struct number add(struct number larger, struct number smaller)
{
    if (smaller.exponent > larger.exponent ||
        (smaller.exponent == larger.exponent && smaller.magnitude > larger.magnitude)) {
        struct number swapped = larger;
        larger = smaller;
        smaller = swapped;
    }
    uint128 aligned = shift_right_sticky(smaller.magnitude, larger.exponent - smaller.exponent);
    larger.magnitude += larger.negative == smaller.negative ? aligned : -aligned;
    return larger;
}

double mg_soft_fma_f64(double a, double b, double c, int exponent)
{
    if (!__builtin_isfinite(a) || !__builtin_isfinite(b))
        return a * b + c;
    if (!__builtin_isfinite(c))
        return c;
    bool zero_product = a == 0 || b == 0;
    if (zero_product && c == 0)
        return a * b + c;

    struct number sum;
    if (zero_product) {
        sum = normalize(unpack(c));
    } else {
        struct number x = unpack(a), y = unpack(b);
        sum = normalize(
            (struct number){x.negative != y.negative, x.exponent + y.exponent, x.magnitude * y.magnitude});
        if (c != 0)
            sum = add(sum, normalize(unpack(c)));
    }
    if (!sum.magnitude)
        return current_rounding() == MG_ROUND_DOWN ? -0.0 : 0.0;
    sum.exponent += exponent;
    return mg_f64_from_bits(round_and_pack(sum, 11, 52));
}

float mg_soft_half_to_f32(uint32_t half)
{
    uint32_t sign = (half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00)
        return mg_f32_from_bits(sign | 0x7f800000 | magnitude << 13 | (magnitude > 0x7c00 ? 0x400000 : 0));
    if (magnitude >= 0x400)
        return mg_f32_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
    return mg_f32_from_bits(sign | mg_f32_bits((float)(int)magnitude * 0x1p-24F));
}

uint32_t mg_soft_f32_to_half(float value)
{
    uint32_t bits = mg_f32_bits(value), sign = bits >> 16 & 0x8000;
    if (__builtin_isnan(value))
        return sign | 0x7e00 | (bits >> 13 & 0x3ff);
    if (__builtin_isinf(value))
        return sign | 0x7c00;
    if (value == 0)
        return sign;
    return (uint32_t)round_and_pack(unpack(value), 5, 10);
}
