/* The handlers of F64 instructions. */
#include "wave/semantics/double.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

LANEWISE(v_div_fmas_f64, parts_to_F64(slice, rescaled_fma_f64(PARTS3(0, F64, F64, F64), slice_vcc(slice)),
                                      rescaled_fma_f64(PARTS3(1, F64, F64, F64), slice_vcc(slice) >> 1)))

#define OP DEFINE_HANDLER
#include "isa/table/double.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_double)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/double.def"
}
