/* Derives a conversion from the types of its row, and the places of its elements from op_sel and SDWA. */
#include <string.h>

#include "wave/code_cache.h"
#include "wave/conversion_plan.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

#define F32_SIGN 0x80000000U

enum {
    STOCHASTIC = 1,
    SCALED = 2,
};

static unsigned kind_of(enum mg_op op)
{
    enum {
        widen = 0,
        narrow = 0,
        widen_scaled = SCALED,
        narrow_scaled = SCALED,
        narrow_stochastic = STOCHASTIC,
        narrow_scaled_stochastic = SCALED | STOCHASTIC,
    };
    static const uint8_t kinds[MG_OP_COUNT] = {
#define OP(name, shape, operation, ...) [MG_OP_##name] = operation,
#include "isa/table/convert.def"
#undef OP
    };
    return kinds[op];
}

static unsigned source_bit(const struct mg_instruction *instruction, unsigned bits)
{
    unsigned select = instruction->sdwa.src_select[0];
    if (bits == 8)
        return 8 * (instruction->sdwa.present ? (select <= MG_SDWA_BYTE_3 ? select : 0)
                                              : instruction->op_sel & 3U);
    if (bits == 16)
        return 16 * (instruction->sdwa.present ? select % 4 == MG_SDWA_WORD_1 % 4 : instruction->op_sel & 1U);
    return 0;
}

static unsigned result_bit(const struct mg_instruction *instruction, unsigned bits)
{
    if (bits == 8)
        return 8 * (instruction->op_sel >> 2);
    return bits == 16 ? 16 * (instruction->op_sel >> 3) : 0;
}

static uint32_t lower_operand(struct mg_lowering *lowering, unsigned n)
{
    const struct mg_operand *operand = &lowering->instruction.src[n];
    uint32_t registers = mg_lower_vector(lowering, operand, operand->dwords);
    return mg_isa_is_permuted(&lowering->instruction, n) ? mg_lower_dpp(lowering, registers, 1) : registers;
}

/* Where the scales of a v_cvt_scale_pk* lie. Returns false for a reserved scale_sel. */
static bool find_scales(unsigned select, unsigned bits, struct mg_scale_place *place)
{
    unsigned upper_lanes = (select & 1) * 16, second = select >> 1 & 1, third = select >> 2 & 1;
    if (bits < 8 && !third) /* Blocks of 32 */
        *place = (struct mg_scale_place){upper_lanes, {2 * second, 2 * second + 1}};
    else if (bits < 8)
        *place = (struct mg_scale_place){upper_lanes, {second, second + 2}};
    else if (select < 8)
        *place = (struct mg_scale_place){upper_lanes, {2 * second + third, 2 * second + third}};
    else
        *place = (struct mg_scale_place){second * 16, {2 * second, 2 * second + 1}};
    return bits < 8 || select < 12;
}

static struct mg_float_layout layout_of(const struct mg_lowering *lowering, enum mg_type element)
{
    return element == MG_TYPE_FP8 && lowering->instruction.clamp && lowering->features->has_e5m3
               ? MG_E5M3_LAYOUT
               : mg_float_layout(element, lowering->features->has_fnuz_fp8);
}

static bool takes_e5m3(enum mg_op op)
{
    return op == MG_OP_v_cvt_f32_fp8 || op == MG_OP_v_cvt_pk_fp8_f32 || op == MG_OP_v_cvt_sr_fp8_f32;
}

bool mg_lower_convert_instruction(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_type_info *from = mg_isa_type_info(lowering->info->src[0]);
    const struct mg_type_info *to = mg_isa_type_info(lowering->info->dst);
    /* Operands of more than a pair must be registers. */
    for (unsigned n = 0; n < 2; n++) {
        if (instruction->src[n].dwords > 2 && instruction->src[n].kind != MG_OPERAND_VGPR)
            return false;
    }

    bool shares_scales = mg_lower_has_flag(lowering, MG_OP_FLAG_SHARES_SCALES);
    struct mg_scale_place place;
    if ((shares_scales && !find_scales(instruction->op_sel, from->bits / from->count, &place)) ||
        (instruction->clamp && lowering->features->has_e5m3 && !takes_e5m3(instruction->op)))
        return false;

    unsigned kept = mg_wave_kept_denormals(lowering->mode, true);
    struct mg_conversion_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    *plan = (struct mg_conversion_plan){
        .from = layout_of(lowering, from->element),
        .to = layout_of(lowering, to->element),
        .count = to->count,
        .source_count = to->count / from->count,
        .source_bit = source_bit(instruction, from->bits),
        .result_bit = result_bit(instruction, to->bits),
        .saturate = lowering->mode & MG_MODE_FP16_OVERFLOW,
        .splits_random = lowering->features->splits_random_bits && to->count > 1,
        .flushes_source = from->element == MG_TYPE_F32 && !(kept & MG_KEEPS_DENORMAL_SOURCES),
        .flushes_result = to->element == MG_TYPE_F32 && !(kept & MG_KEEPS_DENORMAL_RESULTS),
    };
    unsigned n = 0;
    for (; n < plan->source_count; n++) {
        uint32_t sign = plan->from.bits >= 16 ? F32_SIGN : 0;
        plan->sources[n].registers = lower_operand(lowering, n);
        plan->sources[n].keep = instruction->abs >> n & 1 ? ~sign : UINT32_MAX;
        plan->sources[n].flip = instruction->neg >> n & 1 ? sign : 0;
    }
    if (kind_of(instruction->op) & STOCHASTIC)
        plan->random = lower_operand(lowering, n++);
    if (kind_of(instruction->op) & SCALED)
        plan->scale = lower_operand(lowering, n);
    if (shares_scales) {
        struct mg_step *spread =
            mg_lower_unary(lowering, mg_step_spread_scales, mg_lower_temporary(lowering, 1), plan->scale, 0);
        memcpy(&spread->control, &place, sizeof place);
        plan->scale = spread->dst;
    }
    /* The conversions of eight elements are gfx1250's. */
    plan->infinity_is_nan = plan->saturate && plan->to.bits == 8 && plan->count == 8;

    struct mg_step *step = mg_lower_emit(lowering, lowering->backend->ops[instruction->op]);
    step->dst = mg_lower_register(&instruction->dst);
    step->data = plan;
    return true;
}
