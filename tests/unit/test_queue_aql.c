/* AQL queues: the order of packets, barriers, signals, PM4 buffers and bad packets. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "queue_kernels.h"
#include "queue_rig.h"
#include "unit.h"

enum {
    PM4_WRITE_DATA = 0x37,
    PM4_WAIT_REG_MEM = 0x3c,
    PM4_INDIRECT_BUFFER = 0x3f,
    PM4_ACQUIRE_MEM = 0x58
};

static const uint64_t empty_barrier[8] = {RIG_BARRIER_AND};

static struct rig_signal *submit_meeting(struct rig_queue *queue, struct meeting *meeting, bool barrier_bit)
{
    struct rig_packet packet = rig_dispatch(rig_kernel(meet, sizeof meet), meeting, 1, 64);
    packet.header = RIG_DISPATCH | (barrier_bit ? RIG_BARRIER_BIT : 0);
    return rig_submit(queue, &packet);
}

static struct rig_signal *submit_pm4(struct rig_queue *queue, const uint32_t *commands, size_t size)
{
    uint32_t *buffer = memcpy(rig_allocate(size), commands, size);
    uint32_t packet[16] = {1 << 16, RIG_PM4(PM4_INDIRECT_BUFFER, 4), RIG_AT(buffer), size / 4 | 1 << 23, 10};
    return rig_submit(queue, packet);
}

static void expect_blocked(const struct rig_signal *done)
{
    rig_linger();
    assert_int_equal(done->value, 1);
}

static void the_ring_wraps_and_slots_come_back_invalid(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    const struct rig_signal *last = NULL;
    for (unsigned i = 0; i < 5 * RIG_RING_PACKETS; i++)
        last = submit_meeting(queue, meeting, i % 3 == 0);
    RIG_AWAIT(last->value == 0);
    assert_int_equal(meeting->arrived, 5 * RIG_RING_PACKETS);
    assert_int_equal(queue->shared->read_index, 5 * RIG_RING_PACKETS);
}

static void completion_writes_the_value_the_mailbox_and_the_time(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    uint64_t *mailbox = rig_allocate(sizeof *mailbox);
    queue->shared->properties = 1 << 3; /* profiling */
    rig_suspend(queue, true);
    struct rig_signal *done = submit_meeting(queue, rig_allocate(sizeof(struct meeting)), true);
    *done = (struct rig_signal){.value = 5, .mailbox = rig_address(mailbox), .event_id = 0x321};

    uint64_t before = mg_clock_gpu_ticks();
    rig_suspend(queue, false);
    RIG_AWAIT(rig.interrupts == 1);
    assert_int_equal(rig.last_interrupt, 0x321);
    assert_int_equal(*mailbox, 0x321);
    assert_int_equal(done->value, 4);
    assert_in_range(done->start_ticks, before, done->end_ticks);
    assert_in_range(done->end_ticks, done->start_ticks, mg_clock_gpu_ticks());
}

static void barrier_and_waits_for_every_signal(void **state)
{
    (void)state;
    struct rig_signal *first = rig_signal(1), *second = rig_signal(1);
    uint64_t packet[8] = {RIG_BARRIER_AND, rig_address(first), 0, 0, 0, rig_address(second)};
    const struct rig_signal *done = rig_submit(rig_queue(MG_QUEUE_AQL), packet);
    first->value = 0;
    expect_blocked(done);
    second->value = 0;
    RIG_AWAIT(done->value == 0);
}

static void barrier_or_waits_for_one_and_holds_up_what_follows(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct rig_signal *first = rig_signal(1), *second = rig_signal(1);
    uint64_t packet[8] = {RIG_BARRIER_OR, rig_address(first), 0, rig_address(second)};
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    rig_submit(queue, packet);
    const struct rig_signal *done = submit_meeting(queue, meeting, false);
    expect_blocked(done);
    assert_int_equal(meeting->arrived, 0);
    second->value = 0;
    RIG_AWAIT(done->value == 0);
}

static void barrier_value_masks_and_compares(void **state)
{
    (void)state;
    static const struct {
        int64_t mask, reference, blocks, passes;
    } conditions[] = {
        {0xff, 0x34, 0x1235, 0x1234}, /* equal */
        {0xf0, 0x30, 0x1234, 0x1244}, /* not equal */
        {-1, 0, 0, -1},               /* less, signed */
        {-1, 1LL << 40, 5, 1LL << 40} /* greater or equal */
    };
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    for (unsigned i = 0; i < MG_COUNT(conditions); i++) {
        struct rig_signal *signal = rig_signal(conditions[i].blocks);
        uint64_t packet[8] = {2 << 16, rig_address(signal), conditions[i].reference, conditions[i].mask, i};
        const struct rig_signal *done = rig_submit(queue, packet);
        expect_blocked(done);
        signal->value = conditions[i].passes;
        RIG_AWAIT(done->value == 0);
    }
}

static void only_the_barrier_bit_keeps_kernels_apart(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    meeting->expected = 2;
    submit_meeting(queue, meeting, false);
    const struct rig_signal *done = submit_meeting(queue, meeting, false);
    RIG_AWAIT(done->value == 0);

    meeting->expected = 4;
    submit_meeting(queue, meeting, false);
    done = submit_meeting(queue, meeting, true);
    RIG_AWAIT(meeting->arrived >= 3);
    expect_blocked(done);
    assert_int_equal(meeting->arrived, 3);
    meeting->expected = 0;
    RIG_AWAIT(done->value == 0);
}

static void a_blocked_queue_does_not_block_another(void **state)
{
    (void)state;
    uint64_t never[8] = {RIG_BARRIER_AND, rig_address(rig_signal(1))};
    rig_submit(rig_queue(MG_QUEUE_AQL), never);
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    meeting->expected = 6;
    const struct rig_signal *done = NULL;
    for (unsigned i = 0; i < 6; i++)
        done = submit_meeting(rig_queue(MG_QUEUE_AQL), meeting, true);
    RIG_AWAIT(done->value == 0);
    assert_int_equal(meeting->arrived, 6);
}

static void a_recycled_doorbell_rings_with_its_old_value(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 3; i++) {
        struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
        assert_ptr_equal(queue, &rig.queues[0]);
        rig_linger();
        rig_run(queue, empty_barrier);
        mg_gpu_destroy_queue(queue->queue);
        rig.queue_count = 0;
    }
}

static void a_late_doorbell_with_a_lower_index_loses_nothing(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    rig_suspend(queue, true);
    rig_submit(queue, empty_barrier);
    const struct rig_signal *done = rig_submit(queue, empty_barrier);
    queue->doorbell = 0;
    expect_blocked(done);
    rig_suspend(queue, false);
    RIG_AWAIT(done->value == 0);
}

static void a_packet_waits_for_its_header(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    queue->shared->write_index++;
    const struct rig_signal *done = rig_submit(queue, empty_barrier);
    expect_blocked(done);
    __atomic_store_n((uint16_t *)queue->ring, RIG_BARRIER_AND, __ATOMIC_RELEASE);
    RIG_AWAIT(done->value == 0);
}

static void a_pm4_buffer_resumes_where_it_waited(void **state)
{
    (void)state;
    _Atomic uint32_t *words = rig_allocate(4 * sizeof *words);
    const uint32_t commands[] = {
        RIG_PM4(PM4_WRITE_DATA, 6),   5 << 8,     RIG_AT(&words[0]), 11, 22,      /**/
        RIG_PM4(PM4_WAIT_REG_MEM, 7), 1 << 4 | 3, RIG_AT(&words[2]), 7,  0xff, 4, /**/
        RIG_PM4(PM4_WRITE_DATA, 5),   5 << 8,     RIG_AT(&words[3]), 33,
    };
    const struct rig_signal *done = submit_pm4(rig_queue(MG_QUEUE_AQL), commands, sizeof commands);
    RIG_AWAIT(words[1] == 22);
    expect_blocked(done);
    assert_int_equal(words[0], 11);
    assert_int_equal(words[3], 0);
    words[0] = 0;
    words[2] = 0x107;
    RIG_AWAIT(done->value == 0);
    assert_int_equal(words[0], 0);
    assert_int_equal(words[3], 33);
}

static void acquire_mem_drops_decoded_code(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    struct rig_descriptor *kernel = rig_kernel(meet, sizeof meet);
    struct rig_packet packet = rig_dispatch(kernel, meeting, 1, 64);
    rig_run(queue, &packet);

    uint32_t *code = (uint32_t *)kernel + kernel->entry_offset / 4;
    code[2] += 9; /* v_mov_b32 v2, 10 */
    const uint32_t invalidate[] = {RIG_PM4(PM4_ACQUIRE_MEM, 7), 1 << 29, 0xffffffff, 0xff, 0, 0, 0};
    submit_pm4(queue, invalidate, sizeof invalidate);
    rig_run(queue, &packet);
    assert_int_equal(meeting->arrived, 11);
}

static void expect_stopped(struct rig_queue *queue, uint64_t exceptions)
{
    const struct rig_signal *after = rig_submit(queue, empty_barrier);
    RIG_AWAIT(rig.exceptions != 0);
    assert_int_equal(rig.exceptions, exceptions);
    expect_blocked(after);
    assert_int_equal(queue->shared->read_index, 0);
}

static void what_is_not_understood_stops_the_queue(void **state)
{
    (void)state;
    static const uint64_t agent_dispatch[8] = {4}, vendor[8] = {0x77 << 16};
    static const uint32_t unknown_pm4[] = {RIG_PM4(0xee, 2), 0};
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    rig_submit(queue, agent_dispatch);
    expect_stopped(queue, MG_EXCEPTION_PACKET_UNSUPPORTED);

    rig.exceptions = 0;
    rig_submit(queue = rig_queue(MG_QUEUE_AQL), vendor);
    expect_stopped(queue, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED);

    rig.exceptions = 0;
    submit_pm4(queue = rig_queue(MG_QUEUE_AQL), unknown_pm4, sizeof unknown_pm4);
    expect_stopped(queue, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED);
}

static void a_bad_dispatch_names_its_mistake(void **state)
{
    (void)state;
    static const uint64_t expected[] = {
        MG_EXCEPTION_DIMENSIONS_INVALID,         MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
        MG_EXCEPTION_GROUP_SEGMENT_SIZE_INVALID, MG_EXCEPTION_CODE_INVALID,
        MG_EXCEPTION_REGISTERS_INVALID,
    };
    struct rig_descriptor *greedy = rig_kernel(meet, sizeof meet);
    greedy->rsrc1 = 63; /* 512 VGPRs, so one wave to a SIMD */
    struct rig_packet packets[MG_COUNT(expected)];
    for (unsigned i = 0; i < MG_COUNT(expected); i++)
        packets[i] = rig_dispatch(greedy, NULL, 1, 256);
    packets[0].setup = 0;
    packets[1].group_size[1] = 5;
    packets[2].lds_size = (160 << 10) + 1;
    packets[3].kernel = 0;
    packets[4].group_size[0] = 257;
    for (unsigned i = 0; i < MG_COUNT(expected); i++) {
        struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
        rig.exceptions = 0;
        rig_submit(queue, &packets[i]);
        expect_stopped(queue, expected[i]);
    }
}

/* Its grid counts clusters, and it can wait for a signal. */
static void gfx1250_takes_a_vendors_dispatch(void **state)
{
    (void)state;
    static const uint32_t store_group_id[] = {
        0x7e000275,                         /* v_mov_b32 v0, ttmp9 */
        0xee068000, 0x00010000, 0x00000000, /* global_store_b32 v0, v0, s[0:1] scale_offset */
        0xbfb00000,
    };
    rig_use_profile("gfx1250");
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    const uint32_t *ids = rig_allocate(4 * sizeof *ids);
    struct rig_descriptor *kernel = rig_kernel(store_group_id, sizeof store_group_id);
    kernel->properties |= 1 << 10; /* Waves of 32 */
    struct rig_signal *awaited = rig_signal(1);
    struct rig_packet packet = rig_dispatch(kernel, ids, 1, 40);
    packet.header = 0;
    packet.setup = 1 << 8 | 3;
    packet.grid_size[0] = 3;
    packet.grid_size[1] = 0x10001;
    packet.grid_size[2] = 0x10101;
    packet.reserved1 = rig_address(awaited);
    const struct rig_signal *done = rig_submit(queue, &packet);
    struct rig_signal *other = rig_submit(rig_queue(MG_QUEUE_AQL), (uint64_t[8]){RIG_BARRIER_AND});
    RIG_AWAIT(other->value == 0);
    assert_int_equal(done->value, 1);
    awaited->value = 0;
    RIG_AWAIT(done->value == 0);
    assert_memory_equal(ids, ((uint32_t[]){0, 1, 2, 0}), 4 * sizeof *ids);
}

static void a_bad_signal_is_a_memory_fault(void **state)
{
    (void)state;
    uint64_t packet[8] = {RIG_BARRIER_AND, 0x5000};
    rig_submit(rig_queue(MG_QUEUE_AQL), packet);
    RIG_AWAIT(rig.fault_address != 0);
    assert_int_equal(rig.fault_address, 0x5008);
    assert_int_equal(rig.fault_rights, MG_READ);
}

static void bad_settings_are_refused(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct mg_queue_settings settings = queue->config.settings;
    settings.ring_size = 3000;
    assert_int_equal(mg_gpu_update_queue(queue->queue, &settings), EINVAL);
    settings = queue->config.settings;
    settings.priority = 16;
    assert_int_equal(mg_gpu_update_queue(queue->queue, &settings), EINVAL);
    assert_int_equal(mg_gpu_set_cu_mask(queue->queue, &(uint32_t){1}, 7), EINVAL);
    rig_run(queue, empty_barrier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_ring_wraps_and_slots_come_back_invalid),
        RIG_TEST(completion_writes_the_value_the_mailbox_and_the_time),
        RIG_TEST(barrier_and_waits_for_every_signal),
        RIG_TEST(barrier_or_waits_for_one_and_holds_up_what_follows),
        RIG_TEST(barrier_value_masks_and_compares),
        RIG_TEST(only_the_barrier_bit_keeps_kernels_apart),
        RIG_TEST(a_blocked_queue_does_not_block_another),
        RIG_TEST(a_recycled_doorbell_rings_with_its_old_value),
        RIG_TEST(a_late_doorbell_with_a_lower_index_loses_nothing),
        RIG_TEST(a_packet_waits_for_its_header),
        RIG_TEST(a_pm4_buffer_resumes_where_it_waited),
        RIG_TEST(acquire_mem_drops_decoded_code),
        RIG_TEST(what_is_not_understood_stops_the_queue),
        RIG_TEST(a_bad_dispatch_names_its_mistake),
        RIG_TEST(gfx1250_takes_a_vendors_dispatch),
        RIG_TEST(a_bad_signal_is_a_memory_fault),
        RIG_TEST(bad_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
