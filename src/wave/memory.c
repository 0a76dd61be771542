/* Memory accesses one lane at a time: the exact path behind the vector ones. */
#include "wave/memory.h"

#include <string.h>

#include "wave/buffer.h"
#include "wave/weak_memory.h"

void mg_memory_fault(struct mg_wave *wave, uint64_t pc, unsigned lane, uint64_t address, unsigned rights)
{
    wave->stop = MG_STOP_FAULT;
    wave->stop_pc = wave->pc = pc;
    wave->fault =
        (struct mg_wave_fault){address, rights, lane, .mapped = mg_tlb_find(wave->tlb, address) != NULL};
}

/* Of an access with `bytes_left` before the limit: whole dwords count, or all of a smaller one. */
static uint32_t bytes_in_range(int64_t bytes_left, unsigned bytes)
{
    return bytes_left >= bytes ? bytes : bytes_left > 0 ? (uint32_t)bytes_left & ~3U : 0;
}

static struct mg_place in_lds(const struct mg_wave *wave, uint32_t offset, unsigned bytes)
{
    return (struct mg_place){offset, .bytes = bytes_in_range((int64_t)wave->lds_size - offset, bytes),
                             .in_lds = true};
}

/* `count` records are interleaved by dword. */
static struct mg_place interleaved(uint64_t base, uint32_t offset, unsigned record, unsigned count,
                                   unsigned bytes)
{
    return (struct mg_place){base + (uint64_t)(offset & ~3U) * count + record * 4 + offset % 4, count * 4,
                             .bytes = bytes};
}

static struct mg_place in_scratch(const struct mg_wave *wave, uint32_t offset, unsigned lane, unsigned bytes)
{
    struct mg_place place = interleaved(mg_wave_scratch(wave), offset, lane, wave->lanes, bytes);
    place.in_own_scratch = mg_wave_scratch(wave) == wave->scratch;
    return place;
}

static uint32_t bytes_in_buffer(const struct mg_buffer *buffer, uint32_t index, uint32_t offset,
                                uint32_t scalar_offset, unsigned bytes)
{
    switch (buffer->range) {
    case MG_RANGE_INDEX_AND_OFFSET:
        return index < buffer->records ? bytes_in_range((int64_t)buffer->stride - offset, bytes) : 0;
    case MG_RANGE_INDEX:
        return index < buffer->records ? bytes : 0;
    case MG_RANGE_ANY:
        return buffer->records ? bytes : 0;
    case MG_RANGE_BYTES:
        return bytes_in_range((int64_t)buffer->records - offset - scalar_offset, bytes);
    case MG_RANGE_SIZE_AND_OFFSET:
        bytes = bytes_in_range((int64_t)buffer->stride - offset - scalar_offset, bytes);
        /* fall through */
    case MG_RANGE_SIZE:
        return bytes_in_range(
            (int64_t)buffer->size - (int64_t)index * buffer->stride - offset - scalar_offset, bytes);
    default:
        return bytes;
    }
}

static struct mg_place in_buffer(struct mg_wave *wave, const struct mg_step *step, unsigned lane,
                                 unsigned bytes)
{
    struct mg_buffer buffer = mg_buffer_read(wave, step);
    const uint32_t *vector = mg_step_register(wave, step->src[0]) + lane;
    uint32_t index = (step->access.has_index ? vector[0] : 0) + (buffer.adds_lane ? lane : 0);
    uint32_t offset = step->access.has_offset ? vector[step->access.has_index ? MG_MAX_LANES : 0] : 0;
    uint32_t scalar_offset = *mg_step_register(wave, step->src[2]);
    offset += (uint32_t)step->offset;
    if (buffer.index_stride && wave->features->has_wide_buffers) { /* It is swizzled too. */
        offset += scalar_offset;
        scalar_offset = 0;
    }

    bytes =
        mg_buffer_is_bound(&buffer, step) ? bytes_in_buffer(&buffer, index, offset, scalar_offset, bytes) : 0;
    if (buffer.adds_lane && wave->features->encoding == MG_ENCODING_GFX9)
        buffer.stride |= buffer.data_format << 14;

    uint64_t base = buffer.base + scalar_offset;
    if (!buffer.index_stride)
        return (struct mg_place){base + (uint64_t)index * buffer.stride + offset, .bytes = bytes};
    uint32_t record = index % buffer.index_stride;
    base += (uint64_t)(index - record) * buffer.stride;
    if (buffer.element_bytes == 4) {
        struct mg_place place = interleaved(base, offset, record, buffer.index_stride, bytes);
        place.in_own_scratch = buffer.base == wave->scratch; /* As gfx90a's kernels set it up. */
        return place;
    }
    /* An access may not leave its element. */
    uint64_t element = (uint64_t)(offset / buffer.element_bytes) * buffer.index_stride + record;
    return (struct mg_place){base + element * buffer.element_bytes + offset % buffer.element_bytes,
                             .bytes = bytes};
}

static struct mg_place for_scalar(struct mg_wave *wave, const struct mg_step *step, unsigned bytes)
{
    uint64_t base = mg_step_read64(wave, step->src[1]), offset = *mg_step_register(wave, step->src[2]);
    if (step->access.form == MG_ADDRESS_SCALAR_SCRATCH)
        offset *= 64;
    uint64_t aligned = mg_memory_scalar_alignment(bytes);
    offset = mg_memory_scalar_address(0, offset, step->offset, bytes);
    if (step->access.form == MG_ADDRESS_SCALAR_BUFFER) {
        struct mg_buffer buffer = mg_buffer_read(wave, step);
        int64_t size = (int64_t)mg_round_up(mg_max(buffer.stride, 1) * buffer.records, -aligned);
        base = buffer.base;
        bytes = (int64_t)offset < 0 ? 0 : bytes_in_range(size - (int64_t)offset, bytes);
    }
    return (struct mg_place){(base & aligned) + offset, .bytes = bytes};
}

struct mg_place mg_memory_locate(struct mg_wave *wave, const struct mg_step *step, unsigned lane,
                                 unsigned bytes)
{
    uint32_t low = step->access.form < MG_ADDRESS_SCALAR ? mg_step_register(wave, step->src[0])[lane] : 0;
    uint32_t offset = (uint32_t)step->offset;
    uint64_t address;
    switch (step->access.form) {
    case MG_ADDRESS_FLAT:
        address = mg_memory_vector_pair(wave, step->src[0], lane);
        if (address >> 32 == wave->shared_aperture)
            return in_lds(wave, low + offset, bytes);
        if (address >> 32 == wave->private_aperture)
            return in_scratch(wave, low + offset, lane, bytes);
        break;
    case MG_ADDRESS_GLOBAL:
        address = mg_memory_vector_pair(wave, step->src[0], lane);
        break;
    case MG_ADDRESS_BASED:
        address = step->access.index_is_signed ? (uint64_t)(int32_t)low : low;
        address = mg_step_read64(wave, step->src[1]) + (address << step->access.index_shift);
        break;
    case MG_ADDRESS_SCRATCH:
        offset += *mg_step_register(wave, step->src[1]) + (step->access.has_offset ? low : 0);
        return in_scratch(wave, offset, lane, bytes);
    case MG_ADDRESS_LDS:
        return in_lds(wave, low + offset, bytes);
    case MG_ADDRESS_BUFFER:
        return in_buffer(wave, step, lane, bytes);
    default:
        return for_scalar(wave, step, bytes);
    }
    return (struct mg_place){address + (uint64_t)step->offset, .bytes = bytes};
}

/* One host access for each size that the GPU makes whole, since memcpy may split or repeat its own. */
static inline void move(void *to, const void *from, uint64_t bytes)
{
    switch (bytes) {
    case 2:
        memcpy(to, from, 2);
        break;
    case 4:
        memcpy(to, from, 4);
        break;
    case 8:
        memcpy(to, from, 8);
        break;
    case 16:
        memcpy(to, from, 16);
        break;
    default:
        memcpy(to, from, bytes);
    }
}

static bool is_scratch(const struct mg_wave *wave, const struct mg_step *step, uint64_t address)
{
    return step->access.form == MG_ADDRESS_SCRATCH || address - wave->scratch < wave->scratch_size;
}

static inline bool transfer(struct mg_wave *wave, const struct mg_step *step, unsigned lane,
                            struct mg_place place, uint8_t *data, unsigned rights)
{
    for (uint64_t done = 0, piece; done < place.bytes; done += piece) {
        uint8_t *host = place.in_lds ? wave->lds + place.address
                                     : mg_tlb_translate(wave->tlb, place.address, rights, &piece);
        bool overruns =
            place.in_own_scratch && rights == MG_WRITE && mg_memory_overruns_scratch(wave, place.address + 1);
        if (!host || overruns) {
            mg_memory_fault(wave, step->pc, lane, place.address, rights);
            wave->fault.overruns_scratch = overruns;
            return false;
        }
        piece = place.in_lds ? place.bytes : mg_min(piece, place.bytes - done);
        if (place.dword_stride)
            piece = mg_min(piece, 4 - place.address % 4);
        if (MG_UNLIKELY(wave->weak_unit) && !place.in_lds && !is_scratch(wave, step, place.address))
            mg_weak_transfer(wave, place.address, data + done, (unsigned)piece, rights);
        else if (rights == MG_WRITE)
            move(host, data + done, piece);
        else
            move(data + done, host, piece);
        place.address += piece;
        if (place.dword_stride && place.address % 4 == 0)
            place.address += place.dword_stride - 4;
    }
    return true;
}

bool mg_memory_read(struct mg_wave *wave, const struct mg_step *step, unsigned lane, struct mg_place place,
                    void *to)
{
    return transfer(wave, step, lane, place, to, MG_READ);
}

bool mg_memory_write(struct mg_wave *wave, const struct mg_step *step, unsigned lane, struct mg_place place,
                     const void *from)
{
    if (!place.in_lds)
        mg_memory_note_store(wave->executor);
    return transfer(wave, step, lane, place, (uint8_t *)from, MG_WRITE);
}

/* Scratch is private, so it tells nothing about progress. */
static void observe(struct mg_wave *wave, const struct mg_step *step, struct mg_place place,
                    const uint32_t value[4])
{
    if (!place.dword_stride)
        mg_memory_observe(wave, step, place.address, value[0] + value[1] + value[2] + value[3], place.in_lds);
}

/* Downward, so that a flag at the end of a line is read before the data that it guards. That also
 * leaves the lowest bad lane as the fault. */
bool mg_memory_load_lanes(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes)
{
    uint32_t *registers = mg_step_register(wave, step->dst);
    bool loaded = true;
    while (lanes) {
        unsigned lane = 63 - (unsigned)__builtin_clzll(lanes);
        lanes &= ~(UINT64_C(1) << lane);
        uint32_t value[4] = {0};
        struct mg_place place = mg_memory_locate(wave, step, lane, step->access.bytes);
        if (!mg_memory_read(wave, step, lane, place, value)) {
            loaded = false;
            continue;
        }
        if (step->access.is_signed)
            value[0] = (uint32_t)mg_sign_extend(value[0], step->access.bytes * 8U);
        for (unsigned dword = 0; dword < mg_memory_dwords(step); dword++)
            registers[dword * MG_MAX_LANES + lane] = value[dword];
        if (!lanes && loaded)
            observe(wave, step, place, value);
    }
    return loaded;
}

bool mg_memory_store_lanes(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes)
{
    const uint32_t *registers = mg_step_register(wave, step->dst);
    while (lanes) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes);
        lanes &= lanes - 1;
        uint32_t value[4] = {0};
        for (unsigned dword = 0; dword < mg_memory_dwords(step); dword++)
            value[dword] = registers[dword * MG_MAX_LANES + lane];
        struct mg_place place = mg_memory_locate(wave, step, lane, step->access.bytes);
        if (!mg_memory_write(wave, step, lane, place, value))
            return false;
        if (!lanes)
            observe(wave, step, place, value);
    }
    return true;
}
