/* The handlers of vector loads and stores. Each finds one window that holds all of its lanes, and leaves
 * whatever does not fit one to the lane-by-lane path. */
#include "wave/memory.h"
#include "wave/buffer.h"
#include "wave/handlers/families.h"
#include "wave/handlers/transfer.h"
#include "wave/handlers/zero_store.h"

/* Defines a copy of transfer for one size and direction, with full EXEC apart. */
#define SIZED_TRANSFER(name, bytes, stores)                                                     \
    static bool name(struct mg_wave *wave, const struct mg_step *step, struct window window,    \
                     const uint32_t *offsets, uint64_t lanes)                                   \
    {                                                                                           \
        if (LANES > 4 && lanes == UINT64_MAX)                                                   \
            return transfer(wave, step, step->dst, window, offsets, UINT64_MAX, bytes, stores); \
        if (LANES > 4 && lanes == UINT32_MAX)                                                   \
            return transfer(wave, step, step->dst, window, offsets, UINT32_MAX, bytes, stores); \
        return transfer(wave, step, step->dst, window, offsets, lanes, bytes, stores);          \
    }

SIZED_TRANSFER(load1, 1, false)
SIZED_TRANSFER(load2, 2, false)
SIZED_TRANSFER(load4, 4, false)
SIZED_TRANSFER(load8, 8, false)
SIZED_TRANSFER(load12, 12, false)
SIZED_TRANSFER(load16, 16, false)
SIZED_TRANSFER(store1, 1, true)
SIZED_TRANSFER(store2, 2, true)
SIZED_TRANSFER(store4, 4, true)
SIZED_TRANSFER(store8, 8, true)
SIZED_TRANSFER(store12, 12, true)
SIZED_TRANSFER(store16, 16, true)

static bool (*const sized_transfers[2][17])(struct mg_wave *, const struct mg_step *, struct window,
                                            const uint32_t *, uint64_t) = {
    {[1] = load1, [2] = load2, [4] = load4, [8] = load8, [12] = load12, [16] = load16},
    {[1] = store1, [2] = store2, [4] = store4, [8] = store8, [12] = store12, [16] = store16},
};

/* One instruction's access. The functions below return false when they have not made it. */
struct request {
    struct mg_wave *wave;
    const struct mg_step *step;
    uint64_t lanes;
    bool stores;
};

ALWAYS_INLINE unsigned first_lane(struct request request)
{
    return (unsigned)__builtin_ctzll(request.lanes);
}

ALWAYS_INLINE void observe(struct request request, uint64_t address, bool in_lds)
{
    const uint32_t *data = mg_step_register(request.wave, request.step->dst) + first_lane(request);
    uint32_t value = data[0] + data[(mg_memory_dwords(request.step) - 1) * MG_MAX_LANES] * 2;
    mg_memory_observe(request.wave, request.step, address, value, in_lds);
}

ALWAYS_INLINE bool is_uniform(const uint32_t *values, uint64_t lanes)
{
    uint32_t first = values[__builtin_ctzll(lanes)];
    uint64_t different = 0;
#pragma GCC unroll 16
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
        different |= (uint64_t)mask_bits(*(const vu32 *)(values + lane) != first) << lane;
    return !(different & lanes);
}

ALWAYS_INLINE bool in_lds(struct request request, const uint32_t *offsets)
{
    struct mg_wave *wave = request.wave;
    unsigned bytes = request.step->access.bytes;
    struct window window = {wave->lds, (uint32_t)request.step->offset, wave->lds_size - bytes};
    uint32_t first = offsets[first_lane(request)];
    if (wave->lds_size < bytes ||
        !sized_transfers[request.stores][bytes](wave, request.step, window, offsets, request.lanes))
        return false;
    observe(request, first, true);
    return true;
}

/* Each lane is at base + its offset. The window is the first lane's mapping, cut to 1 GiB either way. */
ALWAYS_INLINE bool transfer_in_memory(struct request request, uint64_t base, const uint32_t *offsets)
{
    enum {
        REACH = 1 << 30
    };
    unsigned bytes = request.step->access.bytes;
    uint32_t first = offsets[first_lane(request)];
    const struct mg_mapping *mapping = mg_tlb_find(request.wave->tlb, base + first);
    if (MG_UNLIKELY(!mapping || !(mapping->rights & (request.stores ? MG_WRITE : MG_READ))))
        return false;
    uint64_t into = base + first - mapping->start;
    if (MG_UNLIKELY(into + bytes > mapping->size))
        return false;
    uint32_t below = (uint32_t)mg_min(mg_min(into, first), REACH);
    uint32_t above = (uint32_t)mg_min(mg_min(mapping->size - into - bytes, ~first), REACH);
    struct window window = {mapping->host + (into - below), below - first, below + above};
    return sized_transfers[request.stores][bytes](request.wave, request.step, window, offsets, request.lanes);
}

ALWAYS_INLINE bool in_memory(struct request request, uint64_t base, const uint32_t *offsets)
{
    uint64_t address = base + offsets[first_lane(request)];
    if (!request.stores || !store_is_needless(request.wave, request.step, request.lanes, base, offsets)) {
        if (!transfer_in_memory(request, base, offsets))
            return false;
        if (request.stores) {
            request.wave->tlb->unfenced = true;
            mg_tlb_forget_hole(request.wave->tlb);
        }
    }
    observe(request, address, false);
    return true;
}

/* All lanes at one offset of their scratch, where each dword is laid out like a register. */
static bool in_scratch_row(struct request request, uint64_t base, uint32_t offset)
{
    struct mg_wave *wave = request.wave;
    const struct mg_step *step = request.step;
    unsigned bytes = step->access.bytes, shift = offset % 4 * 8, dwords = mg_memory_dwords(step);
    uint64_t address = base + (uint64_t)(offset & ~3U) * wave->lanes, row_bytes = wave->lanes * 4;
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, address);
    if (offset % 4 + mg_min(bytes, 4) > 4 || !mapping || (~mapping->rights & (MG_READ | MG_WRITE)) ||
        address - mapping->start + dwords * row_bytes > mapping->size)
        return false;

    unsigned spare = bytes < 4 ? 32 - 8 * bytes : 0;
    uint8_t *row = mapping->host + (address - mapping->start);
    for (uint32_t data = step->dst; dwords-- > 0; data += MG_VGPR_BYTES, row += row_bytes) {
        for (uint64_t left = request.lanes; left;) {
            unsigned lane = (unsigned)__builtin_ctzll(left) & -LANES;
            left &= ~((uint64_t)ALL_LANES << lane);
            struct slice slice = {wave, step, lane, slice_bits(request.lanes, lane)};
            vu32_unaligned *memory = (vu32_unaligned *)(row + lane * 4);
            if (request.stores) {
                vu32 written = (vu32)mask_from_bits(slice.active) & UINT32_MAX >> spare << shift;
                *memory = (*memory & ~written) | (*slice_of(slice, data) << shift & written);
            } else if (!spare) {
                write_slice(slice, data, *memory);
            } else {
                vu32 raised = *memory >> shift << spare;
                write_slice(slice, data,
                            step->access.is_signed ? (vu32)((vi32)raised >> spare) : raised >> spare);
            }
        }
    }
    return true;
}

/* Lanes at offsets of their own, as for a private array: a transfer for each dword. */
static __attribute__((noinline)) bool in_scratch_apart(struct request request, uint64_t base,
                                                       const uint32_t *offsets, uint32_t added)
{
    struct mg_step piece = *request.step;
    piece.access.bytes = (uint8_t)mg_min(piece.access.bytes, 4);
    _Alignas(64) uint32_t interleaved[MG_MAX_LANES];
    uint64_t awkward = 0;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 offset = *(const vu32 *)(offsets + lane) + added;
        awkward |= (uint64_t)mask_bits(((offset & 3) + piece.access.bytes > 4) | (offset >= 1 << 24)) << lane;
        *(vu32 *)(interleaved + lane) =
            (offset & ~3U) * request.wave->lanes + (lane_numbers() + lane) * 4 + (offset & 3);
    }
    /* If a later dword fails, the exact path starts again and needs the address. */
    unsigned dwords = mg_memory_dwords(request.step);
    bool overwrites_address = !request.stores && dwords > 1 &&
                              request.step->src[0] + MG_VGPR_BYTES - piece.dst <= dwords * MG_VGPR_BYTES;
    if (awkward & request.lanes || overwrites_address)
        return false;
    request.step = &piece;
    for (unsigned dword = 0; dword < dwords; dword++, piece.dst += MG_VGPR_BYTES)
        if (!transfer_in_memory(request, base + dword * 4 * request.wave->lanes, interleaved))
            return false;
    return true;
}

/* `offsets` may be NULL. */
ALWAYS_INLINE bool in_scratch(struct request request, uint64_t base, const uint32_t *offsets, uint32_t added)
{
    if (offsets && !is_uniform(offsets, request.lanes))
        return in_scratch_apart(request, base, offsets, added);
    return in_scratch_row(request, base, added + (offsets ? offsets[first_lane(request)] : 0));
}

ALWAYS_INLINE uint64_t own_scratch(struct request request)
{
    return mg_wave_scratch(request.wave);
}

ALWAYS_INLINE const uint32_t *vector_address(struct request request)
{
    return mg_step_register(request.wave, request.step->src[0]);
}

ALWAYS_INLINE bool by_global(struct request request)
{
    const uint32_t *low = vector_address(request), *high = low + MG_MAX_LANES;
    uint64_t base = ((uint64_t)high[first_lane(request)] << 32) + (uint64_t)request.step->offset;
    return is_uniform(high, request.lanes) && in_memory(request, base, low);
}

ALWAYS_INLINE bool by_flat(struct request request)
{
    const uint32_t *low = vector_address(request), *high = low + MG_MAX_LANES;
    uint32_t aperture = high[first_lane(request)];
    if (aperture == request.wave->shared_aperture)
        return is_uniform(high, request.lanes) && in_lds(request, low);
    if (aperture == request.wave->private_aperture)
        return is_uniform(high, request.lanes) &&
               in_scratch(request, own_scratch(request), low, (uint32_t)request.step->offset);
    return by_global(request);
}

ALWAYS_INLINE bool by_base(struct request request)
{
    uint64_t base = mg_step_read64(request.wave, request.step->src[1]) + (uint64_t)request.step->offset;
    return in_memory(request, base, vector_address(request));
}

ALWAYS_INLINE bool by_scratch(struct request request)
{
    const struct mg_step *step = request.step;
    uint32_t added = *mg_step_register(request.wave, step->src[1]) + (uint32_t)step->offset;
    return in_scratch(request, own_scratch(request), step->access.has_offset ? vector_address(request) : NULL,
                      added);
}

ALWAYS_INLINE bool by_lds(struct request request)
{
    return in_lds(request, vector_address(request));
}

/* A buffer of plain bytes, where each lane is wholly in range or wholly out of it. */
ALWAYS_INLINE bool in_raw_buffer(struct request request, uint64_t base, int64_t room)
{
    const struct mg_step *step = request.step;
    unsigned bytes = step->access.bytes;
    uint32_t whole_below = room >= bytes ? (uint32_t)(room - bytes + 1) : 0,
             part_below = room > 0 ? (uint32_t)room : 0;
    _Alignas(64) uint32_t offsets[MG_MAX_LANES];
    uint64_t whole = 0, part = 0;
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 offset = (step->access.has_offset ? *(const vu32 *)(vector_address(request) + lane) : splat(0)) +
                      (uint32_t)step->offset;
        *(vu32 *)(offsets + lane) = offset;
        whole |= (uint64_t)mask_bits(offset < whole_below) << lane;
        part |= (uint64_t)mask_bits(offset < part_below) << lane;
    }
    uint64_t outside = request.lanes & ~whole;
    request.lanes &= whole;
    if (outside & part || (request.lanes && !in_memory(request, base, offsets)))
        return false;
    for (unsigned dword = 0; outside && !request.stores && dword < mg_memory_dwords(step); dword++)
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
            write_slice((struct slice){request.wave, step, lane, slice_bits(outside, lane)},
                        step->dst + dword * MG_VGPR_BYTES, splat(0));
    return true;
}

static __attribute__((noinline)) bool by_buffer(struct request request)
{
    const struct mg_step *step = request.step;
    struct mg_buffer buffer = mg_buffer_read(request.wave, step);
    uint32_t scalar_offset = *mg_step_register(request.wave, step->src[2]);
    uint64_t base = buffer.base + scalar_offset;
    if (step->access.has_index || !mg_buffer_is_bound(&buffer, step))
        return false;
    if (buffer.range == MG_RANGE_BYTES && !buffer.adds_lane && !buffer.index_stride)
        return in_raw_buffer(request, base, (int64_t)buffer.records - scalar_offset);
    /* How gfx90a reaches its scratch. */
    return buffer.range == MG_RANGE_UNCHECKED && buffer.index_stride == request.wave->lanes &&
           in_scratch(request, base, step->access.has_offset ? vector_address(request) : NULL,
                      (uint32_t)step->offset);
}

ALWAYS_INLINE const struct mg_step *perform(struct mg_wave *wave, const struct mg_step *step,
                                            bool (*in_one_window)(struct request), bool stores)
{
    uint64_t lanes = mg_wave_exec(wave);
    if (!stores && step->access.fenced)
        mg_memory_fence(wave);
    if (MG_UNLIKELY(lanes && !in_one_window((struct request){wave, step, lanes, stores})) &&
        !(stores ? mg_memory_store_lanes : mg_memory_load_lanes)(wave, step, lanes))
        return NULL;
    return mg_step_next(wave, step);
}

#define LOAD_AND_STORE(in_one_window)                                                                    \
    static const struct mg_step *load_##in_one_window(struct mg_wave *wave, const struct mg_step *step)  \
    {                                                                                                    \
        return perform(wave, step, in_one_window, false);                                                \
    }                                                                                                    \
    static const struct mg_step *store_##in_one_window(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                                    \
        return perform(wave, step, in_one_window, true);                                                 \
    }

LOAD_AND_STORE(by_flat)
LOAD_AND_STORE(by_global)
LOAD_AND_STORE(by_base)
LOAD_AND_STORE(by_scratch)
LOAD_AND_STORE(by_lds)
LOAD_AND_STORE(by_buffer)

static void bind_form(struct mg_backend *backend, enum mg_address_form form, mg_handler *load,
                      mg_handler *store)
{
    backend->loads[form] = load;
    backend->stores[form] = store;
}

void BACKEND_SYMBOL(mg_wave_bind_memory)(struct mg_backend *backend)
{
    bind_form(backend, MG_ADDRESS_FLAT, load_by_flat, store_by_flat);
    bind_form(backend, MG_ADDRESS_GLOBAL, load_by_global, store_by_global);
    bind_form(backend, MG_ADDRESS_BASED, load_by_base, store_by_base);
    bind_form(backend, MG_ADDRESS_SCRATCH, load_by_scratch, store_by_scratch);
    bind_form(backend, MG_ADDRESS_LDS, load_by_lds, store_by_lds);
    bind_form(backend, MG_ADDRESS_BUFFER, load_by_buffer, store_by_buffer);
}
