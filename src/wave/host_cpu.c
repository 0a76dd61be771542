/* The features of each level, from the x86-64 psABI. */
#include "wave/host_cpu.h"

#include <cpuid.h>
#include <stdbool.h>

#include "base/macros.h"

enum {
    XCR0_AVX = 3 << 1,    /* The XMM registers, and the upper halves of YMM. */
    XCR0_AVX512 = 7 << 5, /* The mask registers, and the rest of ZMM. */
};

/* What each level adds to the one below. */
static const struct mg_cpu_features levels[] = {
    [2] = {.leaf1_ecx = bit_CMPXCHG16B | bit_POPCNT | bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2,
           .extended1_ecx = bit_LAHF_LM},
    [3] = {.leaf1_ecx = bit_AVX | bit_F16C | bit_FMA | bit_MOVBE | bit_OSXSAVE,
           .leaf7_ebx = bit_AVX2 | bit_BMI | bit_BMI2,
           .extended1_ecx = bit_LZCNT,
           .xcr0 = XCR0_AVX},
    [4] = {.leaf7_ebx = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL,
           .xcr0 = XCR0_AVX512},
};

struct mg_cpu_features mg_cpu_read_features(void)
{
    struct mg_cpu_features features = {0};
    unsigned unused;
    __get_cpuid(1, &unused, &unused, &features.leaf1_ecx, &unused);
    __get_cpuid_count(7, 0, &unused, &features.leaf7_ebx, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &features.extended1_ecx, &unused);
    if (features.leaf1_ecx & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(features.xcr0) : "c"(0) : "edx");
    return features;
}

static bool has_all(struct mg_cpu_features has, struct mg_cpu_features needs)
{
    return !((needs.leaf1_ecx & ~has.leaf1_ecx) | (needs.leaf7_ebx & ~has.leaf7_ebx) |
             (needs.extended1_ecx & ~has.extended1_ecx) | (needs.xcr0 & ~has.xcr0));
}

unsigned mg_cpu_level(struct mg_cpu_features features)
{
    unsigned level = 1;
    while (level + 1 < MG_COUNT(levels) && has_all(features, levels[level + 1]))
        level++;
    return level;
}
