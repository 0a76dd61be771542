/* Conversions to and from the small floats. Each element goes through F32, where its scale is applied. */
#include "wave/conversion_plan.h"
#include "wave/handlers/families.h"
#include "wave/handlers/slices.h"
#include "wave/semantics/float.h"
#include "wave/semantics/integer.h"
#include "wave/semantics/small_float.h"

#define MAX_DWORDS 32

/* Only the exponent of the scale counts. Widening multiplies by it, and narrowing divides. */
ALWAYS_INLINE vf32 factor_of(vu32 scale, const struct mg_conversion_plan *plan)
{
    vu32 exponent = scale >> 23;
    if (plan->to.bits < plan->from.bits)
        exponent = 254 - exponent;
    return scale_factor(exponent & 0xff);
}

ALWAYS_INLINE vf32 read_element(struct slice slice, const struct mg_conversion_plan *plan, unsigned n)
{
    unsigned source = plan->source_count == 2 ? n % 2 : 0, index = plan->source_count == 2 ? n / 2 : n;
    vu32 code = read_bits((const uint32_t *)slice_of(slice, plan->sources[source].registers),
                          plan->source_bit + index * plan->from.bits, plan->from.bits);
    return (vf32)(((vu32)widen_float(code, plan->from) & plan->sources[source].keep) ^
                  plan->sources[source].flip);
}

/* `random` is NULL for rounding to nearest. */
ALWAYS_INLINE vu32 convert_element(vf32 value, vf32 factor, const vu32 *random,
                                   const struct mg_conversion_plan *plan)
{
    /* FP16_OVFL leaves a true infinity in a 16-bit result, but not in an 8-bit one. */
    vi32 saturate = {0};
    if (plan->saturate)
        saturate = ((vu32)magnitude_f32(value) != F32_INFINITY) | -(plan->to.bits < 16);
    if (plan->infinity_is_nan)
        value = (vf32)((vu32)value | ((vu32)((vu32)magnitude_f32(value) == F32_INFINITY) & F32_QUIET_NAN));
    if (plan->flushes_source)
        value = flush_f32(value);
    if (plan->scale)
        value = (vf32)((vu32)magnitude_f32(value * factor) | ((vu32)value & F32_SIGN));
    if (plan->to.bits == 32)
        return (vu32)(plan->flushes_result ? flush_f32(value) : value);
    if (random)
        return narrow_float_stochastically(value, plan->from.fraction_bits, *random, plan->to, saturate);
    return narrow_float(value, plan->to, saturate);
}

ALWAYS_INLINE uint32_t convert_slice(struct slice slice)
{
    const struct mg_conversion_plan *plan = slice.step->data;
    vf32 factor = plan->scale ? factor_of(*slice_of(slice, plan->scale), plan) : splat_f32(1);
    vu32 random = plan->random ? *slice_of(slice, plan->random) : splat(0);

    /* The result may share registers with the sources, so all of it is made before any is written. */
    vu32 results[MAX_DWORDS], partial = {0};
    unsigned dwords = 0, filled = 0;
    for (unsigned n = 0; n < plan->count; n++) {
        bool takes_low_half = plan->splits_random && n % 2 == 0;
        vu32 bits = random << (takes_low_half ? 16 : 0) & (plan->splits_random ? 0xffff0000 : UINT32_MAX);
        if (!takes_low_half)
            random = v_prng_b32(random);
        vu32 code = convert_element(read_element(slice, plan, n), factor, plan->random ? &bits : NULL, plan);
        partial |= code << filled;
        filled += plan->to.bits;
        if (filled >= 32) {
            results[dwords++] = partial;
            filled -= 32;
            partial = filled ? code >> (plan->to.bits - filled) : splat(0);
        }
    }
    for (unsigned n = 0; n < dwords; n++)
        write_slice(slice, slice.step->dst + n * MG_VGPR_BYTES, results[n]);
    if (filled) {
        uint32_t field = ((1U << filled) - 1) << plan->result_bit;
        result_U32(slice, (*slice_of(slice, slice.step->dst) & ~field) | partial << plan->result_bit);
    }
    return 0;
}

HANDLER(run_conversion, for_active_slices, convert_slice)

void BACKEND_SYMBOL(mg_wave_bind_convert)(struct mg_backend *backend)
{
    for (enum mg_op op = 0; op < MG_OP_COUNT; op++) {
        if (mg_isa_op_info(op)->shape == MG_SHAPE_CONVERT)
            backend->ops[op] = run_conversion;
    }
}
