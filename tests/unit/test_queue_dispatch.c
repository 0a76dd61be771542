/* The state in which waves start, and the scratch protocol that provides part of it. */
#include <string.h>

#include "base/macros.h"
#include "queue_kernels.h"
#include "queue_rig.h"
#include "unit.h"

enum {
    SCRATCH_ENABLE = 1,
    GROUP_ID_X = 1 << 7,
    GROUP_IDS = 7 << 7,
    GROUP_INFO = 1 << 10,
    THREE_WORK_ITEM_IDS = 2 << 11,
    NEED_SCRATCH = 1,
    DONE_WITH_SCRATCH = 512,
    USE_SCRATCH_ONCE = 1 << 4,
    FIRMWARE_RECLAIMS = 1,
    RUNTIME_RECLAIMS = 2,
};

static const uint64_t scratch_base = 0x7000000000;

static uint64_t pair(const struct wave_record *wave, unsigned index)
{
    return wave->sgpr[index] | (uint64_t)wave->sgpr[index + 1] << 32;
}

static struct rig_descriptor *recorder(unsigned properties, unsigned user_sgprs, uint32_t rsrc2)
{
    struct rig_descriptor *kernel = rig_kernel(record_state, sizeof record_state);
    kernel->properties = properties;
    kernel->rsrc2 = user_sgprs << 1 | rsrc2;
    return kernel;
}

static void give_scratch(struct rig_queue *queue, unsigned waves, unsigned wavesize)
{
    queue->shared->scratch_base = scratch_base;
    queue->shared->tmpring_size = waves | wavesize << 12;
    queue->shared->scratch_max_use = UINT64_MAX;
}

static void gfx90a_gets_every_register_in_order(void **state)
{
    (void)state;
    rig_use_profile("mi210");
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    static const uint32_t resource[4] = {0x11, 0x22, 0x33, 0x44};
    memcpy(queue->shared->scratch_resource, resource, sizeof resource);
    give_scratch(queue, 8, 3);
    rig_run(queue, (uint64_t[8]){RIG_BARRIER_AND});

    struct rig_descriptor *kernel = recorder(0x7f, 15, SCRATCH_ENABLE | GROUP_IDS | GROUP_INFO);
    kernel->rsrc1 |= 0xc4 << 12 | 1 << 23; /* FLOAT_MODE, IEEE */
    struct rig_packet packet = rig_dispatch(kernel, rig.memory + 0x1230, 1, 128);
    packet.private_size = 38;
    rig_run(queue, &packet);

    assert_int_equal(records()->count, 2);
    for (unsigned i = 0; i < 2; i++) {
        const struct wave_record *wave = &records()->waves[i];
        unsigned index = wave->v0[0] / 64;
        assert_memory_equal(wave->sgpr, resource, sizeof resource);
        assert_int_equal(pair(wave, 4), rig_address(queue->ring) + 64);
        assert_int_equal(pair(wave, 6), rig_address(queue->shared));
        assert_int_equal(pair(wave, 8), RIG_BASE + 0x1230);
        assert_int_equal(pair(wave, 10), 1);
        assert_int_equal(pair(wave, 12), scratch_base);
        assert_int_equal(wave->sgpr[14], 40);
        assert_int_equal(wave->sgpr[15] | wave->sgpr[16] | wave->sgpr[17], 0);
        assert_int_equal(wave->sgpr[18] & 0x8000003f, index == 0 ? 0x80000002 : 2);
        assert_int_equal(wave->sgpr[19], index * 3072);
        assert_int_equal(wave->mode, 0x2c4);
    }
}

static void preloaded_arguments_skip_the_prologue(void **state)
{
    (void)state;
    uint32_t code[64 + MG_COUNT(record_state)] = {0xbf810000 /* s_endpgm */};
    memcpy(code + 64, record_state, sizeof record_state);
    struct rig_descriptor *kernel = rig_kernel(code, sizeof code);
    kernel->preload = 3 | 2 << 7;
    kernel->rsrc2 = 5 << 1 | GROUP_ID_X;
    static const uint32_t values[] = {10, 11, 12, 13, 14, 15};
    struct rig_packet packet = rig_dispatch(kernel, memcpy(rig_allocate(64), values, sizeof values), 1, 64);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(records()->count, 1);
    assert_memory_equal(&records()->waves[0].sgpr[2], ((uint32_t[]){12, 13, 14, 0}), 16);
}

static void an_uneven_grid_runs_each_work_item_once(void **state)
{
    (void)state;
    enum {
        X = 23,
        Y = 11,
        Z = 7
    };
    struct rig_packet packet = rig_dispatch(recorder(0, 0, GROUP_IDS | THREE_WORK_ITEM_IDS), NULL, 1, 1);
    packet.setup = 3;
    memcpy(packet.group_size, (uint16_t[]){10, 4, 5}, sizeof packet.group_size);
    memcpy(packet.grid_size, (uint32_t[]){X, Y, Z}, sizeof packet.grid_size);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);

    uint8_t runs[Z][Y][X] = {0};
    for (const struct wave_record *wave = records()->waves; wave < records()->waves + records()->count;
         wave++) {
        assert_int_equal(wave->exec & (wave->exec + 1), 0);
        for (int lane = 0; lane < __builtin_popcountll(wave->exec); lane++) {
            uint32_t x = wave->sgpr[0] * 10 + (wave->v0[lane] & 1023);
            uint32_t y = wave->sgpr[1] * 4 + (wave->v0[lane] >> 10 & 1023);
            uint32_t z = wave->sgpr[2] * 5 + (wave->v0[lane] >> 20);
            assert_true(x < X && y < Y && z < Z);
            runs[z][y][x]++;
        }
    }
    uint8_t once[sizeof runs];
    assert_memory_equal(runs, memset(once, 1, sizeof once), sizeof once);
}

static void an_empty_grid_completes(void **state)
{
    (void)state;
    struct rig_packet packet = rig_dispatch(recorder(0, 0, 0), NULL, 0, 64);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(records()->count, 0);
}

static void workgroups_run_only_on_the_cus_of_the_mask(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    /* With 8 XCCs of 4 engines, bit 8 is CU 0 of engine 1, and bit 32 is CU 1 of engine 0. */
    assert_int_equal(mg_gpu_set_cu_mask(queue->queue, (uint32_t[]){1 << 8, 1}, 64), 0);
    struct rig_packet packet = rig_dispatch(recorder(0, 0, 0), NULL, 200, 64);
    rig_run(queue, &packet);
    unsigned first = 0, second = 0;
    for (unsigned i = 0; i < records()->count; i++) {
        first += (records()->waves[i].hw_id & 0xff00) == 1 << 13;
        second += (records()->waves[i].hw_id & 0xff00) == 1 << 8;
    }
    assert_true(first > 0 && second > 0);
    assert_int_equal(first + second, 200);
}

static struct rig_signal *add_inactive_signal(struct rig_queue *queue)
{
    struct rig_signal *inactive = rig_signal(0);
    queue->shared->inactive_signal = rig_address(inactive);
    return inactive;
}

static struct rig_signal *submit_with_scratch(struct rig_queue *queue, uint32_t groups, uint32_t private_size)
{
    struct rig_packet packet = rig_dispatch(recorder(0, 0, SCRATCH_ENABLE), NULL, groups, 128);
    packet.private_size = private_size;
    return rig_submit(queue, &packet);
}

static void scratch_is_asked_for_before_the_packet_is_passed(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct rig_signal *inactive = add_inactive_signal(queue);
    give_scratch(queue, 1000, 1);
    submit_with_scratch(queue, 1, 16);
    const struct rig_signal *done = submit_with_scratch(queue, 500, 17);
    RIG_AWAIT(inactive->value == NEED_SCRATCH);
    assert_int_equal(queue->shared->read_index, 1);
    assert_int_equal(queue->shared->caps, FIRMWARE_RECLAIMS);

    give_scratch(queue, 1000, 2);
    rig_linger();
    assert_int_equal(records()->count, 2);
    inactive->value = 0;
    RIG_AWAIT(done->value == 0);

    /* Only the lowest slots are used: two for each thread, however large the grid. */
    assert_int_equal(records()->count, 1002);
    for (unsigned i = 2; i < records()->count; i++) {
        uint64_t offset = records()->waves[i].flat_scratch - scratch_base;
        assert_int_equal(offset % 2048, 0);
        assert_in_range(offset / 2048, 0, 2 * RIG_THREADS - 1);
    }
}

static void scratch_for_one_use_is_given_back(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct rig_signal *inactive = add_inactive_signal(queue);
    give_scratch(queue, 8, 1);
    queue->shared->properties = USE_SCRATCH_ONCE;
    const struct rig_signal *first = submit_with_scratch(queue, 1, 16);
    submit_with_scratch(queue, 1, 16);
    RIG_AWAIT(inactive->value == DONE_WITH_SCRATCH);
    assert_int_equal(first->value, 0);

    queue->shared->tmpring_size = 0;
    inactive->value = 0;
    rig_linger();
    assert_int_equal(inactive->value, 0);
    queue->shared->properties = 0;
    RIG_AWAIT(inactive->value == NEED_SCRATCH);
    assert_int_equal(records()->count, 2);
}

static void reclaimed_scratch_is_not_used_again(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct rig_signal *inactive = add_inactive_signal(queue);
    queue->shared->caps = RUNTIME_RECLAIMS;
    give_scratch(queue, 8, 1);
    submit_with_scratch(queue, 1, 16);
    const struct rig_signal *done = submit_with_scratch(queue, 1, 16);
    RIG_AWAIT(done->value == 0);

    rig_suspend(queue, true);
    for (unsigned xcc = 0; xcc < rig.profile.xccs; xcc++)
        assert_int_equal(queue->shared->last_use[xcc].main, 1);
    queue->shared->scratch_max_use = 1;
    queue->shared->alt_base = 2 * scratch_base;
    queue->shared->alt_tmpring_size = 8 | 1 << 12;
    queue->shared->alt_max_use = UINT64_MAX;
    memcpy(queue->shared->alt_limits, (uint32_t[]){128, 1, 1}, sizeof queue->shared->alt_limits);
    rig_suspend(queue, false);

    /* The alternate allocation serves grids within its limits. */
    submit_with_scratch(queue, 1, 16);
    submit_with_scratch(queue, 2, 16);
    RIG_AWAIT(inactive->value == NEED_SCRATCH);
    assert_int_equal(records()->count, 6);
    assert_int_equal(records()->waves[4].flat_scratch, 2 * scratch_base);
    assert_int_equal(queue->shared->last_use[0].alt, 2);
}

/* Its slots come in units of 256 bytes. */
static void rdna_asks_for_scratch_by_its_wave_size(void **state)
{
    (void)state;
    enum {
        WAVE32 = 1 << 10,
        NEED_WAVE32_SCRATCH = 1024
    };
    static const uint32_t end[] = {0xbfb60003 /* s_sendmsg sendmsg(MSG_DEALLOC_VGPRS) */, 0xbfb00000};
    rig_use_profile("strix-halo");
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct rig_signal *inactive = add_inactive_signal(queue);
    struct rig_descriptor *kernel = rig_kernel(end, sizeof end);
    struct rig_packet packet = rig_dispatch(kernel, NULL, 3, 64);
    packet.private_size = 24;
    for (unsigned lanes = 32; lanes <= 64; lanes *= 2) {
        kernel->properties = lanes == 32 ? WAVE32 : 0;
        const struct rig_signal *done = rig_submit(queue, &packet);
        RIG_AWAIT(inactive->value != 0);
        assert_int_equal(inactive->value, lanes == 32 ? NEED_WAVE32_SCRATCH : NEED_SCRATCH);
        give_scratch(queue, 1, 24 * lanes / 256);
        inactive->value = 0;
        RIG_AWAIT(done->value == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(gfx90a_gets_every_register_in_order),
        RIG_TEST(preloaded_arguments_skip_the_prologue),
        RIG_TEST(an_uneven_grid_runs_each_work_item_once),
        RIG_TEST(an_empty_grid_completes),
        RIG_TEST(workgroups_run_only_on_the_cus_of_the_mask),
        RIG_TEST(scratch_is_asked_for_before_the_packet_is_passed),
        RIG_TEST(scratch_for_one_use_is_given_back),
        RIG_TEST(reclaimed_scratch_is_not_used_again),
        RIG_TEST(rdna_asks_for_scratch_by_its_wave_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
