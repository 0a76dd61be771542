/* The handlers of 32- and 64-bit integer instructions. */
#include "wave/handlers/families.h"
#include "wave/handlers/shapes.h"
#include "wave/semantics/saturating.h"

/* Sums of differences between S1 and each of the four windows of four bytes in S0, added to the elements
 * of S2. control says whether they saturate. */
ALWAYS_INLINE void sliding_sums(struct slice slice, vu32 (*sum)(vu32, vu32, vu32), unsigned width)
{
    vpair bytes = source_U64(slice, 0);
    vu32 results[4] = {0}, highest = splat(UINT32_MAX >> (32 - width));
    for (unsigned n = 0; n < 4; n++) {
        vu32 start =
            *slice_of(slice, slice.step->src[2] + n * width / 32 * MG_VGPR_BYTES) >> n * width % 32 & highest;
        vu32 added = sum(v_alignbyte_b32(bytes.high, bytes.low, splat(n)), source_U32(slice, 1), splat(0));
        vu32 total = (start + added) & highest;
        if (slice.step->control)
            total = min_u32(v_add_u32_clamped(start, added), highest);
        results[n * width / 32] |= total << n * width % 32;
    }
    for (unsigned dword = 0; dword < width / 8; dword++)
        write_slice(slice, slice.step->dst + dword * MG_VGPR_BYTES, results[dword]);
}

LANEWISE(v_qsad_pk_u16_u8, sliding_sums(slice, v_sad_u8, 16))
LANEWISE(v_mqsad_pk_u16_u8, sliding_sums(slice, v_msad_u8, 16))
LANEWISE(v_mqsad_u32_u8, sliding_sums(slice, v_msad_u8, 32))

#define OP DEFINE_HANDLER
#include "isa/table/integer.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_integer)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/integer.def"
}
