/* The handlers that steer a wave or reach its special state. Those that do not go on to the next step
 * are the last of their block; `constant[1]` is then the address of the following instruction. */
#include "base/clock.h"
#include "base/macros.h"
#include "wave/debugging.h"
#include "wave/scalar/scalar.h"
#include "wave/scalar/stop.h"
#include "wave/semantics/branch.h"
#include "wave/soft_float.h"

const struct mg_step *mg_step_jump(struct mg_wave *wave MG_UNUSED, const struct mg_step *step)
{
    return step;
}

static const struct mg_step *go_to(struct mg_wave *wave, uint64_t pc)
{
    wave->pc = pc & ~UINT64_C(3);
    return NULL;
}

const struct mg_step *mg_step_stop(struct mg_wave *wave, const struct mg_step *step)
{
    return mg_stop_wave(wave, step);
}

const struct mg_step *mg_step_set_rounding(struct mg_wave *wave, const struct mg_step *step)
{
    mg_soft_set_rounding(step->control);
    return mg_step_next(wave, step);
}

/* Calls */

static const struct mg_step *s_setpc_b64(struct mg_wave *wave, const struct mg_step *step)
{
    return go_to(wave, mg_step_source64(wave, step, 0));
}

static const struct mg_step *s_swappc_b64(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t target = mg_step_source64(wave, step, 0);
    mg_step_write64(wave, step->dst, step->constant[1]);
    return go_to(wave, target);
}

static const struct mg_step *s_add_pc_i64(struct mg_wave *wave, const struct mg_step *step)
{
    return go_to(wave, step->constant[1] + mg_step_source64(wave, step, 0));
}

/* The fork stack is in the lowest SGPRs, four to an entry, and its depth is in MODE. */
enum {
    FORK_DEPTH_SHIFT = 29
};

/* Runs the side with fewer lanes first. src[1] holds the target. */
static const struct mg_step *s_cbranch_fork(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t taken = mg_step_source64(wave, step, 0) & mg_wave_exec(wave), rest = mg_wave_exec(wave) & ~taken;
    uint64_t target = mg_step_read64(wave, step->src[1]), following = step->constant[1];
    if (!rest || !taken)
        return go_to(wave, rest ? following : target);
    bool rest_first = __builtin_popcountll(rest) < __builtin_popcountll(taken);
    unsigned entry = (wave->mode >> FORK_DEPTH_SHIFT) * 4;
    mg_wave_set_sgpr_pair(wave, entry, rest_first ? taken : rest);
    mg_wave_set_sgpr_pair(wave, entry + 2, rest_first ? target : following);
    mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, rest_first ? rest : taken);
    wave->mode += 1U << FORK_DEPTH_SHIFT;
    return go_to(wave, rest_first ? following : target);
}

static const struct mg_step *s_cbranch_join(struct mg_wave *wave, const struct mg_step *step)
{
    if (wave->mode >> FORK_DEPTH_SHIFT == mg_step_source32(wave, step, 0))
        return go_to(wave, step->constant[1]);
    wave->mode -= 1U << FORK_DEPTH_SHIFT;
    unsigned entry = (wave->mode >> FORK_DEPTH_SHIFT) * 4;
    mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, mg_wave_sgpr_pair(wave, entry));
    return go_to(wave, mg_wave_sgpr_pair(wave, entry + 2));
}

static const struct mg_step *s_icache_inv(struct mg_wave *wave, const struct mg_step *step)
{
    wave->invalidates_code = true;
    wave->stop = MG_STOP_BUDGET;
    return go_to(wave, step->constant[1]);
}

/* Only the workgroup's barrier gets here. A wave that signals it without asking counts as coming later. */
static const struct mg_step *s_barrier_signal_isfirst(struct mg_wave *wave, const struct mg_step *step)
{
    wave->scc = !wave->barriers->is_signalled;
    wave->barriers->is_signalled = true;
    return mg_step_next(wave, step);
}

/* Hardware registers. control is the instruction's simm16. */

enum {
    HW_MODE = 1,
    HW_STATUS = 2,
    HW_TRAP_STATUS = 3,
    HW_ID = 4,
    HW_LDS_ALLOC = 6,
    HW_SH_MEM_BASES = 15,
    HW_XCC_ID = 20,

    HW_GFX11_SCRATCH_LOW = 20,
    HW_GFX11_SCRATCH_HIGH = 21,
    HW_GFX11_ID1 = 23,
    HW_GFX11_SHADER_CYCLES = 29,

    HW_GFX12_STATE_PRIV = 4,
    HW_GFX12_EXCP_FLAG_USER = 18,
    HW_GFX12_IB_STS2 = 28,
    HW_GFX12_SHADER_CYCLES_HIGH = 30,
};

static uint64_t shader_cycles(const struct mg_wave *wave)
{
    uint64_t now = mg_clock_ns();
    return now / 1000 * wave->shader_clock_mhz + now % 1000 * wave->shader_clock_mhz / 1000;
}

/* Those that GFX11 numbers in its own way. */
static uint32_t gfx11_register(const struct mg_wave *wave, unsigned id)
{
    switch (id) {
    case HW_GFX11_SCRATCH_LOW:
        return (uint32_t)wave->scratch;
    case HW_GFX11_SCRATCH_HIGH:
        return (uint32_t)(wave->scratch >> 32);
    case HW_GFX11_ID1:
        return wave->hw_id;
    case HW_GFX11_SHADER_CYCLES:
        return mg_bits(shader_cycles(wave), 19, 0);
    default:
        return 0;
    }
}

static uint32_t status_without_scc(const struct mg_wave *wave)
{
    enum {
        STATUS_EXECZ = 1 << 9,
        STATUS_VCCZ = 1 << 10,
        STATUS_VALID = 1 << 16
    };
    return (s_cbranch_execz(wave) ? STATUS_EXECZ : 0) | (s_cbranch_vccz(wave) ? STATUS_VCCZ : 0) |
           STATUS_VALID;
}

/* The cluster's number, which only tells whether there is one, and the workgroup's flat index in it. */
static uint32_t cluster_state(const struct mg_wave *wave)
{
    uint32_t place = wave->sgpr[MG_SGPR_TTMP + 6], index = 0;
    for (unsigned axis = 3; axis--;)
        index = index * ((place >> (12 + 4 * axis) & 15) + 1) + (place >> 4 * axis & 15);
    return 1 << 6 | index << 21;
}

static uint32_t hidden_mode(const struct mg_wave *wave)
{
    return MG_MODE_OF_DEBUGGER | (wave->features->has_clusters ? MG_MODE_IN_CLUSTER : 0);
}

static uint32_t gfx12_register(const struct mg_wave *wave, unsigned id)
{
    enum {
        STATE_PRIV_SCC_SHIFT = 9
    };
    switch (id) {
    case HW_STATUS:
        return status_without_scc(wave);
    case HW_GFX12_STATE_PRIV:
        return (uint32_t)wave->scc << STATE_PRIV_SCC_SHIFT;
    case HW_GFX12_EXCP_FLAG_USER:
        return wave->trap_status;
    case HW_GFX12_IB_STS2:
        return wave->features->has_clusters && wave->mode & MG_MODE_IN_CLUSTER ? cluster_state(wave) : 0;
    case HW_GFX11_SHADER_CYCLES:
        return (uint32_t)shader_cycles(wave);
    case HW_GFX12_SHADER_CYCLES_HIGH:
        return (uint32_t)(shader_cycles(wave) >> 32);
    default:
        return gfx11_register(wave, id);
    }
}

static uint32_t hardware_register(const struct mg_wave *wave, unsigned id)
{
    if (wave->features->encoding == MG_ENCODING_GFX12 && id != HW_MODE && id != HW_LDS_ALLOC)
        return gfx12_register(wave, id);
    if (wave->features->encoding == MG_ENCODING_GFX11 && (id == HW_ID || id >= HW_GFX11_SCRATCH_LOW))
        return gfx11_register(wave, id);
    switch (id) {
    case HW_MODE:
        return wave->mode & ~hidden_mode(wave);
    case HW_STATUS:
        return wave->scc | status_without_scc(wave);
    case HW_TRAP_STATUS:
        return wave->trap_status;
    case HW_ID:
        return wave->hw_id;
    case HW_LDS_ALLOC:
        return (wave->lds_size + 255) / 256 << 12;
    case HW_SH_MEM_BASES:
        return (wave->shared_aperture & 0xffff0000) | wave->private_aperture >> 16;
    case HW_XCC_ID:
        return wave->xcc_id;
    default:
        return 0; /* Counters of what is in flight, and places in physical register files. */
    }
}

static const struct mg_step *s_getreg_b32(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t value = hardware_register(wave, mg_bits(step->control, 5, 0));
    *mg_step_register(wave, step->dst) =
        mg_bits(value >> mg_bits(step->control, 10, 6), mg_bits(step->control, 15, 11), 0);
    return mg_step_next(wave, step);
}

/* The other registers are read-only outside the trap handler. */
static const struct mg_step *s_setreg_b32(struct mg_wave *wave, const struct mg_step *step)
{
    unsigned id = mg_bits(step->control, 5, 0), shift = mg_bits(step->control, 10, 6);
    uint32_t field = (uint32_t)mg_bits(UINT32_MAX, mg_bits(step->control, 15, 11), 0) << shift;
    unsigned exceptions =
        wave->features->encoding == MG_ENCODING_GFX12 ? HW_GFX12_EXCP_FLAG_USER : HW_TRAP_STATUS;
    field &= id == HW_MODE ? ~hidden_mode(wave) : UINT32_MAX;
    uint32_t *target = id == HW_MODE ? &wave->mode : id == exceptions ? &wave->trap_status : NULL;
    if (target)
        *target = (*target & ~field) | (mg_step_source32(wave, step, 0) << shift & field);
    return go_to(wave, step->constant[1]);
}

static void set_vgpr_msbs(struct mg_wave *wave, uint8_t msbs)
{
    wave->mode = (wave->mode & ~(0xffU << MG_MODE_VGPR_MSBS_SHIFT)) | (uint32_t)msbs
                                                                          << MG_MODE_VGPR_MSBS_SHIFT;
}

/* Its operand has the destination's bits last, and MODE has them first. */
static const struct mg_step *s_set_vgpr_msb(struct mg_wave *wave, const struct mg_step *step)
{
    set_vgpr_msbs(wave, (uint8_t)(step->control << 2 | mg_bits(step->control, 7, 6)));
    return go_to(wave, step->constant[1]);
}

/* See docs/gfx1250.md. */
const struct mg_step *mg_step_set_register_and_msbs(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_step *next = s_setreg_b32(wave, step);
    if (mg_bits(step->control, 5, 0) == HW_MODE)
        set_vgpr_msbs(wave, (uint8_t)(mg_step_source32(wave, step, 0) >> MG_MODE_VGPR_MSBS_SHIFT));
    return next;
}

static const struct mg_step *set_mode_field(struct mg_wave *wave, const struct mg_step *step, unsigned shift)
{
    wave->mode = (wave->mode & ~(15U << shift)) | (step->control & 15) << shift;
    return go_to(wave, step->constant[1]);
}

static const struct mg_step *s_round_mode(struct mg_wave *wave, const struct mg_step *step)
{
    return set_mode_field(wave, step, MG_MODE_ROUND_F32_SHIFT);
}

static const struct mg_step *s_denorm_mode(struct mg_wave *wave, const struct mg_step *step)
{
    return set_mode_field(wave, step, MG_MODE_DENORM_F32_SHIFT);
}

/* src[1] holds the number of the bit. */
static const struct mg_step *s_setvskip(struct mg_wave *wave, const struct mg_step *step)
{
    bool skips = mg_step_source32(wave, step, 0) >> (*mg_step_register(wave, step->src[1]) & 31) & 1;
    wave->mode = (wave->mode & ~MG_MODE_VSKIP) | (skips ? MG_MODE_VSKIP : 0);
    return go_to(wave, step->constant[1]);
}

/* Bits 63:32 of the flat addresses of a wave's scratch. The top six say that it is scratch, and bits 56:52
 * are for the lane. */
static uint32_t global_scratch_high(const struct mg_wave *wave)
{
    return 0x10000000 | (uint32_t)mg_bits(wave->scratch, 27, 8);
}

/* Another lane's scratch keeps its address, at which nothing is mapped. */
const struct mg_step *mg_step_find_own_scratch(struct mg_wave *wave, const struct mg_step *step)
{
    const uint32_t *from = mg_step_register(wave, step->src[0]);
    uint32_t *to = mg_step_register(wave, step->dst), base = global_scratch_high(wave);
    for (uint32_t lane = 0; lane < 32; lane++) {
        uint32_t high = from[MG_MAX_LANES + lane];
        to[lane] = from[lane];
        to[MG_MAX_LANES + lane] = high == base + (lane << 20) ? wave->private_aperture : high;
    }
    return mg_step_next(wave, step);
}

static uint64_t special_source(const struct mg_wave *wave, unsigned code)
{
    switch (code) {
    case MG_SPECIAL_FLAT_SCRATCH_BASE_LO:
        return (uint64_t)global_scratch_high(wave) << 32;
    case MG_SPECIAL_FLAT_SCRATCH_BASE_HI:
        return global_scratch_high(wave);
    case MG_SPECIAL_SHARED_BASE:
        return (uint64_t)wave->shared_aperture << 32;
    case MG_SPECIAL_SHARED_LIMIT:
        return (uint64_t)wave->shared_aperture << 32 | UINT32_MAX;
    case MG_SPECIAL_PRIVATE_BASE:
        return (uint64_t)wave->private_aperture << 32;
    case MG_SPECIAL_PRIVATE_LIMIT:
        return (uint64_t)wave->private_aperture << 32 | UINT32_MAX;
    case MG_SPECIAL_VCCZ:
        return s_cbranch_vccz(wave);
    case MG_SPECIAL_EXECZ:
        return s_cbranch_execz(wave);
    case MG_SPECIAL_SCC:
        return wave->scc;
    default:
        return 0;
    }
}

const struct mg_step *mg_step_read_special(struct mg_wave *wave, const struct mg_step *step)
{
    mg_step_write64(wave, step->dst, special_source(wave, step->control));
    return mg_step_next(wave, step);
}

static const struct mg_step *s_memrealtime(struct mg_wave *wave, const struct mg_step *step)
{
    mg_step_write64(wave, step->dst, mg_clock_gpu_ticks());
    return mg_step_next(wave, step);
}

static const struct mg_step *s_memtime(struct mg_wave *wave, const struct mg_step *step)
{
    mg_step_write64(wave, step->dst, shader_cycles(wave));
    return mg_step_next(wave, step);
}

/* Only the question for the time gets here. control is the dwords of the answer. */
static const struct mg_step *s_sendmsg_rtn(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t ticks = mg_clock_gpu_ticks();
    __builtin_memcpy(mg_step_register(wave, step->dst), &ticks, step->control == 2 ? 8 : 4);
    return mg_step_next(wave, step);
}

/* Indexed registers */

/* That many registers further on, or UINT32_MAX if that is outside the file. control is the operand's dwords.
 */
static uint32_t relative_register(const struct mg_step *step, uint32_t named, uint64_t distance)
{
    uint64_t moved = named + distance * 4 - mg_step_sgpr(0);
    return moved + step->control * 4 <= MG_SGPR_COUNT * 4 ? mg_step_sgpr((unsigned)moved / 4) : UINT32_MAX;
}

static const struct mg_step *s_movrels(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t source = relative_register(step, step->src[0], wave->sgpr[MG_SGPR_M0]);
    __builtin_memmove(mg_step_register(wave, step->dst),
                      mg_step_register(wave, source == UINT32_MAX ? mg_step_sgpr(0) : source),
                      step->control * 4);
    return mg_step_next(wave, step);
}

static const struct mg_step *s_movreld(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t target = relative_register(step, step->dst, wave->sgpr[MG_SGPR_M0]);
    uint64_t value = mg_step_source64(wave, step, 0);
    if (target != UINT32_MAX)
        __builtin_memcpy(mg_step_register(wave, target), &value, step->control == 2 ? 8 : 4);
    return mg_step_next(wave, step);
}

static const struct mg_step *s_movrelsd_2_b32(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t source = relative_register(step, step->src[0], mg_bits(wave->sgpr[MG_SGPR_M0], 9, 0));
    uint32_t target = relative_register(step, step->dst, mg_bits(wave->sgpr[MG_SGPR_M0], 25, 16));
    if (target != UINT32_MAX)
        *mg_step_register(wave, target) =
            *mg_step_register(wave, source == UINT32_MAX ? mg_step_sgpr(0) : source);
    return mg_step_next(wave, step);
}

/* M0[7:0] is the index, and M0[15:12] says which operands of vector instructions it moves. */
static const struct mg_step *s_set_gpr_idx_idx(struct mg_wave *wave, const struct mg_step *step)
{
    wave->sgpr[MG_SGPR_M0] = (wave->sgpr[MG_SGPR_M0] & ~0xffU) | (mg_step_source32(wave, step, 0) & 0xff);
    return go_to(wave, step->constant[1]);
}

static const struct mg_step *s_set_gpr_idx_mode(struct mg_wave *wave, const struct mg_step *step)
{
    wave->sgpr[MG_SGPR_M0] = (wave->sgpr[MG_SGPR_M0] & ~0xf000U) | (step->control & 15) << 12;
    return go_to(wave, step->constant[1]);
}

static const struct mg_step *s_set_gpr_idx_on(struct mg_wave *wave, const struct mg_step *step)
{
    wave->mode |= MG_MODE_GPR_INDEX;
    s_set_gpr_idx_idx(wave, step);
    return s_set_gpr_idx_mode(wave, step);
}

static const struct mg_step *s_set_gpr_idx_off(struct mg_wave *wave, const struct mg_step *step)
{
    wave->mode &= ~MG_MODE_GPR_INDEX;
    return go_to(wave, step->constant[1]);
}

/* The step after a branch is the jump to the following instruction. */
#define BRANCH(name, operation)                                                               \
    static const struct mg_step *run_##name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                         \
        return operation(wave) ? step : step + 1;                                             \
    }
#define CONTROL(name, operation)
#define TRANSFER(name, operation)
#define STOP(name, operation)
#define PROGRAM_COUNTER(name, operation)
#define NOTHING(name, operation)
#define MISSING(name, operation)
#define OP(name, shape, operation, ...) shape(name, operation)
#include "isa/table/control.def"
#undef BRANCH
#undef CONTROL
#undef TRANSFER

void mg_wave_bind_control(struct mg_backend *backend)
{
#define BRANCH(name, operation) backend->ops[MG_OP_##name] = run_##name;
#define CONTROL(name, operation) backend->ops[MG_OP_##name] = operation;
#define TRANSFER CONTROL
#include "isa/table/control.def"
    backend->ops[MG_OP_s_memtime] = s_memtime;
    backend->ops[MG_OP_s_memrealtime] = s_memrealtime;
}
