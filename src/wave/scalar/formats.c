/* The handlers of buffer loads and stores that convert between a data format and registers. */
#include "wave/buffer.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"
#include "wave/soft_float.h"

enum number_format {
    UNORM,
    SNORM,
    USCALED,
    SSCALED,
    UINT,
    SINT,
    FLOAT = 7
};
enum {
    SELECT_ZERO,
    SELECT_ONE,
    SELECT_X = 4,
    SELECT_XYZW = 07654
};

/* The bits of each component, lowest first, by data format. */
static const uint8_t component_bits[16][4] = {
    [1] = {8},
    [2] = {16},
    [3] = {8, 8},
    [4] = {32},
    [5] = {16, 16},
    [6] = {11, 11, 10},
    [7] = {10, 11, 11},
    [8] = {2, 10, 10, 10},
    [9] = {10, 10, 10, 2},
    [10] = {8, 8, 8, 8},
    [11] = {32, 32},
    [12] = {16, 16, 16, 16},
    [13] = {32, 32, 32},
    [14] = {32, 32, 32, 32},
};

struct format {
    const uint8_t *bits;
    enum number_format number;
    unsigned selectors, bytes;
};

static struct format format_of(struct mg_wave *wave, const struct mg_step *step)
{
    struct mg_buffer buffer = mg_buffer_read(wave, step);
    struct format format = {component_bits[buffer.data_format], buffer.number_format, buffer.selectors, 0};
    if (step->access.typed)
        format = (struct format){component_bits[step->access.format & 15], step->access.format >> 4,
                                 SELECT_XYZW, 0};
    format.bytes = (format.bits[0] + format.bits[1] + format.bits[2] + format.bits[3]) / 8U;
    return format;
}

static bool is_integer(enum number_format number)
{
    return number == UINT || number == SINT;
}

static bool is_signed(enum number_format number)
{
    return number == SNORM || number == SSCALED || number == SINT;
}

static double highest_of(enum number_format number, unsigned bits)
{
    return (double)((INT64_C(1) << (bits - is_signed(number))) - 1);
}

/* Floats of 10 and 11 bits are halves without the sign and the last bits. */
static uint32_t to_register(uint32_t field, unsigned bits, enum number_format number)
{
    int64_t whole = is_signed(number) ? mg_sign_extend(field, bits) : field;
    if (is_integer(number) || (number == FLOAT && bits == 32))
        return (uint32_t)whole;
    if (number == FLOAT)
        return mg_f32_bits(mg_soft_half_to_f32(bits == 16 ? field : field << (15 - bits)));
    if (number == USCALED || number == SSCALED)
        return mg_f32_bits((float)whole);
    double fraction = (double)whole / highest_of(number, bits);
    return mg_f32_bits(fraction < -1 ? -1 : (float)fraction);
}

static uint32_t to_field(uint32_t value, unsigned bits, enum number_format number)
{
    if (bits == 32 && (is_integer(number) || number == FLOAT))
        return value;
    if (number == FLOAT) {
        uint32_t half = mg_soft_f32_to_half(mg_f32_from_bits(value));
        return bits == 16 ? half : half >= 0x8000 && half <= 0xfc00 ? 0 : half >> (15 - bits);
    }
    double highest = highest_of(number, bits), lowest = number == SNORM     ? -highest
                                                        : is_signed(number) ? -highest - 1
                                                                            : 0;
    double real = number == UINT   ? (double)value
                  : number == SINT ? (double)(int32_t)value
                                   : mg_f32_from_bits(value);
    if (number == UNORM || number == SNORM)
        real = real * highest + 0x1.8p52 - 0x1.8p52; /* To the nearest whole number. */
    return (uint32_t)(int64_t)(real < lowest           ? lowest
                               : real > highest        ? highest
                               : __builtin_isnan(real) ? 0
                                                       : real);
}

static uint32_t selected(const struct format *format, const uint32_t components[4], unsigned n)
{
    unsigned selector = format->selectors >> (3 * n) & 7;
    if (selector >= SELECT_X)
        return components[selector - SELECT_X];
    return selector != SELECT_ONE ? 0 : is_integer(format->number) ? 1 : mg_f32_bits(1);
}

static bool load_lane(struct mg_wave *wave, const struct mg_step *step, const struct format *format,
                      unsigned lane)
{
    unsigned __int128 element = 0;
    uint32_t components[4] = {0};
    struct mg_place place = mg_memory_locate(wave, step, lane, format->bytes);
    if (place.bytes && place.bytes == format->bytes) {
        if (!mg_memory_read(wave, step, lane, place, &element))
            return false;
        for (unsigned n = 0; n < 4 && format->bits[n]; element >>= format->bits[n++])
            components[n] = to_register(mg_bits((uint64_t)element, format->bits[n] - 1U, 0), format->bits[n],
                                        format->number);
        if (!format->bits[3])
            components[3] = is_integer(format->number) ? 1 : mg_f32_bits(1);
    }
    uint32_t *registers = mg_step_register(wave, step->dst) + lane;
    for (unsigned n = 0; n < step->access.bytes; n++) {
        uint32_t value = selected(format, components, n);
        if (!step->access.halves) {
            registers[n * MG_MAX_LANES] = value;
            continue;
        }
        uint32_t half =
            is_integer(format->number) ? value & 0xffff : mg_soft_f32_to_half(mg_f32_from_bits(value));
        registers[n / 2 * MG_MAX_LANES] = n % 2 ? registers[n / 2 * MG_MAX_LANES] | half << 16 : half;
    }
    return true;
}

static uint32_t widened(uint32_t half, enum number_format number)
{
    return to_register(half & 0xffff, 16, is_integer(number) ? number : FLOAT);
}

static bool store_lane(struct mg_wave *wave, const struct mg_step *step, const struct format *format,
                       unsigned lane)
{
    const uint32_t *registers = mg_step_register(wave, step->dst) + lane;
    unsigned __int128 element = 0;
    for (unsigned n = 0, shift = 0; n < step->access.bytes && format->bits[n]; shift += format->bits[n++]) {
        uint32_t value = step->access.halves
                             ? widened(registers[n / 2 * MG_MAX_LANES] >> (n % 2 * 16), format->number)
                             : registers[n * MG_MAX_LANES];
        element |= (unsigned __int128)mg_bits(to_field(value, format->bits[n], format->number),
                                              format->bits[n] - 1U, 0)
                   << shift;
    }
    struct mg_place place = mg_memory_locate(wave, step, lane, format->bytes);
    return place.bytes != format->bytes || mg_memory_write(wave, step, lane, place, &element);
}

static const struct mg_step *each_lane(struct mg_wave *wave, const struct mg_step *step,
                                       bool (*move)(struct mg_wave *, const struct mg_step *,
                                                    const struct format *, unsigned))
{
    struct format format = format_of(wave, step);
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1)
        if (!move(wave, step, &format, (unsigned)__builtin_ctzll(lanes)))
            return NULL;
    wave->progressed = true;
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_load_format(struct mg_wave *wave, const struct mg_step *step)
{
    return each_lane(wave, step, load_lane);
}

const struct mg_step *mg_step_store_format(struct mg_wave *wave, const struct mg_step *step)
{
    return each_lane(wave, step, store_lane);
}
