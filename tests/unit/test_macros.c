/* The bit-field helpers, at the edges of their ranges. */
#include "base/macros.h"
#include "unit.h"

static void bits_reach_both_ends_of_the_word(void **state)
{
    (void)state;
    assert_int_equal(mg_bits(0x8000000000000001, 63, 0), 0x8000000000000001);
    assert_int_equal(mg_bits(0x8000000000000001, 63, 63), 1);
    assert_int_equal(mg_bits(0xabcd, 11, 4), 0xbc);
}

static void sign_extension_ignores_higher_bits(void **state)
{
    (void)state;
    assert_true(mg_sign_extend(0x180, 8) == -128);
    assert_true(mg_sign_extend(0x17f, 8) == 127);
    assert_true(mg_sign_extend(UINT64_MAX, 64) == -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_reach_both_ends_of_the_word),
        cmocka_unit_test(sign_extension_ignores_higher_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
