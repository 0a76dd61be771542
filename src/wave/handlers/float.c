/* The handlers of F32 instructions. */
#include "wave/semantics/float.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

#define OP DEFINE_HANDLER
#include "isa/table/float.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_float)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/float.def"
}
