/* An earlier product moves down to the next one, as long as nothing between changes its factors or needs its
 * sums.
 */
#include "jit/products.h"

#include "wave/matrix_plan.h"

static const struct mg_matrix_plan *plan_to_join(const struct mg_graph *graph, const struct mg_action *action)
{
    const struct mg_step *step = &graph->steps[action->first_step];
    enum mg_op op = graph->sources[action->source].instruction.op;
    if (action->kind || action->step_count != 1 || mg_isa_op_info(op)->shape != MG_SHAPE_MATRIX ||
        step->run != mg_wave_backend->ops[op])
        return NULL;
    const struct mg_matrix_plan *plan = step->data;
    return mg_matrix_may_be_joined(plan) ? plan : NULL;
}

static void add_operand(struct mg_register_set *set, uint32_t offset, unsigned dwords)
{
    mg_register_set_add(set, mg_jit_vgpr_at(offset), dwords);
}

/* The next action that the products cannot pass, which is at the latest the node's last. */
static struct mg_action *find_obstacle(const struct mg_graph *graph, struct mg_action *action,
                                       const struct mg_matrix_plan *plan)
{
    struct mg_register_set sums = {0}, used = action->reads.active;
    add_operand(&sums, plan->d, plan->result_dwords);
    for (action++;; action++) {
        const struct mg_source *source = &graph->sources[action->source];
        struct mg_registers_written written = {0};
        if (action->is_joined)
            continue;
        mg_jit_add_writes(graph, action, &written);
        bool is_plain = action->kind ? action->kind->role < MG_ROLE_BRANCH
                                     : mg_jit_is_matrix_product(&source->instruction);
        if (!is_plain || source->may_end_lockstep || action->exec_change != MG_EXEC_KEPT ||
            mg_jit_meet(&action->reads.active, &sums) || mg_jit_meet(&written.vectors, &used))
            return action;
    }
}

void mg_jit_join_products(struct mg_graph *graph, const struct mg_node *node, struct mg_code_cache *cache)
{
    struct mg_action *actions = &graph->actions[node->first_action];
    if (node->leaves)
        return;
    for (struct mg_action *first = actions; first < actions + node->action_count; first++) {
        const struct mg_matrix_plan *plan = first->is_joined ? NULL : plan_to_join(graph, first), *next;
        if (!plan)
            continue;
        struct mg_matrix_series series = {plan, 1, {plan->a.registers}, {plan->b.registers}};
        struct mg_action *last = first;
        while (series.count < mg_matrix_longest_series(plan)) {
            struct mg_action *obstacle = find_obstacle(graph, last, plan);
            bool is_alike = graph->sources[obstacle->source].instruction.op ==
                            graph->sources[first->source].instruction.op;
            if (!is_alike || !(next = plan_to_join(graph, obstacle)) || next->d != plan->d)
                break;
            series.a[series.count] = next->a.registers;
            series.b[series.count++] = next->b.registers;
            mg_jit_unite(&obstacle->reads.active, &last->reads.active);
            obstacle->reads.inactive = obstacle->reads.active;
            last->is_joined = true;
            last = obstacle;
        }
        if (series.count > 1) {
            struct mg_matrix_series *kept = mg_code_cache_alloc(cache, sizeof *kept);
            *kept = series;
            graph->steps[last->first_step] = (struct mg_step){mg_wave_backend->multiply_series, .data = kept};
        }
    }
}
