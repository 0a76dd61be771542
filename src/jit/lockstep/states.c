/* Saving states, and merging them. */
#include "jit/lockstep/states.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void mg_state_clear(struct mg_state *state)
{
    free(state->affine);
    *state = (struct mg_state){0};
}

static bool is_among(const struct mg_registers_written *registers, unsigned slot)
{
    return slot < MG_SLOT_VGPR ? mg_register_set_has(&registers->scalars, slot)
                               : mg_register_set_has(&registers->vectors, slot - MG_SLOT_VGPR);
}

void mg_state_save(struct mg_state *state, const struct mg_walk *walk, const struct mg_liveness *live,
                   const struct mg_registers_written *forgotten, bool is_typical)
{
    mg_state_clear(state);
    state->is_reached = true;
    state->is_typical = is_typical;
    size_t capacity = 0;
    for (unsigned slot = 0; slot < MG_SLOTS; slot++) {
        const struct mg_register *value = &walk->registers[slot];
        if (slot < MG_SLOT_VGPR)
            state->guesses[slot] = value->guess;
        bool is_temporary = slot >= MG_SGPR_COUNT && slot < MG_SLOT_SCC;
        if (!value->is_affine || is_temporary || !mg_walk_is_live(walk, live, slot) ||
            (forgotten && is_among(forgotten, slot)))
            continue;
        state->affine = mg_alloc_grow(state->affine, &capacity, state->count + 1, sizeof *state->affine);
        state->affine[state->count++] = (struct mg_result){slot, *value};
    }
}

void mg_state_load(const struct mg_state *state, struct mg_walk *walk)
{
    memset(walk->registers, 0, sizeof walk->registers);
    for (const struct mg_result *entry = state->affine; entry < state->affine + state->count; entry++)
        walk->registers[entry->slot] = entry->value;
    for (unsigned slot = 0; slot < MG_SLOT_VGPR; slot++) {
        struct mg_register *value = &walk->registers[slot];
        bool is_uniform = value->is_affine && !value->is_partial && mg_affine_is_uniform(&value->form);
        value->guess = is_uniform ? (uint32_t)value->form.base.sample : state->guesses[slot];
    }
    walk->registers[MG_SGPR_ZERO] = walk->registers[MG_SGPR_ZERO + 1] =
        mg_register_of(mg_affine_of(mg_constant(0)));
}

static const struct mg_register *find(const struct mg_state *state, unsigned slot)
{
    for (size_t n = 0; n < state->count && state->affine[n].slot <= slot; n++)
        if (state->affine[n].slot == slot)
            return &state->affine[n].value;
    return NULL;
}

bool mg_state_needs_in_waves(const struct mg_state *state, unsigned slot)
{
    const struct mg_register *value = find(state, slot);
    return !value || !value->is_virtual;
}

/* Whose samples count. */
enum preference {
    OWN,
    EDGE,
    NEITHER,
};

/* The frame has every base and factor, the constant ones too. */
static bool meet_uniforms(struct mg_uniform *own, struct mg_uniform other, unsigned word,
                          enum preference preference)
{
    struct mg_uniform before = *own;
    if (own->kind == MG_UNIFORM_CONSTANT && mg_is_constant(other, own->sample))
        return false;
    if (preference == EDGE)
        *own = other;
    own->is_guess |= preference == NEITHER && (other.is_guess || other.sample != own->sample);
    own->kind = MG_UNIFORM_IN_FRAME;
    own->number = word;
    return own->kind != before.kind || own->is_guess != before.is_guess;
}

static bool have_same_tables(const struct mg_affine *a, const struct mg_affine *b)
{
    for (unsigned n = 0; n < a->term_count && n < b->term_count; n++)
        if (a->terms[n].table != b->terms[n].table)
            return false;
    return a->table == b->table && a->term_count == b->term_count;
}

static bool meet_registers(struct mg_register *own, const struct mg_register *other, unsigned slot,
                           enum preference preference)
{
    bool is_changed = meet_uniforms(&own->form.base, other->form.base, slot, preference);
    for (unsigned n = 0; n < own->form.term_count; n++)
        is_changed |= meet_uniforms(&own->form.terms[n].factor, other->form.terms[n].factor,
                                    mg_lockstep_factor_word(slot, n), preference);
    bool is_partial = own->is_partial || other->is_partial,
         is_virtual = !is_partial && (own->is_virtual || other->is_virtual);
    is_changed |= is_partial != own->is_partial || is_virtual != own->is_virtual;
    own->is_partial = is_partial;
    own->is_virtual = is_virtual;
    return is_changed;
}

bool mg_state_meet(struct mg_state *state, const struct mg_state *edge, bool closes_loop)
{
    if (!edge->is_reached)
        return false;
    if (!state->is_reached) {
        size_t size = edge->count * sizeof *edge->affine;
        *state = *edge;
        state->affine = size ? memcpy(mg_alloc(size), edge->affine, size) : NULL;
        return true;
    }
    enum preference preference = closes_loop || state->is_typical == edge->is_typical ? NEITHER
                                 : edge->is_typical                                   ? EDGE
                                                                                      : OWN;
    if (preference == EDGE) {
        state->is_typical = true;
        memcpy(state->guesses, edge->guesses, sizeof state->guesses);
    }
    bool is_changed = false;
    size_t kept = 0;
    for (struct mg_result *entry = state->affine; entry < state->affine + state->count; entry++) {
        const struct mg_register *other = find(edge, entry->slot);
        bool is_kept = other && have_same_tables(&entry->value.form, &other->form);
        is_changed |= !is_kept || meet_registers(&entry->value, other, entry->slot, preference);
        if (is_kept)
            state->affine[kept++] = *entry;
    }
    state->count = kept;
    return is_changed;
}

bool mg_state_covers(const struct mg_state *settled, const struct mg_state *edge)
{
    for (const struct mg_result *entry = settled->affine; entry < settled->affine + settled->count; entry++) {
        const struct mg_register *own = &entry->value, *other = find(edge, entry->slot);
        if (!other || !have_same_tables(&own->form, &other->form) ||
            (other->is_partial && !own->is_partial) ||
            (own->form.base.kind == MG_UNIFORM_CONSTANT &&
             !mg_is_constant(other->form.base, own->form.base.sample)))
            return false;
    }
    return settled->is_reached;
}
