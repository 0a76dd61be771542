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

enum {
    MOST_ACCESSES_IN_LINE = 64 /* Each takes the compiler about as long as twenty other instructions. */
};

struct emitter {
    const struct mg_graph *graph;
    struct mg_emitted emitted;
    struct mg_stretch stretch;
    FILE *out;
    unsigned accesses_in_line;
    long after_call; /* Where in the text the last call ends. */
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

/* The steps of an action as a chain, which ends in a jump that only returns. */
static size_t add_chain(struct emitter *emitter, const struct mg_action *action)
{
    size_t first =
        add_to_table(&emitter->emitted, &emitter->graph->steps[action->first_step], action->step_count);
    add_jump(&emitter->emitted, 0);
    return first;
}

/* Calls that follow each other share a chain. */
static void write_call(struct emitter *emitter, const struct mg_action *action)
{
    if (ftell(emitter->out) == emitter->after_call) {
        emitter->emitted.table_count--;
        add_chain(emitter, action);
        return;
    }
    fprintf(emitter->out, "CALL(%zu);\n", add_chain(emitter, action));
    emitter->after_call = ftell(emitter->out);
}

/* Every loop has a jump that does not go forward, and that is where the budget may end the wave's turn. The
 * pace may hold it before any node that accesses shared memory. */
static void write_jump(struct emitter *emitter, const struct mg_node *from, uint64_t target)
{
    int index = mg_jit_find_node(emitter->graph, target);
    if (index != MG_NODE_UNKNOWN && emitter->graph->nodes[index].compiled) {
        enum mg_pace_access access = emitter->graph->nodes[index].pace.access;
        if (target <= from->pc)
            fputs("if (may_go_on(wave)) ", emitter->out);
        if (access != MG_PACE_NO_ACCESS)
            fprintf(emitter->out, "if (mg_pace_allows(&wave->pace, %d)) ", access);
        fprintf(emitter->out, "goto node%d;\n", index);
        if (target > from->pc && access == MG_PACE_NO_ACCESS)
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
            step->src[2], step->offset, step->access.bytes, add_chain(emitter, action));
}

static void write_access(struct emitter *emitter, const struct mg_action *action, const struct mg_step *step)
{
    const struct mg_access *access = &step->access;
    mg_jit_make_way_for_access(&emitter->stretch, action, step);
    bool has_pattern = access->pattern != 0, polls_memory = access->polls && access->form != MG_ADDRESS_LDS;
    if (!has_pattern || access->bytes != 4 || polls_memory ||
        ++emitter->accesses_in_line > MOST_ACCESSES_IN_LINE) {
        write_call(emitter, action);
        return;
    }
    fprintf(emitter->out, "ACCESS(%zu, %d, %u, %u, %u, %u, %" PRId64 ", %u, %u, %d, %d);\n",
            add_chain(emitter, action), action->kind->role == MG_ROLE_STORE, access->form, step->dst,
            step->src[0], step->src[1], step->offset, access->pattern, access->index_shift,
            access->pattern_is_known, access->index_is_signed);
}

static void write_vector(struct emitter *emitter, const struct mg_action *action, const struct mg_step *step)
{
    mg_jit_add_to_stretch(&emitter->stretch, action, step);
    if (action->exec_change != MG_EXEC_KEPT) {
        /* Whatever is read afterwards, in whichever lanes. */
        struct mg_liveness live = action[1].live;
        mg_jit_unite(&live.active, &action[1].live.inactive);
        live.inactive = live.active;
        mg_jit_end_stretch(&emitter->stretch, &live);
    }
}

static void write_action(struct emitter *emitter, const struct mg_node *node, const struct mg_action *action)
{
    const struct mg_step *step = &emitter->graph->steps[action->first_step];
    if (!action->kind || action->kind->role >= MG_ROLE_BRANCH)
        mg_jit_save_everything(&emitter->stretch, &action->live);
    if (!action->kind) {
        if (step->run == mg_step_stop)
            fprintf(emitter->out, "STOP(%zu);\n", add_to_table(&emitter->emitted, step, 1));
        else
            write_call(emitter, action);
        return;
    }
    switch (action->kind->role) {
    case MG_ROLE_SCALAR:
        write_scalar(emitter, action, step);
        break;
    case MG_ROLE_SCALAR_LOAD:
        write_scalar_load(emitter, action, step);
        break;
    case MG_ROLE_SPLAT:
    case MG_ROLE_VECTOR:
        write_vector(emitter, action, step);
        break;
    case MG_ROLE_LOAD:
    case MG_ROLE_STORE:
        write_access(emitter, action, step);
        break;
    case MG_ROLE_BRANCH:
        fprintf(emitter->out, "if (%s(wave)) {\n", action->kind->name);
        write_jump(emitter, node, step->pc);
        fputs("}\n", emitter->out);
        break;
    case MG_ROLE_JUMP:
        write_jump(emitter, node, step->pc);
    }
}

static void write_node(struct emitter *emitter, const struct mg_node *node)
{
    const struct mg_action *actions = &emitter->graph->actions[node->first_action];
    memset(emitter->stretch.values, 0, sizeof emitter->stretch.values);
    fprintf(emitter->out, "node%td: {\nBEGIN_BLOCK(%u, %u);\n", node - emitter->graph->nodes,
            node->instructions, node->pace.duration);
    for (unsigned n = 0; n < node->action_count; n++)
        if (!actions[n].is_dead)
            write_action(emitter, node, &actions[n]);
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
