/* What each atomic instruction leaves in memory. Values are zero-extended to 64 bits. */
#pragma once

#include "isa/opcodes.h"
#include "wave/semantics/double.h"
#include "wave/semantics/packing.h"

struct atomic {
    enum mg_type type;
    bool flushes_sources, flushes_result; /* Denormals count as zero. */
    uint64_t data, second;
};

/* A denormal F32 or F64 as a zero of its sign, if `flushes`. */
static inline uint64_t flushed(const struct atomic *atomic, uint64_t bits, bool flushes)
{
    if (flushes && atomic->type == MG_TYPE_F32)
        return ((vu32)flush_f32((vf32)splat((uint32_t)bits)))[0];
    if (flushes && atomic->type == MG_TYPE_F64)
        return ((vu64)flush_f64((vf64)((vu64){0} + bits)))[0];
    return bits;
}

static inline vf32 as_f32(const struct atomic *atomic, uint64_t bits)
{
    return (vf32)splat((uint32_t)flushed(atomic, bits, atomic->flushes_sources));
}

static inline vf64 as_f64(const struct atomic *atomic, uint64_t bits)
{
    return (vf64)((vu64){0} + flushed(atomic, bits, atomic->flushes_sources));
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

/* A barrier in LDS has the count of pending arrivals, its phase above that, and the initial count in bits
 * 47:32. The count's width can be configured. Triton and MLIR count on 29 bits. */
static inline uint64_t atomic_barrier_arrive(const struct atomic *atomic, uint64_t old)
{
    const uint32_t count_mask = (1U << 29) - 1;
    uint32_t state = (uint32_t)old - (uint32_t)atomic->data;
    if ((state & count_mask) > count_mask / 2)
        state = (state & ~count_mask) | (uint16_t)(old >> 32);
    return (old & ~(uint64_t)UINT32_MAX) | state;
}

static inline uint64_t atomic_swap(const struct atomic *atomic, uint64_t old MG_UNUSED)
{
    return atomic->data;
}

static inline uint64_t atomic_sub(const struct atomic *atomic, uint64_t old)
{
    return old - atomic->data;
}

static inline uint64_t atomic_csub(const struct atomic *atomic, uint64_t old)
{
    return old < atomic->data ? 0 : old - atomic->data;
}

static inline uint64_t atomic_cond_sub(const struct atomic *atomic, uint64_t old)
{
    return old < atomic->data ? old : old - atomic->data;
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

static inline vf32 widen_bf16(vu32 bits, bool flushes)
{
    return flushes ? flush_f32(v_cvt_f32_bf16(bits)) : v_cvt_f32_bf16(bits);
}

static inline uint64_t atomic_add(const struct atomic *atomic, uint64_t old)
{
    vu32 a = as_halves(old), b = as_halves(atomic->data);
    switch (atomic->type) {
    case MG_TYPE_F32:
        return flushed(atomic, ((vu32)v_add_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)))[0],
                       atomic->flushes_result);
    case MG_TYPE_F64: /* This adder never flushes. */
        return ((vu64)v_add_f64((vf64)((vu64){0} + old), (vf64)((vu64){0} + atomic->data)))[0];
    case MG_TYPE_PK_F16:
        a = atomic->flushes_sources ? v_add_f16(flush_f16(a), flush_f16(b)) : v_add_f16(a, b);
        return from_halves(atomic->flushes_result ? flush_f16(a) : a);
    case MG_TYPE_PK_BF16:
        a = f32_to_bf16(
            v_add_f32(widen_bf16(a, atomic->flushes_sources), widen_bf16(b, atomic->flushes_sources)));
        return from_halves((vu32)widen_bf16(a, atomic->flushes_result) >> 16);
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

/* Flushing serves only the comparison: the winner of a minimum or maximum is stored as it came. */
static inline uint64_t unflushed(const struct atomic *atomic, uint64_t old, uint64_t winner)
{
    if (winner == flushed(atomic, atomic->data, atomic->flushes_sources))
        return atomic->data;
    return winner == flushed(atomic, old, atomic->flushes_sources) ? old : winner;
}

static inline uint64_t atomic_min(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return unflushed(atomic, old,
                         ((vu32)v_min_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)))[0]);
    if (atomic->type == MG_TYPE_F64)
        return unflushed(atomic, old,
                         ((vu64)v_min_f64(as_f64(atomic, old), as_f64(atomic, atomic->data)))[0]);
    return is_below_data(atomic, old) ? old : atomic->data;
}

static inline uint64_t atomic_max(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return unflushed(atomic, old,
                         ((vu32)v_max_f32(as_f32(atomic, old), as_f32(atomic, atomic->data)))[0]);
    if (atomic->type == MG_TYPE_F64)
        return unflushed(atomic, old,
                         ((vu64)v_max_f64(as_f64(atomic, old), as_f64(atomic, atomic->data)))[0]);
    return is_below_data(atomic, old) ? atomic->data : old;
}

static inline uint64_t atomic_min_num(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return unflushed(atomic, old,
                         ((vu32)v_min_num_f32(as_f32(atomic, atomic->data), as_f32(atomic, old)))[0]);
    return unflushed(atomic, old,
                     ((vu64)v_min_num_f64(as_f64(atomic, atomic->data), as_f64(atomic, old)))[0]);
}

static inline uint64_t atomic_max_num(const struct atomic *atomic, uint64_t old)
{
    if (atomic->type == MG_TYPE_F32)
        return unflushed(atomic, old,
                         ((vu32)v_max_num_f32(as_f32(atomic, atomic->data), as_f32(atomic, old)))[0]);
    return unflushed(atomic, old,
                     ((vu64)v_max_num_f64(as_f64(atomic, atomic->data), as_f64(atomic, old)))[0]);
}

/* `second` is the value to compare with. */
static inline uint64_t atomic_cmpswap(const struct atomic *atomic, uint64_t old)
{
    bool equal = old == atomic->second;
    if (atomic->type == MG_TYPE_F32)
        equal = as_f32(atomic, old)[0] == as_f32(atomic, atomic->second)[0];
    else if (atomic->type == MG_TYPE_F64)
        equal = as_f64(atomic, old)[0] == as_f64(atomic, atomic->second)[0];
    return flushed(atomic, equal ? atomic->data : old, atomic->flushes_sources);
}
