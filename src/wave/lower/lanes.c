/* The steps of DPP, ds_swizzle and the instructions that cross lanes. */
#include "wave/code_cache.h"
#include "wave/lower/lower.h"

enum {
    DPP_ROW_LEFT = 0x100,
    DPP_ROW_RIGHT = 0x110,
    DPP_ROW_ROTATE_RIGHT = 0x120,
    DPP_WAVE_LEFT = 0x130,
    DPP_WAVE_ROTATE_LEFT = 0x134,
    DPP_WAVE_RIGHT = 0x138,
    DPP_WAVE_ROTATE_RIGHT = 0x13c,
    DPP_ROW_MIRROR = 0x140,
    DPP_HALF_MIRROR = 0x141,
    DPP_BROADCAST_15 = 0x142,
    DPP_BROADCAST_31 = 0x143,
    DPP_ROW_BROADCAST = 0x150,
    DPP_ROW_EXCHANGE = 0x160,
};

enum {
    NO_SOURCE = -1
};

static int within_quad(unsigned selectors, int lane)
{
    return (lane & ~3) + (int)(selectors >> (lane % 4 * 2) & 3);
}

static int dpp_source(unsigned control, int lane)
{
    int row = lane & ~15, column = lane & 15, count = control & 15;
    switch (control) {
    case 0 ... 0xff:
        return within_quad(control, lane);
    case DPP_ROW_LEFT + 1 ... DPP_ROW_LEFT + 15:
        return column + count < 16 ? lane + count : NO_SOURCE;
    case DPP_ROW_RIGHT + 1 ... DPP_ROW_RIGHT + 15:
        return column >= count ? lane - count : NO_SOURCE;
    case DPP_ROW_ROTATE_RIGHT + 1 ... DPP_ROW_ROTATE_RIGHT + 15:
        return row + ((column - count) & 15);
    case DPP_WAVE_LEFT:
        return lane < 63 ? lane + 1 : NO_SOURCE;
    case DPP_WAVE_ROTATE_LEFT:
        return (lane + 1) & 63;
    case DPP_WAVE_RIGHT:
        return lane > 0 ? lane - 1 : NO_SOURCE;
    case DPP_WAVE_ROTATE_RIGHT:
        return (lane - 1) & 63;
    case DPP_ROW_MIRROR:
        return lane ^ 15;
    case DPP_HALF_MIRROR:
        return lane ^ 7;
    case DPP_BROADCAST_15:
        return row > 0 ? row - 1 : NO_SOURCE;
    case DPP_BROADCAST_31:
        return lane >= 32 ? 31 : NO_SOURCE;
    case DPP_ROW_BROADCAST ... DPP_ROW_BROADCAST + 15:
        return row + count;
    case DPP_ROW_EXCHANGE ... DPP_ROW_EXCHANGE + 15:
        return lane ^ count;
    default:
        return NO_SOURCE; /* The decoder lets no other through. */
    }
}

static int dpp8_source(unsigned selectors, int lane)
{
    return (lane & ~7) + (int)(selectors >> (lane % 8 * 3) & 7);
}

/* Every mode works within 32 lanes. */
static int swizzle_source(unsigned pattern, int lane)
{
    unsigned mask = pattern & 31, own = (unsigned)lane & 31, source;
    if (pattern >= 0xe000) { /* For FFTs: the bits outside the mask, reversed. */
        unsigned reversed = 0;
        for (unsigned bit = 0; bit < 5; bit++)
            reversed |= (own >> bit & 1) << (4 - bit);
        source = reversed >> __builtin_popcount(mask) | (own & mask);
    } else if (pattern >= 0xc000) {
        unsigned distance = mg_bits(pattern, 9, 5);
        source = (own & mask) | ((pattern & 0x400 ? own - distance : own + distance) & ~mask);
    } else if (pattern >= 0x8000) {
        return within_quad(pattern, lane);
    } else {
        source = ((own & mask) | mg_bits(pattern, 9, 5)) ^ mg_bits(pattern, 14, 10);
    }
    return (lane & 32) + (int)(source & 31);
}

static struct mg_permutation *permutation_of(struct mg_lowering *lowering, int (*source_of)(unsigned, int),
                                             unsigned control)
{
    struct mg_permutation *permutation = mg_code_cache_alloc(lowering->cache, sizeof *permutation);
    for (int lane = 0; lane < MG_MAX_LANES; lane++) {
        int source = source_of(control, lane);
        permutation->source[lane] = source < 0 ? 0 : (uint32_t)source;
        permutation->has_source |= (uint64_t)(source >= 0) << lane;
    }
    return permutation;
}

/* The lanes that DPP would write go to the scalar pair `written`, after the last dword is read. */
static uint32_t permute(struct mg_lowering *lowering, const struct mg_permutation *permutation,
                        uint32_t source, unsigned dwords, uint32_t written)
{
    uint32_t result = mg_lower_temporary(lowering, dwords), ignored = mg_lower_scalar_temporary(lowering);
    for (uint32_t dword = 0; dword < dwords; dword++) {
        uint32_t offset = dword * MG_VGPR_BYTES;
        struct mg_step *step =
            mg_lower_unary(lowering, lowering->backend->permute, result + offset, source + offset, 0);
        step->data = permutation;
        step->sdst = dword + 1 == dwords && written ? written : ignored;
    }
    return result;
}

uint32_t mg_lower_dpp(struct mg_lowering *lowering, uint32_t source, unsigned dwords)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    unsigned control = instruction->dpp.control;
    if (lowering->features->has_dpp8 && !instruction->dpp.is_dpp8 && control == DPP_BROADCAST_15)
        control = DPP_ROW_BROADCAST; /* See docs/errata.md. */
    struct mg_permutation *permutation =
        permutation_of(lowering, instruction->dpp.is_dpp8 ? dpp8_source : dpp_source, control);
    permutation->fetches_inactive = instruction->dpp.fetch_inactive;
    permutation->bound_control = instruction->dpp.bound_control;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
        permutation->enabled |= (uint64_t)(instruction->dpp.row_mask >> lane / 16 &
                                           instruction->dpp.bank_mask >> lane / 4 % 4 & 1)
                                << lane;
    mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_SAVED_EXEC), mg_step_sgpr(MG_SGPR_EXEC));
    return permute(lowering, permutation, source, dwords, mg_step_sgpr(MG_SGPR_EXEC));
}

void mg_lower_swizzle(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_permutation *permutation =
        permutation_of(lowering, swizzle_source, (unsigned)instruction->memory.offset);
    uint32_t permuted = permute(lowering, permutation, mg_lower_register(&instruction->src[0]), 1, 0);
    mg_lower_move(lowering, mg_lower_register(&instruction->dst), permuted, 1);
}

struct mg_operand mg_lower_from_quad(struct mg_lowering *lowering, const struct mg_operand *operand,
                                     unsigned lane)
{
    struct mg_permutation *permutation = permutation_of(lowering, within_quad, lane * 0x55);
    permutation->fetches_inactive = true;
    return mg_lower_held_in(permute(lowering, permutation, mg_lower_vector(lowering, operand, 1), 1, 0));
}

bool mg_lower_lane_instruction(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_step step = {.run = lowering->backend->ops[instruction->op],
                           .dst = mg_lower_register(&instruction->dst),
                           .control = instruction->op_sel};
    if (instruction->op == MG_OP_v_writelane_b32)
        mg_lower_scalar_source(lowering, &step, 0, &instruction->src[0]);
    else if (instruction->src[0].kind == MG_OPERAND_VGPR)
        step.src[0] = mg_lower_register(&instruction->src[0]);
    else if (mg_lower_has_flag(lowering, MG_OP_FLAG_SCALAR_DST))
        step.src[0] = mg_lower_vector(lowering, &instruction->src[0], 1);
    else
        return false; /* The swaps write their source. */
    if (instruction->op == MG_OP_v_permlane16_var_b32 || instruction->op == MG_OP_v_permlanex16_var_b32) {
        step.src[1] = mg_lower_vector(lowering, &instruction->src[1], 1);
    } else if (instruction->src[1].kind == MG_OPERAND_VGPR || instruction->src[2].kind == MG_OPERAND_VGPR) {
        return false;
    } else if (instruction->src[2].kind == MG_OPERAND_NONE) {
        mg_lower_scalar_source(lowering, &step, 1, &instruction->src[1]);
    } else {
        step.src[1] = mg_lower_scalar(lowering, &instruction->src[1]);
        step.src[2] = mg_lower_scalar(lowering, &instruction->src[2]);
    }
    *mg_lower_emit(lowering, step.run) = step;
    return true;
}

static uint32_t move_indexed(struct mg_lowering *lowering, uint32_t to, enum mg_register_index to_index,
                             uint32_t from, enum mg_register_index from_index)
{
    return mg_lower_unary(lowering, lowering->backend->indexed_move, to, from,
                          to_index << MG_INDEX_DST_SHIFT | from_index)
        ->dst;
}

bool mg_lower_indexed_move(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum mg_op op = instruction->op;
    bool apart = op == MG_OP_v_movrelsd_2_b32 || op == MG_OP_v_swaprel_b32;
    enum mg_register_index src_field = apart                       ? MG_INDEX_M0_LOW
                                       : op == MG_OP_v_movreld_b32 ? MG_INDEX_NONE
                                                                   : MG_INDEX_M0;
    enum mg_register_index dst_field = apart                       ? MG_INDEX_M0_HIGH
                                       : op == MG_OP_v_movrels_b32 ? MG_INDEX_NONE
                                                                   : MG_INDEX_M0;
    if (src_field != MG_INDEX_NONE && instruction->src[0].kind != MG_OPERAND_VGPR)
        return false;

    uint32_t src = mg_lower_vector(lowering, &instruction->src[0], 1),
             dst = mg_lower_register(&instruction->dst);
    if (op != MG_OP_v_swaprel_b32 && !instruction->dpp.present) {
        move_indexed(lowering, dst, dst_field, src, src_field);
        return true;
    }
    /* DPP may read inactive lanes, so all are fetched. */
    uint32_t exec = mg_step_sgpr(MG_SGPR_EXEC), saved = mg_lower_scalar_temporary(lowering);
    mg_lower_move_mask(lowering, saved, exec);
    mg_lower_move_mask(lowering, exec,
                       mg_lower_scalar(lowering, &(struct mg_operand){MG_OPERAND_LITERAL, 2, 0, UINT64_MAX}));
    uint32_t value = move_indexed(lowering, mg_lower_temporary(lowering, 1), MG_INDEX_NONE, src, src_field);
    mg_lower_move_mask(lowering, exec, saved);
    if (instruction->dpp.present)
        value = mg_lower_dpp(lowering, value, 1);
    else
        move_indexed(lowering, src, src_field, dst, dst_field);
    move_indexed(lowering, dst, dst_field, value, MG_INDEX_NONE);
    return true;
}
