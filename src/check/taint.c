/* Follows values that nothing wrote through the registers, lane by lane, until one of them matters.
 *
 * Where lanes or halves mix, a result is tainted only if it surely is. So a use may be missed, but what a
 * kernel computes and throws away is not reported. */
#include "check/checkers.h"

void mg_taint_set(struct mg_wave_taints *taints, unsigned number, struct mg_taint taint)
{
    taints->count += (taint.lanes != 0) - (taints->registers[number].lanes != 0);
    taints->registers[number] = taint;
}

static struct mg_taint either(struct mg_taint a, struct mg_taint b)
{
    if (!a.lanes)
        return b;
    a.lanes |= b.lanes;
    a.is_computed |= b.lanes && b.is_computed;
    a.certain_bits &= b.lanes ? b.certain_bits : UINT32_MAX;
    return a;
}

static struct mg_taint within(struct mg_taint taint, uint64_t lanes)
{
    taint.lanes &= lanes;
    return taint;
}

static struct mg_taint of_mask(struct mg_wave *wave, const struct mg_operand *operand)
{
    struct mg_registers registers = mg_plan_registers(operand);
    return registers.count ? mg_checked(wave)->taints.registers[registers.first] : (struct mg_taint){0};
}

/* Of the dwords from `first` to before `end`, as far as the operand has them. A scalar taints all lanes. */
static struct mg_taint of_dwords(struct mg_wave *wave, const struct mg_operand *operand, unsigned first,
                                 unsigned end)
{
    struct mg_registers registers = mg_plan_registers(operand);
    struct mg_taint taint = {0};
    for (unsigned dword = first; dword < end && dword < registers.count; dword++)
        taint = either(taint, mg_checked(wave)->taints.registers[registers.first + dword]);
    if (taint.lanes && operand->kind == MG_OPERAND_SGPR)
        taint.lanes = UINT64_MAX;
    return taint;
}

static struct mg_taint of_operand(struct mg_wave *wave, const struct mg_operand *operand)
{
    return of_dwords(wave, operand, 0, operand->dwords);
}

static void write_dword(struct mg_wave *wave, const struct mg_operand *operand, unsigned dword,
                        struct mg_taint taint)
{
    struct mg_wave_taints *taints = &mg_checked(wave)->taints;
    struct mg_registers registers = mg_plan_registers(operand);
    if (dword >= registers.count)
        return;
    if (operand->kind == MG_OPERAND_VGPR)
        taint = either(within(taint, mg_wave_exec(wave)),
                       within(taints->registers[registers.first + dword], ~mg_wave_exec(wave)));
    else if (operand->index == MG_SGPR_EXEC)
        return;
    mg_taint_set(taints, registers.first + dword, taint);
}

static void write_operand(struct mg_wave *wave, const struct mg_operand *operand, struct mg_taint taint)
{
    for (unsigned dword = 0; dword < operand->dwords; dword++)
        write_dword(wave, operand, dword, taint);
}

static void use(struct mg_wave *wave, struct mg_taint taint, uint64_t pc, const char *how)
{
    taint.lanes &= mg_wave_exec(wave);
    if (taint.lanes)
        mg_unwritten_report(wave, taint, pc, how);
}

/* Of a value that comes from some other lane. */
static struct mg_taint if_everywhere(struct mg_wave *wave, struct mg_taint taint)
{
    uint64_t exec = mg_wave_exec(wave);
    taint.lanes = exec && (taint.lanes & exec) == exec ? UINT64_MAX : 0;
    return taint;
}

static uint64_t mask_value(struct mg_wave *wave, const struct mg_operand *operand)
{
    return operand->kind == MG_OPERAND_SGPR ? mg_wave_mask(wave, operand->index) : operand->value;
}

static struct mg_taint of_scalar_result(struct mg_wave *wave, const struct mg_instruction *instruction)
{
    struct mg_taint a = of_mask(wave, &instruction->src[0]), b = of_mask(wave, &instruction->src[1]);
    uint64_t x = mask_value(wave, &instruction->src[0]), y = mask_value(wave, &instruction->src[1]);
    switch (instruction->op) {
    case MG_OP_s_cselect_b32:
    case MG_OP_s_cselect_b64:
        return wave->scc ? a : b;
    case MG_OP_s_and_b32:
    case MG_OP_s_and_b64:
    case MG_OP_s_nand_b32:
    case MG_OP_s_nand_b64:
        return either(within(a, y | b.lanes), within(b, x | a.lanes));
    case MG_OP_s_andn2_b32:
    case MG_OP_s_andn2_b64:
        return either(within(a, ~y | b.lanes), within(b, x | a.lanes));
    case MG_OP_s_or_b32:
    case MG_OP_s_or_b64:
    case MG_OP_s_nor_b32:
    case MG_OP_s_nor_b64:
        return either(within(a, ~y | b.lanes), within(b, ~x | a.lanes));
    case MG_OP_s_orn2_b32:
    case MG_OP_s_orn2_b64:
        return either(within(a, y | b.lanes), within(b, ~x | a.lanes));
    default:
        return either(a, b);
    }
}

static void follow_scalar(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    enum mg_op op = instruction->op;
    if (op == MG_OP_s_mov_b32 || op == MG_OP_s_mov_b64) {
        for (unsigned dword = 0; dword < instruction->dst.dwords; dword++) {
            struct mg_operand source = instruction->src[0];
            source.index += dword;
            write_dword(wave, &instruction->dst, dword, of_mask(wave, &source));
        }
        return;
    }
    struct mg_taint result = of_scalar_result(wave, instruction);
    result.is_computed = true;
    if (op == MG_OP_s_cbranch_vccz || op == MG_OP_s_cbranch_vccnz)
        result = mg_checked(wave)->taints.registers[MG_SGPR_VCC];
    bool decides = plan->info->shape == MG_SHAPE_SAVE_EXEC || plan->info->shape == MG_SHAPE_BRANCH ||
                   (instruction->dst.kind == MG_OPERAND_SGPR && instruction->dst.index == MG_SGPR_EXEC);
    if (decides)
        use(wave, result, plan->pc, "decides a branch");
    write_operand(wave, &instruction->dst, decides ? (struct mg_taint){0} : result);
}

static bool is_move(enum mg_op op)
{
    return op == MG_OP_v_mov_b32 || op == MG_OP_v_mov_b64 || op == MG_OP_v_pk_mov_b32 ||
           op == MG_OP_v_accvgpr_read_b32 || op == MG_OP_v_accvgpr_write_b32 || op == MG_OP_v_accvgpr_mov_b32;
}

/* These put parts of their sources side by side, and only one part may be wanted later. */
static bool packs(enum mg_op op)
{
    return op == MG_OP_v_perm_b32 || op == MG_OP_v_pack_b32_f16 || op == MG_OP_v_or_b32 ||
           op == MG_OP_v_or3_b32 || op == MG_OP_v_lshl_or_b32 || op == MG_OP_v_and_or_b32 ||
           op == MG_OP_v_bfi_b32 || op == MG_OP_v_alignbit_b32 || op == MG_OP_v_alignbyte_b32;
}

/* What source n gives to one dword of the result. */
static struct mg_taint contribution(struct mg_wave *wave, const struct mg_instruction *instruction,
                                    const struct mg_op_info *info, unsigned n, unsigned dword)
{
    const struct mg_operand *source = &instruction->src[n];
    unsigned first = 0, end = source->dwords;
    if (info->src[n] == MG_TYPE_MASK)
        return of_mask(wave, source);
    if (info->shape == MG_SHAPE_PAIR_MOVE) {
        first = instruction->op_sel >> n & 1;
        end = n == dword ? first + 1 : 0;
    } else if (info->shape == MG_SHAPE_PAIRED2 || info->shape == MG_SHAPE_PAIRED3) {
        first = (dword ? instruction->op_sel_hi : instruction->op_sel) >> n & 1;
        end = first + 1;
    } else if (instruction->dst.kind == MG_OPERAND_VGPR && instruction->dst.dwords > 1 &&
               info->dst != MG_TYPE_F64) {
        first = is_move(instruction->op) ? dword : 0;
        end = dword + 1; /* Compilers leave anything in an upper half whose result they do not want. */
    }
    struct mg_taint taint = of_dwords(wave, source, first, end);
    return mg_isa_is_permuted(instruction, n) ? if_everywhere(wave, taint) : taint;
}

/* Whether the values in its first two sources go into the operation as they are. */
static bool has_plain_sources(const struct mg_instruction *instruction)
{
    return !instruction->dpp.present && !instruction->sdwa.present && !instruction->abs &&
           !instruction->neg && instruction->src[0].kind != MG_OPERAND_SPECIAL &&
           instruction->src[1].kind != MG_OPERAND_SPECIAL;
}

static uint32_t lane_value(const struct mg_wave *wave, const struct mg_operand *operand, unsigned lane)
{
    if (operand->kind == MG_OPERAND_VGPR)
        return wave->vgpr[operand->index][lane];
    return operand->kind == MG_OPERAND_SGPR ? wave->sgpr[operand->index] : (uint32_t)operand->value;
}

/* A choice that is in doubt spoils only the bits in which the two values differ. */
static struct mg_taint of_choice(const struct mg_wave *wave, const struct mg_instruction *instruction,
                                 const struct mg_taint sources[3])
{
    struct mg_taint taint = sources[2];
    if (instruction->op != MG_OP_v_cndmask_b32 || !has_plain_sources(instruction))
        return taint;
    uint64_t of_values = taint.lanes & (sources[0].lanes | sources[1].lanes) & mg_wave_exec(wave);
    taint.certain_bits = of_values ? 0 : UINT32_MAX;
    for (uint64_t lanes = taint.lanes & ~of_values & mg_wave_exec(wave); lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint32_t differing =
            lane_value(wave, &instruction->src[0], lane) ^ lane_value(wave, &instruction->src[1], lane);
        taint.certain_bits &= ~differing;
        taint.lanes &= ~((uint64_t)!differing << lane);
    }
    return taint;
}

/* What is left of one source's taint after an AND with the other. */
static struct mg_taint masked(const struct mg_wave *wave, struct mg_taint taint,
                              const struct mg_operand *mask, struct mg_taint of_the_mask)
{
    uint32_t kept = taint.lanes & of_the_mask.lanes ? UINT32_MAX : 0;
    for (uint64_t lanes = taint.lanes & ~of_the_mask.lanes & mg_wave_exec(wave); lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint32_t bits = lane_value(wave, mask, lane) & ~taint.certain_bits;
        kept |= bits;
        taint.lanes &= ~((uint64_t)!bits << lane);
    }
    taint.certain_bits |= ~kept;
    taint.is_computed = true;
    return taint;
}

static struct mg_taint of_vector_result(struct mg_wave *wave, const struct mg_instruction *instruction,
                                        unsigned dword)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    struct mg_taint sources[3], result = {0};
    for (unsigned n = 0; n < 3; n++)
        sources[n] = contribution(wave, instruction, info, n, dword);
    if (instruction->op == MG_OP_v_cndmask_b32 || instruction->op == MG_OP_v_cndmask_b16) {
        uint64_t second = mask_value(wave, &instruction->src[2]);
        return either(either(within(sources[0], ~second), within(sources[1], second)),
                      of_choice(wave, instruction, sources));
    }
    if (instruction->op == MG_OP_v_and_b32 && has_plain_sources(instruction))
        return either(masked(wave, sources[0], &instruction->src[1], sources[1]),
                      masked(wave, sources[1], &instruction->src[0], sources[0]));
    for (unsigned n = 0; n < 3; n++)
        result = either(result, sources[n]);
    for (unsigned n = 0; n < 3 && packs(instruction->op); n++)
        if (instruction->src[n].kind == MG_OPERAND_VGPR)
            result.lanes &= sources[n].lanes;
    result.is_computed |= !is_move(instruction->op);
    if (instruction->op != MG_OP_v_mov_b32 || !has_plain_sources(instruction))
        result.certain_bits = 0;
    return result;
}

static void follow_lanes(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    struct mg_taint low = of_vector_result(wave, instruction, 0);
    struct mg_taint high = instruction->dst.dwords > 1 ? of_vector_result(wave, instruction, 1) : low;
    if (instruction->format == MG_FORMAT_VOPD) {
        struct mg_instruction second = mg_isa_second_of_dual(instruction);
        write_operand(wave, &second.dst, of_vector_result(wave, &second, 0));
    }
    if (plan->info->flags & MG_OP_FLAG_WRITES_EXEC)
        use(wave, low, plan->pc, "decides a branch");
    if (instruction->dst.kind == MG_OPERAND_SGPR)
        low = high = within(low, mg_wave_exec(wave));
    for (unsigned dword = 0; dword < instruction->dst.dwords; dword++)
        write_dword(wave, &instruction->dst, dword, dword ? high : low);
    write_operand(wave, &instruction->sdst, within(high, mg_wave_exec(wave)));
}

static void follow_across_lanes(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    bool is_matrix = plan->info->shape >= MG_SHAPE_MATRIX && plan->info->shape <= MG_SHAPE_SPARSE_WMMA;
    bool swaps = instruction->op == MG_OP_v_swap_b32 || instruction->op == MG_OP_v_swap_b16 ||
                 instruction->op == MG_OP_v_permlane16_swap_b32 ||
                 instruction->op == MG_OP_v_permlane32_swap_b32;
    struct mg_taint result = {0};
    if (swaps)
        write_operand(wave, &instruction->src[0], result);
    for (unsigned n = 0; n < (is_matrix ? 3 : instruction->op != MG_OP_v_writelane_b32); n++) {
        struct mg_taint source = of_mask(wave, &instruction->src[n]);
        for (unsigned dword = 1; dword < instruction->src[n].dwords; dword++)
            source.lanes &= of_dwords(wave, &instruction->src[n], dword, dword + 1).lanes;
        result = either(result, if_everywhere(wave, source));
    }
    result.is_computed |= is_matrix;
    result.certain_bits = 0;
    write_operand(wave, &instruction->dst, result);
}

/* unwritten.c sees to what is loaded and stored. */
static void follow_access(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    const struct mg_operand *vaddr = &instruction->memory.vaddr;
    struct mg_taint address =
        either(of_dwords(wave, vaddr, 0, instruction->image.scattered ? 1 : vaddr->dwords),
               of_operand(wave, &instruction->memory.sbase));
    use(wave, either(address, of_operand(wave, &instruction->memory.soffset)), plan->pc, "makes an address");
    if (plan->info->shape == MG_SHAPE_ATOMIC)
        use(wave, of_operand(wave, &instruction->src[0]), plan->pc, "goes into an atomic");
    write_operand(wave, &instruction->dst, (struct mg_taint){0});
}

static bool any_is_tainted(const struct mg_wave_taints *taints, const struct mg_registers *list,
                           unsigned count)
{
    uint64_t lanes = 0;
    for (const struct mg_registers *registers = list; registers < list + count; registers++)
        for (unsigned n = 0; n < registers->count; n++)
            lanes |= taints->registers[registers->first + n].lanes;
    return lanes;
}

void mg_taint_follow(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_wave_taints *taints = &mg_checked(wave)->taints;
    enum mg_shape shape = plan->info->shape;
    if (shape != MG_SHAPE_BRANCH && !any_is_tainted(taints, plan->reads, plan->read_count) &&
        !any_is_tainted(taints, plan->writes, plan->write_count))
        return;
    switch (shape) {
    case MG_SHAPE_SCALAR1 ... MG_SHAPE_NOTHING:
        follow_scalar(wave, plan);
        break;
    case MG_SHAPE_VECTOR1 ... MG_SHAPE_WHOLE_WAVE:
    case MG_SHAPE_CONVERT:
        follow_lanes(wave, plan);
        break;
    case MG_SHAPE_CROSS_LANE:
    case MG_SHAPE_MATRIX ... MG_SHAPE_SPARSE_WMMA:
    case MG_SHAPE_LDS_SPECIAL:
        follow_across_lanes(wave, plan);
        break;
    default:
        follow_access(wave, plan);
    }
}
