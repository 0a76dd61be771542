/* The four scalar registers that describe a buffer. */
#pragma once

#include "base/macros.h"
#include "wave/step.h"

/* The first four are RDNA's OOB_SELECT. On CDNA the access and the other fields decide. */
enum mg_buffer_range {
    MG_RANGE_INDEX_AND_OFFSET,
    MG_RANGE_INDEX,
    MG_RANGE_ANY, /* Unless there are no records. */
    MG_RANGE_BYTES,
    MG_RANGE_UNCHECKED,
    MG_RANGE_SIZE, /* gfx1250 counts the index in bytes too. */
    MG_RANGE_SIZE_AND_OFFSET,
};

struct mg_buffer {
    uint64_t base, size;
    uint32_t stride;
    uint32_t records;      /* Bytes under MG_RANGE_BYTES. */
    uint32_t index_stride; /* How many records are interleaved; 0 for none. */
    uint32_t selectors;    /* Three bits for each component of a formatted load. */
    uint32_t data_format, number_format;
    uint32_t element_bytes; /* Of one record that stay together where records are interleaved. */
    enum mg_buffer_range range;
    bool adds_lane; /* The lane's number is added to the index. */
};

/* STRIDE_SCALE: 1, 4, 8 or 32 */
static inline uint32_t mg_buffer_scale_stride(uint32_t stride, unsigned scale)
{
    return stride << (0x5320 >> 4 * scale & 15);
}

static inline struct mg_buffer mg_buffer_read_wide(const uint32_t words[4], bool is_indexed)
{
    uint64_t size = words[1] >> 25 | (uint64_t)words[2] << 7 | mg_bits(words[3], 5, 0) << 39;
    bool is_swizzled = mg_bits(words[3], 28, 28), checks_offset = mg_bits(words[3], 29, 29);
    return (struct mg_buffer){
        .base = words[0] | mg_bits(words[1], 24, 0) << 32,
        .size = size,
        .stride = mg_buffer_scale_stride(mg_bits(words[3], 25, 12), mg_bits(words[3], 27, 26)),
        .records = (uint32_t)mg_min(size, UINT32_MAX),
        .index_stride = is_swizzled ? 32 : 0,
        .data_format = 1, /* It is always bound. */
        .element_bytes = 16,
        .range = is_swizzled     ? MG_RANGE_UNCHECKED
                 : checks_offset ? MG_RANGE_SIZE_AND_OFFSET
                 : is_indexed    ? MG_RANGE_SIZE
                                 : MG_RANGE_BYTES,
    };
}

/* The resource that a step names. */
static inline struct mg_buffer mg_buffer_read(struct mg_wave *wave, const struct mg_step *step)
{
    const uint32_t *words = mg_step_register(wave, step->src[1]);
    if (wave->features->has_wide_buffers)
        return mg_buffer_read_wide(words, step->access.has_index);
    bool is_gfx9 = wave->features->encoding == MG_ENCODING_GFX9;
    unsigned swizzle = words[1] >> (is_gfx9 ? 31 : 30);
    struct mg_buffer buffer = {
        .base = words[0] | mg_bits(words[1], 15, 0) << 32,
        .stride = mg_bits(words[1], 29, 16),
        .records = words[2],
        .index_stride = swizzle ? 8U << mg_bits(words[3], 22, 21) : 0,
        .selectors = mg_bits(words[3], 11, 0),
        .number_format = mg_bits(words[3], 14, 12),
        .data_format = mg_bits(words[3], 18, 15),
        .element_bytes = swizzle == 3 ? 16 : 4,
        .adds_lane = mg_bits(words[3], 23, 23),
    };
    if (is_gfx9) {
        bool is_indexed = step->access.has_index && buffer.stride;
        buffer.range = buffer.adds_lane ? MG_RANGE_UNCHECKED : is_indexed ? MG_RANGE_INDEX : MG_RANGE_BYTES;
        return buffer;
    }
    unsigned format = mg_isa_split_buffer_format(mg_bits(words[3], 17, 12));
    buffer.number_format = format >> 4;
    buffer.data_format = format & 15;
    buffer.range = mg_bits(words[3], 29, 28);
    if (wave->features->encoding == MG_ENCODING_GFX12)
        buffer.stride = mg_buffer_scale_stride(buffer.stride, mg_bits(words[3], 19, 18));
    if (buffer.range == MG_RANGE_BYTES && swizzle && buffer.stride)
        buffer.range = MG_RANGE_INDEX_AND_OFFSET;
    return buffer;
}

/* A resource with no data format is unbound: all of it is out of range. */
static inline bool mg_buffer_is_bound(const struct mg_buffer *buffer, const struct mg_step *step)
{
    return buffer->data_format || buffer->adds_lane || step->access.typed;
}

/* Whether a step addresses it as plain bytes, of which it has `records`. */
static inline bool mg_buffer_is_plain(const struct mg_buffer *buffer, const struct mg_step *step)
{
    return mg_buffer_is_bound(buffer, step) && !step->access.has_index && buffer->range == MG_RANGE_BYTES &&
           !buffer->adds_lane && !buffer->index_stride;
}
