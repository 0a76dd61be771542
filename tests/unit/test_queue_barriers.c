/* gfx1250's clusters and named barriers. The registers' fields are those of the CDNA 5 manual. */
#include "queue_rig.h"
#include "unit.h"

/* clang-format off */
/* Each workgroup counts itself in its cluster's dword. After the barrier it records that, and its place. */
static const uint32_t meet_in_cluster[] = {
    0xb8841d5c,                         /* s_getreg_b32 s4, hwreg(HW_REG_IB_STS2, 21, 4) */
    0x96058373,                         /* s_mul_i32 s5, ttmp7, 3 */
    0x80057505,                         /* s_add_co_u32 s5, s5, ttmp9 */
    0xca100005, 0x01020081,             /* v_dual_mov_b32 v1, s5 :: v_dual_mov_b32 v2, 1 */
    0xee0d4000, 0x01010000, 0x00000001, /* global_atomic_add_u32 v1, v2, s[0:1] scale_offset */
    0xbe804ec3,                         /* s_barrier_signal -3 */
    0xbf94fffd,                         /* s_barrier_wait -3 */
    0xee050000, 0x00010002, 0x00000001, /* global_load_b32 v2, v1, s[0:1] scale_offset */
    0x87850405,                         /* s_lshl2_add_u32 s5, s5, s4 */
    0x7e020205,                         /* v_mov_b32 v1, s5 */
    0x7e060272,                         /* v_mov_b32 v3, ttmp6 */
    0xee06c000, 0x01010000, 0x00001801, /* global_store_b64 v1, v[2:3], s[0:1] offset:24 scale_offset */
    0xbfb00000,                         /* s_endpgm */
};

/* Wave 2 hands wave 0 a value across a barrier of two members, while wave 1 waits at the workgroup's. */
static const uint32_t hand_over[] = {
    0x9304ff74, 0x00050019,             /* s_bfe_u32 s4, ttmp8, 0x50019 */
    0xbefd00ff, 0x00020001,             /* s_mov_b32 m0, 0x20001 */
    0xbe80517d,                         /* s_barrier_init m0 */
    0xbe804ec1,                         /* s_barrier_signal -1 */
    0xbf94ffff,                         /* s_barrier_wait -1 */
    0xbf068104,                         /* s_cmp_eq_u32 s4, 1 */
    0xbfa20016,                         /* s_cbranch_scc1 last */
    0xbe805281,                         /* s_barrier_join 1 */
    0xca100080, 0x00000087,             /* v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 7 */
    0xbf068004,                         /* s_cmp_eq_u32 s4, 0 */
    0xbfa20006,                         /* s_cbranch_scc1 consumer */
    0xbf830001,                         /* s_sleep 1 */
    0xee068000, 0x00800000, 0x00000000, /* global_store_b32 v0, v1, s[0:1] */
    0xbe804e81,                         /* s_barrier_signal 1 */
    0xbfa0000b,                         /* s_branch last */
    /* consumer: */
    0xbe804e81,                         /* s_barrier_signal 1 */
    0xbf940001,                         /* s_barrier_wait 1 */
    0xee050000, 0x00000002, 0x00000000, /* global_load_b32 v2, v0, s[0:1] */
    0xbf950000,                         /* s_barrier_leave */
    0xbe855081,                         /* s_get_barrier_state s5, 1 */
    0x7e060205,                         /* v_mov_b32 v3, s5 */
    0xee06c000, 0x01000000, 0x00000400, /* global_store_b64 v0, v[2:3], s[0:1] offset:4 */
    /* last: */
    0xbe804ec1,                         /* s_barrier_signal -1 */
    0xbf94ffff,                         /* s_barrier_wait -1 */
    0xbfb00000,                         /* s_endpgm */
};
/* clang-format on */

static struct rig_descriptor *kernel_of_32_lanes(const uint32_t *code, size_t size)
{
    rig_use_profile("gfx1250");
    struct rig_descriptor *kernel = rig_kernel(code, size);
    kernel->properties |= 1 << 10;
    return kernel;
}

static void the_workgroups_of_a_cluster_wait_for_each_other(void **state)
{
    (void)state;
    struct rig_descriptor *kernel = kernel_of_32_lanes(meet_in_cluster, sizeof meet_in_cluster);
    const struct {
        uint32_t counts[6];
        struct {
            uint32_t seen, place;
        } groups[6 * 4];
    } *results = rig_allocate(sizeof *results);
    struct rig_packet packet = rig_dispatch(kernel, results, 1, 1);
    packet.header = 0;
    packet.setup = 2 << 8 | 3;
    packet.grid_size[0] = 3;
    packet.grid_size[1] = 0x10002; /* 3 x 2 x 1 clusters, */
    packet.grid_size[2] = 0x10202; /* of 2 x 2 x 1 workgroups */
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    rig_run(queue, &packet);
    for (unsigned n = 0; n < 6 * 4; n++) {
        assert_int_equal(results->groups[n].seen, 4);
        assert_int_equal(results->groups[n].place, 0x3011000 | (n & 2) << 3 | (n & 1));
    }

    packet.grid_size[2] = 0x10306;
    rig_submit(queue, &packet);
    RIG_AWAIT(rig.exceptions == MG_EXCEPTION_WORKGROUP_SIZE_INVALID);
}

static void a_named_barrier_holds_only_its_members(void **state)
{
    (void)state;
    struct rig_descriptor *kernel = kernel_of_32_lanes(hand_over, sizeof hand_over);
    kernel->rsrc3 = 1 << 14; /* Four named barriers */
    const uint32_t *results = rig_allocate(3 * sizeof *results);
    struct rig_packet packet = rig_dispatch(kernel, results, 1, 96);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(results[1], 7);
    assert_int_equal(results[2], 0x1000011); /* It is valid, and one member is left. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_workgroups_of_a_cluster_wait_for_each_other),
        RIG_TEST(a_named_barrier_holds_only_its_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
