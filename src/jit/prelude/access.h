/* Loads and stores of one slice. Consecutive and uniform addresses, and gathers of dwords, are in line.
 * Other patterns within one mapping take a call, and all else the interpreter's lane-by-lane path. */
#pragma once

#include "wave/handlers/elements.h"
#include "wave/memory.h"

struct rows {
    vu32 dwords[4];
};

struct site {
    struct mg_wave *wave;
    const struct mg_step *entry;
    int64_t distance;
    unsigned lane;
    uint32_t active;
    unsigned bytes;
    bool is_signed;
};

/* Where the first active lane points, how far the others are from it, and how far they may be. */
struct reach {
    uint8_t *host;
    uint32_t below, above; /* Nothing is above a lane that has no place. */
    vu32 apart;
};

ALWAYS_INLINE unsigned first_active(struct site site)
{
    return (unsigned)__builtin_ctz(site.active);
}

ALWAYS_INLINE bool any_active(struct site site, vi32 condition)
{
    return mask_bits(condition) & site.active;
}

/* What depends on `low` alone is shared among accesses that differ only in their offset. */
ALWAYS_INLINE struct reach reach_in_lds(struct site site, uint64_t offset, vu32 low)
{
    vu32 first = broadcast_lane(low, first_active(site));
    uint32_t at = first[0] + (uint32_t)offset, size = site.wave->lds_size;
    return (struct reach){site.wave->lds + at, at, at < size ? size - at : 0, low - first};
}

/* Offsets wrap at 4 GiB and a gather's are signed, so the reach is cut short of both. */
ALWAYS_INLINE struct reach reach_in_memory(struct site site, uint64_t base, vu32 low, vu32 high,
                                           unsigned rights, uint64_t *address)
{
    enum {
        FURTHEST = 1 << 30
    };
    vu32 first = broadcast_lane(low, first_active(site)),
         first_high = broadcast_lane(high, first_active(site));
    *address = base + first[0] + ((uint64_t)first_high[0] << 32);
    const struct mg_mapping *mapping = mg_tlb_find(site.wave->tlb, *address);
    if (MG_UNLIKELY(!mapping || !(mapping->rights & rights) || any_active(site, high != first_high)))
        return (struct reach){NULL, 0, 0, low - first};
    uint64_t into = *address - mapping->start;
    return (struct reach){
        mapping->host + into, (uint32_t)mg_min(mg_min(into, first[0]), FURTHEST),
        (uint32_t)mg_min(mg_min(mapping->size - into, (UINT64_C(1) << 32) - first[0]), FURTHEST),
        low - first};
}

ALWAYS_INLINE bool is_consecutive(struct site site, struct reach reach)
{
    return !any_active(site, reach.apart != (lane_numbers() - first_active(site)) * site.bytes) &&
           reach.above >= LANES * site.bytes;
}

ALWAYS_INLINE bool is_within(struct site site, struct reach reach)
{
    return reach.above >= site.bytes &&
           !any_active(site, reach.apart + reach.below > reach.below + reach.above - site.bytes);
}

/* From host - below. Inactive lanes repeat the first active one. */
ALWAYS_INLINE vu32 places(struct site site, struct reach reach)
{
    return (reach.apart & (vu32)mask_from_bits(site.active)) + reach.below;
}

/* Through the highest temporaries, which no instruction that is written in line gets as far as. */
static __attribute__((noinline, cold)) bool move_exactly(const struct site *site, enum mg_address_form form,
                                                         uint64_t base, vu32 low, vu32 high,
                                                         struct rows *rows, bool stores)
{
    enum {
        ADDRESS = MG_VGPR_FILE - 6,
        DATA = ADDRESS + 2
    };
    struct mg_wave *wave = site->wave;
    *(vu32 *)&wave->vgpr[ADDRESS][site->lane] = low;
    *(vu32 *)&wave->vgpr[ADDRESS + 1][site->lane] = high;
    for (unsigned dword = 0; stores && dword < 4; dword++)
        *(vu32 *)&wave->vgpr[DATA + dword][site->lane] = rows->dwords[dword];
    struct mg_step step = {.dst = mg_step_vgpr(DATA),
                           .src = {mg_step_vgpr(ADDRESS)},
                           .access = {.bytes = (uint8_t)site->bytes, .form = form},
                           .pc = site->entry->pc + (uint64_t)site->distance,
                           .offset = (int64_t)base};
    bool moved = (stores ? mg_memory_store_lanes
                         : mg_memory_load_lanes)(wave, &step, (uint64_t)site->active << site->lane);
    for (unsigned dword = 0; dword < 4; dword++)
        rows->dwords[dword] = *(vu32 *)&wave->vgpr[DATA + dword][site->lane];
    return moved;
}

/* Copies, so that the variables of the paths in line never have their address taken. */
ALWAYS_INLINE bool fall_back(struct site site, enum mg_address_form form, uint64_t base, vu32 low, vu32 high,
                             struct rows *rows, bool stores)
{
    struct site site_copy = site;
    struct rows copy;
    for (unsigned dword = 0; stores && dword < (site.bytes + 3) / 4; dword++)
        copy.dwords[dword] = rows->dwords[dword];
    bool moved = move_exactly(&site_copy, form, base, low, high, &copy, stores);
    for (unsigned dword = 0; !stores && dword < (site.bytes + 3) / 4; dword++)
        rows->dwords[dword] = copy.dwords[dword];
    return moved;
}

#define SCATTERED(bytes)                                                                                \
    static MG_UNUSED __attribute__((noinline)) void load_scattered##bytes(struct rows *rows,            \
                                                                          const uint8_t *host, vu32 at) \
    {                                                                                                   \
        _Alignas(64) uint32_t each[LANES];                                                              \
        *(vu32 *)each = at;                                                                             \
        load_scattered(rows->dwords, host, each, bytes);                                                \
    }                                                                                                   \
    static MG_UNUSED __attribute__((noinline)) void store_scattered##bytes(                             \
        uint8_t *host, vu32 at, vu32 first, vu32 second, vu32 third, vu32 fourth, uint32_t active)      \
    {                                                                                                   \
        _Alignas(64) uint32_t each[LANES];                                                              \
        *(vu32 *)each = at;                                                                             \
        vu32 rows[4] = {first, second, third, fourth};                                                  \
        if (active == ALL_LANES)                                                                        \
            store_scattered(host, each, rows, ALL_LANES, bytes);                                        \
        else                                                                                            \
            store_scattered(host, each, rows, active, bytes);                                           \
    }

SCATTERED(1)
SCATTERED(2)
SCATTERED(4)
SCATTERED(8)
SCATTERED(12)
SCATTERED(16)

#define BY_SIZE(function, bytes)    \
    ((bytes) == 1    ? function##1  \
     : (bytes) == 2  ? function##2  \
     : (bytes) == 4  ? function##4  \
     : (bytes) == 8  ? function##8  \
     : (bytes) == 12 ? function##12 \
                     : function##16)

ALWAYS_INLINE bool load_within(struct site site, struct reach reach, struct rows *rows)
{
    unsigned bytes = site.bytes, dwords = (bytes + 3) / 4;
    if (bytes == 4 && is_consecutive(site, reach)) {
        rows->dwords[0] = load_active(reach.host - first_active(site) * 4, site.active);
    } else if (bytes < 4 && site.active == ALL_LANES && is_consecutive(site, reach)) {
        rows->dwords[0] = load_in_order(reach.host, bytes);
    } else if (!any_active(site, reach.apart != 0) && reach.above >= bytes) {
        for (unsigned dword = 0; dword < dwords; dword++)
            rows->dwords[dword] = splat(load_small(reach.host + dword * 4, bytes < 4 ? bytes : 4));
    } else if (MG_UNLIKELY(!is_within(site, reach))) {
        return false;
    } else if (bytes == 4) {
        rows->dwords[0] = gather(reach.host - reach.below, (vi32)places(site, reach));
    } else {
        struct rows loaded;
        BY_SIZE(load_scattered, bytes)(&loaded, reach.host - reach.below, places(site, reach));
        for (unsigned dword = 0; dword < dwords; dword++)
            rows->dwords[dword] = loaded.dwords[dword];
    }
    return true;
}

ALWAYS_INLINE bool store_within(struct site site, struct reach reach, const struct rows *rows)
{
    if (site.bytes <= 4 && site.active == ALL_LANES && is_consecutive(site, reach))
        store_in_order(reach.host, rows->dwords[0], site.bytes);
    else if (MG_UNLIKELY(!is_within(site, reach)))
        return false;
    else
        BY_SIZE(store_scattered, site.bytes)
        (reach.host - reach.below, places(site, reach), rows->dwords[0], rows->dwords[1], rows->dwords[2],
         rows->dwords[3], site.active);
    return true;
}

ALWAYS_INLINE bool load(struct site site, struct reach reach, enum mg_address_form form, uint64_t base,
                        vu32 low, vu32 high, struct rows *rows)
{
    if (!load_within(site, reach, rows) && !fall_back(site, form, base, low, high, rows, false))
        return false;
    if (site.is_signed)
        rows->dwords[0] = with_sign(rows->dwords[0], site.bytes < 4 ? site.bytes : 4);
    return true;
}

ALWAYS_INLINE bool load_in_lds(struct site site, uint64_t offset, vu32 low, vu32 high, struct rows *rows,
                               uint64_t *touched MG_UNUSED)
{
    return load(site, reach_in_lds(site, offset, low), MG_ADDRESS_LDS, offset, low, high, rows);
}

ALWAYS_INLINE bool store_in_lds(struct site site, uint64_t offset, vu32 low, vu32 high, struct rows *rows,
                                uint64_t *touched MG_UNUSED)
{
    return store_within(site, reach_in_lds(site, offset, low), rows) ||
           fall_back(site, MG_ADDRESS_LDS, offset, low, high, rows, true);
}

ALWAYS_INLINE bool load_in_memory(struct site site, uint64_t base, vu32 low, vu32 high, struct rows *rows,
                                  uint64_t *touched)
{
    uint64_t address;
    struct reach reach = reach_in_memory(site, base, low, high, MG_READ, &address);
    *touched += address;
    return load(site, reach, MG_ADDRESS_GLOBAL, base, low, high, rows);
}

/* wave/handlers/zero_store.h says why such a store can be left out. */
ALWAYS_INLINE bool is_zero_into_hole(struct site site, struct reach reach, uint64_t address,
                                     const struct rows *rows)
{
    struct mg_tlb *tlb = site.wave->tlb;
    vu32 bits = rows->dwords[0] | rows->dwords[1] | rows->dwords[2] | rows->dwords[3];
    if (MG_LIKELY(any_active(site, bits != 0) || tlb->hole_credit <= 0))
        return false;
    reach.below = 0;
    reach.above = (uint32_t)mg_min(reach.above, mg_tlb_hole_above(tlb, address));
    return is_within(site, reach);
}

ALWAYS_INLINE bool store_in_memory(struct site site, uint64_t base, vu32 low, vu32 high, struct rows *rows,
                                   uint64_t *touched)
{
    uint64_t address;
    struct reach reach = reach_in_memory(site, base, low, high, MG_WRITE, &address);
    *touched += address;
    if (is_zero_into_hole(site, reach, address, rows))
        return true;
    site.wave->tlb->unfenced = true;
    mg_tlb_forget_hole(site.wave->tlb);
    return store_within(site, reach, rows) || fall_back(site, MG_ADDRESS_GLOBAL, base, low, high, rows, true);
}
