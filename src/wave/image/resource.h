/* The eight scalar registers that describe an image, and the four of a sampler. */
#pragma once

#include "isa/target.h"
#include "wave/format.h"

#define MG_IMAGE_MOST_LEVELS 32
#define MG_IMAGE_NO_TEXEL UINT64_MAX

/* A descriptor's TYPE less 8, and an instruction's `dim`. */
enum mg_image_shape {
    MG_IMAGE_1D,
    MG_IMAGE_2D,
    MG_IMAGE_3D,
    MG_IMAGE_CUBE,
    MG_IMAGE_1D_ARRAY,
    MG_IMAGE_2D_ARRAY,
};

static inline unsigned mg_image_axes(enum mg_image_shape shape)
{
    return shape % MG_IMAGE_1D_ARRAY + 1;
}

static inline bool mg_image_is_supported(enum mg_image_shape shape)
{
    return shape != MG_IMAGE_CUBE && shape <= MG_IMAGE_2D_ARRAY;
}

struct mg_image_level {
    uint32_t size[3]; /* The third counts slices or layers. */
    uint32_t pitch;
    uint64_t first_texel;
};

struct mg_image {
    uint64_t base;
    struct mg_data_format format;
    enum mg_image_shape shape;
    unsigned level_count; /* Those that the descriptor shows. 0 if it is null. */
    struct mg_image_level levels[MG_IMAGE_MOST_LEVELS];
};

enum mg_address_mode {
    MG_ADDRESS_MODE_WRAP,
    MG_ADDRESS_MODE_MIRROR,
    MG_ADDRESS_MODE_CLAMP,
    MG_ADDRESS_MODE_MIRROR_ONCE,
    MG_ADDRESS_MODE_BORDER = 6,
    MG_ADDRESS_MODE_MIRROR_ONCE_BORDER,
};

enum mg_filter {
    MG_FILTER_NONE,
    MG_FILTER_POINT,
    MG_FILTER_LINEAR,
};

/* Levels of detail have 8 bits of fraction. */
struct mg_sampler {
    enum mg_address_mode modes[3];
    enum mg_filter magnify, minify, depth, mip;
    int32_t least_lod, most_lod, lod_bias;
    bool is_unnormalized, truncates;
};

/* Each returns NULL, or what the descriptor asks for that is not implemented. */
const char *mg_image_read(enum mg_encoding_family encoding, const uint32_t words[8], struct mg_image *image);
const char *mg_sampler_read(enum mg_encoding_family encoding, const uint32_t words[4],
                            struct mg_sampler *sampler);

/* How many texels from the image's base it lies, or MG_IMAGE_NO_TEXEL if it is out of range. */
uint64_t mg_image_find_texel(const struct mg_image *image, uint32_t level, const uint32_t place[3]);
