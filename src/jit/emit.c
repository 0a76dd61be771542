/* Writing a region as one C function: a label for each block, scalar steps, calls and jumps. */
#include "jit/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "jit/stretch.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"

struct emitter {
    const struct mg_graph *graph;
    struct mg_emitted emitted;
    struct mg_stretch stretch;
    FILE *out;
};

static size_t add_to_table(struct mg_emitted *emitted, const struct mg_step *steps, unsigned count)
{
    size_t first = emitted->table_count;
    emitted->table = mg_alloc_grow(emitted->table, &emitted->table_capacity, first + count, sizeof *steps);
    memcpy(emitted->table + first, steps, count * sizeof *steps);
    emitted->table_count += count;
    return first;
}

static size_t add_jump(struct mg_emitted *emitted, uint64_t target)
{
    return add_to_table(emitted, &(struct mg_step){.run = mg_step_jump, .pc = target}, 1);
}

/* The steps of the actions as one chain, which ends in a jump that only returns. */
static size_t add_chain(struct emitter *emitter, const struct mg_action *actions, unsigned count)
{
    size_t first = emitter->emitted.table_count;
    for (unsigned n = 0; n < count; n++)
        add_to_table(&emitter->emitted, &emitter->graph->steps[actions[n].first_step], actions[n].step_count);
    add_jump(&emitter->emitted, 0);
    return first;
}

/* Every loop has a jump that does not go forward, and that is where the wave may have to stop. */
static void write_jump(struct emitter *emitter, const struct mg_node *from, uint64_t target)
{
    int index = mg_jit_find_node(emitter->graph, target);
    if (index != MG_NODE_UNKNOWN && emitter->graph->nodes[index].compiled) {
        fprintf(emitter->out, "%sgoto node%d;\n", target <= from->pc ? "if (may_go_on(wave)) " : "", index);
        if (target > from->pc)
            return;
    }
    fprintf(emitter->out, "return &table[%zu];\n", add_jump(&emitter->emitted, target));
}

static void write_scalar(struct emitter *emitter, const struct mg_action *action, const struct mg_step *step)
{
    mg_jit_make_way_for_scalar(&emitter->stretch, action, step, action->kind->dst_dwords);
    fprintf(emitter->out, "do_%s(wave, %u, %u, %u, %#" PRIx64 ", %#" PRIx64 ");\n", action->kind->name,
            step->dst, step->src[0], step->src[1], step->constant[0], step->constant[1]);
}

static void write_scalar_load(struct emitter *emitter, const struct mg_action *action,
                              const struct mg_step *step)
{
    mg_jit_make_way_for_scalar(&emitter->stretch, action, step, mg_memory_dwords(step));
    fprintf(emitter->out, "SCALAR_LOAD(%u, %u, %u, %" PRId64 ", %u, %zu);\n", step->dst, step->src[1],
            step->src[2], step->offset, step->access.bytes, add_chain(emitter, action, 1));
}

static bool reaches_memory(const struct mg_action *action, const struct mg_step *step)
{
    return action->kind && (action->kind->role == MG_ROLE_SCALAR_LOAD ||
                            ((action->kind->role == MG_ROLE_LOAD || action->kind->role == MG_ROLE_STORE) &&
                             step->access.form != MG_ADDRESS_LDS));
}

static void write_node(struct emitter *emitter, const struct mg_node *node)
{
    const struct mg_action *action = &emitter->graph->actions[node->first_action],
                           *end = action + node->action_count;
    struct mg_stretch *stretch = &emitter->stretch;
    memset(stretch->values, 0, sizeof stretch->values);
    fprintf(emitter->out, "node%td: {\nBEGIN_BLOCK(%u);\n", node - emitter->graph->nodes, node->instructions);

    for (bool unobserved = false; action < end; action++) {
        const struct mg_step *step = &emitter->graph->steps[action->first_step];
        unobserved |= reaches_memory(action, step);
        if (!action->kind || action->kind->role >= MG_ROLE_BRANCH) {
            mg_jit_save_everything(stretch, &action->live);
            if (unobserved)
                fputs("OBSERVE();\n", emitter->out);
            unobserved = false;
        }
        if (!action->kind) {
            unsigned count = 1;
            while (action + count < end && !action[count].kind)
                count++;
            fprintf(emitter->out, "CALL(%zu);\n", add_chain(emitter, action, count));
            action += count - 1;
        } else if (action->kind->role == MG_ROLE_SCALAR) {
            write_scalar(emitter, action, step);
        } else if (action->kind->role == MG_ROLE_SCALAR_LOAD) {
            write_scalar_load(emitter, action, step);
        } else if (action->kind->role == MG_ROLE_BRANCH) {
            fprintf(emitter->out, "if (%s(wave)) {\n", action->kind->name);
            write_jump(emitter, node, step->pc);
            fputs("}\n", emitter->out);
        } else if (action->kind->role == MG_ROLE_JUMP) {
            write_jump(emitter, node, step->pc);
        } else {
            mg_jit_add_to_stretch(stretch, action, step);
            if (action->exec_change != MG_EXEC_KEPT) {
                struct mg_liveness both = action[1].live;
                memset(&both.active, 0xff, sizeof both.active);
                mg_jit_end_stretch(stretch, &both);
            }
        }
    }
    fputs("return NULL;\n}\n", emitter->out);
}

static void write_definitions(const struct emitter *emitter)
{
    size_t count;
    const struct mg_kind *kinds = mg_jit_kinds(&count);
    bool *written = mg_alloc(count);
    for (const struct mg_node *node = emitter->graph->nodes;
         node < emitter->graph->nodes + emitter->graph->node_count; node++) {
        for (unsigned n = 0; node->compiled && n < node->action_count; n++) {
            const struct mg_kind *kind = emitter->graph->actions[node->first_action + n].kind;
            if (kind && kind->definition && !written[kind - kinds]) {
                written[kind - kinds] = true;
                fprintf(emitter->out, "%s\n", kind->definition);
            }
        }
    }
    free(written);
}

struct mg_emitted mg_jit_emit(const struct mg_graph *graph)
{
    struct emitter *emitter = mg_alloc(sizeof *emitter);
    FILE *out = open_memstream(&emitter->emitted.source, &emitter->emitted.source_length);
    if (!out)
        mg_log_fatal("out of host memory");
    emitter->graph = graph;
    emitter->out = emitter->stretch.out = out;
    emitter->stretch.lanes = graph->lanes;
    emitter->stretch.first_pc = graph->nodes[0].pc;

    fprintf(out, "const unsigned wave_lanes = %u;\n", graph->lanes);
    write_definitions(emitter);
    fputs("REGION {\nBEGIN_REGION();\nswitch (entry->control) {\n", out);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].compiled)
            fprintf(out, "case %zu: goto node%zu;\n", i, i);
    fputs("default: __builtin_unreachable();\n}\n", out);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].compiled)
            write_node(emitter, &graph->nodes[i]);
    fputs("}\n", out);
    fclose(out);

    struct mg_emitted emitted = emitter->emitted;
    free(emitter);
    return emitted;
}
