/* Kernels are held against a caching allocator's blocks as they were at the launch. */
#include <string.h>

#include "check/blocks.h"
#include "check/heap.h"
#include "unit.h"

#define SEGMENT_BYTES (2 << 20)

static uint64_t add_segment(void)
{
    static uint64_t next = UINT64_C(1) << 40;
    next += 64 * SEGMENT_BYTES;
    mg_heap_add(next, SEGMENT_BYTES, SEGMENT_BYTES + MG_HEAP_RED_ZONE);
    return next;
}

static enum mg_heap_block add_tensor(uint64_t start, uint64_t size)
{
    enum mg_heap_block block = mg_heap_add_block(start, mg_round_up(size + 1, 512), false, NULL);
    mg_blocks_set_size(start, size);
    return block;
}

static enum mg_heap_verdict judge(uint64_t address, uint64_t time)
{
    return mg_heap_judge(address, time, &(struct mg_heap_range){0});
}

static void expect_note(uint64_t address, uint64_t time, const char *start)
{
    static struct mg_finding finding;
    finding = mg_finding_of(MG_FINDING_OUT_OF_BOUNDS, 0);
    assert_true(mg_heap_describe(address, time, &finding));
    finding.note[strlen(start)] = '\0';
    assert_string_equal(finding.note, start);
}

static void bounds_are_those_of_the_tensor(void **state)
{
    (void)state;
    uint64_t segment = add_segment();
    add_tensor(segment, 512);
    add_tensor(segment + 1024, 13);
    uint64_t now = mg_blocks_now();
    assert_int_equal(judge(segment + 511, now), MG_HEAP_ALLOWED);
    assert_int_equal(judge(segment + 512, now), MG_HEAP_PAST_THE_END);
    assert_int_equal(judge(segment + 1024 + 12, now), MG_HEAP_ALLOWED);
    assert_int_equal(judge(segment + 1024 + 13, now), MG_HEAP_PAST_THE_END);
    assert_int_equal(judge(segment + 9000, now), MG_HEAP_PAST_THE_END);
    expect_note(segment + 1024 + 13, now, "0 bytes past the end of a 13-byte allocation");
    expect_note(segment + 9000, now, "a caching allocator has reserved");
}

static void a_queued_kernel_may_use_what_has_since_been_freed_and_reused(void **state)
{
    (void)state;
    uint64_t segment = add_segment();
    assert_int_equal(add_tensor(segment, 4000), MG_HEAP_BLOCK_FRESH);
    uint64_t while_live = mg_blocks_now();
    mg_blocks_free(segment, NULL);
    uint64_t after_free = mg_blocks_now();
    assert_int_equal(add_tensor(segment, 100), MG_HEAP_BLOCK_REUSED);
    assert_int_equal(add_tensor(segment + 512, 100), MG_HEAP_BLOCK_REUSED);
    uint64_t after_reuse = mg_blocks_now();

    for (uint64_t address = segment; address < segment + 4000; address += 100) {
        assert_int_equal(judge(address, while_live), MG_HEAP_ALLOWED);
        assert_int_equal(judge(address, after_free), MG_HEAP_FREED);
    }
    assert_int_equal(judge(segment + 99, after_reuse), MG_HEAP_ALLOWED);
    assert_int_equal(judge(segment + 100, after_reuse), MG_HEAP_PAST_THE_END);
    assert_int_equal(judge(segment + 2000, after_reuse), MG_HEAP_FREED);
    expect_note(segment + 100, while_live, "100 bytes into a 4000-byte allocation");
}

static void a_launch_that_is_too_old_to_judge_passes(void **state)
{
    (void)state;
    uint64_t segment = add_segment();
    add_tensor(segment, 400);
    uint64_t launch = mg_blocks_now();
    for (unsigned i = 0; i < 100000; i++) {
        mg_blocks_free(segment, NULL);
        add_tensor(segment, 4);
    }
    assert_int_equal(judge(segment + 300, launch), MG_HEAP_ALLOWED);
    assert_int_equal(judge(segment + 300, mg_blocks_now()), MG_HEAP_PAST_THE_END);
}

static void a_graph_may_use_freed_blocks_of_its_segments(void **state)
{
    (void)state;
    uint64_t segment = add_segment();
    add_tensor(segment, 400);
    mg_blocks_free(segment, NULL);
    assert_int_equal(mg_heap_add_block(segment + 512, 512, true, NULL), MG_HEAP_BLOCK_UNCHECKED);
    assert_int_equal(judge(segment, mg_blocks_now()), MG_HEAP_ALLOWED);
    assert_int_equal(judge(segment + SEGMENT_BYTES, mg_blocks_now()), MG_HEAP_PAST_THE_END);
}

static void blocks_end_with_their_segment(void **state)
{
    (void)state;
    uint64_t segment = add_segment();
    add_tensor(segment, 400);
    mg_blocks_free(segment, NULL);
    assert_false(mg_heap_free(segment));
    mg_heap_add(segment, 1000, 1000 + MG_HEAP_RED_ZONE);
    assert_int_equal(judge(segment + 600, mg_blocks_now()), MG_HEAP_ALLOWED);
}

static void an_overrun_is_not_blamed_on_what_was_there_before(void **state)
{
    (void)state;
    uint64_t start = add_segment() + 8 * SEGMENT_BYTES;
    mg_heap_add(start, 500, 500 + MG_HEAP_RED_ZONE);
    mg_heap_claim(start, 500, mg_heap_claim);
    assert_true(mg_heap_free(start));
    assert_int_equal(mg_heap_evict(true), start);
    expect_note(start + 16, 0, "16 bytes into a freed 500-byte allocation");
    mg_heap_add(start, 16, 16 + MG_HEAP_RED_ZONE);
    expect_note(start + 16, 0, "0 bytes past the end of a 16-byte allocation");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_are_those_of_the_tensor),
        cmocka_unit_test(a_queued_kernel_may_use_what_has_since_been_freed_and_reused),
        cmocka_unit_test(a_graph_may_use_freed_blocks_of_its_segments),
        cmocka_unit_test(blocks_end_with_their_segment),
        cmocka_unit_test(an_overrun_is_not_blamed_on_what_was_there_before),
        cmocka_unit_test(a_launch_that_is_too_old_to_judge_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
