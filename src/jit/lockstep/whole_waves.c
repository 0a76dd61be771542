/* Where a kernel has all lanes active whatever its data, given that it starts so. There nothing is live in
 * inactive lanes, which liveness cannot see by itself. */
#include <stdlib.h>

#include "base/alloc.h"
#include "jit/lockstep/flow.h"

/* One bit for each SGPR that is known to have all of its bits set. */
typedef unsigned __int128 full_sgprs;

static full_sgprs bits_at(unsigned sgpr, unsigned dwords)
{
    return sgpr + dwords <= MG_SGPR_COUNT ? (full_sgprs)((1U << dwords) - 1) << sgpr : 0;
}

static bool is_full(full_sgprs full, const struct mg_step *step, unsigned n, unsigned dwords)
{
    if (step->src[n] == mg_step_sgpr(MG_SGPR_ZERO))
        return !(~step->constant[n] << (64 - 32 * dwords));
    full_sgprs bits = bits_at(mg_jit_sgpr_at(step->src[n]), dwords);
    return bits && (full & bits) == bits;
}

static full_sgprs after_action(full_sgprs full, const struct mg_graph *graph, const struct mg_action *action)
{
    const struct mg_kind *kind = action->kind;
    const struct mg_step *step = &graph->steps[action->first_step];
    struct mg_registers_written written = {0};
    mg_jit_add_writes(graph, action, &written);
    full_sgprs kept = full & ~((full_sgprs)written.scalars.words[1] << 64 | written.scalars.words[0]);
    if (!kind || kind->role != MG_ROLE_SCALAR || !kind->dst_dwords)
        return kept;
    const struct mg_op_info *info = mg_isa_op_info(kind->op);
    unsigned dwords = kind->dst_dwords;
    full_sgprs exec = bits_at(MG_SGPR_EXEC, dwords), result = bits_at(mg_jit_sgpr_at(step->dst), dwords);
    if (kind->swaps_exec)
        return info->shape == MG_SHAPE_SAVE_EXEC && (full & exec) == exec ? kept | (result & ~exec) : kept;
    bool is_or = info->flags & MG_OP_FLAG_BITWISE_OR,
         copies = kind->op == MG_OP_s_mov_b32 || kind->op == MG_OP_s_mov_b64;
    return ((is_or || copies) && is_full(full, step, 0, dwords)) || (is_or && is_full(full, step, 1, dwords))
               ? kept | result
               : kept;
}

void mg_flow_mark_whole_waves(struct mg_graph *graph, int entry)
{
    const full_sgprs exec = bits_at(MG_SGPR_EXEC, graph->lanes / 32);
    MG_AUTO_FREE full_sgprs *at_start = mg_alloc(graph->node_count * sizeof *at_start);
    for (size_t index = 0; index < graph->node_count; index++)
        at_start[index] = (int)index == entry ? exec : ~(full_sgprs)0;
    for (bool is_changed = true; is_changed;) {
        is_changed = false;
        for (size_t index = 0; index < graph->node_count; index++) {
            const struct mg_node *node = &graph->nodes[index];
            full_sgprs full = at_start[index];
            for (unsigned n = 0; n < node->action_count; n++) {
                struct mg_action *action = &graph->actions[node->first_action + n];
                action->is_whole = (full & exec) == exec;
                full = after_action(full, graph, action);
            }
            for (unsigned n = 0; n < node->target_count; n++) {
                full_sgprs *next =
                    node->successors[n] == MG_NODE_UNKNOWN ? &full : &at_start[node->successors[n]];
                is_changed |= (*next & ~full) != 0;
                *next &= full;
            }
        }
    }
}
