/* The handlers of vector loads and stores. Each finds one window that holds all of its lanes, and leaves
 * whatever does not fit one to the lane-by-lane path. */
#include "wave/memory.h"
#include "wave/buffer.h"
#include "wave/handlers/families.h"
#include "wave/handlers/prefetch.h"
#include "wave/handlers/transfer.h"
#include "wave/handlers/zero_store.h"

/* One instruction's access. The functions below return false when they have not made it. */
struct request {
    struct mg_wave *wave;
    const struct mg_step *step;
    uint64_t lanes;
    bool stores;
};

ALWAYS_INLINE struct transfer transfer_of(struct request request, uint8_t *host, unsigned bytes)
{
    return (struct transfer){.data = mg_step_register(request.wave, request.step->dst),
                             .host = host,
                             .lanes = request.lanes,
                             .bytes = bytes,
                             .is_signed = request.step->access.is_signed};
}

/* Defines the moves of one size and direction: for a whole wave of each size, and for any lanes. */
#define MOVE(name, known_lanes, bytes, stores)                                                       \
    static void name(struct mg_wave *wave, const struct mg_step *step, uint8_t *host,                \
                     struct mg_pattern *pattern, uint64_t lanes MG_UNUSED)                           \
    {                                                                                                \
        move_by_pattern(transfer_of((struct request){wave, step, known_lanes, stores}, host, bytes), \
                        pattern, stores);                                                            \
    }
#define MOVES(name, bytes, stores)                 \
    MOVE(name##_wave64, UINT64_MAX, bytes, stores) \
    MOVE(name##_wave32, UINT32_MAX, bytes, stores) \
    MOVE(name##_some, lanes, bytes, stores)
#define LOADS_AND_STORES(bytes) MOVES(load##bytes, bytes, false) MOVES(store##bytes, bytes, true)

LOADS_AND_STORES(1)
LOADS_AND_STORES(2)
LOADS_AND_STORES(4)
LOADS_AND_STORES(8)
LOADS_AND_STORES(12)
LOADS_AND_STORES(16)

#define BY_LANES(name)                            \
    {                                             \
        name##_wave64, name##_wave32, name##_some \
    }
#define BY_DIRECTION(bytes) [bytes] = {BY_LANES(load##bytes), BY_LANES(store##bytes)}

static void (*const moves[17][2][3])(struct mg_wave *, const struct mg_step *, uint8_t *, struct mg_pattern *,
                                     uint64_t) = {BY_DIRECTION(1), BY_DIRECTION(2),  BY_DIRECTION(4),
                                                  BY_DIRECTION(8), BY_DIRECTION(12), BY_DIRECTION(16)};

/* The commonest access of all takes no call. */
ALWAYS_INLINE void move(struct request request, uint8_t *host, struct mg_pattern *pattern)
{
    unsigned bytes = request.step->access.bytes;
    unsigned which = request.lanes == UINT64_MAX ? 0 : request.lanes == UINT32_MAX ? 1 : 2;
    if (is_whole(request.lanes) && bytes == 4 && pattern->kind == MG_PATTERN_LINEAR && pattern->stride == 4)
        move_wave(transfer_of(request, host, 4), WAVE_IN_ORDER, request.stores);
    else
        moves[bytes][request.stores][which](request.wave, request.step, host, pattern, request.lanes);
}

ALWAYS_INLINE unsigned first_lane(struct request request)
{
    return first_of(request.lanes);
}

ALWAYS_INLINE void observe(struct request request, uint64_t address, bool in_lds)
{
    if (MG_LIKELY(!mg_memory_is_worth_observing(request.wave, request.step->access.polls, in_lds)))
        return;
    const uint32_t *data = mg_step_register(request.wave, request.step->dst) + first_lane(request);
    uint32_t value = data[0] + data[(mg_memory_dwords(request.step) - 1) * MG_MAX_LANES] * 2;
    mg_memory_observe(request.wave, request.step, address, value, in_lds);
}

ALWAYS_INLINE bool is_uniform(const uint32_t *values, uint64_t lanes)
{
    return is_linear(values, lanes, 0);
}

ALWAYS_INLINE const uint32_t *vector_address(struct request request)
{
    return mg_step_register(request.wave, request.step->src[0]);
}

/* For indices that no other access shares. */
ALWAYS_INLINE struct mg_pattern *own_pattern(struct request request, const uint32_t *values, bool are_signed)
{
    struct mg_pattern *pattern = request.wave->executor->patterns;
    find_pattern(pattern, (struct indices){values, 0, are_signed}, request.lanes);
    return pattern;
}

ALWAYS_INLINE struct mg_pattern *shared_pattern(struct request request, unsigned shift, bool are_signed)
{
    struct mg_pattern *pattern = &request.wave->executor->patterns[request.step->access.pattern];
    if (!request.step->access.pattern_is_known)
        find_pattern(pattern, (struct indices){vector_address(request), shift, are_signed}, request.lanes);
    return pattern;
}

/* A negative address may be made up for by the instruction's offset. */
ALWAYS_INLINE bool in_lds(struct request request, struct mg_pattern *pattern)
{
    uint64_t into = pattern->offset + (uint64_t)request.step->offset;
    int64_t last = (int64_t)request.wave->lds_size - request.step->access.bytes;
    if (MG_UNLIKELY((int64_t)into < 0 || (int64_t)into > last || !pattern_fits(pattern, into, last - into)))
        return false;
    move(request, request.wave->lds + into, pattern);
    observe(request, into, true);
    return true;
}

/* The window is the first lane's mapping. */
ALWAYS_INLINE bool move_in_memory(struct request request, uint64_t address, struct mg_pattern *pattern)
{
    const struct mg_mapping *mapping = mg_tlb_find(request.wave->tlb, address);
    if (MG_UNLIKELY(!mapping || !(mapping->rights & (request.stores ? MG_WRITE : MG_READ))))
        return false;
    uint64_t into = address - mapping->start, last = mapping->size - request.step->access.bytes;
    if (MG_UNLIKELY(into > last || !pattern_fits(pattern, into, last - into)))
        return false;
    uint8_t *host = mapping->host + into;
    prefetch_later_access(request.wave, request.step, host, pattern);
    move(request, host, pattern);
    return true;
}

ALWAYS_INLINE bool in_memory(struct request request, uint64_t base, struct mg_pattern *pattern)
{
    uint64_t address = base + pattern->offset;
    const struct mg_step *step = request.step;
    bool may_be_dropped = request.stores && pattern_fits(pattern, 0, PATTERN_REACH);
    if (!may_be_dropped ||
        !store_is_needless(request.wave, mg_step_register(request.wave, step->dst), mg_memory_dwords(step),
                           request.lanes, address, pattern->above + step->access.bytes)) {
        if (!move_in_memory(request, address, pattern))
            return false;
        if (request.stores)
            mg_memory_note_store(request.wave->executor);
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
        address - mapping->start + dwords * row_bytes > mapping->size ||
        (request.stores && mg_memory_overruns_scratch(wave, address + dwords * row_bytes)))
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
    struct mg_pattern *pattern = own_pattern(request, interleaved, false);
    uint64_t end =
        base + pattern->offset + pattern->above + (dwords - 1) * 4 * request.wave->lanes + piece.access.bytes;
    if (request.stores && mg_memory_overruns_scratch(request.wave, end))
        return false;
    for (unsigned dword = 0; dword < dwords; dword++, piece.dst += MG_VGPR_BYTES)
        if (!move_in_memory(request, base + pattern->offset + dword * 4 * request.wave->lanes, pattern))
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

ALWAYS_INLINE bool by_global(struct request request)
{
    const uint32_t *high = vector_address(request) + MG_MAX_LANES;
    struct mg_pattern *pattern = shared_pattern(request, 0, false);
    if (!request.step->access.pattern_is_known && MG_UNLIKELY(!is_uniform(high, request.lanes)))
        pattern->above = UINT64_MAX;
    return in_memory(request, ((uint64_t)high[first_lane(request)] << 32) + (uint64_t)request.step->offset,
                     pattern);
}

ALWAYS_INLINE bool by_flat(struct request request)
{
    const uint32_t *low = vector_address(request), *high = low + MG_MAX_LANES;
    uint32_t aperture = high[first_lane(request)];
    if (aperture == request.wave->shared_aperture)
        return is_uniform(high, request.lanes) && in_lds(request, own_pattern(request, low, true));
    if (aperture == request.wave->private_aperture)
        return is_uniform(high, request.lanes) &&
               in_scratch(request, own_scratch(request), low, (uint32_t)request.step->offset);
    return by_global(request);
}

ALWAYS_INLINE bool by_base(struct request request)
{
    const struct mg_step *step = request.step;
    return in_memory(request, mg_step_read64(request.wave, step->src[1]) + (uint64_t)step->offset,
                     shared_pattern(request, step->access.index_shift, step->access.index_is_signed));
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
    return in_lds(request, shared_pattern(request, 0, true));
}

/* A buffer of plain bytes, where each lane is wholly in range or wholly out of it. */
static __attribute__((noinline)) bool at_edge_of_buffer(struct request request, uint64_t base,
                                                        int64_t bytes_left)
{
    const struct mg_step *step = request.step;
    unsigned bytes = step->access.bytes;
    uint32_t whole_below = bytes_left >= bytes ? (uint32_t)(bytes_left - bytes + 1) : 0,
             part_below = bytes_left > 0 ? (uint32_t)bytes_left : 0;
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
    if (outside & part || (request.lanes && !in_memory(request, base, own_pattern(request, offsets, false))))
        return false;
    for (unsigned dword = 0; outside && !request.stores && dword < mg_memory_dwords(step); dword++)
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
            write_slice((struct slice){request.wave, step, lane, slice_bits(outside, lane)},
                        step->dst + dword * MG_VGPR_BYTES, splat(0));
    return true;
}

ALWAYS_INLINE bool in_raw_buffer(struct request request, uint64_t base, int64_t bytes_left)
{
    const struct mg_step *step = request.step;
    if (step->access.has_offset) {
        struct mg_pattern *pattern = shared_pattern(request, 0, false);
        int64_t above = bytes_left - step->access.bytes - step->offset - (int64_t)pattern->offset;
        if (above >= 0 && pattern_fits(pattern, pattern->offset, above))
            return in_memory(request, base + (uint64_t)step->offset, pattern);
    }
    return at_edge_of_buffer(request, base, bytes_left);
}

ALWAYS_INLINE bool by_buffer(struct request request)
{
    const struct mg_step *step = request.step;
    struct mg_buffer buffer = mg_buffer_read(request.wave, step);
    uint32_t scalar_offset = *mg_step_register(request.wave, step->src[2]);
    uint64_t base = buffer.base + scalar_offset;
    if (mg_buffer_is_plain(&buffer, step))
        return in_raw_buffer(request, base, (int64_t)buffer.records - scalar_offset);
    if (step->access.has_index || !mg_buffer_is_bound(&buffer, step))
        return false;
    /* How gfx90a reaches its scratch. */
    return buffer.range == MG_RANGE_UNCHECKED && buffer.index_stride == request.wave->lanes &&
           in_scratch(request, base, step->access.has_offset ? vector_address(request) : NULL,
                      (uint32_t)step->offset);
}

ALWAYS_INLINE bool perform(struct request request, bool (*in_one_window)(struct request))
{
    if (!request.stores && request.step->access.fenced)
        mg_memory_fence(request.wave);
    return !request.lanes || MG_LIKELY(in_one_window(request)) ||
           (request.stores ? mg_memory_store_lanes : mg_memory_load_lanes)(request.wave, request.step,
                                                                           request.lanes);
}

/* Whole waves get copies of their own, in which every loop has a known length. */
#define ACCESS_HANDLER(name, in_one_window, stores)                                                          \
    static __attribute__((noinline)) bool name##_some(struct mg_wave *wave, const struct mg_step *step)      \
    {                                                                                                        \
        return perform((struct request){wave, step, mg_wave_exec(wave), stores}, in_one_window);             \
    }                                                                                                        \
    static const struct mg_step *name(struct mg_wave *wave, const struct mg_step *step)                      \
    {                                                                                                        \
        uint64_t lanes = mg_wave_exec(wave);                                                                 \
        bool done =                                                                                          \
            lanes == UINT64_MAX   ? perform((struct request){wave, step, UINT64_MAX, stores}, in_one_window) \
            : lanes == UINT32_MAX ? perform((struct request){wave, step, UINT32_MAX, stores}, in_one_window) \
                                  : name##_some(wave, step);                                                 \
        return done ? mg_step_next(wave, step) : NULL;                                                       \
    }

#define LOAD_AND_STORE(in_one_window)                          \
    ACCESS_HANDLER(load_##in_one_window, in_one_window, false) \
    ACCESS_HANDLER(store_##in_one_window, in_one_window, true)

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
    backend->lanes = LANES;
#ifdef PICKS_NEAR_LANES
    backend->picks_near_lanes = true;
#endif
    bind_form(backend, MG_ADDRESS_FLAT, load_by_flat, store_by_flat);
    bind_form(backend, MG_ADDRESS_GLOBAL, load_by_global, store_by_global);
    bind_form(backend, MG_ADDRESS_BASED, load_by_base, store_by_base);
    bind_form(backend, MG_ADDRESS_SCRATCH, load_by_scratch, store_by_scratch);
    bind_form(backend, MG_ADDRESS_LDS, load_by_lds, store_by_lds);
    bind_form(backend, MG_ADDRESS_BUFFER, load_by_buffer, store_by_buffer);
}
