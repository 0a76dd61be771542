/* MFMA on F64. */
#include "wave/handlers/matrix.h"
#include "wave/semantics/small_float.h"

#define DEFAULT_NAN_F64 0xfff8000000000000U

ALWAYS_INLINE vpair read_pair(const uint32_t *registers, unsigned lane, bool negate)
{
    const vu32 *low = (const vu32 *)(registers + lane);
    return (vpair){*low, low[MG_MAX_LANES / LANES] ^ (negate ? F32_SIGN : 0)};
}

ALWAYS_INLINE vu64 settled_f64(vf64 sum)
{
    return (vu64)choose_i64(is_nan_f64(sum), (vi64){0} + (int64_t)DEFAULT_NAN_F64, (vi64)sum);
}

/* Lane n of 16, in an array that has the even lanes of each slice before its odd ones. */
ALWAYS_INLINE double lane_f64(const double *values, unsigned n)
{
    return values[(n & -LANES) + n % 2 * (LANES / 2) + n % LANES / 2];
}

/* What multiplies the columns from `column` on in a row: one element of A, or one for each block of four. */
ALWAYS_INLINE vf64 factors_of_a(const double *a, unsigned edge, unsigned row, unsigned column)
{
    if (edge == 16)
        return splat_f64(lane_f64(a, row));
    vf64 factors = {0};
    for (unsigned n = 0; n < LANES / 2; n++)
        factors[n] = lane_f64(a, column + n / 2 * 4 + row);
    return factors;
}

/* Both F64 products have a depth of 4, with 16 lanes for each k. Unlike the others, they have the next row of
 * a result in the next 16 lanes. Vectors hold the even or the odd lanes. */
ALWAYS_INLINE void double_product_of(unsigned edge, struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    enum {
        DEPTH = 4,
        WIDTH = 16
    };
    double a[DEPTH * WIDTH];
    vf64 b[MG_MAX_LANES / LANES][2];
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vpair a_pair = read_pair(mg_step_register(wave, plan->a.registers), lane, plan->negate & 1);
        vpair b_pair = read_pair(mg_step_register(wave, plan->b.registers), lane, plan->negate & 2);
        for (unsigned parity = 0; parity < 2; parity++) {
            vu64 a_part = join_dwords(a_pair, parity);
            memcpy(&a[lane + parity * LANES / 2], &a_part, sizeof a_part);
            b[lane / LANES][parity] = (vf64)join_dwords(b_pair, parity);
        }
    }

    uint32_t *d = start_from_c(wave, plan, 2);
    for (unsigned pair = 0; pair < plan->result_dwords / 2U; pair++, d += 2 * MG_MAX_LANES) {
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
            vpair c = read_pair(d, lane, plan->negate & 4);
            vf64 sums[2] = {(vf64)join_dwords(c, 0), (vf64)join_dwords(c, 1)};
#pragma GCC unroll 4
            for (unsigned k = 0; k < DEPTH; k++) {
                vf64 factors = factors_of_a(&a[k * WIDTH], edge, 4 * pair + lane / WIDTH, lane % WIDTH);
#pragma GCC unroll 2
                for (unsigned parity = 0; parity < 2; parity++)
                    sums[parity] =
                        fma_f64(factors, b[(k * WIDTH + lane % WIDTH) / LANES][parity], sums[parity]);
            }
            vpair result = split_dwords(settled_f64(sums[0]), settled_f64(sums[1]));
            *(vu32 *)(d + lane) = result.low;
            *(vu32 *)(d + MG_MAX_LANES + lane) = result.high;
        }
    }
}

__attribute__((noinline)) static void double_product(struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    if (plan->edge == 16)
        double_product_of(16, wave, plan);
    else
        double_product_of(4, wave, plan);
}

PRODUCT_HANDLER(run_double_product, double_product)

mg_handler *BACKEND_SYMBOL(mg_wave_f64_product_handler)(void)
{
    return run_double_product;
}
