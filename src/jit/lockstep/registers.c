/* What is known of the registers, and moving values from the frame to the waves when those need them. */
#include <string.h>

#include "base/hash.h"
#include "jit/lockstep/walk.h"
#include "wave/memory.h"

bool mg_walk_is_whole(const struct mg_walk *walk)
{
    for (unsigned n = 0; n < mg_walk_mask_dwords(walk); n++) {
        const struct mg_register *exec = &walk->registers[MG_SGPR_EXEC + n];
        if (!exec->is_affine || exec->is_partial || !mg_affine_is_uniform(&exec->form) ||
            !mg_is_constant(exec->form.base, UINT32_MAX))
            return false;
    }
    return true;
}

bool mg_walk_is_live(const struct mg_walk *walk, const struct mg_liveness *live, unsigned slot)
{
    if (slot < MG_SLOT_VGPR)
        return mg_register_set_has(&live->scalar, slot) || slot / 2 == MG_SGPR_EXEC / 2;
    return mg_register_set_has(&live->active, slot - MG_SLOT_VGPR) ||
           (mg_register_set_has(&live->inactive, slot - MG_SLOT_VGPR) && !mg_walk_is_whole(walk));
}

static struct mg_affine form_of(struct mg_walk *walk, unsigned slot, bool may_be_partial)
{
    const struct mg_register *value = &walk->registers[slot];
    if (value->is_affine && (may_be_partial || !value->is_partial))
        return value->form;
    walk->algebra.uniforms.has_failed = true;
    return (struct mg_affine){0};
}

struct mg_affine mg_walk_affine(struct mg_walk *walk, unsigned slot)
{
    return form_of(walk, slot, slot >= MG_SLOT_VGPR);
}

static struct mg_uniform uniform_of(struct mg_walk *walk, unsigned slot, unsigned dwords, bool may_be_partial)
{
    struct mg_uniform halves[2] = {0};
    for (unsigned n = 0; n < dwords; n++)
        halves[n] = mg_affine_as_uniform(&walk->algebra, form_of(walk, slot + n, may_be_partial));
    return mg_uniform_pair(&walk->algebra.uniforms, halves[0], halves[1]);
}

struct mg_uniform mg_walk_uniform(struct mg_walk *walk, unsigned slot, unsigned dwords)
{
    return uniform_of(walk, slot, dwords, slot >= MG_SLOT_VGPR);
}

struct mg_uniform mg_walk_uniform_mask(struct mg_walk *walk, unsigned slot)
{
    return uniform_of(walk, slot, mg_walk_mask_dwords(walk), true);
}

uint64_t mg_walk_guess(const struct mg_walk *walk, unsigned slot, unsigned dwords)
{
    return walk->registers[slot].guess | (dwords > 1 ? (uint64_t)walk->registers[slot + 1].guess << 32 : 0);
}

struct mg_spelling mg_walk_spell(struct mg_walk *walk, struct mg_affine form, bool is_vector)
{
    struct mg_spelling spelling;
    const char *uniform = is_vector ? "splat" : "(uint32_t)", *table = is_vector ? "TABLE" : "ENTRY";
    char *end = spelling.text + sizeof spelling.text;
    char *next = spelling.text + snprintf(spelling.text, sizeof spelling.text, "(%s(%.24s)", uniform,
                                          mg_uniform_spell(form.base).text);
    if (form.table)
        next += snprintf(next, (size_t)(end - next), " + %s(%u)", table,
                         mg_tables_place(&walk->algebra.tables, form.table));
    for (const struct mg_affine_term *term = form.terms; term < form.terms + form.term_count; term++)
        next += snprintf(next, (size_t)(end - next), " + %s(%.24s) * %s(%u)", uniform,
                         mg_uniform_spell(term->factor).text, table,
                         mg_tables_place(&walk->algebra.tables, term->table));
    snprintf(next, (size_t)(end - next), ")");
    return spelling;
}

void mg_walk_write_to_waves(struct mg_walk *walk, FILE *out, unsigned slot)
{
    struct mg_spelling value = mg_walk_spell(walk, walk->registers[slot].form, slot >= MG_SLOT_VGPR);
    if (slot >= MG_SLOT_VGPR)
        fprintf(out, "SAVE_EVERYWHERE(%u, %s);\n", slot - MG_SLOT_VGPR, value.text);
    else if (slot == MG_SLOT_SCC)
        fprintf(out, "wave->scc = %s;\n", value.text);
    else
        fprintf(out, "SGPR32(%u) = %s;\n", slot, value.text);
}

/* A pair goes in one store, which can serve a load of both. */
static void write_pair_to_waves(struct mg_walk *walk, unsigned slot)
{
    struct mg_register *pair = &walk->registers[slot];
    struct mg_spelling low = mg_walk_spell(walk, pair[0].form, false);
    fprintf(walk->emitter.stretch.out, "SGPR64(%u) = %s | (uint64_t)%s << 32;\n", slot, low.text,
            mg_walk_spell(walk, pair[1].form, false).text);
    pair[0].is_virtual = pair[1].is_virtual = false;
    walk->segment.is_materialised[slot] = walk->segment.is_materialised[slot + 1] = true;
}

void mg_walk_materialise(struct mg_walk *walk, unsigned slot, unsigned dwords)
{
    struct mg_stretch *stretch = &walk->emitter.stretch;
    for (unsigned n = slot; n < slot + dwords; n++) {
        if (!walk->registers[n].is_virtual)
            continue;
        if (n < MG_SLOT_SCC && walk->registers[n ^ 1].is_virtual) {
            write_pair_to_waves(walk, n & ~1U);
            continue;
        }
        /* The write goes before the stretch, which may have read what was there. */
        if (n >= MG_SLOT_VGPR && mg_register_set_has(&stretch->read, n - MG_SLOT_VGPR))
            mg_jit_end_stretch(stretch, &walk->action->live);
        mg_walk_write_to_waves(walk, stretch->out, n);
        walk->registers[n].is_virtual = false;
        walk->segment.is_materialised[n] = true;
    }
}

bool mg_walk_keeps_lanes(const struct mg_walk *walk, unsigned slot)
{
    const struct mg_action *action = walk->action;
    const struct mg_liveness *after = &action[1].live;
    if (mg_walk_is_whole(walk) || action->kind->role == MG_ROLE_SPLAT)
        return false;
    return mg_register_set_has(&after->inactive, slot - MG_SLOT_VGPR) ||
           (action->exec_change != MG_EXEC_KEPT && mg_register_set_has(&after->active, slot - MG_SLOT_VGPR));
}

void mg_walk_prepare_vectors(struct mg_walk *walk, unsigned slot, unsigned dwords)
{
    walk->emitter.stretch.is_whole = mg_walk_is_whole(walk);
    if (!walk->emitter.stretch.is_whole)
        mg_walk_materialise(walk, MG_SGPR_EXEC, mg_walk_mask_dwords(walk));
    for (unsigned n = slot; n < slot + dwords; n++)
        if (mg_walk_keeps_lanes(walk, n))
            mg_walk_materialise(walk, n, 1);
}

void mg_walk_lend_to_stretch(struct mg_walk *walk, unsigned vgpr)
{
    struct mg_stretch *stretch = &walk->emitter.stretch;
    struct mg_value *value = &stretch->values[vgpr];
    if (!walk->registers[MG_SLOT_VGPR + vgpr].is_virtual || value->text[0])
        return;
    *value = (struct mg_value){.is_splat = true};
    snprintf(value->text, sizeof value->text, "a%u", stretch->names++);
    fprintf(walk->algebra.uniforms.out, "#define %s %s\n", value->text,
            mg_walk_spell(walk, walk->registers[MG_SLOT_VGPR + vgpr].form, true).text);
}

static void provide_sources(struct mg_walk *walk)
{
    const struct mg_action *action = walk->action;
    const struct mg_kind *kind = action->kind;
    bool is_in_stretch = kind && (kind->role == MG_ROLE_VECTOR || kind->role == MG_ROLE_SPLAT);
    for (unsigned slot = 0; slot < MG_SLOT_VGPR; slot++)
        if (mg_register_set_has(&action->reads.scalar, slot))
            mg_walk_materialise(walk, slot, 1);
    if (!is_in_stretch &&
        (!kind || kind->swaps_exec || !mg_jit_writes_scalars(kind) || kind->role == MG_ROLE_READ_LANE))
        mg_walk_materialise(walk, MG_SGPR_EXEC, 2);
    if (kind && (kind->role == MG_ROLE_VECTOR || kind->role == MG_ROLE_PERMUTE || kind->role == MG_ROLE_LOAD))
        mg_walk_prepare_vectors(walk, mg_walk_slot(walk->step->dst),
                                kind->role == MG_ROLE_LOAD ? mg_memory_dwords(walk->step) : kind->dst_dwords);
    for (unsigned vgpr = 0; vgpr < MG_VGPR_FILE; vgpr++) {
        if (!mg_register_set_has(&action->reads.active, vgpr))
            continue;
        if (is_in_stretch ||
            (kind && kind->role == MG_ROLE_PERMUTE && vgpr != mg_jit_vgpr_at(walk->step->sdst)))
            mg_walk_lend_to_stretch(walk, vgpr);
        else
            mg_walk_materialise(walk, MG_SLOT_VGPR + vgpr, 1);
    }
}

/* Any number will do that is neither all lanes nor none, and the same in every run. */
static uint32_t unknown_bits(const struct mg_walk *walk, unsigned slot)
{
    return ((uint32_t)mg_hash_mix((uint64_t)(walk->action - walk->graph->actions), slot) | 2) & ~1U;
}

static void forget_results(struct mg_walk *walk)
{
    const struct mg_kind *kind = walk->action->kind;
    struct mg_registers_written written = {0};
    mg_jit_add_writes(walk->graph, walk->action, &written);
    for (unsigned slot = 0; slot < MG_SLOT_VGPR; slot++) {
        if (!mg_register_set_has(&written.scalars, slot))
            continue;
        /* Most instructions that may write EXEC do not. */
        bool is_exec = slot / 2 == MG_SGPR_EXEC / 2 && !kind;
        walk->registers[slot] =
            (struct mg_register){.guess = is_exec ? walk->registers[slot].guess : unknown_bits(walk, slot)};
    }
    for (unsigned vgpr = 0; vgpr < MG_VGPR_FILE; vgpr++) {
        if (!mg_register_set_has(&written.vectors, vgpr))
            continue;
        walk->registers[MG_SLOT_VGPR + vgpr] = (struct mg_register){0};
        if (!kind)
            mg_jit_forget_value(&walk->emitter.stretch, vgpr);
    }
}

static void note_change_of_exec(struct mg_walk *walk)
{
    if (walk->action->exec_change == MG_EXEC_KEPT || walk->action->exec_change == MG_EXEC_NARROWED)
        return;
    for (struct mg_register *value = walk->registers; value < walk->registers + MG_SLOTS; value++)
        if (value->is_partial || value->is_bounded)
            *value = (struct mg_register){.guess = value->guess};
}

static void write_action(struct mg_walk *walk)
{
    /* One that writes half of EXEC leaves the other half in the waves. */
    if (walk->action->exec_change != MG_EXEC_KEPT)
        mg_walk_materialise(walk, MG_SGPR_EXEC, 2);
    provide_sources(walk);
    mg_jit_write_action(&walk->emitter, walk->action);
    forget_results(walk);
}

void mg_walk_run_in_waves(struct mg_walk *walk)
{
    write_action(walk);
    note_change_of_exec(walk);
}

static bool is_read_later(const struct mg_walk *walk, unsigned slot)
{
    const struct mg_liveness *after = &walk->action[1].live;
    if (slot < MG_SLOT_VGPR)
        return mg_walk_is_live(walk, after, slot);
    return mg_register_set_has(&after->active, slot - MG_SLOT_VGPR) ||
           (walk->action->exec_change != MG_EXEC_KEPT &&
            mg_register_set_has(&after->inactive, slot - MG_SLOT_VGPR));
}

static bool needs_waves(const struct mg_walk *walk, const struct mg_results *results)
{
    for (const struct mg_result *result = results->items; result < results->items + results->count; result++)
        if ((is_read_later(walk, result->slot) && !result->value.is_affine) ||
            (result->slot >= MG_SLOT_VGPR && mg_walk_keeps_lanes(walk, result->slot)))
            return true;
    return false;
}

/* Inactive lanes get 0 in a mask, so the waves must have it unless there are none. */
static void write_partial_mask(struct mg_walk *walk, const struct mg_result *mask)
{
    struct mg_spelling low = mg_walk_spell(walk, mask[0].value.form, false), high = {"0"};
    if (mg_walk_mask_dwords(walk) > 1)
        high = mg_walk_spell(walk, mask[1].value.form, false);
    fprintf(walk->emitter.stretch.out,
            "save_mask(wave, %u, (%s | (uint64_t)%s << 32) & mask_in(wave, MG_SGPR_EXEC));\n", mask->slot,
            low.text, high.text);
}

static void make_virtual(struct mg_walk *walk, const struct mg_results *results,
                         const struct mg_result *partial_mask)
{
    struct mg_stretch *stretch = &walk->emitter.stretch;
    const struct mg_result *first = results->items, *end = first + results->count;
    for (; first < end && first->slot >= MG_SLOT_VGPR; first++)
        mg_jit_forget_value(stretch, first->slot - MG_SLOT_VGPR);
    unsigned dwords = 0;
    while (first + dwords < end && first[dwords].slot == first->slot + dwords)
        dwords++;
    if (dwords)
        mg_jit_make_way_for_scalar(stretch, walk->action, mg_step_sgpr(first->slot), dwords);
    if (!partial_mask)
        return;
    mg_walk_materialise(walk, MG_SGPR_EXEC, 2);
    if (is_read_later(walk, partial_mask->slot) ||
        is_read_later(walk, partial_mask[mg_walk_mask_dwords(walk) - 1].slot))
        write_partial_mask(walk, partial_mask);
}

void mg_walk_finish(struct mg_walk *walk, const struct mg_results *results)
{
    const struct mg_kind *kind = walk->action->kind;
    bool is_whole = mg_walk_is_whole(walk), in_waves = needs_waves(walk, results);
    const struct mg_result *partial_mask = kind && kind->makes_mask && !is_whole
                                               ? results->items + results->count - mg_walk_mask_dwords(walk)
                                               : NULL;
    uint64_t exec = mg_walk_guess(walk, MG_SGPR_EXEC, 2);
    if (in_waves)
        write_action(walk);
    else
        make_virtual(walk, results, partial_mask);

    for (const struct mg_result *result = results->items; result < results->items + results->count;
         result++) {
        struct mg_register *value = &walk->registers[result->slot];
        bool is_mask = partial_mask && result >= partial_mask;
        uint32_t guess = result->value.guess;
        if (kind && kind->makes_mask && result->slot < MG_SLOT_VGPR &&
            !(result->value.is_affine && mg_affine_is_uniform(&result->value.form)))
            guess = unknown_bits(walk, result->slot);
        *value = result->value;
        value->guess = is_mask ? guess & (uint32_t)(exec >> 32 * (result - partial_mask)) : guess;
        value->is_unstored = value->is_affine;
        value->is_virtual = value->is_affine && !in_waves && !is_mask;
        value->is_partial =
            value->is_affine && (is_mask || (in_waves && !is_whole && result->slot >= MG_SLOT_VGPR));
    }
    note_change_of_exec(walk);
}
