/* Reads the descriptors, and lays an image out.
 *
 * A linear image lies as on the chip. A tiled one is opaque to programs and to ROCm, which reach it only
 * through image instructions. So its rows, slices and levels simply follow each other, which takes no more
 * room. */
#include "wave/image/resource.h"

#include "base/macros.h"
#include "isa/instruction.h"

enum {
    FIRST_IMAGE_TYPE = 8,
    SWIZZLE_LINEAR = 0,
};

/* Its first bit in the whole descriptor. It reads as 0 where it has no bits. */
struct field {
    uint8_t first, bits;
};

#define AT(word, bit) (32 * (word) + (bit))

static const struct layout {
    struct field format, width, height, depth, pitch, base_layer;
    struct field base_level, last_level, most_level, compression;
    struct field least_lod, most_lod;
    unsigned pitch_alignment; /* In bytes, where the descriptor has no pitch. */
} layouts[] = {
    [MG_ENCODING_GFX9] = {.format = {AT(1, 20), 10},
                          .width = {AT(2, 0), 14},
                          .height = {AT(2, 14), 14},
                          .depth = {AT(4, 0), 13},
                          .pitch = {AT(4, 13), 16},
                          .base_layer = {AT(5, 0), 13},
                          .base_level = {AT(3, 12), 4},
                          .last_level = {AT(3, 16), 4},
                          .most_level = {AT(5, 28), 4},
                          .compression = {AT(6, 21), 1},
                          .least_lod = {AT(1, 0), 12},
                          .most_lod = {AT(1, 12), 12},
                          .pitch_alignment = 1},
    [MG_ENCODING_GFX11] = {.format = {AT(1, 20), 8},
                           .width = {AT(1, 30), 14},
                           .height = {AT(2, 14), 14},
                           .depth = {AT(4, 0), 13},
                           .pitch = {AT(4, 0), 14},
                           .base_layer = {AT(4, 16), 13},
                           .base_level = {AT(3, 12), 4},
                           .last_level = {AT(3, 16), 4},
                           .most_level = {AT(1, 16), 4},
                           .compression = {AT(6, 21), 1},
                           .least_lod = {AT(1, 0), 12},
                           .most_lod = {AT(1, 12), 12},
                           .pitch_alignment = 256},
    /* Its compression does not change what a kernel sees. */
    [MG_ENCODING_GFX12] = {.format = {AT(1, 17), 8},
                           .width = {AT(1, 30), 16},
                           .height = {AT(2, 14), 16},
                           .depth = {AT(4, 0), 14},
                           .pitch = {AT(4, 0), 16},
                           .base_layer = {AT(4, 16), 14},
                           .base_level = {AT(1, 25), 5},
                           .last_level = {AT(3, 15), 5},
                           .most_level = {AT(1, 12), 5},
                           .least_lod = {AT(1, 0), 13},
                           .most_lod = {AT(1, 13), 13},
                           .pitch_alignment = 128},
};

static uint32_t read_field(const uint32_t *words, struct field field)
{
    const uint32_t *word = words + field.first / 32;
    uint64_t pair = word[0] | (field.first % 32 + field.bits > 32 ? (uint64_t)word[1] << 32 : 0);
    return (uint32_t)(pair >> field.first % 32) & ((1U << field.bits) - 1);
}

static struct mg_data_format read_format(enum mg_encoding_family encoding, unsigned format,
                                         unsigned selectors)
{
    /* RDNA's formats go on after those of buffers. */
    static const struct {
        uint8_t data, number;
    } of_images[] = {
        {1, MG_NUMBER_SRGB},   {3, MG_NUMBER_SRGB},   {10, MG_NUMBER_SRGB},  {0},
        {16, MG_NUMBER_UNORM}, {17, MG_NUMBER_UNORM}, {18, MG_NUMBER_UNORM}, {19, MG_NUMBER_UNORM}};
    enum {
        BUFFER_FORMATS = 64
    };
    if (encoding == MG_ENCODING_GFX9)
        return mg_format_of(format & 63, format >> 6, selectors);
    if (format - BUFFER_FORMATS < MG_COUNT(of_images))
        return mg_format_of(of_images[format - BUFFER_FORMATS].data,
                            of_images[format - BUFFER_FORMATS].number, selectors);
    format = mg_isa_split_buffer_format(format);
    return mg_format_of(format & 15, format >> 4, selectors);
}

static void lay_out(const struct layout *layout, const uint32_t *words, struct mg_image *image)
{
    bool has_depth = image->shape >= MG_IMAGE_3D, is_3d = image->shape == MG_IMAGE_3D;
    uint32_t width = read_field(words, layout->width) + 1;
    uint32_t height = mg_image_axes(image->shape) > 1 ? read_field(words, layout->height) + 1 : 1;
    uint32_t depth = has_depth ? read_field(words, layout->depth) + 1 : 1;
    uint32_t base_layer =
        has_depth && !is_3d ? (uint32_t)mg_min(read_field(words, layout->base_layer), depth) : 0;
    uint32_t base_level = read_field(words, layout->base_level),
             most_level = read_field(words, layout->most_level);

    uint32_t pitch = width;
    if (mg_bits(words[3], 24, 20) == SWIZZLE_LINEAR && !most_level) {
        /* RDNA's field for the depth has the pitch where there is no depth. */
        uint32_t given =
            has_depth && layout->pitch.first == layout->depth.first ? 0 : read_field(words, layout->pitch);
        pitch = given
                    ? given + 1
                    : (uint32_t)mg_round_up(width, mg_max(layout->pitch_alignment / image->format.bytes, 1));
    }
    uint64_t first_texel = 0;
    for (uint32_t n = 0; n <= mg_min(read_field(words, layout->last_level), most_level); n++) {
        uint32_t rows = (uint32_t)mg_max(height >> n, 1),
                 slices = is_3d ? (uint32_t)mg_max(depth >> n, 1) : depth;
        struct mg_image_level level = {{(uint32_t)mg_max(width >> n, 1), rows, slices - base_layer},
                                       (uint32_t)mg_max(pitch >> n, 1),
                                       first_texel};
        level.first_texel += (uint64_t)level.pitch * rows * base_layer;
        first_texel += (uint64_t)level.pitch * rows * slices;
        if (n >= base_level)
            image->levels[image->level_count++] = level;
    }
}

const char *mg_image_read(enum mg_encoding_family encoding, const uint32_t words[8], struct mg_image *image)
{
    const struct layout *layout = &layouts[encoding];
    unsigned type = words[3] >> 28;
    image->base = (words[0] | mg_bits(words[1], 7, 0) << 32) << 8;
    image->format =
        read_format(encoding, read_field(words, layout->format), (unsigned)mg_bits(words[3], 11, 0));
    image->shape = type % FIRST_IMAGE_TYPE;
    image->level_count = 0;
    if (type < FIRST_IMAGE_TYPE)
        return NULL;
    if (!mg_image_is_supported(image->shape))
        return "cube maps and multisampled images";
    if (!image->format.bytes ||
        (image->format.number > MG_NUMBER_SINT && image->format.number != MG_NUMBER_FLOAT &&
         image->format.number != MG_NUMBER_SRGB))
        return "images in formats for depth with stencil, for video or with compressed blocks";
    if (read_field(words, layout->compression))
        return "compressed images";
    lay_out(layout, words, image);
    return NULL;
}

const char *mg_sampler_read(enum mg_encoding_family encoding, const uint32_t words[4],
                            struct mg_sampler *sampler)
{
    *sampler = (struct mg_sampler){
        .magnify = MG_FILTER_POINT + mg_bits(words[2], 21, 20),
        .minify = MG_FILTER_POINT + mg_bits(words[2], 23, 22),
        .depth = mg_bits(words[2], 25, 24),
        .mip = mg_bits(words[2], 27, 26),
        .least_lod = (int32_t)read_field(words, layouts[encoding].least_lod),
        .most_lod = (int32_t)read_field(words, layouts[encoding].most_lod),
        .lod_bias = (int32_t)mg_sign_extend(mg_bits(words[2], 13, 0), 14),
        .is_unnormalized = mg_bits(words[0], 15, 15),
        .truncates = mg_bits(words[0], 27, 27),
    };
    for (unsigned axis = 0; axis < 3; axis++) {
        sampler->modes[axis] = words[0] >> (3 * axis) & 7;
        if (sampler->modes[axis] > MG_ADDRESS_MODE_MIRROR_ONCE &&
            sampler->modes[axis] < MG_ADDRESS_MODE_BORDER)
            return "samplers that clamp to half a border";
    }
    if (sampler->magnify > MG_FILTER_LINEAR || sampler->minify > MG_FILTER_LINEAR ||
        mg_bits(words[0], 30, 29) || mg_bits(words[0], 20, 20))
        return "samplers that are anisotropic, take a minimum or a maximum, or force sRGB";
    return words[3] >> 30 ? "borders of any colour but transparent black" : NULL;
}

uint64_t mg_image_find_texel(const struct mg_image *image, uint32_t level, const uint32_t place[3])
{
    if (level >= image->level_count)
        return MG_IMAGE_NO_TEXEL;
    const struct mg_image_level *at = &image->levels[level];
    if (place[0] >= at->size[0] || place[1] >= at->size[1] || place[2] >= at->size[2])
        return MG_IMAGE_NO_TEXEL;
    return at->first_texel + ((uint64_t)place[2] * at->size[1] + place[1]) * at->pitch + place[0];
}
