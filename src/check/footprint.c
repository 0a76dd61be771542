/* Works out footprints: all lanes at once for the usual forms of address, and else lane by lane. */
#include "check/footprint.h"

#include <string.h>

#include "wave/buffer.h"
#include "wave/memory.h"

MG_LANE_LOOP static void take_offsets(struct mg_footprint *restrict footprint,
                                      const uint32_t *restrict offsets, uint32_t added)
{
    uint32_t first = offsets[__builtin_ctzll(footprint->lanes)] + added;
    uint32_t low = first, high = first, gaps = 0, bytes = footprint->bytes;
    for (unsigned half = 0; half < MG_MAX_LANES; half += 32) {
        uint32_t lanes = (uint32_t)(footprint->lanes >> half);
        for (unsigned n = 0; n < 32; n++) {
            uint32_t is_active = -(lanes >> n & 1);
            uint32_t offset = ((offsets[half + n] + added) & is_active) | (first & ~is_active);
            footprint->offsets[half + n] = offset;
            low = offset < low ? offset : low;
            high = offset > high ? offset : high;
            gaps |= (offset ^ (first + (half + n) * bytes)) & is_active;
        }
    }
    footprint->low = low;
    footprint->high = high;
    footprint->is_dense = !gaps && low == first && !(footprint->lanes & (footprint->lanes + 1));
}

MG_LANE_LOOP static bool all_equal(const uint32_t *values, uint64_t lanes, uint32_t value)
{
    uint32_t differences = 0;
    for (unsigned half = 0; half < MG_MAX_LANES; half += 32)
        for (unsigned n = 0; n < 32; n++)
            differences |= (values[half + n] ^ value) & -((uint32_t)(lanes >> half) >> n & 1);
    return !differences;
}

static bool take_pairs(struct mg_wave *wave, const struct mg_step *step, struct mg_footprint *footprint)
{
    const uint32_t *vector = mg_step_register(wave, step->src[0]);
    uint32_t upper = vector[MG_MAX_LANES + __builtin_ctzll(footprint->lanes)];
    bool is_flat = step->access.form == MG_ADDRESS_FLAT;
    if ((is_flat && upper == wave->private_aperture) ||
        !all_equal(vector + MG_MAX_LANES, footprint->lanes, upper))
        return false;
    if (is_flat && upper == wave->shared_aperture) {
        footprint->kind = MG_IN_LDS;
        take_offsets(footprint, vector, (uint32_t)step->offset);
    } else {
        footprint->base = ((uint64_t)upper << 32) + (uint64_t)step->offset;
        take_offsets(footprint, vector, 0);
    }
    return true;
}

static bool take_raw_buffer(struct mg_wave *wave, const struct mg_step *step, struct mg_footprint *footprint)
{
    struct mg_buffer buffer = mg_buffer_read(wave, step);
    if (!step->access.has_offset || step->access.has_index || buffer.index_stride || buffer.adds_lane ||
        buffer.range != MG_RANGE_BYTES || !mg_buffer_is_bound(&buffer, step))
        return false;
    uint64_t scalar_offset = *mg_step_register(wave, step->src[2]);
    footprint->base = buffer.base + scalar_offset;
    take_offsets(footprint, mg_step_register(wave, step->src[0]), (uint32_t)step->offset);
    return scalar_offset + footprint->high + footprint->bytes <= buffer.records;
}

static bool take_whole_wave(struct mg_wave *wave, const struct mg_step *step, struct mg_footprint *footprint)
{
    switch (step->access.form) {
    case MG_ADDRESS_LDS:
        footprint->kind = MG_IN_LDS;
        take_offsets(footprint, mg_step_register(wave, step->src[0]), (uint32_t)step->offset);
        return true;
    case MG_ADDRESS_BASED:
        footprint->base = mg_step_read64(wave, step->src[1]) + (uint64_t)step->offset;
        take_offsets(footprint, mg_step_register(wave, step->src[0]), 0);
        return true;
    case MG_ADDRESS_FLAT:
    case MG_ADDRESS_GLOBAL:
        return take_pairs(wave, step, footprint);
    case MG_ADDRESS_BUFFER:
        return take_raw_buffer(wave, step, footprint);
    default:
        return false;
    }
}

struct lane_place {
    enum mg_memory_kind kind;
    uint32_t bytes;
    uint64_t address;
};

static struct lane_place locate(struct mg_wave *wave, const struct mg_access_plan *plan, unsigned lane)
{
    struct mg_place place = mg_memory_locate(wave, &plan->step, lane, plan->bytes);
    if (place.in_lds)
        return (struct lane_place){MG_IN_LDS, plan->bytes, place.address};
    if (!place.dword_stride)
        return (struct lane_place){MG_IN_GLOBAL, place.bytes, place.address};
    if (plan->step.access.form == MG_ADDRESS_BUFFER && !mg_buffer_read(wave, &plan->step).adds_lane)
        return (struct lane_place){MG_IN_GLOBAL, (uint32_t)mg_min(place.bytes, 4), place.address};
    uint64_t within = place.address - wave->scratch;
    return (struct lane_place){MG_IN_SCRATCH, place.bytes,
                               (uint32_t)(within / place.dword_stride * 4 + within % 4)};
}

bool mg_footprint_next(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t *lanes,
                       struct mg_footprint *footprint)
{
    footprint->kind = MG_IN_GLOBAL;
    footprint->bytes = plan->bytes;
    footprint->lanes = *lanes;
    footprint->base = 0;
    if (*lanes && take_whole_wave(wave, &plan->step, footprint)) {
        *lanes = 0;
        return true;
    }

    uint32_t offsets[MG_MAX_LANES] = {0};
    struct lane_place first = {0};
    footprint->lanes = 0;
    for (uint64_t rest = *lanes; rest;) {
        unsigned lane = mg_take_lane(&rest);
        struct lane_place place = locate(wave, plan, lane);
        if (!first.bytes)
            first = place;
        if (place.bytes && (place.kind != first.kind || place.bytes != first.bytes ||
                            place.address >> 32 != first.address >> 32))
            continue;
        *lanes &= ~(UINT64_C(1) << lane);
        footprint->lanes |= (uint64_t)(place.bytes != 0) << lane;
        offsets[lane] = (uint32_t)place.address;
    }
    if (!footprint->lanes)
        return false;
    footprint->kind = first.kind;
    footprint->bytes = first.bytes;
    footprint->base = first.address >> 32 << 32;
    take_offsets(footprint, offsets, 0);
    return true;
}

int mg_footprint_lane_at(const struct mg_footprint *footprint, uint64_t address)
{
    for (uint64_t lanes = footprint->lanes; lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        if (address - mg_footprint_address(footprint, lane) < footprint->bytes)
            return (int)lane;
    }
    return -1;
}

bool mg_footprint_stores_the_same(struct mg_wave *wave, const struct mg_access_plan *plan,
                                  const struct mg_footprint *footprint, unsigned lane)
{
    uint32_t stored[4], present[4];
    uint64_t address = mg_footprint_address(footprint, lane);
    if (!plan->is_verbatim)
        return false;
    if (footprint->kind == MG_IN_LDS)
        memcpy(present, wave->lds + address, footprint->bytes);
    else if (mg_tlb_read(wave->tlb, address, present, footprint->bytes) < footprint->bytes)
        return false;
    for (unsigned dword = 0; dword < MG_COUNT(stored); dword++)
        stored[dword] = mg_step_register(wave, plan->step.dst)[dword * MG_MAX_LANES + lane];
    return memcmp(stored, present, footprint->bytes) == 0;
}
