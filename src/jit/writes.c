/* Which registers an action may write. */
#include "jit/graph.h"
#include "wave/lower/lower.h"
#include "wave/memory.h"

static void add_written(struct mg_registers_written *written, uint32_t offset, unsigned dwords)
{
    if (offset >= mg_step_vgpr(0))
        mg_register_set_add(&written->vectors, mg_jit_vgpr_at(offset), dwords);
    else
        mg_register_set_add(&written->scalars, mg_jit_sgpr_at(offset), dwords);
}

static void add_call_writes(const struct mg_graph *graph, const struct mg_action *action,
                            struct mg_registers_written *written)
{
    const struct mg_instruction *instruction = &graph->sources[action->source].instruction;
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    const struct mg_operand none = {0};
    /* The swaps write their source. */
    const struct mg_operand results[] = {instruction->dst, instruction->sdst, instruction->dual.dst,
                                         shape == MG_SHAPE_CROSS_LANE ? instruction->src[0] : none};
    for (size_t n = 0; n < MG_COUNT(results); n++)
        if (results[n].kind == MG_OPERAND_SGPR || results[n].kind == MG_OPERAND_VGPR)
            add_written(written, mg_lower_register(&results[n]), results[n].dwords);
    const uint32_t kept = mg_step_vgpr(MG_VGPR_FIRST_TEMPORARY),
                   others = kept + MG_LOWER_KEPT_SPLATS * MG_VGPR_BYTES;
    for (unsigned n = 0; n < action->step_count; n++) {
        const struct mg_step *step = &graph->steps[action->first_step + n];
        if (step->run == mg_wave_backend->splat && step->dst >= kept && step->dst < others)
            add_written(written, step->dst, 1);
    }
    add_written(written, others, MG_VGPR_FIRST_INDEX - mg_jit_vgpr_at(others));
    mg_register_set_add(&written->scalars, MG_SGPR_COUNT, MG_SGPR_ZERO - MG_SGPR_COUNT);
    if (instruction->format <= MG_FORMAT_SMEM)
        mg_register_set_add(&written->scalars, MG_JIT_SCC, 1);
}

void mg_jit_add_writes(const struct mg_graph *graph, const struct mg_action *action,
                       struct mg_registers_written *written)
{
    const struct mg_kind *kind = action->kind;
    const struct mg_step *step = &graph->steps[action->first_step];
    if (action->exec_change != MG_EXEC_KEPT)
        mg_register_set_add(&written->scalars, MG_SGPR_EXEC,
                            mg_max(graph->lanes / 32, kind ? kind->dst_dwords : 2));
    if (!kind) {
        add_call_writes(graph, action, written);
        return;
    }
    bool loads = kind->role == MG_ROLE_LOAD || kind->role == MG_ROLE_SCALAR_LOAD;
    add_written(written, step->dst, loads ? mg_memory_dwords(step) : kind->dst_dwords);
    if (kind->makes_mask)
        add_written(written, step->sdst, graph->lanes / 32);
    if (kind->writes_scc)
        mg_register_set_add(&written->scalars, MG_JIT_SCC, 1);
}
