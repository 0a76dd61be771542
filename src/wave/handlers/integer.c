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

/* Each four bits of S2 choose one of the 16 entries of {S0, S1}. */
static void look_up_entries(struct slice slice, unsigned width)
{
    unsigned dwords = width / 2, in_s1 = width == 4 ? 1 : 2;
    vu32 table[5] = {0}, results[5] = {0};
    for (unsigned n = 0; n < dwords; n++)
        table[n] = *slice_of(slice, n < in_s1 ? slice.step->src[1] + n * MG_VGPR_BYTES
                                              : slice.step->src[0] + (n - in_s1) * MG_VGPR_BYTES);
    for (unsigned n = 0; n < 16; n++) {
        vu32 bit = (*slice_of(slice, slice.step->src[2] + n / 8 * MG_VGPR_BYTES) >> n % 8 * 4 & 15) * width;
        vu32 entry = {0};
        for (unsigned dword = 0; dword < dwords; dword++)
            entry = choose(bit >> 5 == dword, v_alignbit_b32(table[dword + 1], table[dword], bit), entry);
        entry &= (1U << width) - 1;
        results[n * width / 32] |= entry << n * width % 32;
        results[n * width / 32 + 1] |= entry >> 1 >> (31 - n * width % 32);
    }
    for (unsigned dword = 0; dword < dwords; dword++)
        write_slice(slice, slice.step->dst + dword * MG_VGPR_BYTES, results[dword]);
}

LANEWISE(v_perm_pk16_b4_u4, look_up_entries(slice, 4))
LANEWISE(v_perm_pk16_b6_u4, look_up_entries(slice, 6))
LANEWISE(v_perm_pk16_b8_u4, look_up_entries(slice, 8))

#define OP DEFINE_HANDLER
#include "isa/table/integer.def"
#undef OP

void BACKEND_SYMBOL(mg_wave_bind_integer)(struct mg_backend *backend)
{
#define OP BIND_HANDLER
#include "isa/table/integer.def"
}
