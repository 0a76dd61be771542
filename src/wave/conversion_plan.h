/* What an instruction of the shape CONVERT does, worked out once from its encoding and MODE. */
#pragma once

#include "wave/float_layout.h"

/* Both halves of a wave take their scales from the same 16 lanes, but each has its own byte. */
struct mg_scale_place {
    uint8_t first_lane, bytes[2];
};

/* Registers are named as in struct mg_step, and are 0 where the instruction has no such operand. */
struct mg_conversion_plan {
    struct mg_float_layout from, to;
    uint8_t count;
    uint8_t source_count; /* Two sources take turns. */
    uint8_t source_bit;   /* Where the first element starts in its register. */
    uint8_t result_bit;   /* The same for a result of less than 32 bits, which leaves the others alone. */
    bool saturate;
    bool splits_random;
    bool infinity_is_nan;
    bool flushes_source, flushes_result; /* Of F32 alone. */
    struct {
        uint32_t registers;
        uint32_t keep, flip; /* abs and neg, on the value as F32. */
    } sources[2];
    uint32_t random, scale;
};
