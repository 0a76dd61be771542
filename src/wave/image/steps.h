/* The steps of image instructions. The `data` of each is a plan. */
#pragma once

#include "wave/image/resource.h"
#include "wave/step.h"

#define MG_IMAGE_MOST_ADDRESSES 9

enum mg_image_action {
    MG_IMAGE_LOAD,
    MG_IMAGE_STORE,
    MG_IMAGE_SAMPLE,
    MG_IMAGE_GATHER,
};

struct mg_image_plan {
    enum mg_op op;
    enum mg_image_action action;
    enum mg_image_shape shape; /* On GFX9 the descriptor has it, and the instruction only `has_layer`. */
    bool has_layer, has_level, has_gradients;
    bool has_implicit_lod, is_unnormalized, has_halves;
    uint8_t dmask;
    uint32_t resource, sampler, data, addresses[MG_IMAGE_MOST_ADDRESSES];
};

mg_handler mg_step_image;

/* Shows the checkers each lane's texel, or the one that weighs most in its sample, as an indexed access to a
 * buffer: `dst` gets the index, and `sdst` the buffer's resource. */
mg_handler mg_step_image_as_buffer;
