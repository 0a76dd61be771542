/* WMMA, the matrix product of RDNA. */
#include "wave/handlers/matrix.h"
#include "wave/semantics/matrix_panels.h"
#include "wave/semantics/matrix_product.h"

/* The sums are gathered into the layout of an MFMA, so that the same kernel serves. */
ALWAYS_INLINE void wave_product_of(enum mg_type sum_type, struct mg_wave *wave,
                                   const struct mg_wave_matrix_plan *plan, const struct product *product)
{
    const struct mg_float_layout layout = mg_float_layout(sum_type, false);
    const uint32_t *c = mg_step_register(wave, plan->c);
    uint32_t *d = mg_step_register(wave, plan->d);
    unsigned shift = layout.bits == 16 ? plan->shift : 0;
    _Alignas(64) float sums[16 * 16];
    _Alignas(64) uint32_t starts[16 * 16];
#pragma GCC unroll 16
    for (unsigned n = 0; n < 16 * 16; n += LANES) {
        unsigned row = n / 16, at = result_offset(16, row) + n % 16;
        vu32 start = *(const vu32 *)c;
        if (!plan->c_is_splat)
            start = *(const vu32 *)(c + wmma_result_offset(wave->lanes, row) + n % 16) >> shift;
        if (sum_type == MG_TYPE_I32) {
            *(vu32 *)(starts + at) = start;
            *(vu32 *)(sums + at) = splat(0);
        } else {
            *(vu32 *)(sums + at) = ((vu32)widen_float(start, layout) & plan->keep) ^ plan->flip;
        }
    }
    if (multiply_tiles(sums, product, 16, false, 0))
        settle_nans(sums, 16 * 16);
#pragma GCC unroll 16
    for (unsigned n = 0; n < 16 * 16; n += LANES) {
        unsigned row = n / 16, at = result_offset(16, row) + n % 16;
        vu32 *result = (vu32 *)(d + wmma_result_offset(wave->lanes, row) + n % 16);
        vf32 sum = *(vf32 *)(sums + at);
        if (sum_type == MG_TYPE_I32)
            *result = (vu32)add_integer_sum(*(vi32 *)(starts + at), __builtin_convertvector(sum, vi32),
                                            plan->saturate);
        else if (sum_type == MG_TYPE_F32)
            *result = (vu32)sum;
        else
            *result = (*result & 0xffff0000U >> shift) |
                      (sum_type == MG_TYPE_F16 ? f32_to_half(sum) : f32_to_bf16(sum)) << shift;
    }
}

/* The usual step of a GEMM, which adds to F32 sums where they are. */
ALWAYS_INLINE void add_in_place(float *d, const struct product *product, unsigned lanes)
{
    if (multiply_tiles(d, product, 16, false, lanes))
        for (unsigned row = 0; row < 16; row++)
            settle_nans(d + wmma_result_offset(lanes, row), 16);
}

__attribute__((noinline)) static void wave_product(struct mg_wave *wave,
                                                   const struct mg_wave_matrix_plan *plan)
{
    _Alignas(64) float a[16 * 16], b[16 * 16];
    fill_panel(a, mg_step_register(wave, plan->a.registers), &plan->a, 16, false, NULL);
    fill_panel(b, mg_step_register(wave, plan->b.registers), &plan->b, 16, false, NULL);
    const struct product product = {.a = a, .b = b, .edge = 16, .blocks = 1, .depth = 16};
    bool in_place = plan->sum == MG_TYPE_F32 && plan->c == plan->d && plan->keep == UINT32_MAX && !plan->flip;
    if (in_place && wave->lanes == MG_MAX_LANES)
        add_in_place((float *)mg_step_register(wave, plan->d), &product, MG_MAX_LANES);
    else if (in_place)
        add_in_place((float *)mg_step_register(wave, plan->d), &product, 32);
    else if (plan->sum == MG_TYPE_F32)
        wave_product_of(MG_TYPE_F32, wave, plan, &product);
    else if (plan->sum == MG_TYPE_F16)
        wave_product_of(MG_TYPE_F16, wave, plan, &product);
    else if (plan->sum == MG_TYPE_BF16)
        wave_product_of(MG_TYPE_BF16, wave, plan, &product);
    else
        wave_product_of(MG_TYPE_I32, wave, plan, &product);
}

PRODUCT_HANDLER(run_wave_product, wave_product)

mg_handler *BACKEND_SYMBOL(mg_wave_wmma_handler)(void)
{
    return run_wave_product;
}
