/* Decoding a block: fetching instructions, and handing each to its family. */
#include <string.h>

#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/weak_memory.h"

/* Copies the bytes at pc, as far as they can be executed, and returns how many those are. */
static size_t fetch(struct mg_lowering *lowering, uint64_t pc, uint8_t bytes[MG_INSTRUCTION_MAX_BYTES])
{
    struct mg_mapping *mapping = &lowering->mapping;
    size_t count = 0;
    for (; count < MG_INSTRUCTION_MAX_BYTES; count += 4) {
        uint64_t address = (pc & ~UINT64_C(3)) + count;
        if (address - mapping->start >= mapping->size &&
            !mg_space_find(lowering->space, address, true, mapping))
            break;
        if (!(mapping->rights & MG_EXECUTE))
            break;
        uint32_t dword =
            mg_code_cache_fetch(lowering->cache, mapping->host + (address - mapping->start), &lowering->copy);
        memcpy(bytes + count, &dword, sizeof dword);
    }
    return count;
}

static bool decode_ahead(void *context, uint64_t pc, struct mg_instruction *instruction)
{
    struct mg_lowering *lowering = context;
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    size_t count = fetch(lowering, pc, bytes);
    return mg_isa_decode_for_wave(mg_space_target(lowering->space), lowering->lanes, bytes, count,
                                  instruction);
}

static bool is_scalar_format(enum mg_format format)
{
    return format <= MG_FORMAT_SMEM;
}

static bool is_vector_alu_format(enum mg_format format)
{
    return format >= MG_FORMAT_VOP1 && format < MG_FORMAT_DS;
}

/* Past the last register, a source reads the first and a result is lost. */
static void move_register(struct mg_operand *operand, unsigned distance, unsigned when_outside)
{
    if (operand->kind != MG_OPERAND_VGPR)
        return;
    bool inside = operand->index % MG_VGPR_FIRST_ACC + distance + operand->dwords <= MG_VGPR_FIRST_ACC;
    operand->index = (uint16_t)(inside ? operand->index + distance : when_outside);
}

/* s_set_gpr_idx_on: M0[7:0] is added to the operands that M0[15:12] choose. An accumulator has one field, and
 * so moves as the destination does. */
static void index_registers(struct mg_instruction *instruction, uint32_t m0, bool accumulates)
{
    for (unsigned n = 0; n < 3; n++)
        if (m0 >> (n == 2 && accumulates ? 15 : 12 + n) & 1)
            move_register(&instruction->src[n], m0 & 0xff, 0);
    if (m0 >> 15 & 1)
        move_register(&instruction->dst, m0 & 0xff, MG_VGPR_COUNT);
}

static bool reads_lds_direct(const struct mg_instruction *instruction)
{
    for (unsigned n = 0; n < 3; n++)
        if (instruction->src[n].kind == MG_OPERAND_SPECIAL &&
            instruction->src[n].index == MG_SPECIAL_LDS_DIRECT)
            return true;
    return false;
}

static bool lower_by_shape(struct mg_lowering *lowering)
{
    switch (lowering->info->shape) {
    case MG_SHAPE_NOTHING:
        return true;
    case MG_SHAPE_SCALAR_FLOAT:
        return mg_lower_scalar_float(lowering);
    case MG_SHAPE_SCALAR1 ... MG_SHAPE_STOP:
        return mg_lower_scalar_instruction(lowering);
    case MG_SHAPE_VECTOR1 ... MG_SHAPE_WHOLE_WAVE:
        return mg_lower_vector_instruction(lowering);
    case MG_SHAPE_CONVERT:
        return mg_lower_convert_instruction(lowering);
    case MG_SHAPE_MATRIX:
    case MG_SHAPE_SPARSE_MATRIX:
        return mg_lower_matrix_instruction(lowering);
    case MG_SHAPE_WAVE_MATRIX:
        return mg_lower_wave_matrix(lowering);
    case MG_SHAPE_WMMA:
    case MG_SHAPE_SPARSE_WMMA:
        return mg_lower_wmma(lowering);
    case MG_SHAPE_INDEXED_MOVE:
        return mg_lower_indexed_move(lowering);
    case MG_SHAPE_INTERPOLATE_FIRST:
    case MG_SHAPE_INTERPOLATE_SECOND:
        return mg_lower_interpolation(lowering);
    case MG_SHAPE_CROSS_LANE:
        return mg_lower_lane_instruction(lowering);
    case MG_SHAPE_LOAD ... MG_SHAPE_FENCE:
        return mg_lower_memory_instruction(lowering);
    default:
        return false;
    }
}

static bool lower_instruction(struct mg_lowering *lowering)
{
    struct mg_instruction *instruction = &lowering->instruction;
    lowering->info = mg_isa_op_info(instruction->op);
    lowering->vector_temporaries = lowering->scalar_temporaries = 0;
    if (lowering->mode & MG_MODE_VSKIP && !is_scalar_format(instruction->format))
        return true;
    if (lowering->mode & MG_MODE_GPR_INDEX && is_vector_alu_format(instruction->format))
        index_registers(instruction, lowering->m0, mg_lower_has_flag(lowering, MG_OP_FLAG_READS_DST));
    if (reads_lds_direct(instruction) || lowering->info->shape == MG_SHAPE_MISSING)
        return false;
    if (mg_weak_is_on())
        mg_lower_weak_instruction(lowering);
    mg_lower_observe_instruction(lowering);
    mg_lower_halt_if_asked(lowering);
    struct mg_operand results[] = {instruction->dst, instruction->sdst};
    if (lowering->info->shape == MG_SHAPE_CONTROL) /* s_movreld can write any register. */
        results[0] = (struct mg_operand){MG_OPERAND_SGPR, MG_SGPR_COUNT, 0, 0};
    if (!(instruction->format == MG_FORMAT_VOPD ? mg_lower_dual(lowering) : lower_by_shape(lowering)))
        return false;
    mg_lower_finish_observing(lowering);
    mg_lower_forget_splats(lowering, &results[0]);
    mg_lower_forget_splats(lowering, &results[1]);
    if (instruction->dpp.present && lowering->info->shape != MG_SHAPE_NOTHING &&
        !mg_lower_has_flag(lowering, MG_OP_FLAG_WRITES_EXEC))
        mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), mg_step_sgpr(MG_SGPR_SAVED_EXEC));
    return true;
}

void mg_lower_begin_reading(struct mg_lowering *lowering, const struct mg_tlb *tlb, unsigned lanes)
{
    memset(lowering, 0, offsetof(struct mg_lowering, steps));
    lowering->space = tlb->space;
    lowering->cache = tlb->code;
    lowering->lanes = lanes;
    mg_isa_begin_scan(&lowering->scan, decode_ahead, lowering);
}

void mg_lower_begin(struct mg_lowering *lowering, const struct mg_wave *wave, uint64_t pc)
{
    mg_lower_begin_reading(lowering, wave->tlb, wave->lanes);
    lowering->backend = mg_wave_backend;
    lowering->features = mg_isa_features(mg_space_target(lowering->space));
    lowering->mode =
        wave->mode & ~(lowering->features->has_gpr_index_mode ? 0 : MG_MODE_GPR_INDEX | MG_MODE_VSKIP);
    lowering->m0 = wave->sgpr[MG_SGPR_M0];
    lowering->allocation = wave->allocation;
    lowering->follows_hazards = wave->follows_hazards;
    lowering->observation = wave->observation;
    lowering->is_counted = wave->counted;
    lowering->next_pc = pc;
}

bool mg_lower_next(struct mg_lowering *lowering)
{
    if (lowering->ends_block)
        return false;
    lowering->pc = lowering->next_pc;
    uint8_t *bytes = memset(lowering->bytes, 0, sizeof lowering->bytes);
    lowering->fetched = fetch(lowering, lowering->pc, bytes);
    bool decoded = mg_isa_decode_for_wave(mg_space_target(lowering->space), lowering->lanes, bytes,
                                          sizeof lowering->bytes, &lowering->instruction);
    bool cut_short = lowering->fetched < (decoded ? lowering->instruction.size : 4U);
    /* Each instruction under register indexing may change M0, and so what the next one means. A wave that
     * follows hazards may stop doing so after any. */
    bool is_single = lowering->mode & (MG_MODE_GPR_INDEX | MG_MODE_STEPPING) || lowering->follows_hazards ||
                     lowering->has_watched_access;
    bool full = lowering->step_count + MG_LOWER_STEPS_PER_INSTRUCTION > MG_LOWER_STEPS_PER_BLOCK ||
                lowering->instructions >= (is_single ? 1 : MG_LOWER_STEPS_PER_BLOCK);
    if (cut_short || full || (decoded && mg_lower_pace_ends_block(lowering))) {
        mg_lower_jump(lowering, lowering->pc);
        return false;
    }
    if (lowering->features->has_vgpr_msbs)
        mg_isa_extend_vgprs(&lowering->instruction, lowering->mode >> MG_MODE_VGPR_MSBS_SHIFT);
    lowering->next_pc = lowering->pc + lowering->instruction.size;
    lowering->instructions++;
    mg_lower_add_to_pace(lowering);
    unsigned steps_before = lowering->step_count;
    bool may_be_hazard = decoded && mg_lower_find_hazards(lowering);
    if (!decoded || !lower_instruction(lowering)) {
        lowering->step_count = steps_before;
        lowering->next_pc = lowering->pc;
        mg_lower_stop(lowering, MG_STOP_ILLEGAL, lowering->instruction.op);
    }
    if (may_be_hazard && !lowering->ends_block)
        mg_lower_leave_to_follow_hazards(lowering);
    return true;
}

struct mg_block *mg_lower_block(const struct mg_wave *wave, uint64_t pc, uint64_t state, uint64_t *unfetched)
{
    struct mg_lowering lowering;
    mg_lower_begin(&lowering, wave, pc);
    while (mg_lower_next(&lowering))
        continue;
    if (!lowering.instructions) {
        *unfetched = pc + lowering.fetched;
        return NULL;
    }

    size_t step_bytes = lowering.step_count * sizeof(struct mg_step);
    struct mg_block *block = mg_code_cache_alloc(lowering.cache, sizeof *block + step_bytes);
    block->pc = pc;
    block->state = state;
    block->instructions = lowering.instructions;
    block->pace = lowering.pace;
    memcpy(block->steps, lowering.steps, step_bytes);
    mg_code_cache_add(lowering.cache, block);
    return block;
}
