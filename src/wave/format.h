/* The formats of buffers' elements and of images' texels. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mg_number_format {
    MG_NUMBER_UNORM,
    MG_NUMBER_SNORM,
    MG_NUMBER_USCALED,
    MG_NUMBER_SSCALED,
    MG_NUMBER_UINT,
    MG_NUMBER_SINT,
    MG_NUMBER_FLOAT = 7,
    MG_NUMBER_SRGB = 9, /* Only of images. */
};

/* Three bits for each register, which say that it has 0, 1, or the component 4 + n. */
#define MG_SELECT_XYZW 07654

struct mg_data_format {
    const uint8_t *bits; /* Of each component, lowest first. */
    enum mg_number_format number;
    unsigned selectors;
    unsigned bytes; /* 0 for a format that is not known. */
};

typedef unsigned __int128 mg_element;

/* Takes GFX9's numbers. */
struct mg_data_format mg_format_of(unsigned data_format, unsigned number_format, unsigned selectors);

static inline bool mg_format_is_integer(const struct mg_data_format *format)
{
    return format->number == MG_NUMBER_UINT || format->number == MG_NUMBER_SINT;
}

/* The values of the four registers. `element` is NULL for one that is out of range. */
void mg_format_unpack(const struct mg_data_format *format, const mg_element *element, uint32_t values[4]);
mg_element mg_format_pack(const struct mg_data_format *format, const uint32_t values[4]);

/* One lane's first `count` values, in consecutive registers. With `halves`, a register has two. */
void mg_format_write_registers(const struct mg_data_format *format, const uint32_t *values, unsigned count,
                               bool halves, uint32_t *registers);
void mg_format_read_registers(const struct mg_data_format *format, const uint32_t *registers, unsigned count,
                              bool halves, uint32_t *values);
