/* The monitor's comparison of collectives, fed with calls directly. Rank n is the process n + 1. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/collectives.h"
#include "unit.h"

enum {
    WORLD = 100,
    LEFT = 200,
    RIGHT = 300,
};

static struct mg_collectives *collectives;
static char *said;
static unsigned reports;

static void say(void *context MG_UNUSED, const char *text)
{
    mg_text_append(&said, "%s\n", text);
    reports++;
}

static int set_up(void **state MG_UNUSED)
{
    struct mg_symbols *symbols = mg_symbols_create();
    static const struct mg_suppressions none;
    collectives = mg_collectives_create(mg_findings_create(say, NULL, NULL, &none, symbols), symbols);
    free(said);
    said = mg_text_format("%s", "");
    reports = 0;
    return 0;
}

static void tell(int rank, enum mg_link_kind kind, struct mg_call call)
{
    struct mg_link_message message = {{.kind = kind, .rank = rank}, .call = {.call = call}};
    mg_collectives_receive(collectives, rank + 1, &message);
}

static struct mg_call all_reduce(uint64_t communicator, uint32_t rank, uint32_t size)
{
    return (struct mg_call){communicator, rank, size, MG_CALL_ALL_REDUCE, 7, 0, MG_CALL_NO_VALUE, 10, 0};
}

static struct mg_call transfer(enum mg_operation operation, uint32_t rank, int peer, int64_t count)
{
    return (struct mg_call){WORLD, rank, 3, operation, 7, MG_CALL_NO_VALUE, peer, count, 0};
}

static void join(uint64_t communicator, uint32_t size)
{
    for (uint32_t rank = 0; rank < size; rank++)
        tell((int)rank, MG_LINK_JOINED, all_reduce(communicator, rank, size));
}

static void call(int rank, struct mg_call made)
{
    tell(rank, MG_LINK_CALL, made);
    tell(rank, MG_LINK_ACCEPTED, (struct mg_call){0});
}

static void expect(enum mg_review review, unsigned count, const char *text)
{
    mg_collectives_review(collectives, review);
    if (reports != count || !strstr(said, text))
        fail_msg("expected %u report(s) with \"%s\", and got:\n%s", count, text, said);
}

static void ranks_that_agree_share_a_line(void **state MG_UNUSED)
{
    join(WORLD, 8);
    for (unsigned step = 0; step < 3; step++) {
        for (uint32_t rank = 0; rank < 8; rank++) {
            struct mg_call made = all_reduce(WORLD, rank, 8);
            made.count += rank == 5;
            call((int)rank, made);
        }
    }
    expect(MG_REVIEW_ENDED, 1, "ranks 0-4, 6-7: ncclAllReduce(count 10, float32, sum)");
    expect(MG_REVIEW_ENDED, 1, "rank 5: ncclAllReduce(count 11,");
}

static void roots_are_compared_before_all_have_called(void **state MG_UNUSED)
{
    join(WORLD, 3);
    for (uint32_t rank = 0; rank < 2; rank++)
        call((int)rank,
             (struct mg_call){WORLD, rank, 3, MG_CALL_BROADCAST, 7, MG_CALL_NO_VALUE, (int)rank, 1, 0});
    expect(MG_REVIEW_ENDED, 1, "roots differ in collective 1 of communicator 1");
}

static void nothing_follows_from_a_skipped_call(void **state MG_UNUSED)
{
    join(WORLD, 2);
    for (uint32_t rank = 0; rank < 2; rank++) {
        for (unsigned step = rank; step < rank + 4; step++) {
            struct mg_call made = all_reduce(WORLD, rank, 2);
            made.operation = step ? MG_CALL_ALL_REDUCE : MG_CALL_REDUCE_SCATTER;
            made.count = step;
            call((int)rank, made);
        }
    }
    expect(MG_REVIEW_ENDED, 1, "functions differ in collective 1");
}

static void a_refused_call_does_not_count(void **state MG_UNUSED)
{
    join(WORLD, 2);
    struct mg_call bad = all_reduce(WORLD, 1, 2);
    bad.type = 99;
    call(0, all_reduce(WORLD, 0, 2));
    tell(1, MG_LINK_CALL, bad);
    tell(1, MG_LINK_REFUSED, (struct mg_call){0});
    call(1, all_reduce(WORLD, 1, 2));
    expect(MG_REVIEW_STUCK, 0, "");
}

static void a_late_rank_is_missed_only_when_it_cannot_come(void **state MG_UNUSED)
{
    join(WORLD, 2);
    call(0, all_reduce(WORLD, 0, 2));
    expect(MG_REVIEW_RUNNING, 0, "");
    tell(1, MG_LINK_GOODBYE, (struct mg_call){0});
    expect(MG_REVIEW_RUNNING, 1, "rank 1: has exited");
}

static void an_aborted_communicator_misses_nobody(void **state MG_UNUSED)
{
    join(WORLD, 3);
    call(0, all_reduce(WORLD, 0, 3));
    call(0, transfer(MG_CALL_SEND, 0, 1, 1));
    tell(0, MG_LINK_ABORTED, all_reduce(WORLD, 0, 3));
    expect(MG_REVIEW_STUCK, 0, "");
}

static void ranks_of_a_part_are_also_named_as_the_job_knows_them(void **state MG_UNUSED)
{
    tell(4, MG_LINK_JOINED, all_reduce(LEFT, 0, 2));
    tell(6, MG_LINK_JOINED, all_reduce(LEFT, 1, 2));
    call(4, all_reduce(LEFT, 0, 2));
    expect(MG_REVIEW_STUCK, 1, "rank 1 (rank 6 of the job): has not called it");
}

static void transfers_pair_up_in_order_for_each_peer(void **state MG_UNUSED)
{
    join(WORLD, 3);
    call(0, transfer(MG_CALL_SEND, 0, 1, 1));
    call(0, transfer(MG_CALL_SEND, 0, 2, 2));
    call(0, transfer(MG_CALL_SEND, 0, 1, 3));
    call(2, transfer(MG_CALL_RECEIVE, 2, 0, 2));
    call(1, transfer(MG_CALL_RECEIVE, 1, 0, 1));
    expect(MG_REVIEW_RUNNING, 0, "");
    call(1, all_reduce(WORLD, 1, 3));
    call(2, all_reduce(WORLD, 2, 3));
    expect(MG_REVIEW_STUCK, 1, "send 2 from rank 0 to rank 1 of communicator 1 has no receive");
}

static void a_cycle_through_three_ranks_is_found(void **state MG_UNUSED)
{
    const uint64_t pairs[] = {WORLD, LEFT, RIGHT};
    for (int rank = 0; rank < 3; rank++) {
        call(rank, all_reduce(pairs[rank], 0, 2));
        expect(MG_REVIEW_RUNNING, 0, "");
        call(rank, all_reduce(pairs[(rank + 1) % 3], 1, 2));
    }
    expect(MG_REVIEW_RUNNING, 1, "opposite orders");
    for (char *const *line = MG_WORDS("rank 0 calls", "rank 1 calls", "rank 2 calls"); *line; line++)
        expect(MG_REVIEW_STUCK, 1, *line);
}

static void a_cycle_is_found_when_the_hosts_block_in_their_first_calls(void **state MG_UNUSED)
{
    join(LEFT, 2);
    join(RIGHT, 2);
    tell(0, MG_LINK_CALL, all_reduce(LEFT, 0, 2));
    tell(1, MG_LINK_CALL, all_reduce(RIGHT, 1, 2));
    expect(MG_REVIEW_STUCK, 1, "and has not reached collective 1");
}

static void calls_in_one_group_have_no_order(void **state MG_UNUSED)
{
    tell(0, MG_LINK_CALL, all_reduce(LEFT, 0, 2));
    call(0, all_reduce(RIGHT, 0, 2));
    call(1, all_reduce(RIGHT, 1, 2));
    expect(MG_REVIEW_RUNNING, 0, "");
    call(1, all_reduce(LEFT, 1, 2));
    expect(MG_REVIEW_STUCK, 0, "");
}

static void the_odd_rank_of_thousands_comes_first(void **state MG_UNUSED)
{
    join(WORLD, 4096);
    for (uint32_t rank = 0; rank < 4096; rank++) {
        struct mg_call made = all_reduce(WORLD, rank, 4096);
        made.count += rank == 3000;
        call((int)rank, made);
    }
    expect(MG_REVIEW_ENDED, 1, "communicator 1\n  rank 3000: ncclAllReduce(count 11,");
    expect(MG_REVIEW_ENDED, 1, "\n  ranks 0-2999, 3001-4095: ncclAllReduce(count 10,");
}

static void ranks_that_all_differ_get_few_lines(void **state MG_UNUSED)
{
    join(WORLD, 64);
    for (uint32_t rank = 0; rank < 64; rank++) {
        struct mg_call made = all_reduce(WORLD, rank, 64);
        made.count = rank;
        call((int)rank, made);
    }
    expect(MG_REVIEW_ENDED, 1, "\n  ranks 7-62: other calls");
}

static void one_thread_may_call_for_several_ranks_in_any_order(void **state MG_UNUSED)
{
    call(0, all_reduce(LEFT, 0, 2));
    call(0, all_reduce(RIGHT, 0, 2));
    call(0, all_reduce(RIGHT, 1, 2));
    call(0, all_reduce(LEFT, 1, 2));
    expect(MG_REVIEW_STUCK, 0, "");
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ranks_that_agree_share_a_line),
        TEST(roots_are_compared_before_all_have_called),
        TEST(nothing_follows_from_a_skipped_call),
        TEST(a_refused_call_does_not_count),
        TEST(a_late_rank_is_missed_only_when_it_cannot_come),
        TEST(an_aborted_communicator_misses_nobody),
        TEST(ranks_of_a_part_are_also_named_as_the_job_knows_them),
        TEST(transfers_pair_up_in_order_for_each_peer),
        TEST(a_cycle_through_three_ranks_is_found),
        TEST(a_cycle_is_found_when_the_hosts_block_in_their_first_calls),
        TEST(calls_in_one_group_have_no_order),
        TEST(the_odd_rank_of_thousands_comes_first),
        TEST(ranks_that_all_differ_get_few_lines),
        TEST(one_thread_may_call_for_several_ranks_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
