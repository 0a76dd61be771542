/* --check memory in lockstep code. Only the interpreter can follow a value that was never written, so the
 * code leaves before it would read one. */
#include <inttypes.h>

#include "jit/lockstep/places.h"
#include "wave/observer.h"
#include "wave/scalar/scalar.h"

enum {
    SPARSEST_SCAN = 8, /* Scattered lanes cost as much to check as this many times their bytes in a row. */
};

size_t mg_walk_add_plan(struct mg_walk *walk)
{
    const struct mg_step steps[] = {
        {.run = mg_wave_observer->before_access, .data = walk->action->access_plan}, {.run = mg_step_jump}};
    return mg_jit_add_steps(&walk->emitter, steps, MG_COUNT(steps));
}

void mg_walk_assume_allowed(struct mg_walk *walk, struct mg_uniform address, struct mg_uniform bytes)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    if (walk->action->access_plan && mg_wave_observer->looks_for_poison)
        mg_uniform_assume(uniforms,
                          mg_uniform_name(uniforms, 1, false, "is_allowed(frame, %u, %zu, %s, %s)",
                                          walk->accesses, mg_walk_add_plan(walk),
                                          mg_uniform_spell(address).text, mg_uniform_spell(bytes).text));
}

uint32_t mg_walk_poison(const struct mg_walk *walk)
{
    return walk->action->may_read_poison ? mg_wave_observer->poison_for(walk->scratch) : 0;
}

static void look_in_waves(struct mg_walk *walk, const struct mg_places *place,
                          const struct mg_slice_layout *layout, struct mg_uniform host, unsigned name)
{
    FILE *out = walk->algebra.uniforms.out;
    unsigned bytes = walk->step->access.bytes, poison = mg_walk_poison(walk);
    unsigned cost = layout->kind == MG_BY_DWORD || layout->kind == MG_IN_ORDER ? 1 : SPARSEST_SCAN;
    /* Lanes that share their data, as in a tile, are quicker to check all at once. */
    if (place->reach.kind == MG_UNIFORM_CONSTANT &&
        place->reach.sample + bytes < (uint64_t)cost * walk->algebra.tables.items * bytes)
        fprintf(out, "if (has_poison((uint8_t *)%s, %" PRIu64 ", %#xU))\n", mg_uniform_spell(host).text,
                place->reach.sample + bytes, poison);
    fputs("FOR_WAVES(frame->running) { IN_WAVE(); ", out);
    if (layout->kind == MG_SCATTERED || layout->span > MG_NEAR_BYTES) {
        unsigned offsets = mg_walk_write_offsets(walk, out, place->offsets);
        fprintf(out, "found%u |= poison_scattered((uint8_t *)%s, o%u, %u", name, mg_uniform_spell(host).text,
                offsets, bytes);
    } else {
        fprintf(out, "FOR_ALL_SLICES(4) found%u |= poison_in(", name);
        mg_places_write_slice(walk, out, place, layout, host);
        fprintf(out, ", %u", layout->span);
    }
    fprintf(out, ", %#xU); }\n", poison);
}

void mg_walk_assume_no_poison(struct mg_walk *walk, const struct mg_places *place,
                              const struct mg_slice_layout *layout, struct mg_uniform host)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    uint32_t poison = mg_walk_poison(walk);
    if (!poison)
        return;
    unsigned name = walk->emitter.stretch.names++, bytes = walk->step->access.bytes;
    fprintf(uniforms->out, "vu32 found%u = none;\n", name);
    if (place && walk->step->access.form == MG_ADDRESS_LDS)
        fprintf(uniforms->out, "if (!is_written_up_to(frame, %s + %s + %u, %#xU))\n",
                mg_uniform_spell(place->lowest).text, mg_uniform_spell(place->reach).text, bytes, poison);
    if (place && layout)
        look_in_waves(walk, place, layout, host, name);
    else
        fprintf(uniforms->out, "found%u = poison_in((uint8_t *)%s, %u, %#xU);\n", name,
                mg_uniform_spell(host).text, bytes, poison);
    mg_uniform_assume(uniforms, mg_uniform_name(uniforms, 1, false, "!any_bits(found%u)", name));
    mg_walk_commit(walk);
}

/* Unlike an assumption, this is never given up. */
static void leave_unless(struct mg_walk *walk, const char *condition)
{
    fprintf(walk->algebra.uniforms.out, "UNLESS(%s) ", condition);
    mg_walk_abandon_segment(walk, 0);
}

static void materialise_reads(struct mg_walk *walk, const struct mg_action *action)
{
    mg_walk_materialise(walk, MG_SGPR_EXEC, 2);
    for (unsigned slot = 0; slot < MG_SLOTS; slot++)
        if (slot < MG_SLOT_VGPR ? mg_register_set_has(&action->reads.scalar, slot)
                                : mg_register_set_has(&action->reads.active, slot - MG_SLOT_VGPR))
            mg_walk_materialise(walk, slot, 1);
}

/* Whether the interpreter could run the action's instruction again from its start. Of two loads, the one that
 * overwrites the address is the later. */
static bool follows_only_accesses(const struct mg_walk *walk, const struct mg_action *action)
{
    for (; action > walk->graph->actions && action[-1].source == action->source; action--)
        if (!action[-1].access_plan)
            return false;
    return true;
}

void mg_walk_split_for_check(struct mg_walk *walk)
{
    bool has_read = walk->segment.has_read, has_written = walk->segment.has_written;
    mg_walk_split(walk, walk->pc);
    walk->segment.has_read = has_read;
    walk->segment.has_written = has_written;
}

/* In a new segment, so that the waves have the addresses when it tests its assumptions. */
static void look_for_poison(struct mg_walk *walk)
{
    const struct mg_action *action = walk->action;
    if (!action->access_plan || !follows_only_accesses(walk, action)) {
        leave_unless(walk, "false");
        return;
    }
    materialise_reads(walk, action);
    mg_walk_split_for_check(walk);
    char condition[64];
    snprintf(condition, sizeof condition, "all_read_sound(frame, %zu, %d)", mg_walk_add_plan(walk),
             action->kind != NULL);
    leave_unless(walk, condition);
}

/* The steps of an action that is called include the observer's. */
void mg_walk_observe_in_waves(struct mg_walk *walk)
{
    const struct mg_action *action = walk->action;
    struct mg_traffic traffic = mg_flow_traffic_of(&walk->graph->sources[action->source].instruction);
    bool is_checked_ahead = mg_walk_poison(walk);
    if (is_checked_ahead)
        look_for_poison(walk);
    walk->has_shown_lds |= (traffic.reads | traffic.writes) & MG_SPACE_LDS;
    walk->segment.must_finish_access |=
        mg_walk_follows_order(walk) && (traffic.reads | traffic.writes | traffic.scalar_reads);
    if (action->kind && action->access_plan && !is_checked_ahead) {
        materialise_reads(walk, action);
        mg_jit_save_everything(&walk->emitter.stretch, &action->live);
        fprintf(walk->emitter.stretch.out, "CALL(%zu);\n", mg_walk_add_plan(walk));
    }
}
