/* What the C of a region is written in. The build joins this and all that it includes into one text, which
 * goes to the compiler ahead of each region. */
#pragma once

/* First, because the joining would otherwise leave it inside the portable back end. */
#include "wave/soft_float.h"

#include "wave/memory.h"
#include "wave/scalar/shapes.h"
#include "wave/semantics/branch.h"
#include "wave/semantics/compare.h"
#include "wave/semantics/double.h"
#include "wave/semantics/saturating.h"

#include "jit/prelude/access.h"
#include "jit/prelude/functions.h"

/* Each region defines it. */
extern const unsigned wave_lanes;

ALWAYS_INLINE uint64_t mask_in(const struct mg_wave *wave, unsigned sgpr)
{
    return wave_lanes == MG_MAX_LANES ? mg_wave_sgpr_pair(wave, sgpr) : wave->sgpr[sgpr];
}

ALWAYS_INLINE void save_mask(struct mg_wave *wave, unsigned sgpr, uint64_t mask)
{
    if (wave_lanes == MG_MAX_LANES)
        mg_wave_set_sgpr_pair(wave, sgpr, mask);
    else
        wave->sgpr[sgpr] = (uint32_t)mask;
}

ALWAYS_INLINE void save_everywhere(struct mg_wave *wave, unsigned vgpr, vu32 value)
{
    for (unsigned lane = 0; lane < wave_lanes; lane += LANES)
        *(vu32 *)&wave->vgpr[vgpr][lane] = value;
}

ALWAYS_INLINE bool may_go_on(const struct mg_wave *wave)
{
    return MG_LIKELY(wave->budget > 0 && wave->stop == MG_STOP_NONE);
}

#define REGION const struct mg_step *region(struct mg_wave *wave, const struct mg_step *entry)

#define BEGIN_REGION()                               \
    const struct mg_step *const table = entry->data; \
    const vu32 none = {0}

/* `touched` sums up the block's addresses, which tell a spin from progress. */
#define BEGIN_BLOCK(instructions) \
    uint64_t touched = 0;         \
    wave->budget -= (instructions)

#define OBSERVE() mg_memory_observe(wave, &(const struct mg_step){.pc = __LINE__}, touched, 0, false)

#define CALL(index)                             \
    if (!table[index].run(wave, &table[index])) \
    return NULL

#define SCALAR_LOAD(dst, base, added, offset, bytes, index)                       \
    do {                                                                          \
        uint64_t address = mg_memory_scalar_address(wave, base, added, offset);   \
        touched += address;                                                       \
        if (MG_UNLIKELY(!mg_memory_try_scalar_load(wave, dst, address, bytes))) { \
            CALL(index);                                                          \
        }                                                                         \
    } while (0)

#define SLICE_OF(mask) ((uint32_t)((mask) >> lane) & ALL_LANES)

/* The body sees `lane`, the slice's first, and the bits of its `active` lanes. */
#define FOR_EACH_SLICE                                                                               \
    for (uint64_t left = mask_in(wave, MG_SGPR_EXEC), lane = 0; left; left >>= LANES, lane += LANES) \
        for (uint32_t active = left & ALL_LANES; active; active = 0)

#define REGISTER(index) (*(vu32 *)&wave->vgpr[index][lane])
#define SAVE(index, value) REGISTER(index) = (value)
#define SAVE_ACTIVE(index, value) REGISTER(index) = choose(mask_from_bits(active), value, REGISTER(index))

/* A load or store in memory or in LDS. `distance` leads from the region's first instruction to this one. */
#define ACCESS(direction, space, bytes, is_signed, base, low, high, distance, rows)                       \
    if (MG_UNLIKELY(                                                                                      \
            !direction##_in_##space((struct site){wave, entry, distance, lane, active, bytes, is_signed}, \
                                    base, low, high, &(rows), &touched)))                                 \
    return NULL
