/* The start and the end of a segment, and the exits that lead back to its start. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "jit/lockstep/walk.h"

static bool is_temporary(unsigned slot)
{
    return slot >= MG_SLOT_VGPR + MG_VGPR_COUNT || (slot >= MG_SGPR_COUNT && slot < MG_SLOT_SCC);
}

static void add_spill(struct mg_walk *walk, unsigned slot)
{
    struct mg_translation *translation = walk->translation;
    struct mg_tables *tables = &walk->algebra.tables;
    const struct mg_affine *form = &walk->registers[slot].form;
    struct mg_spill spill = {(uint16_t)slot, (uint16_t)form->term_count,
                             .table = mg_tables_place(tables, form->table)};
    for (unsigned n = 0; n < form->term_count; n++)
        spill.term_tables[n] = mg_tables_place(tables, form->terms[n].table);
    translation->spills =
        mg_alloc_grow(translation->spills, &walk->spill_capacity, translation->spill_count + 1, sizeof spill);
    translation->spills[translation->spill_count++] = spill;
}

struct mg_exit mg_walk_describe_exit(struct mg_walk *walk, uint64_t pc, const struct mg_liveness *live)
{
    unsigned first = (unsigned)walk->translation->spill_count;
    for (unsigned slot = 0; slot < MG_SLOTS; slot++)
        if (walk->registers[slot].is_virtual && !is_temporary(slot) && mg_walk_is_live(walk, live, slot))
            add_spill(walk, slot);
    return (struct mg_exit){pc, .first_spill = first,
                            .spill_count = (unsigned)walk->translation->spill_count - first};
}

unsigned mg_walk_add_exit(struct mg_walk *walk, const struct mg_exit *exit)
{
    struct mg_translation *translation = walk->translation;
    translation->exits =
        mg_alloc_grow(translation->exits, &walk->exit_capacity, translation->exit_count + 1, sizeof *exit);
    memcpy(&translation->exits[translation->exit_count], exit, sizeof *exit);
    return (unsigned)translation->exit_count++;
}

bool mg_walk_is_distrusted(const struct mg_walk *walk)
{
    for (unsigned n = 0; n < walk->distrusted->count; n++)
        if (walk->distrusted->pcs[n] == walk->pc)
            return true;
    return false;
}

void mg_walk_abandon_segment(struct mg_walk *walk, uint64_t assumed_at)
{
    FILE *out = walk->algebra.uniforms.out;
    walk->segment.exit.assumed_at = assumed_at;
    if (walk->segment.fallback)
        fprintf(out, "goto single%d;\n", walk->segment.fallback - 1);
    else
        fprintf(out, "return %u;\n", mg_walk_add_exit(walk, &walk->segment.exit));
}

bool mg_walk_commit(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    unsigned count = uniforms->assumption_count;
    bool is_distrusted = mg_walk_is_distrusted(walk) || (uniforms->decides && walk->distrusted->decisions);
    bool succeeds = !uniforms->has_failed && !(count && is_distrusted);
    walk->segment.exit.is_for_decision = uniforms->decides;
    uniforms->has_failed = uniforms->decides = false;
    uniforms->assumption_count = 0;
    if (!succeeds || !count)
        return succeeds;
    fputs("UNLESS(", uniforms->out);
    for (unsigned n = 0; n < count; n++)
        fprintf(uniforms->out, "%s%s", n ? " && " : "", mg_uniform_spell(uniforms->assumptions[n]).text);
    fputs(") ", uniforms->out);
    mg_walk_abandon_segment(walk, walk->pc);
    return true;
}

void mg_walk_open_segment(struct mg_walk *walk, uint64_t pc, const struct mg_liveness *live)
{
    struct mg_emitter *emitter = &walk->emitter;
    walk->segment = (struct mg_segment){.exit = mg_walk_describe_exit(walk, pc, live)};
    emitter->stretch.out = mg_jit_open_text(&walk->segment.text, &walk->segment.length);
    memset(emitter->stretch.values, 0, sizeof emitter->stretch.values);
    emitter->after_call = 0;
    emitter->found_patterns = 0;
    fputs("{\n", walk->algebra.uniforms.out);
}

/* A value that the frame has for another register is read before anything is stored. */
static void hold(struct mg_walk *walk, struct mg_uniform *value, unsigned word)
{
    if (value->kind == MG_UNIFORM_IN_FRAME && value->number != word)
        *value = mg_uniform_name(&walk->algebra.uniforms, value->sample, value->is_guess, "WORD(%u)",
                                 value->number);
}

static void store(struct mg_walk *walk, struct mg_uniform *value, unsigned word)
{
    if (value->kind != MG_UNIFORM_IN_FRAME)
        fprintf(walk->algebra.uniforms.out, "STORE(%u, %s);\n", word, mg_uniform_spell(*value).text);
    if (value->kind == MG_UNIFORM_NAMED)
        *value = (struct mg_uniform){value->sample, word, MG_UNIFORM_IN_FRAME, value->is_guess};
}

static void visit_unstored(struct mg_walk *walk,
                           void (*visit)(struct mg_walk *, struct mg_uniform *, unsigned))
{
    for (unsigned slot = 0; slot < MG_SLOTS; slot++) {
        struct mg_affine *form = &walk->registers[slot].form;
        if (!walk->registers[slot].is_unstored || (is_temporary(slot) && mg_affine_is_known(form)))
            continue;
        visit(walk, &form->base, slot);
        for (unsigned n = 0; n < form->term_count; n++)
            visit(walk, &form->terms[n].factor, mg_lockstep_factor_word(slot, n));
    }
}

static void store_in_frame(struct mg_walk *walk, const struct mg_liveness *live)
{
    for (unsigned slot = 0; slot < MG_SLOTS; slot++) {
        struct mg_register *value = &walk->registers[slot];
        bool is_needed =
            value->is_affine && (slot / 2 == MG_SGPR_ZERO / 2 || mg_walk_is_live(walk, live, slot));
        if (!is_needed && (value->is_affine || value->is_bounded))
            *value = (struct mg_register){.guess = value->guess};
    }
    visit_unstored(walk, hold);
    visit_unstored(walk, store);
    for (unsigned slot = 0; slot < MG_SLOTS; slot++)
        walk->registers[slot].is_unstored = false;
}

void mg_walk_close_segment(struct mg_walk *walk, const struct mg_liveness *live)
{
    struct mg_segment *segment = &walk->segment;
    FILE *out = walk->algebra.uniforms.out;
    mg_jit_save_everything(&walk->emitter.stretch, live);
    if (segment->must_finish_access)
        fputs("frame->observer->finish_access(wave);\n", walk->emitter.stretch.out);
    fclose(walk->emitter.stretch.out);
    if (segment->lds_log.kind != MG_UNIFORM_CONSTANT)
        fprintf(out, "frame->lds_log = %s;\n", mg_uniform_spell(segment->lds_log).text);
    if (segment->instructions)
        fprintf(out, "COUNT(frame->running, %u);\n", segment->instructions);
    uint32_t skipping = segment->is_needed_by_all ? 0 : walk->idle_waves;
    if (segment->length)
        fprintf(out, "FOR_WAVES(frame->running & %#xU) {\nIN_WAVE();\n%s}\n", ~skipping, segment->text);
    for (unsigned slot = 0; skipping && slot < MG_SLOTS; slot++) {
        struct mg_register *value = &walk->registers[slot];
        value->is_virtual |= segment->is_materialised[slot] && value->is_affine && !value->is_partial;
    }
    free(segment->text);
    store_in_frame(walk, live);
}

void mg_walk_split(struct mg_walk *walk, uint64_t pc)
{
    mg_walk_close_segment(walk, &walk->action->live);
    fputs("}\n", walk->algebra.uniforms.out);
    mg_walk_open_segment(walk, pc, &walk->action->live);
}

void mg_walk_set_in_frame(struct mg_walk *walk, unsigned slot, uint32_t value)
{
    bool is_virtual = walk->registers[slot].is_virtual;
    walk->registers[slot] = mg_register_of(mg_affine_of(mg_constant(value)));
    walk->registers[slot].is_virtual = is_virtual;
    store(walk, &walk->registers[slot].form.base, slot);
}
