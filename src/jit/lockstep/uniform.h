/* Values that all work-items of a workgroup share. The C that makes them runs once for the workgroup.
 *
 * Each also has a sample: what it is in one typical workgroup. The code may assume what holds for the
 * samples, provided that it tests the assumption. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/macros.h"

/* A number of 64 bits. A register's is extended with zeros. */
struct mg_uniform {
    uint64_t sample;
    uint32_t number; /* Of its variable, or of its word in the frame. */
    enum {
        MG_UNIFORM_CONSTANT,
        MG_UNIFORM_NAMED,
        MG_UNIFORM_IN_FRAME,
    } kind;
    bool is_guess; /* The sample comes from data, or from one turn of a loop. */
};

enum mg_uniform_op {
    MG_ADD,
    MG_SUBTRACT,
    MG_MULTIPLY,
    MG_AND,
    MG_OR,
    MG_XOR,
    MG_SHIFT_LEFT,
    MG_SHIFT_RIGHT,
    MG_EQUAL,
    MG_AT_MOST, /* Unsigned, as are the two below. */
    MG_SMALLER,
    MG_LARGER,
};

#define MG_MOST_ASSUMPTIONS 32

struct mg_uniforms {
    FILE *out;
    unsigned names;

    /* Of the attempt in hand: what it needs to be true, and whether it has failed already. */
    struct mg_uniform assumptions[MG_MOST_ASSUMPTIONS];
    unsigned assumption_count;
    bool has_failed;
    bool decides; /* It assumes that all work-items are on one side of some bound. */
};

struct mg_spelling {
    char text[200];
};

static inline struct mg_uniform mg_constant(uint64_t value)
{
    return (struct mg_uniform){.sample = value};
}

static inline bool mg_is_constant(struct mg_uniform value, uint64_t constant)
{
    return value.kind == MG_UNIFORM_CONSTANT && value.sample == constant;
}

struct mg_spelling mg_uniform_spell(struct mg_uniform value);

/* A new variable with the value of a C expression. */
struct mg_uniform mg_uniform_name(struct mg_uniforms *uniforms, uint64_t sample, bool is_guess,
                                  const char *format, ...) MG_PRINTF(4);

struct mg_uniform mg_uniform_apply(struct mg_uniforms *uniforms, struct mg_uniform a, enum mg_uniform_op op,
                                   struct mg_uniform b);

/* The attempt fails if the condition is false in the sample. */
void mg_uniform_assume(struct mg_uniforms *uniforms, struct mg_uniform condition);

/* Assumes that a value is its sample, and returns that as a constant. */
struct mg_uniform mg_uniform_fix(struct mg_uniforms *uniforms, struct mg_uniform value);

static inline struct mg_uniform mg_uniform_with(struct mg_uniforms *uniforms, struct mg_uniform a,
                                                enum mg_uniform_op op, uint64_t constant)
{
    return mg_uniform_apply(uniforms, a, op, mg_constant(constant));
}

static inline struct mg_uniform mg_uniform_low(struct mg_uniforms *uniforms, struct mg_uniform value)
{
    return mg_uniform_with(uniforms, value, MG_AND, UINT32_MAX);
}

static inline struct mg_uniform mg_uniform_high(struct mg_uniforms *uniforms, struct mg_uniform value)
{
    return mg_uniform_with(uniforms, value, MG_SHIFT_RIGHT, 32);
}

static inline struct mg_uniform mg_uniform_pair(struct mg_uniforms *uniforms, struct mg_uniform low,
                                                struct mg_uniform high)
{
    return mg_uniform_apply(uniforms, low, MG_OR, mg_uniform_with(uniforms, high, MG_SHIFT_LEFT, 32));
}
