/* The GEMM kernels of the matrix instructions. Each sum is a chain of FMAs in the order of k, whatever
 * the width of the host's vectors. */
#pragma once

#include "wave/semantics/saturating.h"
#include "wave/wave.h"

#define DEFAULT_NAN_F32 0xffc00000U

/* Sums kept in host registers: as many as fit beside B, and at least enough to hide the latency of two FMA
 * units. */
#define ACCUMULATORS (LANES == 16 ? 16 : 8)

/* D += A * B, on panels (see matrix_panels.h). */
struct product {
    const float *a, *b;
    const uint32_t *sparse_rows; /* NULL if A is dense. */
    unsigned edge, blocks, depth;
};

/* Where a row, counted through all blocks, starts in D's registers. Four rows lie in the same lanes of four
 * registers; such groups fill the lanes first and further registers next. */
ALWAYS_INLINE unsigned result_offset(unsigned edge, unsigned row)
{
    unsigned group_start = row / 4 * edge;
    return (group_start / MG_MAX_LANES * 4 + row % 4) * MG_MAX_LANES + group_start % MG_MAX_LANES;
}

ALWAYS_INLINE unsigned wmma_result_offset(unsigned lanes, unsigned row)
{
    return lanes == MG_MAX_LANES ? row * 16 : row / 2 * MG_MAX_LANES + row % 2 * 16;
}

/* `wmma_lanes` is 0 for an MFMA. */
ALWAYS_INLINE unsigned row_offset(unsigned wmma_lanes, unsigned edge, unsigned row)
{
    return wmma_lanes ? wmma_result_offset(wmma_lanes, row) : result_offset(edge, row);
}

/* One tile of `rows` by `vectors`, held in host registers. Returns a vector with a NaN if a sum has one. */
ALWAYS_INLINE vf32 multiply_tile(float *d, const float *a, const float *b, const uint32_t *sparse_rows,
                                 bool sparse, unsigned edge, unsigned width, unsigned depth, unsigned rows,
                                 unsigned vectors, unsigned wmma_lanes)
{
    vf32 sums[ACCUMULATORS];
#pragma GCC unroll 16
    for (unsigned n = 0; n < ACCUMULATORS; n++)
        sums[n] = ((const vf32 *)(d + row_offset(wmma_lanes, edge, n / vectors)))[n % vectors];

    const float *end = a + (size_t)depth * width;
    do {
#pragma GCC unroll 16
        for (unsigned row = 0; row < rows; row++) {
            const vf32 *b_row = (const vf32 *)(sparse ? b + sparse_rows[row] : b);
#pragma GCC unroll 2
            for (unsigned n = 0; n < vectors; n++)
                sums[row * vectors + n] = fma_f32(splat_f32(a[row]), b_row[n], sums[row * vectors + n]);
        }
        a += width;
        if (sparse)
            sparse_rows += width;
        else
            b += width;
    } while (a != end);

    vf32 witness = splat_f32(1);
#pragma GCC unroll 16
    for (unsigned n = 0; n < ACCUMULATORS; n++) {
        ((vf32 *)(d + row_offset(wmma_lanes, edge, n / vectors)))[n % vectors] = sums[n];
        if (n % 2 == 1)
            witness = fma_f32(sums[n - 1], sums[n], witness);
    }
    return witness;
}

ALWAYS_INLINE bool multiply_tiles(float *d, const struct product *product, unsigned edge, bool sparse,
                                  unsigned wmma_lanes)
{
    unsigned vectors = edge > LANES ? 2 : 1, rows = ACCUMULATORS / vectors, width = edge * product->blocks;
    vf32 witness = {0};
    for (unsigned row = 0; row < width; row += rows) {
        unsigned block = row / edge;
        for (unsigned column = 0; column < edge; column += vectors * LANES)
            witness += multiply_tile(d + row_offset(wmma_lanes, edge, row) + column, product->a + row,
                                     product->b + (size_t)block * edge + column,
                                     sparse ? product->sparse_rows + row : NULL, sparse, edge, width,
                                     product->depth, rows, vectors, wmma_lanes);
    }
    return any_nan_f32(witness);
}

/* One block whose A and B are a register each. It is so shallow that B stays in the host's registers while D
 * streams past. */
ALWAYS_INLINE void multiply_shallow(float *d, const float *a, const float *b, unsigned edge)
{
    unsigned vectors = edge / LANES, depth = MG_MAX_LANES / edge;
    vf32 held[MG_MAX_LANES / LANES];
#pragma GCC unroll 16
    for (unsigned n = 0; n < MG_MAX_LANES / LANES; n++)
        held[n] = ((const vf32 *)b)[n];
    for (unsigned first = 0; first < edge; first += 4) {
        float *rows = d + result_offset(edge, first);
        __asm__("" : "+r"(rows)); /* Else GCC works out each address anew, in a fifth of the instructions. */
#pragma GCC unroll 4
        for (size_t row = 0; row < 4; row++) {
            vf32 *sums = (vf32 *)(rows + row * MG_MAX_LANES), factors[4];
#pragma GCC unroll 4
            for (size_t k = 0; k < depth; k++)
                factors[k] = splat_f32(a[k * edge + first + row]);
#pragma GCC unroll 4
            for (unsigned n = 0; n < vectors; n++) {
                vf32 sum = sums[n];
#pragma GCC unroll 4
                for (unsigned k = 0; k < depth; k++)
                    sum = fma_f32(factors[k], held[k * vectors + n], sum);
                sums[n] = sum;
            }
        }
    }
}

/* Sixteen blocks of 4 by 4: each lane has one column of its block. */
static inline bool multiply_small_blocks(float *d, const struct product *product)
{
    vf32 witness = {0};
    for (unsigned row = 0; row < 4; row++) {
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
            vf32 *sum = (vf32 *)(d + result_offset(4, row) + lane);
            vu32 lanes_of_a = ((lane + lane_numbers()) & ~3U) + row;
            for (size_t k = 0; k < product->depth; k++)
                *sum =
                    fma_f32((vf32)select_lanes((const uint32_t *)product->a + k * MG_MAX_LANES, lanes_of_a),
                            *(const vf32 *)(product->b + k * MG_MAX_LANES + lane), *sum);
            witness += *sum;
        }
    }
    return any_nan_f32(witness);
}

/* Returns false if no result is a NaN. */
static inline bool multiply(float *d, const struct product *product)
{
    if (product->edge == 4)
        return multiply_small_blocks(d, product);
    if (product->sparse_rows)
        return product->edge == 16 ? multiply_tiles(d, product, 16, true, 0)
                                   : multiply_tiles(d, product, 32, true, 0);
    return product->edge == 16 ? multiply_tiles(d, product, 16, false, 0)
                               : multiply_tiles(d, product, 32, false, 0);
}

/* Which NaN the host gives depends on the order in which the compiler put the operands. */
static inline void settle_nans(float *d, unsigned count)
{
    for (vf32 *sums = (vf32 *)d; sums < (vf32 *)(d + count); sums++)
        *sums = choose_f32(is_nan_f32(*sums), (vf32)splat(DEFAULT_NAN_F32), *sums);
}

ALWAYS_INLINE vi32 add_integer_sum(vi32 c, vi32 sum, bool saturate)
{
    if (saturate)
        return v_add_i32_clamped(c, sum);
    return v_add_i32(c, sum);
}
