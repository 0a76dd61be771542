/* Where the steps of a tensor_load_to_lds or tensor_store_from_lds keep what they tell each other. */
#pragma once

#include "wave/step.h"

#define MG_TENSOR_WIDE_BYTES 16

/* A lane moves single bytes where a row, the tensor or the stretch between two paddings ends sooner. */
enum mg_tensor_piece {
    MG_TENSOR_WIDE,
    MG_TENSOR_BYTE,
    MG_TENSOR_PIECES,
};

/* Registers are named as in struct mg_step. */
struct mg_tensor_plan {
    uint64_t next_pc;
    bool to_lds;
    uint8_t groups[4];          /* The first SGPR of each part of the descriptor. */
    uint32_t global, lds, data; /* Each lane's addresses, and room for its piece. */
    uint32_t all[MG_TENSOR_PIECES], within[MG_TENSOR_PIECES]; /* The lanes with such a piece, and those for
                                                                 which it lies in the tensor. */
    uint32_t barrier;                                         /* Its address in LDS. */
    uint32_t arrives; /* The first lane, if there is a barrier and these are the last pieces. */
};

/* Deals out the next pieces of the tile, with zeroes as their data. */
mg_handler mg_step_deal_tensor;

/* Leaves the block for the same instruction, or after the last piece for the next. */
mg_handler mg_step_repeat_tensor;
