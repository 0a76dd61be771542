/* The steps of memory instructions. */
#include "wave/code_cache.h"
#include "wave/coherence.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"
#include "wave/tensor_plan.h"
#include "wave/weak_memory.h"

static enum mg_address_form address_form(const struct mg_lowering *lowering)
{
    switch (lowering->instruction.format) {
    case MG_FORMAT_FLAT:
        return MG_ADDRESS_FLAT;
    case MG_FORMAT_GLOBAL:
        return lowering->instruction.memory.vaddr.dwords == 2 ? MG_ADDRESS_GLOBAL : MG_ADDRESS_BASED;
    case MG_FORMAT_SCRATCH:
        return MG_ADDRESS_SCRATCH;
    case MG_FORMAT_DS:
        return MG_ADDRESS_LDS;
    case MG_FORMAT_SMEM:
        if (mg_lower_has_flag(lowering, MG_OP_FLAG_SCALAR_BUFFER))
            return MG_ADDRESS_SCALAR_BUFFER;
        return mg_lower_has_flag(lowering, MG_OP_FLAG_SCALAR_SCRATCH) ? MG_ADDRESS_SCALAR_SCRATCH
                                                                      : MG_ADDRESS_SCALAR;
    default:
        return MG_ADDRESS_BUFFER;
    }
}

/* global_*_addtid_b32 has none of its own, and takes four times the lane's number. */
static uint32_t vector_address(struct mg_lowering *lowering)
{
    if (lowering->instruction.format != MG_FORMAT_GLOBAL ||
        !mg_lower_has_flag(lowering, MG_OP_FLAG_NO_ADDRESS))
        return mg_step_vgpr(lowering->instruction.memory.vaddr.index);
    return mg_lower_unary(lowering, lowering->backend->lane_steps, mg_lower_temporary(lowering, 1),
                          mg_step_sgpr(MG_SGPR_ZERO), 4)
        ->dst;
}

static enum mg_type accessed_type(const struct mg_lowering *lowering)
{
    return lowering->info->src[0] != MG_TYPE_NONE ? lowering->info->src[0] : lowering->info->dst;
}

static uint32_t constant_vector(struct mg_lowering *lowering, uint32_t value)
{
    return mg_lower_vector(lowering, &(struct mg_operand){MG_OPERAND_LITERAL, 1, 0, value}, 1);
}

/* Brings gfx1250's scaled and signed offsets, and its addresses of scratch, into the forms of other targets.
 */
static void widen_address(struct mg_lowering *lowering, struct mg_step *step)
{
    const __typeof__(lowering->instruction.memory) *memory = &lowering->instruction.memory;
    mg_handler *const *ops = lowering->backend->ops;
    enum mg_address_form form = step->access.form;
    uint32_t scale = memory->scales_offset ? mg_isa_type_info(accessed_type(lowering))->bits / 8U : 1;
    bool is_plain = lowering->info->shape != MG_SHAPE_ATOMIC;
    if (form == MG_ADDRESS_SCALAR && scale > 1) {
        struct mg_step *product = mg_lower_unary(lowering, ops[MG_OP_s_mul_i32],
                                                 mg_lower_scalar_temporary(lowering), step->src[2], 0);
        product->src[1] = mg_step_sgpr(MG_SGPR_ZERO);
        product->constant[1] = scale;
        step->src[2] = product->dst;
    } else if (form == MG_ADDRESS_SCRATCH && scale > 1) {
        struct mg_step product = {ops[MG_OP_v_mul_lo_u32], mg_lower_temporary(lowering, 1),
                                  .src = {step->src[0], constant_vector(lowering, scale)}};
        step->src[0] = (*mg_lower_emit(lowering, product.run) = product).dst;
    } else if (form == MG_ADDRESS_BASED && is_plain && __builtin_popcount(scale) == 1 &&
               !lowering->observation && !lowering->is_counted) {
        step->access.index_is_signed = true;
        step->access.index_shift = __builtin_ctz(scale);
    } else if (form <= MG_ADDRESS_BASED && memory->sbase.kind != MG_OPERAND_NONE) {
        struct mg_step sum = {ops[MG_OP_v_mad_nc_i64_i32], mg_lower_temporary(lowering, 2),
                              .src = {step->src[0], constant_vector(lowering, scale),
                                      mg_lower_vector(lowering, &memory->sbase, 2)}};
        step->src[0] = (*mg_lower_emit(lowering, sum.run) = sum).dst;
        step->src[1] = mg_step_sgpr(MG_SGPR_ZERO);
        step->access.form = form == MG_ADDRESS_FLAT ? form : MG_ADDRESS_GLOBAL;
    }
    if (form == MG_ADDRESS_FLAT && lowering->features->has_global_scratch)
        step->src[0] = mg_lower_unary(lowering, mg_step_find_own_scratch, mg_lower_temporary(lowering, 2),
                                      step->src[0], 0)
                           ->dst;
}

/* A step with the instruction's address, for elements of `type`. */
static struct mg_step addressed(struct mg_lowering *lowering, enum mg_type type)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const __typeof__(instruction->memory) *memory = &instruction->memory;
    enum mg_address_form form = address_form(lowering);
    bool has_vector = memory->vaddr.kind != MG_OPERAND_NONE;
    enum mg_cache_bits bits = lowering->features->cache_bits;
    bool has_scopes = bits == MG_CACHE_BITS_SCOPE || (bits == MG_CACHE_BITS_SC && form < MG_ADDRESS_SCALAR);
    struct mg_step step = {
        .src = {vector_address(lowering), mg_lower_scalar(lowering, &memory->sbase),
                mg_lower_scalar(lowering, &memory->soffset)},
        .access =
            {
                .bytes = (uint8_t)(mg_isa_type_info(type)->bits / 8),
                .form = form,
                .is_signed = type == MG_TYPE_I8 || type == MG_TYPE_I16,
                .fenced = has_scopes ? memory->sc1 : memory->sc0,
                .has_offset = form == MG_ADDRESS_BUFFER ? memory->offen : has_vector,
                .has_index = memory->idxen,
            },
        .pc = lowering->pc,
        .offset = memory->offset,
    };
    if (lowering->features->has_scaled_offsets)
        widen_address(lowering, &step);
    return step;
}

static void emit(struct mg_lowering *lowering, mg_handler *handler, struct mg_step step, uint32_t data,
                 unsigned rights)
{
    step.run = handler;
    step.dst = data;
    if (rights)
        mg_lower_observe_access(lowering, &step, rights);
    if (rights)
        mg_lower_watch_access(lowering, &step, rights);
    if (rights && mg_weak_is_on())
        mg_lower_weak_access(lowering, &step, rights);
    *mg_lower_emit(lowering, handler) = step;
}

static void emit_load(struct mg_lowering *lowering, struct mg_step step, uint32_t data)
{
    const __typeof__(lowering->instruction.memory) *memory = &lowering->instruction.memory;
    enum mg_address_form form = step.access.form;
    step.access.polls = memory->sc0 || memory->sc1 || memory->nt || form == MG_ADDRESS_LDS;
    mg_handler *scalar = step.access.bytes < 4 ? mg_step_narrow_scalar_load : mg_step_scalar_load;
    emit(lowering, form >= MG_ADDRESS_SCALAR ? scalar : lowering->backend->loads[form], step, data, MG_READ);
}

static void emit_store(struct mg_lowering *lowering, struct mg_step step, uint32_t data)
{
    enum mg_address_form form = step.access.form;
    emit(lowering, form >= MG_ADDRESS_SCALAR ? mg_step_scalar_store : lowering->backend->stores[form], step,
         data, MG_WRITE);
}

static bool keeps_other_half(const struct mg_lowering *lowering)
{
    return lowering->features->d16_loads_keep_half &&
           mg_lower_has_flag(lowering, MG_OP_FLAG_D16 | MG_OP_FLAG_D16_HI);
}

static void place_half(struct mg_lowering *lowering, uint32_t to, uint32_t data)
{
    uint32_t shift = mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI) ? 16 : 0;
    mg_lower_unary(lowering, lowering->backend->insert, to, data,
                   MG_FIELD_IS_WORD | shift | (keeps_other_half(lowering) ? MG_FIELD_PRESERVES : 0));
}

static uint32_t stored_data(struct mg_lowering *lowering)
{
    uint32_t data = mg_lower_register(&lowering->instruction.src[0]);
    if (!mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI))
        return data;
    return mg_lower_unary(lowering, lowering->backend->extract, mg_lower_temporary(lowering, 1), data,
                          MG_FIELD_IS_WORD | 16)
        ->dst;
}

/* An LDS access in which lane n is at M0 + offset + n * stride. */
static struct mg_step by_lane_in_lds(struct mg_lowering *lowering, unsigned bytes, uint32_t m0_bits)
{
    uint32_t stride = bytes > 4 ? 16 : 4;
    struct mg_step *addresses =
        mg_lower_unary(lowering, lowering->backend->lane_steps, mg_lower_temporary(lowering, 1),
                       mg_step_sgpr(MG_SGPR_M0), stride);
    addresses->keep = m0_bits;
    return (struct mg_step){.src = {addresses->dst},
                            .access = {.bytes = (uint8_t)bytes, .form = MG_ADDRESS_LDS},
                            .pc = lowering->pc,
                            .offset = lowering->instruction.memory.offset};
}

static void move_to_lds(struct mg_lowering *lowering, uint32_t data, unsigned bytes)
{
    emit_store(lowering,
               by_lane_in_lds(lowering, (unsigned)mg_max(bytes, 4), lowering->features->lds_address_mask),
               data);
}

static void lower_load(struct mg_lowering *lowering, enum mg_type type)
{
    struct mg_step step = addressed(lowering, type);
    bool to_lds = lowering->instruction.memory.to_lds;
    uint32_t result = mg_lower_register(&lowering->instruction.dst);
    uint32_t data = to_lds || keeps_other_half(lowering) ? mg_lower_temporary(lowering, 4) : result;
    emit_load(lowering, step, data);
    if (to_lds)
        move_to_lds(lowering, data, step.access.bytes);
    else if (data != result || mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI) ||
             (mg_lower_has_flag(lowering, MG_OP_FLAG_D16) && step.access.is_signed))
        place_half(lowering, result, data);
}

static struct mg_step in_lds_at(const struct mg_lowering *lowering, uint32_t addresses, unsigned bytes)
{
    return (struct mg_step){.src = {addresses},
                            .access = {.bytes = (uint8_t)bytes, .form = MG_ADDRESS_LDS},
                            .pc = lowering->pc,
                            .offset = lowering->instruction.memory.offset};
}

static const struct mg_step *find_lanes_within_lds(struct mg_wave *wave, const struct mg_step *step)
{
    const uint32_t *addresses = mg_step_register(wave, step->src[0]);
    uint32_t within = 0;
    for (unsigned lane = 0; lane < 32; lane++)
        within |= (uint32_t)(addresses[lane] + step->control < wave->lds_size) << lane;
    *mg_step_register(wave, step->dst) = within & (uint32_t)mg_wave_exec(wave);
    return mg_step_next(wave, step);
}

/* It is complete at once. The instruction's offset moves both addresses. A load for a place outside LDS is
 * dropped whole, which is how Triton masks lanes. */
static void lower_async_copy(struct mg_lowering *lowering)
{
    struct mg_step global = addressed(lowering, lowering->info->src[0]);
    struct mg_step lds =
        in_lds_at(lowering, mg_lower_register(&lowering->instruction.src[0]), global.access.bytes);
    bool to_lds = lowering->instruction.memory.to_lds;
    uint32_t data = mg_lower_temporary(lowering, 4);
    if (!to_lds) {
        emit_load(lowering, lds, data);
        emit_store(lowering, global, data);
        return;
    }
    uint32_t exec = mg_step_sgpr(MG_SGPR_EXEC), saved = mg_step_sgpr(MG_SGPR_SAVED_EXEC);
    uint32_t within = mg_lower_scalar_temporary(lowering);
    mg_lower_unary(lowering, find_lanes_within_lds, within, lds.src[0], (uint32_t)lds.offset);
    mg_lower_move_mask(lowering, saved, exec);
    mg_lower_move_mask(lowering, exec, within);
    emit_load(lowering, global, data);
    emit_store(lowering, lds, data);
    mg_lower_move_mask(lowering, exec, saved);
}

/* The copies before it are complete, as all are at once. */
static void arrive_at_barrier(struct mg_lowering *lowering, uint32_t addresses)
{
    struct mg_step step = in_lds_at(lowering, addresses, sizeof(uint64_t));
    step.sdst = mg_lower_vector(lowering, &(struct mg_operand){MG_OPERAND_LITERAL, 2, 0, 1}, 2);
    emit(lowering, lowering->backend->ops[MG_OP_ds_atomic_barrier_arrive_rtn_b64], step,
         mg_lower_temporary(lowering, 2), MG_READ | MG_WRITE);
}

static void lower_tensor_pieces(struct mg_lowering *lowering, const struct mg_tensor_plan *plan,
                                enum mg_tensor_piece piece)
{
    unsigned bytes = piece == MG_TENSOR_WIDE ? MG_TENSOR_WIDE_BYTES : 1;
    struct mg_step global = {.src = {plan->global},
                             .access = {.bytes = (uint8_t)bytes, .form = MG_ADDRESS_GLOBAL},
                             .pc = lowering->pc};
    struct mg_step lds = in_lds_at(lowering, plan->lds, bytes);
    mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), plan->within[piece]);
    emit(lowering, lowering->backend->loads[plan->to_lds ? MG_ADDRESS_GLOBAL : MG_ADDRESS_LDS],
         plan->to_lds ? global : lds, plan->data, MG_READ);
    if (plan->to_lds)
        mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), plan->all[piece]);
    emit_store(lowering, plan->to_lds ? lds : global, plan->data);
}

/* The lanes move some pieces of the tile, and the instruction runs again until none is left. */
static void lower_tensor(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_operand *groups[] = {&instruction->src[0], &instruction->src[1], &instruction->src[2],
                                         &instruction->memory.sbase};
    struct mg_tensor_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    for (unsigned n = 0; n < MG_COUNT(groups); n++)
        plan->groups[n] = groups[n]->index;
    plan->to_lds = instruction->memory.to_lds;
    plan->next_pc = lowering->next_pc;
    plan->global = mg_lower_temporary(lowering, 2);
    plan->lds = mg_lower_temporary(lowering, 1);
    plan->data = mg_lower_temporary(lowering, MG_TENSOR_WIDE_BYTES / 4);
    for (enum mg_tensor_piece piece = 0; piece < MG_TENSOR_PIECES; piece++) {
        plan->all[piece] = mg_lower_scalar_temporary(lowering);
        plan->within[piece] = mg_lower_scalar_temporary(lowering);
    }
    plan->barrier = mg_lower_temporary(lowering, 1);
    plan->arrives = mg_lower_scalar_temporary(lowering);
    struct mg_step step = {.pc = lowering->pc, .data = plan};
    mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_SAVED_EXEC), mg_step_sgpr(MG_SGPR_EXEC));
    step.run = mg_step_deal_tensor;
    *mg_lower_emit(lowering, step.run) = step;
    for (enum mg_tensor_piece piece = 0; piece < MG_TENSOR_PIECES; piece++)
        lower_tensor_pieces(lowering, plan, piece);
    mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), plan->arrives);
    arrive_at_barrier(lowering, plan->barrier);
    mg_lower_move_mask(lowering, mg_step_sgpr(MG_SGPR_EXEC), mg_step_sgpr(MG_SGPR_SAVED_EXEC));
    step.run = mg_step_repeat_tensor;
    *mg_lower_emit(lowering, step.run) = step;
    lowering->ends_block = true;
}

/* The last dword is loaded first, to a temporary, since the others may overwrite the address. */
static void lower_three_scalars(struct mg_lowering *lowering)
{
    struct mg_step pair = addressed(lowering, MG_TYPE_U64), last = pair;
    uint32_t result = mg_lower_register(&lowering->instruction.dst),
             held = mg_lower_scalar_temporary(lowering);
    last.access.bytes = 4;
    last.offset += 8;
    emit_load(lowering, last, held);
    emit_load(lowering, pair, result);
    mg_lower_unary(lowering, lowering->backend->ops[MG_OP_s_mov_b32], result + 8, held, 0);
}

/* A read of LDS ignores EXEC. Other loads want all lanes active, and any that are not give 0 here. Only the
 * first 32 have an address. */
static void lower_transposing_load(struct mg_lowering *lowering)
{
    enum mg_type type = lowering->info->dst;
    uint32_t loaded = mg_lower_vector(lowering, &(struct mg_operand){0}, mg_isa_type_dwords(type));
    uint32_t exec = mg_step_sgpr(MG_SGPR_EXEC), saved = mg_step_sgpr(MG_SGPR_SAVED_EXEC);
    bool ignores_exec = lowering->instruction.format == MG_FORMAT_DS;
    if (lowering->lanes == MG_MAX_LANES || ignores_exec) {
        mg_lower_move_mask(lowering, saved, exec);
        mg_lower_unary(lowering, lowering->backend->ops[MG_OP_s_mov_b32], ignores_exec ? exec : exec + 4,
                       mg_step_sgpr(MG_SGPR_ZERO), 0)
            ->constant[0] = ignores_exec ? UINT32_MAX : 0;
    }
    emit_load(lowering, addressed(lowering, type), loaded);
    if (lowering->lanes == MG_MAX_LANES)
        mg_lower_move_mask(lowering, exec, saved);
    mg_lower_unary(lowering, mg_step_transpose, mg_lower_register(&lowering->instruction.dst), loaded,
                   mg_isa_type_info(type)->bits / (mg_isa_type_info(type)->count > 1 ? 16 : 8));
    if (ignores_exec)
        mg_lower_move_mask(lowering, exec, saved);
}

static void lower_formatted(struct mg_lowering *lowering, enum mg_type type, bool stores)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_step step = addressed(lowering, type);
    step.access.halves = mg_lower_has_flag(lowering, MG_OP_FLAG_D16 | MG_OP_FLAG_D16_HI);
    step.access.bytes /= step.access.halves ? 2 : 4;
    step.access.typed = instruction->format == MG_FORMAT_MTBUF;
    step.access.format = (uint8_t)(instruction->memory.number_format << 4 | instruction->memory.data_format);
    if (stores) {
        emit(lowering, mg_step_store_format, step, stored_data(lowering), MG_WRITE);
    } else if (instruction->memory.to_lds) {
        uint32_t data = mg_lower_temporary(lowering, 4);
        emit(lowering, mg_step_load_format, step, data, MG_READ);
        move_to_lds(lowering, data, 4);
    } else if (mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI) ||
               (keeps_other_half(lowering) && step.access.bytes % 2)) {
        uint32_t result = mg_lower_register(&instruction->dst), data = mg_lower_temporary(lowering, 2);
        uint32_t whole = step.access.bytes / 2U;
        emit(lowering, mg_step_load_format, step, data, MG_READ);
        mg_lower_move(lowering, result, data, whole);
        place_half(lowering, result + whole * MG_VGPR_BYTES, data + whole * MG_VGPR_BYTES);
    } else {
        emit(lowering, mg_step_load_format, step, mg_lower_register(&instruction->dst), MG_READ);
    }
}

static void lower_atomic(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_operand *data = instruction->src;
    enum mg_type type = lowering->info->src[0];
    unsigned dwords = mg_isa_type_dwords(type);
    struct mg_step step = addressed(lowering, type);
    step.access.flushes = type == MG_TYPE_F32 && lowering->features->atomics_flush_f32;
    step.access.polls = instruction->dst.kind != MG_OPERAND_NONE;
    step.sdst = mg_lower_register(&data[0]);
    if (data[1].kind == MG_OPERAND_VGPR && data[1].index != data[0].index + dwords) {
        step.sdst = mg_lower_temporary(lowering, 2 * dwords);
        mg_lower_move(lowering, step.sdst, mg_lower_register(&data[0]), dwords);
        mg_lower_move(lowering, step.sdst + dwords * MG_VGPR_BYTES, mg_lower_register(&data[1]), dwords);
    }
    uint32_t result =
        step.access.polls ? mg_lower_register(&instruction->dst) : mg_lower_temporary(lowering, dwords);
    emit(lowering, lowering->backend->ops[instruction->op], step, result, MG_READ | MG_WRITE);
}

/* The DS instructions with two offsets, as two accesses. */
static void lower_two_places(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum mg_shape shape = lowering->info->shape;
    unsigned dwords = shape == MG_SHAPE_LOAD2 ? instruction->dst.dwords / 2U : instruction->src[0].dwords;
    struct mg_step step = addressed(lowering, dwords == 2 ? MG_TYPE_U64 : MG_TYPE_U32);
    step.access.polls = shape == MG_SHAPE_ATOMIC2;
    int64_t unit = step.access.bytes * (mg_lower_has_flag(lowering, MG_OP_FLAG_STRIDE64) ? 64 : 1);
    int64_t offsets[2] = {(instruction->memory.offset & 0xff) * unit,
                          (instruction->memory.offset >> 8 & 0xff) * unit};

    uint32_t results = mg_lower_register(&instruction->dst), half = dwords * MG_VGPR_BYTES;
    bool staged =
        shape == MG_SHAPE_ATOMIC2 && (mg_lower_overlap(&instruction->dst, &instruction->memory.vaddr) ||
                                      mg_lower_overlap(&instruction->dst, &instruction->src[1]));
    if (staged)
        results = mg_lower_temporary(lowering, 2 * dwords);
    /* The half of a result that overwrites the address comes last, as does the first of two stores. */
    bool second_first = shape == MG_SHAPE_STORE2 || (shape == MG_SHAPE_LOAD2 && step.src[0] - results < half);
    for (unsigned turn = 0; turn < 2; turn++) {
        unsigned n = turn ^ second_first;
        step.offset = offsets[n];
        step.sdst = mg_lower_register(&instruction->src[n]);
        if (shape == MG_SHAPE_LOAD2)
            emit_load(lowering, step, results + n * half);
        else if (shape == MG_SHAPE_STORE2)
            emit_store(lowering, step, step.sdst);
        else if (n == 1 && offsets[0] == offsets[1]) /* Equal offsets make one access. */
            mg_lower_move(lowering, results + half, results, dwords);
        else
            emit(lowering, lowering->backend->ops[instruction->op], step, results + n * half,
                 MG_READ | MG_WRITE);
    }
    if (staged)
        mg_lower_move(lowering, mg_lower_register(&instruction->dst), results, 2 * dwords);
}

static void lower_transposing_read(struct mg_lowering *lowering)
{
    /* Hardware wants all lanes active. Any that are not give 0 here. */
    uint32_t loaded = mg_lower_vector(lowering, &(struct mg_operand){0}, lowering->instruction.dst.dwords);
    emit_load(lowering, addressed(lowering, lowering->info->dst), loaded);
    mg_lower_unary(lowering, lowering->backend->ops[lowering->instruction.op],
                   mg_lower_register(&lowering->instruction.dst), loaded, 0);
}

static void lower_special(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    uint32_t result = mg_lower_register(&instruction->dst), data = mg_lower_register(&instruction->src[0]);
    switch (instruction->op) {
    case MG_OP_ds_swizzle_b32:
        mg_lower_swizzle(lowering);
        break;
    case MG_OP_ds_read_addtid_b32:
        emit_load(lowering, by_lane_in_lds(lowering, 4, 0xffff), result);
        break;
    case MG_OP_ds_write_addtid_b32:
        emit_store(lowering, by_lane_in_lds(lowering, 4, 0xffff), data);
        break;
    case MG_OP_ds_read_b64_tr_b16:
    case MG_OP_ds_read_b64_tr_b8:
    case MG_OP_ds_read_b96_tr_b6:
    case MG_OP_ds_read_b64_tr_b4:
        lower_transposing_read(lowering);
        break;
    case MG_OP_ds_atomic_async_barrier_arrive_b64:
        arrive_at_barrier(lowering, vector_address(lowering));
        break;
    case MG_OP_ds_append:
    case MG_OP_ds_consume: {
        struct mg_step step = {.control = lowering->features->lds_address_mask,
                               .offset = instruction->memory.offset};
        emit(lowering, lowering->backend->ops[instruction->op], step, result, 0);
        break;
    }
    default: {
        struct mg_step step = addressed(lowering, MG_TYPE_U32);
        step.sdst = data;
        emit(lowering, lowering->backend->ops[instruction->op], step, result, 0);
    }
    }
}

static void lower_wave_sync(struct mg_lowering *lowering)
{
    struct mg_step *step = mg_lower_emit(lowering, mg_step_wave_sync);
    step->sdst = mg_step_vgpr(lowering->instruction.src[0].index);
    step->offset = lowering->instruction.memory.offset;
    mg_lower_stop(lowering, MG_STOP_GWS, lowering->instruction.op);
}

bool mg_lower_memory_instruction(struct mg_lowering *lowering)
{
    const struct mg_op_info *info = lowering->info;
    /* The driver gives compute processes no GDS, and no partly resident memory for tfe to report on. */
    if ((lowering->instruction.memory.gds && info->shape != MG_SHAPE_WAVE_SYNC) ||
        lowering->instruction.memory.tfe)
        return false;
    if (lowering->instruction.format == MG_FORMAT_MIMG && info->shape != MG_SHAPE_TENSOR)
        return mg_lower_image(lowering);
    switch (info->shape) {
    case MG_SHAPE_LOAD:
        if (mg_lower_has_flag(lowering, MG_OP_FLAG_TRANSPOSES))
            lower_transposing_load(lowering);
        else if (lowering->instruction.format == MG_FORMAT_SMEM && info->dst == MG_TYPE_B96)
            lower_three_scalars(lowering);
        else
            lower_load(lowering, info->dst);
        break;
    case MG_SHAPE_LOAD_TO_LDS:
        lower_load(lowering, info->src[0]);
        break;
    case MG_SHAPE_STORE: {
        uint32_t data = stored_data(lowering);
        emit_store(lowering, addressed(lowering, info->src[0]), data);
        break;
    }
    case MG_SHAPE_LOAD_FORMAT:
        lower_formatted(lowering, info->dst, false);
        break;
    case MG_SHAPE_STORE_FORMAT:
        lower_formatted(lowering, info->src[0], true);
        break;
    case MG_SHAPE_ATOMIC:
        lower_atomic(lowering);
        break;
    case MG_SHAPE_LDS_SPECIAL:
        lower_special(lowering);
        break;
    case MG_SHAPE_WAVE_SYNC:
        lower_wave_sync(lowering);
        break;
    case MG_SHAPE_ASYNC_LOAD:
    case MG_SHAPE_ASYNC_STORE:
        lower_async_copy(lowering);
        break;
    case MG_SHAPE_TENSOR:
        lower_tensor(lowering);
        break;
    case MG_SHAPE_FENCE:
        /* A workgroup runs on one thread. */
        if (lowering->features->cache_bits != MG_CACHE_BITS_SCOPE ||
            lowering->instruction.memory.scope >= MG_SCOPE_AGENT)
            mg_lower_emit(lowering, mg_step_fence);
        break;
    default:
        lower_two_places(lowering);
    }
    return true;
}
