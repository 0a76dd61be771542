/* The handlers of scalar arithmetic, made from its table. */
#include "wave/scalar/scalar.h"
#include "wave/scalar/shapes.h"

#define SCC wave->scc
#define SOURCE_U32(n) mg_step_source32(wave, step, n)
#define SOURCE_U64(n) mg_step_source64(wave, step, n)
#define RESULT_U32(value) *mg_step_register(wave, step->dst) = (uint32_t)(value)
#define RESULT_U64(value) mg_step_write64(wave, step->dst, (uint64_t)(value))
#define EXEC_U32 wave->sgpr[MG_SGPR_EXEC]
#define EXEC_U64 mg_wave_sgpr_pair(wave, MG_SGPR_EXEC)
#define SET_EXEC_U32(value) wave->sgpr[MG_SGPR_EXEC] = (value)
#define SET_EXEC_U64(value) mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, value)

#define OP(name, shape, operation, D, S0, S1, ...)                                            \
    static const struct mg_step *run_##name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                         \
        shape(operation, D, S0, S1);                                                          \
        return mg_step_next(wave, step);                                                      \
    }
#include "isa/table/scalar.def"
#undef OP

void mg_wave_bind_scalar(struct mg_backend *backend)
{
#define OP(name, ...) backend->ops[MG_OP_##name] = run_##name;
#include "isa/table/scalar.def"
#undef OP
}
