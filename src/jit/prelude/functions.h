/* The shapes again, as functions of a compiler's variables rather than handlers on a wave's registers. */
#pragma once

#include "wave/simd/simd.h"
#include "wave/step.h"

struct results {
    vu32 dwords[2];
    uint32_t mask;
};

struct slice {
    const vu32 *sources; /* Two dwords for each. One that reads its destination has it as the last. */
    struct results *results;
    const struct mg_step *step;
    uint32_t mask, active;
    unsigned lane;
};

ALWAYS_INLINE vu32 source_dword(struct slice slice, unsigned n, unsigned dword)
{
    return slice.sources[2 * n + dword];
}

ALWAYS_INLINE uint32_t source_bits(struct slice slice, unsigned n MG_UNUSED)
{
    return slice.mask;
}

ALWAYS_INLINE uint32_t slice_vcc(struct slice slice)
{
    return slice.mask & slice.active;
}

ALWAYS_INLINE vu32 old_result(struct slice slice)
{
    return source_dword(slice, 2, 0);
}

ALWAYS_INLINE void result_dword(struct slice slice, unsigned dword, vu32 value)
{
    slice.results->dwords[dword] = value;
}

#define HANDLER(...)
#define MASK_HANDLER(...)

#include "wave/handlers/operands.h"

#include "wave/handlers/lane_counts.h"
#include "wave/handlers/modifiers.h"

/* Both compilers should simplify such a function once, and then put it in line. */
#ifdef __clang__
#define SIMPLIFIED_ONCE static inline
#else
#define SIMPLIFIED_ONCE ALWAYS_INLINE
#endif

#define WRAPPER(name)                                                                              \
    SIMPLIFIED_ONCE struct results do_##name(vu32 a0, vu32 a1, vu32 b0, vu32 b1, vu32 c0, vu32 c1, \
                                             uint32_t mask, uint32_t active, unsigned lane,        \
                                             uint32_t control, uint32_t keep, uint32_t flip)       \
    {                                                                                              \
        const vu32 sources[] = {a0, a1, b0, b1, c0, c1};                                           \
        const struct mg_step step = {.control = control, .keep = keep, .flip = flip};              \
        struct results results;                                                                    \
        results.mask = slice_##name((struct slice){sources, &results, &step, mask, active, lane}); \
        return results;                                                                            \
    }

#define VECTOR_FUNCTION(name, shape, operation, D, S0, S1, S2) \
    shape(name, operation, D, S0, S1, S2) WRAPPER(name)

struct scalar_results {
    uint64_t dst, exec;
    bool scc;
};

#define SCC results.scc
#define SOURCE_U32(n) ((uint32_t)sources[n])
#define SOURCE_U64(n) sources[n]
#define RESULT_U32(value) results.dst = (uint32_t)(value)
#define RESULT_U64(value) results.dst = (uint64_t)(value)
#define EXEC_U32 ((uint32_t)results.exec)
#define EXEC_U64 results.exec
#define SET_EXEC_U32(value) results.exec = (value)
#define SET_EXEC_U64(value) results.exec = (value)

#define SCALAR_FUNCTION(name, shape, operation, D, S0, S1)                                                 \
    SIMPLIFIED_ONCE struct scalar_results do_##name(uint64_t s0, uint64_t s1, uint64_t old_exec, bool scc) \
    {                                                                                                      \
        const uint64_t sources[] = {s0, s1};                                                               \
        struct scalar_results results = {0, old_exec, scc};                                                \
        shape(operation, D, S0, S1);                                                                       \
        return results;                                                                                    \
    }
