/* Exact scalar arithmetic that not every host has an instruction for. All of it rounds by MXCSR. */
#pragma once

#include <stdint.h>

/* The MODE register's numbering. */
enum mg_rounding {
    MG_ROUND_NEAREST_EVEN,
    MG_ROUND_UP,
    MG_ROUND_DOWN,
    MG_ROUND_TO_ZERO,
};

/* Sets MXCSR to this rounding, with denormals kept and exceptions masked. */
void mg_soft_set_rounding(enum mg_rounding rounding);

/* (a * b + c) * scale, rounded once. `scale` is a power of two. Which NaN comes out is unspecified. */
float mg_soft_fma_f32(float a, float b, float c, double scale);

/* (a * b + c) * 2^exponent, likewise. */
double mg_soft_fma_f64(double a, double b, double c, int exponent);

/* NaNs are quieted and keep the top of their payload, as F16C does it. */
float mg_soft_half_to_f32(uint32_t half);
uint32_t mg_soft_f32_to_half(float value);

static inline uint32_t mg_f32_bits(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float mg_f32_from_bits(uint32_t bits)
{
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t mg_f64_bits(double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double mg_f64_from_bits(uint64_t bits)
{
    double value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

/* MXCSR with every exception masked and nothing else set. */
#define MG_MXCSR_DEFAULT 0x1f80U
