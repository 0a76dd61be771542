/* MFMA, SMFMAC and WMMA. They ignore EXEC and round to nearest. */
#include <float.h>
#include <string.h>

#include "wave/handlers/families.h"
#include "wave/semantics/matrix_panels.h"
#include "wave/semantics/matrix_product.h"
#include "wave/semantics/saturating.h"

#define DEFAULT_NAN_F32 0xffc00000U
#define DEFAULT_NAN_F64 0xfff8000000000000U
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

static void copy_c(uint32_t *to, struct mg_wave *wave, const struct mg_matrix_plan *plan,
                   unsigned element_dwords)
{
    const uint32_t *c = mg_step_register(wave, plan->c);
    if (!plan->c_is_splat) {
        memmove(to, c, (size_t)plan->result_dwords * MG_VGPR_BYTES);
        return;
    }
    for (size_t n = 0; n < plan->result_dwords; n += element_dwords)
        memcpy(to + n * MG_MAX_LANES, c, (size_t)element_dwords * MG_VGPR_BYTES);
}

ALWAYS_INLINE uint32_t *start_from_c(struct mg_wave *wave, const struct mg_matrix_plan *plan,
                                     unsigned element_dwords)
{
    uint32_t *d = mg_step_register(wave, plan->d);
    if (plan->c != plan->d)
        copy_c(d, wave, plan, element_dwords);
    return d;
}

/* Which NaN the host gives depends on the order in which the compiler put the operands. */
static void settle_nans(float *d, unsigned count)
{
    for (vf32 *sums = (vf32 *)d; sums < (vf32 *)(d + count); sums++)
        *sums = choose_f32(is_nan_f32(*sums), (vf32)splat(DEFAULT_NAN_F32), *sums);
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

static bool all_finite(const float *d, unsigned count)
{
    vi32 largest = {0};
    for (const vf32 *sums = (const vf32 *)d; sums < (const vf32 *)(d + count); sums++)
        largest = max_i32(largest, (vi32)magnitude_f32(*sums));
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

/* The inner step of an F32 GEMM is so short that preparing for any product would take a third of its time. */
ALWAYS_INLINE void multiply_in_place(struct mg_wave *wave, const struct mg_matrix_plan *plan, unsigned edge)
{
    const struct product product = {
        .a = (const float *)mg_step_register(wave, plan->a.registers),
        .b = (const float *)mg_step_register(wave, plan->b.registers),
        .blocks = 1,
        .depth = MG_MAX_LANES / edge,
    };
    float *d = (float *)mg_step_register(wave, plan->d);
    if (MG_UNLIKELY(multiply_tiles(d, &product, edge, false)))
        settle_nans(d, edge * edge);
}

static void f32_product(struct mg_wave *wave, const struct mg_matrix_plan *plan)
{
    if (!plan->in_place)
        float_product(wave, plan);
    else if (plan->edge == 16)
        multiply_in_place(wave, plan, 16);
    else
        multiply_in_place(wave, plan, 32);
}

ALWAYS_INLINE vi32 add_integer_sum(vi32 c, vi32 sum, bool saturate)
{
    if (saturate)
        return v_add_i32_clamped(c, sum);
    return v_add_i32(c, sum);
}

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

ALWAYS_INLINE vpair read_pair(const uint32_t *registers, unsigned lane, bool negate)
{
    const vu32 *low = (const vu32 *)(registers + lane);
    return (vpair){*low, low[MG_MAX_LANES / LANES] ^ (negate ? F32_SIGN : 0)};
}

ALWAYS_INLINE vu64 settled_f64(vf64 sum)
{
    return (vu64)choose_i64(sum != sum, (vi64){0} + (int64_t)DEFAULT_NAN_F64, (vi64)sum);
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

/* Where a row of a WMMA's C or D starts in its registers. */
ALWAYS_INLINE unsigned wave_row_offset(unsigned row, unsigned lanes)
{
    return lanes == MG_MAX_LANES ? row * 16 : row / 2 * MG_MAX_LANES + row % 2 * 16;
}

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
            start = *(const vu32 *)(c + wave_row_offset(row, wave->lanes) + n % 16) >> shift;
        if (sum_type == MG_TYPE_I32) {
            *(vu32 *)(starts + at) = start;
            *(vu32 *)(sums + at) = splat(0);
        } else {
            *(vu32 *)(sums + at) = ((vu32)widen_float(start, layout) & plan->keep) ^ plan->flip;
        }
    }
    if (multiply(sums, product))
        settle_nans(sums, 16 * 16);
#pragma GCC unroll 16
    for (unsigned n = 0; n < 16 * 16; n += LANES) {
        unsigned row = n / 16, at = result_offset(16, row) + n % 16;
        vu32 *result = (vu32 *)(d + wave_row_offset(row, wave->lanes) + n % 16);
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

__attribute__((noinline)) static void wave_product(struct mg_wave *wave,
                                                   const struct mg_wave_matrix_plan *plan)
{
    _Alignas(64) float a[16 * 16], b[16 * 16];
    fill_panel(a, mg_step_register(wave, plan->a.registers), &plan->a, 16, false, NULL);
    fill_panel(b, mg_step_register(wave, plan->b.registers), &plan->b, 16, false, NULL);
    const struct product product = {.a = a, .b = b, .edge = 16, .blocks = 1, .depth = 16};
    if (plan->sum == MG_TYPE_F32)
        wave_product_of(MG_TYPE_F32, wave, plan, &product);
    else if (plan->sum == MG_TYPE_F16)
        wave_product_of(MG_TYPE_F16, wave, plan, &product);
    else if (plan->sum == MG_TYPE_BF16)
        wave_product_of(MG_TYPE_BF16, wave, plan, &product);
    else
        wave_product_of(MG_TYPE_I32, wave, plan, &product);
}

/* The products have large frames, which a handler must have left before its tail call. */
#define PRODUCT_HANDLER(product)                                                                 \
    static const struct mg_step *run_##product(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                            \
        product(wave, step->data);                                                               \
        return mg_step_next(wave, step);                                                         \
    }

PRODUCT_HANDLER(f32_product)
PRODUCT_HANDLER(integer_product)
PRODUCT_HANDLER(double_product)
PRODUCT_HANDLER(wave_product)

void BACKEND_SYMBOL(mg_wave_bind_matrix)(struct mg_backend *backend)
{
    for (enum mg_op op = 0; op < MG_OP_COUNT; op++) {
        const struct mg_op_info *info = mg_isa_op_info(op);
        enum mg_type sum = mg_isa_type_info(info->dst)->element;
        if (info->shape == MG_SHAPE_WAVE_MATRIX)
            backend->ops[op] = run_wave_product;
        else if (info->shape == MG_SHAPE_MATRIX || info->shape == MG_SHAPE_SPARSE_MATRIX)
            backend->ops[op] = sum == MG_TYPE_F32   ? run_f32_product
                               : sum == MG_TYPE_I32 ? run_integer_product
                                                    : run_double_product;
    }
}
