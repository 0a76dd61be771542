/* Following a kernel's control flow: first until what is known at each node has settled, then once to write
 * it.
 */
#include "jit/lockstep/translate.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "jit/lockstep/states.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

enum {
    MOST_BYTES = 128 << 10,
    MOST_INSTRUCTIONS = 4096, /* Of those that are reached. They take a compiler a few seconds. */
    MOST_WALKED = 16 * MOST_INSTRUCTIONS,

    /* A side of a branch that the sample does not take is left out if it is longer than this. */
    SHORT_DETOUR = 64,
};

struct node_states {
    struct mg_state in, out[2];
    int join; /* Its number in the frame, counted from 1, if waves park there. */
};

struct translator {
    struct mg_walk walk;
    struct mg_flow flow;
    struct node_states *nodes;
    bool is_writing; /* The states have settled. */
    bool has_failed;
    bool is_typical;
    unsigned walked;
    FILE *resumptions; /* The cases of the switch by which the function is entered again. */
};

/* One way on from a node. */
struct edge {
    int from;
    unsigned number;
    const char *waves; /* A C expression. */
    const struct mg_registers_written *forgotten;
    bool is_typical;
};

static FILE *out_of(const struct translator *translator)
{
    return translator->walk.algebra.uniforms.out;
}

static const struct mg_liveness *live_at(const struct mg_graph *graph, int node)
{
    return &graph->actions[graph->nodes[node].first_action].live;
}

static int target_of(const struct translator *translator, struct edge edge)
{
    return translator->walk.graph->nodes[edge.from].successors[edge.number];
}

static struct mg_exit exit_along(struct translator *translator, struct edge edge)
{
    const struct mg_graph *graph = translator->walk.graph;
    const struct mg_node *from = &graph->nodes[edge.from];
    int target = target_of(translator, edge);
    return mg_walk_describe_exit(&translator->walk, from->targets[edge.number],
                                 target == MG_NODE_UNKNOWN ? &from->live_after : live_at(graph, target));
}

static void write_exit(struct translator *translator, struct mg_exit exit)
{
    fprintf(out_of(translator), "return %u;\n", mg_walk_add_exit(&translator->walk, &exit));
}

/* Gives some waves the registers that are not virtual at a node. */
static void prepare_for(struct translator *translator, int node, const char *waves,
                        const struct mg_state *state)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_state *settled = &translator->nodes[node].in;
    if (!translator->is_writing)
        return;
    bool is_open = false;
    for (unsigned slot = 0; slot < MG_SLOTS; slot++) {
        if (!walk->registers[slot].is_virtual || !mg_walk_is_live(walk, live_at(walk->graph, node), slot) ||
            !mg_state_needs_in_waves(settled, slot))
            continue;
        if (!is_open)
            fprintf(out_of(translator), "FOR_WAVES(%s) {\nIN_WAVE();\n", waves);
        is_open = true;
        mg_walk_write_to_waves(walk, out_of(translator), slot);
    }
    fputs(is_open ? "}\n" : "", out_of(translator));
    /* Only a program that changes its arguments while the kernel runs can upset what has settled. */
    translator->has_failed |= !mg_state_covers(settled, state);
}

static void arrive(struct translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    struct mg_state *state = &translator->nodes[edge.from].out[edge.number];
    mg_state_save(state, &translator->walk, live_at(translator->walk.graph, target), edge.forgotten,
                  edge.is_typical);
    prepare_for(translator, target, edge.waves, state);
}

static void take_edge(struct translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    if (target == MG_NODE_UNKNOWN) {
        write_exit(translator, exit_along(translator, edge));
        return;
    }
    arrive(translator, edge);
    const struct mg_flow_node *nodes = translator->flow.nodes;
    if (nodes[target].rank <= nodes[edge.from].rank) {
        struct mg_exit exit = exit_along(translator, edge);
        exit.is_for_budget = true;
        unsigned number = mg_walk_add_exit(&translator->walk, &exit);
        fprintf(out_of(translator), "ASSUME(frame->budget > 0, %u);\n", number);
        if (translator->is_writing)
            fprintf(translator->resumptions, "case %u: goto node%d;\n", number, target);
    }
    fprintf(out_of(translator), "goto node%d;\n", target);
}

/* The register that a branch tests. */
struct test {
    unsigned slot, dwords;
    bool jumps_if_zero;
};

static struct test test_of(const struct mg_walk *walk)
{
    const struct mg_kind *kind = walk->action->kind;
    bool if_zero = kind->op == MG_OP_s_cbranch_scc0 || kind->op == MG_OP_s_cbranch_vccz ||
                   kind->op == MG_OP_s_cbranch_execz;
    if (kind->reads_scc)
        return (struct test){MG_SLOT_SCC, 1, if_zero};
    if (kind->reads_vcc || if_zero || kind->op == MG_OP_s_cbranch_execnz)
        return (struct test){kind->reads_vcc ? MG_SGPR_VCC : MG_SGPR_EXEC, mg_walk_mask_dwords(walk),
                             if_zero};
    return (struct test){MG_SGPR_ZERO, 1, kind->op == MG_OP_s_branch};
}

/* EXEC that is not empty is most likely whole. */
static void expect_all_lanes(struct mg_walk *walk)
{
    for (unsigned n = 0; n < mg_walk_mask_dwords(walk) && !mg_walk_guess(walk, MG_SGPR_EXEC + n, 1); n++)
        if (walk->registers[MG_SGPR_EXEC + n].form.base.kind != MG_UNIFORM_CONSTANT)
            walk->registers[MG_SGPR_EXEC + n].form.base.sample = walk->registers[MG_SGPR_EXEC + n].guess =
                UINT32_MAX;
}

static bool is_left_out(const struct translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    return target != MG_NODE_UNKNOWN && translator->flow.nodes[target].predecessors == 1 &&
           !mg_walk_is_distrusted(&translator->walk) &&
           mg_flow_dominated_size(&translator->flow, target) > SHORT_DETOUR;
}

static void branch_together(struct translator *translator, int from, struct test test,
                            struct mg_uniform jumps)
{
    struct mg_walk *walk = &translator->walk;
    if (jumps.kind == MG_UNIFORM_CONSTANT) {
        take_edge(translator,
                  (struct edge){from, !jumps.sample, "frame->running", .is_typical = translator->is_typical});
        return;
    }
    unsigned empty = !test.jumps_if_zero;
    for (unsigned turn = 0; turn < 2; turn++) {
        unsigned number = turn ? !empty : empty;
        bool is_sampled = jumps.is_guess || jumps.sample == !number;
        struct edge edge = {from, number, "frame->running",
                            .is_typical = translator->is_typical && is_sampled};
        if (!turn)
            fprintf(out_of(translator), "if (%s%s) {\n", number ? "!" : "", mg_uniform_spell(jumps).text);
        if (turn && test.slot == MG_SGPR_EXEC && !mg_walk_guess(walk, MG_SGPR_EXEC, test.dwords))
            expect_all_lanes(walk);
        if (!is_sampled && is_left_out(translator, edge)) {
            struct mg_exit exit = exit_along(translator, edge);
            exit.assumed_at = walk->pc;
            write_exit(translator, exit);
        } else {
            take_edge(translator, edge);
        }
        fputs(turn ? "" : "}\n", out_of(translator));
    }
}

static unsigned add_join(struct translator *translator)
{
    struct mg_translation *translation = translator->walk.translation;
    translator->has_failed |= translation->join_count == MG_LOCKSTEP_JOINS;
    return translation->join_count < MG_LOCKSTEP_JOINS ? translation->join_count++ : 0;
}

static void leave_apart(struct translator *translator, struct edge first, struct edge second)
{
    struct mg_walk *walk = &translator->walk;
    struct mg_exit exit = exit_along(translator, first);
    if (translator->is_writing) {
        unsigned join = add_join(translator);
        walk->translation->join_exits[join] = mg_walk_add_exit(walk, &exit);
        fprintf(out_of(translator), "PARK(%u, %s);\n", join, first.waves);
    }
    write_exit(translator, exit_along(translator, second));
}

/* `taken` has the waves that jump. Those that skip something wait for the others, if that is harmless. */
static void branch_apart(struct translator *translator, int from, struct test test, bool is_by_wave)
{
    struct mg_walk *walk = &translator->walk;
    FILE *out = out_of(translator);
    const struct mg_node *node = &walk->graph->nodes[from];
    unsigned parking = test.slot == MG_SGPR_EXEC ? !test.jumps_if_zero : node->targets[1] > node->targets[0];
    if (test.slot != MG_SGPR_EXEC && node->successors[!parking] != MG_NODE_UNKNOWN &&
        mg_flow_only_ends(&translator->flow, node->successors[!parking]))
        parking = !parking;
    struct edge ahead = {from, parking, "ahead", .is_typical = translator->is_typical},
                behind = {from, !parking, "frame->running", .is_typical = translator->is_typical};
    int join = target_of(translator, ahead), other = target_of(translator, behind);
    struct mg_registers_written written = {0};
    fprintf(out, "const uint32_t ahead = %s;\nif (ahead) {\n", parking ? "frame->running & ~taken" : "taken");

    if (join != MG_NODE_UNKNOWN && mg_flow_only_ends(&translator->flow, join)) {
        fprintf(out, "END_WAVES(ahead, %u);\n", walk->graph->nodes[join].instructions);
    } else if (join != MG_NODE_UNKNOWN && other != MG_NODE_UNKNOWN &&
               translator->flow.nodes[join].rank > translator->flow.nodes[from].rank &&
               (test.slot == MG_SGPR_EXEC || is_by_wave) &&
               mg_flow_may_park(&translator->flow, join, other, &written)) {
        ahead.forgotten = &written;
        arrive(translator, ahead);
        struct node_states *states = &translator->nodes[join];
        if (!states->join && translator->is_writing)
            states->join = 1 + (int)add_join(translator);
        fprintf(out, "if (ahead == frame->running) goto node%d;\nPARK(%d, ahead);\n", join, states->join - 1);
    } else {
        fputs("if (ahead != frame->running) {\n", out);
        leave_apart(translator, ahead, behind);
        fputs("}\n", out);
        take_edge(translator, ahead);
    }
    fputs("}\n", out);
    take_edge(translator, behind);
}

static void branch(struct translator *translator, int from)
{
    struct mg_walk *walk = &translator->walk;
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    const struct mg_node *node = &walk->graph->nodes[from];
    struct test test = test_of(walk);
    struct mg_uniform is_zero =
        mg_uniform_with(uniforms, mg_walk_uniform(walk, test.slot, test.dwords), MG_EQUAL, 0);
    struct mg_uniform jumps = mg_uniform_with(uniforms, is_zero, MG_XOR, !test.jumps_if_zero);
    bool is_uniform = mg_walk_commit(walk),
         is_by_wave = walk->registers[test.slot].is_affine && !walk->registers[test.slot].is_partial;
    if (!is_uniform) {
        FILE *waves = walk->emitter.stretch.out;
        mg_jit_save_everything(&walk->emitter.stretch, &walk->action->live);
        mg_walk_materialise(walk, test.slot, test.dwords);
        fputs("uint32_t taken = 0;\n", uniforms->out);
        if (test.slot == MG_SLOT_SCC)
            fprintf(waves, "TAKEN_IF(wave->scc != %d);\n", test.jumps_if_zero);
        else
            fprintf(waves, "TAKEN_IF(!mask_in(wave, %u) == %d);\n", test.slot, test.jumps_if_zero);
    }
    mg_walk_close_segment(walk, &node->live_after);
    if (is_uniform)
        branch_together(translator, from, test, jumps);
    else
        branch_apart(translator, from, test, is_by_wave);
}

static bool is_stop(const struct mg_step *step, enum mg_stop reason)
{
    return step->run == mg_step_stop && step->control == reason;
}

/* What reaches the state of one wave, or may wait for another, is for the scheduler to run. */
static bool needs_scheduler(const struct translator *translator, int node, const struct mg_action *action)
{
    const struct mg_graph *graph = translator->walk.graph;
    const struct mg_source *source = &graph->sources[action->source];
    const struct mg_instruction *instruction = &source->instruction;
    const struct mg_step *step = &graph->steps[action->first_step];
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    if (source->ends_node && graph->nodes[node].leaves)
        return true;
    if (shape == MG_SHAPE_STOP)
        return !is_stop(step, MG_STOP_BARRIER) && !is_stop(step, MG_STOP_END);
    if (shape == MG_SHAPE_CONTROL || shape == MG_SHAPE_INDEXED_MOVE)
        return true;
    if (instruction->op && mg_lower_pace_access(instruction) == MG_PACE_SIGNALS)
        return true;
    for (const struct mg_action *part = action;
         part < graph->actions + graph->action_count && part->source == action->source; part++) {
        const struct mg_access *access = &graph->steps[part->first_step].access;
        bool loads = part->kind && part->kind->role == MG_ROLE_LOAD;
        bool polls = loads ? access->fenced && access->form != MG_ADDRESS_LDS
                           : !part->kind && mg_lower_pace_reads(instruction) &&
                                 (shape == MG_SHAPE_ATOMIC || shape == MG_SHAPE_ATOMIC2 ||
                                  instruction->memory.sc0 || instruction->memory.sc1);
        if (polls && translator->flow.nodes[node].is_in_loop)
            return true;
    }
    return false;
}

/* Where the waves have come through a branch, they are usually back at all lanes. Returns whether that can be
 * tested only in the waves. */
static bool assume_all_lanes(struct mg_walk *walk)
{
    unsigned dwords = mg_walk_mask_dwords(walk);
    struct mg_register *exec = &walk->registers[MG_SGPR_EXEC];
    bool is_uniform = true, is_known = true, is_in_waves = true;
    for (unsigned n = 0; n < dwords; n++) {
        is_uniform &= exec[n].is_affine && mg_affine_is_uniform(&exec[n].form);
        is_known &= exec[n].is_affine && mg_affine_is_known(&exec[n].form);
        is_in_waves &= !exec[n].is_affine;
    }
    if (is_known || (!is_uniform && !is_in_waves) ||
        mg_walk_guess(walk, MG_SGPR_EXEC, dwords) != mg_walk_all_lanes(walk))
        return false;
    if (is_in_waves && walk->segment.has_changed_exec)
        return true;
    if (is_uniform)
        mg_uniform_fix(&walk->algebra.uniforms, mg_walk_uniform(walk, MG_SGPR_EXEC, dwords));
    else
        mg_uniform_assume(&walk->algebra.uniforms,
                          mg_uniform_name(&walk->algebra.uniforms, 1, false, "are_all_whole(frame)"));
    bool is_whole = mg_walk_commit(walk);
    mg_walk_materialise(walk, MG_SGPR_EXEC, is_whole ? 0 : dwords);
    for (unsigned n = 0; n < dwords; n++)
        exec[n] = is_whole ? (struct mg_register){mg_affine_of(mg_constant(UINT32_MAX)), .guess = UINT32_MAX,
                                                  .is_affine = true, .is_virtual = exec[n].is_virtual,
                                                  .is_unstored = true}
                           : (struct mg_register){.guess = UINT16_MAX};
    return false;
}

static void split(struct mg_walk *walk, uint64_t pc)
{
    mg_walk_close_segment(walk, &walk->action->live);
    fputs("}\n", walk->algebra.uniforms.out);
    mg_walk_open_segment(walk, pc, &walk->action->live);
}

/* All waves finish their reads before any writes, which keeps the pace. */
static void begin_instruction(struct mg_walk *walk, const struct mg_source *source)
{
    struct mg_segment *segment = &walk->segment;
    struct mg_traffic traffic = mg_flow_traffic_of(&source->instruction);
    bool is_vector = source->instruction.op && source->instruction.format > MG_FORMAT_SMEM;
    if (segment->has_written && traffic.scalar_reads)
        split(walk, source->pc);
    if (is_vector && assume_all_lanes(walk)) {
        split(walk, source->pc);
        assume_all_lanes(walk);
    }
    segment->has_read |= traffic.reads;
    segment->has_written |= traffic.writes;
}

/* s_getpc_b64, whose result is no constant of the code. */
static void give_pc(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_uniform pc = mg_uniform_name(uniforms, 0, true, "table[%zu].constant[0]",
                                           mg_jit_add_steps(&walk->emitter, walk->step, 1));
    unsigned slot = mg_walk_slot(walk->step->dst);
    struct mg_results results = {.count = 2};
    results.items[0] = (struct mg_result){slot, mg_register_of(mg_affine_of(mg_uniform_low(uniforms, pc)))};
    results.items[1] =
        (struct mg_result){slot + 1, mg_register_of(mg_affine_of(mg_uniform_high(uniforms, pc)))};
    mg_walk_finish(walk, &results);
}

static void walk_action(struct mg_walk *walk, const struct mg_source *source)
{
    const struct mg_kind *kind = walk->action->kind;
    if (mg_isa_op_info(source->instruction.op)->shape == MG_SHAPE_PROGRAM_COUNTER)
        give_pc(walk);
    else if (!kind)
        mg_walk_run_in_waves(walk);
    else if (kind->role == MG_ROLE_LOAD || kind->role == MG_ROLE_STORE || kind->role == MG_ROLE_SCALAR_LOAD)
        mg_walk_access(walk);
    else
        mg_walk_compute(walk);
    walk->segment.has_called |= !kind && source->instruction.format >= MG_FORMAT_DS;
    walk->segment.has_changed_exec |= walk->action->exec_change != MG_EXEC_KEPT;
}

/* The node that goes on in the same state, with no label between, or MG_NODE_UNKNOWN. */
static int continuation_of(const struct translator *translator, int index)
{
    const struct mg_node *node = &translator->walk.graph->nodes[index];
    const struct mg_action *last =
        &translator->walk.graph->actions[node->first_action + node->action_count - 1];
    bool only_jumps = node->target_count == 1 && last->kind &&
                      !(node->action_count > 1 && last[-1].kind && last[-1].kind->role == MG_ROLE_BRANCH);
    int next = node->successors[0];
    return only_jumps && next != MG_NODE_UNKNOWN && translator->flow.nodes[next].predecessors == 1
               ? next
               : MG_NODE_UNKNOWN;
}

/* Returns whether the walk goes on into the node's continuation. */
static bool end_node(struct translator *translator, int index)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_node *node = &walk->graph->nodes[index];
    if (walk->action->kind && walk->action->kind->role == MG_ROLE_BRANCH) {
        branch(translator, index);
        return false;
    }
    if (continuation_of(translator, index) != MG_NODE_UNKNOWN)
        return true;
    mg_walk_close_segment(walk, &node->live_after);
    if (node->target_count)
        take_edge(translator,
                  (struct edge){index, 0, "frame->running", .is_typical = translator->is_typical});
    else
        fputs("END_WAVES(frame->running, 0);\n", out_of(translator));
    return false;
}

static bool walk_node(struct translator *translator, int index)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_graph *graph = walk->graph;
    const struct mg_node *node = &graph->nodes[index];
    const struct mg_action *first = &graph->actions[node->first_action];
    struct mg_traffic traffic = translator->flow.nodes[index].traffic;
    translator->walked += node->instructions;
    walk->action = first;
    if ((traffic.writes && walk->segment.has_read) ||
        (walk->segment.has_written && (traffic.reads || traffic.writes || traffic.scalar_reads)))
        split(walk, node->pc);
    for (unsigned counted = 0;; walk->action++) {
        const struct mg_action *action = walk->action;
        const struct mg_source *source = &graph->sources[action->source];
        walk->step = &graph->steps[action->first_step];
        walk->pc = source->pc;
        if (action == first || action[-1].source != action->source) {
            walk->segment.instructions += source->number - counted;
            counted = source->number;
            if (needs_scheduler(translator, index, action)) {
                mg_walk_close_segment(walk, &action->live);
                write_exit(translator, mg_walk_describe_exit(walk, source->pc, &action->live));
                return false;
            }
            begin_instruction(walk, source);
        }
        if (action->kind ? action->kind->role >= MG_ROLE_BRANCH : walk->step->run == mg_step_stop) {
            walk->segment.instructions += node->instructions - counted;
            return end_node(translator, index);
        }
        if (!action->is_dead)
            walk_action(walk, source);
    }
}

static void walk_from(struct translator *translator, int index)
{
    struct mg_walk *walk = &translator->walk;
    const struct node_states *states = &translator->nodes[index];
    const struct mg_node *node = &walk->graph->nodes[index];
    mg_state_load(&states->in, walk);
    translator->is_typical = states->in.is_typical;
    fprintf(out_of(translator), "node%d:\n", index);
    mg_walk_open_segment(walk, node->pc, live_at(walk->graph, index));
    if (states->join) {
        fprintf(out_of(translator), "JOIN(%d);\n", states->join - 1);
        walk->translation->join_exits[states->join - 1] = mg_walk_add_exit(walk, &walk->segment.exit);
    }
    while (walk_node(translator, index))
        index = continuation_of(translator, index);
    fputs("}\n", out_of(translator));
}

/* The frame has the SGPRs that all waves start with. The code gives it the rest. */
static void enter(struct translator *translator, struct mg_state *state)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_group_start *start = walk->start;
    const struct mg_liveness *live = live_at(walk->graph, translator->flow.order[0]);
    mg_state_load(&(struct mg_state){0}, walk);
    mg_walk_open_segment(walk, 0, live);
    for (unsigned slot = 0; slot < MG_SGPR_EXEC; slot++) {
        if (start->shared_sgprs[slot / 64] >> slot % 64 & 1)
            walk->registers[slot] = mg_register_of(mg_affine_of(
                (struct mg_uniform){start->sample_sgprs[slot], slot, MG_UNIFORM_IN_FRAME, false}));
        else
            walk->translation->reads_own_sgprs |= mg_walk_is_live(walk, live, slot);
    }
    unsigned lanes = walk->graph->lanes;
    for (unsigned n = 0; n < 2; n++) {
        uint32_t halves[MG_MOST_WORK_ITEMS] = {0};
        for (unsigned item = 0; item < walk->algebra.tables.items; item++)
            halves[item] =
                (uint32_t)(UINT64_MAX >> (64 - mg_min(start->work_items - (item & -lanes), lanes)) >> 32 * n);
        struct mg_register *exec = &walk->registers[MG_SGPR_EXEC + n];
        *exec = mg_register_of(mg_affine_of_values(&walk->algebra, halves));
        exec->guess = halves[walk->algebra.tables.items - 1];
    }
    walk->registers[MG_SLOT_SCC] = mg_register_of(mg_affine_of(mg_constant(0)));
    walk->registers[MG_SLOT_VGPR] = mg_register_of(mg_affine_of_values(&walk->algebra, start->work_item_ids));
    for (unsigned slot = 0; slot <= MG_SLOT_VGPR; slot++)
        walk->registers[slot].is_virtual = walk->registers[slot].is_unstored =
            walk->registers[slot].is_affine && slot / 2 != MG_SGPR_ZERO / 2;
    mg_walk_close_segment(walk, live);
    mg_state_save(state, walk, live, NULL, true);
    prepare_for(translator, translator->flow.order[0], "frame->running", state);
    fputs("}\n", out_of(translator));
}

static bool is_continuation(const struct translator *translator, int rank)
{
    return rank > 0 &&
           continuation_of(translator, translator->flow.order[rank - 1]) == translator->flow.order[rank];
}

static void meet_forward_edges(struct translator *translator, int rank, const struct mg_state *start)
{
    const struct mg_flow *flow = &translator->flow;
    int index = flow->order[rank];
    struct mg_state *state = &translator->nodes[index].in;
    mg_state_clear(state);
    if (!rank)
        mg_state_meet(state, start, false);
    for (const int *from = flow->order; from < flow->order + rank; from++)
        for (unsigned n = 0; n < flow->graph->nodes[*from].target_count; n++)
            if (flow->graph->nodes[*from].successors[n] == index)
                mg_state_meet(state, &translator->nodes[*from].out[n], false);
}

/* Returns the rank of the first head of a loop that now knows less, or -1. */
static int meet_back_edges(struct translator *translator, int from)
{
    const struct mg_node *node = &translator->walk.graph->nodes[from];
    const struct mg_flow_node *nodes = translator->flow.nodes;
    int first = -1;
    for (unsigned n = 0; n < node->target_count; n++) {
        int head = node->successors[n];
        if (head != MG_NODE_UNKNOWN && nodes[head].rank <= nodes[from].rank &&
            mg_state_meet(&translator->nodes[head].in, &translator->nodes[from].out[n], true) &&
            (first < 0 || nodes[head].rank < first))
            first = nodes[head].rank;
    }
    return first;
}

/* Each loop is walked until it has settled, so that what only its first turn knows goes no further. */
static void settle_states(struct translator *translator)
{
    const struct mg_flow *flow = &translator->flow;
    struct mg_state start = {0};
    enter(translator, &start);
    for (int rank = 0, head = -1; rank < flow->count && translator->walked <= MOST_WALKED;) {
        int index = flow->order[rank], end = rank + 1;
        while (end < flow->count && is_continuation(translator, end))
            end++;
        struct node_states *last = &translator->nodes[flow->order[end - 1]];
        if (head < 0)
            meet_forward_edges(translator, rank, &start);
        mg_state_clear(&last->out[0]);
        mg_state_clear(&last->out[1]);
        if (translator->nodes[index].in.is_reached)
            walk_from(translator, index);
        rewind(out_of(translator));
        head = meet_back_edges(translator, flow->order[end - 1]);
        rank = head < 0 ? end : head;
    }
    translator->has_failed |= translator->walked > MOST_WALKED;
    mg_state_clear(&start);
}

static void begin_output(struct translator *translator)
{
    struct mg_walk *walk = &translator->walk;
    walk->algebra.uniforms.names = walk->emitter.stretch.names = walk->emitter.accesses_in_line = 0;
    walk->emitter.table_count = walk->translation->spill_count = walk->translation->exit_count = 0;
    walk->accesses = walk->gathers = translator->walked = 0;
    mg_tables_forget_places(&walk->algebra.tables);
    while (walk->translation->exit_count < MG_LOCKSTEP_FIRST_EXIT)
        mg_walk_add_exit(walk, &(struct mg_exit){0});
}

static void write_function(struct translator *translator)
{
    struct mg_walk *walk = &translator->walk;
    size_t length, ignored;
    MG_AUTO_FREE char *cases = NULL;
    FILE *out = walk->algebra.uniforms.out = mg_jit_open_text(&walk->translation->source, &length);
    translator->resumptions = mg_jit_open_text(&cases, &ignored);
    translator->is_writing = true;
    begin_output(translator);
    mg_jit_write_definitions(out, walk->graph);
    fputs("#define STOPPED LOCKSTEP_STOPPED\nLOCKSTEP {\nBEGIN_LOCKSTEP();\nif (entry) goto resume;\n", out);
    struct mg_state start = {0};
    enter(translator, &start);
    mg_state_clear(&start);
    for (int rank = 0; rank < translator->flow.count; rank++)
        if (translator->nodes[translator->flow.order[rank]].in.is_reached &&
            !is_continuation(translator, rank))
            walk_from(translator, translator->flow.order[rank]);
    fclose(translator->resumptions);
    fprintf(out, "resume: switch (entry) {\n%sdefault: __builtin_unreachable();\n}\n}\n", cases);
    fclose(out);
    translator->has_failed |= translator->walked > MOST_INSTRUCTIONS;
}

static void translate_graph(struct translator *translator, const struct mg_graph *graph, int entry)
{
    struct mg_walk *walk = &translator->walk;
    struct mg_translation *translation = walk->translation;
    walk->graph = walk->emitter.graph = graph;
    walk->emitter.stretch.lanes = graph->lanes;
    mg_tables_init(&walk->algebra.tables, (unsigned)mg_round_up(walk->start->work_items, graph->lanes));
    mg_flow_init(&translator->flow, graph, entry);
    translator->nodes = mg_alloc(graph->node_count * sizeof *translator->nodes);

    size_t length;
    MG_AUTO_FREE char *discarded = NULL;
    walk->algebra.uniforms.out = mg_jit_open_text(&discarded, &length);
    settle_states(translator);
    fclose(walk->algebra.uniforms.out);
    if (!translator->has_failed)
        write_function(translator);

    translation->steps = walk->emitter.table;
    translation->step_count = walk->emitter.table_count;
    translation->tables = mg_tables_gather(&walk->algebra.tables);
    translation->table_dwords = (size_t)walk->algebra.tables.placed * walk->algebra.tables.items;
    for (struct node_states *states = translator->nodes; states < translator->nodes + graph->node_count;
         states++) {
        mg_state_clear(&states->in);
        mg_state_clear(&states->out[0]);
        mg_state_clear(&states->out[1]);
    }
    free(translator->nodes);
    mg_flow_free(&translator->flow);
    mg_tables_free(&walk->algebra.tables);
}

bool mg_jit_translate(struct mg_translation *translation, const struct mg_wave *wave,
                      const struct mg_group_start *start, const struct mg_distrusted *distrusted)
{
    *translation = (struct mg_translation){0};
    struct mg_graph graph;
    mg_jit_build_kernel_graph(&graph, wave, MOST_BYTES);
    int entry = graph.node_count ? mg_jit_find_node(&graph, wave->pc) : MG_NODE_UNKNOWN;
    MG_AUTO_FREE struct translator *translator = mg_alloc(sizeof *translator);
    translator->has_failed = entry == MG_NODE_UNKNOWN;
    if (!translator->has_failed) {
        struct mg_wave *scratch = mg_alloc_sparse(sizeof *scratch);
        memcpy(scratch, wave, offsetof(struct mg_wave, vgpr));
        translator->walk.start = start;
        translator->walk.distrusted = distrusted;
        translator->walk.scratch = scratch;
        translator->walk.tlb = wave->tlb;
        translator->walk.translation = translation;
        mg_jit_find_liveness(&graph, false);
        translate_graph(translator, &graph, entry);
        mg_alloc_free_sparse(scratch, sizeof *scratch);
    }
    mg_jit_free_graph(&graph);
    return !translator->has_failed;
}

void mg_jit_free_translation(struct mg_translation *translation)
{
    free(translation->source);
    free(translation->steps);
    free(translation->tables);
    free(translation->exits);
    free(translation->spills);
}
