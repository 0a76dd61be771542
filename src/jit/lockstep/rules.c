/* How the instructions of address arithmetic act on affine values. Each rule is an attempt, which may fail.
 */
#include <string.h>

#include "jit/lockstep/walk.h"

enum {
    LOW_24_BITS = 0xffffff,
    LARGEST_SHIFT_AND_ADD = 4, /* Of v_lshl_add_u64. */
};

static struct mg_affine constant(uint32_t value)
{
    return mg_affine_of(mg_constant(value));
}

static struct mg_affine fail(struct mg_walk *walk)
{
    walk->algebra.uniforms.has_failed = true;
    return constant(0);
}

static struct mg_affine source_dword(struct mg_walk *walk, unsigned n, unsigned dword)
{
    const struct mg_step *step = walk->step;
    if (n < MG_COUNT(step->constant) && step->src[n] == mg_step_sgpr(MG_SGPR_ZERO))
        return constant((uint32_t)(step->constant[n] >> 32 * dword));
    return mg_walk_affine(walk, mg_walk_slot(step->src[n]) + dword);
}

static struct mg_affine source(struct mg_walk *walk, unsigned n)
{
    return source_dword(walk, n, 0);
}

/* A count of bits that is not constant is assumed to stay as it is in the sample. */
static unsigned count_in(struct mg_walk *walk, unsigned n, unsigned bits)
{
    struct mg_uniform count = mg_uniform_with(
        &walk->algebra.uniforms, mg_affine_as_uniform(&walk->algebra, source(walk, n)), MG_AND, bits);
    if (count.is_guess)
        fail(walk);
    return (unsigned)mg_uniform_fix(&walk->algebra.uniforms, count).sample;
}

static struct mg_affine add(struct mg_walk *walk, struct mg_affine a, struct mg_affine b)
{
    return mg_affine_add(&walk->algebra, a, b);
}

static struct mg_affine shifted_left(struct mg_walk *walk, struct mg_affine value, unsigned count)
{
    return count < 32 ? mg_affine_multiply(&walk->algebra, value, constant(1U << count)) : fail(walk);
}

static struct mg_affine shifted_by(struct mg_walk *walk, struct mg_affine value, unsigned n)
{
    return shifted_left(walk, value, count_in(walk, n, 31));
}

static struct mg_affine bitwise(struct mg_walk *walk, struct mg_affine a, enum mg_uniform_op op,
                                struct mg_affine b)
{
    return mg_affine_bitwise(&walk->algebra, a, op, b);
}

static struct mg_affine of_sources(struct mg_walk *walk, enum mg_uniform_op op)
{
    struct mg_affine a = source(walk, 0), b = source(walk, 1);
    return op == MG_ADD        ? add(walk, a, b)
           : op == MG_MULTIPLY ? mg_affine_multiply(&walk->algebra, a, b)
                               : bitwise(walk, a, op, b);
}

static struct mg_affine difference(struct mg_walk *walk, unsigned first)
{
    struct mg_affine a = source(walk, first), b = source(walk, 1 - first);
    return mg_affine_subtract(&walk->algebra, a, b);
}

static struct mg_affine shifted_right(struct mg_walk *walk, unsigned n, unsigned by, bool is_signed)
{
    unsigned count = count_in(walk, by, 31);
    return mg_affine_shift_right(&walk->algebra, source(walk, n), count, is_signed);
}

/* A source of a 24-bit product is assumed to have no more bits. */
static struct mg_affine short_factor(struct mg_walk *walk, unsigned n, bool is_signed)
{
    struct mg_algebra *algebra = &walk->algebra;
    struct mg_affine value = source(walk, n);
    struct mg_interval bounds =
        mg_affine_bounds(algebra, add(walk, value, constant(is_signed ? 1 << 23 : 0)));
    mg_uniform_assume(
        &algebra->uniforms,
        mg_uniform_with(&algebra->uniforms, mg_interval_highest(algebra, bounds), MG_AT_MOST, LOW_24_BITS));
    return value;
}

static struct mg_affine short_product(struct mg_walk *walk, bool is_signed)
{
    struct mg_affine a = short_factor(walk, 0, is_signed), b = short_factor(walk, 1, is_signed);
    return mg_affine_multiply(&walk->algebra, a, b);
}

/* Of a source that is affine or bounded. Signed ones are moved up by half of their range, to compare as
 * unsigned. */
static struct mg_interval bounds_of(struct mg_walk *walk, unsigned n, bool is_signed)
{
    struct mg_algebra *algebra = &walk->algebra;
    const struct mg_step *step = walk->step;
    const struct mg_register *value = &walk->registers[mg_walk_slot(step->src[n])];
    struct mg_interval bounds =
        value->is_bounded ? value->bounds : mg_affine_bounds(algebra, source(walk, n));
    bounds.lowest = mg_uniform_with(&algebra->uniforms, bounds.lowest, MG_XOR, is_signed ? 1U << 31 : 0);
    return mg_interval_extend(algebra, bounds, false);
}

/* A pair is followed only while its upper half is uniform. */
static struct mg_interval bounds_of_pair(struct mg_walk *walk, unsigned n, bool is_signed)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_interval bounds = bounds_of(walk, n, false);
    struct mg_uniform high = mg_affine_as_uniform(&walk->algebra, source_dword(walk, n, 1));
    bounds.lowest = mg_uniform_pair(uniforms, bounds.lowest,
                                    mg_uniform_with(uniforms, high, MG_XOR, is_signed ? 1U << 31 : 0));
    return bounds;
}

static struct mg_uniform is_at_most(struct mg_walk *walk, struct mg_interval a, struct mg_interval b)
{
    return mg_uniform_apply(&walk->algebra.uniforms, mg_interval_highest(&walk->algebra, a), MG_AT_MOST,
                            b.lowest);
}

/* An index that is clamped to an array is assumed to be on the side where the sample's is. */
static struct mg_affine clamped(struct mg_walk *walk, bool is_signed, bool takes_smaller)
{
    struct mg_affine sources[2];
    struct mg_interval bounds[2];
    for (unsigned n = 0; n < 2; n++) {
        sources[n] = source(walk, n);
        bounds[n] = bounds_of(walk, n, is_signed);
    }
    walk->algebra.uniforms.decides = true;
    struct mg_uniform in_order = is_at_most(walk, bounds[0], bounds[1]);
    if ((!mg_affine_is_uniform(&sources[0]) && !mg_affine_is_uniform(&sources[1])) || in_order.is_guess)
        return fail(walk);
    mg_uniform_assume(&walk->algebra.uniforms,
                      in_order.sample ? in_order : is_at_most(walk, bounds[1], bounds[0]));
    return sources[(bool)in_order.sample != takes_smaller];
}

static struct mg_affine chosen(struct mg_walk *walk)
{
    struct mg_uniform condition = mg_walk_condition(walk, mg_walk_slot(walk->step->src[2]));
    walk->algebra.uniforms.decides = true;
    /* Without a sample to go by, a test of bounds most likely passes. */
    if (condition.is_guess && !condition.sample)
        return fail(walk);
    return source(walk, (unsigned)mg_uniform_fix(&walk->algebra.uniforms, condition).sample);
}

static struct mg_affine splat(struct mg_walk *walk)
{
    const struct mg_step *step = walk->step;
    struct mg_affine value = mg_walk_affine(walk, mg_walk_slot(step->src[0]));
    if (step->keep == UINT32_MAX && !step->flip)
        return value;
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    return mg_affine_of(mg_uniform_with(
        uniforms, mg_uniform_with(uniforms, mg_affine_as_uniform(&walk->algebra, value), MG_AND, step->keep),
        MG_XOR, step->flip));
}

static struct mg_affine lane_read(struct mg_walk *walk)
{
    struct mg_affine value = source(walk, 0);
    bool reads_first = walk->action->kind->op == MG_OP_v_readfirstlane_b32;
    if (walk->registers[mg_walk_slot(walk->step->src[0])].is_partial)
        return fail(walk);
    if (mg_affine_is_uniform(&value))
        return value;
    if (reads_first && !mg_walk_is_whole(walk))
        return fail(walk);
    return mg_affine_at_lane(&walk->algebra, value, walk->graph->lanes,
                             reads_first ? 0 : count_in(walk, 1, walk->graph->lanes - 1));
}

static struct mg_affine field(struct mg_walk *walk)
{
    struct mg_affine shifted = shifted_right(walk, 0, 1, false);
    return bitwise(walk, shifted, MG_AND, constant((1U << count_in(walk, 2, 31)) - 1));
}

/* first(src0, src1), and then `op` with src2. */
static struct mg_affine with_third(struct mg_walk *walk, struct mg_affine first, enum mg_uniform_op op)
{
    return op == MG_ADD ? add(walk, first, source(walk, 2)) : bitwise(walk, first, op, source(walk, 2));
}

static struct mg_affine low_dword(struct mg_walk *walk)
{
    const struct mg_kind *kind = walk->action->kind;
    if (kind->role == MG_ROLE_SPLAT)
        return splat(walk);
    if (kind->role == MG_ROLE_READ_LANE)
        return lane_read(walk);
    bool copies =
        kind->handler == mg_wave_backend->modify && walk->step->keep == UINT32_MAX && !walk->step->flip;
    if (copies || strcmp(kind->operation, "v_mov_b32") == 0)
        return source(walk, 0);
    switch (kind->op) {
    case MG_OP_v_mov_b64:
    case MG_OP_s_mov_b32:
    case MG_OP_s_mov_b64:
        return source(walk, 0);
    case MG_OP_v_add_u32:
    case MG_OP_v_add_co_u32:
    case MG_OP_v_add_nc_u64:
    case MG_OP_s_add_u32:
    case MG_OP_s_add_i32:
        return of_sources(walk, MG_ADD);
    case MG_OP_v_sub_u32:
    case MG_OP_s_sub_i32:
        return difference(walk, 0);
    case MG_OP_v_subrev_u32:
        return difference(walk, 1);
    case MG_OP_v_mul_lo_u32:
    case MG_OP_s_mul_i32:
        return of_sources(walk, MG_MULTIPLY);
    case MG_OP_v_mul_u32_u24:
    case MG_OP_v_mul_i32_i24:
        return short_product(walk, kind->op == MG_OP_v_mul_i32_i24);
    case MG_OP_v_mad_u32_u24:
    case MG_OP_v_mad_i32_i24:
        return with_third(walk, short_product(walk, kind->op == MG_OP_v_mad_i32_i24), MG_ADD);
    case MG_OP_v_mad_u64_u32:
    case MG_OP_v_mad_i64_i32:
    case MG_OP_v_mad_u32:
    case MG_OP_v_mad_nc_u64_u32:
    case MG_OP_v_mad_nc_i64_i32:
        return with_third(walk, of_sources(walk, MG_MULTIPLY), MG_ADD);
    case MG_OP_v_add3_u32:
        return with_third(walk, of_sources(walk, MG_ADD), MG_ADD);
    case MG_OP_v_xad_u32:
        return with_third(walk, of_sources(walk, MG_XOR), MG_ADD);
    case MG_OP_v_and_or_b32:
        return with_third(walk, of_sources(walk, MG_AND), MG_OR);
    case MG_OP_v_or3_b32:
        return with_third(walk, of_sources(walk, MG_OR), MG_OR);
    case MG_OP_v_lshl_add_u32:
    case MG_OP_v_lshl_or_b32:
        return with_third(walk, shifted_by(walk, source(walk, 0), 1),
                          kind->op == MG_OP_v_lshl_or_b32 ? MG_OR : MG_ADD);
    case MG_OP_v_lshl_add_u64: {
        unsigned count = count_in(walk, 1, 7);
        return count > LARGEST_SHIFT_AND_ADD
                   ? fail(walk)
                   : with_third(walk, shifted_left(walk, source(walk, 0), count), MG_ADD);
    }
    case MG_OP_v_add_lshl_u32:
        return shifted_by(walk, of_sources(walk, MG_ADD), 2);
    case MG_OP_v_lshlrev_b32:
        return shifted_by(walk, source(walk, 1), 0);
    case MG_OP_s_lshl_b32:
        return shifted_by(walk, source(walk, 0), 1);
    case MG_OP_v_lshlrev_b64: {
        unsigned count = count_in(walk, 0, 63);
        return shifted_left(walk, source(walk, 1), count);
    }
    case MG_OP_v_lshrrev_b32:
    case MG_OP_v_ashrrev_i32:
        return shifted_right(walk, 1, 0, kind->op == MG_OP_v_ashrrev_i32);
    case MG_OP_s_lshr_b32:
    case MG_OP_s_ashr_i32:
        return shifted_right(walk, 0, 1, kind->op == MG_OP_s_ashr_i32);
    case MG_OP_v_bfe_u32:
        return field(walk);
    case MG_OP_v_and_b32:
    case MG_OP_s_and_b32:
        return of_sources(walk, MG_AND);
    case MG_OP_v_or_b32:
    case MG_OP_s_or_b32:
        return of_sources(walk, MG_OR);
    case MG_OP_v_xor_b32:
        return of_sources(walk, MG_XOR);
    case MG_OP_v_min_i32:
    case MG_OP_v_max_i32:
        return clamped(walk, true, kind->op == MG_OP_v_min_i32);
    case MG_OP_v_min_u32:
    case MG_OP_v_max_u32:
        return clamped(walk, false, kind->op == MG_OP_v_min_u32);
    case MG_OP_v_cndmask_b32:
        return chosen(walk);
    default:
        return fail(walk);
    }
}

/* The product of src0 and src1, of which one is uniform and not negative. */
static struct mg_interval wide_product(struct mg_walk *walk, bool is_signed)
{
    struct mg_algebra *algebra = &walk->algebra;
    const struct mg_register *first = &walk->registers[mg_walk_slot(walk->step->src[0])];
    unsigned varying = first->is_affine && mg_affine_is_uniform(&first->form);
    struct mg_uniform factor = mg_affine_as_uniform(algebra, source(walk, 1 - varying));
    struct mg_interval bounds = bounds_of(walk, varying, is_signed);
    if (is_signed) {
        mg_uniform_assume(&algebra->uniforms,
                          mg_uniform_with(&algebra->uniforms, factor, MG_AT_MOST, INT32_MAX));
        bounds.lowest = mg_uniform_with(&algebra->uniforms, bounds.lowest, MG_SUBTRACT, 1U << 31);
    }
    return mg_interval_multiply(algebra, bounds, factor);
}

static struct mg_interval shifted_pair(struct mg_walk *walk, unsigned n, unsigned count)
{
    if (count > 31)
        fail(walk);
    return mg_interval_multiply(&walk->algebra, bounds_of_pair(walk, n, false),
                                mg_constant(1U << (count & 31)));
}

/* What goes beyond the low dword: into the next register, or into a carry. */
static struct mg_affine high_dword(struct mg_walk *walk)
{
    enum mg_op op = walk->action->kind->op;
    struct mg_interval whole;
    switch (op) {
    case MG_OP_v_mov_b64:
    case MG_OP_s_mov_b64:
        return source_dword(walk, 0, 1);
    case MG_OP_v_add_co_u32:
    case MG_OP_s_add_u32:
        whole = bounds_of(walk, 0, false);
        whole = mg_interval_add(&walk->algebra, whole, bounds_of(walk, 1, false));
        break;
    case MG_OP_v_add_nc_u64:
        whole = bounds_of_pair(walk, 0, false);
        whole = mg_interval_add(&walk->algebra, whole, bounds_of_pair(walk, 1, false));
        break;
    case MG_OP_v_lshlrev_b64:
        whole = shifted_pair(walk, 1, count_in(walk, 0, 63));
        break;
    case MG_OP_v_lshl_add_u64: {
        unsigned count = count_in(walk, 1, 7);
        whole = shifted_pair(walk, 0, count > LARGEST_SHIFT_AND_ADD ? 32 : count);
        whole = mg_interval_add(&walk->algebra, whole, bounds_of_pair(walk, 2, false));
        break;
    }
    case MG_OP_v_mad_u64_u32:
    case MG_OP_v_mad_i64_i32:
    case MG_OP_v_mad_nc_u64_u32:
    case MG_OP_v_mad_nc_i64_i32:
        whole = wide_product(walk, op == MG_OP_v_mad_i64_i32 || op == MG_OP_v_mad_nc_i64_i32);
        whole = mg_interval_add(&walk->algebra, whole, bounds_of_pair(walk, 2, false));
        break;
    default:
        return fail(walk);
    }
    return mg_affine_of(mg_interval_high_half(&walk->algebra, whole));
}

/* A test of bounds that all work-items pass in the sample, or all fail, is assumed to be that decisive
 * always. */
static struct mg_uniform comparison(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    char side, strictness, sign, bits[3];
    if (sscanf(walk->action->kind->operation, "v_cmp_%c%c_%c%2s", &side, &strictness, &sign, bits) != 4 ||
        !strchr("lg", side) || !strchr("te", strictness) || !strchr("iu", sign) || bits[0] == '1')
        return fail(walk).base;
    /* Each is `first <= second`, or the opposite of that. */
    bool is_opposite = strictness == 't', is_turned = (side == 'g') != is_opposite;
    struct mg_interval (*bounds)(struct mg_walk *, unsigned, bool) =
        bits[0] == '6' ? bounds_of_pair : bounds_of;
    struct mg_interval first = bounds(walk, is_turned, sign == 'i'),
                       second = bounds(walk, !is_turned, sign == 'i');
    uniforms->decides = true;
    struct mg_uniform for_all = is_at_most(walk, first, second);
    struct mg_uniform for_any =
        mg_uniform_apply(uniforms, first.lowest, MG_AT_MOST, mg_interval_highest(&walk->algebra, second));
    mg_uniform_assume(uniforms, mg_uniform_apply(uniforms, for_all, MG_EQUAL, for_any));
    return mg_uniform_with(uniforms, for_all, MG_XOR, is_opposite);
}

/* Instructions that keep the order of their sources give bounds, even where the result is not affine. */
static struct mg_interval monotonic(struct mg_walk *walk)
{
    struct mg_algebra *algebra = &walk->algebra;
    struct mg_uniforms *uniforms = &algebra->uniforms;
    enum mg_op op = walk->action->kind->op;
    bool is_signed = op == MG_OP_v_min_i32 || op == MG_OP_v_max_i32;
    struct mg_uniform lowest = {0}, highest = {0};
    if (is_signed || op == MG_OP_v_min_u32 || op == MG_OP_v_max_u32) {
        enum mg_uniform_op choice = op == MG_OP_v_min_i32 || op == MG_OP_v_min_u32 ? MG_SMALLER : MG_LARGER;
        struct mg_interval a = bounds_of(walk, 0, is_signed), b = bounds_of(walk, 1, is_signed);
        lowest = mg_uniform_apply(uniforms, a.lowest, choice, b.lowest);
        highest = mg_interval_highest(algebra, a);
        highest = mg_uniform_apply(uniforms, highest, choice, mg_interval_highest(algebra, b));
    } else if (op == MG_OP_v_add_u32) {
        struct mg_interval sum = bounds_of(walk, 0, false);
        sum = mg_interval_add(algebra, sum, bounds_of(walk, 1, false));
        return (struct mg_interval){mg_uniform_low(uniforms, sum.lowest), sum.reach};
    } else if (op == MG_OP_v_mul_hi_u32 || op == MG_OP_v_lshrrev_b32) { /* A division. */
        unsigned count = op == MG_OP_v_mul_hi_u32 ? 32 : count_in(walk, 0, 31);
        struct mg_interval bounds =
            op == MG_OP_v_mul_hi_u32 ? wide_product(walk, false) : bounds_of(walk, 1, false);
        lowest = mg_uniform_with(uniforms, bounds.lowest, MG_SHIFT_RIGHT, count);
        highest = mg_uniform_with(uniforms, mg_interval_highest(algebra, bounds), MG_SHIFT_RIGHT, count);
    } else {
        fail(walk);
    }
    struct mg_uniform reach = mg_uniform_apply(uniforms, highest, MG_SUBTRACT, lowest);
    return (struct mg_interval){mg_uniform_with(uniforms, lowest, MG_XOR, is_signed ? 1U << 31 : 0), reach};
}

/* The row of an element, where rows are as long as several workgroups, has bounds that meet. */
static void find_bounds(struct mg_walk *walk, struct mg_register *result)
{
    struct mg_interval bounds = monotonic(walk);
    bool is_uniform = !bounds.reach.sample && !bounds.reach.is_guess;
    walk->algebra.uniforms.decides = is_uniform;
    if (is_uniform)
        mg_uniform_fix(&walk->algebra.uniforms, bounds.reach);
    if (mg_walk_commit(walk))
        *result = is_uniform ? mg_register_of(mg_affine_of(bounds.lowest))
                             : (struct mg_register){.bounds = bounds, .is_bounded = true};
}

static void settle(struct mg_walk *walk, struct mg_result *result, struct mg_affine form)
{
    if (mg_walk_commit(walk))
        result->value = mg_register_of(form);
}

static bool is_all_ones(struct mg_walk *walk, unsigned n, unsigned dwords)
{
    bool is_so = true;
    for (unsigned dword = 0; dword < dwords; dword++) {
        struct mg_affine value = source_dword(walk, n, dword);
        is_so &= mg_affine_is_uniform(&value) && mg_is_constant(value.base, UINT32_MAX);
    }
    return mg_walk_commit(walk) && is_so;
}

/* How compilers leave and restore all lanes, whatever the condition between. */
static bool apply_rules_of_masks(struct mg_walk *walk, struct mg_results *results)
{
    const struct mg_kind *kind = walk->action->kind;
    const struct mg_op_info *info = mg_isa_op_info(kind->op);
    if (kind->swaps_exec) {
        for (unsigned n = 0; info->shape == MG_SHAPE_SAVE_EXEC && n < kind->dst_dwords; n++)
            settle(walk, &results->items[n], mg_walk_affine(walk, MG_SGPR_EXEC + n));
        return true;
    }
    if (!(info->flags & MG_OP_FLAG_BITWISE_OR) ||
        (!is_all_ones(walk, 0, kind->dst_dwords) && !is_all_ones(walk, 1, kind->dst_dwords)))
        return false;
    for (unsigned n = 0; n < results->count; n++)
        results->items[n].value = mg_register_of(constant(n < kind->dst_dwords ? UINT32_MAX : 1));
    return true;
}

void mg_walk_apply_rules(struct mg_walk *walk, struct mg_results *results)
{
    const struct mg_kind *kind = walk->action->kind;
    struct mg_result *items = results->items, *last = &items[results->count - 1];
    const struct mg_liveness *after = &walk->action[1].live;
    if (kind->role == MG_ROLE_SCALAR && apply_rules_of_masks(walk, results))
        return;
    if (kind->dst_dwords)
        settle(walk, items, low_dword(walk));
    if (kind->role == MG_ROLE_VECTOR && kind->dst_dwords == 1 && !items->value.is_affine)
        find_bounds(walk, &items->value);
    if (kind->dst_dwords == 2 && mg_walk_is_live(walk, after, items[1].slot))
        settle(walk, &items[1], high_dword(walk));
    if (kind->op == MG_OP_s_add_u32 && mg_walk_is_live(walk, after, MG_SLOT_SCC))
        settle(walk, last, high_dword(walk));

    struct mg_result *mask = last + 1 - mg_walk_mask_dwords(walk);
    if (!kind->makes_mask || (kind->dst_dwords && kind->op != MG_OP_v_add_co_u32) ||
        !mg_walk_is_live(walk, after, mask->slot))
        return;
    struct mg_uniform bit = kind->dst_dwords ? high_dword(walk).base : comparison(walk);
    settle(walk, mask, mg_affine_of(mg_uniform_with(&walk->algebra.uniforms, bit, MG_MULTIPLY, UINT32_MAX)));
    last->value = mask->value;
}
