/* The arithmetic of vector compares. A predicate is the set of outcomes for which it holds. */
#pragma once

#include "wave/semantics/half.h"

enum outcome {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8,
};

/* `outcomes` is a constant, so this leaves one host compare. It serves every vector type. */
#define ORDERED_HOLDS(outcomes, a, b)                               \
    ((outcomes) == LESS                ? (a) < (b)                  \
     : (outcomes) == EQUAL             ? (a) == (b)                 \
     : (outcomes) == GREATER           ? (a) > (b)                  \
     : (outcomes) == (LESS | EQUAL)    ? (a) <= (b)                 \
     : (outcomes) == (GREATER | EQUAL) ? (a) >= (b)                 \
     : (outcomes) == (LESS | GREATER)  ? ((a) < (b)) | ((a) > (b))  \
     : (outcomes)                      ? ((a) <= (b)) | ((a) > (b)) \
                                       : ((a) < (b)) & 0)

ALWAYS_INLINE vi32 compare_u32(unsigned outcomes, vu32 s0, vu32 s1)
{
    return outcomes == (LESS | GREATER) ? s0 != s1 : ORDERED_HOLDS(outcomes, s0, s1);
}

ALWAYS_INLINE vi32 compare_i32(unsigned outcomes, vi32 s0, vi32 s1)
{
    return outcomes == (LESS | GREATER) ? s0 != s1 : ORDERED_HOLDS(outcomes, s0, s1);
}

ALWAYS_INLINE vi32 compare_u64(unsigned outcomes, vpair s0, vpair s1)
{
    return choose_i32(s0.high == s1.high, compare_u32(outcomes, s0.low, s1.low),
                      compare_u32(outcomes, s0.high, s1.high));
}

ALWAYS_INLINE vi32 compare_i64(unsigned outcomes, vpair s0, vpair s1)
{
    return choose_i32(s0.high == s1.high, compare_u32(outcomes, s0.low, s1.low),
                      compare_i32(outcomes, (vi32)s0.high, (vi32)s1.high));
}

ALWAYS_INLINE vi32 compare_f32(unsigned outcomes, vf32 s0, vf32 s1)
{
    return outcomes & UNORDERED ? ~ORDERED_HOLDS(outcomes ^ 15, s0, s1) : ORDERED_HOLDS(outcomes, s0, s1);
}

ALWAYS_INLINE vi64 compare_f64(unsigned outcomes, vf64 s0, vf64 s1)
{
    return outcomes & UNORDERED ? ~ORDERED_HOLDS(outcomes ^ 15, s0, s1) : ORDERED_HOLDS(outcomes, s0, s1);
}

ALWAYS_INLINE vi32 compare_f16(unsigned outcomes, vf16 s0, vf16 s1)
{
    return compare_f32(outcomes, half_to_f32(s0), half_to_f32(s1));
}

/* Defines `name` as `compare` for these outcomes. */
#define PREDICATE(name, outcomes, compare, result_type, source_type) \
    ALWAYS_INLINE result_type name(source_type s0, source_type s1)   \
    {                                                                \
        return compare(outcomes, s0, s1);                            \
    }

/* Each of these defines v_cmp_<predicate>_<suffix> for a group of predicates. */
#define ORDERED_PREDICATES(suffix, compare, result_type, source_type)             \
    PREDICATE(v_cmp_f_##suffix, 0, compare, result_type, source_type)             \
    PREDICATE(v_cmp_lt_##suffix, LESS, compare, result_type, source_type)         \
    PREDICATE(v_cmp_eq_##suffix, EQUAL, compare, result_type, source_type)        \
    PREDICATE(v_cmp_le_##suffix, LESS | EQUAL, compare, result_type, source_type) \
    PREDICATE(v_cmp_gt_##suffix, GREATER, compare, result_type, source_type)      \
    PREDICATE(v_cmp_ge_##suffix, GREATER | EQUAL, compare, result_type, source_type)

#define INTEGER_PREDICATES(suffix, compare, source_type)                     \
    ORDERED_PREDICATES(suffix, compare, vi32, source_type)                   \
    PREDICATE(v_cmp_ne_##suffix, LESS | GREATER, compare, vi32, source_type) \
    PREDICATE(v_cmp_t_##suffix, LESS | EQUAL | GREATER, compare, vi32, source_type)

#define FLOAT_PREDICATES(suffix, compare, result_type, source_type)                               \
    ORDERED_PREDICATES(suffix, compare, result_type, source_type)                                 \
    PREDICATE(v_cmp_lg_##suffix, LESS | GREATER, compare, result_type, source_type)               \
    PREDICATE(v_cmp_o_##suffix, LESS | EQUAL | GREATER, compare, result_type, source_type)        \
    PREDICATE(v_cmp_u_##suffix, UNORDERED, compare, result_type, source_type)                     \
    PREDICATE(v_cmp_nge_##suffix, UNORDERED | LESS, compare, result_type, source_type)            \
    PREDICATE(v_cmp_nlg_##suffix, UNORDERED | EQUAL, compare, result_type, source_type)           \
    PREDICATE(v_cmp_ngt_##suffix, UNORDERED | LESS | EQUAL, compare, result_type, source_type)    \
    PREDICATE(v_cmp_nle_##suffix, UNORDERED | GREATER, compare, result_type, source_type)         \
    PREDICATE(v_cmp_neq_##suffix, UNORDERED | LESS | GREATER, compare, result_type, source_type)  \
    PREDICATE(v_cmp_nlt_##suffix, UNORDERED | GREATER | EQUAL, compare, result_type, source_type) \
    PREDICATE(v_cmp_tru_##suffix, UNORDERED | LESS | EQUAL | GREATER, compare, result_type, source_type)

INTEGER_PREDICATES(u16, compare_u32, vu32)
INTEGER_PREDICATES(i16, compare_i32, vi32)
INTEGER_PREDICATES(u32, compare_u32, vu32)
INTEGER_PREDICATES(i32, compare_i32, vi32)
INTEGER_PREDICATES(u64, compare_u64, vpair)
INTEGER_PREDICATES(i64, compare_i64, vpair)
FLOAT_PREDICATES(f16, compare_f16, vi32, vf16)
FLOAT_PREDICATES(f32, compare_f32, vi32, vf32)
FLOAT_PREDICATES(f64, compare_f64, vi64, vf64)

static inline vi32 v_cmp_class_f16(vf16 s0, vu32 s1)
{
    return is_in_classes_f32(widen_f16(s0), (s0 & 0x7c00) == 0, (vi32)s1);
}

static inline vi32 v_cmp_class_f32(vf32 s0, vu32 s1)
{
    return is_in_classes_f32(s0, exponent_field_f32(s0) == 0, (vi32)s1);
}

static inline vi64 v_cmp_class_f64(vf64 s0, half_vu32 s1)
{
    return is_in_classes_f64(s0, exponent_field_f64(s0) == 0, __builtin_convertvector(s1, vi64));
}
