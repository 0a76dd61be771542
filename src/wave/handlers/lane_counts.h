/* What depends on the number of a lane: v_mbcnt and ds_bpermute_b32. Include it after a definition of struct
 * slice. */
#pragma once

#include "wave/handlers/shapes.h"
#include "wave/semantics/integer.h"

/* D = S1 + the bits of S0, a mask of the 32 lanes from `first`, that stand for lanes below this one */
ALWAYS_INLINE void count_lower_lanes(struct slice slice, unsigned first)
{
    vu32 lower = slice.lane < first         ? splat(0)
                 : slice.lane >= first + 32 ? splat(UINT32_MAX)
                                            : v_bfm_b32(lane_numbers() + slice.lane, splat(0));
    result_U32(slice, v_bcnt_u32_b32(source_U32(slice, 0) & lower, source_U32(slice, 1)));
}

LANEWISE(v_mbcnt_lo_u32_b32, count_lower_lanes(slice, 0))
LANEWISE(v_mbcnt_hi_u32_b32, count_lower_lanes(slice, 32))

/* A slice's lanes of a row, each by its address. Only `bits` of a lane's number can be chosen. */
ALWAYS_INLINE vu32 pull_slice(const uint32_t row[MG_MAX_LANES], vu32 addresses, unsigned bits, unsigned lane)
{
    return select_lanes(row, (addresses / 4 & bits) | (lane & ~bits));
}
