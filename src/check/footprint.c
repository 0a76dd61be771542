/* Works out footprints: all lanes at once for the usual forms of address, and else lane by lane. */
#include "check/footprint.h"

#include <string.h>

#include "wave/buffer.h"
#include "wave/memory.h"

/* These become part of each clone of their caller. */
#define IN_LANE_LOOP static inline __attribute__((always_inline))

MG_LANE_LOOP static void survey_offsets(struct mg_footprint *restrict footprint,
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
    footprint->layout = NULL;
    footprint->low = low;
    footprint->high = high;
    footprint->is_dense = !gaps && low == first && !(footprint->lanes & (footprint->lanes + 1));
}

MG_LANE_LOOP static bool all_equal(const uint32_t *values, uint64_t lanes)
{
    uint32_t differences = 0, value = values[__builtin_ctzll(lanes)];
    for (unsigned half = 0; half < MG_MAX_LANES; half += 32)
        for (unsigned n = 0; n < 32; n++)
            differences |= (values[half + n] ^ value) & -((uint32_t)(lanes >> half) >> n & 1);
    return !differences;
}

/* Nothing that follows waits for the comparison of the lanes, which only decides a branch. */
IN_LANE_LOOP bool take_layout(struct mg_footprint *footprint, const struct mg_layout *layout,
                              const uint32_t *offsets, uint32_t added, const uint32_t *uppers)
{
    if (!layout || layout->lanes != footprint->lanes || layout->bytes != footprint->bytes)
        return false;
    unsigned first = (unsigned)__builtin_ctzll(footprint->lanes);
    uint32_t low = offsets[first] - layout->offsets[first], differences = 0;
    for (unsigned n = 0; n < MG_MAX_LANES; n++)
        differences |=
            (((offsets[n] - layout->offsets[n]) ^ low) | (uppers ? uppers[n] ^ uppers[first] : 0)) &
            layout->active[n];
    footprint->layout = layout;
    footprint->low = low + added;
    footprint->is_dense = layout->is_dense;
    return !__builtin_add_overflow(footprint->low, layout->highest, &footprint->high) && !differences;
}

/* Returns false if there are upper halves, and they differ. */
IN_LANE_LOOP bool take_offsets(struct mg_footprint *footprint, const uint32_t *offsets, uint32_t added,
                               const uint32_t *uppers)
{
    struct mg_layout_guess *guess = mg_layout_guess(offsets, footprint->lanes, footprint->bytes);
    if (MG_LIKELY(take_layout(footprint, guess->layout, offsets, added, uppers))) {
        guess->misses = 0;
        return true;
    }
    if (uppers && !all_equal(uppers, footprint->lanes))
        return false;
    survey_offsets(footprint, offsets, added);
    mg_layout_learn(guess, footprint);
    return true;
}

MG_LANE_LOOP static void take_any_offsets(struct mg_footprint *footprint, const uint32_t *offsets,
                                          uint32_t added)
{
    take_offsets(footprint, offsets, added, NULL);
}

void mg_footprint_take_offsets(struct mg_footprint *footprint, const uint32_t *offsets, uint32_t added)
{
    take_any_offsets(footprint, offsets, added);
}

void mg_footprint_take_first_lane(struct mg_footprint *footprint, uint32_t offset)
{
    /* Its bytes and spans are not asked for, since it is dense. */
    static const struct mg_layout one_lane = {.lanes = 1};
    footprint->low = footprint->high = offset;
    footprint->is_dense = true;
    footprint->layout = &one_lane;
}

/* `start` is where the lanes' interleaved dwords begin, and `offsets` may be NULL for zeros. */
static bool take_scratch(const struct mg_wave *wave, struct mg_footprint *footprint, uint64_t start,
                         const uint32_t *offsets, uint32_t added)
{
    static const uint32_t zeros[MG_MAX_LANES];
    uint64_t within = start - wave->scratch;
    if (within & (4 * wave->lanes - 1))
        return false;
    footprint->kind = MG_IN_SCRATCH;
    survey_offsets(footprint, offsets ?: zeros, (uint32_t)(within >> __builtin_ctz(wave->lanes)) + added);
    return true;
}

IN_LANE_LOOP bool take_pairs(struct mg_wave *wave, const struct mg_step *step, struct mg_footprint *footprint)
{
    const uint32_t *vector = mg_step_register(wave, step->src[0]);
    uint32_t upper = vector[MG_MAX_LANES + __builtin_ctzll(footprint->lanes)];
    bool is_flat = step->access.form == MG_ADDRESS_FLAT;
    if (is_flat && upper == wave->private_aperture)
        return all_equal(vector + MG_MAX_LANES, footprint->lanes) &&
               take_scratch(wave, footprint, mg_wave_scratch(wave), vector, (uint32_t)step->offset);
    bool in_lds = is_flat && upper == wave->shared_aperture;
    if (in_lds)
        footprint->kind = MG_IN_LDS;
    else
        footprint->base = ((uint64_t)upper << 32) + (uint64_t)step->offset;
    return take_offsets(footprint, vector, in_lds ? (uint32_t)step->offset : 0, vector + MG_MAX_LANES);
}

IN_LANE_LOOP bool take_buffer(struct mg_wave *wave, const struct mg_step *step,
                              struct mg_footprint *footprint)
{
    struct mg_buffer buffer = mg_buffer_read(wave, step);
    const uint32_t *offsets = step->access.has_offset ? mg_step_register(wave, step->src[0]) : NULL;
    uint64_t scalar_offset = *mg_step_register(wave, step->src[2]);
    if (step->access.has_index || !mg_buffer_is_bound(&buffer, step))
        return false;
    /* Where there are no scratch instructions, a buffer like this one stands for them. */
    if (buffer.adds_lane && buffer.index_stride == wave->lanes && buffer.element_bytes == 4 &&
        buffer.range == MG_RANGE_UNCHECKED)
        return take_scratch(wave, footprint, buffer.base + scalar_offset, offsets, (uint32_t)step->offset);
    if (!offsets || buffer.index_stride || buffer.adds_lane || buffer.range != MG_RANGE_BYTES)
        return false;
    footprint->base = buffer.base + scalar_offset;
    take_offsets(footprint, offsets, (uint32_t)step->offset, NULL);
    return scalar_offset + footprint->high + footprint->bytes <= buffer.records;
}

IN_LANE_LOOP bool take_scalar(struct mg_wave *wave, const struct mg_step *step,
                              struct mg_footprint *footprint)
{
    struct mg_place place = mg_memory_locate(wave, step, 0, footprint->bytes);
    footprint->base = place.address >> 32 << 32;
    mg_footprint_take_first_lane(footprint, (uint32_t)place.address);
    return place.bytes == footprint->bytes;
}

MG_LANE_LOOP static bool take_whole_wave(struct mg_wave *wave, const struct mg_step *step,
                                         struct mg_footprint *footprint)
{
    switch (step->access.form) {
    case MG_ADDRESS_LDS:
        footprint->kind = MG_IN_LDS;
        return take_offsets(footprint, mg_step_register(wave, step->src[0]), (uint32_t)step->offset, NULL);
    case MG_ADDRESS_BASED:
        footprint->base = mg_step_read64(wave, step->src[1]) + (uint64_t)step->offset;
        return take_offsets(footprint, mg_step_register(wave, step->src[0]), 0, NULL);
    case MG_ADDRESS_FLAT:
    case MG_ADDRESS_GLOBAL:
        return take_pairs(wave, step, footprint);
    case MG_ADDRESS_BUFFER:
        return take_buffer(wave, step, footprint);
    case MG_ADDRESS_SCRATCH:
        return take_scratch(wave, footprint, mg_wave_scratch(wave),
                            step->access.has_offset ? mg_step_register(wave, step->src[0]) : NULL,
                            *mg_step_register(wave, step->src[1]) + (uint32_t)step->offset);
    case MG_ADDRESS_SCALAR:
        return take_scalar(wave, step, footprint);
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

static __attribute__((noinline)) bool take_lane_by_lane(struct mg_wave *wave,
                                                        const struct mg_access_plan *plan, uint64_t *lanes,
                                                        struct mg_footprint *footprint)
{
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
    survey_offsets(footprint, offsets, 0);
    return true;
}

bool mg_footprint_next(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t *lanes,
                       struct mg_footprint *footprint)
{
    footprint->kind = MG_IN_GLOBAL;
    footprint->bytes = plan->bytes;
    footprint->lanes = *lanes;
    footprint->base = 0;
    if (!*lanes || !take_whole_wave(wave, &plan->step, footprint))
        return take_lane_by_lane(wave, plan, lanes, footprint);
    *lanes = 0;
    return true;
}

unsigned mg_footprint_spans(const struct mg_footprint *footprint, struct mg_span *spans)
{
    uint64_t lowest = footprint->base + footprint->low;
    if (footprint->is_dense || footprint->low == footprint->high) {
        spans[0] = (struct mg_span){lowest, mg_footprint_end(footprint)};
        return 1;
    }
    const struct mg_layout *layout = footprint->layout;
    unsigned count = 0;
    for (; layout && count < layout->span_count; count++)
        spans[count] =
            (struct mg_span){lowest + layout->spans[count].start, lowest + layout->spans[count].end};
    for (uint64_t lanes = layout ? 0 : footprint->lanes; lanes;) {
        uint64_t address = footprint->base + footprint->offsets[mg_take_lane(&lanes)];
        if (count && address - spans[count - 1].start <= spans[count - 1].end - spans[count - 1].start)
            spans[count - 1].end = mg_max(spans[count - 1].end, address + footprint->bytes);
        else
            spans[count++] = (struct mg_span){address, address + footprint->bytes};
    }
    return count;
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
