/* The copy of the environment that morgana's own threads read. */
#include <stdlib.h>

#include "base/variables.h"
#include "unit.h"

static void freezing_hides_later_changes(void **state)
{
    (void)state;
    setenv("SAMPLE_LONGER", "a=b", 1);
    setenv("SAMPLE_OFF", "0", 1);
    unsetenv("SAMPLE");
    assert_string_equal(mg_variables_get("SAMPLE_LONGER"), "a=b");

    mg_variables_freeze();
    unsetenv("SAMPLE_LONGER");
    setenv("SAMPLE_OFF", "1", 1);
    setenv("SAMPLE", "1", 1);
    assert_string_equal(mg_variables_get("SAMPLE_LONGER"), "a=b");
    assert_null(mg_variables_get("SAMPLE"));
    assert_true(mg_variables_is_on("SAMPLE_LONGER"));
    assert_false(mg_variables_is_on("SAMPLE_OFF"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(freezing_hides_later_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
