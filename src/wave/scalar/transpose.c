/* GFX12's exchanges between the first 32 lanes: of what a transposing load has brought, and of scales. */
#include <string.h>

#include "base/macros.h"
#include "wave/conversion_plan.h"
#include "wave/scalar/scalar.h"

#define ELEMENTS 8 /* Of each lane */

/* Each eight lanes share a square of elements. For bytes, they are four lanes from each of two such groups.
 */
static inline unsigned source_lane(unsigned bits, unsigned lane, unsigned n)
{
    return bits == 16 ? (lane & ~7U) | n : (lane & 16) | (n & 4) << 1 | (lane & 8) >> 1 | (n & 3);
}

/* A wave of 64 gets the second half of the registers in its upper lanes. */
static inline __attribute__((always_inline)) void transpose(struct mg_wave *wave, const struct mg_step *step,
                                                            unsigned bits)
{
    const uint32_t *loaded = mg_step_register(wave, step->src[0]);
    uint32_t *result = mg_step_register(wave, step->dst);
    unsigned in_dword = 32 / bits, dwords = ELEMENTS / in_dword / (wave->lanes / 32);
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes), column = lane % ELEMENTS;
        const uint32_t *from = loaded + (size_t)(column / in_dword) * MG_MAX_LANES;
        for (unsigned dword = 0; dword < dwords; dword++) {
            uint32_t value = 0;
            for (unsigned n = 0; n < in_dword; n++) {
                uint32_t word =
                    from[source_lane(bits, lane % 32, (lane / 32 * dwords + dword) * in_dword + n)];
                value |= (word >> column % in_dword * bits & ((1U << bits) - 1)) << n * bits;
            }
            result[dword * MG_MAX_LANES + lane] = value;
        }
    }
}

/* Each lane has 16 elements of 4 or 6 bits, and shares a square with 15 others. */
static __attribute__((noinline)) void transpose_narrow(struct mg_wave *wave, const struct mg_step *step,
                                                       unsigned bits)
{
    const uint32_t *loaded = mg_step_register(wave, step->src[0]);
    uint32_t *result = mg_step_register(wave, step->dst);
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes), bit = lane % 16 * bits;
        const uint32_t *from = loaded + (size_t)(bit / 32) * MG_MAX_LANES;
        unsigned __int128 row = 0;
        for (unsigned n = 0; n < 16; n++) {
            unsigned source = bits == 4 ? (n & 8) << 1 | (lane & 16) >> 1 | (n & 7)
                                        : (lane & 16) | (n & 4) << 1 | (n & 8) >> 1 | (n & 3);
            uint64_t pair = from[source] | (uint64_t)from[MG_MAX_LANES + source] << 32;
            row |= (unsigned __int128)mg_bits(pair >> bit % 32, bits - 1, 0) << n * bits;
        }
        for (size_t dword = 0; dword < bits / 2; dword++)
            result[dword * MG_MAX_LANES + lane] = (uint32_t)(row >> 32 * dword);
    }
}

const struct mg_step *mg_step_transpose(struct mg_wave *wave, const struct mg_step *step)
{
    if (step->control == 16)
        transpose(wave, step, 16);
    else if (step->control == 8)
        transpose(wave, step, 8);
    else
        transpose_narrow(wave, step, step->control);
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_spread_scales(struct mg_wave *wave, const struct mg_step *step)
{
    const uint32_t *bytes = mg_step_register(wave, step->src[0]);
    uint32_t *scales = mg_step_register(wave, step->dst);
    struct mg_scale_place place;
    memcpy(&place, &step->control, sizeof place);
    for (unsigned lane = 0; lane < 32; lane++)
        scales[lane] = (bytes[place.first_lane + lane % 16] >> place.bytes[lane / 16] * 8 & 0xff) << 23;
    return mg_step_next(wave, step);
}
