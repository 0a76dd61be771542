/* GFX12's matrix products. Their operands are gathered into the layout of an MFMA, whose kernel then serves.
 */
#include "wave/handlers/matrix.h"
#include "wave/semantics/matrix_panels.h"
#include "wave/semantics/matrix_product.h"
#include "wave/wmma_plan.h"

#define EDGE 16U

/* The lanes that hold what a wave of 32 has in this register of the operand. */
ALWAYS_INLINE uint32_t *register_of(struct mg_wave *wave, const struct mg_wmma_operand *operand,
                                    unsigned dword)
{
    unsigned half = (operand->dwords + 1U) / 2;
    uint32_t *first = mg_step_register(wave, operand->registers);
    if (wave->lanes == MG_MAX_LANES && dword >= half)
        return first + (size_t)(dword - half) * MG_MAX_LANES + 32;
    return first + (size_t)dword * MG_MAX_LANES;
}

/* The k of element n of a lane, as the operand is stored. */
ALWAYS_INLINE unsigned k_of(const struct mg_wmma_operand *operand, unsigned lane, unsigned n)
{
    return n + (n & -(unsigned)operand->run) + lane / EDGE * operand->run;
}

ALWAYS_INLINE void gather_factor_of(enum mg_type element, float *restrict panel, struct mg_wave *wave,
                                    const struct mg_wmma_operand *factor)
{
    unsigned bits = element_bits(element), group_dwords = bits == 6 ? 3 : 1, group = group_dwords * 32 / bits;
    for (unsigned dword = 0; dword < factor->dwords; dword += group_dwords) {
        const uint32_t *from = register_of(wave, factor, dword);
        for (unsigned lane = 0; lane < 32; lane += LANES) {
            vu32 codes = *(const vu32 *)(from + lane) ^ factor->flip;
            float *to = panel + (size_t)k_of(factor, lane, dword * 32 / bits) * EDGE + lane % EDGE;
#pragma GCC unroll 16
            for (size_t n = 0; n < group; n++) {
                vu32 code = bits == 6 ? read_bits(from + lane, n * bits, bits) : codes >> n * bits;
                *(vf32 *)(to + n * EDGE) = element_value(code, element, false);
            }
        }
    }
}

static void gather_factor(float *panel, struct mg_wave *wave, const struct mg_wmma_operand *factor)
{
    switch (factor->element) {
    case MG_TYPE_F16:
        return gather_factor_of(MG_TYPE_F16, panel, wave, factor);
    case MG_TYPE_BF16:
        return gather_factor_of(MG_TYPE_BF16, panel, wave, factor);
    case MG_TYPE_FP8:
        return gather_factor_of(MG_TYPE_FP8, panel, wave, factor);
    case MG_TYPE_BF8:
        return gather_factor_of(MG_TYPE_BF8, panel, wave, factor);
    case MG_TYPE_FP6:
        return gather_factor_of(MG_TYPE_FP6, panel, wave, factor);
    case MG_TYPE_BF6:
        return gather_factor_of(MG_TYPE_BF6, panel, wave, factor);
    case MG_TYPE_FP4:
        return gather_factor_of(MG_TYPE_FP4, panel, wave, factor);
    default:
        return gather_factor_of(factor->element, panel, wave, factor);
    }
}

static void scale_panel(float *panel, struct mg_wave *wave, const struct mg_wmma_scales *scales)
{
    const uint32_t *bytes = mg_step_register(wave, scales->registers) + scales->first_lane;
    for (unsigned n = 0; n < MG_WMMA_MAX_DEPTH / scales->run; n++) {
        for (unsigned lane = 0; lane < EDGE; lane += LANES) {
            vu32 code = read_bits(bytes + lane, scales->is_uniform ? 0 : 8 * n, 8) & 0xff;
            vf32 factor = scales->format == MG_SCALE_E8M0   ? scale_factor(code)
                          : scales->format == MG_SCALE_E5M3 ? widen_small(code, MG_E5M3_LAYOUT)
                                                            : element_value(code, MG_TYPE_FP8, false);
            for (size_t k = (size_t)n * scales->run; k < (size_t)(n + 1) * scales->run; k++)
                *(vf32 *)(panel + k * EDGE + lane) *= factor;
        }
    }
}

/* As find_sparse_rows. Each two elements of A stand for four k, and have two bits each to say which. */
static void locate_sparse_elements(uint32_t *rows, struct mg_wave *wave, const struct mg_wmma_plan *plan)
{
    unsigned count = plan->depth / 2U,
             held = wave->lanes == MG_MAX_LANES && plan->a.dwords > 1 ? count / 2 : count;
    for (unsigned n = 0; n < count; n++) {
        const uint32_t *indices = mg_step_register(wave, plan->indices) + (n < held ? 0 : 32);
        for (unsigned lane = 0; lane < 32; lane += LANES) {
            unsigned k = k_of(&plan->a, lane, n);
            vu32 chosen = read_bits(indices + lane, plan->index_shift + n % held * 2, 2) & 3;
            *(vu32 *)(rows + (size_t)k * EDGE + lane % EDGE) = (k / 2 * 4 + chosen) * EDGE;
        }
    }
}

/* Where element n of these lanes' C or D lies among the sums. */
ALWAYS_INLINE unsigned sum_offset(unsigned lane, unsigned n)
{
    return result_offset(EDGE, lane / EDGE * 8 + n) + lane % EDGE;
}

ALWAYS_INLINE void gather_addend(enum mg_type element, uint32_t *restrict to, struct mg_wave *wave,
                                 const struct mg_wmma_plan *plan)
{
    const struct mg_float_layout layout = mg_float_layout(element, false);
#pragma GCC unroll 8
    for (unsigned n = 0; n < 8; n++) {
        unsigned bit = plan->c_is_splat ? 0 : n * layout.bits;
        const uint32_t *from = register_of(wave, &plan->c, bit / 32);
        for (unsigned lane = 0; lane < 32; lane += LANES) {
            vu32 code = *(const vu32 *)(from + lane) >> (layout.bits == 32 ? 0 : bit % 32);
            *(vu32 *)(to + sum_offset(lane, n)) = ((vu32)widen_float(code, layout) & plan->keep) ^ plan->flip;
        }
    }
}

ALWAYS_INLINE vu32 to_16_bits(enum mg_type element, const float *sums)
{
    return (element == MG_TYPE_F16 ? f32_to_half(*(const vf32 *)sums) : f32_to_bf16(*(const vf32 *)sums)) &
           0xffff;
}

ALWAYS_INLINE void scatter_result(enum mg_type element, const float *restrict sums, struct mg_wave *wave,
                                  const struct mg_wmma_plan *plan)
{
    unsigned dwords = element == MG_TYPE_F32 ? 8 : 4;
#pragma GCC unroll 8
    for (unsigned dword = 0; dword < dwords; dword++) {
        uint32_t *to = register_of(wave, &plan->d, dword);
        for (unsigned lane = 0; lane < 32; lane += LANES) {
            if (element == MG_TYPE_F32)
                *(vu32 *)(to + lane) = *(const vu32 *)(sums + sum_offset(lane, dword));
            else
                *(vu32 *)(to + lane) = to_16_bits(element, sums + sum_offset(lane, 2 * dword)) |
                                       to_16_bits(element, sums + sum_offset(lane, 2 * dword + 1)) << 16;
        }
    }
}

static __attribute__((noinline)) void add_product(float *sums, struct mg_wave *wave,
                                                  const struct mg_wmma_plan *plan)
{
    _Alignas(64) float a[MG_WMMA_MAX_DEPTH * EDGE], b[MG_WMMA_MAX_DEPTH * EDGE];
    _Alignas(64) uint32_t rows[MG_WMMA_MAX_DEPTH * EDGE];
    gather_factor(a, wave, &plan->a);
    gather_factor(b, wave, &plan->b);
    if (plan->scales[0].registers)
        scale_panel(a, wave, &plan->scales[0]);
    if (plan->scales[1].registers)
        scale_panel(b, wave, &plan->scales[1]);
    if (plan->indices)
        locate_sparse_elements(rows, wave, plan);
    const struct product product = {
        .a = a, .b = b, .sparse_rows = rows, .edge = EDGE, .blocks = 1, .depth = plan->depth};
    if (plan->indices ? multiply_tiles(sums, &product, EDGE, true, 0)
                      : multiply_tiles(sums, &product, EDGE, false, 0))
        settle_nans(sums, EDGE * EDGE);
}

/* Rounding each of so many terms to the precision of C would lose more than programs allow the chip. */
static void add_long_product(float *sums, struct mg_wave *wave, const struct mg_wmma_plan *plan)
{
    vf32 product[EDGE * EDGE / LANES];
    for (unsigned n = 0; n < MG_COUNT(product); n++)
        product[n] = (vf32)splat(F32_SIGN);
    add_product((float *)product, wave, plan);
    for (unsigned n = 0; n < MG_COUNT(product); n++)
        ((vf32 *)sums)[n] += product[n];
    settle_nans(sums, EDGE * EDGE);
}

/* A true infinity stays. */
static void keep_finite(float *sums, enum mg_type element)
{
    const struct mg_float_layout layout = mg_float_layout(element, false);
    vu32 largest = (vu32)widen_float(splat(layout.largest), layout);
    for (vu32 *sum = (vu32 *)sums; sum < (vu32 *)(sums + (size_t)EDGE * EDGE); sum++) {
        vu32 magnitude = *sum & ~F32_SIGN;
        *sum = choose(magnitude < F32_INFINITY, min_u32(magnitude, largest) | (*sum & F32_SIGN), *sum);
    }
}

static __attribute__((noinline)) void float_product(struct mg_wave *wave, const struct mg_wmma_plan *plan)
{
    _Alignas(64) float sums[EDGE * EDGE];
    if (plan->c.element == MG_TYPE_F32)
        gather_addend(MG_TYPE_F32, (uint32_t *)sums, wave, plan);
    else
        gather_addend(plan->c.element == MG_TYPE_F16 ? MG_TYPE_F16 : MG_TYPE_BF16, (uint32_t *)sums, wave,
                      plan);
    (plan->depth < 32 ? add_product : add_long_product)(sums, wave, plan);
    if (plan->saturate && plan->d.element != MG_TYPE_F32)
        keep_finite(sums, plan->d.element);
    if (plan->d.element == MG_TYPE_F32)
        scatter_result(MG_TYPE_F32, sums, wave, plan);
    else
        scatter_result(plan->d.element == MG_TYPE_F16 ? MG_TYPE_F16 : MG_TYPE_BF16, sums, wave, plan);
}

/* Moving C and D as F32 keeps their bits. */
static __attribute__((noinline)) void integer_product(struct mg_wave *wave, const struct mg_wmma_plan *plan)
{
    vf32 sums[EDGE * EDGE / LANES] = {0};
    vi32 totals[EDGE * EDGE / LANES];
    gather_addend(MG_TYPE_F32, (uint32_t *)totals, wave, plan);
    add_product((float *)sums, wave, plan);
    for (unsigned n = 0; n < MG_COUNT(totals); n++)
        totals[n] = add_integer_sum(totals[n], __builtin_convertvector(sums[n], vi32), plan->saturate);
    scatter_result(MG_TYPE_F32, (const float *)totals, wave, plan);
}

PRODUCT_HANDLER(run_float_product, float_product)
PRODUCT_HANDLER(run_integer_product, integer_product)

void BACKEND_SYMBOL(mg_wave_bind_wmma)(struct mg_backend *backend)
{
    for (enum mg_op op = 0; op < MG_OP_COUNT; op++) {
        const struct mg_op_info *info = mg_isa_op_info(op);
        if (mg_isa_is_wmma(info->shape))
            backend->ops[op] = mg_isa_is_float(info->dst) ? run_float_product : run_integer_product;
    }
}
