/* Bank conflicts and FLOPs, on cases that are worked out here from the rules in docs/counters.md, and
 * the times of collectives and jobs. */
#include "base/macros.h"
#include "counters/banks.h"
#include "counters/cost.h"
#include "counters/l1_banks.h"
#include "performance/replay.h"
#include "unit.h"

enum {
    ATOMIC = MG_READ | MG_WRITE
};

static unsigned conflicts_of(enum mg_target target, unsigned rights, struct mg_footprint *footprint)
{
    footprint->low = UINT32_MAX;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        uint32_t offset = footprint->offsets[mg_take_lane(&lanes)];
        footprint->low = mg_min(footprint->low, offset);
        footprint->high = mg_max(footprint->high, offset);
    }
    struct mg_access_plan plan = {.rights = rights, .is_atomic = rights == ATOMIC};
    return mg_banks_count(target, &plan, footprint, mg_isa_usual_lanes(target)).conflicts;
}

static unsigned strided(enum mg_target target, unsigned rights, unsigned bytes, unsigned stride,
                        unsigned lanes)
{
    struct mg_footprint footprint = {MG_IN_LDS, bytes, .lanes = UINT64_MAX >> (64 - lanes)};
    for (unsigned lane = 0; lane < lanes; lane++)
        footprint.offsets[lane] = lane * stride;
    return conflicts_of(target, rights, &footprint);
}

/* Whether lane 0 and another, on the same banks, are served in one phase. */
static bool meets_lane_0(enum mg_target target, unsigned rights, unsigned bytes, unsigned lane)
{
    struct mg_footprint footprint = {MG_IN_LDS, bytes, .lanes = 1 | UINT64_C(1) << lane};
    footprint.offsets[lane] = 256;
    return conflicts_of(target, rights, &footprint);
}

static uint64_t phase_of_lane_0(enum mg_target target, unsigned rights, unsigned bytes)
{
    uint64_t lanes = 1;
    for (unsigned lane = 1; lane < mg_isa_usual_lanes(target); lane++)
        lanes |= (uint64_t)meets_lane_0(target, rights, bytes, lane) << lane;
    return lanes;
}

static void neighbours_and_broadcasts_have_no_conflicts(void **state MG_UNUSED)
{
    for (enum mg_target target = 0; target < MG_TARGET_COUNT; target++) {
        for (unsigned bytes = 1; bytes <= 16; bytes *= 2) {
            assert_int_equal(strided(target, MG_READ, bytes, bytes, mg_isa_usual_lanes(target)), 0);
            assert_int_equal(strided(target, MG_WRITE, bytes, bytes, mg_isa_usual_lanes(target)), 0);
            assert_int_equal(strided(target, MG_READ, bytes, 0, mg_isa_usual_lanes(target)), 0);
        }
    }
}

/* rocprofiler-compute's tutorial measured this on MI200: each further lane on the bank costs a cycle. */
static void each_lane_on_a_bank_costs_a_cycle(void **state MG_UNUSED)
{
    for (unsigned lanes = 1; lanes <= 20; lanes++)
        assert_int_equal(strided(MG_GFX90A, MG_READ, 4, 128, lanes), lanes - 1);
}

static void strides_of_dwords(void **state MG_UNUSED)
{
    assert_int_equal(strided(MG_GFX942, MG_READ, 4, 8, 64), 2 * 1);
    assert_int_equal(strided(MG_GFX942, MG_READ, 4, 128, 64), 2 * 31);
    assert_int_equal(strided(MG_GFX942, MG_READ, 4, 132, 64), 0);
    assert_int_equal(strided(MG_GFX1100, MG_WRITE, 4, 64, 32), 15);
    assert_int_equal(strided(MG_GFX942, ATOMIC, 4, 0, 64), 2 * 31);
}

static void only_wide_reads_reach_the_64_banks_of_gfx950(void **state MG_UNUSED)
{
    assert_int_equal(strided(MG_GFX942, MG_READ, 8, 128, 2), 1);
    assert_int_equal(strided(MG_GFX950, MG_READ, 8, 128, 2), 0);
    assert_int_equal(strided(MG_GFX950, MG_WRITE, 8, 128, 2), 1);
    assert_int_equal(strided(MG_GFX950, MG_READ, 16, 256, 64), 4 * 15);
    assert_int_equal(strided(MG_GFX942, MG_READ, 16, 128, 64), 8 * 7);
}

static uint64_t lanes_from(unsigned first, unsigned last)
{
    return (UINT64_C(2) << last) - (UINT64_C(1) << first);
}

static void phases_are_those_that_were_measured(void **state MG_UNUSED)
{
    uint64_t crossed = lanes_from(0, 3) | lanes_from(20, 23);
    assert_int_equal(phase_of_lane_0(MG_GFX942, MG_READ, 16), crossed);
    assert_int_equal(phase_of_lane_0(MG_GFX1100, MG_READ, 16), crossed);
    assert_int_equal(phase_of_lane_0(MG_GFX950, MG_READ, 12), crossed);
    assert_int_equal(phase_of_lane_0(MG_GFX950, MG_READ, 16),
                     lanes_from(0, 3) | lanes_from(12, 15) | lanes_from(20, 27));
    assert_int_equal(phase_of_lane_0(MG_GFX1201, MG_READ, 16), lanes_from(0, 7));
    assert_int_equal(phase_of_lane_0(MG_GFX942, MG_WRITE, 16), lanes_from(0, 7));
    assert_int_equal(phase_of_lane_0(MG_GFX942, MG_READ, 8), lanes_from(0, 15));
    assert_int_equal(phase_of_lane_0(MG_GFX950, MG_READ, 8), lanes_from(0, 31));
}

static struct mg_cost cost_of(enum mg_op op)
{
    return mg_cost_of(
        &(struct mg_instruction){.op = op, .target = MG_GFX950, .format = MG_FORMAT_VOP3, .lanes = 64});
}

/* gpu-strides, of RRZE's gpu-benches, on an MI210. Its lanes form rows, and load at eight offsets in turn. */
static void l1_takes_what_was_measured(void **state MG_UNUSED)
{
    static const struct {
        unsigned bytes, stride, row_lanes, pitch;
        double cycles_of_32_lanes;
    } measured[] = {
        {4, 0, 64, 0, 2.18},   {4, 1, 64, 0, 2.18},    {4, 2, 64, 0, 16.1},   {4, 3, 64, 0, 8.1},
        {4, 4, 64, 0, 32.2},   {4, 5, 64, 0, 14.1},    {4, 17, 64, 0, 24.2},  {4, 21, 64, 0, 14.1},
        {8, 1, 64, 0, 8.1},    {8, 4, 64, 0, 16.1},    {8, 8, 64, 0, 32.2},   {8, 10, 64, 0, 12.1},
        {8, 25, 64, 0, 8.1},   {8, 31, 64, 0, 28.2},   {4, 1, 2, 4098, 24.2}, {4, 1, 4, 4098, 7.5},
        {4, 1, 8, 4098, 4.03}, {4, 1, 16, 4098, 2.18}, {8, 1, 1, 4098, 24.2}, {8, 1, 2, 4098, 12.1},
    };
    struct mg_l1_results recent = {0};
    for (size_t i = 0; i < MG_COUNT(measured); i++) {
        unsigned bytes = measured[i].bytes, row_lanes = measured[i].row_lanes, cycles = 0;
        uint32_t offsets[MG_MAX_LANES];
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
            offsets[lane] =
                bytes * (lane % row_lanes * measured[i].stride + (lane / row_lanes + 1) * measured[i].pitch);
        for (unsigned offset = 0; offset < 32; offset += 4) {
            struct mg_footprint footprint = {MG_IN_GLOBAL, bytes, .lanes = UINT64_MAX};
            mg_footprint_take_offsets(&footprint, offsets, bytes * offset);
            cycles += mg_l1_banks_count(&recent, &footprint, 64);
        }
        assert_in_range(100 * cycles / 16.0 / measured[i].cycles_of_32_lanes, 90, 101);
    }
}

static void operations_of_instructions(void **state MG_UNUSED)
{
    static const struct {
        enum mg_op op;
        unsigned operations;
        enum mg_number number;
    } cases[] = {
        {MG_OP_v_subrev_f32, 1, MG_NUMBER_F32},
        {MG_OP_v_fmac_f64, 2, MG_NUMBER_F64},
        {MG_OP_v_pk_fma_f32, 4, MG_NUMBER_F32},
        {MG_OP_v_pk_mul_f16, 2, MG_NUMBER_F16},
        {MG_OP_v_dot2_f32_bf16, 4, MG_NUMBER_BF16},
        {MG_OP_v_exp_f32, 1, MG_NUMBER_F32},
        {MG_OP_v_mfma_f32_16x16x32_bf16, 2 * 16 * 16 * 32, MG_NUMBER_BF16},
        {MG_OP_v_mfma_f32_16x16x1_4b_f32, 4 * 2 * 16 * 16, MG_NUMBER_F32},
        {MG_OP_v_mfma_f64_4x4x4_4b_f64, 4 * 2 * 4 * 4 * 4, MG_NUMBER_F64},
        {MG_OP_v_mfma_i32_16x16x32_i8, 2 * 16 * 16 * 32, MG_NUMBER_INTEGER},
        {MG_OP_v_wmma_f32_16x16x16_bf16, 2 * 16 * 16 * 16, MG_NUMBER_BF16},
    };
    for (size_t i = 0; i < MG_COUNT(cases); i++) {
        assert_int_equal(cost_of(cases[i].op).operations, cases[i].operations);
        assert_int_equal(cost_of(cases[i].op).number, cases[i].number);
    }
    const enum mg_op others[] = {MG_OP_v_max_f32, MG_OP_v_cvt_f16_f32, MG_OP_v_mul_lo_u32, MG_OP_v_ldexp_f32};
    for (size_t i = 0; i < MG_COUNT(others); i++)
        assert_int_equal(cost_of(others[i]).operations, 0);
}

static void every_matrix_product_has_a_size(void **state MG_UNUSED)
{
    for (enum mg_op op = MG_OP_INVALID + 1; op < MG_OP_COUNT; op++)
        if (cost_of(op).class == MG_MIX_MATRIX)
            assert_in_range(cost_of(op).operations, 512, 1 << 18);
}

/* The times are of rccl-tests on 8 MI300X, from hisohara/ai-scripts. */
static void an_all_reduce_takes_what_was_measured(void **state MG_UNUSED)
{
    static const struct {
        int64_t bytes;
        double microseconds;
    } measured[] = {{4096, 13.72}, {1 << 20, 28.39}, {1 << 24, 149.9}, {1 << 30, 5990.7}};
    const struct mg_chip chip = {MG_GFX942, .link_megabytes_per_second = 64000};
    for (size_t i = 0; i < MG_COUNT(measured); i++) {
        struct mg_call call = {.size = 8, .operation = MG_CALL_ALL_REDUCE, .count = measured[i].bytes};
        assert_in_range(mg_model_call(&chip, &call, 1).ns / measured[i].microseconds, 950, 1050);
    }
}

static void kernels_hide_the_communication_that_they_overlap(void **state MG_UNUSED)
{
    struct mg_replayed replayed[] = {
        {.is_shown = true, .start = 0, .end = 100},
        {.is_shown = true, .start = 20, .end = 60},
        {.is_shown = true, .is_communication = true, .start = 70, .end = 150},
        {.is_shown = true, .start = 140, .end = 200},
    };
    const struct mg_event_kernel kernel = {.event.kind = MG_EVENT_KERNEL};
    struct mg_slice slices[MG_COUNT(replayed)];
    for (uint32_t i = 0; i < MG_COUNT(slices); i++)
        slices[i] = (struct mg_slice){.start = i, .event = &kernel.event};
    json_auto_t *name = json_string("kernel");
    const struct mg_timeline timeline = {.slices = slices,
                                         .slice_count = MG_COUNT(slices),
                                         .labels = &(struct mg_label){.text = name},
                                         .label_count = 1,
                                         .tracks = &(struct mg_track){0}};
    json_auto_t *job = mg_replay_describe(&(struct mg_replay){.slices = replayed}, &timeline);
    assert_int_equal(mg_field(job, "total_ns"), 200);
    assert_int_equal(mg_field(job, "compute_ns"), 160);
    assert_int_equal(mg_field(job, "communication_ns"), 80);
    assert_int_equal(mg_field(job, "hidden_ns"), 30 + 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_and_broadcasts_have_no_conflicts),
        cmocka_unit_test(each_lane_on_a_bank_costs_a_cycle),
        cmocka_unit_test(strides_of_dwords),
        cmocka_unit_test(only_wide_reads_reach_the_64_banks_of_gfx950),
        cmocka_unit_test(phases_are_those_that_were_measured),
        cmocka_unit_test(l1_takes_what_was_measured),
        cmocka_unit_test(operations_of_instructions),
        cmocka_unit_test(every_matrix_product_has_a_size),
        cmocka_unit_test(an_all_reduce_takes_what_was_measured),
        cmocka_unit_test(kernels_hide_the_communication_that_they_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
