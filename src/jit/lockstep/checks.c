/* --check memory in lockstep code. Only the interpreter can follow a value that was never written, so the
 * code leaves before it would read one. */
#include "jit/lockstep/walk.h"
#include "wave/observer.h"
#include "wave/scalar/scalar.h"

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
