/* Runs image instructions, a lane at a time. */
#include "wave/image/steps.h"

#include <string.h>

#include "base/log.h"
#include "wave/buffer.h"
#include "wave/image/sample.h"
#include "wave/memory.h"
#include "wave/soft_float.h"

/* What is the same for all lanes. */
struct access {
    struct mg_wave *wave;
    const struct mg_step *step;
    const struct mg_image_plan *plan;
    enum mg_image_shape shape;
    bool has_layer;
    struct mg_sampler sampler;
    struct mg_image image;
};

static const char *read_descriptors(struct access *access)
{
    const struct mg_image_plan *plan = access->plan;
    enum mg_encoding_family encoding = access->wave->features->encoding;
    const char *missing =
        mg_image_read(encoding, mg_step_register(access->wave, plan->resource), &access->image);
    access->shape = encoding == MG_ENCODING_GFX9 ? access->image.shape : plan->shape;
    access->has_layer = plan->has_layer && access->shape != MG_IMAGE_3D;
    if (missing || plan->action < MG_IMAGE_SAMPLE)
        return missing;

    struct mg_sampler *sampler = &access->sampler;
    missing = mg_sampler_read(encoding, mg_step_register(access->wave, plan->sampler), sampler);
    sampler->is_unnormalized |= plan->is_unnormalized;
    if (mg_format_is_integer(&access->image.format)) { /* Integers cannot be blended. */
        sampler->magnify = sampler->minify = sampler->depth = MG_FILTER_POINT;
        sampler->mip = mg_min(sampler->mip, MG_FILTER_POINT);
    }
    if (plan->has_implicit_lod && (sampler->magnify != sampler->minify ||
                                   (sampler->mip != MG_FILTER_NONE && access->image.level_count > 1)))
        return "levels of detail that come from neighbouring lanes";
    return missing;
}

/* Stops the wave if it returns false. */
static bool begin(struct access *access, struct mg_wave *wave, const struct mg_step *step)
{
    access->wave = wave;
    access->step = step;
    access->plan = step->data;
    const char *missing = read_descriptors(access);
    if (missing) {
        mg_log("%s are not implemented", missing);
        wave->stop = MG_STOP_ILLEGAL;
        wave->detail = access->plan->op;
        wave->stop_pc = wave->pc = step->pc;
    }
    return !missing;
}

/* The gradients come first, then the place, its layer and its level. */
static void find_taps(const struct access *access, unsigned lane, struct mg_taps *taps)
{
    const struct mg_image_plan *plan = access->plan;
    const uint32_t *next = plan->addresses;
    unsigned axes = mg_image_axes(access->shape);
    struct mg_sample_point point = {access->shape, .has_gradients = plan->has_gradients};
    for (unsigned n = 0; plan->has_gradients && n < 2 * axes; n++)
        point.gradients[n / axes][n % axes] = mg_f32_from_bits(mg_step_register(access->wave, *next++)[lane]);
    uint32_t place[3] = {0};
    for (unsigned axis = 0; axis < axes; axis++)
        place[axis] = mg_step_register(access->wave, *next++)[lane];
    if (access->has_layer)
        place[2] = mg_step_register(access->wave, *next++)[lane];
    uint32_t level = plan->has_level ? mg_step_register(access->wave, *next)[lane] : 0;

    if (plan->action < MG_IMAGE_SAMPLE) {
        taps->count = 1;
        taps->items[0] = (struct mg_tap){mg_image_find_texel(&access->image, level, place), 1};
        return;
    }
    memcpy(point.place, place, sizeof place);
    point.lod = mg_f32_from_bits(level);
    (plan->action == MG_IMAGE_GATHER ? mg_sample_gather_taps
                                     : mg_sample_choose_taps)(&access->image, &access->sampler, &point, taps);
}

static struct mg_place place_of(const struct mg_image *image, uint64_t texel)
{
    return (struct mg_place){image->base + texel * image->format.bytes, .bytes = image->format.bytes};
}

static bool read_texel(const struct access *access, unsigned lane, uint64_t texel, uint32_t values[4])
{
    mg_element element = 0;
    bool is_in_range = texel != MG_IMAGE_NO_TEXEL;
    if (is_in_range &&
        !mg_memory_read(access->wave, access->step, lane, place_of(&access->image, texel), &element))
        return false;
    mg_format_unpack(&access->image.format, is_in_range ? &element : NULL, values);
    return true;
}

static bool load_lane(const struct access *access, unsigned lane, const struct mg_taps *taps)
{
    const struct mg_image_plan *plan = access->plan;
    uint32_t texels[MG_COUNT(taps->items)][4] = {0}, results[4];
    for (unsigned n = 0; n < taps->count; n++)
        if (!read_texel(access, lane, taps->items[n].texel, texels[n]))
            return false;

    unsigned count = 0;
    for (; plan->action == MG_IMAGE_GATHER && count < 4; count++)
        results[count] = texels[count][__builtin_ctz(plan->dmask)];
    for (unsigned channel = 0; plan->action != MG_IMAGE_GATHER && channel < 4; channel++) {
        if (!(plan->dmask >> channel & 1))
            continue;
        double sum = 0;
        for (unsigned n = 0; n < taps->count; n++)
            sum += taps->items[n].weight * mg_f32_from_bits(texels[n][channel]);
        results[count++] = taps->count == 1 ? texels[0][channel] : mg_f32_bits((float)sum);
    }
    mg_format_write_registers(&access->image.format, results, count, plan->has_halves,
                              mg_step_register(access->wave, plan->data) + lane);
    return true;
}

static bool store_lane(const struct access *access, unsigned lane, const struct mg_taps *taps)
{
    const struct mg_image_plan *plan = access->plan;
    if (taps->items[0].texel == MG_IMAGE_NO_TEXEL)
        return true;
    uint32_t given[4], values[4];
    mg_format_read_registers(&access->image.format, mg_step_register(access->wave, plan->data) + lane,
                             (unsigned)__builtin_popcount(plan->dmask), plan->has_halves, given);
    for (unsigned channel = 0, n = 0; channel < 4; channel++)
        values[channel] = plan->dmask >> channel & 1 ? given[n++] : 0;
    mg_element element = mg_format_pack(&access->image.format, values);
    return mg_memory_write(access->wave, access->step, lane, place_of(&access->image, taps->items[0].texel),
                           &element);
}

const struct mg_step *mg_step_image(struct mg_wave *wave, const struct mg_step *step)
{
    struct access access;
    if (!begin(&access, wave, step))
        return NULL;
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes);
        struct mg_taps taps;
        find_taps(&access, lane, &taps);
        if (!(access.plan->action == MG_IMAGE_STORE ? store_lane : load_lane)(&access, lane, &taps))
            return NULL;
    }
    wave->progressed = true;
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_image_as_buffer(struct mg_wave *wave, const struct mg_step *step)
{
    enum {
        GFX9_BYTES = 1 << 15,
        RDNA_BYTES = 1 << 12 | MG_RANGE_INDEX << 28,
    };
    struct access access;
    if (!begin(&access, wave, step))
        return NULL;
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes), heaviest = 0;
        struct mg_taps taps;
        find_taps(&access, lane, &taps);
        for (unsigned n = 1; n < taps.count; n++)
            heaviest = taps.items[n].weight > taps.items[heaviest].weight ? n : heaviest;
        mg_step_register(wave, step->dst)[lane] = (uint32_t)mg_min(taps.items[heaviest].texel, UINT32_MAX);
    }
    uint32_t *words = mg_step_register(wave, step->sdst);
    mg_step_write64(wave, step->sdst,
                    access.image.base | (uint64_t)mg_max(access.image.format.bytes, 1) << 48);
    words[2] = UINT32_MAX;
    words[3] = wave->features->encoding == MG_ENCODING_GFX9 ? GFX9_BYTES : RDNA_BYTES;
    return mg_step_next(wave, step);
}
