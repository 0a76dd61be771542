/* Scalar loads, and loads and stores of consecutive dwords by a whole wave, in line. Each returns false,
 * having moved nothing, where it leaves the access to its handler. */
#pragma once

#include "wave/handlers/elements.h"
#include "wave/handlers/prefetch.h"
#include "wave/memory.h"

/* The fields of a step, as constants. `number` tells it from others in place of its pc. */
struct site {
    bool stores;
    enum mg_address_form form;
    uint32_t data, address, base;
    int64_t offset;
    unsigned pattern, shift;
    bool pattern_is_known, is_signed;
    unsigned number;
};

ALWAYS_INLINE uint32_t dword_at(const uint8_t *from, unsigned bytes, bool is_signed)
{
    uint32_t value = load_small(from, bytes);
    return is_signed ? (uint32_t)mg_sign_extend(value, 8 * bytes) : value;
}

ALWAYS_INLINE bool try_scalar_load(struct mg_wave *wave, struct mg_tlb *tlb, uint32_t dst, uint64_t address,
                                   unsigned bytes, bool is_signed, unsigned number)
{
    uint8_t *host;
    if (!wave->spin.is_advancing || !mg_tlb_find_in_window(tlb, number, address, bytes, false, &host))
        return false;
    if (bytes < 4)
        *mg_step_register(wave, dst) = dword_at(host, bytes, is_signed);
    else
        __builtin_memcpy(mg_step_register(wave, dst), host, bytes);
    return true;
}

ALWAYS_INLINE bool is_in_order(struct mg_wave *wave, struct site site, struct mg_pattern *pattern,
                               uint64_t lanes)
{
    if (site.pattern_is_known)
        return pattern->stride == 4 && pattern->kind == MG_PATTERN_LINEAR && pattern->above != UINT64_MAX;
    const uint32_t *values = mg_step_register(wave, site.address);
    struct indices indices = {values, site.shift, site.is_signed || site.form == MG_ADDRESS_LDS};
    return site.shift <= 2 &&
           (site.form != MG_ADDRESS_GLOBAL || is_linear(values + MG_MAX_LANES, lanes, 0)) &&
           find_linear_pattern(pattern, indices, lanes, 4 >> site.shift);
}

/* `slices` is NULL if they follow each other. */
ALWAYS_INLINE void move_dwords(uint32_t *data, uint8_t *host, const int32_t *slices, unsigned lane_count,
                               bool stores)
{
#pragma GCC unroll 8
    for (unsigned done = 0; done < lane_count; done += LANES) {
        unsigned lane = stores ? done : lane_count - LANES - done;
        uint8_t *start = host + (slices ? slices[lane] : (int32_t)lane * 4);
        if (stores)
            store_in_order(start, data + lane, 4);
        else
            load_in_order((vu32 *)(data + lane), start, 4);
    }
}

/* The rows of a tile are consecutive only within a slice, which the first access through a register finds
 * out. */
ALWAYS_INLINE bool try_in_lds(struct mg_wave *wave, struct site site, struct mg_pattern *pattern,
                              unsigned lane_count)
{
    if (!site.stores && wave->budget < wave->spin.lds_budget)
        return false;
    bool by_slice =
        site.pattern_is_known && pattern->kind == MG_PATTERN_LINEAR_SLICES && pattern->stride == 4;
    if (!by_slice && !is_in_order(wave, site, pattern, UINT64_MAX >> (MG_MAX_LANES - lane_count)))
        return false;
    int64_t into = (int64_t)pattern->offset + site.offset, above = (int64_t)wave->lds_size - 4 - into;
    if ((into | above) < 0 || !pattern_fits(pattern, into, above))
        return false;
    uint32_t *data = mg_step_register(wave, site.data);
    if (by_slice)
        move_dwords(data, wave->lds + into, pattern->apart, lane_count, site.stores);
    else
        move_dwords(data, wave->lds + into, NULL, lane_count, site.stores);
    return true;
}

ALWAYS_INLINE bool try_in_memory(struct mg_wave *wave, struct mg_tlb *tlb, struct site site,
                                 struct mg_pattern *pattern, unsigned lane_count)
{
    uint32_t *data = mg_step_register(wave, site.data);
    if ((site.stores &&
         MG_UNLIKELY(!data[0] && !data[lane_count - 1] && wave->executor->holes.lookup_budget > 0)) ||
        !is_in_order(wave, site, pattern, UINT64_MAX >> (MG_MAX_LANES - lane_count)))
        return false;
    uint64_t base = site.form == MG_ADDRESS_BASED
                        ? mg_step_read64(wave, site.base)
                        : (uint64_t)mg_step_register(wave, site.address)[MG_MAX_LANES] << 32;
    uint8_t *host;
    if (!mg_tlb_find_in_window(tlb, site.number, base + pattern->offset + (uint64_t)site.offset,
                               lane_count * 4, site.stores, &host))
        return false;
    const uint8_t *later = later_access(wave, site.number, host);
    move_dwords(data, host, NULL, lane_count, site.stores);
#pragma GCC unroll 4
    for (unsigned done = 0; done < lane_count * 4; done += CACHE_LINE)
        __builtin_prefetch(later + done);
    if (site.stores)
        mg_memory_note_store(wave->executor);
    return true;
}

ALWAYS_INLINE bool try_access(struct mg_wave *wave, struct mg_tlb *tlb, struct site site, unsigned lane_count)
{
    struct mg_pattern *pattern = &wave->executor->patterns[site.pattern];
    return wave->spin.is_advancing &&
           (site.form == MG_ADDRESS_LDS ? try_in_lds(wave, site, pattern, lane_count)
                                        : try_in_memory(wave, tlb, site, pattern, lane_count));
}
