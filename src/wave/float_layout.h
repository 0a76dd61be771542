/* How the floats of 16 bits and fewer are encoded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "isa/opcodes.h"

/* Codes are given without their sign. */
struct mg_float_layout {
    uint8_t bits, fraction_bits, bias;
    bool unsigned_zero; /* FNUZ: the code of -0 is the only NaN. */
    uint16_t largest;
    uint16_t overflow; /* The infinity, or for want of one the NaN, or for want of that the largest. */
    uint16_t nan;
    bool has_no_sign;
};

/* gfx1250's format for scales. */
#define MG_E5M3_LAYOUT ((struct mg_float_layout){8, 3, 15, false, 0xfe, 0xff, 0xff, true})

/* `fnuz` chooses gfx942's FP8 and BF8 instead of the OCP ones. */
static inline struct mg_float_layout mg_float_layout(enum mg_type element, bool fnuz)
{
    switch (element) {
    case MG_TYPE_F16:
        return (struct mg_float_layout){16, 10, 15, false, 0x7bff, 0x7c00, 0x7e00, false};
    case MG_TYPE_BF16:
        return (struct mg_float_layout){16, 7, 127, false, 0x7f7f, 0x7f80, 0x7fc0, false};
    case MG_TYPE_FP8:
        return fnuz ? (struct mg_float_layout){8, 3, 8, true, 0x7f, 0x80, 0x80, false}
                    : (struct mg_float_layout){8, 3, 7, false, 0x7e, 0x7f, 0x7f, false};
    case MG_TYPE_BF8:
        return fnuz ? (struct mg_float_layout){8, 2, 16, true, 0x7f, 0x80, 0x80, false}
                    : (struct mg_float_layout){8, 2, 15, false, 0x7b, 0x7c, 0x7e, false};
    case MG_TYPE_FP6:
        return (struct mg_float_layout){6, 3, 1, false, 0x1f, 0x1f, 0x1f, false};
    case MG_TYPE_BF6:
        return (struct mg_float_layout){6, 2, 3, false, 0x1f, 0x1f, 0x1f, false};
    case MG_TYPE_FP4:
        return (struct mg_float_layout){4, 1, 1, false, 0x7, 0x7, 0x7, false};
    default:
        return (struct mg_float_layout){.bits = 32, .fraction_bits = 23};
    }
}
