/* The handlers of the steps around an operation. */
#include "wave/handlers/families.h"

#include "wave/handlers/modifiers.h"

static const struct mg_step *run_splat(struct mg_wave *wave, const struct mg_step *step)
{
    vu32 value = splat((*mg_step_register(wave, step->src[0]) & step->keep) ^ step->flip);
    vu32 *to = (vu32 *)mg_step_register(wave, step->dst);
#pragma GCC unroll 16
    for (unsigned n = 0; n < MG_MAX_LANES / LANES; n++)
        to[n] = value;
    return mg_step_next(wave, step);
}

EVERY_LANE(lane_steps, (*mg_step_register(slice.wave, slice.step->src[0]) & slice.step->keep) +
                           (lane_numbers() + slice.lane) * slice.step->control)

void BACKEND_SYMBOL(mg_wave_bind_modifiers)(struct mg_backend *backend)
{
    backend->splat = run_splat;
    backend->modify = run_modify;
    backend->pick_halves = run_pick_halves;
    backend->extract = run_extract;
    backend->lane_steps = run_lane_steps;
    backend->insert = run_insert;
    backend->adjust[MG_FLOAT_HALF] = run_adjust_half;
    backend->adjust[MG_FLOAT_SINGLE] = run_adjust_single;
    backend->adjust[MG_FLOAT_DOUBLE] = run_adjust_double;
    backend->keep_finite = run_keep_finite;
}
