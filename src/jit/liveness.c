/* Which registers may still be read, at each action of a region. */
#include <string.h>

#include "jit/graph.h"
#include "wave/lower/lower.h"
#include "wave/memory.h"

static void remove_range(struct mg_register_set *set, unsigned first, unsigned count)
{
    for (unsigned index = first; index < first + count; index++)
        set->words[index / 64] &= ~(UINT64_C(1) << index % 64);
}

static void unite_all(struct mg_liveness *live, const struct mg_liveness *other)
{
    mg_jit_unite(&live->active, &other->active);
    mg_jit_unite(&live->inactive, &other->inactive);
    mg_jit_unite(&live->scalar, &other->scalar);
}

static void add_register(struct mg_liveness *reads, uint32_t offset, unsigned dwords)
{
    if (offset >= mg_step_vgpr(0))
        mg_register_set_add(&reads->active, mg_jit_vgpr_at(offset), dwords);
    else
        mg_register_set_add(&reads->scalar, mg_jit_sgpr_at(offset), dwords);
}

static bool touches_exec(uint32_t offset, unsigned dwords)
{
    return dwords && offset < mg_step_sgpr(MG_SGPR_EXEC + 2) &&
           offset + dwords * 4 > mg_step_sgpr(MG_SGPR_EXEC);
}

static enum mg_exec_change scalar_exec_change(const struct mg_kind *kind, const struct mg_step *step,
                                              unsigned lanes)
{
    uint32_t exec = mg_step_sgpr(MG_SGPR_EXEC);
    if (!kind->swaps_exec && !touches_exec(step->dst, kind->dst_dwords))
        return MG_EXEC_KEPT;
    if (kind->dst_dwords != lanes / 32 || (!kind->swaps_exec && step->dst != exec))
        return MG_EXEC_REPLACED;
    bool is_first = !kind->swaps_exec && step->src[0] == exec,
         is_source = is_first || kind->swaps_exec || step->src[1] == exec;
    uint64_t flags = mg_isa_op_info(kind->op)->flags;
    if ((flags & MG_OP_FLAG_BITWISE_AND && is_source) || (flags & MG_OP_FLAG_BITWISE_AND_NOT && is_first))
        return MG_EXEC_NARROWED;
    return flags & MG_OP_FLAG_BITWISE_OR && is_source ? MG_EXEC_WIDENED : MG_EXEC_REPLACED;
}

static void add_address(struct mg_liveness *reads, const struct mg_step *step)
{
    const struct mg_access *access = &step->access;
    bool is_pair = access->form == MG_ADDRESS_FLAT || access->form == MG_ADDRESS_GLOBAL;
    bool is_optional = access->form == MG_ADDRESS_SCRATCH || access->form == MG_ADDRESS_BUFFER;
    add_register(reads, step->src[0], is_optional ? access->has_offset + access->has_index : 1 + is_pair);
    if (access->form == MG_ADDRESS_FLAT || access->form == MG_ADDRESS_SCRATCH)
        mg_register_set_add(&reads->scalar, MG_SGPR_FLAT_SCRATCH, 2);
    if (is_pair || access->form == MG_ADDRESS_LDS)
        return;
    add_register(reads, step->src[1], access->form == MG_ADDRESS_BUFFER ? 4 : 2);
    add_register(reads, step->src[2], 1);
}

void mg_jit_describe_step(struct mg_action *action, const struct mg_step *step, unsigned lanes)
{
    const struct mg_kind *kind = action->kind;
    struct mg_liveness *reads = &action->reads;
    for (unsigned n = 0; n < 3; n++)
        add_register(reads, n == 2 && kind->reads_dst ? step->dst : step->src[n],
                     kind->src_dwords[n] == MG_KIND_MASK ? lanes / 32 : kind->src_dwords[n]);
    if (kind->reads_vcc)
        mg_register_set_add(&reads->scalar, MG_SGPR_VCC, lanes / 32);
    if (kind->reads_scc)
        mg_register_set_add(&reads->scalar, MG_JIT_SCC, 1);
    if (kind->makes_mask && touches_exec(step->sdst, lanes / 32))
        action->exec_change = MG_EXEC_REPLACED;

    switch (kind->role) {
    case MG_ROLE_SCALAR:
        action->exec_change = scalar_exec_change(kind, step, lanes);
        break;
    case MG_ROLE_PERMUTE:
        add_register(reads, step->sdst, 1);
        break;
    case MG_ROLE_READ_LANE:
        reads->inactive = reads->active;
        action->exec_change = touches_exec(step->dst, 1) ? MG_EXEC_REPLACED : MG_EXEC_KEPT;
        break;
    case MG_ROLE_SPLAT:
        add_register(reads, step->src[0], 1);
        break;
    case MG_ROLE_SCALAR_LOAD:
        add_register(reads, step->src[1], 2);
        add_register(reads, step->src[2], 1);
        action->exec_change =
            touches_exec(step->dst, mg_memory_dwords(step)) ? MG_EXEC_REPLACED : MG_EXEC_KEPT;
        break;
    case MG_ROLE_STORE:
        add_register(reads, step->dst, mg_memory_dwords(step));
        /* fall through */
    case MG_ROLE_LOAD:
        add_address(reads, step);
        break;
    default:
        break;
    }
}

static unsigned dwords_in_field(uint32_t field, const struct mg_operand *operands, size_t count)
{
    for (size_t n = 0; n < count; n++)
        if (operands[n].kind == MG_OPERAND_VGPR && mg_lower_register(&operands[n]) == field)
            return 1;
    return field >= mg_step_vgpr(MG_VGPR_FIRST_TEMPORARY) ? 1 : 2;
}

/* A handler may find a scalar source in its plan, and not in its step's fields. */
static bool may_plan_with_splats(const struct mg_instruction *instruction)
{
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    if (shape == MG_SHAPE_MATRIX)
        return instruction->src[2].kind != MG_OPERAND_VGPR || instruction->format == MG_FORMAT_VOP3PX2;
    return shape > MG_SHAPE_CROSS_LANE && shape != MG_SHAPE_ATOMIC && shape != MG_SHAPE_LDS_SPECIAL;
}

/* Errs towards more: every operand counts as read, the results too, and so does every register that a
 * step's fields could name. */
void mg_jit_describe_call(struct mg_action *action, const struct mg_instruction *instruction,
                          const struct mg_step *steps)
{
    struct mg_liveness *reads = &action->reads;
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    const struct mg_operand operands[] = {instruction->dst,
                                          instruction->sdst,
                                          instruction->src[0],
                                          instruction->src[1],
                                          instruction->src[2],
                                          instruction->matrix.scale[0],
                                          instruction->matrix.scale[1],
                                          instruction->memory.vaddr,
                                          instruction->memory.sbase,
                                          instruction->memory.soffset};
    for (size_t n = 0; n < MG_COUNT(operands); n++)
        if (operands[n].kind == MG_OPERAND_SGPR || operands[n].kind == MG_OPERAND_VGPR)
            add_register(reads, mg_lower_register(&operands[n]), operands[n].dwords);
    for (const struct mg_step *step = steps; step < steps + action->step_count && shape != MG_SHAPE_STOP;
         step++) {
        const uint32_t fields[] = {step->dst, step->sdst, step->src[0], step->src[1], step->src[2]};
        for (size_t n = 0; n < MG_COUNT(fields); n++)
            add_register(reads, fields[n], dwords_in_field(fields[n], operands, MG_COUNT(operands)));
        if (!instruction->dpp.present && (touches_exec(step->dst, 1) || touches_exec(step->sdst, 1)))
            action->exec_change = MG_EXEC_REPLACED;
    }
    if (shape != MG_SHAPE_STOP) {
        mg_register_set_add(&reads->scalar, MG_SGPR_FLAT_SCRATCH,
                            instruction->format > MG_FORMAT_DS || instruction->format == MG_FORMAT_SMEM ? 2
                                                                                                        : 0);
        mg_register_set_add(&reads->scalar, MG_SGPR_VCC, 2);
        if (may_plan_with_splats(instruction))
            mg_register_set_add(&reads->active, MG_VGPR_FIRST_TEMPORARY, MG_LOWER_KEPT_SPLATS);
        mg_register_set_add(&reads->scalar, MG_JIT_SCC, 1);
    }
    mg_register_set_add(&reads->scalar, MG_SGPR_M0, 1);
    if (instruction->format == MG_FORMAT_MIMG) {
        /* On GFX9 the image's shape says how many follow the first: up to three coordinates and a level. */
        for (unsigned n = 0; n < mg_max(instruction->memory.vaddr.dwords, 4); n++)
            mg_register_set_add(&reads->active, mg_isa_image_address(instruction, n), 1);
        mg_register_set_add(&reads->scalar, instruction->image.sampler.index,
                            instruction->image.sampler.dwords);
    }
    if (shape == MG_SHAPE_MATRIX && action->step_count == 1)
        reads->scalar = (struct mg_register_set){0};
    if (shape == MG_SHAPE_INDEXED_MOVE)
        mg_register_set_add(&reads->active, 0, MG_VGPR_COUNT);
    remove_range(&reads->active, MG_VGPR_FIRST_TEMPORARY + MG_LOWER_KEPT_SPLATS,
                 MG_VGPR_FILE - MG_VGPR_FIRST_TEMPORARY - MG_LOWER_KEPT_SPLATS);

    bool is_scalar = instruction->format <= MG_FORMAT_SMEM;
    if (is_scalar && shape != MG_SHAPE_STOP && shape != MG_SHAPE_PROGRAM_COUNTER)
        mg_register_set_add(&reads->scalar, 0, MG_SGPR_COUNT);
    if ((is_scalar && shape != MG_SHAPE_STOP) ||
        mg_isa_op_info(instruction->op)->flags & MG_OP_FLAG_WRITES_EXEC)
        action->exec_change = MG_EXEC_REPLACED;
    bool keeps_to_active_lanes =
        instruction->format >= MG_FORMAT_DS && shape != MG_SHAPE_LDS_SPECIAL && shape != MG_SHAPE_WAVE_SYNC;
    if (!keeps_to_active_lanes)
        reads->inactive = reads->active;
}

static void remove_writes(struct mg_liveness *live, const struct mg_kind *kind, const struct mg_step *step,
                          unsigned lanes)
{
    bool is_load = kind->role == MG_ROLE_LOAD || kind->role == MG_ROLE_SCALAR_LOAD;
    unsigned dwords = is_load ? mg_memory_dwords(step) : kind->dst_dwords;
    if (kind->writes_scc)
        remove_range(&live->scalar, MG_JIT_SCC, 1);
    if (mg_jit_writes_scalars(kind))
        remove_range(&live->scalar, mg_jit_sgpr_at(step->dst), dwords);
    else if (dwords)
        remove_range(&live->active, mg_jit_vgpr_at(step->dst), dwords);
    if (kind->makes_mask)
        remove_range(&live->scalar, mg_jit_sgpr_at(step->sdst), lanes / 32);
}

static bool is_dead(const struct mg_liveness *live, const struct mg_graph *graph,
                    const struct mg_action *action)
{
    const struct mg_kind *kind = action->kind;
    if (!kind || kind->role != MG_ROLE_VECTOR)
        return false;
    struct mg_liveness without = *live;
    remove_writes(&without, kind, &graph->steps[action->first_step], graph->lanes);
    return action->exec_change == MG_EXEC_KEPT && memcmp(&without, live, sizeof without) == 0;
}

static void step_backward(struct mg_liveness *live, const struct mg_graph *graph, struct mg_action *action)
{
    action->is_dead = action->is_joined || is_dead(live, graph, action);
    if (action->is_dead)
        return;
    struct mg_register_set active = live->active;
    if (action->exec_change == MG_EXEC_NARROWED || action->exec_change == MG_EXEC_REPLACED)
        mg_jit_unite(&live->active, &live->inactive);
    if (action->exec_change == MG_EXEC_WIDENED || action->exec_change == MG_EXEC_REPLACED)
        mg_jit_unite(&live->inactive, &active);
    if (action->kind)
        remove_writes(live, action->kind, &graph->steps[action->first_step], graph->lanes);
    unite_all(live, &action->reads);
    if (action->is_whole)
        live->inactive = (struct mg_register_set){0};
    mg_register_set_add(&live->scalar, MG_SGPR_EXEC, 2);
}

static struct mg_liveness live_after(const struct mg_graph *graph, const struct mg_node *node,
                                     bool keeps_final_registers)
{
    struct mg_liveness live = {0};
    bool reads_all = node->leaves || (!node->target_count && keeps_final_registers);
    for (unsigned n = 0; n < node->target_count; n++) {
        if (node->successors[n] == MG_NODE_UNKNOWN)
            reads_all = true;
        else
            unite_all(&live, &graph->actions[graph->nodes[node->successors[n]].first_action].live);
    }
    if (reads_all)
        memset(&live, 0xff, sizeof live);
    remove_range(&live.active, MG_VGPR_FIRST_TEMPORARY, MG_VGPR_FILE - MG_VGPR_FIRST_TEMPORARY);
    remove_range(&live.inactive, MG_VGPR_FIRST_TEMPORARY, MG_VGPR_FILE - MG_VGPR_FIRST_TEMPORARY);
    return live;
}

void mg_jit_find_liveness(struct mg_graph *graph, bool keeps_final_registers)
{
    for (bool changed = true, first_pass = true; changed; first_pass = false) {
        changed = false;
        for (size_t i = graph->node_count; i-- > 0;) {
            struct mg_node *node = &graph->nodes[i];
            struct mg_liveness live = live_after(graph, node, keeps_final_registers);
            if (!first_pass && memcmp(&live, &node->live_after, sizeof live) == 0)
                continue;
            changed = true;
            node->live_after = live;
            for (unsigned n = node->action_count; n-- > 0;) {
                struct mg_action *action = &graph->actions[node->first_action + n];
                step_backward(&live, graph, action);
                action->live = live;
            }
        }
    }
}
