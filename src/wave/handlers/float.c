/* The handlers of F32 instructions. */
#include "wave/semantics/float.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

LANEWISE(v_div_fmas_f32, result_F32(slice, rescaled_fma_f32(SOURCES3(F32, F32, F32), slice_vcc(slice))))

#define OP DEFINE_HANDLER
#include "isa/table/float.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_float)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/float.def"
}
