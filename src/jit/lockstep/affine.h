/* Affine values: base + table + factor * table + ..., modulo 2^32, where the base and the factors are
 * uniform.
 *
 * Each table's lowest entry is 0, so no work-item's value is below the base unless it wraps. A function that
 * cannot give its result in this form fails the attempt in hand. */
#pragma once

#include "jit/lockstep/frame.h"
#include "jit/lockstep/tables.h"
#include "jit/lockstep/uniform.h"

struct mg_algebra {
    struct mg_uniforms uniforms;
    struct mg_tables tables;
};

struct mg_affine {
    struct mg_uniform base;
    unsigned table;
    unsigned term_count;
    struct mg_affine_term {
        unsigned table;
        struct mg_uniform factor;
    } terms[MG_AFFINE_TERMS]; /* Sorted by table. */
};

/* From `lowest` up to `lowest + reach`. */
struct mg_interval {
    struct mg_uniform lowest, reach;
};

static inline struct mg_affine mg_affine_of(struct mg_uniform value)
{
    return (struct mg_affine){.base = value};
}

static inline bool mg_affine_is_uniform(const struct mg_affine *value)
{
    return !value->table && !value->term_count;
}

/* Whether each work-item's value is known when compiling. */
static inline bool mg_affine_is_known(const struct mg_affine *value)
{
    return value->base.kind == MG_UNIFORM_CONSTANT && !value->term_count;
}

static inline uint32_t mg_affine_known_at(const struct mg_algebra *algebra, const struct mg_affine *value,
                                          unsigned item)
{
    return (uint32_t)value->base.sample + mg_tables_values(&algebra->tables, value->table)[item];
}

struct mg_affine mg_affine_of_values(struct mg_algebra *algebra, const uint32_t *values);
struct mg_uniform mg_affine_as_uniform(struct mg_algebra *algebra, struct mg_affine value);

struct mg_affine mg_affine_add(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b);
struct mg_affine mg_affine_subtract(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b);
struct mg_affine mg_affine_multiply(struct mg_algebra *algebra, struct mg_affine a, struct mg_affine b);

/* These assume that adding a table to its base carries into none of the bits that matter. `op` is MG_AND,
 * MG_OR or MG_XOR. */
struct mg_affine mg_affine_bitwise(struct mg_algebra *algebra, struct mg_affine a, enum mg_uniform_op op,
                                   struct mg_affine b);
struct mg_affine mg_affine_shift_right(struct mg_algebra *algebra, struct mg_affine value, unsigned count,
                                       bool is_signed);

/* In each wave, the value of one of its lanes. */
struct mg_affine mg_affine_at_lane(struct mg_algebra *algebra, struct mg_affine value, unsigned lanes,
                                   unsigned lane);

/* The values that the work-items have, modulo 2^32. */
struct mg_interval mg_affine_bounds(struct mg_algebra *algebra, struct mg_affine value);

/* Bounds as 64-bit numbers, on the assumption that they do not wrap. */
struct mg_interval mg_interval_extend(struct mg_algebra *algebra, struct mg_interval bounds, bool is_signed);

struct mg_interval mg_interval_add(struct mg_algebra *algebra, struct mg_interval a, struct mg_interval b);
struct mg_interval mg_interval_multiply(struct mg_algebra *algebra, struct mg_interval a,
                                        struct mg_uniform factor);
struct mg_uniform mg_interval_highest(struct mg_algebra *algebra, struct mg_interval bounds);

/* Assumes that all of the interval has the same upper 32 bits, and returns those. */
struct mg_uniform mg_interval_high_half(struct mg_algebra *algebra, struct mg_interval bounds);
