/* The handlers of vector compares. */
#include "wave/semantics/compare.h"
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"

#define OP DEFINE_HANDLER
#include "isa/table/compare.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_compare)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/compare.def"
}
