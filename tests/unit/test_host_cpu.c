/* The gate in front of each SIMD back end. */
#include "unit.h"

#include "base/macros.h"
#include "wave/host_cpu.h"

/* The psABI's features, at the bits that Intel's manual gives them. */
static const struct {
    const char *name;
    unsigned level;
    struct mg_cpu_features bit;
} features[] = {
    {"sse3", 2, {.leaf1_ecx = 1U << 0}},      {"ssse3", 2, {.leaf1_ecx = 1U << 9}},
    {"cx16", 2, {.leaf1_ecx = 1U << 13}},     {"sse4.1", 2, {.leaf1_ecx = 1U << 19}},
    {"sse4.2", 2, {.leaf1_ecx = 1U << 20}},   {"popcnt", 2, {.leaf1_ecx = 1U << 23}},
    {"lahf", 2, {.extended1_ecx = 1U << 0}},  {"fma", 3, {.leaf1_ecx = 1U << 12}},
    {"movbe", 3, {.leaf1_ecx = 1U << 22}},    {"osxsave", 3, {.leaf1_ecx = 1U << 27}},
    {"avx", 3, {.leaf1_ecx = 1U << 28}},      {"f16c", 3, {.leaf1_ecx = 1U << 29}},
    {"bmi", 3, {.leaf7_ebx = 1U << 3}},       {"avx2", 3, {.leaf7_ebx = 1U << 5}},
    {"bmi2", 3, {.leaf7_ebx = 1U << 8}},      {"lzcnt", 3, {.extended1_ecx = 1U << 5}},
    {"saved YMM", 3, {.xcr0 = 1U << 2}},      {"avx512f", 4, {.leaf7_ebx = 1U << 16}},
    {"avx512dq", 4, {.leaf7_ebx = 1U << 17}}, {"avx512cd", 4, {.leaf7_ebx = 1U << 28}},
    {"avx512bw", 4, {.leaf7_ebx = 1U << 30}}, {"avx512vl", 4, {.leaf7_ebx = 1U << 31}},
    {"saved ZMM", 4, {.xcr0 = 1U << 7}},
};

static unsigned level_without(struct mg_cpu_features bit)
{
    return mg_cpu_level(
        (struct mg_cpu_features){~bit.leaf1_ecx, ~bit.leaf7_ebx, ~bit.extended1_ecx, ~bit.xcr0});
}

static void a_level_needs_each_of_its_features(void **state MG_UNUSED)
{
    assert_int_equal(level_without((struct mg_cpu_features){0}), 4);
    for (size_t i = 0; i < MG_COUNT(features); i++)
        if (level_without(features[i].bit) != features[i].level - 1)
            fail_msg("without %s, the level is %u", features[i].name, level_without(features[i].bit));
}

static void this_cpu_has_the_level_that_the_compiler_finds(void **state MG_UNUSED)
{
#if __GNUC__ >= 12
    unsigned level = 1U + !!__builtin_cpu_supports("x86-64-v2") + !!__builtin_cpu_supports("x86-64-v3") +
                     !!__builtin_cpu_supports("x86-64-v4");
    assert_int_equal(mg_cpu_level(mg_cpu_read_features()), level);
#else
    print_message("only GCC 12 and later know the levels\n");
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_level_needs_each_of_its_features),
        cmocka_unit_test(this_cpu_has_the_level_that_the_compiler_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
