/* Work whose results some waves never use. Where a tile is too small to be shared out, Triton has every wave
 * compute all of it, and all but one end before they would store it. */
#include "jit/lockstep/flow.h"
#include "wave/scalar/scalar.h"

static void subtract(struct mg_register_set *set, const struct mg_register_set *other)
{
    for (size_t i = 0; i < MG_COUNT(set->words); i++)
        set->words[i] &= ~other->words[i];
}

/* A load from global memory may fault. */
static bool has_only_results(const struct mg_graph *graph, const struct mg_action *action)
{
    const struct mg_kind *kind = action->kind;
    if (!kind)
        return mg_jit_is_matrix_product(&graph->sources[action->source].instruction);
    if (kind->role == MG_ROLE_LOAD)
        return graph->steps[action->first_step].access.form == MG_ADDRESS_LDS;
    return kind->role != MG_ROLE_STORE && kind->role != MG_ROLE_SCALAR_LOAD &&
           action->exec_change == MG_EXEC_KEPT;
}

static int only_predecessor(const struct mg_flow *flow, int index)
{
    int rank = flow->nodes[index].rank, before = rank > 0 ? flow->order[rank - 1] : MG_NODE_UNKNOWN;
    bool falls = before != MG_NODE_UNKNOWN && flow->graph->nodes[before].target_count == 1 &&
                 flow->graph->nodes[before].successors[0] == index;
    return falls && flow->nodes[index].predecessors == 1 ? before : MG_NODE_UNKNOWN;
}

/* It goes back only as far as nothing can change which waves end, even outside lockstep code. */
void mg_flow_mark_idle_work(const struct mg_flow *flow, int branching)
{
    const struct mg_graph *graph = flow->graph;
    struct mg_register_set deciding = {0};
    mg_register_set_add(&deciding, MG_JIT_SCC, 1);
    struct mg_registers_written needed = {.scalars = deciding};
    for (int index = branching; index != MG_NODE_UNKNOWN; index = only_predecessor(flow, index)) {
        const struct mg_node *node = &graph->nodes[index];
        for (unsigned n = node->action_count; n-- > 0;) {
            struct mg_action *action = &graph->actions[node->first_action + n];
            struct mg_registers_written written = {0};
            if (action->is_dead || graph->steps[action->first_step].run == mg_step_stop)
                continue;
            mg_jit_add_writes(graph, action, &written);
            if (mg_jit_meet(&written.scalars, &deciding)) {
                if (!action->kind || mg_isa_op_info(action->kind->op)->shape != MG_SHAPE_SCALAR_COMPARE ||
                    mg_register_set_has(&action->reads.scalar, MG_SGPR_EXEC))
                    return;
                deciding = action->reads.scalar;
            }
            action->is_idle = has_only_results(graph, action) &&
                              !mg_jit_meet(&written.vectors, &needed.vectors) &&
                              !mg_jit_meet(&written.scalars, &needed.scalars);
            if (action->is_idle)
                continue;
            if (action->kind && action->is_whole)
                subtract(&needed.vectors, &written.vectors);
            mg_jit_unite(&needed.vectors, &action->reads.active);
            mg_jit_unite(&needed.scalars, &action->reads.scalar);
        }
    }
}
