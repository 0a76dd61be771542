/* Following a kernel's control flow: first until what is known at each node has settled, then once to write
 * it.
 */
#include "jit/lockstep/translate.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "jit/lockstep/translator.h"

enum {
    MOST_BYTES = 128 << 10,
    MOST_INSTRUCTIONS = 4096, /* Of those that are reached. They take a compiler a few seconds. */
    MOST_WALKED = 16 * MOST_INSTRUCTIONS,
};

/* The frame has the SGPRs that all waves start with. The code gives it the rest. */
static void enter(struct mg_translator *translator, struct mg_state *state)
{
    struct mg_walk *walk = &translator->walk;
    const struct mg_group_start *start = walk->start;
    const struct mg_liveness *live = mg_jit_live_at(walk->graph, translator->flow.order[0]);
    mg_state_load(&(struct mg_state){0}, walk);
    mg_walk_open_segment(walk, 0, live);
    for (unsigned slot = 0; slot < MG_SGPR_EXEC; slot++) {
        /* One that nothing has written is as uniform as any leftover. Compilers merge such with real values.
         */
        if (start->own_sgprs[slot / 64] >> slot % 64 & 1)
            walk->translation->reads_own_sgprs |= mg_walk_is_live(walk, live, slot);
        else
            walk->registers[slot] = mg_register_of(mg_affine_of(
                (struct mg_uniform){start->sample_sgprs[slot], slot, MG_UNIFORM_IN_FRAME, false}));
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
    mg_translator_prepare_for(translator, translator->flow.order[0], "frame->running", state);
    fputs("}\n", mg_translator_out(translator));
}

static bool is_continuation(const struct mg_translator *translator, int rank)
{
    return rank > 0 && mg_flow_continuation(&translator->flow, translator->flow.order[rank - 1]) ==
                           translator->flow.order[rank];
}

static void meet_forward_edges(struct mg_translator *translator, int rank, const struct mg_state *start)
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
static int meet_back_edges(struct mg_translator *translator, int from)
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
static void settle_states(struct mg_translator *translator)
{
    const struct mg_flow *flow = &translator->flow;
    struct mg_state start = {0};
    enter(translator, &start);
    for (int rank = 0, head = -1; rank < flow->count && translator->walked <= MOST_WALKED;) {
        int index = flow->order[rank], end = rank + 1;
        while (end < flow->count && is_continuation(translator, end))
            end++;
        struct mg_node_states *last = &translator->nodes[flow->order[end - 1]];
        if (head < 0)
            meet_forward_edges(translator, rank, &start);
        mg_state_clear(&last->out[0]);
        mg_state_clear(&last->out[1]);
        if (translator->nodes[index].in.is_reached)
            mg_translator_walk_from(translator, index);
        rewind(mg_translator_out(translator));
        head = meet_back_edges(translator, flow->order[end - 1]);
        rank = head < 0 ? end : head;
    }
    translator->has_failed |= translator->walked > MOST_WALKED;
    mg_state_clear(&start);
}

static void begin_output(struct mg_translator *translator)
{
    struct mg_walk *walk = &translator->walk;
    walk->algebra.uniforms.names = walk->emitter.stretch.names = walk->emitter.accesses_in_line = 0;
    walk->emitter.table_count = walk->translation->spill_count = walk->translation->exit_count = 0;
    walk->translation->unknown_accesses = walk->accesses = walk->gathers = translator->walked = 0;
    walk->has_logged_lds = walk->has_shown_lds = false;
    mg_tables_forget_places(&walk->algebra.tables);
    while (walk->translation->exit_count < MG_LOCKSTEP_FIRST_EXIT)
        mg_walk_add_exit(walk, &(struct mg_exit){0});
}

static void write_function(struct mg_translator *translator)
{
    struct mg_walk *walk = &translator->walk;
    size_t length, ignored;
    MG_AUTO_FREE char *cases = NULL;
    FILE *out = walk->algebra.uniforms.out = mg_jit_open_text(&walk->translation->source, &length);
    translator->resumptions = mg_jit_open_text(&cases, &ignored);
    translator->is_writing = true;
    begin_output(translator);
    mg_jit_write_definitions(out, walk->graph);
    fputs("#define STOPPED return MG_LOCKSTEP_STOPPED\nLOCKSTEP {\nBEGIN_LOCKSTEP();\nif (entry) goto "
          "resume;\n",
          out);
    struct mg_state start = {0};
    enter(translator, &start);
    mg_state_clear(&start);
    for (int rank = 0; rank < translator->flow.count; rank++)
        if (translator->nodes[translator->flow.order[rank]].in.is_reached &&
            !is_continuation(translator, rank))
            mg_translator_walk_from(translator, translator->flow.order[rank]);
    fclose(translator->resumptions);
    fprintf(out, "resume: switch (entry) {\n%sdefault: __builtin_unreachable();\n}\n}\n", cases);
    fclose(out);
    translator->has_failed |= translator->walked > MOST_INSTRUCTIONS;
}

static void translate_graph(struct mg_translator *translator, const struct mg_graph *graph, int entry)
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
    if (walk->idle_waves)
        mg_flow_mark_idle_work(&translator->flow, translator->ending_branch);
    if (!translator->has_failed)
        write_function(translator);

    translation->steps = walk->emitter.table;
    translation->step_count = walk->emitter.table_count;
    translation->tables = mg_tables_gather(&walk->algebra.tables);
    translation->table_dwords = (walk->algebra.tables.placed + (size_t)1) * walk->algebra.tables.items;
    for (struct mg_node_states *states = translator->nodes; states < translator->nodes + graph->node_count;
         states++) {
        mg_state_clear(&states->in);
        mg_state_clear(&states->out[0]);
        mg_state_clear(&states->out[1]);
    }
    free(translator->nodes);
    mg_flow_free(&translator->flow);
    mg_tables_free(&walk->algebra.tables);
}

/* `logs_lds` is cleared if some access to LDS can be logged and another cannot. */
static bool try_translation(struct mg_translation *translation, const struct mg_wave *wave,
                            const struct mg_group_start *start, const struct mg_distrusted *distrusted,
                            bool *logs_lds)
{
    *translation = (struct mg_translation){0};
    struct mg_graph graph;
    mg_jit_build_kernel_graph(&graph, wave, MOST_BYTES);
    int entry = graph.node_count ? mg_jit_find_node(&graph, wave->pc) : MG_NODE_UNKNOWN;
    MG_AUTO_FREE struct mg_translator *translator = mg_alloc(sizeof *translator);
    translator->has_failed = entry == MG_NODE_UNKNOWN;
    if (!translator->has_failed) {
        struct mg_wave *scratch = mg_alloc_sparse(sizeof *scratch);
        memcpy(scratch, wave, offsetof(struct mg_wave, vgpr));
        translator->walk.start = start;
        translator->walk.distrusted = distrusted;
        translator->walk.scratch = scratch;
        translator->walk.tlb = wave->tlb;
        translator->walk.translation = translation;
        translator->walk.may_log_lds = *logs_lds;
        if (start->work_items % graph.lanes == 0)
            mg_flow_mark_whole_waves(&graph, entry);
        mg_jit_find_liveness(&graph, false);
        translate_graph(translator, &graph, entry);
        mg_alloc_free_sparse(scratch, sizeof *scratch);
    }
    mg_jit_free_graph(&graph);
    *logs_lds = !(translator->walk.has_logged_lds && translator->walk.has_shown_lds);
    return !translator->has_failed;
}

bool mg_jit_translate(struct mg_translation *translation, const struct mg_wave *wave,
                      const struct mg_group_start *start, const struct mg_distrusted *distrusted)
{
    bool logs_lds = true, is_done = try_translation(translation, wave, start, distrusted, &logs_lds);
    if (!is_done || logs_lds)
        return is_done;
    mg_jit_free_translation(translation);
    return try_translation(translation, wave, start, distrusted, &logs_lds);
}

void mg_jit_free_translation(struct mg_translation *translation)
{
    free(translation->source);
    free(translation->steps);
    free(translation->tables);
    free(translation->exits);
    free(translation->spills);
    *translation = (struct mg_translation){0};
}
