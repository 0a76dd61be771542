/* The observer's steps. */
#include "wave/lower/lower.h"
#include "wave/observer.h"

const struct mg_observer *mg_wave_observer;

static void emit_planned(struct mg_lowering *lowering, mg_handler *handler, const void *plan)
{
    if (plan)
        mg_lower_emit(lowering, handler)->data = plan;
}

void mg_lower_observe_instruction(struct mg_lowering *lowering)
{
    if (mg_wave_observer)
        emit_planned(
            lowering, mg_wave_observer->before_instruction,
            mg_wave_observer->plan_instruction(lowering->cache, &lowering->instruction, lowering->pc));
}

void mg_lower_observe_access(struct mg_lowering *lowering, const struct mg_step *access, unsigned rights)
{
    if (mg_wave_observer)
        emit_planned(lowering, mg_wave_observer->before_access,
                     mg_wave_observer->plan_access(lowering->cache, &lowering->instruction, access, rights));
}
