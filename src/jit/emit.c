/* Writing a region as one C function for a wave: a label for each block, and the jumps between them. */
#include "jit/emit.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "jit/actions.h"
#include "wave/scalar/scalar.h"

/* Every loop has a jump that does not go forward, and that is where the budget may end the wave's turn. The
 * pace may hold it before any node that accesses shared memory. */
static void write_jump(struct mg_emitter *emitter, const struct mg_node *from, uint64_t target)
{
    FILE *out = emitter->stretch.out;
    int index = mg_jit_find_node(emitter->graph, target);
    if (index != MG_NODE_UNKNOWN && emitter->graph->nodes[index].compiled) {
        enum mg_pace_access access = emitter->graph->nodes[index].pace.access;
        if (target <= from->pc)
            fputs("if (may_go_on(wave)) ", out);
        if (access != MG_PACE_NO_ACCESS)
            fprintf(out, "if (mg_pace_allows(&wave->pace, %d)) ", access);
        fprintf(out, "goto node%d;\n", index);
        if (target > from->pc && access == MG_PACE_NO_ACCESS)
            return;
    }
    fprintf(out, "return &table[%zu];\n",
            mg_jit_add_steps(emitter, &(struct mg_step){.run = mg_step_jump, .pc = target}, 1));
}

static void write_node(struct mg_emitter *emitter, const struct mg_node *node)
{
    FILE *out = emitter->stretch.out;
    const struct mg_action *actions = &emitter->graph->actions[node->first_action];
    memset(emitter->stretch.values, 0, sizeof emitter->stretch.values);
    fprintf(out, "node%td: {\nBEGIN_BLOCK(%u, %u);\n", node - emitter->graph->nodes, node->instructions,
            node->pace.duration);
    for (const struct mg_action *action = actions; action < actions + node->action_count; action++) {
        if (action->is_dead)
            continue;
        if (!action->kind || action->kind->role < MG_ROLE_BRANCH) {
            mg_jit_write_action(emitter, action);
            continue;
        }
        bool branches = action->kind->role == MG_ROLE_BRANCH;
        mg_jit_save_everything(&emitter->stretch, &action->live);
        if (branches)
            fprintf(out, "if (%s(wave)) {\n", action->kind->name);
        write_jump(emitter, node, emitter->graph->steps[action->first_step].pc);
        if (branches)
            fputs("}\n", out);
    }
    fputs("return NULL;\n}\n", out);
}

struct mg_emitted mg_jit_emit(const struct mg_graph *graph)
{
    struct mg_emitted emitted;
    size_t length;
    MG_AUTO_FREE struct mg_emitter *emitter = mg_alloc(sizeof *emitter);
    FILE *out = emitter->stretch.out = mg_jit_open_text(&emitted.source, &length);
    emitter->graph = graph;
    emitter->found_patterns = UINT32_MAX;
    emitter->stretch.lanes = graph->lanes;

    mg_jit_write_definitions(out, graph);
    fputs("#define STOPPED return NULL\nREGION {\nBEGIN_REGION();\nswitch (entry->control) {\n", out);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].compiled)
            fprintf(out, "case %zu: goto node%zu;\n", i, i);
    fputs("default: __builtin_unreachable();\n}\n", out);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].compiled)
            write_node(emitter, &graph->nodes[i]);
    fputs("}\n", out);
    fclose(out);

    emitted.table = emitter->table;
    emitted.table_count = emitter->table_count;
    return emitted;
}
