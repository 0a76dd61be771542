/* The handlers of scalar arithmetic, made from its table. */
#include "wave/scalar/shapes.h"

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
