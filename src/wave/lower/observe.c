/* The steps of the observer and of the counter. */
#include "wave/counter.h"
#include "wave/lower/lower.h"
#include "wave/observer.h"

const struct mg_observer *mg_wave_observer;
const struct mg_wave_counter *mg_wave_counter;

static void emit_planned(struct mg_lowering *lowering, mg_handler *handler, const void *plan)
{
    if (plan)
        mg_lower_emit(lowering, handler)->data = plan;
}

void mg_lower_observe_instruction(struct mg_lowering *lowering)
{
    if (lowering->is_counted)
        emit_planned(
            lowering, mg_wave_counter->before_instruction,
            mg_wave_counter->plan_instruction(&lowering->instruction, lowering->pc, lowering->bytes));
    if (lowering->observation >= MG_OBSERVE_ACCESSES)
        emit_planned(lowering, mg_wave_observer->before_instruction,
                     mg_wave_observer->plan_instruction(lowering->cache, &lowering->instruction, lowering->pc,
                                                        lowering->observation));
}

void mg_lower_observe_access(struct mg_lowering *lowering, const struct mg_step *access, unsigned rights)
{
    if (lowering->is_counted)
        emit_planned(lowering, mg_wave_counter->before_access,
                     mg_wave_counter->plan_access(lowering->cache, &lowering->instruction, access, rights));
    if (!lowering->observation)
        return;
    emit_planned(lowering, mg_wave_observer->before_access,
                 mg_wave_observer->plan_access(lowering->cache, &lowering->instruction, access, rights));
    lowering->may_raise_observation |= rights & MG_READ && mg_wave_observer->looks_for_poison &&
                                       lowering->observation < MG_OBSERVE_INSTRUCTIONS;
}

/* No jump would do, since it would link this block to one of another level. */
const struct mg_step *mg_lower_leave_if_observed_closely(struct mg_wave *wave, const struct mg_step *step)
{
    if (MG_LIKELY(wave->observation < MG_OBSERVE_INSTRUCTIONS))
        return mg_step_next(wave, step);
    wave->pc = step->pc;
    return NULL;
}

void mg_lower_finish_observing(struct mg_lowering *lowering)
{
    if (lowering->may_raise_observation && !lowering->ends_block)
        mg_lower_emit(lowering, mg_lower_leave_if_observed_closely)->pc = lowering->next_pc;
    lowering->may_raise_observation = false;
}
