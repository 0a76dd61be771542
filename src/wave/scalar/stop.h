/* The step that hands a wave back to the scheduler, for its handler and for compiled code. */
#pragma once

#include "wave/step.h"

static inline const struct mg_step *mg_stop_wave(struct mg_wave *wave, const struct mg_step *step)
{
    wave->stop = step->control;
    wave->detail = step->src[0];
    wave->stop_pc = step->pc;
    wave->pc = (uint64_t)step->offset & ~UINT64_C(3);
    return NULL;
}
