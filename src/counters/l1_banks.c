/* L1 takes four requests in a cycle, unless they need different lines from one bank of tags, or different
 * bytes from one bank of data. docs/prediction.md has the rules, and the timings that they come from. */
#include "counters/l1_banks.h"

#include "base/hash.h"
#include "base/macros.h"

enum {
    QUAD = 4,
    ROW = 16,
    TAG_BANKS = 4,
    DATA_BYTES = 64, /* Of all banks of data. */
};

/* What L1 is asked for in one cycle. */
struct requests {
    unsigned count;
    uint64_t addresses[QUAD];
};

/* The most different numbers that any bank has. */
static unsigned deepest_bank(const uint64_t *numbers, unsigned count, unsigned banks)
{
    uint8_t depths[DATA_BYTES / 4] = {0};
    unsigned deepest = 1;
    for (unsigned i = 0; i < count; i++) {
        unsigned first = 0;
        while (numbers[first] != numbers[i])
            first++;
        depths[numbers[i] & (banks - 1)] += first == i;
        deepest = mg_max(deepest, depths[numbers[i] & (banks - 1)]);
    }
    return deepest;
}

static unsigned serve(const struct requests *requests, unsigned bytes, unsigned line_shift)
{
    unsigned word_shift = bytes <= 4 ? 2 : bytes <= 8 ? 3 : 4, line_count = 0;
    uint64_t words[QUAD], lines[2 * QUAD];
    for (unsigned i = 0; i < requests->count; i++) {
        uint64_t first = requests->addresses[i] >> line_shift;
        uint64_t last = (requests->addresses[i] + bytes - 1) >> line_shift;
        words[i] = requests->addresses[i] >> word_shift;
        lines[line_count++] = first;
        if (last != first)
            lines[line_count++] = last;
    }
    return mg_max(deepest_bank(words, requests->count, DATA_BYTES >> word_shift),
                  deepest_bank(lines, line_count, TAG_BANKS));
}

static struct requests requests_of(const struct mg_footprint *footprint, uint64_t lanes)
{
    struct requests requests = {0};
    for (lanes &= footprint->lanes; lanes;)
        requests.addresses[requests.count++] = mg_footprint_address(footprint, mg_take_lane(&lanes));
    return requests;
}

/* Makes one request of each quad, if the lanes of every quad are neighbours in memory. */
static bool coalesce(const struct mg_footprint *footprint, struct requests *rows)
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += QUAD) {
        struct requests quad = requests_of(footprint, UINT64_C(0xf) << lane), *row = &rows[lane / ROW];
        uint64_t low = UINT64_MAX, high = 0;
        for (unsigned i = 0; i < quad.count; i++) {
            low = mg_min(low, quad.addresses[i]);
            high = mg_max(high, quad.addresses[i]);
        }
        if (!quad.count)
            continue;
        if (high - low >= (uint64_t)QUAD * footprint->bytes)
            return false;
        row->addresses[row->count++] = low;
    }
    return true;
}

static unsigned serve_wave(const struct mg_footprint *footprint, unsigned line_bytes)
{
    bool is_narrow = footprint->bytes <= 4;
    unsigned cycles = 0, line_shift = (unsigned)__builtin_ctz(line_bytes);
    struct requests rows[MG_MAX_LANES / ROW] = {0};
    if (is_narrow && coalesce(footprint, rows)) {
        for (unsigned row = 0; row < MG_MAX_LANES / ROW; row++)
            cycles += serve(&rows[row], QUAD * footprint->bytes, line_shift);
        return cycles;
    }
    /* A cycle takes one quad of a wide access, and one lane from each quad of a row of a narrow one. */
    for (unsigned row = 0; row < MG_MAX_LANES; row += ROW) {
        for (unsigned i = 0; i < QUAD; i++) {
            uint64_t lanes = is_narrow ? UINT64_C(0x1111) << i : UINT64_C(0xf) << (QUAD * i);
            struct requests requests = requests_of(footprint, lanes << row);
            cycles += serve(&requests, footprint->bytes, line_shift);
        }
    }
    return cycles;
}

unsigned mg_l1_banks_count(struct mg_l1_results *recent, const struct mg_footprint *footprint,
                           unsigned line_bytes)
{
    if (footprint->is_dense || footprint->low == footprint->high)
        return MG_MAX_LANES / (footprint->bytes <= 4 ? ROW : QUAD);
    if (!footprint->layout)
        return serve_wave(footprint, line_bytes);
    uint32_t start = (footprint->base + footprint->low) & (line_bytes - 1);
    struct mg_l1_result *result =
        &recent->results[mg_hash_mix((uintptr_t)footprint->layout, start) % MG_COUNT(recent->results)];
    if (result->layout != footprint->layout || result->start != start)
        *result = (struct mg_l1_result){footprint->layout, start, serve_wave(footprint, line_bytes)};
    return result->cycles;
}
