/* Converts between a format's fields and the values in registers. */
#include "wave/format.h"

#include "base/macros.h"
#include "wave/soft_float.h"
#include "wave/wave.h"

enum {
    SELECT_ONE = 1,
    SELECT_X = 4,
    ALPHA = 3,
    SRGB_HIGHEST = 255,
};

/* The bits of each component, lowest first, by data format. */
static const uint8_t component_bits[][4] = {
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
    [16] = {5, 6, 5},
    [17] = {5, 5, 5, 1},
    [18] = {1, 5, 5, 5},
    [19] = {4, 4, 4, 4},
};

struct mg_data_format mg_format_of(unsigned data_format, unsigned number_format, unsigned selectors)
{
    const uint8_t *bits = component_bits[data_format < MG_COUNT(component_bits) ? data_format : 0];
    return (struct mg_data_format){bits, number_format, selectors,
                                   (bits[0] + bits[1] + bits[2] + bits[3]) / 8U};
}

static bool is_integer(enum mg_number_format number)
{
    return number == MG_NUMBER_UINT || number == MG_NUMBER_SINT;
}

static bool is_signed(enum mg_number_format number)
{
    return number == MG_NUMBER_SNORM || number == MG_NUMBER_SSCALED || number == MG_NUMBER_SINT;
}

static double highest_of(enum mg_number_format number, unsigned bits)
{
    return (double)((INT64_C(1) << (bits - is_signed(number))) - 1);
}

/* Floats of 10 and 11 bits are halves without the sign and the last bits. */
static uint32_t to_register(uint32_t field, unsigned bits, enum mg_number_format number)
{
    int64_t whole = is_signed(number) ? mg_sign_extend(field, bits) : field;
    if (is_integer(number) || (number == MG_NUMBER_FLOAT && bits == 32))
        return (uint32_t)whole;
    if (number == MG_NUMBER_FLOAT)
        return mg_f32_bits(mg_soft_half_to_f32(bits == 16 ? field : field << (15 - bits)));
    if (number == MG_NUMBER_USCALED || number == MG_NUMBER_SSCALED)
        return mg_f32_bits((float)whole);
    double fraction = (double)whole / highest_of(number, bits);
    return mg_f32_bits(fraction < -1 ? -1 : (float)fraction);
}

static uint32_t to_field(uint32_t value, unsigned bits, enum mg_number_format number)
{
    if (bits == 32 && (is_integer(number) || number == MG_NUMBER_FLOAT))
        return value;
    if (number == MG_NUMBER_FLOAT) {
        uint32_t half = mg_soft_f32_to_half(mg_f32_from_bits(value));
        return bits == 16 ? half : half >= 0x8000 && half <= 0xfc00 ? 0 : half >> (15 - bits);
    }
    double highest = highest_of(number, bits), lowest = number == MG_NUMBER_SNORM ? -highest
                                                        : is_signed(number)       ? -highest - 1
                                                                                  : 0;
    double real = number == MG_NUMBER_UINT   ? (double)value
                  : number == MG_NUMBER_SINT ? (double)(int32_t)value
                                             : mg_f32_from_bits(value);
    if (number == MG_NUMBER_UNORM || number == MG_NUMBER_SNORM)
        real = real * highest + 0x1.8p52 - 0x1.8p52; /* To the nearest whole number. */
    return (uint32_t)(int64_t)(real < lowest           ? lowest
                               : real > highest        ? highest
                               : __builtin_isnan(real) ? 0
                                                       : real);
}

/* The power of 2.4 is a square times its fifth root, which Newton's method finds without libm. */
static double from_srgb(double field)
{
    double encoded = field / SRGB_HIGHEST, base = (encoded + 0.055) / 1.055, square = base * base, root = 1;
    if (encoded <= 0.04045)
        return encoded / 12.92;
    for (unsigned step = 0; step < 10; step++)
        root = (4 * root + square / (root * root * root * root)) / 5;
    return square * root;
}

static uint32_t to_srgb(float value)
{
    uint32_t field = 0;
    for (uint32_t bit = (SRGB_HIGHEST + 1) / 2; bit; bit /= 2)
        field |= value >= from_srgb((field | bit) - 0.5) ? bit : 0;
    return field;
}

static enum mg_number_format number_of(const struct mg_data_format *format, unsigned component)
{
    return format->number == MG_NUMBER_SRGB && component == ALPHA ? MG_NUMBER_UNORM : format->number;
}

static unsigned selector_of(const struct mg_data_format *format, unsigned n)
{
    return format->selectors >> (3 * n) & 7;
}

void mg_format_unpack(const struct mg_data_format *format, const mg_element *element, uint32_t values[4])
{
    uint32_t components[4] = {0}, one = is_integer(format->number) ? 1 : mg_f32_bits(1);
    if (element) {
        components[ALPHA] = one;
        for (unsigned n = 0, shift = 0; n < 4 && format->bits[n]; shift += format->bits[n++]) {
            uint32_t field = (uint32_t)mg_bits((uint64_t)(*element >> shift), format->bits[n] - 1U, 0);
            components[n] = number_of(format, n) == MG_NUMBER_SRGB
                                ? mg_f32_bits((float)from_srgb(field))
                                : to_register(field, format->bits[n], number_of(format, n));
        }
    }
    for (unsigned n = 0; n < 4; n++) {
        unsigned selector = selector_of(format, n);
        values[n] = selector >= SELECT_X ? components[selector - SELECT_X] : selector == SELECT_ONE ? one : 0;
    }
}

/* A store undoes the selectors, so that a load gives back what was stored. */
static unsigned register_of(const struct mg_data_format *format, unsigned component)
{
    for (unsigned n = 0; n < 4; n++)
        if (selector_of(format, n) == SELECT_X + component)
            return n;
    return component;
}

mg_element mg_format_pack(const struct mg_data_format *format, const uint32_t values[4])
{
    mg_element element = 0;
    for (unsigned n = 0, shift = 0; n < 4 && format->bits[n]; shift += format->bits[n++]) {
        uint32_t value = values[register_of(format, n)];
        uint32_t field = number_of(format, n) == MG_NUMBER_SRGB
                             ? to_srgb(mg_f32_from_bits(value))
                             : to_field(value, format->bits[n], number_of(format, n));
        element |= (mg_element)mg_bits(field, format->bits[n] - 1U, 0) << shift;
    }
    return element;
}

void mg_format_write_registers(const struct mg_data_format *format, const uint32_t *values, unsigned count,
                               bool halves, uint32_t *registers)
{
    for (unsigned n = 0; n < count; n++) {
        if (!halves) {
            registers[n * MG_MAX_LANES] = values[n];
            continue;
        }
        uint32_t half = is_integer(format->number) ? values[n] & 0xffff
                                                   : mg_soft_f32_to_half(mg_f32_from_bits(values[n]));
        registers[n / 2 * MG_MAX_LANES] = n % 2 ? registers[n / 2 * MG_MAX_LANES] | half << 16 : half;
    }
}

void mg_format_read_registers(const struct mg_data_format *format, const uint32_t *registers, unsigned count,
                              bool halves, uint32_t *values)
{
    enum mg_number_format number = is_integer(format->number) ? format->number : MG_NUMBER_FLOAT;
    for (unsigned n = 0; n < count; n++)
        values[n] = halves ? to_register(registers[n / 2 * MG_MAX_LANES] >> (n % 2 * 16) & 0xffff, 16, number)
                           : registers[n * MG_MAX_LANES];
}
