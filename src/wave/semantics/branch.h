/* The conditions of branches. */
#pragma once

#include "base/macros.h"
#include "wave/step.h"

static inline bool s_branch(const struct mg_wave *wave MG_UNUSED)
{
    return true;
}

static inline bool s_cbranch_scc0(const struct mg_wave *wave)
{
    return !wave->scc;
}

static inline bool s_cbranch_scc1(const struct mg_wave *wave)
{
    return wave->scc;
}

static inline bool s_cbranch_vccz(const struct mg_wave *wave)
{
    return mg_wave_mask(wave, MG_SGPR_VCC) == 0;
}

static inline bool s_cbranch_vccnz(const struct mg_wave *wave)
{
    return !s_cbranch_vccz(wave);
}

static inline bool s_cbranch_execz(const struct mg_wave *wave)
{
    return mg_wave_exec(wave) == 0;
}

static inline bool s_cbranch_execnz(const struct mg_wave *wave)
{
    return !s_cbranch_execz(wave);
}

static inline bool is_debugged(const struct mg_wave *wave MG_UNUSED)
{
    return false;
}
