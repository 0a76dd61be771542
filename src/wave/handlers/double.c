/* The handlers of F64 instructions. */
#include "wave/semantics/double.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

#define OP DEFINE_HANDLER
#include "isa/table/double.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_double)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/double.def"
}
