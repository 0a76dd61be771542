/* The handlers of integer instructions under the clamp modifier. */
#include "wave/semantics/saturating.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

#define OP DEFINE_HANDLER
#include "wave/handlers/saturating.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_saturating)(struct mg_backend *backend)
{
#define OP(name, ...) backend->clamped_ops[MG_OP_##name] = run_##name;
#include "wave/handlers/saturating.def"
}
