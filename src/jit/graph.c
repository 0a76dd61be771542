/* Lowering the blocks of a region to actions. */
#include "jit/graph.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "jit/addresses.h"
#include "jit/products.h"
#include "jit/survey.h"
#include "wave/observer.h"
#include "wave/scalar/scalar.h"

static struct mg_action *add_action(struct mg_graph *graph, const struct mg_step *steps, unsigned count)
{
    graph->steps =
        mg_alloc_grow(graph->steps, &graph->step_capacity, graph->step_count + count, sizeof *steps);
    graph->actions = mg_alloc_grow(graph->actions, &graph->action_capacity, graph->action_count + 1,
                                   sizeof *graph->actions);
    struct mg_action *action = &graph->actions[graph->action_count++];
    *action = (struct mg_action){.first_step = (unsigned)graph->step_count,
                                 .step_count = count,
                                 .source = (unsigned)graph->source_count - 1};
    for (unsigned n = 0; n < count; n++)
        graph->steps[graph->step_count++] = steps[n];
    return action;
}

static void add_in_line(struct mg_graph *graph, const struct mg_step *step)
{
    struct mg_action *action = add_action(graph, step, 1);
    action->kind = mg_jit_kind_of(step);
    mg_jit_describe_step(action, step, graph->lanes);
}

static void add_step(struct mg_graph *graph, struct mg_addresses *addresses, struct mg_step step)
{
    struct mg_action original = {.kind = mg_jit_kind_of(&step)};
    mg_jit_describe_step(&original, &step, graph->lanes);
    struct mg_step before;
    if (mg_jit_follow_step(addresses, &original, graph->lanes, &step, &before))
        add_in_line(graph, &before);
    add_in_line(graph, &step);
}

static bool observes_access(const struct mg_step *step)
{
    return mg_wave_observer && step->run == mg_wave_observer->before_access;
}

static void add_call(struct mg_graph *graph, const struct mg_instruction *instruction,
                     const struct mg_step *steps, unsigned count, bool may_read_poison)
{
    struct mg_action *action = add_action(graph, steps, count);
    mg_jit_describe_call(action, instruction, steps);
    action->may_read_poison = may_read_poison;
    for (unsigned n = 0; n < count; n++)
        if (observes_access(&steps[n]))
            action->access_plan = n ? NULL : steps[n].data;
}

/* An instruction is written in line whole or not at all. Compiled code holds no address, so one that gives
 * the pc is called. */
static void add_instruction(struct mg_graph *graph, struct mg_addresses *addresses,
                            const struct mg_lowering *lowering, unsigned first)
{
    static const struct mg_kind order = {.role = MG_ROLE_ORDER};
    if (first < lowering->step_count && mg_wave_observer &&
        lowering->steps[first].run == mg_wave_observer->before_instruction)
        add_action(graph, &lowering->steps[first++], 1)->kind = &order;
    const struct mg_step *steps = &lowering->steps[first];
    unsigned count = lowering->step_count - first, jumps = count && steps[count - 1].run == mg_step_jump;
    bool in_line = !lowering->info || lowering->info->shape != MG_SHAPE_PROGRAM_COUNTER;
    bool may_read_poison =
        count > jumps && steps[count - jumps - 1].run == mg_lower_leave_if_observed_closely;
    unsigned own = count - jumps - may_read_poison;
    for (unsigned n = 0; n < own; n++)
        in_line = in_line && (mg_jit_kind_of(&steps[n]) || observes_access(&steps[n]));
    if (!in_line && own) {
        add_call(graph, &lowering->instruction, steps, own, may_read_poison);
        mg_jit_follow_call(addresses, &lowering->instruction);
    }
    for (unsigned n = 0; in_line && n < own; n++) {
        const void *plan = observes_access(&steps[n]) ? steps[n++].data : NULL;
        add_step(graph, addresses, steps[n]);
        struct mg_action *action = &graph->actions[graph->action_count - 1];
        action->access_plan = plan;
        action->may_read_poison =
            plan && mg_wave_observer->looks_for_poison && action->kind->role != MG_ROLE_STORE;
    }
    if (jumps)
        add_step(graph, addresses, steps[count - 1]);
}

static void add_source(struct mg_graph *graph, const struct mg_lowering *lowering, unsigned number)
{
    struct mg_source source = {.pc = lowering->next_pc, .number = number, .ends_node = lowering->ends_block};
    if (lowering->instructions > number) {
        source.instruction = lowering->instruction;
        source.pc = lowering->pc;
    }
    graph->sources =
        mg_alloc_grow(graph->sources, &graph->source_capacity, graph->source_count + 1, sizeof source);
    graph->sources[graph->source_count++] = source;
}

/* Lockstep code may leave before these, where no address may be half made, and no product put off. */
static bool may_end_lockstep(const struct mg_lowering *lowering, unsigned first)
{
    for (const struct mg_step *step = lowering->steps + first; step < lowering->steps + lowering->step_count;
         step++) {
        const struct mg_kind *kind = mg_jit_kind_of(step);
        enum mg_role role = kind ? kind->role : MG_ROLE_JUMP;
        if (observes_access(step) || (role == MG_ROLE_LOAD && step->access.fenced) ||
            (role == MG_ROLE_SCALAR_LOAD && lowering->pace.access >= MG_PACE_WRITES) ||
            (role == MG_ROLE_STORE && lowering->pace.access == MG_PACE_SIGNALS))
            return true;
    }
    return false;
}

/* Ends where `next` begins, so that no instruction is compiled twice. */
static void add_node(struct mg_graph *graph, const struct mg_wave *wave, uint64_t pc, uint64_t next,
                     struct mg_lowering *lowering)
{
    struct mg_node node = {.pc = pc, .first_action = (unsigned)graph->action_count};
    struct mg_addresses addresses = {0};
    mg_lower_begin(lowering, wave, pc);
    while (!lowering->ends_block) {
        unsigned first = lowering->step_count, number = lowering->instructions;
        if (lowering->next_pc == next)
            mg_lower_jump(lowering, next);
        else
            mg_lower_next(lowering);
        add_source(graph, lowering, number);
        if ((graph->sources[graph->source_count - 1].may_end_lockstep = may_end_lockstep(lowering, first)))
            addresses = (struct mg_addresses){0};
        add_instruction(graph, &addresses, lowering, first);
    }
    node.instructions = lowering->instructions;
    node.pace = lowering->pace;
    node.action_count = (unsigned)graph->action_count - node.first_action;
    mg_jit_find_targets(lowering, &node);
    mg_jit_join_products(graph, &node, lowering->cache);
    graph->nodes = mg_alloc_grow(graph->nodes, &graph->node_capacity, graph->node_count + 1, sizeof node);
    graph->nodes[graph->node_count++] = node;
}

static int by_pc(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

int mg_jit_find_node(const struct mg_graph *graph, uint64_t pc)
{
    const struct mg_node *node = bsearch(&pc, graph->nodes, graph->node_count, sizeof *node, by_pc);
    return node ? (int)(node - graph->nodes) : MG_NODE_UNKNOWN;
}

static void build(struct mg_graph *graph, const struct mg_wave *wave, struct mg_survey survey,
                  struct mg_lowering *lowering)
{
    *graph = (struct mg_graph){.lanes = wave->lanes, .permuted_bits = mg_wave_permuted_bits(wave)};
    for (size_t i = 0; i < survey.count; i++) {
        const struct mg_start *start = &survey.starts[i];
        add_node(graph, wave, start->pc, i + 1 < survey.count ? start[1].pc : 0, lowering);
        graph->nodes[i].compiled = start->compiled;
    }
    for (size_t i = 0; i < survey.count; i++)
        for (unsigned n = 0; n < graph->nodes[i].target_count; n++)
            graph->nodes[i].successors[n] = mg_jit_find_node(graph, graph->nodes[i].targets[n]);
    free(survey.starts);
}

void mg_jit_build_graph(struct mg_graph *graph, const struct mg_wave *wave, uint64_t pc)
{
    MG_AUTO_FREE struct mg_lowering *lowering = mg_alloc(sizeof *lowering);
    build(graph, wave, mg_jit_survey_region(wave, pc, lowering), lowering);
}

void mg_jit_build_kernel_graph(struct mg_graph *graph, const struct mg_wave *wave, uint64_t most_bytes)
{
    MG_AUTO_FREE struct mg_lowering *lowering = mg_alloc(sizeof *lowering);
    build(graph, wave, mg_jit_survey_kernel(wave, most_bytes, lowering), lowering);
}

void mg_jit_free_graph(struct mg_graph *graph)
{
    free(graph->sources);
    free(graph->nodes);
    free(graph->actions);
    free(graph->steps);
}
