/* The steps of vector arithmetic: sources through their modifiers, the operation, and its result. */
#include <stdatomic.h>

#include "base/log.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"
#include "wave/soft_float.h"

/* MG_FLOAT_FORMATS for types that MODE says nothing about. */
static enum mg_float_format float_format(enum mg_type type)
{
    switch (mg_isa_type_info(type)->element) {
    case MG_TYPE_F16:
        return MG_FLOAT_HALF;
    case MG_TYPE_F32:
        return MG_FLOAT_SINGLE;
    case MG_TYPE_F64:
        return MG_FLOAT_DOUBLE;
    default:
        return MG_FLOAT_FORMATS;
    }
}

static bool keeps_denormals(const struct mg_lowering *lowering, enum mg_float_format format, unsigned side)
{
    return mg_wave_kept_denormals(lowering->mode, format == MG_FLOAT_SINGLE) & side;
}

static bool is_ieee(const struct mg_lowering *lowering)
{
    return lowering->mode & MG_MODE_IEEE || !lowering->features->has_ieee_mode;
}

static uint32_t into_temporary(struct mg_lowering *lowering, mg_handler *handler, uint32_t source,
                               uint32_t control, unsigned dwords)
{
    return mg_lower_unary(lowering, handler, mg_lower_temporary(lowering, dwords), source, control)->dst;
}

static bool is_flushing_dot(const struct mg_instruction *instruction)
{
    return mg_isa_features(instruction->target)->dots_flush_halves &&
           (instruction->op == MG_OP_v_dot2_f32_f16 || instruction->op == MG_OP_v_dot2c_f32_f16);
}

/* What MODE does to a float source. Outside IEEE mode, a signaling NaN acts as a quiet one. */
static uint32_t adjust_source(struct mg_lowering *lowering, uint32_t source, enum mg_type type)
{
    enum mg_float_format format = float_format(type);
    if (format == MG_FLOAT_FORMATS || mg_lower_has_flag(lowering, MG_OP_FLAG_RAW_SOURCES))
        return source;
    bool keeps = keeps_denormals(lowering, format, MG_KEEPS_DENORMAL_SOURCES) &&
                 !(type == MG_TYPE_PK_F16 && is_flushing_dot(&lowering->instruction));
    uint32_t control = (keeps ? 0 : MG_ADJUST_FLUSH) | (is_ieee(lowering) ? 0 : MG_ADJUST_QUIET);
    return control ? into_temporary(lowering, lowering->backend->adjust[format], source, control, 2) : source;
}

static uint32_t field_control(enum mg_sdwa_select select)
{
    return select >= MG_SDWA_WORD_0 ? MG_FIELD_IS_WORD | (select - MG_SDWA_WORD_0) * 16U : select * 8U;
}

static struct mg_operand extracted(struct mg_lowering *lowering, const struct mg_operand *operand,
                                   uint32_t control)
{
    return mg_lower_held_in(into_temporary(lowering, lowering->backend->extract,
                                           mg_lower_vector(lowering, operand, 1), control, 1));
}

/* The bits of source n that the instruction selects: a byte or a half. */
static struct mg_operand selected_source(struct mg_lowering *lowering, unsigned n, enum mg_type type)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_operand *operand = &instruction->src[n];
    if (instruction->sdwa.present && n < 2 && instruction->sdwa.src_select[n] < MG_SDWA_DWORD) {
        uint32_t sign = instruction->sdwa.sign_extend >> n & 1 ? MG_FIELD_SIGNED : 0;
        return extracted(lowering, operand, field_control(instruction->sdwa.src_select[n]) | sign);
    }
    if (instruction->op_sel >> n & 1 && mg_isa_type_info(type)->bits == 16)
        return extracted(lowering, operand, field_control(MG_SDWA_WORD_1));
    return *operand;
}

static uint32_t packed_source(struct mg_lowering *lowering, unsigned n, enum mg_type type, unsigned neg_hi)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    uint32_t halves = (instruction->op_sel >> n & 1) | (instruction->op_sel_hi >> n & 1) << 1;
    uint32_t flip = mg_isa_is_float(type) ? (instruction->neg >> n & 1U) << 15 | (neg_hi >> n & 1U) << 31 : 0;
    if (halves == 2)
        return mg_lower_dword(lowering, &instruction->src[n], 0, UINT32_MAX, flip);
    uint32_t source = mg_lower_vector(lowering, &instruction->src[n], 1);
    struct mg_step *step = mg_lower_unary(lowering, lowering->backend->pick_halves,
                                          mg_lower_temporary(lowering, 1), source, halves);
    step->flip = flip;
    return step->dst;
}

static void permute_source(struct mg_lowering *lowering, unsigned n, unsigned dwords)
{
    static atomic_flag explained;
    struct mg_operand *source = &lowering->instruction.src[n];
    if (n == 1 && !atomic_flag_test_and_set(&explained))
        mg_log(
            "a kernel has %s with DPP, which permutes the second source on a GPU, and so here. LLVM up to 22 "
            "expects the first, so code from it may give wrong results: compile with "
            "-mllvm -amdgpu-dpp-combine=false",
            lowering->info->name);
    *source = mg_lower_held_in(mg_lower_dpp(lowering, mg_lower_vector(lowering, source, dwords), dwords));
}

static uint32_t modified_source(struct mg_lowering *lowering, unsigned n, enum mg_type type)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_type_info *info = mg_isa_type_info(type);
    if (mg_isa_is_permuted(instruction, n))
        permute_source(lowering, n, mg_isa_type_dwords(type));
    if (info->count == 2 && info->bits == 32) {
        if (instruction->format == MG_FORMAT_VOP3P)
            return packed_source(lowering, n, type, instruction->neg_hi);
        /* Its abs bits negate the high halves. */
        if (instruction->op == MG_OP_v_dot2c_f32_bf16 && lowering->features->dot2c_abs_negates)
            return packed_source(lowering, n, type, instruction->abs);
    }

    struct mg_operand operand = selected_source(lowering, n, type);
    uint32_t sign = info->bits == 16 ? 0x8000 : info->count == 2 ? 0x80008000 : 0x80000000;
    if (!mg_isa_is_float(type) && !mg_lower_has_flag(lowering, MG_OP_FLAG_MOVES_FLOATS))
        sign = 0;
    uint32_t keep = instruction->abs >> n & 1 ? ~sign : UINT32_MAX,
             flip = instruction->neg >> n & 1 ? sign : 0;
    if (info->bits <= 32)
        return mg_lower_dword(lowering, &operand, 0, keep, flip);
    if (keep == UINT32_MAX && !flip)
        return mg_lower_vector(lowering, &operand, mg_isa_type_dwords(type));

    uint32_t from = mg_lower_vector(lowering, &operand, 2), to = mg_lower_temporary(lowering, 2);
    mg_lower_unary(lowering, lowering->backend->modify, to, from, 0)->keep = UINT32_MAX;
    struct mg_step *high =
        mg_lower_unary(lowering, lowering->backend->modify, to + MG_VGPR_BYTES, from + MG_VGPR_BYTES, 0);
    high->keep = keep;
    high->flip = flip;
    return to;
}

uint32_t mg_lower_source(struct mg_lowering *lowering, unsigned n, enum mg_type type)
{
    if (type == MG_TYPE_MASK)
        return mg_lower_scalar(lowering, &lowering->instruction.src[n]);
    return adjust_source(lowering, modified_source(lowering, n, type), type);
}

/* op_sel_hi says that the source is a half, and then op_sel says which. */
static uint32_t mixed_source(struct mg_lowering *lowering, unsigned n)
{
    if (!(lowering->instruction.op_sel_hi >> n & 1))
        return mg_lower_source(lowering, n, MG_TYPE_F32);
    enum mg_type type = mg_isa_mixed_half(lowering->info);
    enum mg_op widen = type == MG_TYPE_F16 ? MG_OP_v_cvt_f32_f16 : MG_OP_v_cvt_f32_bf16;
    return into_temporary(lowering, lowering->backend->ops[widen], mg_lower_source(lowering, n, type), 0, 1);
}

static void emit_rounded(struct mg_lowering *lowering, const struct mg_step *step, enum mg_rounding rounding)
{
    if (rounding != MG_ROUND_NEAREST_EVEN)
        mg_lower_emit(lowering, mg_step_set_rounding)->control = rounding;
    *mg_lower_emit(lowering, step->run) = *step;
    if (rounding != MG_ROUND_NEAREST_EVEN)
        mg_lower_emit(lowering, mg_step_set_rounding)->control = MG_ROUND_NEAREST_EVEN;
}

static uint32_t result_adjustments(const struct mg_lowering *lowering, enum mg_float_format format)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    bool flushes = !keeps_denormals(lowering, format, MG_KEEPS_DENORMAL_RESULTS);
    uint32_t control = flushes ? MG_ADJUST_FLUSH : 0;
    if (!(is_ieee(lowering) && lowering->features->has_ieee_mode) &&
        (flushes || mg_lower_has_flag(lowering, MG_OP_FLAG_ALWAYS_FLUSHES)))
        control |= instruction->omod;
    bool keeps_nan = lowering->features->has_ieee_mode && !(lowering->mode & MG_MODE_DX10_CLAMP);
    if (instruction->clamp)
        control |= MG_ADJUST_CLAMP | (keeps_nan ? MG_ADJUST_CLAMP_KEEPS_NAN : 0);
    return control;
}

static void clamp_bf16(struct mg_lowering *lowering, uint32_t pair)
{
    static const struct {
        enum mg_op op;
        uint32_t bound;
    } sides[] = {{MG_OP_v_pk_max_num_bf16, 0}, {MG_OP_v_pk_min_num_bf16, 0x3f803f80}};
    for (unsigned n = 0; n < MG_COUNT(sides); n++) {
        uint32_t bound =
            mg_lower_vector(lowering, &(struct mg_operand){MG_OPERAND_LITERAL, 1, 0, sides[n].bound}, 1);
        mg_lower_unary(lowering, lowering->backend->ops[sides[n].op], pair, pair, 0)->src[1] = bound;
    }
}

/* The operation, with what MODE and the output modifiers do to a float result. */
static void emit_adjusted(struct mg_lowering *lowering, struct mg_step step, enum mg_type type)
{
    enum mg_float_format format = float_format(type);
    if (format == MG_FLOAT_FORMATS) {
        emit_rounded(lowering, &step, MG_ROUND_NEAREST_EVEN);
        if (lowering->instruction.clamp && mg_isa_is_float(type) && lowering->features->has_bf16_arithmetic)
            clamp_bf16(lowering, step.dst);
        return;
    }
    /* Rounding to zero turns an overflow into the largest half, and leaves a true infinity alone. */
    struct mg_step bounded = step;
    bool stays_finite = format == MG_FLOAT_HALF && lowering->mode & MG_MODE_FP16_OVERFLOW;
    if (stays_finite) {
        bounded.dst = mg_lower_temporary(lowering, 1);
        emit_rounded(lowering, &bounded, MG_ROUND_TO_ZERO);
    }
    unsigned rounding = lowering->mode >> (format == MG_FLOAT_SINGLE ? MG_MODE_ROUND_F32_SHIFT
                                                                     : MG_MODE_ROUND_F64_F16_SHIFT) &
                        3;
    emit_rounded(lowering, &step,
                 mg_lower_has_flag(lowering, MG_OP_FLAG_OWN_ROUNDING) ? MG_ROUND_NEAREST_EVEN : rounding);
    if (stays_finite)
        mg_lower_unary(lowering, lowering->backend->keep_finite, step.dst, bounded.dst, 0);
    uint32_t control = result_adjustments(lowering, format);
    if (control)
        mg_lower_unary(lowering, lowering->backend->adjust[format], step.dst, step.dst, control);
}

/* How the result goes into part of its register, or 0 if it fills it. */
static uint32_t result_field(const struct mg_lowering *lowering, enum mg_type type)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum {
        IS_FIELD = 1 << 8
    };
    if (instruction->sdwa.present && instruction->sdwa.dst_select < MG_SDWA_DWORD) {
        static const uint32_t by_unused[4] = {
            [MG_SDWA_SIGN_EXTEND] = MG_FIELD_SIGNED, [MG_SDWA_PRESERVE] = MG_FIELD_PRESERVES};
        return IS_FIELD | field_control(instruction->sdwa.dst_select) |
               by_unused[instruction->sdwa.dst_unused % 4];
    }
    bool keeps_other_half =
        lowering->features->has_true16 ||
        mg_lower_has_flag(lowering, MG_OP_FLAG_OP_SEL | MG_OP_FLAG_D16 | MG_OP_FLAG_D16_HI);
    if (mg_isa_type_info(type)->bits != 16 || !keeps_other_half)
        return 0;
    bool high = instruction->op_sel & 8 || mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI);
    return IS_FIELD | field_control(high ? MG_SDWA_WORD_1 : MG_SDWA_WORD_0) | MG_FIELD_PRESERVES;
}

void mg_lower_operation(struct mg_lowering *lowering, struct mg_step step, enum mg_type type)
{
    uint32_t destination = mg_lower_register(&lowering->instruction.dst),
             field = result_field(lowering, type);
    step.dst = field ? mg_lower_temporary(lowering, 1) : destination;
    emit_adjusted(lowering, step, type);
    if (field)
        mg_lower_unary(lowering, lowering->backend->insert, destination, step.dst, field);
}

/* The low half goes through a temporary if the high half still needs the register that it lands in. */
static void emit_pair(struct mg_lowering *lowering, struct mg_step halves[2], enum mg_type type)
{
    uint32_t low = mg_lower_register(&lowering->instruction.dst);
    bool needed = halves[1].src[0] == low || halves[1].src[1] == low || halves[1].src[2] == low;
    halves[0].dst = needed ? mg_lower_temporary(lowering, 1) : low;
    halves[1].dst = low + MG_VGPR_BYTES;
    emit_adjusted(lowering, halves[0], type);
    emit_adjusted(lowering, halves[1], type);
    if (needed)
        mg_lower_move(lowering, low, halves[0].dst, 1);
}

static void lower_paired(struct mg_lowering *lowering, mg_handler *handler)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_step halves[2] = {{.run = handler}, {.run = handler}};
    for (unsigned n = 0; n < 3 && lowering->info->src[n] != MG_TYPE_NONE; n++) {
        unsigned dwords[2] = {instruction->op_sel >> n & 1, instruction->op_sel_hi >> n & 1};
        if (lowering->features->pairs_repeat_sgprs && instruction->src[n].kind == MG_OPERAND_SGPR)
            dwords[0] = dwords[1] = 0;
        uint32_t flips[2] = {(instruction->neg >> n & 1U) << 31, (instruction->neg_hi >> n & 1U) << 31};
        for (unsigned half = 0; half < 2; half++) {
            if (half && dwords[0] == dwords[1] && flips[0] == flips[1])
                halves[1].src[n] = halves[0].src[n];
            else
                halves[half].src[n] = adjust_source(
                    lowering,
                    mg_lower_dword(lowering, &instruction->src[n], dwords[half], UINT32_MAX, flips[half]),
                    MG_TYPE_F32);
        }
    }
    emit_pair(lowering, halves, MG_TYPE_F32);
}

/* D = {S1[op_sel[1]], S0[op_sel[0]]} */
static void lower_pair_move(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_step halves[2];
    for (unsigned half = 0; half < 2; half++)
        halves[half] =
            (struct mg_step){.run = lowering->backend->ops[MG_OP_v_mov_b32],
                             .src = {mg_lower_dword(lowering, &instruction->src[half],
                                                    instruction->op_sel >> half & 1, UINT32_MAX, 0)}};
    emit_pair(lowering, halves, MG_TYPE_U32);
}

bool mg_lower_vector_instruction(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_op_info *info = lowering->info;
    mg_handler *clamped = instruction->clamp ? lowering->backend->clamped_ops[instruction->op] : NULL;
    struct mg_step step = {.run = clamped ? clamped : lowering->backend->ops[instruction->op]};
    if (info->shape == MG_SHAPE_PAIR_MOVE) {
        lower_pair_move(lowering);
        return true;
    }
    if (info->shape == MG_SHAPE_PAIRED2 || info->shape == MG_SHAPE_PAIRED3) {
        lower_paired(lowering, step.run);
        return true;
    }

    for (unsigned turn = 0; turn < 3; turn++) {
        unsigned n =
            instruction->dpp.present ? 2 - turn : turn; /* DPP narrows EXEC, which another may read. */
        if (info->src[n] != MG_TYPE_NONE)
            step.src[n] = info->shape == MG_SHAPE_MIXED ? mixed_source(lowering, n)
                                                        : mg_lower_source(lowering, n, info->src[n]);
    }
    step.control =
        mg_lower_has_flag(lowering, MG_OP_FLAG_TRUTH_TABLE) ? instruction->truth_table : instruction->clamp;
    if (mg_lower_has_flag(lowering, MG_OP_FLAG_NEG_IS_SIGNED))
        step.control |= (instruction->neg & 3U) << 1;
    if (info->dst != MG_TYPE_MASK) {
        step.sdst = mg_lower_register(&instruction->sdst);
        mg_lower_operation(lowering, step, info->dst);
        return true;
    }
    step.sdst = mg_lower_register(&instruction->dst);
    *mg_lower_emit(lowering, step.run) = step;
    if (mg_lower_has_flag(lowering, MG_OP_FLAG_WRITES_EXEC) && step.sdst != mg_step_sgpr(MG_SGPR_EXEC))
        mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), step.sdst);
    return true;
}
