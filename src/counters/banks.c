/* LDS serves a wave in phases, each for a fixed group of lanes. A bank gives one dword in a cycle, to all
 * lanes that ask for it. docs/counters.md has the groups of each target, and who measured them. */
#include "counters/banks.h"

#include "base/macros.h"

enum {
    MOST_BANKS = 64,
    HALF_WAVE = 32,
};

/* The phases of lanes 0 to 31. The other half of a wave of 64 follows in the same way. */
struct phases {
    unsigned banks, count;
    uint32_t lanes[4];
};

static const struct phases *phases_of(enum mg_target target, unsigned bytes, bool only_reads)
{
    static const struct phases by_32 = {32, 1, {0xffffffff}};
    static const struct phases by_16 = {32, 2, {0x0000ffff, 0xffff0000}};
    static const struct phases by_8 = {32, 4, {0x000000ff, 0x0000ff00, 0x00ff0000, 0xff000000}};
    static const struct phases by_8_crossed = {32, 4, {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000}};
    static const struct phases wide_by_32 = {64, 1, {0xffffffff}};
    static const struct phases wide_by_16 = {64, 2, {0x0000ffff, 0xffff0000}};
    static const struct phases wide_by_16_crossed = {64, 2, {0x0ff0f00f, 0xf00f0ff0}};
    if (target == MG_GFX1250)
        return bytes <= 8 ? &wide_by_32 : &wide_by_16;
    bool has_wide_reads = target == MG_GFX950 && only_reads;
    if (bytes <= 4)
        return &by_32;
    if (bytes <= 8)
        return has_wide_reads ? &wide_by_32 : &by_16;
    if (has_wide_reads && bytes == 16)
        return &wide_by_16_crossed;
    return only_reads && mg_isa_features(target)->encoding != MG_ENCODING_GFX12 ? &by_8_crossed : &by_8;
}

/* The most dwords that any bank must give. Atomics on one dword take turns. */
static unsigned deepest_bank(const struct mg_footprint *footprint, uint64_t lanes, unsigned banks,
                             bool is_atomic)
{
    uint32_t dwords[MOST_BANKS][HALF_WAVE];
    uint8_t depths[MOST_BANKS] = {0};
    unsigned deepest = 1;
    while (lanes) {
        uint32_t first = mg_footprint_offset(footprint, mg_take_lane(&lanes)) / 4;
        for (uint32_t dword = first; dword < first + (footprint->bytes + 3) / 4; dword++) {
            unsigned bank = dword & (banks - 1), at = is_atomic ? depths[bank] : 0;
            while (at < depths[bank] && dwords[bank][at] != dword)
                at++;
            if (at == depths[bank]) {
                dwords[bank][depths[bank]++] = dword;
                deepest = mg_max(deepest, depths[bank]);
            }
        }
    }
    return deepest;
}

struct mg_bank_cycles mg_banks_count(enum mg_target target, const struct mg_access_plan *plan,
                                     const struct mg_footprint *footprint, unsigned wave_lanes)
{
    const struct phases *phases = phases_of(target, footprint->bytes, plan->rights == MG_READ);
    struct mg_bank_cycles cycles = {phases->count * (wave_lanes / HALF_WAVE), 0};
    if (footprint->low == footprint->high && !plan->is_atomic)
        return cycles;
    for (unsigned half = 0; half < wave_lanes; half += HALF_WAVE)
        for (unsigned n = 0; n < phases->count; n++)
            cycles.conflicts += deepest_bank(footprint, footprint->lanes & (uint64_t)phases->lanes[n] << half,
                                             phases->banks, plan->is_atomic) -
                                1;
    return cycles;
}
