/* Scalar steps, accesses and calls as C. Vector steps go to the stretch. */
#include "jit/actions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"

enum {
    MOST_ACCESSES_IN_LINE = 64 /* Each takes the compiler about as long as twenty other instructions. */
};

size_t mg_jit_add_steps(struct mg_emitter *emitter, const struct mg_step *steps, unsigned count)
{
    size_t first = emitter->table_count;
    emitter->table = mg_alloc_grow(emitter->table, &emitter->table_capacity, first + count, sizeof *steps);
    memcpy(emitter->table + first, steps, count * sizeof *steps);
    emitter->table_count += count;
    return first;
}

size_t mg_jit_add_chain(struct mg_emitter *emitter, const struct mg_action *action)
{
    size_t first = mg_jit_add_steps(emitter, &emitter->graph->steps[action->first_step], action->step_count);
    mg_jit_add_steps(emitter, &(struct mg_step){.run = mg_step_jump}, 1);
    return first;
}

/* Calls that follow each other share a chain. */
static void write_call(struct mg_emitter *emitter, const struct mg_action *action)
{
    FILE *out = emitter->stretch.out;
    if (emitter->after_call && ftell(out) == emitter->after_call) {
        emitter->table_count--;
        mg_jit_add_chain(emitter, action);
        return;
    }
    fprintf(out, "CALL(%zu);\n", mg_jit_add_chain(emitter, action));
    emitter->after_call = ftell(out);
}

/* A step names the register of zeros where it has a constant, or no operand. */
static void write_scalar_source(FILE *out, uint32_t offset, unsigned dwords, uint64_t constant)
{
    if (offset == mg_step_sgpr(MG_SGPR_ZERO) || !dwords)
        fprintf(out, "%#" PRIx64 "UL", constant);
    else
        fprintf(out, "SGPR%u(%u)", 32 * dwords, mg_jit_sgpr_at(offset));
}

static void write_scalar(struct mg_emitter *emitter, const struct mg_action *action,
                         const struct mg_step *step)
{
    const struct mg_kind *kind = action->kind;
    FILE *out = emitter->stretch.out;
    mg_jit_make_way_for_scalar(&emitter->stretch, action, step->dst, kind->dst_dwords);
    fprintf(out, "{ const struct scalar_results r = do_%s(", kind->name);
    for (unsigned n = 0; n < 2; n++) {
        write_scalar_source(out, step->src[n], kind->src_dwords[n], step->constant[n]);
        fputs(", ", out);
    }
    write_scalar_source(out, mg_step_sgpr(MG_SGPR_EXEC), kind->swaps_exec ? kind->dst_dwords : 0, 0);
    fputs(kind->reads_scc ? ", wave->scc);" : ", false);", out);
    if (kind->dst_dwords)
        fprintf(out, " SGPR%u(%u) = r.dst;", 32 * kind->dst_dwords, mg_jit_sgpr_at(step->dst));
    if (kind->swaps_exec)
        fprintf(out, " SGPR%u(MG_SGPR_EXEC) = r.exec;", 32 * kind->dst_dwords);
    if (kind->writes_scc && mg_register_set_has(&action[1].live.scalar, MG_JIT_SCC))
        fputs(" wave->scc = r.scc;", out);
    fputs(" }\n", out);
}

static void write_scalar_load(struct mg_emitter *emitter, const struct mg_action *action,
                              const struct mg_step *step)
{
    FILE *out = emitter->stretch.out;
    mg_jit_make_way_for_scalar(&emitter->stretch, action, step->dst, mg_memory_dwords(step));
    fprintf(out, "SCALAR_LOAD(%u, ", step->dst);
    write_scalar_source(out, step->src[1], 2, 0);
    fputs(", ", out);
    write_scalar_source(out, step->src[2], 1, 0);
    fprintf(out, ", %" PRId64 ", %u, %d, %zu);\n", step->offset, step->access.bytes, step->access.is_signed,
            mg_jit_add_chain(emitter, action));
}

static void write_read_lane(struct mg_emitter *emitter, const struct mg_action *action,
                            const struct mg_step *step)
{
    FILE *out = emitter->stretch.out;
    mg_jit_make_way_for_access(&emitter->stretch, action, step);
    mg_jit_make_way_for_scalar(&emitter->stretch, action, step->dst, 1);
    fprintf(out, "READ_LANE(%u, %u, ", mg_jit_sgpr_at(step->dst), mg_jit_vgpr_at(step->src[0]));
    if (action->kind->op == MG_OP_v_readlane_b32)
        write_scalar_source(out, step->src[1], 1, step->constant[1]);
    else
        fputs("first_active_lane(wave)", out);
    fputs(");\n", out);
}

static void write_access(struct mg_emitter *emitter, const struct mg_action *action,
                         const struct mg_step *step)
{
    struct mg_access access = step->access;
    mg_jit_make_way_for_access(&emitter->stretch, action, step);
    access.pattern_is_known &= emitter->found_patterns >> access.pattern & 1;
    emitter->found_patterns |= 1U << access.pattern;
    bool polls_memory = access.polls && access.form != MG_ADDRESS_LDS;
    if (!access.pattern || access.bytes != 4 || polls_memory ||
        ++emitter->accesses_in_line > MOST_ACCESSES_IN_LINE)
        write_call(emitter, action);
    else
        fprintf(emitter->stretch.out, "ACCESS(%zu, %d, %u, %u, %u, %u, %" PRId64 ", %u, %u, %d, %d);\n",
                mg_jit_add_chain(emitter, action), action->kind->role == MG_ROLE_STORE, access.form,
                step->dst, step->src[0], step->src[1], step->offset, access.pattern, access.index_shift,
                access.pattern_is_known, access.index_is_signed);
    emitter->table[emitter->table_count - 2].access = access;
}

static void write_permute(struct mg_emitter *emitter, const struct mg_action *action,
                          const struct mg_step *step)
{
    struct mg_stretch *stretch = &emitter->stretch;
    unsigned row = mg_jit_copy_row(stretch, action, mg_jit_vgpr_at(step->sdst));
    struct mg_value addresses;
    snprintf(addresses.text, sizeof addresses.text, "%s",
             mg_jit_read_in_stretch(stretch, mg_jit_vgpr_at(step->src[0])));
    mg_jit_load_in_stretch(stretch, mg_jit_vgpr_at(step->dst), "pull_slice(row%u, %s + %uU, %u, lane)", row,
                           addresses.text, (uint32_t)step->offset, emitter->graph->permuted_bits);
}

static void write_vector(struct mg_emitter *emitter, const struct mg_action *action,
                         const struct mg_step *step)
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

void mg_jit_write_action(struct mg_emitter *emitter, const struct mg_action *action)
{
    const struct mg_step *step = &emitter->graph->steps[action->first_step];
    if (!action->kind) {
        mg_jit_save_everything(&emitter->stretch, &action->live);
        if (step->run == mg_step_stop)
            fprintf(emitter->stretch.out, "STOP(%zu);\n", mg_jit_add_steps(emitter, step, 1));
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
    case MG_ROLE_PERMUTE:
        write_permute(emitter, action, step);
        break;
    case MG_ROLE_READ_LANE:
        write_read_lane(emitter, action, step);
        break;
    case MG_ROLE_LOAD:
    case MG_ROLE_STORE:
        write_access(emitter, action, step);
        break;
    default:
        write_vector(emitter, action, step);
    }
}

void mg_jit_write_definitions(FILE *out, const struct mg_graph *graph)
{
    size_t count;
    const struct mg_kind *kinds = mg_jit_kinds(&count);
    MG_AUTO_FREE bool *written = mg_alloc(count);
    fprintf(out, "const unsigned wave_lanes = %u;\n", graph->lanes);
    for (const struct mg_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (unsigned n = 0; node->compiled && n < node->action_count; n++) {
            const struct mg_kind *kind = graph->actions[node->first_action + n].kind;
            if (kind && kind->definition && !written[kind - kinds]) {
                written[kind - kinds] = true;
                fprintf(out, "%s\n", kind->definition);
            }
        }
    }
}
