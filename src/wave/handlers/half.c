/* The handlers of 16-bit, packed, mixed-precision and dot-product instructions. */
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"
#include "wave/semantics/saturating.h"

/* Bit 0 of control is the clamp bit, and the next two say whether S0 and S1 hold signed elements. */
ALWAYS_INLINE vi32 mixed_sign_dot(struct slice slice, unsigned width)
{
    uint32_t control = slice.step->control, top = 1U << (width - 1), all = (1U << width) - 1;
    uint32_t bias[2] = {control & 2 ? top : 0, control & 4 ? top : 0};
    vu32 sum = {0};
    for (unsigned shift = 0; shift < 32; shift += width)
        sum += (((source_U32(slice, 0) >> shift & all) ^ bias[0]) - bias[0]) *
               (((source_U32(slice, 1) >> shift & all) ^ bias[1]) - bias[1]);
    if (control & 1)
        return v_add_i32_clamped((vi32)sum, source_I32(slice, 2));
    return v_add_i32((vi32)sum, source_I32(slice, 2));
}

LANEWISE(v_dot4_i32_iu8, result_I32(slice, mixed_sign_dot(slice, 8)))
LANEWISE(v_dot8_i32_iu4, result_I32(slice, mixed_sign_dot(slice, 4)))

#define OP DEFINE_HANDLER
#include "isa/table/half.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_half)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/half.def"
}
