/* The four scalar registers that describe a buffer. */
#pragma once

#include "base/macros.h"
#include "wave/step.h"

struct mg_buffer {
    uint64_t base;
    uint32_t stride;
    uint32_t records;      /* Bytes, unless the access has an index and the buffer a stride. */
    uint32_t index_stride; /* How many records are interleaved by dword; 0 for none. */
    uint32_t selectors;    /* Three bits for each component of a formatted load. */
    uint32_t data_format, number_format;
    bool adds_lane; /* The lane's number is added to the index, and nothing is range-checked. */
};

static inline struct mg_buffer mg_buffer_read(struct mg_wave *wave, uint32_t registers)
{
    const uint32_t *words = mg_step_register(wave, registers);
    return (struct mg_buffer){
        .base = words[0] | mg_bits(words[1], 15, 0) << 32,
        .stride = mg_bits(words[1], 29, 16),
        .records = words[2],
        .index_stride = words[1] >> 31 ? 8U << mg_bits(words[3], 22, 21) : 0,
        .selectors = mg_bits(words[3], 11, 0),
        .number_format = mg_bits(words[3], 14, 12),
        .data_format = mg_bits(words[3], 18, 15),
        .adds_lane = mg_bits(words[3], 23, 23),
    };
}

/* A resource with no data format is unbound: all of it is out of range. */
static inline bool mg_buffer_is_bound(const struct mg_buffer *buffer, const struct mg_step *step)
{
    return buffer->data_format || buffer->adds_lane || step->access.typed;
}
