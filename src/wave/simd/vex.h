/* Arithmetic whose NaN results are the GPU's, for the AVX2 and AVX-512 back ends.
 * x86 also returns its first NaN source, quieted, or else 0xffc00000. Only the compiler's freedom to swap
 * operands stands in the way, so these are written in assembly. */
#pragma once

#define HAS_ORDERED_NANS 1

/* LLVM's assembler, too, swaps operands if that gives the shorter of the two VEX prefixes. */
#ifdef MG_BACKEND_AVX2
#define AS_WRITTEN "%{vex3%} "
#else
#define AS_WRITTEN ""
#endif

#define ORDERED_BINARY(name, type, mnemonic)                                        \
    ALWAYS_INLINE type name(type a, type b)                                         \
    {                                                                               \
        type result;                                                                \
        __asm__(AS_WRITTEN mnemonic " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                              \
    }

#define ORDERED_FMA(name, type, mnemonic)                           \
    ALWAYS_INLINE type name(type a, type b, type c)                 \
    {                                                               \
        __asm__(mnemonic " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b)); \
        return c;                                                   \
    }

ORDERED_BINARY(ordered_add_f32, vf32, "vaddps")
ORDERED_BINARY(ordered_add_f64, vf64, "vaddpd")
ORDERED_BINARY(ordered_mul_f32, vf32, "vmulps")
ORDERED_BINARY(ordered_mul_f64, vf64, "vmulpd")
ORDERED_FMA(ordered_fma_f32, vf32, "vfmadd231ps")
ORDERED_FMA(ordered_fma_f64, vf64, "vfmadd231pd")

/* In assembly too, since the header of AVX-512's intrinsic takes the JIT's compiler long to read. */
ALWAYS_INLINE vi32 multiply_words(vu32 a, vu32 b)
{
    vi32 sums;
    __asm__("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(a), "v"(b));
    return sums;
}
