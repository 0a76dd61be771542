/* A slice's sources and result as each type of the tables.
 * The interpreter and the JIT each include this after defining struct slice, source_dword, source_bits,
 * slice_vcc, old_result and result_dword: on the wave's registers, and on a compiler's variables. */
#pragma once

ALWAYS_INLINE vu32 source_U32(struct slice slice, unsigned n)
{
    return source_dword(slice, n, 0);
}

ALWAYS_INLINE vi32 source_I32(struct slice slice, unsigned n)
{
    return (vi32)source_U32(slice, n);
}

ALWAYS_INLINE vf32 source_F32(struct slice slice, unsigned n)
{
    return (vf32)source_U32(slice, n);
}

ALWAYS_INLINE vu32 source_U16(struct slice slice, unsigned n)
{
    return source_U32(slice, n) & 0xffff;
}

ALWAYS_INLINE vi32 source_I16(struct slice slice, unsigned n)
{
    return (vi32)(source_U32(slice, n) << 16) >> 16;
}

ALWAYS_INLINE vpair source_U64(struct slice slice, unsigned n)
{
    return (vpair){source_U32(slice, n), source_dword(slice, n, 1)};
}

ALWAYS_INLINE vi32 source_MASK(struct slice slice, unsigned n)
{
    return mask_from_bits(source_bits(slice, n));
}

#define source_I64 source_U64
#define source_F16 source_U16
#define source_BF16 source_U16
#define source_PK_U16 source_U32
#define source_PK_I16 source_U32
#define source_PK_F16 source_U32
#define source_PK_BF16 source_U32
#define source_PK_F32 source_F32 /* Each register of the pair is a step of its own. */

ALWAYS_INLINE void result_U32(struct slice slice, vu32 value)
{
    result_dword(slice, 0, value);
}

ALWAYS_INLINE void result_U64(struct slice slice, vpair value)
{
    result_dword(slice, 0, value.low);
    result_dword(slice, 1, value.high);
}

#define result_I32(slice, value) result_U32(slice, (vu32)(value))
#define result_U16(slice, value) result_U32(slice, 0xffff & (vu32)(value))
#define result_F32 result_I32
#define result_I64 result_U64
#define result_I16 result_U16
#define result_F16 result_U16
#define result_BF16 result_U16
#define result_PK_U16 result_U32
#define result_PK_I16 result_U32
#define result_PK_F16 result_U32
#define result_PK_BF16 result_U32
#define result_PK_F32 result_F32

/* The low (part 0) or high half of a packed source. */

ALWAYS_INLINE vu32 part_PK_U16(struct slice slice, unsigned n, unsigned part)
{
    return part ? source_U32(slice, n) >> 16 : source_U16(slice, n);
}

ALWAYS_INLINE vi32 part_PK_I16(struct slice slice, unsigned n, unsigned part)
{
    return part ? source_I32(slice, n) >> 16 : source_I16(slice, n);
}

#define part_PK_F16 part_PK_U16
#define part_PK_BF16 part_PK_U16

/* The even (part 0) or odd lanes of a source of an F64 instruction, and a result from both. */

ALWAYS_INLINE vf64 part_F64(struct slice slice, unsigned n, unsigned part)
{
    return (vf64)join_dwords(source_U64(slice, n), part);
}

ALWAYS_INLINE half_vu32 part_U32(struct slice slice, unsigned n, unsigned part)
{
    return half_of(source_U32(slice, n), part);
}

ALWAYS_INLINE half_vi32 part_I32(struct slice slice, unsigned n, unsigned part)
{
    return (half_vi32)part_U32(slice, n, part);
}

ALWAYS_INLINE half_vf32 part_F32(struct slice slice, unsigned n, unsigned part)
{
    return (half_vf32)part_U32(slice, n, part);
}

ALWAYS_INLINE uint32_t mask_of_parts(vi64 even, vi64 odd)
{
    return mask_bits((vi32)split_dwords((vu64)even, (vu64)odd).low);
}

#define parts_to_F64(slice, even, odd) result_U64(slice, split_dwords((vu64)(even), (vu64)(odd)))
#define parts_to_U32(slice, even, odd) result_U32(slice, merge_halves((half_vu32)(even), (half_vu32)(odd)))
#define parts_to_I32 parts_to_U32
#define parts_to_F32 parts_to_U32
#define parts_to_PK_U16(slice, low, high) result_U32(slice, (0xffff & (vu32)(low)) | (vu32)(high) << 16)
#define parts_to_PK_I16 parts_to_PK_U16
#define parts_to_PK_F16 parts_to_PK_U16
#define parts_to_PK_BF16 parts_to_PK_U16
