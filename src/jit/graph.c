/* Choosing the blocks of a region, and lowering them to actions. */
#include "jit/graph.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "jit/addresses.h"
#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

/* In instructions. A compiler takes about a second for a thousand. */
enum {
    WHOLE_KERNEL = 500, /* Up to here even code that has not run is taken, so that the cache key is stable. */
    MOST_COMPILED = 2500,
    MOST_LOOKED_AT = 2000, /* Besides those, for liveness. */
};

/* A block as the interpreter cuts it: up to the next branch, whatever jumps into it. */
struct start {
    uint64_t pc;
    unsigned instructions;
    bool has_run, is_taken;
};

struct survey {
    struct start *starts;
    size_t count, capacity;
    unsigned run_instructions, other_instructions;
    bool complete;
};

static bool is_stop(const struct mg_step *step, enum mg_stop reason)
{
    return step->run == mg_step_stop && step->control == reason;
}

/* Where a lowered block goes on. */
static void find_targets(const struct mg_lowering *lowering, struct mg_node *node)
{
    const struct mg_step *last = &lowering->steps[lowering->step_count - 1];
    const struct mg_kind *before = lowering->step_count > 1 ? mg_jit_kind_of(last - 1) : NULL;
    if (last->run == mg_step_jump) {
        bool branches = before && before->role == MG_ROLE_BRANCH;
        if (branches)
            node->targets[node->target_count++] = last[-1].pc;
        if (!branches || lowering->instruction.op != MG_OP_s_branch)
            node->targets[node->target_count++] = last->pc;
    } else if (is_stop(last, MG_STOP_BARRIER) || is_stop(last, MG_STOP_SLEEP)) {
        node->targets[node->target_count++] = lowering->next_pc;
    } else {
        node->leaves = !is_stop(last, MG_STOP_END);
    }
}

static struct start *find_start(const struct survey *survey, uint64_t pc)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->starts[i].pc == pc)
            return &survey->starts[i];
    return NULL;
}

static void add_start(struct survey *survey, const struct mg_wave *wave, uint64_t state, uint64_t pc)
{
    if (find_start(survey, pc))
        return;
    const struct mg_block *block = mg_code_cache_find(wave->tlb->code, pc, state);
    survey->starts =
        mg_alloc_grow(survey->starts, &survey->capacity, survey->count + 1, sizeof *survey->starts);
    survey->starts[survey->count++] = (struct start){pc, 0, block != NULL, block && block->region};
}

/* Breadth first, so that what is left out is what lies furthest on. Those starts keep 0 instructions. */
static struct survey take_survey(const struct mg_wave *wave, uint64_t state, uint64_t origin,
                                 struct mg_lowering *lowering)
{
    struct survey survey = {.complete = true};
    add_start(&survey, wave, state, origin);
    for (size_t i = 0; i < survey.count; i++) {
        struct start *start = &survey.starts[i];
        bool wanted = start->has_run && !start->is_taken;
        unsigned *total = wanted ? &survey.run_instructions : &survey.other_instructions;
        if (*total > (wanted ? MOST_COMPILED : MOST_LOOKED_AT)) {
            survey.complete = false;
            continue;
        }
        mg_lower_begin(lowering, wave, start->pc);
        while (mg_lower_next(lowering))
            continue;
        *total += start->instructions = lowering->instructions;
        struct mg_node node = {0};
        find_targets(lowering, &node);
        for (unsigned n = 0; n < node.target_count; n++)
            add_start(&survey, wave, state, node.targets[n]);
    }
    return survey;
}

static struct mg_action *add_action(struct mg_graph *graph, const struct mg_step *steps, unsigned count)
{
    graph->steps =
        mg_alloc_grow(graph->steps, &graph->step_capacity, graph->step_count + count, sizeof *steps);
    graph->actions = mg_alloc_grow(graph->actions, &graph->action_capacity, graph->action_count + 1,
                                   sizeof *graph->actions);
    struct mg_action *action = &graph->actions[graph->action_count++];
    *action = (struct mg_action){.first_step = (unsigned)graph->step_count, .step_count = count};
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

/* An instruction is written in line whole or not at all. Compiled code holds no address, so one that gives
 * the pc is called. */
static void add_instruction(struct mg_graph *graph, struct mg_addresses *addresses,
                            const struct mg_lowering *lowering, unsigned first)
{
    const struct mg_step *steps = &lowering->steps[first];
    unsigned count = lowering->step_count - first, jumps = count && steps[count - 1].run == mg_step_jump;
    bool in_line = !lowering->info || lowering->info->shape != MG_SHAPE_PROGRAM_COUNTER;
    for (unsigned n = 0; n < count; n++)
        in_line = in_line && mg_jit_kind_of(&steps[n]);
    unsigned called = in_line ? 0 : count - jumps;
    if (called) {
        mg_jit_describe_call(add_action(graph, steps, called), &lowering->instruction, steps);
        mg_jit_follow_call(addresses, &lowering->instruction);
    }
    for (unsigned n = called; n < count; n++)
        add_step(graph, addresses, steps[n]);
}

/* Ends where `next` begins, so that no instruction is compiled twice. Returns whether it runs into that. */
static bool add_node(struct mg_graph *graph, const struct mg_wave *wave, uint64_t pc, uint64_t next,
                     struct mg_lowering *lowering)
{
    struct mg_node node = {.pc = pc, .first_action = (unsigned)graph->action_count};
    bool runs_on = false;
    struct mg_addresses addresses = {0};
    mg_lower_begin(lowering, wave, pc);
    while (!lowering->ends_block) {
        unsigned first = lowering->step_count;
        runs_on = lowering->next_pc == next;
        if (runs_on)
            mg_lower_jump(lowering, next);
        else
            mg_lower_next(lowering);
        add_instruction(graph, &addresses, lowering, first);
    }
    node.instructions = lowering->instructions;
    node.pace = lowering->pace;
    node.action_count = (unsigned)graph->action_count - node.first_action;
    find_targets(lowering, &node);
    graph->nodes = mg_alloc_grow(graph->nodes, &graph->node_capacity, graph->node_count + 1, sizeof node);
    graph->nodes[graph->node_count++] = node;
    return runs_on;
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

static void add_nodes(struct mg_graph *graph, const struct mg_wave *wave, struct survey *survey,
                      bool takes_all, struct mg_lowering *lowering)
{
    size_t kept = 0;
    for (size_t i = 0; i < survey->count; i++)
        if (survey->starts[i].instructions)
            survey->starts[kept++] = survey->starts[i];
    qsort(survey->starts, kept, sizeof *survey->starts, by_pc);

    bool is_run_into = false;
    for (size_t i = 0; i < kept; i++) {
        const struct start *start = &survey->starts[i];
        bool compiled = !start->is_taken && (takes_all || start->has_run || is_run_into);
        is_run_into = add_node(graph, wave, start->pc, i + 1 < kept ? start[1].pc : 0, lowering) && compiled;
        graph->nodes[i].compiled = compiled;
    }
    for (size_t i = 0; i < kept; i++)
        for (unsigned n = 0; n < graph->nodes[i].target_count; n++)
            graph->nodes[i].successors[n] = mg_jit_find_node(graph, graph->nodes[i].targets[n]);
}

void mg_jit_build_graph(struct mg_graph *graph, const struct mg_wave *wave, const struct mg_block *hot,
                        bool eager)
{
    struct mg_lowering *lowering = mg_alloc(sizeof *lowering);
    struct survey survey = take_survey(wave, hot->state, wave->root, lowering);
    const struct start *reached = find_start(&survey, hot->pc);
    if (!reached || !reached->instructions || survey.run_instructions > MOST_COMPILED) {
        free(survey.starts);
        survey = take_survey(wave, hot->state, hot->pc, lowering);
    }
    bool is_small = survey.complete && survey.run_instructions + survey.other_instructions <= WHOLE_KERNEL;
    *graph = (struct mg_graph){.lanes = wave->lanes};
    add_nodes(graph, wave, &survey, eager || is_small, lowering);
    free(survey.starts);
    free(lowering);
}

void mg_jit_free_graph(struct mg_graph *graph)
{
    free(graph->nodes);
    free(graph->actions);
    free(graph->steps);
}
