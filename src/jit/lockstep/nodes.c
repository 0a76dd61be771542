/* Going through the instructions of a node: which of them lockstep code can run, and where segments end. */
#include <stdlib.h>

#include "base/alloc.h"
#include "jit/lockstep/translator.h"
#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

enum {
    /* A loop that only reads is unrolled to about this many instructions, so that its sums stay in registers.
     */
    UNROLLED_INSTRUCTIONS = 128,
    MOST_TURNS_UNROLLED = 8,
};

static bool is_stop(const struct mg_step *step, enum mg_stop reason)
{
    return step->run == mg_step_stop && step->control == reason;
}

/* What reaches the state of one wave, or may wait for another, is for the scheduler to run. */
static bool needs_scheduler(const struct mg_translator *translator, int node, const struct mg_action *action)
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
    bool reads_constant = instruction->op == MG_OP_s_getreg_b32 && action->kind;
    if ((shape == MG_SHAPE_CONTROL && !reads_constant) || shape == MG_SHAPE_INDEXED_MOVE)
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
    walk->segment.is_needed_by_all |= !is_whole;
    mg_walk_materialise(walk, MG_SGPR_EXEC, is_whole ? 0 : dwords);
    for (unsigned n = 0; n < dwords; n++)
        exec[n] = is_whole ? (struct mg_register){mg_affine_of(mg_constant(UINT32_MAX)), .guess = UINT32_MAX,
                                                  .is_affine = true, .is_virtual = exec[n].is_virtual,
                                                  .is_unstored = true}
                           : (struct mg_register){.guess = UINT16_MAX};
    return false;
}

/* All waves finish their reads before any writes, which keeps the pace. */
static void begin_instruction(struct mg_walk *walk, const struct mg_source *source)
{
    struct mg_segment *segment = &walk->segment;
    struct mg_traffic traffic = mg_flow_traffic_of(&source->instruction);
    bool is_vector = source->instruction.op && source->instruction.format > MG_FORMAT_SMEM;
    if (segment->has_written && traffic.scalar_reads)
        mg_walk_split(walk, source->pc);
    if (is_vector && assume_all_lanes(walk)) {
        mg_walk_split(walk, source->pc);
        assume_all_lanes(walk);
    }
    mg_walk_prepare_log(walk, &source->instruction);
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
    const struct mg_stretch *stretch = &walk->emitter.stretch;
    if (!kind)
        mg_walk_observe_in_waves(walk);
    long written = ftell(stretch->out);
    unsigned operations = stretch->operations;
    if (kind && kind->role == MG_ROLE_ORDER)
        mg_walk_order(walk);
    else if (mg_isa_op_info(source->instruction.op)->shape == MG_SHAPE_PROGRAM_COUNTER)
        give_pc(walk);
    else if (!kind)
        mg_walk_run_in_waves(walk);
    else if (kind->role == MG_ROLE_LOAD || kind->role == MG_ROLE_STORE || kind->role == MG_ROLE_SCALAR_LOAD)
        mg_walk_access(walk);
    else if (kind->role == MG_ROLE_PERMUTE)
        mg_walk_permute(walk);
    else
        mg_walk_compute(walk);
    walk->segment.is_needed_by_all |=
        !walk->action->is_idle && (ftell(stretch->out) != written || stretch->operations != operations);
    walk->segment.has_called |= !kind && source->instruction.format >= MG_FORMAT_DS;
    walk->segment.has_changed_exec |= walk->action->exec_change != MG_EXEC_KEPT;
}

/* Up to the action that ends it. Returns false if the code leaves before that. */
static bool walk_node(struct mg_translator *translator, int index)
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
        mg_walk_split(walk, node->pc);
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
                mg_translator_leave(translator, mg_walk_describe_exit(walk, source->pc, &action->live));
                return false;
            }
            begin_instruction(walk, source);
        }
        if (action->kind ? action->kind->role >= MG_ROLE_BRANCH : walk->step->run == mg_step_stop) {
            walk->segment.instructions += node->instructions - counted;
            return true;
        }
        if (!action->is_dead)
            walk_action(walk, source);
    }
}

/* Returns the last of the nodes that continue one another, or MG_NODE_UNKNOWN if the code leaves before its
 * end. */
static int walk_chain(struct mg_translator *translator, int index)
{
    while (walk_node(translator, index)) {
        int next = mg_flow_continuation(&translator->flow, index);
        if (next == MG_NODE_UNKNOWN)
            return index;
        index = next;
    }
    return MG_NODE_UNKNOWN;
}

static void begin_node(struct mg_translator *translator, int index)
{
    struct mg_walk *walk = &translator->walk;
    mg_state_load(&translator->nodes[index].in, walk);
    translator->is_typical = translator->nodes[index].in.is_typical;
    mg_walk_open_segment(walk, walk->graph->nodes[index].pc, mg_jit_live_at(walk->graph, index));
}

/* How many turns of a loop at this node one segment should hold. */
static unsigned turns_to_unroll(const struct mg_translator *translator, int head)
{
    const struct mg_flow *flow = &translator->flow;
    unsigned instructions = 0;
    for (int index = head, next;; index = next) {
        const struct mg_node *node = &flow->graph->nodes[index];
        instructions += node->instructions;
        if (flow->nodes[index].traffic.writes || flow->nodes[index].has_calls)
            return 1;
        if ((next = mg_flow_continuation(flow, index)) == MG_NODE_UNKNOWN)
            return node->target_count == 2 && (node->successors[0] == head || node->successors[1] == head)
                       ? (unsigned)mg_min(UNROLLED_INSTRUCTIONS / instructions, MOST_TURNS_UNROLLED)
                       : 1;
    }
}

/* Where any of its assumptions fails, the code goes on with single turns. */
static bool write_turns(struct mg_translator *translator, int head, unsigned turns)
{
    struct mg_walk *walk = &translator->walk;
    begin_node(translator, head);
    walk->segment.fallback = head + 1;
    int last = head;
    bool repeats = true;
    for (unsigned turn = 0; turn < turns && repeats; turn++) {
        if ((last = walk_chain(translator, head)) == MG_NODE_UNKNOWN)
            return false;
        repeats = mg_translator_assume_repeat(translator, last, head) && walk->segment.fallback;
    }
    mg_walk_close_segment(walk, &walk->graph->nodes[last].live_after);
    return repeats && mg_translator_repeat(translator, last, head);
}

static bool unroll(struct mg_translator *translator, int head)
{
    struct mg_uniforms *uniforms = &translator->walk.algebra.uniforms;
    unsigned turns = translator->is_writing ? turns_to_unroll(translator, head) : 1;
    if (turns < 2)
        return false;
    MG_AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = uniforms->out;
    uniforms->out = mg_jit_open_text(&text, &length);
    bool is_done = write_turns(translator, head, turns);
    fclose(uniforms->out);
    uniforms->out = out;
    if (is_done)
        fprintf(out, "%s}\nsingle%d:\n", text, head);
    return is_done;
}

static void write_join(struct mg_translator *translator, int index, unsigned join)
{
    struct mg_walk *walk = &translator->walk;
    mg_state_load(&translator->nodes[index].in, walk);
    struct mg_exit exit =
        mg_walk_describe_exit(walk, walk->graph->nodes[index].pc, mg_jit_live_at(walk->graph, index));
    walk->translation->join_exits[join] = mg_walk_add_exit(walk, &exit);
    fprintf(mg_translator_out(translator), "JOIN(%u);\n", join);
}

void mg_translator_walk_from(struct mg_translator *translator, int index)
{
    struct mg_walk *walk = &translator->walk;
    fprintf(mg_translator_out(translator), "node%d:\n", index);
    if (translator->nodes[index].join)
        write_join(translator, index, (unsigned)translator->nodes[index].join - 1);
    translator->unrolled = MG_NODE_UNKNOWN;
    translator->unrolled = unroll(translator, index) ? index : MG_NODE_UNKNOWN;
    begin_node(translator, index);
    int last = walk_chain(translator, index);
    if (last == MG_NODE_UNKNOWN) {
        /* It has left. */
    } else if (walk->action->kind && walk->action->kind->role == MG_ROLE_BRANCH) {
        mg_translator_branch(translator, last);
    } else if (walk->graph->nodes[last].target_count) {
        mg_translator_jump(translator, last);
    } else {
        mg_walk_close_segment(walk, &walk->graph->nodes[last].live_after);
        mg_walk_end_waves(walk, "frame->running", walk->step, 0);
    }
    fputs("}\n", mg_translator_out(translator));
}
