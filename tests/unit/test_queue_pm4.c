/* PM4 compute queues. */
#include <string.h>

#include "base/macros.h"
#include "queue_kernels.h"
#include "queue_rig.h"
#include "unit.h"

enum {
    NOP = 0x10,
    DISPATCH_DIRECT = 0x15,
    DISPATCH_INDIRECT,
    PRED_EXEC = 0x23,
    WRITE_DATA = 0x37,
    WAIT_REG_MEM = 0x3c,
    INDIRECT_BUFFER = 0x3f,
    COPY_DATA,
    RELEASE_MEM = 0x49,
    SET_SH_REG = 0x76
};
enum {
    START_X = 0x204,
    PGM_LO = 0x20c,
    SCRATCH_BASE_LO = 0x210,
    TMPRING_SIZE = 0x218,
    USER_DATA_0 = 0x240
};
enum {
    SHADER_ENABLE = 1,
    PARTIAL_GROUPS = 2,
    START_AT_ORIGIN = 4
};

#define WRITE(host, value) RIG_PM4(WRITE_DATA, 5), 5 << 8, RIG_AT(host), value

/* Also gives it scratch of 1 KiB a wave, two user SGPRs, and the workgroup's x after them. */
static void set_kernel(struct rig_queue *queue, const uint32_t *code, size_t size,
                       const volatile void *argument)
{
    uint64_t address = rig_address(memcpy(rig_allocate(size), code, size));
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 4), PGM_LO, address >> 8, 0);
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 6), SCRATCH_BASE_LO, 0x70000000, 0, 1, 1 | 2 << 1 | 1 << 7);
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 3), TMPRING_SIZE, 64 | 1 << 12);
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 4), USER_DATA_0, RIG_AT(argument));
}

static _Atomic uint32_t *submit_release(struct rig_queue *queue)
{
    _Atomic uint32_t *done = rig_allocate(sizeof *done);
    RIG_SUBMIT(queue, RIG_PM4(RELEASE_MEM, 8), 0x514, 1 << 29 | 2 << 24, RIG_AT(done), 1, 0, 77);
    return done;
}

static void a_dispatch_takes_its_state_from_the_registers(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_PM4);
    set_kernel(queue, record_state, sizeof record_state, rig.memory + 0x120);
    /* Workgroups 5 to 7, of 64 work-items but for the last, which has 10. */
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 8), START_X, 5, 0, 0, 64 | 10 << 16, 1, 1);
    RIG_SUBMIT(queue, RIG_PM4(DISPATCH_DIRECT, 5), 8, 1, 1, SHADER_ENABLE | PARTIAL_GROUPS);
    submit_release(queue);
    RIG_AWAIT(rig.interrupts == 1);
    assert_int_equal(rig.last_interrupt, 77);

    assert_int_equal(records()->count, 3);
    unsigned seen = 0;
    for (const struct wave_record *wave = records()->waves; wave < records()->waves + 3; wave++) {
        seen |= 1U << wave->sgpr[2];
        assert_int_equal(wave->sgpr[0], RIG_BASE + 0x120);
        assert_int_equal(wave->exec, wave->sgpr[2] == 7 ? 0x3ff : UINT64_MAX);
        assert_in_range(wave->flat_scratch, 0x7000000000, 0x7000000000 + (RIG_THREADS - 1) * 1024);
    }
    assert_int_equal(seen, 0xe0);
}

static void dispatches_overlap_and_a_release_waits_for_them(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_PM4);
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    meeting->expected = 100;
    const uint32_t *grid = memcpy(rig_allocate(12), (uint32_t[]){1, 2, 3}, 12);
    set_kernel(queue, meet, sizeof meet, meeting);
    RIG_SUBMIT(queue, RIG_PM4(SET_SH_REG, 8), START_X, 9, 9, 9, 64, 1, 1);
    RIG_SUBMIT(queue, RIG_PM4(DISPATCH_DIRECT, 5), 4, 1, 1, SHADER_ENABLE | START_AT_ORIGIN);
    RIG_SUBMIT(queue, RIG_PM4(DISPATCH_INDIRECT, 4), RIG_AT(grid), SHADER_ENABLE | START_AT_ORIGIN);
    const _Atomic uint32_t *done = submit_release(queue);
    RIG_AWAIT(meeting->arrived == 10);
    rig_linger();
    assert_int_equal(*done, 0);
    meeting->expected = 10;
    RIG_AWAIT(*done == 1);
}

static void commands_wrap_round_the_ring(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_PM4);
    _Atomic uint32_t *words = rig_allocate(200 * sizeof *words);
    for (uint32_t i = 0; i < 200; i++)
        RIG_SUBMIT(queue, 0x80000000, 0xffff1000, RIG_PM4(NOP, 2), 0, WRITE(&words[i], i));
    RIG_AWAIT(queue->shared->read_index == 200 * 9 % 256 && words[199] != 0);
    for (uint32_t i = 0; i < 200; i++)
        assert_int_equal(words[i], i);
}

static void indirect_buffers_nest_and_obey_predicates(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_PM4);
    _Atomic uint32_t *words = rig_allocate(4 * sizeof *words);
    const uint32_t inner[] = {RIG_PM4(PRED_EXEC, 2), 1 << 24 | 5, WRITE(&words[0], 1),
                              RIG_PM4(PRED_EXEC, 2), 2 << 24 | 5, WRITE(&words[0], 2)};
    const uint32_t outer[] = {RIG_PM4(INDIRECT_BUFFER, 4),
                              rig_address(memcpy(rig_allocate(256), inner, sizeof inner)),
                              0,
                              MG_COUNT(inner),
                              RIG_PM4(COPY_DATA, 6),
                              2 | 2 << 8,
                              RIG_AT(&words[0]),
                              RIG_AT(&words[1])};
    uint32_t *buffer = memcpy(rig_allocate(sizeof outer), outer, sizeof outer);
    RIG_SUBMIT(queue, RIG_PM4(INDIRECT_BUFFER, 4), RIG_AT(buffer), MG_COUNT(outer));
    RIG_SUBMIT(queue, RIG_PM4(WAIT_REG_MEM, 7), 1 << 6 | 3, 0x106, 0x107, ~0U, ~0U, 4); /* an HDP flush */
    RIG_SUBMIT(queue, WRITE(&words[2], 3));
    RIG_AWAIT(words[2] == 3);
    assert_int_equal(words[0], 1);
    assert_int_equal(words[1], 1);
}

static void bad_commands_stop_the_queue(void **state)
{
    (void)state;
    uint32_t *recursive = rig_allocate(32);
    memcpy(recursive, (uint32_t[]){RIG_PM4(INDIRECT_BUFFER, 4), RIG_AT(recursive), 5, 0x80000000}, 20);
    const uint32_t commands[][4] = {
        {RIG_PM4(SET_SH_REG, 4), 0x27f},
        {RIG_PM4(SET_SH_REG, 4), 0x0c},
        {0x12345678},
        {RIG_PM4(INDIRECT_BUFFER, 4), RIG_AT(recursive), 5},
        {RIG_PM4(INDIRECT_BUFFER, 4), RIG_AT(recursive), 3},
    };
    for (unsigned i = 0; i < MG_COUNT(commands); i++) {
        struct rig_queue *queue = rig_queue(MG_QUEUE_PM4);
        rig.exceptions = 0;
        rig_submit_dwords(queue, commands[i], 4);
        submit_release(queue);
        RIG_AWAIT(rig.exceptions != 0);
    }
    assert_int_equal(rig.interrupts, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_dispatch_takes_its_state_from_the_registers),
        RIG_TEST(dispatches_overlap_and_a_release_waits_for_them),
        RIG_TEST(commands_wrap_round_the_ring),
        RIG_TEST(indirect_buffers_nest_and_obey_predicates),
        RIG_TEST(bad_commands_stop_the_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
