/* When decoded code counts as out of date. */
#include <stdalign.h>

#include "base/macros.h"
#include "unit.h"
#include "wave/code_cache.h"

enum {
    PAGE_DWORDS = MG_PAGE_SIZE / 4
};

static alignas(MG_PAGE_SIZE) uint32_t memory[(MG_CODE_COPIES + 1) * PAGE_DWORDS];

static int set_up(void **state)
{
    *state = mg_code_cache_create();
    return 0;
}

static int tear_down(void **state)
{
    mg_code_cache_destroy(*state);
    return 0;
}

static void fetch(struct mg_code_cache *cache, size_t index)
{
    struct mg_code_copy *recent = NULL;
    assert_int_equal(mg_code_cache_fetch(cache, (const uint8_t *)&memory[index], &recent), memory[index]);
}

/* Single dwords, short runs, and a long one that crosses into the next page. */
static bool is_code(size_t index)
{
    return index % 7 == 0 || index % 50 < 3 || (index >= PAGE_DWORDS - 150 && index < PAGE_DWORDS + 70);
}

static void only_changes_to_what_was_fetched_count(void **state)
{
    for (size_t index = 0; index < 2 * PAGE_DWORDS; index++)
        if (is_code(index))
            fetch(*state, index);
    for (size_t index = 0; index < 2 * PAGE_DWORDS; index++) {
        memory[index] ^= 1U << index % 32;
        assert_int_equal(mg_code_cache_is_current(*state), !is_code(index));
        memory[index] ^= 1U << index % 32;
    }
}

static void code_written_beside_older_code_is_current(void **state)
{
    fetch(*state, 0);
    memory[1]++;
    fetch(*state, 1);
    assert_true(mg_code_cache_is_current(*state));
}

static void a_change_that_was_fetched_counts_even_if_undone(void **state)
{
    fetch(*state, 0);
    memory[0]++;
    fetch(*state, 0);
    memory[0]--;
    assert_false(mg_code_cache_is_current(*state));
}

static void more_pages_than_are_watched_count_as_changed(void **state)
{
    for (size_t page = 0; page < MG_CODE_COPIES; page++)
        fetch(*state, page * PAGE_DWORDS);
    assert_true(mg_code_cache_is_current(*state));
    fetch(*state, MG_CODE_COPIES * PAGE_DWORDS);
    assert_false(mg_code_cache_is_current(*state));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_changes_to_what_was_fetched_count, set_up, tear_down),
        cmocka_unit_test_setup_teardown(code_written_beside_older_code_is_current, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_change_that_was_fetched_counts_even_if_undone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(more_pages_than_are_watched_count_as_changed, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
