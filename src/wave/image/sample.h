/* Which texels a sample takes, and their weights. */
#pragma once

#include "wave/image/resource.h"

struct mg_sample_point {
    enum mg_image_shape shape; /* As the instruction sees the image. */
    float place[3];            /* The third may be a layer. */
    float lod;
    bool has_gradients; /* In place of the level of detail. */
    float gradients[2][3];
};

struct mg_taps {
    unsigned count;
    struct mg_tap {
        uint64_t texel; /* MG_IMAGE_NO_TEXEL for the border. */
        double weight;  /* Never 0, except in a gather. */
    } items[16];
};

void mg_sample_choose_taps(const struct mg_image *image, const struct mg_sampler *sampler,
                           const struct mg_sample_point *point, struct mg_taps *taps);

/* The four that a linear filter would take from the first level, in the order of their registers. */
void mg_sample_gather_taps(const struct mg_image *image, const struct mg_sampler *sampler,
                           const struct mg_sample_point *point, struct mg_taps *taps);
