/* Which level of x86-64 a CPU has, as -march=x86-64-vN means it. */
#pragma once

#include <stdint.h>

/* The words of CPUID that the levels draw on, and the register state that the kernel saves. */
struct mg_cpu_features {
    uint32_t leaf1_ecx, leaf7_ebx, extended1_ecx;
    uint32_t xcr0;
};

struct mg_cpu_features mg_cpu_read_features(void);

/* 1 to 4. A virtual machine can lack any one feature, so all are looked at. */
unsigned mg_cpu_level(struct mg_cpu_features features);
