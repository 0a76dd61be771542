/* SDMA queues. */
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "queue_rig.h"
#include "unit.h"

enum {
    NOP,
    COPY,
    WRITE,
    INDIRECT = 4,
    FENCE,
    TRAP,
    POLL = 8,
    ATOMIC = 10,
    FILL,
    TIMESTAMP = 13,
    CACHE_REQUEST = 17
};

enum {
    EQUAL = 3,
    AT_LEAST = 5,
    ADD_64 = 111,
    SUBTRACT_64 = 112
};

static void drain(const struct rig_queue *queue)
{
    RIG_AWAIT(queue->shared->read_index == queue->shared->write_index);
}

static uint8_t *numbered_bytes(size_t size)
{
    uint8_t *bytes = rig_allocate(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = 1 + i % 251;
    return bytes;
}

static void a_long_copy_crosses_mappings(void **state)
{
    (void)state;
    enum {
        HALF = 5 << 18,
        ELSEWHERE = 0x40000000
    };
    uint8_t *from = numbered_bytes(2 * HALF), *to = rig_allocate(2 * HALF);
    mg_space_map(mg_gpu_space(rig.gpu), ELSEWHERE, HALF, to + HALF, MG_READ | MG_WRITE);
    mg_space_map(mg_gpu_space(rig.gpu), ELSEWHERE + HALF, HALF, to, MG_READ | MG_WRITE);

    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY, 2 * HALF - 4 - 1, 0, RIG_AT(from), ELSEWHERE + 3, 0);
    drain(queue);
    assert_memory_equal(to + HALF + 3, from, HALF - 3);
    assert_memory_equal(to, from + HALF - 3, HALF - 1);
    assert_memory_equal(to + HALF - 1, "\0\0\0", 4);
}

static void a_broadcast_copy_has_two_destinations(void **state)
{
    (void)state;
    uint8_t *from = numbered_bytes(100), *first = rig_allocate(100), *second = rig_allocate(100);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 1 << 27, 99, 0, RIG_AT(from), RIG_AT(first), RIG_AT(second));
    drain(queue);
    assert_memory_equal(first, from, 100);
    assert_memory_equal(second, from, 100);
}

static void a_sub_window_copy_moves_only_its_box(void **state)
{
    (void)state;
    uint16_t(*from)[7][12] = (void *)numbered_bytes(4 * sizeof *from);
    uint16_t(*to)[6][10] = rig_allocate(5 * sizeof *to);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 4 << 8 | 1 << 29,                            /* elements of 2 bytes */
               RIG_AT(from), 3 | 2 << 16, 1 | (12 - 1) << 13, 7 * 12 - 1, /* from (3,2,1) */
               RIG_AT(to), 1 | 1 << 16, 2 | (10 - 1) << 13, 6 * 10 - 1,   /* to (1,1,2) */
               (5 - 1) | (4 - 1) << 16, 2 - 1);
    drain(queue);
    uint16_t expected[5][6][10] = {0};
    for (unsigned z = 0; z < 2; z++)
        for (unsigned y = 0; y < 4; y++)
            memcpy(&expected[2 + z][1 + y][1], &from[1 + z][2 + y][3], 5 * sizeof(uint16_t));
    assert_memory_equal(to, expected, sizeof expected);
}

static void a_large_sub_window_counts_bytes_beyond_the_small_ones_fields(void **state)
{
    (void)state;
    enum {
        PITCH = (1 << 19) + 5,
        X = (1 << 14) + 3,
        WIDTH = (1 << 14) + 7
    };
    const uint64_t slice_pitch = 1ULL << 33, base = 1ULL << 44;
    uint8_t(*from)[3][PITCH] = (void *)numbered_bytes(2 * sizeof *from);
    for (unsigned z = 0; z < 2; z++)
        mg_space_map(mg_gpu_space(rig.gpu), base + (1 + z) * slice_pitch,
                     mg_round_up(sizeof *from, MG_PAGE_SIZE), from[z], MG_READ);
    uint8_t(*to)[4][WIDTH + 2] = rig_allocate(4 * sizeof *to);

    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 36 << 8,                                             /**/
               RIG_LOW(base), RIG_HIGH(base), X, 1, 1,                            /* from (X,1,1) */
               PITCH - 1, RIG_LOW(slice_pitch - 1), RIG_HIGH(slice_pitch - 1),    /**/
               RIG_AT(to), 1, 2, 2, sizeof **to - 1, sizeof *to - 1, 0xffff0000U, /* to (1,2,2) */
               WIDTH - 1, 2 - 1, 2 - 1);
    drain(queue);
    uint8_t(*expected)[4][WIDTH + 2] = rig_allocate(4 * sizeof *to);
    for (unsigned z = 0; z < 2; z++)
        for (unsigned y = 0; y < 2; y++)
            memcpy(&expected[2 + z][2 + y][1], &from[z][1 + y][X], WIDTH);
    assert_memory_equal(to, expected, 4 * sizeof *to);
}

static void a_swap_exchanges_two_ranges_and_ignores_the_low_address_bits(void **state)
{
    (void)state;
    enum {
        SIZE = 3 * MG_PAGE_SIZE + 100
    };
    uint8_t *a = numbered_bytes(SIZE + 1), *b = rig_allocate(64 + SIZE + 1);
    const uint8_t *old_a = numbered_bytes(SIZE + 1);
    const uint8_t *old_b = memset(rig_allocate(SIZE + 1), 0xfe, SIZE + 1);
    b = memcpy(b + 64, old_b, SIZE + 1);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 9 << 8, SIZE - 1, 0, RIG_AT(a), RIG_AT(b + 63));
    drain(queue);
    assert_memory_equal(a, old_b, SIZE);
    assert_memory_equal(b, old_a, SIZE);
    assert_int_equal(a[SIZE], old_a[SIZE]);
    assert_int_equal(b[SIZE], old_b[SIZE]);
}

static void a_copy_waits_and_signals_on_sdma_7_1(void **state)
{
    (void)state;
    rig_use_profile("gfx1250");
    uint8_t *from = numbered_bytes(200), *to = rig_allocate(200);
    _Atomic uint64_t *gate = rig_allocate(8), *signal = rig_allocate(8);
    *gate = 1ULL << 40 | 1ULL << 32 | 9;
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 3U << 30, AT_LEAST, RIG_AT(gate), 0, 2, ~0U, 0xff, /**/
               100 - 1, 0, RIG_AT(from), RIG_AT(to), ADD_64, RIG_AT(signal), 7, 1);
    rig_linger();
    assert_int_equal(to[0], 0);
    assert_int_equal(*signal, 0);
    *gate = 2ULL << 32;
    RIG_AWAIT(*signal != 0);
    assert_memory_equal(to, from, 100);
    assert_int_equal(*signal, 1ULL << 32 | 7);

    /* A packet that does not wait has no dwords for a wait. */
    RIG_SUBMIT(queue, COPY | 1U << 31, 100 - 1, 0, RIG_AT(from + 100), RIG_AT(to + 100), /**/
               SUBTRACT_64, RIG_AT(signal), 8, 0);
    drain(queue);
    assert_memory_equal(to, from, 200);
    assert_int_equal(*signal, 0xffffffff);
}

static void sdma_7_1_copies_to_many_places_and_through_pointers(void **state)
{
    (void)state;
    rig_use_profile("gfx1250");
    uint8_t *from = numbered_bytes(100), (*to)[100] = rig_allocate(4 * sizeof *to);
    uint64_t *words = rig_allocate(4 * sizeof *words);
    words[2] = rig_address(to[2]);
    words[3] = rig_address(to[3]);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 10 << 8 | 3U << 30, EQUAL, RIG_AT(&words[0]), 0, 0, ~0U, ~0U, /**/
               100 - 1, 3 - 1, RIG_AT(from), RIG_AT(to[0]), RIG_AT(to[1]), RIG_AT(to[2]),  /**/
               ADD_64, RIG_AT(&words[1]), 5, 0);
    RIG_SUBMIT(queue, COPY | 3 << 20, 100 - 1, 0, RIG_AT(&words[2]), RIG_AT(&words[3]));
    drain(queue);
    for (unsigned n = 0; n < 4; n++)
        assert_memory_equal(to[n], from, 100);
    assert_int_equal(words[1], 5);
}

static void sdma_7_1_polls_swaps_and_fences_with_64_bits(void **state)
{
    (void)state;
    rig_use_profile("gfx1250");
    uint8_t *bytes = numbered_bytes(128);
    _Atomic uint64_t *words = rig_allocate(3 * sizeof *words);
    words[0] = 7;
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, POLL | 5 << 8 | EQUAL << 28, RIG_AT(&words[0]), 7, 1, ~0U, 0xff, 0);
    RIG_SUBMIT(queue, COPY | 9 << 8 | 1U << 31, 32 - 1, 0, RIG_AT(bytes + 32), RIG_AT(bytes + 96), /**/
               SUBTRACT_64, RIG_AT(&words[1]), 1, 0);
    RIG_SUBMIT(queue, CACHE_REQUEST | 1 << 8, 0, 0, 0, 0, TRAP);
    RIG_SUBMIT(queue, FENCE | 2 << 8, RIG_AT(&words[2]), 8, 9);
    rig_linger();
    assert_int_equal(queue->shared->read_index, 0);
    words[0] = 0x101ULL << 32 | 7;
    drain(queue);
    assert_memory_equal(((uint8_t[]){bytes[0], bytes[32], bytes[64], bytes[96]}),
                        ((uint8_t[]){1, 97, 65, 33}), 4);
    assert_int_equal(words[1], UINT64_MAX);
    assert_int_equal(words[2], 9ULL << 32 | 8);
}

static void a_copy_that_signals_stops_an_older_engine(void **state)
{
    (void)state;
    uint8_t *from = numbered_bytes(8), *to = rig_allocate(8);
    uint64_t *signal = rig_allocate(8);
    RIG_SUBMIT(rig_queue(MG_QUEUE_SDMA), COPY | 1U << 31, 0, 0, 0, 0, 0, 0, 0, /**/
               8 - 1, 0, RIG_AT(from), RIG_AT(to), 111, RIG_AT(signal), 1, 0);
    RIG_AWAIT(rig.exceptions != 0);
    assert_int_equal(rig.exceptions, MG_EXCEPTION_PACKET_UNSUPPORTED);
    assert_int_equal(to[0], 0);
    assert_int_equal(*signal, 0);
}

static void fills_count_bytes_or_whole_dwords(void **state)
{
    (void)state;
    uint8_t *bytes = rig_allocate(32);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, FILL, RIG_AT(bytes + 1), 0x11223344, 5 - 1);
    RIG_SUBMIT(queue, FILL | 2U << 30, RIG_AT(bytes + 8), 0x64636261, (3 - 1) * 4);
    drain(queue);
    assert_memory_equal(bytes, "\0DDDDD\0\0abcdabcdabcd\0", 22);
}

static void a_fill_with_zero_touches_no_untouched_page(void **state)
{
    (void)state;
    enum {
        PAGES = 1024,
        SIZE = PAGES * MG_PAGE_SIZE
    };
    uint8_t *bytes = rig_allocate(SIZE);
    memset(bytes, 1, 2 * MG_PAGE_SIZE);
    memset(bytes + SIZE - 16, 1, 16);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, FILL | 2U << 30, RIG_AT(bytes + 8), 0, SIZE - 16 - 4);
    drain(queue);

    unsigned char resident[PAGES];
    assert_int_equal(mincore(bytes, SIZE, resident), 0);
    for (unsigned page = 2; page < PAGES - 1; page++)
        assert_int_equal(resident[page] & 1, 0);
    for (size_t i = 0; i < SIZE; i++)
        if (bytes[i] != (i < 8 || i >= SIZE - 8))
            fail_msg("byte %zu is %u", i, bytes[i]);
}

static void a_poll_holds_up_the_fence_and_trap_behind_it(void **state)
{
    (void)state;
    static const struct {
        uint32_t blocks, passes;
    } functions[] = {[1] = {5, 4}, {6, 5}, {4, 0x105}, {5, 6}, {4, 5}, {5, 6}};
    _Atomic uint32_t *words = rig_allocate(8);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    for (uint32_t i = 1; i < MG_COUNT(functions); i++) {
        words[0] = functions[i].blocks;
        RIG_SUBMIT(queue, POLL | i << 28 | 1U << 31, RIG_AT(&words[0]), 5, 0xff, 0xfff0004, /**/
                   FENCE, RIG_AT(&words[1]), i, TRAP, 0x40 + i);
        rig_linger();
        assert_int_equal(words[1], i - 1);
        words[0] = functions[i].passes;
        RIG_AWAIT(rig.interrupts == i);
        assert_int_equal(words[1], i);
        assert_int_equal(rig.last_interrupt, 0x40 + i);
    }
}

static void atomics_have_both_widths(void **state)
{
    (void)state;
    static const struct {
        uint32_t operation;
        uint64_t old, value, compare, result;
    } cases[] = {
        {47, 1ULL << 32, -1ULL, 0, 0xffffffff},     /* add, 64 bits */
        {15, 0x7ffffffffULL, 2, 0, 0x700000001ULL}, /* add */
        {16, 5, 7, 0, 0xfffffffe},                  /* subtract */
        {39, 5, 9ULL << 32, 0, 9ULL << 32},         /* swap, 64 bits */
        {8, 5, 9, 5, 9},                            /* compare and swap */
        {40, 5, 9, 5 | 1ULL << 32, 5},              /* the same, 64 bits */
        {17, 5, 0xffffffff, 0, 0xffffffff},         /* signed minimum */
        {18, 5, 0xffffffff, 0, 5},                  /* unsigned minimum */
        {19, 5, 0xffffffff, 0, 5},                  /* signed maximum */
        {20, 5, 0xffffffff, 0, 0xffffffff},         /* unsigned maximum */
        {21, 6, 3, 0, 2},                           /* and */
        {22, 6, 3, 0, 7},                           /* or */
        {23, 6, 3, 0, 5},                           /* xor */
        {24, 6, 6, 0, 0},                           /* increment, wrapping */
        {25, 0, 6, 0, 6},                           /* decrement, wrapping */
    };
    uint64_t *word = rig_allocate(8);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    for (unsigned i = 0; i < MG_COUNT(cases); i++) {
        *word = cases[i].old;
        RIG_SUBMIT(queue, ATOMIC | cases[i].operation << 25, RIG_AT(word), RIG_LOW(cases[i].value),
                   RIG_HIGH(cases[i].value), RIG_LOW(cases[i].compare), RIG_HIGH(cases[i].compare), 0);
        drain(queue);
        assert_int_equal(*word, cases[i].result);
    }
}

static void packets_wrap_round_the_ring_and_nops_skip_their_payload(void **state)
{
    (void)state;
    uint32_t *words = rig_allocate(200 * 2 * sizeof *words);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    for (uint32_t i = 0; i < 200; i++)
        RIG_SUBMIT(queue, NOP, NOP | 1 << 16, 0xff, WRITE, RIG_AT(&words[2 * i]), 2 - 1, 2 * i, 2 * i + 1);
    drain(queue);
    for (uint32_t i = 0; i < 400; i++)
        assert_int_equal(words[i], i);
}

static void an_indirect_buffer_runs_in_its_place(void **state)
{
    (void)state;
    uint64_t *times = rig_allocate(2 * sizeof *times);
    const uint32_t commands[] = {NOP, TIMESTAMP | 2 << 8, RIG_AT(&times[0])};
    const uint32_t *buffer = memcpy(rig_allocate(sizeof commands), commands, sizeof commands);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    uint64_t before = mg_clock_gpu_ticks();
    RIG_SUBMIT(queue, INDIRECT, RIG_AT(buffer), MG_COUNT(commands), 0, 0, TIMESTAMP | 2 << 8,
               RIG_AT(&times[1]));
    drain(queue);
    assert_in_range(times[0], before, times[1]);
    assert_in_range(times[1], before, mg_clock_gpu_ticks());
}

static void half_a_packet_waits_for_the_rest(void **state)
{
    (void)state;
    _Atomic uint32_t *word = rig_allocate(4);
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, FENCE, RIG_AT(word));
    rig_linger();
    assert_int_equal(queue->shared->read_index, 0);
    RIG_SUBMIT(queue, 77);
    drain(queue);
    assert_int_equal(*word, 77);
}

static void a_write_to_a_read_only_page_is_a_fault(void **state)
{
    (void)state;
    uint8_t *page = rig_allocate(MG_PAGE_SIZE);
    mg_space_map(mg_gpu_space(rig.gpu), 0x7000, MG_PAGE_SIZE, page, MG_READ);
    RIG_SUBMIT(rig_queue(MG_QUEUE_SDMA), FENCE, 0x7010, 0, 1);
    RIG_AWAIT(rig.fault_address != 0);
    assert_int_equal(rig.fault_address, 0x7010);
    assert_int_equal(rig.fault_rights, MG_WRITE);
    assert_true(rig.fault_mapped);
    assert_int_equal(page[0x10], 0);
}

static void an_unknown_packet_stops_the_queue(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_SDMA);
    RIG_SUBMIT(queue, COPY | 1 << 8 /* tiled */, TRAP, 0);
    RIG_AWAIT(rig.exceptions != 0);
    rig_linger();
    assert_int_equal(rig.exceptions, MG_EXCEPTION_PACKET_UNSUPPORTED);
    assert_int_equal(queue->shared->read_index, 0);
    assert_int_equal(rig.interrupts, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_long_copy_crosses_mappings),
        RIG_TEST(a_broadcast_copy_has_two_destinations),
        RIG_TEST(a_sub_window_copy_moves_only_its_box),
        RIG_TEST(a_large_sub_window_counts_bytes_beyond_the_small_ones_fields),
        RIG_TEST(a_swap_exchanges_two_ranges_and_ignores_the_low_address_bits),
        RIG_TEST(a_copy_waits_and_signals_on_sdma_7_1),
        RIG_TEST(sdma_7_1_copies_to_many_places_and_through_pointers),
        RIG_TEST(sdma_7_1_polls_swaps_and_fences_with_64_bits),
        RIG_TEST(a_copy_that_signals_stops_an_older_engine),
        RIG_TEST(fills_count_bytes_or_whole_dwords),
        RIG_TEST(a_fill_with_zero_touches_no_untouched_page),
        RIG_TEST(a_poll_holds_up_the_fence_and_trap_behind_it),
        RIG_TEST(atomics_have_both_widths),
        RIG_TEST(packets_wrap_round_the_ring_and_nops_skip_their_payload),
        RIG_TEST(an_indirect_buffer_runs_in_its_place),
        RIG_TEST(half_a_packet_waits_for_the_rest),
        RIG_TEST(a_write_to_a_read_only_page_is_a_fault),
        RIG_TEST(an_unknown_packet_stops_the_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
