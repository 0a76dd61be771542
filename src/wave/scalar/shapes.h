/* The scalar shapes of isa/table/shapes.def, each as a statement on `wave` and `step`. */
#pragma once

#include "wave/scalar/scalar.h"
#include "wave/semantics/scalar.h"

#define SOURCE_U32(n) mg_step_source32(wave, step, n)
#define SOURCE_I32(n) ((int32_t)mg_step_source32(wave, step, n))
#define SOURCE_U64(n) mg_step_source64(wave, step, n)
#define SOURCE_I64(n) ((int64_t)mg_step_source64(wave, step, n))

#define RESULT_U32(value) *mg_step_register(wave, step->dst) = (uint32_t)(value)
#define RESULT_I32(value) RESULT_U32(value)
#define RESULT_U64(value) mg_step_write64(wave, step->dst, (uint64_t)(value))
#define RESULT_I64(value) RESULT_U64(value)

/* EXEC as each type: the forms of 32 bits touch only its low half, whatever the size of the wave. */
#define EXEC_U32 wave->sgpr[MG_SGPR_EXEC]
#define EXEC_U64 mg_wave_sgpr_pair(wave, MG_SGPR_EXEC)
#define SET_EXEC_U32(value) wave->sgpr[MG_SGPR_EXEC] = (value)
#define SET_EXEC_U64(value) mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, value)

#define UPDATE_EXEC(operation, D, keeps_old)                           \
    __auto_type exec = operation(SOURCE_##D(0), EXEC_##D, &wave->scc); \
    RESULT_##D((keeps_old) ? EXEC_##D : exec);                         \
    SET_EXEC_##D(exec)

#define SCALAR1(operation, D, S0, S1) RESULT_##D(operation(SOURCE_##S0(0), &wave->scc))
#define SCALAR2(operation, D, S0, S1) RESULT_##D(operation(SOURCE_##S0(0), SOURCE_##S1(1), &wave->scc))
#define SCALAR_COMPARE(operation, D, S0, S1) wave->scc = operation(SOURCE_##S0(0), SOURCE_##S1(1))
#define SAVE_EXEC(operation, D, S0, S1) UPDATE_EXEC(operation, D, true)
#define WRITE_EXEC(operation, D, S0, S1) UPDATE_EXEC(operation, D, false)
