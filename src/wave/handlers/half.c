/* The handlers of 16-bit, packed, mixed-precision and dot-product instructions. */
#include "wave/semantics/half.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

LANEWISE(v_bitop3_b16, result_U16(slice, by_truth_table(SOURCES3(U32, U32, U32), slice.step->control)))

#define OP DEFINE_HANDLER
#include "isa/table/half.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_half)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/half.def"
}
