/* RCCL's large tables, which are mostly zeros. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "quirks/sparse_table.h"
#include "unit.h"

#define SIZE ((size_t)(34 << 20) + 12345)

/* Moves a table as RCCL does. Returns the number of turns that it took. */
static unsigned transfer(char *to, const char *from)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    unsigned turns = 0;
    for (size_t sent = 0, received = 0; received < SIZE; turns++) {
        ssize_t out = sent < SIZE ? mg_sparse_table_send(ends[0], from + sent, SIZE - sent, MSG_DONTWAIT) : 0;
        assert_true(out >= 0 || errno == EAGAIN);
        ssize_t in = mg_sparse_table_recv(ends[1], to + received, SIZE - received, MSG_DONTWAIT);
        assert_true(in > 0 || errno == EAGAIN);
        sent += (size_t)mg_max(out, 0);
        received += (size_t)mg_max(in, 0);
    }
    assert_int_equal(recv(ends[1], &(char){0}, 1, MSG_DONTWAIT), -1);
    close(ends[0]);
    close(ends[1]);
    return turns;
}

static void a_table_arrives_whole_wherever_its_last_byte_is(void **unused MG_UNUSED)
{
    static const size_t lasts[] = {0, 12344, 12345, 700000, 18 << 20, SIZE - 1};
    for (size_t i = 0; i < MG_COUNT(lasts); i++) {
        char *to = malloc(SIZE), *from = malloc(SIZE);
        to[5] = to[9 << 20] = to[SIZE - 2] = 'x';
        mg_sparse_table_memset(from, 0, SIZE);
        from[lasts[i]] = 'y';
        unsigned turns = transfer(to, from);
        assert_int_equal(memcmp(to, from, SIZE), 0);
        assert_true(lasts[i] > 1 << 20 ? turns > 50 : turns < 20);
        free(to);
        free(from);
    }
}

static void clearing_and_copying_reach_every_page_that_was_touched(void **unused MG_UNUSED)
{
    char *to = malloc(SIZE), *from = malloc(SIZE);
    from[4095] = from[SIZE - 1] = to[77777] = 1;
    mg_sparse_table_memset(from, 0, SIZE);
    assert_int_equal(from[4095] | from[SIZE - 1], 0);
    mg_sparse_table_memset(to, 0, SIZE);
    from[1 << 20] = to[2 << 20] = 2;
    mg_sparse_table_memcpy(to + 100, from, SIZE - 100);
    assert_int_equal(memcmp(to + 100, from, SIZE - 100), 0);
    free(to);
    free(from);
}

static void clearing_untouched_memory_costs_no_page_faults(void **unused MG_UNUSED)
{
    char *fresh = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    mg_sparse_table_memset(fresh, 0, SIZE);
    getrusage(RUSAGE_THREAD, &after);
    assert_true(after.ru_minflt - before.ru_minflt < 1000);
    munmap(fresh, SIZE);
}

/* In shared memory, a page that this process has never touched may hold anything. */
static void a_page_of_a_file_is_not_taken_for_zeros(void **unused MG_UNUSED)
{
    int file = memfd_create("table", 0);
    assert_int_equal(pwrite(file, "z", 1, SIZE - 1), 1);
    char *shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    mg_sparse_table_memset(shared, 0, SIZE);
    assert_int_equal(shared[SIZE - 1], 0);
    munmap(shared, SIZE);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_arrives_whole_wherever_its_last_byte_is),
        cmocka_unit_test(clearing_and_copying_reach_every_page_that_was_touched),
        cmocka_unit_test(clearing_untouched_memory_costs_no_page_faults),
        cmocka_unit_test(a_page_of_a_file_is_not_taken_for_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
