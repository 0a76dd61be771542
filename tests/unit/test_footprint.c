/* The checkers' footprints of whole waves have the bytes that the interpreter finds lane by lane. */
#include "base/hash.h"
#include "check/footprint.h"
#include "unit.h"
#include "wave/memory.h"

enum {
    ROUNDS = 30000,
    BASE_SGPR = 4,
    OFFSET_SGPR = 8,
};

static struct mg_wave wave = {
    .lanes = MG_MAX_LANES,
    .lds_size = UINT32_MAX,
    .scratch = UINT64_C(7) << 32,
    .shared_aperture = 0x10000,
    .private_aperture = 0x20000,
};

static uint32_t below(uint32_t limit)
{
    static uint64_t state;
    return (uint32_t)((state = mg_hash_mix(state, 0)) % limit);
}

#define ONE_OF(...) ((const uint64_t[]){__VA_ARGS__}[below(MG_COUNT(((const uint64_t[]){__VA_ARGS__})))])

/* Few layouts, so that they come again, and now and then one that differs in a single lane. */
static void choose_addresses(uint32_t start, uint32_t upper, unsigned bytes)
{
    uint32_t stride = ONE_OF(0, bytes, -bytes), row = ONE_OF(16, 64);
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++) {
        wave.vgpr[0][lane] = start + lane % row * stride + lane / row * 1024;
        wave.vgpr[1][lane] = upper;
    }
    if (!below(4))
        wave.vgpr[0][below(MG_MAX_LANES)] += 4;
    if (upper < wave.shared_aperture && !below(8))
        wave.vgpr[1][below(MG_MAX_LANES)]++;
}

static struct mg_access_plan choose_access(void)
{
    struct mg_access_plan plan = {.bytes = ONE_OF(1, 4, 16)};
    enum mg_address_form form = below(MG_ADDRESS_BUFFER + 1);
    plan.step = (struct mg_step){
        .src = {mg_step_vgpr(0), mg_step_sgpr(BASE_SGPR), mg_step_sgpr(OFFSET_SGPR)},
        .access = {.bytes = (uint8_t)plan.bytes, .form = form, .has_offset = below(4)},
        .offset = 16 * below(4),
    };
    uint32_t upper = form == MG_ADDRESS_FLAT ? ONE_OF(5, wave.shared_aperture, wave.private_aperture) : 5;
    bool may_wrap = upper == 5 && form <= MG_ADDRESS_BASED && !below(4);
    choose_addresses(may_wrap ? -16 * below(256) : 4096 + 16 * below(256), upper, plan.bytes);

    uint32_t *resource = &wave.sgpr[BASE_SGPR];
    bool is_scratch = form == MG_ADDRESS_BUFFER && below(2);
    resource[0] = 0;
    resource[1] = is_scratch ? 7 | 1U << 31 : 5;
    resource[2] = ONE_OF(6000, 1 << 20);
    resource[3] = is_scratch ? 7 << 21 : 4 << 15;
    wave.sgpr[OFFSET_SGPR] = 256 * below(3);
    return plan;
}

static uint64_t address_of(const struct mg_access_plan *plan, enum mg_memory_kind kind, unsigned lane)
{
    struct mg_place place = mg_memory_locate(&wave, &plan->step, lane, plan->bytes);
    assert_int_equal(kind, place.in_lds ? MG_IN_LDS : place.dword_stride ? MG_IN_SCRATCH : MG_IN_GLOBAL);
    uint64_t within = place.address - wave.scratch;
    return kind == MG_IN_SCRATCH ? within / place.dword_stride * 4 + within % 4 : place.address;
}

static void check_footprint(const struct mg_access_plan *plan, const struct mg_footprint *footprint)
{
    struct mg_span spans[MG_MAX_LANES], joined = {0};
    unsigned count = mg_footprint_spans(footprint, spans), span = 0;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint64_t address = address_of(plan, footprint->kind, lane);
        assert_int_equal(mg_footprint_address(footprint, lane), address);
        lowest = mg_min(lowest, address);
        highest = mg_max(highest, address);
        if (joined.end && (address < joined.start || address > joined.end)) {
            assert_memory_equal(&spans[span++], &joined, sizeof joined);
            joined.end = 0;
        }
        joined.start = joined.end ? joined.start : address;
        joined.end = mg_max(joined.end, address + footprint->bytes);
    }
    assert_memory_equal(&spans[span], &joined, sizeof joined);
    assert_int_equal(count, span + 1);
    assert_int_equal(footprint->base + footprint->low, lowest);
    assert_int_equal(footprint->base + footprint->high, highest);
}

static void footprints_agree_with_their_lanes(void **state)
{
    (void)state;
    wave.features = mg_isa_features(MG_GFX90A);
    mg_wave_set_sgpr_pair(&wave, MG_SGPR_FLAT_SCRATCH, wave.scratch);
    unsigned recognised = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct mg_access_plan plan = choose_access();
        uint64_t active = ONE_OF(UINT64_MAX, UINT32_MAX, UINT64_MAX << 5, 0x0f0f0f0f0f0f0f0f), seen = 0;
        struct mg_footprint footprint;
        for (uint64_t lanes = active; mg_footprint_next(&wave, &plan, &lanes, &footprint);) {
            check_footprint(&plan, &footprint);
            seen |= footprint.lanes;
            recognised += footprint.layout != NULL;
        }
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
            assert_int_equal(seen >> lane & 1,
                             active >> lane & 1 &&
                                 mg_memory_locate(&wave, &plan.step, lane, plan.bytes).bytes);
    }
    assert_true(recognised > ROUNDS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(footprints_agree_with_their_lanes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
