/* The handlers of instructions that move data between lanes, registers and scalars. */
#include "wave/handlers/families.h"

#include "wave/handlers/lane_counts.h"
#include "wave/scalar/scalar.h"
#include "wave/semantics/integer.h"

static const struct mg_step *read_lane(struct mg_wave *wave, const struct mg_step *step, unsigned lane)
{
    *mg_step_register(wave, step->dst) = mg_step_register(wave, step->src[0])[lane];
    return mg_step_next(wave, step);
}

static const struct mg_step *run_v_readfirstlane_b32(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t exec = mg_wave_exec(wave);
    return read_lane(wave, step, exec ? (unsigned)__builtin_ctzll(exec) : 0);
}

/* These two ignore EXEC. */
static const struct mg_step *run_v_readlane_b32(struct mg_wave *wave, const struct mg_step *step)
{
    return read_lane(wave, step, mg_step_source32(wave, step, 1) & (wave->lanes - 1));
}

static const struct mg_step *run_v_writelane_b32(struct mg_wave *wave, const struct mg_step *step)
{
    mg_step_register(wave, step->dst)[mg_step_source32(wave, step, 1) & (wave->lanes - 1)] =
        mg_step_source32(wave, step, 0);
    return mg_step_next(wave, step);
}

ALWAYS_INLINE void swap_registers(struct slice slice)
{
    vu32 old = *slice_of(slice, slice.step->dst);
    result_U32(slice, source_U32(slice, 0));
    write_slice(slice, slice.step->src[0], old);
}

LANEWISE(v_swap_b32, swap_registers(slice))

/* Swaps the even groups of `width` lanes of the source with the odd groups of the destination. */
ALWAYS_INLINE const struct mg_step *swap_groups(struct mg_wave *wave, const struct mg_step *step,
                                                unsigned width)
{
    uint64_t exec = mg_wave_exec(wave);
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        if (lane & width)
            continue;
        struct slice even = {wave, step, lane, slice_bits(exec, lane)};
        struct slice odd = {wave, step, lane + width, slice_bits(exec, lane + width)};
        vu32 old = *slice_of(odd, step->dst);
        result_U32(odd, source_U32(even, 0));
        write_slice(even, step->src[0], old);
    }
    return mg_step_next(wave, step);
}

static const struct mg_step *run_v_permlane16_swap_b32(struct mg_wave *wave, const struct mg_step *step)
{
    return swap_groups(wave, step, 16);
}

static const struct mg_step *run_v_permlane32_swap_b32(struct mg_wave *wave, const struct mg_step *step)
{
    return swap_groups(wave, step, 32);
}

/* A register with its inactive lanes 0, which is what other lanes read from them. */
ALWAYS_INLINE void copy_active(uint32_t *to, const uint32_t *from, uint64_t exec)
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
        *(vu32 *)(to + lane) = *(const vu32 *)(from + lane) & (vu32)mask_from_bits(slice_bits(exec, lane));
}

static void pull_from_lanes(struct mg_wave *wave, const struct mg_step *step, uint64_t readable)
{
    _Alignas(64) uint32_t data[MG_MAX_LANES];
    uint64_t exec = mg_wave_exec(wave);
    unsigned bits = mg_wave_permuted_bits(wave);
    copy_active(data, mg_step_register(wave, step->sdst), readable);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        struct slice slice = {wave, step, lane, slice_bits(exec, lane)};
        result_U32(slice, pull_slice(data, source_U32(slice, 0) + (uint32_t)step->offset, bits, lane));
    }
}

/* Each lane reads the data, in sdst, of the lane that it addresses. */
static const struct mg_step *ds_bpermute_b32(struct mg_wave *wave, const struct mg_step *step)
{
    pull_from_lanes(wave, step, mg_wave_exec(wave));
    return mg_step_next(wave, step);
}

static const struct mg_step *ds_bpermute_fi_b32(struct mg_wave *wave, const struct mg_step *step)
{
    pull_from_lanes(wave, step, UINT64_MAX);
    return mg_step_next(wave, step);
}

/* The lanes whose source exists and is active. */
static __attribute__((noinline)) uint64_t lanes_with_source(const struct mg_permutation *permutation,
                                                            uint64_t exec)
{
    uint64_t found = 0;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 source = *(const vu32 *)&permutation->source[lane];
        vu32 half = choose(source >= 32, splat((uint32_t)(exec >> 32)), splat((uint32_t)exec));
        found |= (uint64_t)mask_bits((v_lshrrev_b32(source, half) & 1) != 0) << lane;
    }
    return found & permutation->has_source;
}

static const struct mg_step *permute(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_permutation *permutation = step->data;
    uint64_t exec = mg_wave_exec(wave);
    uint64_t found = exec == mg_wave_all_lanes(wave) || permutation->fetches_inactive
                         ? permutation->has_source
                         : lanes_with_source(permutation, exec);
    uint32_t *to = mg_step_register(wave, step->dst);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        vu32 value =
            select_lanes(mg_step_register(wave, step->src[0]), *(const vu32 *)&permutation->source[lane]);
        *(vu32 *)(to + lane) = value & (vu32)mask_from_bits(slice_bits(found, lane));
    }
    mg_step_write_mask(wave, step->sdst,
                       exec & permutation->enabled & (permutation->bound_control ? exec : found));
    return mg_step_next(wave, step);
}

/* control has the halves' op_sel. */
ALWAYS_INLINE void swap_halves(struct slice slice)
{
    unsigned source_shift = slice.step->control & 1 ? 16 : 0, result_shift = slice.step->control & 8 ? 16 : 0;
    vu32 difference =
        (source_U32(slice, 0) >> source_shift ^ *slice_of(slice, slice.step->dst) >> result_shift) & 0xffff;
    result_U32(slice, *slice_of(slice, slice.step->dst) ^ difference << result_shift);
    write_slice(slice, slice.step->src[0], source_U32(slice, 0) ^ difference << source_shift);
}

LANEWISE(v_swap_b16, swap_halves(slice))

/* Each lane reads the lane, in its own row of 16 or in the other of its pair, that four bits of the scalars
 * S1 and S2 name, or `by_vector` its own S1. Bit 0 of control lets it read an inactive one; failing that, bit
 * 1 gives it 0. */
static __attribute__((noinline)) void permute_rows(struct mg_wave *wave, const struct mg_step *step,
                                                   unsigned other_row, bool by_vector)
{
    uint32_t selectors[2] = {*mg_step_register(wave, step->src[1]), *mg_step_register(wave, step->src[2])};
    uint64_t exec = mg_wave_exec(wave), readable = step->control & 1 ? UINT64_MAX : exec;
    _Alignas(64) uint32_t data[MG_MAX_LANES];
    copy_active(data, mg_step_register(wave, step->src[0]), readable);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        vu32 own = lane_numbers() + lane;
        vu32 column = choose((own & 8) != 0, splat(selectors[1]), splat(selectors[0])) >> (own & 7) * 4 & 15;
        if (by_vector)
            column = *(const vu32 *)(mg_step_register(wave, step->src[1]) + lane) & 15;
        vu32 source = ((own & ~15U) ^ other_row) | column;
        vi32 found = (splat((uint32_t)(readable >> (lane & 32))) >> (source & 31) & 1) != 0;
        uint32_t written = slice_bits(exec, lane) & (step->control & 2 ? ALL_LANES : mask_bits(found));
        result_U32((struct slice){wave, step, lane, written}, select_lanes(data, source));
    }
}

static const struct mg_step *run_v_permlane16_b32(struct mg_wave *wave, const struct mg_step *step)
{
    permute_rows(wave, step, 0, false);
    return mg_step_next(wave, step);
}

static const struct mg_step *run_v_permlanex16_b32(struct mg_wave *wave, const struct mg_step *step)
{
    permute_rows(wave, step, 16, false);
    return mg_step_next(wave, step);
}

static const struct mg_step *run_v_permlane16_var_b32(struct mg_wave *wave, const struct mg_step *step)
{
    permute_rows(wave, step, 0, true);
    return mg_step_next(wave, step);
}

static const struct mg_step *run_v_permlanex16_var_b32(struct mg_wave *wave, const struct mg_step *step)
{
    permute_rows(wave, step, 16, true);
    return mg_step_next(wave, step);
}

enum group_move {
    BROADCAST,
    UP,
    DOWN,
    XOR,
};

/* As HIP's __shfl and its kin, with the operand S1 in groups of S2 lanes. Inactive lanes can be read. */
static __attribute__((noinline)) void permute_groups(struct mg_wave *wave, const struct mg_step *step,
                                                     enum group_move move)
{
    uint32_t operand = *mg_step_register(wave, step->src[1]);
    uint32_t last = (*mg_step_register(wave, step->src[2]) - 1) & 31, distance = mg_min(operand, 32);
    _Alignas(64) uint32_t data[MG_MAX_LANES];
    copy_active(data, mg_step_register(wave, step->src[0]), UINT64_MAX);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        vu32 own = lane_numbers() + lane, first = own & ~last;
        const vu32 sources[] = {
            [BROADCAST] = first | (operand & last),
            [UP] = choose(own >= first + distance, own - distance, own),
            [DOWN] = own + distance,
            [XOR] = own ^ distance,
        };
        result_U32((struct slice){wave, step, lane, slice_bits(mg_wave_exec(wave), lane)},
                   select_lanes(data, choose(sources[move] > (own | last), own, sources[move])));
    }
}

#define GROUP_HANDLER(name, move)                                                             \
    static const struct mg_step *run_##name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                         \
        permute_groups(wave, step, move);                                                     \
        return mg_step_next(wave, step);                                                      \
    }

GROUP_HANDLER(v_permlane_bcast_b32, BROADCAST)
GROUP_HANDLER(v_permlane_up_b32, UP)
GROUP_HANDLER(v_permlane_down_b32, DOWN)
GROUP_HANDLER(v_permlane_xor_b32, XOR)

/* The address for ds_bpermute_b32 of lane S0 in a lane's own group of S1. */
ALWAYS_INLINE void address_in_group(struct slice slice)
{
    vu32 last = source_U32(slice, 1) - 1;
    result_U32(slice, ((source_U32(slice, 0) & 63 & last) + ((lane_numbers() + slice.lane) & ~last)) << 2);
}

LANEWISE(v_permlane_idx_gen_b32, address_in_group(slice))

/* Swaps the halves of a wave of 64, and does nothing in a wave of 32. */
static const struct mg_step *run_v_permlane64_b32(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t exec = mg_wave_exec(wave);
    for (unsigned lane = 0; lane + 32 < wave->lanes; lane += LANES) {
        struct slice lower = {wave, step, lane, slice_bits(exec, lane)};
        struct slice upper = {wave, step, lane + 32, slice_bits(exec, lane + 32)};
        vu32 from_lower = source_U32(lower, 0);
        result_U32(lower, source_U32(upper, 0));
        result_U32(upper, from_lower);
    }
    return mg_step_next(wave, step);
}

static uint32_t indexed_register(const struct mg_wave *wave, uint32_t named, enum mg_register_index index,
                                 unsigned when_outside)
{
    uint32_t m0 = wave->sgpr[MG_SGPR_M0];
    if (index == MG_INDEX_NONE)
        return named;
    uint64_t number = (named - mg_step_vgpr(0)) / MG_VGPR_BYTES;
    number += index == MG_INDEX_M0 ? m0 : mg_bits(index == MG_INDEX_M0_LOW ? m0 : m0 >> 16, 9, 0);
    return mg_step_vgpr(number < (wave->features->has_vgpr_msbs ? MG_VGPR_COUNT : MG_VGPR_FIRST_ACC)
                            ? (unsigned)number
                            : when_outside);
}

/* Past the last register, a source reads the first and a result is lost. */
static const struct mg_step *indexed_move(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t from = indexed_register(wave, step->src[0], step->control & 0xff, 0);
    uint32_t to = indexed_register(wave, step->dst, step->control >> MG_INDEX_DST_SHIFT, MG_VGPR_COUNT);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        struct slice slice = {wave, step, lane, slice_bits(mg_wave_exec(wave), lane)};
        write_slice(slice, to, *slice_of(slice, from));
    }
    return mg_step_next(wave, step);
}

/* In whole vectors, because the loads that follow cannot be served by narrower stores. */
static void copy_register(uint32_t *to, const uint32_t *from, unsigned lanes)
{
    for (unsigned first = 0; first < lanes; first += 32)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < 32; lane += LANES)
            *(volatile vu32 *)(to + first + lane) = *(const vu32_unaligned *)(from + first + lane);
}

#define OP DEFINE_HANDLER
#include "isa/table/lane.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_lanes)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/lane.def"
    backend->ops[MG_OP_ds_bpermute_b32] = ds_bpermute_b32;
    backend->ops[MG_OP_ds_bpermute_fi_b32] = ds_bpermute_fi_b32;
    backend->copy_register = copy_register;
    backend->permute = permute;
    backend->indexed_move = indexed_move;
}
