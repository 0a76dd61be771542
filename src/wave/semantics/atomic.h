/* What each atomic instruction leaves in memory. Values are zero-extended to 64 bits. */
#pragma once

#include "isa/opcodes.h"
#include "wave/semantics/double.h"
#include "wave/semantics/half.h"

struct atomic {
    enum mg_type type;
    bool flushes; /* Denormals count as zero. */
    uint64_t data, second;
};

static inline vf32 as_f32(const struct atomic *atomic, uint64_t bits)
{
    vf32 value = (vf32)splat((uint32_t)bits);
    return atomic->flushes ? flush_f32(value) : value;
}

static inline vf64 as_f64(const struct atomic *atomic, uint64_t bits)
{
    vf64 value = (vf64)((vu64){0} + bits);
    return atomic->flushes ? flush_f64(value) : value;
}

static inline uint64_t from_f32(const struct atomic *atomic, vf32 value)
{
    return ((vu32)as_f32(atomic, ((vu32)value)[0]))[0];
}

static inline uint64_t from_f64(const struct atomic *atomic, vf64 value)
{
    return ((vu64)as_f64(atomic, ((vu64)value)[0]))[0];
}

/* The two halves, as the first two lanes. */
static inline vu32 as_halves(uint64_t bits)
{
    return (vu32){bits & 0xffff, bits >> 16 & 0xffff};
}

static inline uint64_t from_halves(vu32 halves)
{
    return (halves[0] & 0xffff) | halves[1] << 16;
}

static inline uint64_t atomic_swap(const struct atomic *atomic, uint64_t old MG_UNUSED)
{
    return atomic->data;
}

static inline uint64_t atomic_sub(const struct atomic *atomic, uint64_t old)
{
    return old - atomic->data;
}

static inline uint64_t atomic_rsub(const struct atomic *atomic, uint64_t old)
{
    return atomic->data - old;
}

static inline uint64_t atomic_and(const struct atomic *atomic, uint64_t old)
{
    return old & atomic->data;
}

static inline uint64_t atomic_or(const struct atomic *atomic, uint64_t old)
{
    return old | atomic->data;
}

static inline uint64_t atomic_xor(const struct atomic *atomic, uint64_t old)
{
    return old ^ atomic->data;
}

static inline uint64_t atomic_mskor(const struct atomic *atomic, uint64_t old)
{
    return (old & ~atomic->data) | atomic->second;
}

/* These two count within [0, data], and wrap. */
static inline uint64_t atomic_inc(const struct atomic *atomic, uint64_t old)
{
    return old >= atomic->data ? 0 : old + 1;
}

static inline uint64_t atomic_dec(const struct atomic *atomic, uint64_t old)
{
    return old == 0 || old > atomic->data ? atomic->data : old - 1;
}

static inline uint64_t atomic_wrap(const struct atomic *atomic, uint64_t old)
{
    return old >= atomic->data ? old - atomic->data : old + atomic->second;
}

static inline uint64_t atomic_add(const struct atomic *atomic, uint64_t old)
{
    vu32 a = as_halves(old), b = as_halves(atomic->data);
    switch (atomic->type) {
    case MG_TYPE_F32:
        return from_f32(atomic, v_add_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)));
    case MG_TYPE_F64:
        return from_f64(atomic, v_add_f64(as_f64(atomic, old), as_f64(atomic, atomic->data)));
    case MG_TYPE_PK_F16:
        return from_halves(atomic->flushes ? flush_f16(v_add_f16(flush_f16(a), flush_f16(b)))
                                           : v_add_f16(a, b));
    case MG_TYPE_PK_BF16:
        return from_halves(f32_to_bf16(v_add_f32(v_cvt_f32_bf16(a), v_cvt_f32_bf16(b))));
    default:
        return old + atomic->data;
    }
}

static inline bool is_below_data(const struct atomic *atomic, uint64_t old)
{
    return atomic->type == MG_TYPE_I32   ? (int32_t)old < (int32_t)atomic->data
           : atomic->type == MG_TYPE_I64 ? (int64_t)old < (int64_t)atomic->data
                                         : old < atomic->data;
}

static inline uint64_t atomic_min(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return from_f32(atomic, v_min_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)));
    if (atomic->type == MG_TYPE_F64)
        return from_f64(atomic, v_min_f64(as_f64(atomic, old), as_f64(atomic, atomic->data)));
    return is_below_data(atomic, old) ? old : atomic->data;
}

static inline uint64_t atomic_max(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return from_f32(atomic, v_max_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)));
    if (atomic->type == MG_TYPE_F64)
        return from_f64(atomic, v_max_f64(as_f64(atomic, old), as_f64(atomic, atomic->data)));
    return is_below_data(atomic, old) ? atomic->data : old;
}

/* `second` is the value to compare with. */
static inline uint64_t atomic_cmpswap(const struct atomic *atomic, uint64_t old)
{
    bool equal = old == atomic->second;
    if (atomic->type == MG_TYPE_F32)
        equal = as_f32(atomic, old)[0] == as_f32(atomic, atomic->second)[0];
    else if (atomic->type == MG_TYPE_F64)
        equal = as_f64(atomic, old)[0] == as_f64(atomic, atomic->second)[0];
    return equal ? atomic->data : old;
}
