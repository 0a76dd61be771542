/* Address modes, filters and levels of detail. Like the chip, it works with 8 bits of fraction. */
#include "wave/image/sample.h"

#include "base/macros.h"

enum {
    FRACTION_BITS = 8,
    ONE = 1 << FRACTION_BITS,
};

/* NaN gives 0. */
static int64_t floor_of(double value)
{
    const double limit = 0x1p52;
    double bounded = value > limit ? limit : value < -limit ? -limit : __builtin_isnan(value) ? 0 : value;
    int64_t whole = (int64_t)bounded;
    return whole - ((double)whole > bounded);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* In fixed point, a bit at a time. */
static int64_t log2_of(double value)
{
    if (!(value > 0) || __builtin_isinf(value))
        return value > 0 ? INT32_MAX : INT32_MIN;
    int64_t result = 0;
    for (; value >= 2; result += ONE)
        value /= 2;
    for (; value < 1; result -= ONE)
        value *= 2;
    for (int64_t bit = ONE / 2; bit; bit /= 2) {
        value *= value;
        result += value >= 2 ? bit : 0;
        value /= value >= 2 ? 2 : 1;
    }
    return result;
}

/* A texel of the border lies out of range. */
static uint32_t apply_mode(enum mg_address_mode mode, int64_t texel, int64_t size)
{
    if (mode == MG_ADDRESS_MODE_WRAP || mode == MG_ADDRESS_MODE_MIRROR) {
        int64_t period = mode == MG_ADDRESS_MODE_WRAP ? size : 2 * size;
        texel = (texel % period + period) % period;
        return (uint32_t)(texel < size ? texel : period - 1 - texel);
    }
    if (texel < 0 && (mode == MG_ADDRESS_MODE_MIRROR_ONCE || mode == MG_ADDRESS_MODE_MIRROR_ONCE_BORDER))
        texel = -1 - texel;
    return (uint32_t)(mode >= MG_ADDRESS_MODE_BORDER ? clamp(texel, -1, size) : clamp(texel, 0, size - 1));
}

/* Two neighbours along one axis. */
struct span {
    uint32_t texels[2];
    unsigned fraction; /* The second's share. */
};

/* Rounding matters to a point filter too: ROCm's device library gives it floor(x * width) * (1 / width). */
static struct span find_span(const struct mg_sampler *sampler, unsigned axis, float place, uint32_t size,
                             bool is_linear)
{
    double scaled = (double)place * (sampler->is_unnormalized ? 1 : size) * ONE;
    int64_t fixed =
        floor_of(sampler->truncates && !is_linear ? scaled : scaled + 0.5) - (is_linear ? ONE / 2 : 0);
    int64_t first = fixed >> FRACTION_BITS;
    return (struct span){
        {apply_mode(sampler->modes[axis], first, size), apply_mode(sampler->modes[axis], first + 1, size)},
        is_linear ? (unsigned)(fixed & (ONE - 1)) : 0};
}

static void find_spans(const struct mg_image_level *level, const struct mg_sampler *sampler,
                       const struct mg_sample_point *point, enum mg_filter filter, struct span spans[3])
{
    for (unsigned axis = 0; axis < 3; axis++) {
        enum mg_filter own = axis == 2 && sampler->depth != MG_FILTER_NONE ? sampler->depth : filter;
        spans[axis] =
            axis < mg_image_axes(point->shape)
                ? find_span(sampler, axis, point->place[axis], level->size[axis], own == MG_FILTER_LINEAR)
                : (struct span){0};
    }
    if (point->shape >= MG_IMAGE_1D_ARRAY) {
        int64_t layer = floor_of(point->place[2] + 0.5);
        layer -= layer & ((double)layer == point->place[2] + 0.5); /* A tie goes to the even one. */
        spans[2].texels[0] = (uint32_t)clamp(layer, 0, (int64_t)level->size[2] - 1);
    }
}

/* Bit n of `corner` chooses the neighbour along axis n. */
static struct mg_tap tap_at(const struct mg_image *image, uint32_t level, const struct span spans[3],
                            unsigned corner)
{
    uint32_t place[3];
    double weight = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        bool is_second = corner >> axis & 1;
        place[axis] = spans[axis].texels[is_second];
        weight *= (double)(is_second ? spans[axis].fraction : ONE - spans[axis].fraction) / ONE;
    }
    return (struct mg_tap){mg_image_find_texel(image, level, place), weight};
}

static int64_t find_lod(const struct mg_image *image, const struct mg_sampler *sampler,
                        const struct mg_sample_point *point)
{
    if (!point->has_gradients)
        return floor_of((double)point->lod * ONE + 0.5);
    double longest = 0;
    for (unsigned direction = 0; direction < 2; direction++) {
        double square = 0;
        for (unsigned axis = 0; axis < mg_image_axes(point->shape); axis++) {
            double texels = (double)point->gradients[direction][axis] *
                            (sampler->is_unnormalized ? 1 : image->levels[0].size[axis]);
            square += texels * texels;
        }
        longest = square > longest ? square : longest;
    }
    return log2_of(longest) / 2;
}

static void take_border(struct mg_taps *taps, unsigned count)
{
    for (taps->count = 0; taps->count < count; taps->count++)
        taps->items[taps->count] = (struct mg_tap){MG_IMAGE_NO_TEXEL, 1};
}

void mg_sample_choose_taps(const struct mg_image *image, const struct mg_sampler *sampler,
                           const struct mg_sample_point *point, struct mg_taps *taps)
{
    if (!image->level_count) {
        take_border(taps, 1);
        return;
    }
    int64_t lod =
        clamp(find_lod(image, sampler, point) + sampler->lod_bias, sampler->least_lod, sampler->most_lod);
    enum mg_filter filter = lod > 0 ? sampler->minify : sampler->magnify;
    lod = sampler->mip == MG_FILTER_NONE ? 0 : clamp(lod, 0, (int64_t)(image->level_count - 1) * ONE);
    if (sampler->mip == MG_FILTER_POINT)
        lod = (lod + ONE / 2) / ONE * ONE;

    taps->count = 0;
    for (unsigned next = 0; next <= (lod % ONE != 0); next++) {
        uint32_t level = (uint32_t)(lod / ONE) + next;
        struct span spans[3];
        find_spans(&image->levels[level], sampler, point, filter, spans);
        unsigned idle_axes =
            (spans[0].fraction ? 0 : 1) | (spans[1].fraction ? 0 : 2) | (spans[2].fraction ? 0 : 4);
        for (unsigned corner = 0; corner < 8; corner++) {
            if (corner & idle_axes)
                continue;
            struct mg_tap *tap = &taps->items[taps->count++];
            *tap = tap_at(image, level, spans, corner);
            tap->weight *= (double)(next ? lod % ONE : ONE - lod % ONE) / ONE;
        }
    }
}

void mg_sample_gather_taps(const struct mg_image *image, const struct mg_sampler *sampler,
                           const struct mg_sample_point *point, struct mg_taps *taps)
{
    static const uint8_t corners[4] = {2, 3, 1, 0};
    take_border(taps, MG_COUNT(corners));
    if (!image->level_count)
        return;
    struct span spans[3];
    find_spans(&image->levels[0], sampler, point, MG_FILTER_LINEAR, spans);
    for (size_t n = 0; n < MG_COUNT(corners); n++)
        taps->items[n] = tap_at(image, 0, spans, corners[n]);
}
