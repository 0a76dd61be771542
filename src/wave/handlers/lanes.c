/* The handlers of instructions that move data between lanes, registers and scalars. */
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"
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

/* D = S1 + the bits of S0, a mask of the 32 lanes from `first`, that stand for lanes below this one */
ALWAYS_INLINE void count_lower_lanes(struct slice slice, unsigned first)
{
    vu32 lower = slice.lane < first         ? splat(0)
                 : slice.lane >= first + 32 ? splat(UINT32_MAX)
                                            : v_bfm_b32(lane_numbers() + slice.lane, splat(0));
    result_U32(slice, v_bcnt_u32_b32(source_U32(slice, 0) & lower, source_U32(slice, 1)));
}

LANEWISE(v_mbcnt_lo_u32_b32, count_lower_lanes(slice, 0))
LANEWISE(v_mbcnt_hi_u32_b32, count_lower_lanes(slice, 32))

/* A register with its inactive lanes 0, which is what other lanes read from them. */
ALWAYS_INLINE void copy_active(uint32_t *to, const uint32_t *from, uint64_t exec)
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
        *(vu32 *)(to + lane) = *(const vu32 *)(from + lane) & (vu32)mask_from_bits(slice_bits(exec, lane));
}

static void pull_from_lanes(struct mg_wave *wave, const struct mg_step *step)
{
    _Alignas(64) uint32_t data[MG_MAX_LANES];
    uint64_t exec = mg_wave_exec(wave);
    copy_active(data, mg_step_register(wave, step->sdst), exec);
    for (unsigned lane = 0; lane < wave->lanes; lane += LANES) {
        struct slice slice = {wave, step, lane, slice_bits(exec, lane)};
        result_U32(slice, select_lanes(data, (source_U32(slice, 0) + (uint32_t)step->offset) / 4 &
                                                 (wave->lanes - 1)));
    }
}

/* Each lane reads the data, in sdst, of the lane that it addresses. */
static const struct mg_step *ds_bpermute_b32(struct mg_wave *wave, const struct mg_step *step)
{
    pull_from_lanes(wave, step);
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
    uint64_t found =
        exec == mg_wave_all_lanes(wave) ? permutation->has_source : lanes_with_source(permutation, exec);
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

#define OP DEFINE_HANDLER
#include "isa/table/lane.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_lanes)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/lane.def"
    backend->ops[MG_OP_ds_bpermute_b32] = ds_bpermute_b32;
    backend->permute = permute;
}
