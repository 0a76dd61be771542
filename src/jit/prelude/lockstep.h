/* What the C of lockstep code is written in. */
#pragma once

#include "jit/lockstep/frame.h"
#include "wave/handlers/zero_store.h"

#define LOCKSTEP unsigned region(struct mg_lockstep_frame *restrict frame, unsigned entry)

#define BEGIN_LOCKSTEP()                                  \
    const struct mg_step *const table = frame->steps;     \
    const uint32_t *const tables = frame->tables;         \
    struct mg_executor *const executor = frame->executor; \
    struct mg_tlb *const tlb = executor->tlb;             \
    const vu32 none = {0}

#define WORD(index) ((uint64_t)frame->words[index])
#define STORE(index, value) frame->words[index] = (uint32_t)(value)

#define UNLESS(condition) if (MG_UNLIKELY(!(condition)))

#define COUNT(waves, instructions) frame->budget -= (instructions)*__builtin_popcount(waves)

#define END_WAVES(waves, instructions) \
    COUNT(waves, instructions);        \
    if (!(frame->running &= ~(waves))) \
    return MG_LOCKSTEP_ENDED

#define PARK(join, waves) frame->parked[join] |= (waves), frame->running &= ~(waves)
#define JOIN(join) frame->running |= frame->parked[join], frame->parked[join] = 0

/* The body begins with IN_WAVE, and then sees the wave, its number, and its entries in the first table. */
#define FOR_WAVES(mask) \
    _Pragma("GCC unroll 1") for (uint32_t waves_left = (mask); waves_left; waves_left &= waves_left - 1)
#define IN_WAVE()                                                       \
    const size_t number = (size_t)__builtin_ctz(waves_left);            \
    struct mg_wave *const wave = frame->current = frame->waves[number]; \
    const uint32_t *const own = tables + number * wave_lanes

#define TAKEN_IF(condition) taken |= (uint32_t)(condition) << number

#define ITEM (number * wave_lanes + lane)
#define ENTRY(place) own[place]
#define SLICE_ENTRY(place) own[(place) + lane]
#define FIRST_SLICE(place) (*(const vu32 *)&tables[place])
#define TABLE(place) (*(const vu32 *)&SLICE_ENTRY(place))

#define OFFSETS(name, value)                        \
    _Alignas(64) uint32_t name[MG_MAX_LANES] = {0}; \
    FOR_ALL_SLICES(4) * (vu32 *)(name + lane) = (value)

#define WHOLE_WAVE_MASK (UINT64_MAX >> (MG_MAX_LANES - wave_lanes))

/* Whether a store to global memory has to be made. */
ALWAYS_INLINE bool begin_store(struct mg_wave *wave, struct mg_executor *executor, unsigned data,
                               unsigned dwords, uint64_t exec, uint64_t address, uint64_t bytes)
{
    if (store_is_needless(wave, wave->vgpr[data], dwords, exec, address, bytes))
        return false;
    mg_memory_note_store(executor);
    return true;
}

ALWAYS_INLINE bool are_all_whole(const struct mg_lockstep_frame *frame)
{
    bool are_so = true;
    for (uint32_t left = frame->running; left; left &= left - 1)
        are_so &= is_whole_wave(frame->waves[__builtin_ctz(left)]);
    return are_so;
}

/* 0 unless one mapping has all the bytes. */
ALWAYS_INLINE uintptr_t translate(struct mg_tlb *tlb, unsigned access, uint64_t address, uint64_t bytes,
                                  bool writes)
{
    uint8_t *host;
    if (!mg_tlb_find_in_window(tlb, 2 * access, address, bytes, writes, &host))
        return 0;
    if (!host)
        __builtin_unreachable();
    return (uintptr_t)host;
}

ALWAYS_INLINE struct mg_wave *any_wave(const struct mg_lockstep_frame *frame)
{
    return frame->waves[__builtin_ctz(frame->running)];
}

static MG_UNUSED __attribute__((noinline)) bool is_allowed(struct mg_lockstep_frame *frame, unsigned access,
                                                           unsigned step, uint64_t address, uint64_t bytes)
{
    struct mg_allowed_range *range = &frame->allowed[access % MG_COUNT(frame->allowed)];
    uint64_t into = address - range->start;
    return MG_LIKELY(into < range->size && bytes <= range->size - into) ||
           frame->observer->allows(any_wave(frame), frame->steps[step].data, address, bytes, range);
}

#define ORDER_ACCESS(step, ...) frame->observer->order_access(wave, table[step].data, __VA_ARGS__)

static MG_UNUSED __attribute__((noinline)) uint32_t extend_log(const struct mg_lockstep_frame *frame,
                                                               uint32_t log, unsigned step, unsigned offsets,
                                                               uint32_t base, const uint64_t *lanes)
{
    const struct mg_group_access access = {&frame->steps[step], frame->tables + offsets, base, frame->running,
                                           lanes};
    return frame->observer->extend_log(any_wave(frame), log, &access);
}

ALWAYS_INLINE void pass_barrier(struct mg_lockstep_frame *frame, unsigned step)
{
    frame->observer->pass_barrier(any_wave(frame), frame->running, &frame->steps[step], frame->lds_log);
    frame->lds_log = MG_EMPTY_LOG;
}

static MG_UNUSED __attribute__((noinline)) bool all_read_sound(const struct mg_lockstep_frame *frame,
                                                               unsigned step, bool is_final)
{
    for (uint32_t left = frame->running; left; left &= left - 1)
        if (!frame->observer->reads_sound(frame->waves[__builtin_ctz(left)], frame->steps[step].data,
                                          is_final))
            return false;
    return true;
}

/* Not 0 if any aligned dword that holds one of these bytes is poison. */
ALWAYS_INLINE vu32 poison_in(const uint8_t *from, unsigned bytes, uint32_t poison)
{
    const uint8_t *first = from - (uintptr_t)from % 4, *end = from + bytes + -(uintptr_t)(from + bytes) % 4;
    unsigned least = (bytes + 3) / 4 * 4;
    if (least < sizeof(vu32)) {
        uint32_t found = *(const uint32_t *)(end - 4) == poison;
        for (unsigned done = 0; done < least; done += 4)
            found |= *(const uint32_t *)(first + done) == poison;
        return splat(found);
    }
    vu32 found = (vu32)(*(const vu32_unaligned *)(end - sizeof(vu32)) == poison);
    for (unsigned done = 0; done + sizeof found <= least; done += sizeof found)
        found |= (vu32)(*(const vu32_unaligned *)(first + done) == poison);
    return found;
}

static MG_UNUSED __attribute__((noinline)) uint32_t find_poison_in_lds(const struct mg_lockstep_frame *frame,
                                                                       uint32_t poison)
{
    uint32_t offset = frame->written_lds;
    while (offset + sizeof(vu32) <= frame->lds_size &&
           !any_bits((vu32)(*(const vu32_unaligned *)(frame->lds + offset) == poison)))
        offset += sizeof(vu32);
    while (offset < frame->lds_size && *(const uint32_t *)(frame->lds + offset) != poison)
        offset += 4;
    return offset;
}

/* Most kernels fill their LDS before they read it, and then one look serves for the whole workgroup. */
ALWAYS_INLINE bool is_written_up_to(struct mg_lockstep_frame *frame, uint64_t end, uint32_t poison)
{
    return MG_LIKELY(end <= frame->written_lds) ||
           end <= (frame->written_lds = find_poison_in_lds(frame, poison));
}

static MG_UNUSED __attribute__((noinline)) bool has_poison(const uint8_t *from, unsigned bytes,
                                                           uint32_t poison)
{
    return any_bits(poison_in(from, bytes, poison));
}

static MG_UNUSED __attribute__((noinline)) vu32 poison_scattered(const uint8_t *host, const uint32_t *offsets,
                                                                 unsigned bytes, uint32_t poison)
{
    vu32 found = {0};
    for (unsigned lane = 0; lane < wave_lanes; lane++)
        found |= poison_in(host + offsets[lane], bytes, poison);
    return found;
}

/* An access advances steadily, from one turn of its loop or one workgroup to the next. */
ALWAYS_INLINE uint64_t lead(struct mg_executor *executor, unsigned access, uintptr_t host, unsigned turns)
{
    uintptr_t *last = &executor->last_accesses[access % MG_PREFETCHED_INSTRUCTIONS], step = host - *last;
    *last = host;
    return turns * step;
}

#define PREFETCH(start, span)                                                                 \
    _Pragma("GCC unroll 4") for (unsigned done = 0; done + CACHE_LINE / 2 <= (span) || !done; \
                                 done += CACHE_LINE) __builtin_prefetch((start) + done)

ALWAYS_INLINE vu32 dwords_alike(const uint8_t *from, unsigned bytes, bool is_signed)
{
    return splat(bytes == 4 ? *(const unaligned32 *)from : dword_at(from, bytes, is_signed));
}

ALWAYS_INLINE vu32 dwords_in_order(const uint8_t *from, unsigned bytes, bool is_signed)
{
    vu32 loaded;
    if (bytes == 4)
        return *(const vu32_unaligned *)from;
    load_in_order(&loaded, from, bytes);
    return is_signed ? with_sign(loaded, bytes) : loaded;
}

/* Each lane's bytes are at from + offsets[lane] + added, and end within `span`. `low_bits` are those of the
 * lowest two that any offset has. */
ALWAYS_INLINE vu32 dwords_near(const uint8_t *from, const uint32_t *offsets, unsigned added, unsigned span,
                               unsigned low_bits, unsigned bytes, bool is_signed)
{
    vu32 loaded;
#ifdef PICKS_NEAR_LANES
    vu32 at = *(const vu32 *)offsets + added;
    unsigned vectors = (span + sizeof(vu32) - 1) / sizeof(vu32);
    if (vectors <= 4 && low_bits + bytes <= 4)
        loaded = pick_dwords(from, vectors, at / 4) >> (at & low_bits) * 8;
    else if (vectors <= 4 && low_bits % 2 + bytes <= 4)
        loaded = pick_words(from, vectors, at / 2) >> (at & low_bits % 2) * 8;
    else
#endif
        loaded = gather(from + added, (const int32_t *)offsets);
    if (bytes == 4)
        return loaded;
    return is_signed ? with_sign(loaded, bytes) : (vu32)(loaded & ((1U << 8 * bytes) - 1));
}

ALWAYS_INLINE void store_dwords(uint8_t *to, vu32 value, uint32_t active)
{
    if (MG_LIKELY(active == ALL_LANES))
        *(volatile vu32_unaligned *)to = value;
    else
        store_active(to, value, active);
}

/* As load_scattered, in any order, which lets the compiler load each straight into its place. */
ALWAYS_INLINE void gather_quads(vu32 rows[4], const uint8_t *host, const int32_t *at)
{
#pragma GCC unroll 4
    for (unsigned n = 0; n < 4; n++) {
        quad elements[LANES / 4];
#pragma GCC unroll 4
        for (unsigned k = 0; k < LANES / 4; k++)
            elements[k] = *(const quad *)(host + at[4 * k + n]);
        rows[n] = load_quads(elements);
    }
    transpose_quads(rows);
}

enum movement {
    LOAD_SCATTERED,
    STORE_SCATTERED,
    STORE_IN_ORDER,
};

/* Every lane is in bounds, the inactive ones too. */
ALWAYS_INLINE void move_wave_at(enum movement movement, unsigned bytes, uint32_t *data, uint8_t *host,
                                const int32_t *at, uint64_t exec, uint64_t lead, bool is_signed)
{
#pragma GCC unroll 1
    for (unsigned lane = 0; exec; exec >>= LANES, lane += LANES) {
        uint32_t active = exec & ALL_LANES;
        for (unsigned n = 0; lead && n < LANES; n += movement == STORE_IN_ORDER ? CACHE_LINE / bytes : 4)
            __builtin_prefetch(host + lead + at[lane + n]);
        if (movement == STORE_IN_ORDER && MG_LIKELY(active == ALL_LANES)) {
            store_in_order(host + at[lane], data + lane, bytes);
        } else if (movement != LOAD_SCATTERED && MG_LIKELY(active == ALL_LANES)) {
            store_scattered(host, at + lane, data + lane, ALL_LANES, bytes);
        } else if (movement != LOAD_SCATTERED) {
            store_scattered(host, at + lane, data + lane, active, bytes);
        } else if (active) {
            vu32 rows[4];
            if (bytes == 16)
                gather_quads(rows, host, at + lane);
            else
                load_scattered(rows, host, at + lane, bytes);
            rows[0] = bytes < 4 && is_signed ? with_sign(rows[0], bytes) : rows[0];
#pragma GCC unroll 4
            for (size_t dword = 0; dword < (bytes + 3) / 4; dword++) {
                vu32 *to = (vu32 *)(data + dword * MG_MAX_LANES + lane);
                *(volatile vu32 *)to =
                    active == ALL_LANES ? rows[dword] : choose(mask_from_bits(active), rows[dword], *to);
            }
        }
    }
}

#define MOVER(name, movement, bytes)                                                                     \
    static MG_UNUSED __attribute__((noinline)) void name##bytes(                                         \
        uint32_t *data, uint8_t *host, const uint32_t *at, uint64_t exec, uint64_t lead, bool is_signed) \
    {                                                                                                    \
        move_wave_at(movement, bytes, data, host, (const int32_t *)at, exec, lead, is_signed);           \
    }
#define MOVERS(name, movement) \
    MOVER(name, movement, 1)   \
    MOVER(name, movement, 2)   \
    MOVER(name, movement, 4) MOVER(name, movement, 8) MOVER(name, movement, 12) MOVER(name, movement, 16)

MOVERS(load_scattered, LOAD_SCATTERED)
MOVERS(store_scattered, STORE_SCATTERED)
MOVERS(store_in_order, STORE_IN_ORDER)
