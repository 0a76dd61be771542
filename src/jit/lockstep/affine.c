/* Arithmetic on affine values and on their bounds. */
#include "jit/lockstep/affine.h"

#include <string.h>

#define SIGN_BIT UINT32_C(0x80000000)

/* With tables no higher than this in its terms, a value's reach fits 64 bits. */
#define HIGHEST_IN_TERM (UINT32_C(1) << 28)

static struct mg_affine fail(struct mg_algebra *algebra)
{
    algebra->uniforms.has_failed = true;
    return (struct mg_affine){0};
}

/* Of 32 bits. */
static struct mg_uniform wrapped(struct mg_algebra *algebra, struct mg_uniform a, enum mg_uniform_op op,
                                 struct mg_uniform b)
{
    struct mg_uniform result = mg_uniform_apply(&algebra->uniforms, a, op, b);
    bool is_a_source =
        result.kind != MG_UNIFORM_CONSTANT && ((result.kind == a.kind && result.number == a.number) ||
                                               (result.kind == b.kind && result.number == b.number));
    return is_a_source ? result : mg_uniform_low(&algebra->uniforms, result);
}

struct mg_affine mg_affine_of_values(struct mg_algebra *algebra, const uint32_t *values)
{
    int32_t least = 0;
    for (unsigned item = 0; item < algebra->tables.items; item++)
        least = (int32_t)(values[item] - values[0]) < least ? (int32_t)(values[item] - values[0]) : least;
    uint32_t base = values[0] + (uint32_t)least, above[MG_MOST_WORK_ITEMS];
    for (unsigned item = 0; item < algebra->tables.items; item++)
        above[item] = values[item] - base;
    return (struct mg_affine){mg_constant(base), .table = mg_tables_add(&algebra->tables, above)};
}

struct mg_uniform mg_affine_as_uniform(struct mg_algebra *algebra, struct mg_affine value)
{
    return mg_affine_is_uniform(&value) ? value.base : fail(algebra).base;
}

/* first + second * factor */
static struct mg_affine combine_tables(struct mg_algebra *algebra, unsigned first, unsigned second,
                                       uint32_t factor)
{
    if (!second || (!first && factor == 1))
        return (struct mg_affine){.table = first | second};
    const uint32_t *a = mg_tables_values(&algebra->tables, first),
                   *b = mg_tables_values(&algebra->tables, second);
    uint32_t values[MG_MOST_WORK_ITEMS] = {0};
    for (unsigned item = 0; item < algebra->tables.items; item++)
        values[item] = a[item] + b[item] * factor;
    return mg_affine_of_values(algebra, values);
}

static void add_to_base(struct mg_algebra *algebra, struct mg_affine *value, struct mg_uniform added)
{
    value->base = wrapped(algebra, value->base, MG_ADD, added);
}

static void add_term(struct mg_algebra *algebra, struct mg_affine *sum, unsigned table,
                     struct mg_uniform factor)
{
    if (!table)
        return;
    if (factor.kind == MG_UNIFORM_CONSTANT) {
        struct mg_affine tables = combine_tables(algebra, sum->table, table, (uint32_t)factor.sample);
        sum->table = tables.table;
        add_to_base(algebra, sum, tables.base);
        return;
    }
    unsigned n = 0;
    while (n < sum->term_count && sum->terms[n].table < table)
        n++;
    if (n < sum->term_count && sum->terms[n].table == table) {
        sum->terms[n].factor = wrapped(algebra, sum->terms[n].factor, MG_ADD, factor);
    } else if (sum->term_count == MG_AFFINE_TERMS || algebra->tables.facts[table].highest > HIGHEST_IN_TERM) {
        fail(algebra);
    } else {
        memmove(&sum->terms[n + 1], &sum->terms[n], (sum->term_count++ - n) * sizeof *sum->terms);
        sum->terms[n] = (struct mg_affine_term){table, factor};
    }
}

/* sum + value * factor */
static struct mg_affine add_multiple(struct mg_algebra *algebra, struct mg_affine sum, struct mg_affine value,
                                     struct mg_uniform factor)
{
    add_to_base(algebra, &sum, wrapped(algebra, value.base, MG_MULTIPLY, factor));
    add_term(algebra, &sum, value.table, factor);
    for (const struct mg_affine_term *term = value.terms; term < value.terms + value.term_count; term++) {
        struct mg_affine turned = {.table = term->table};
        struct mg_uniform size = factor;
        /* A negative factor would make the value wrap, so the table takes the sign. */
        if (factor.kind == MG_UNIFORM_CONSTANT && factor.sample & SIGN_BIT) {
            turned = combine_tables(algebra, 0, term->table, UINT32_MAX);
            size = mg_constant((uint32_t)-factor.sample);
        }
        struct mg_uniform product = wrapped(algebra, term->factor, MG_MULTIPLY, size);
        add_to_base(algebra, &sum, wrapped(algebra, turned.base, MG_MULTIPLY, product));
        add_term(algebra, &sum, turned.table, product);
    }
    return sum;
}

struct mg_affine mg_affine_add(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b)
{
    return add_multiple(algebra, a, b, mg_constant(1));
}

struct mg_affine mg_affine_subtract(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b)
{
    return add_multiple(algebra, a, b, mg_constant(UINT32_MAX));
}

struct mg_affine mg_affine_multiply(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b)
{
    bool is_first = mg_affine_is_uniform(&a);
    return add_multiple(algebra, (struct mg_affine){0}, is_first ? b : a,
                        mg_affine_as_uniform(algebra, is_first ? a : b));
}

static uint32_t up_to_top_bit(uint32_t bits)
{
    return bits ? UINT32_MAX >> __builtin_clz(bits) : 0;
}

/* The bits in which the work-items differ. */
static uint32_t varying_bits(const struct mg_algebra *algebra, const struct mg_affine *value)
{
    if (!mg_affine_is_known(value))
        return algebra->tables.facts[value->table].bits;
    uint32_t bits = 0, first = mg_affine_known_at(algebra, value, 0);
    for (unsigned item = 0; value->table && item < algebra->tables.items; item++)
        bits |= mg_affine_known_at(algebra, value, item) ^ first;
    return bits;
}

/* Writes a value as uniform | entries, where the entries have only the `varying` bits and the result has none
 * of them. That is right in the bits that are `needed`. */
static struct mg_uniform separate(struct mg_algebra *algebra, const struct mg_affine *value, uint32_t varying,
                                  uint32_t needed, uint32_t *entries)
{
    struct mg_uniforms *uniforms = &algebra->uniforms;
    bool is_known = mg_affine_is_known(value);
    const uint32_t *table = mg_tables_values(&algebra->tables, value->table);
    for (unsigned item = 0; item < algebra->tables.items; item++)
        entries[item] = (table[item] + (is_known ? (uint32_t)value->base.sample : 0)) & varying;
    if (is_known)
        return mg_constant(mg_affine_known_at(algebra, value, 0) & ~varying);
    mg_uniform_assume(
        uniforms, mg_uniform_with(uniforms, mg_uniform_with(uniforms, value->base, MG_AND, varying & needed),
                                  MG_EQUAL, 0));
    return value->base;
}

struct mg_affine mg_affine_bitwise(struct mg_algebra *algebra, struct mg_affine a, enum mg_uniform_op op,
                                   struct mg_affine b)
{
    if (a.term_count || b.term_count)
        return fail(algebra);
    uint32_t varying = varying_bits(algebra, &a) | varying_bits(algebra, &b), needed = UINT32_MAX;
    const struct mg_affine *mask = mg_affine_is_known(&a) ? &a : &b;
    if (op == MG_AND && mg_affine_is_known(mask))
        needed = up_to_top_bit(mg_affine_known_at(algebra, mask, 0) | varying_bits(algebra, mask));
    uint32_t left[MG_MOST_WORK_ITEMS] = {0}, right[MG_MOST_WORK_ITEMS];
    struct mg_uniform left_base = separate(algebra, &a, varying, needed, left);
    struct mg_uniform right_base = separate(algebra, &b, varying, needed, right);
    for (unsigned item = 0; item < algebra->tables.items; item++)
        left[item] = op == MG_AND  ? left[item] & right[item]
                     : op == MG_OR ? left[item] | right[item]
                                   : left[item] ^ right[item];
    struct mg_affine result = mg_affine_of_values(algebra, left);
    add_to_base(algebra, &result, mg_uniform_apply(&algebra->uniforms, left_base, op, right_base));
    return result;
}

struct mg_affine mg_affine_shift_right(struct mg_algebra *algebra, struct mg_affine value, unsigned count,
                                       bool is_signed)
{
    struct mg_uniforms *uniforms = &algebra->uniforms;
    struct mg_interval bounds = mg_interval_extend(algebra, mg_affine_bounds(algebra, value), is_signed);
    struct mg_uniform base =
        mg_uniform_low(uniforms, mg_uniform_with(uniforms, bounds.lowest, MG_SHIFT_RIGHT, count));
    if (count == 31 && is_signed) { /* The sign, as the upper half of an index. */
        mg_interval_high_half(algebra, bounds);
        return mg_affine_of(base);
    }
    if (value.term_count)
        return fail(algebra);
    uint32_t lost = algebra->tables.facts[value.table].bits & ((1U << count) - 1),
             entries[MG_MOST_WORK_ITEMS] = {0};
    mg_uniform_assume(uniforms, mg_uniform_with(uniforms, mg_uniform_with(uniforms, value.base, MG_AND, lost),
                                                MG_EQUAL, 0));
    for (unsigned item = 0; item < algebra->tables.items; item++)
        entries[item] = mg_tables_values(&algebra->tables, value.table)[item] >> count;
    struct mg_affine result = mg_affine_of_values(algebra, entries);
    add_to_base(algebra, &result, base);
    return result;
}

static struct mg_affine table_at_lane(struct mg_algebra *algebra, unsigned table, unsigned lanes,
                                      unsigned lane)
{
    uint32_t entries[MG_MOST_WORK_ITEMS] = {0};
    for (unsigned item = 0; item < algebra->tables.items; item++)
        entries[item] = mg_tables_values(&algebra->tables, table)[(item & -lanes) + lane];
    return mg_affine_of_values(algebra, entries);
}

struct mg_affine mg_affine_at_lane(struct mg_algebra *algebra, struct mg_affine value, unsigned lanes,
                                   unsigned lane)
{
    struct mg_affine result = table_at_lane(algebra, value.table, lanes, lane);
    add_to_base(algebra, &result, value.base);
    for (const struct mg_affine_term *term = value.terms; term < value.terms + value.term_count; term++)
        result =
            add_multiple(algebra, result, table_at_lane(algebra, term->table, lanes, lane), term->factor);
    return result;
}

struct mg_interval mg_affine_bounds(struct mg_algebra *algebra, struct mg_affine value)
{
    struct mg_uniforms *uniforms = &algebra->uniforms;
    const struct mg_table_facts *facts = algebra->tables.facts;
    struct mg_uniform reach = mg_constant(facts[value.table].highest);
    for (const struct mg_affine_term *term = value.terms; term < value.terms + value.term_count; term++)
        reach = mg_uniform_apply(
            uniforms, reach, MG_ADD,
            mg_uniform_with(uniforms, term->factor, MG_MULTIPLY, facts[term->table].highest));
    return (struct mg_interval){value.base, reach};
}

static void assume_no_carry(struct mg_algebra *algebra, struct mg_uniform dword, struct mg_uniform reach)
{
    struct mg_uniforms *uniforms = &algebra->uniforms;
    if (!mg_is_constant(reach, 0))
        mg_uniform_assume(uniforms,
                          mg_uniform_with(uniforms, mg_uniform_apply(uniforms, dword, MG_ADD, reach),
                                          MG_AT_MOST, UINT32_MAX));
}

struct mg_interval mg_interval_extend(struct mg_algebra *algebra, struct mg_interval bounds, bool is_signed)
{
    uint32_t bias = is_signed ? SIGN_BIT : 0;
    struct mg_uniform biased = mg_uniform_with(&algebra->uniforms, bounds.lowest, MG_XOR, bias);
    assume_no_carry(algebra, biased, bounds.reach);
    return (struct mg_interval){mg_uniform_with(&algebra->uniforms, biased, MG_SUBTRACT, bias), bounds.reach};
}

struct mg_interval mg_interval_add(struct mg_algebra *algebra, struct mg_interval a, struct mg_interval b)
{
    return (struct mg_interval){mg_uniform_apply(&algebra->uniforms, a.lowest, MG_ADD, b.lowest),
                                mg_uniform_apply(&algebra->uniforms, a.reach, MG_ADD, b.reach)};
}

struct mg_interval mg_interval_multiply(struct mg_algebra *algebra, struct mg_interval a,
                                        struct mg_uniform factor)
{
    return (struct mg_interval){mg_uniform_apply(&algebra->uniforms, a.lowest, MG_MULTIPLY, factor),
                                mg_uniform_apply(&algebra->uniforms, a.reach, MG_MULTIPLY, factor)};
}

struct mg_uniform mg_interval_highest(struct mg_algebra *algebra, struct mg_interval bounds)
{
    return mg_uniform_apply(&algebra->uniforms, bounds.lowest, MG_ADD, bounds.reach);
}

struct mg_uniform mg_interval_high_half(struct mg_algebra *algebra, struct mg_interval bounds)
{
    assume_no_carry(algebra, mg_uniform_low(&algebra->uniforms, bounds.lowest), bounds.reach);
    return mg_uniform_high(&algebra->uniforms, bounds.lowest);
}
