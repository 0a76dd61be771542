/* The jumps and branches of lockstep code. */
#include "jit/lockstep/translator.h"

enum {
    /* A side of a branch that the sample does not take is left out if it is longer than this. */
    SHORT_DETOUR = 64,
};

/* One way on from a node. */
struct edge {
    int from;
    unsigned number;
    const char *waves; /* A C expression. */
    const struct mg_registers_written *forgotten;
    bool is_typical;
};

static int target_of(const struct mg_translator *translator, struct edge edge)
{
    return translator->walk.graph->nodes[edge.from].successors[edge.number];
}

static struct mg_exit exit_along(struct mg_translator *translator, struct edge edge)
{
    const struct mg_graph *graph = translator->walk.graph;
    const struct mg_node *from = &graph->nodes[edge.from];
    int target = target_of(translator, edge);
    return mg_walk_describe_exit(&translator->walk, from->targets[edge.number],
                                 target == MG_NODE_UNKNOWN ? &from->live_after
                                                           : mg_jit_live_at(graph, target));
}

void mg_translator_leave(struct mg_translator *translator, struct mg_exit exit)
{
    fprintf(mg_translator_out(translator), "return %u;\n", mg_walk_add_exit(&translator->walk, &exit));
}

void mg_translator_prepare_for(struct mg_translator *translator, int node, const char *waves,
                               const struct mg_state *state)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_state *settled = &translator->nodes[node].in;
    if (!translator->is_writing)
        return;
    bool is_open = false;
    for (unsigned slot = 0; slot < MG_SLOTS; slot++) {
        if (!walk->registers[slot].is_virtual ||
            !mg_walk_is_live(walk, mg_jit_live_at(walk->graph, node), slot) ||
            !mg_state_needs_in_waves(settled, slot))
            continue;
        if (!is_open)
            fprintf(mg_translator_out(translator), "FOR_WAVES(%s) {\nIN_WAVE();\n", waves);
        is_open = true;
        mg_walk_write_to_waves(walk, mg_translator_out(translator), slot);
    }
    fputs(is_open ? "}\n" : "", mg_translator_out(translator));
    /* Only a program that changes its arguments while the kernel runs can upset what has settled. */
    translator->has_failed |= !mg_state_covers(settled, state);
}

static void arrive(struct mg_translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    struct mg_state *state = &translator->nodes[edge.from].out[edge.number];
    mg_state_save(state, &translator->walk, mg_jit_live_at(translator->walk.graph, target), edge.forgotten,
                  edge.is_typical);
    mg_translator_prepare_for(translator, target, edge.waves, state);
}

/* Every loop has such a jump, and there the budget may end the workgroup's turn. */
static void check_budget(struct mg_translator *translator, struct edge edge)
{
    struct mg_exit exit = exit_along(translator, edge);
    exit.is_for_budget = true;
    unsigned number = mg_walk_add_exit(&translator->walk, &exit);
    fprintf(mg_translator_out(translator), "UNLESS(frame->budget > 0) return %u;\n", number);
    if (translator->is_writing)
        fprintf(translator->resumptions, "case %u: goto node%d;\n", number, target_of(translator, edge));
}

static void take_edge(struct mg_translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    if (target == MG_NODE_UNKNOWN) {
        mg_translator_leave(translator, exit_along(translator, edge));
        return;
    }
    arrive(translator, edge);
    if (translator->flow.nodes[target].rank <= translator->flow.nodes[edge.from].rank)
        check_budget(translator, edge);
    fprintf(mg_translator_out(translator), "goto %s%d;\n", target == translator->unrolled ? "single" : "node",
            target);
}

void mg_translator_jump(struct mg_translator *translator, int from)
{
    mg_walk_close_segment(&translator->walk, &translator->walk.graph->nodes[from].live_after);
    if (!translator->walk.action->kind)
        mg_walk_pass_barrier(&translator->walk, translator->walk.step);
    take_edge(translator, (struct edge){from, 0, "frame->running", .is_typical = translator->is_typical});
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

static bool is_left_out(const struct mg_translator *translator, struct edge edge)
{
    int target = target_of(translator, edge);
    return target != MG_NODE_UNKNOWN && translator->flow.nodes[target].predecessors == 1 &&
           !mg_walk_is_distrusted(&translator->walk) &&
           mg_flow_dominated_size(&translator->flow, target) > SHORT_DETOUR;
}

static void branch_together(struct mg_translator *translator, int from, struct test test,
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
            fprintf(mg_translator_out(translator), "if (%s%s) {\n", number ? "!" : "",
                    mg_uniform_spell(jumps).text);
        if (turn && test.slot == MG_SGPR_EXEC && !mg_walk_guess(walk, MG_SGPR_EXEC, test.dwords))
            expect_all_lanes(walk);
        if (!is_sampled && is_left_out(translator, edge)) {
            struct mg_exit exit = exit_along(translator, edge);
            exit.assumed_at = walk->pc;
            mg_translator_leave(translator, exit);
        } else {
            take_edge(translator, edge);
        }
        fputs(turn ? "" : "}\n", mg_translator_out(translator));
    }
}

static unsigned add_join(struct mg_translator *translator)
{
    struct mg_translation *translation = translator->walk.translation;
    translator->has_failed |= translation->join_count == MG_LOCKSTEP_JOINS;
    return translation->join_count < MG_LOCKSTEP_JOINS ? translation->join_count++ : 0;
}

static void leave_apart(struct mg_translator *translator, struct edge first, struct edge second)
{
    struct mg_walk *walk = &translator->walk;
    struct mg_exit exit = exit_along(translator, first);
    if (translator->is_writing) {
        unsigned join = add_join(translator);
        walk->translation->join_exits[join] = mg_walk_add_exit(walk, &exit);
        fprintf(mg_translator_out(translator), "PARK(%u, %s);\n", join, first.waves);
    }
    mg_translator_leave(translator, exit_along(translator, second));
}

static bool is_known(const struct mg_walk *walk, struct test test)
{
    for (const struct mg_register *part = walk->registers + test.slot;
         part < walk->registers + test.slot + test.dwords; part++)
        if (!part->is_affine || part->is_partial || !mg_affine_is_known(&part->form))
            return false;
    return true;
}

/* One bit for each wave in which a known register has this value. */
static uint32_t waves_with(const struct mg_walk *walk, struct test test, uint32_t value)
{
    uint32_t waves = 0;
    for (unsigned item = 0; item < walk->algebra.tables.items; item += walk->graph->lanes) {
        bool has_it = true;
        for (unsigned n = 0; n < test.dwords; n++)
            has_it &= mg_affine_known_at(&walk->algebra, &walk->registers[test.slot + n].form, item) == value;
        waves |= (uint32_t)has_it << item / walk->graph->lanes;
    }
    return waves;
}

/* Whether each wave is known to have all of its lanes active, or none. */
static bool has_only_whole_waves(const struct mg_walk *walk)
{
    struct test exec = {MG_SGPR_EXEC, mg_walk_mask_dwords(walk), false};
    unsigned waves = walk->algebra.tables.items / walk->graph->lanes;
    return is_known(walk, exec) &&
           (waves_with(walk, exec, 0) | waves_with(walk, exec, UINT32_MAX)) == UINT32_MAX >> (32 - waves);
}

/* `taken` has the waves that jump. Those that skip something wait for the others, if that is harmless. */
static void branch_apart(struct mg_translator *translator, int from, struct test test, bool is_by_wave)
{
    struct mg_walk *walk = &translator->walk;
    FILE *out = mg_translator_out(translator);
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

    /* What the frame has of EXEC may change for the waves that stay, so those that park need their own. */
    mg_register_set_add(&written.scalars, MG_SGPR_EXEC, 2);
    if (join != MG_NODE_UNKNOWN && mg_flow_only_ends(&translator->flow, join)) {
        const struct mg_node *end = &walk->graph->nodes[join];
        const struct mg_action *last = &walk->graph->actions[end->first_action + end->action_count - 1];
        mg_walk_end_waves(walk, "ahead", &walk->graph->steps[last->first_step], end->instructions);
    } else if (join != MG_NODE_UNKNOWN && other != MG_NODE_UNKNOWN &&
               translator->flow.nodes[join].rank > translator->flow.nodes[from].rank &&
               (test.slot == MG_SGPR_EXEC || is_by_wave) &&
               mg_flow_may_park(&translator->flow, join, other, &written)) {
        ahead.forgotten = &written;
        arrive(translator, ahead);
        struct mg_node_states *states = &translator->nodes[join];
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
    bool leaves_whole_waves = test.slot == MG_SGPR_EXEC && has_only_whole_waves(walk);
    for (unsigned n = 0; leaves_whole_waves && n < test.dwords; n++)
        mg_walk_set_in_frame(walk, MG_SGPR_EXEC + n, UINT32_MAX);
    take_edge(translator, behind);
}

/* Part of an attempt. */
static struct mg_uniform jumps_together(struct mg_walk *walk, struct test test)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_uniform is_zero =
        mg_uniform_with(uniforms, mg_walk_uniform(walk, test.slot, test.dwords), MG_EQUAL, 0);
    return mg_uniform_with(uniforms, is_zero, MG_XOR, !test.jumps_if_zero);
}

static void find_waves_that_jump(struct mg_walk *walk, struct test test)
{
    FILE *out = walk->algebra.uniforms.out, *waves = walk->emitter.stretch.out;
    if (is_known(walk, test)) {
        fprintf(out, "const uint32_t taken = frame->running & %s%#xU;\n", test.jumps_if_zero ? "" : "~",
                waves_with(walk, test, 0));
        return;
    }
    walk->segment.is_needed_by_all = true;
    mg_jit_save_everything(&walk->emitter.stretch, &walk->action->live);
    mg_walk_materialise(walk, test.slot, test.dwords);
    fputs("uint32_t taken = 0;\n", out);
    if (test.slot == MG_SLOT_SCC)
        fprintf(waves, "TAKEN_IF(wave->scc != %d);\n", test.jumps_if_zero);
    else
        fprintf(waves, "TAKEN_IF(mask_in(wave, %u) %s 0);\n", test.slot, test.jumps_if_zero ? "==" : "!=");
}

static void note_ending_waves(struct mg_translator *translator, int from, struct test test)
{
    struct mg_walk *walk = &translator->walk;
    if (translator->is_writing || test.slot != MG_SLOT_SCC || !is_known(walk, test) ||
        translator->flow.nodes[from].is_in_loop || walk->scratch->observation)
        return;
    for (unsigned number = 0; number < 2; number++) {
        int target = walk->graph->nodes[from].successors[number];
        if (target != MG_NODE_UNKNOWN && mg_flow_only_ends(&translator->flow, target)) {
            translator->ending_branch = from;
            walk->idle_waves = waves_with(walk, test, test.jumps_if_zero == number);
        }
    }
}

void mg_translator_branch(struct mg_translator *translator, int from)
{
    struct mg_walk *walk = &translator->walk;
    struct test test = test_of(walk);
    struct mg_uniform jumps = jumps_together(walk, test);
    bool is_uniform = mg_walk_commit(walk),
         is_by_wave = walk->registers[test.slot].is_affine && !walk->registers[test.slot].is_partial;
    if (!is_uniform) {
        note_ending_waves(translator, from, test);
        find_waves_that_jump(walk, test);
    }
    mg_walk_close_segment(walk, &walk->graph->nodes[from].live_after);
    if (is_uniform)
        branch_together(translator, from, test, jumps);
    else
        branch_apart(translator, from, test, is_by_wave);
}

bool mg_translator_assume_repeat(struct mg_translator *translator, int from, int head)
{
    struct mg_walk *walk = &translator->walk;
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    mg_uniform_assume(uniforms, mg_uniform_with(uniforms, jumps_together(walk, test_of(walk)), MG_XOR,
                                                walk->graph->nodes[from].successors[0] != head));
    return mg_walk_commit(walk);
}

bool mg_translator_repeat(struct mg_translator *translator, int from, int head)
{
    struct mg_walk *walk = &translator->walk;
    struct edge edge = {from, walk->graph->nodes[from].successors[0] != head, "frame->running", NULL, true};
    struct mg_state state = {0};
    mg_state_save(&state, walk, mg_jit_live_at(walk->graph, head), NULL, true);
    bool holds = mg_state_covers(&translator->nodes[head].in, &state);
    mg_state_clear(&state);
    if (holds)
        take_edge(translator, edge);
    return holds;
}
