/* Searches through a kernel's nodes. */
#include "jit/lockstep/flow.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

#define BOTH_SPACES (MG_SPACE_LDS | MG_SPACE_GLOBAL)

struct mg_traffic mg_flow_traffic_of(const struct mg_instruction *instruction)
{
    enum mg_pace_access access = instruction->op ? mg_lower_pace_access(instruction) : MG_PACE_NO_ACCESS;
    if (access == MG_PACE_NO_ACCESS)
        return (struct mg_traffic){0};
    if (instruction->format == MG_FORMAT_SMEM && access == MG_PACE_READS)
        return (struct mg_traffic){.scalar_reads = MG_SPACE_GLOBAL};
    uint8_t spaces = instruction->format == MG_FORMAT_DS     ? MG_SPACE_LDS
                     : instruction->format == MG_FORMAT_FLAT ? BOTH_SPACES
                                                             : MG_SPACE_GLOBAL;
    return (struct mg_traffic){
        .reads = mg_lower_pace_reads(instruction) ? spaces : 0,
        .writes = access < MG_PACE_WRITES      ? 0
                  : instruction->memory.to_lds ? MG_SPACE_LDS
                                               : spaces,
    };
}

static void add_traffic(struct mg_traffic *sum, struct mg_traffic traffic)
{
    sum->reads |= traffic.reads;
    sum->writes |= traffic.writes;
    sum->scalar_reads |= traffic.scalar_reads;
}

static void describe_node(struct mg_flow *flow, int index)
{
    const struct mg_graph *graph = flow->graph;
    const struct mg_node *node = &graph->nodes[index];
    struct mg_flow_node *facts = &flow->nodes[index];
    for (unsigned n = 0; n < node->action_count; n++) {
        const struct mg_action *action = &graph->actions[node->first_action + n];
        const struct mg_step *step = &graph->steps[action->first_step];
        add_traffic(&facts->traffic, mg_flow_traffic_of(&graph->sources[action->source].instruction));
        if (!action->is_dead)
            mg_jit_add_writes(graph, action, &facts->written);
        facts->has_calls |= !action->kind;
        facts->has_barrier |= step->run == mg_step_stop && step->control == MG_STOP_BARRIER;
        facts->has_end |= step->run == mg_step_stop && step->control == MG_STOP_END;
    }
}

/* Marks all that can be reached from `first`, without going through `avoided` or on from a barrier. */
static void search(const struct mg_flow *flow, int first, int avoided, bool stops_at_barriers, bool *seen)
{
    MG_AUTO_FREE int *stack = mg_alloc((2 * flow->graph->node_count + 1) * sizeof *stack);
    size_t depth = 0;
    for (stack[depth++] = first; depth;) {
        int index = stack[--depth];
        if (index == MG_NODE_UNKNOWN || index == avoided || seen[index])
            continue;
        seen[index] = true;
        const struct mg_node *node = &flow->graph->nodes[index];
        for (unsigned n = 0; n < node->target_count && !(stops_at_barriers && flow->nodes[index].has_barrier);
             n++)
            stack[depth++] = node->successors[n];
    }
}

/* The successor that is further on is visited first, so that it comes last. */
static void find_order(struct mg_flow *flow, int entry)
{
    const struct mg_graph *graph = flow->graph;
    MG_AUTO_FREE int *stack = mg_alloc(graph->node_count * sizeof *stack);
    MG_AUTO_FREE bool *seen = mg_alloc(graph->node_count);
    size_t depth = 0, place = graph->node_count;
    for (seen[stack[depth++] = entry] = true; depth;) {
        const struct mg_node *node = &graph->nodes[stack[depth - 1]];
        int next = MG_NODE_UNKNOWN;
        for (unsigned n = 0; n < node->target_count; n++)
            if (node->successors[n] > next && !seen[node->successors[n]])
                next = node->successors[n];
        if (next == MG_NODE_UNKNOWN)
            flow->order[--place] = stack[--depth];
        else
            seen[stack[depth++] = next] = true;
    }
    flow->count = (int)(graph->node_count - place);
    for (int rank = 0; rank < flow->count; rank++) {
        flow->order[rank] = flow->order[place + (size_t)rank];
        flow->nodes[flow->order[rank]].rank = rank;
    }
}

static bool is_in_loop(const struct mg_flow *flow, int index)
{
    MG_AUTO_FREE bool *seen = mg_alloc(flow->graph->node_count);
    const struct mg_node *node = &flow->graph->nodes[index];
    for (unsigned n = 0; n < node->target_count; n++)
        search(flow, node->successors[n], MG_NODE_UNKNOWN, false, seen);
    return seen[index];
}

void mg_flow_init(struct mg_flow *flow, const struct mg_graph *graph, int entry)
{
    *flow = (struct mg_flow){graph, mg_alloc(graph->node_count * sizeof *flow->nodes),
                             mg_alloc(graph->node_count * sizeof *flow->order), 0};
    for (size_t index = 0; index < graph->node_count; index++)
        flow->nodes[index].rank = -1;
    find_order(flow, entry);
    flow->nodes[entry].predecessors++;
    for (int rank = 0; rank < flow->count; rank++) {
        int index = flow->order[rank];
        const struct mg_node *node = &graph->nodes[index];
        describe_node(flow, index);
        flow->nodes[index].is_in_loop = is_in_loop(flow, index);
        for (unsigned n = 0; n < node->target_count; n++)
            if (node->successors[n] != MG_NODE_UNKNOWN)
                flow->nodes[node->successors[n]].predecessors++;
    }
}

void mg_flow_free(struct mg_flow *flow)
{
    free(flow->nodes);
    free(flow->order);
}

int mg_flow_continuation(const struct mg_flow *flow, int index)
{
    const struct mg_node *node = &flow->graph->nodes[index];
    const struct mg_action *last = &flow->graph->actions[node->first_action + node->action_count - 1];
    bool only_jumps = node->target_count == 1 && last->kind &&
                      !(node->action_count > 1 && last[-1].kind && last[-1].kind->role == MG_ROLE_BRANCH);
    int next = node->successors[0];
    return only_jumps && next != MG_NODE_UNKNOWN && flow->nodes[next].predecessors == 1 ? next
                                                                                        : MG_NODE_UNKNOWN;
}

bool mg_flow_only_ends(const struct mg_flow *flow, int node)
{
    const struct mg_node *last = &flow->graph->nodes[node];
    for (unsigned n = 0; n + 1 < last->action_count; n++) {
        const struct mg_action *action = &flow->graph->actions[last->first_action + n];
        if (!action->is_dead && (!action->kind || action->kind->role != MG_ROLE_SCALAR))
            return false;
    }
    return flow->nodes[node].has_end;
}

/* On a GPU, the waves that skip something get ahead of the others until the next barrier. That shows only if
 * one of them writes where another reads. */
bool mg_flow_may_park(const struct mg_flow *flow, int join, int other, struct mg_registers_written *written)
{
    size_t count = flow->graph->node_count;
    MG_AUTO_FREE bool *is_between = mg_alloc(count), *is_after = mg_alloc(count);
    search(flow, other, join, false, is_between);
    search(flow, join, MG_NODE_UNKNOWN, true, is_after);
    struct mg_traffic between = {0}, after = {0};
    for (size_t index = 0; index < count; index++) {
        const struct mg_flow_node *node = &flow->nodes[index];
        if (is_after[index])
            add_traffic(&after, node->traffic);
        if (!is_between[index])
            continue;
        if (node->has_barrier)
            return false;
        add_traffic(&between, node->traffic);
        mg_jit_unite(&written->vectors, &node->written.vectors);
        mg_jit_unite(&written->scalars, &node->written.scalars);
    }
    return !(after.writes & (between.reads | between.writes | after.reads)) &&
           !(between.writes & (after.reads | after.scalar_reads));
}

unsigned mg_flow_dominated_size(const struct mg_flow *flow, int node)
{
    MG_AUTO_FREE bool *seen = mg_alloc(flow->graph->node_count);
    search(flow, flow->order[0], node, false, seen);
    unsigned instructions = 0;
    for (int rank = 0; rank < flow->count; rank++)
        instructions += seen[flow->order[rank]] ? 0 : flow->graph->nodes[flow->order[rank]].instructions;
    return instructions;
}
