/* MFMA and SMFMAC with F32 or I32 results. */
#include <float.h>
#include <string.h>

#include "wave/handlers/matrix.h"
#include "wave/semantics/matrix_panels.h"
#include "wave/semantics/matrix_product.h"

#define MAX_RESULT_DWORDS 32

/* Up to this scale, every element times its scale is exact in F32. */
#define LARGEST_SAFE_SCALE (127 + 111)

/* A or B, ready for the kernels. */
struct factor {
    const float *values;
    bool may_overflow;
    _Alignas(64) float scales[MG_MAX_LANES];
    struct panel storage;
};

struct sources {
    struct factor a, b;
    _Alignas(64) uint32_t sparse_rows[16 * MG_MAX_LANES];
};

static void broadcast(uint32_t *to, const uint32_t *from, const struct mg_matrix_operand *operand)
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 source_lanes = ((lane + lane_numbers() + operand->rotate) & operand->keep) | operand->from;
        for (size_t n = 0; n < operand->dwords; n++)
            *(vu32 *)(to + n * MG_MAX_LANES + lane) = select_lanes(from + n * MG_MAX_LANES, source_lanes);
    }
}

static void read_scales(struct factor *factor, const uint32_t *scales, unsigned shift)
{
    vu32 largest = {0};
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 exponent = *(const vu32 *)(scales + lane) >> shift & 0xff;
        *(vf32 *)(factor->scales + lane) = scale_factor(exponent);
        largest = max_u32(largest, exponent);
    }
    factor->may_overflow = any(largest > LARGEST_SAFE_SCALE);
}

static void unpack(struct factor *factor, struct mg_wave *wave, const struct mg_matrix_plan *plan,
                   const struct mg_matrix_operand *operand, const float *scales)
{
    const uint32_t *registers = mg_step_register(wave, operand->registers);
    _Alignas(64) uint32_t moved[4 * MG_MAX_LANES];
    if (operand->broadcast) {
        broadcast(moved, registers, operand);
        registers = moved;
    }
    fill_panel(factor->storage.values, registers, operand, plan->width, plan->fnuz, scales);
    if (plan->flush_sources)
        flush_panel(factor->storage.values, plan->depth * plan->width, operand->element);
    factor->values = factor->storage.values;
}

ALWAYS_INLINE void read_factor(struct factor *factor, struct mg_wave *wave, const struct mg_matrix_plan *plan,
                               const struct mg_matrix_operand *operand)
{
    factor->may_overflow = false;
    if (operand->in_place) {
        factor->values = (const float *)mg_step_register(wave, operand->registers);
        return;
    }
    if (operand->scale)
        read_scales(factor, mg_step_register(wave, operand->scale), operand->scale_shift);
    unpack(factor, wave, plan, operand, operand->scale && !factor->may_overflow ? factor->scales : NULL);
}

/* After this, D may be written even if it shares registers with a source. */
ALWAYS_INLINE struct product read_sources(struct sources *sources, struct mg_wave *wave,
                                          const struct mg_matrix_plan *plan)
{
    read_factor(&sources->a, wave, plan, &plan->a);
    read_factor(&sources->b, wave, plan, &plan->b);
    if (plan->indices)
        find_sparse_rows(sources->sparse_rows, mg_step_register(wave, plan->indices), plan);
    return (struct product){
        .a = sources->a.values,
        .b = sources->b.values,
        .sparse_rows = plan->indices ? sources->sparse_rows : NULL,
        .edge = plan->edge,
        .blocks = plan->blocks,
        .depth = plan->depth,
    };
}

static double pending_scale(const struct factor *factor, unsigned k, unsigned width, unsigned index)
{
    return factor->may_overflow ? factor->scales[k / MG_MATRIX_SCALE_RUN * width + index] : 1;
}

/* One result in F64, where neither scales nor sums overflow. `row` and `column` count through all blocks. */
static float wide_sum(float c, const struct sources *sources, const struct product *product, unsigned row,
                      unsigned column, bool saturate)
{
    unsigned width = product->edge * product->blocks;
    double sum = c;
    for (unsigned k = 0; k < product->depth; k++) {
        unsigned b_row = product->sparse_rows ? product->sparse_rows[k * width + row] : k * width;
        sum += product->a[k * width + row] * pending_scale(&sources->a, k, width, row) *
               (product->b[b_row + column] * pending_scale(&sources->b, k, width, column));
    }
    if (saturate && __builtin_isfinite(sum) && __builtin_fabs(sum) > FLT_MAX)
        return sum < 0 ? -FLT_MAX : FLT_MAX;
    return (float)sum;
}

ALWAYS_INLINE bool all_finite(const float *values, unsigned count)
{
    vi32 largest = {0};
#pragma GCC unroll 8
    for (unsigned n = 0; n < count / LANES; n++)
        largest = max_i32(largest, (vi32)magnitude_f32(((const vf32 *)values)[n]));
    return !any(largest >= (int32_t)F32_INFINITY);
}

/* For scales that F32 cannot apply, and for FP16_OVFL, under which finite sources give finite results. */
static void multiply_guarding_range(float *d, const struct sources *sources, const struct product *product,
                                    const struct mg_matrix_plan *plan)
{
    unsigned count = plan->result_dwords * MG_MAX_LANES;
    _Alignas(64) float c[MAX_RESULT_DWORDS * MG_MAX_LANES];
    memcpy(c, d, count * sizeof *d);
    bool all = sources->a.may_overflow || sources->b.may_overflow;
    if (!all) {
        multiply(d, product);
        if (all_finite(d, count))
            return;
    }
    for (unsigned row = 0; row < plan->width; row++) {
        unsigned first_column = row / plan->edge * plan->edge;
        for (unsigned n = 0, at = result_offset(plan->edge, row); n < plan->edge; n++, at++) {
            if (all || !__builtin_isfinite(d[at]))
                d[at] = wide_sum(c[at], sources, product, row, first_column + n, plan->saturate);
        }
    }
    settle_nans(d, count);
}

__attribute__((noinline)) static void float_product(struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    struct sources sources;
    struct product product = read_sources(&sources, wave, plan);
    float *d = (float *)start_from_c(wave, plan, 1);
    unsigned count = plan->result_dwords * MG_MAX_LANES;
    if (plan->flush_sums)
        flush_panel(d, count, MG_TYPE_F32);
    if (plan->saturate || sources.a.may_overflow || sources.b.may_overflow)
        multiply_guarding_range(d, &sources, &product, plan);
    else if (multiply(d, &product))
        settle_nans(d, count);
    if (plan->flush_sums)
        flush_panel(d, count, MG_TYPE_F32);
}

/* For an A and a B of two registers each. */
ALWAYS_INLINE void plain_product_of(enum mg_type element, unsigned edge, struct mg_wave *wave,
                                    const struct mg_matrix_plan *plan)
{
    const struct mg_matrix_operand operand = {
        .parts = 1, .lanes = MG_MAX_LANES, .run = 2 * 32 / element_bits(element)};
    _Alignas(64) float a[4 * MG_MAX_LANES], b[4 * MG_MAX_LANES];
    fill_panel_of(element, false, a, mg_step_register(wave, plan->a.registers), &operand, edge, NULL);
    fill_panel_of(element, false, b, mg_step_register(wave, plan->b.registers), &operand, edge, NULL);
    const struct product product = {
        .a = a, .b = b, .edge = edge, .blocks = 1, .depth = operand.run * MG_MAX_LANES / edge};
    float *d = (float *)start_from_c(wave, plan, 1);
    if (multiply_tiles(d, &product, edge, false, 0))
        settle_nans(d, edge * edge);
}

/* The usual steps of a GEMM have handlers whose geometry is constant. They are so short that working it out
 * would add a third to their time. */
#define PLAIN_HANDLER(name, element)                                                                    \
    __attribute__((noinline)) static void name(struct mg_wave *wave, const struct mg_matrix_plan *plan) \
    {                                                                                                   \
        if (!plan->is_plain)                                                                            \
            float_product(wave, plan);                                                                  \
        else if (plan->edge == 16)                                                                      \
            plain_product_of(element, 16, wave, plan);                                                  \
        else                                                                                            \
            plain_product_of(element, 32, wave, plan);                                                  \
    }                                                                                                   \
    PRODUCT_HANDLER(run_##name, name)

PLAIN_HANDLER(xf32_product, MG_TYPE_XF32)
PLAIN_HANDLER(f16_product, MG_TYPE_F16)
PLAIN_HANDLER(bf16_product, MG_TYPE_BF16)

/* Whether all of A and B is finite, in a third of the time of testing each. Products that overflow fail too.
 */
ALWAYS_INLINE bool products_are_finite(const float *a, const float *b)
{
    vf32 sums[2] = {{0}, {0}};
#pragma GCC unroll 16
    for (unsigned n = 0; n < MG_MAX_LANES / LANES; n++)
        sums[n % 2] = fma_f32(((const vf32 *)a)[n], ((const vf32 *)b)[n], sums[n % 2]);
    return !any_nan_f32((sums[0] + sums[1]) * 0);
}

ALWAYS_INLINE bool factors_are_finite(const float *a, const float *b)
{
    return (LANES > 4 && MG_LIKELY(products_are_finite(a, b))) ||
           (all_finite(a, MG_MAX_LANES) && all_finite(b, MG_MAX_LANES));
}

/* The inner step of an F32 GEMM is so short that looking for NaNs among its results would double its time.
 * With finite factors there are none but those that C had, which every host passes on alike. */
static void f32_product(struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    const float *a = (const float *)mg_step_register(wave, plan->a.registers);
    const float *b = (const float *)mg_step_register(wave, plan->b.registers);
    float *d = (float *)mg_step_register(wave, plan->d);
    if (!plan->in_place || !factors_are_finite(a, b))
        float_product(wave, plan);
    else if (plan->edge == 16)
        multiply_shallow(d, a, b, 16);
    else
        multiply_shallow(d, a, b, 32);
}

ALWAYS_INLINE void series_of(enum mg_type element, unsigned dwords, unsigned edge, struct mg_wave *wave,
                             const struct mg_matrix_series *series)
{
    const struct mg_matrix_operand operand = {
        .parts = 1, .lanes = MG_MAX_LANES, .run = dwords * 32 / element_bits(element)};
    _Alignas(64) float a[MG_MATRIX_SERIES_PANEL], b[MG_MATRIX_SERIES_PANEL];
    size_t each = (size_t)operand.run * MG_MAX_LANES, all = series->count * each;
    for (size_t n = 0; n < series->count; n++) {
        fill_panel_of(element, false, a + n * each, mg_step_register(wave, series->a[n]), &operand, edge,
                      NULL);
        fill_panel_of(element, false, b + n * each, mg_step_register(wave, series->b[n]), &operand, edge,
                      NULL);
    }
    const struct product product = {
        .a = a, .b = b, .edge = edge, .blocks = 1, .depth = (unsigned)(all / edge)};
    float *d = (float *)mg_step_register(wave, series->plan->d);
    /* As in f32_product, finite factors leave the NaNs of C as they are. */
    if (multiply_tiles(d, &product, edge, false, 0) &&
        (element != MG_TYPE_F32 || !all_finite(a, (unsigned)all) || !all_finite(b, (unsigned)all)))
        settle_nans(d, edge * edge);
}

#define SERIES_OF(element, dwords)                                   \
    (plan->edge == 16 ? series_of(element, dwords, 16, wave, series) \
                      : series_of(element, dwords, 32, wave, series))

__attribute__((noinline)) static void multiply_series(struct mg_wave *wave,
                                                      const struct mg_matrix_series *series)
{
    const struct mg_matrix_plan *plan = series->plan;
    if (plan->a.element == MG_TYPE_F32)
        SERIES_OF(MG_TYPE_F32, 1);
    else if (plan->a.element == MG_TYPE_XF32)
        SERIES_OF(MG_TYPE_XF32, 2);
    else if (plan->a.element == MG_TYPE_F16)
        plan->a.dwords == 2 ? SERIES_OF(MG_TYPE_F16, 2) : SERIES_OF(MG_TYPE_F16, 4);
    else
        plan->a.dwords == 2 ? SERIES_OF(MG_TYPE_BF16, 2) : SERIES_OF(MG_TYPE_BF16, 4);
}

PRODUCT_HANDLER(run_series, multiply_series)

__attribute__((noinline)) static void integer_product(struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    struct sources sources;
    struct product product = read_sources(&sources, wave, plan);
    vi32 *d = (vi32 *)start_from_c(wave, plan, 1);
    unsigned vectors = plan->result_dwords * MG_MAX_LANES / LANES;
    vf32 sums[MAX_RESULT_DWORDS * MG_MAX_LANES / LANES];
    memset(sums, 0, vectors * sizeof *sums);
    multiply((float *)sums, &product);
    for (unsigned n = 0; n < vectors; n++) {
        vi32 sum = __builtin_convertvector(sums[n], vi32);
        d[n] = add_integer_sum(d[n], sum, plan->saturate);
    }
}

PRODUCT_HANDLER(run_f32_product, f32_product)
PRODUCT_HANDLER(run_integer_product, integer_product)

static mg_handler *handler_of(const struct mg_op_info *info)
{
    enum mg_type sum = mg_isa_type_info(info->dst)->element;
    if (info->shape == MG_SHAPE_WAVE_MATRIX)
        return BACKEND_SYMBOL(mg_wave_wmma_handler)();
    if (sum == MG_TYPE_F64)
        return BACKEND_SYMBOL(mg_wave_f64_product_handler)();
    if (sum != MG_TYPE_F32)
        return run_integer_product;
    enum mg_type element = mg_isa_type_info(info->src[0])->element;
    if (mg_isa_type_dwords(info->src[0]) != 2)
        return run_f32_product;
    return element == MG_TYPE_XF32   ? run_xf32_product
           : element == MG_TYPE_F16  ? run_f16_product
           : element == MG_TYPE_BF16 ? run_bf16_product
                                     : run_f32_product;
}

void BACKEND_SYMBOL(mg_wave_bind_matrix)(struct mg_backend *backend)
{
    backend->multiply_series = run_series;
    for (enum mg_op op = 0; op < MG_OP_COUNT; op++) {
        const struct mg_op_info *info = mg_isa_op_info(op);
        if (info->shape >= MG_SHAPE_MATRIX && info->shape <= MG_SHAPE_WAVE_MATRIX)
            backend->ops[op] = handler_of(info);
    }
}
