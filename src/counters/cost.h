/* What one execution of an instruction does and takes, whatever its operands hold. */
#pragma once

#include "counters/chip.h"
#include "wave/mix.h"

struct mg_cost {
    enum mg_mix_class class;
    bool has_lanes; /* It is a vector instruction. */
    enum mg_number number;
    uint32_t operations;   /* Of each active lane, or of a whole matrix product. */
    uint32_t issue_cycles; /* Until its wave can go on. */
    uint32_t unit_cycles;  /* For which it takes up the vector or matrix unit of its SIMD. */
};

struct mg_cost mg_cost_of(const struct mg_instruction *instruction);

static inline double mg_cost_operations(const struct mg_cost *cost, double executions, double lanes)
{
    return cost->operations * (cost->class == MG_MIX_MATRIX ? executions : lanes);
}
