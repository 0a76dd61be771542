/* --check race in lockstep code. Each wave shows the observer its accesses to global memory, whose addresses
 * it need not have. Accesses to LDS are logged once for the workgroup, and the code leaves before one that
 * would race. */
#include "jit/lockstep/walk.h"
#include "wave/observer.h"

enum {
    SHORTEST_RUN = 8,
};

bool mg_walk_follows_order(const struct mg_walk *walk)
{
    return walk->scratch->observation == MG_OBSERVE_ACCESSES;
}

bool mg_walk_shows_lds(const struct mg_walk *walk)
{
    return mg_walk_follows_order(walk) && mg_wave_observer->extend_log;
}

static bool is_exec_in_frame(const struct mg_walk *walk)
{
    const struct mg_register *exec = &walk->registers[MG_SGPR_EXEC];
    bool is_so = true;
    for (unsigned n = 0; n < mg_walk_mask_dwords(walk); n++)
        is_so &= exec[n].is_affine && !exec[n].is_partial;
    return is_so;
}

void mg_walk_prepare_log(struct mg_walk *walk, const struct mg_instruction *instruction)
{
    if (!mg_walk_shows_lds(walk) || !walk->may_log_lds || instruction->format != MG_FORMAT_DS ||
        is_exec_in_frame(walk))
        return;
    bool is_virtual = walk->registers[MG_SGPR_EXEC].is_virtual ||
                      walk->registers[MG_SGPR_EXEC + mg_walk_mask_dwords(walk) - 1].is_virtual;
    mg_walk_materialise(walk, MG_SGPR_EXEC, mg_walk_mask_dwords(walk));
    if (is_virtual || walk->segment.has_changed_exec || walk->segment.is_materialised[MG_SGPR_EXEC])
        mg_walk_split_for_check(walk);
}

/* Returns a C expression for the active lanes of all waves. */
static struct mg_spelling write_lanes(struct mg_walk *walk)
{
    struct mg_spelling name = {"NULL"};
    if (mg_walk_is_whole(walk))
        return name;
    FILE *out = walk->algebra.uniforms.out;
    snprintf(name.text, sizeof name.text, "lanes%u", walk->emitter.stretch.names++);
    fprintf(out, "uint64_t %s[MG_MAX_GROUP_WAVES];\nFOR_WAVES(frame->running) { IN_WAVE(); %s[number] = ",
            name.text, name.text);
    if (!is_exec_in_frame(walk))
        fputs("mask_in(wave, MG_SGPR_EXEC)", out);
    for (unsigned n = 0; is_exec_in_frame(walk) && n < mg_walk_mask_dwords(walk); n++)
        fprintf(out, "%s(uint64_t)%s << %u", n ? " | " : "",
                mg_walk_spell(walk, walk->registers[MG_SGPR_EXEC + n].form, false).text, 32 * n);
    fputs("; }\n", out);
    return name;
}

bool mg_walk_log_lds(struct mg_walk *walk, struct mg_uniform lowest, struct mg_affine offsets)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_segment *segment = &walk->segment;
    if (!mg_walk_shows_lds(walk))
        return true;
    if (!walk->may_log_lds || offsets.term_count ||
        mg_wave_observer->may_listen(walk->scratch, walk->action->access_plan))
        return false;
    struct mg_spelling lanes = write_lanes(walk);
    struct mg_uniform log = mg_uniform_name(
        uniforms, 1, false, "extend_log(frame, %s, %zu, %u, %s, %s)",
        segment->lds_log.kind == MG_UNIFORM_CONSTANT ? "frame->lds_log"
                                                     : mg_uniform_spell(segment->lds_log).text,
        mg_walk_add_plan(walk), mg_tables_place(&walk->algebra.tables, offsets.table),
        mg_uniform_spell(lowest).text, lanes.text);
    mg_uniform_assume(uniforms, log);
    if (!mg_walk_commit(walk))
        return false;
    segment->lds_log = log;
    return walk->has_logged_lds = true;
}

static unsigned longest_run(const struct mg_walk *walk, const struct mg_affine *offsets)
{
    const struct mg_tables *tables = &walk->algebra.tables;
    for (unsigned run = walk->graph->lanes; run >= SHORTEST_RUN; run /= 2) {
        bool holds = mg_tables_has_stride(tables, offsets->table, run, walk->step->access.bytes);
        for (unsigned n = 0; n < offsets->term_count; n++)
            holds = holds && mg_tables_has_stride(tables, offsets->terms[n].table, run, 0);
        if (holds)
            return run;
    }
    return 0;
}

void mg_walk_order_access(struct mg_walk *walk, struct mg_uniform lowest, const struct mg_affine *offsets)
{
    FILE *out = walk->emitter.stretch.out;
    if (!mg_walk_follows_order(walk) || walk->step->access.form == MG_ADDRESS_LDS)
        return;
    size_t plan = mg_walk_add_plan(walk);
    if (!offsets) {
        unsigned name = walk->emitter.stretch.names++;
        fprintf(walk->algebra.uniforms.out, "bool is_done%u = false;\n", name);
        fprintf(out, "is_done%u = is_done%u || ORDER_ACCESS(%zu, %s, NULL, 1, 0);\n", name, name, plan,
                mg_uniform_spell(lowest).text);
        return;
    }
    bool is_whole = mg_walk_is_whole(walk);
    mg_walk_materialise(walk, MG_SGPR_EXEC, is_whole ? 0 : mg_walk_mask_dwords(walk));
    unsigned name = mg_walk_write_offsets(walk, out, *offsets);
    fprintf(out, "ORDER_ACCESS(%zu, %s, o%u, %s, %u);\n", plan, mg_uniform_spell(lowest).text, name,
            is_whole ? "WHOLE_WAVE_MASK" : "mask_in(wave, MG_SGPR_EXEC)",
            is_whole ? longest_run(walk, offsets) : 0);
}

void mg_walk_end_access(struct mg_walk *walk)
{
    if (!mg_walk_follows_order(walk) || walk->step->access.form == MG_ADDRESS_LDS)
        return;
    bool stores = walk->action->kind->role == MG_ROLE_STORE;
    bool may_listen = !stores && mg_wave_observer->may_listen(walk->scratch, walk->action->access_plan);
    if (may_listen)
        mg_jit_end_stretch(&walk->emitter.stretch, &walk->action[1].live);
    walk->segment.must_finish_access |= stores || may_listen;
}

void mg_walk_order(struct mg_walk *walk)
{
    fprintf(walk->emitter.stretch.out, "CALL(%zu);\n", mg_jit_add_chain(&walk->emitter, walk->action));
}

void mg_walk_pass_barrier(struct mg_walk *walk, const struct mg_step *step)
{
    if (mg_walk_follows_order(walk))
        fprintf(walk->algebra.uniforms.out, "pass_barrier(frame, %zu);\n",
                mg_jit_add_steps(&walk->emitter, step, 1));
}

void mg_walk_end_waves(struct mg_walk *walk, const char *waves, const struct mg_step *step,
                       unsigned instructions)
{
    FILE *out = walk->algebra.uniforms.out;
    if (walk->scratch->observation)
        fprintf(out, "frame->observer->end_waves(any_wave(frame), %s, &table[%zu]);\n", waves,
                mg_jit_add_steps(&walk->emitter, step, 1));
    fprintf(out, "END_WAVES(%s, %u);\n", waves, instructions);
}
