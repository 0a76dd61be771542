/* The sizes and peak rates of a real GPU. */
#pragma once

#include "isa/target.h"
#include "profile/profile.h"

/* Journals store it. */
struct mg_chip {
    uint32_t target; /* enum mg_target */
    uint32_t compute_units, xccs, simds_per_cu, waves_per_simd, mhz;
    uint32_t vgpr_bytes, lds_bytes, l1_bytes; /* Of a CU. */
    uint32_t link_megabytes_per_second;       /* To each peer, or 0 for PCIe. */
    uint64_t l2_bytes;                        /* Of an XCC. */
    uint64_t l3_bytes, memory_bytes_per_second;
};

struct mg_chip mg_chip_of(const struct mg_profile *profile, enum mg_target target);

/* What arithmetic is done in. */
enum mg_number {
    MG_NUMBER_F64,
    MG_NUMBER_F32,
    MG_NUMBER_XF32,
    MG_NUMBER_F16,
    MG_NUMBER_BF16,
    MG_NUMBER_F8,
    MG_NUMBER_F6,
    MG_NUMBER_F4,
    MG_NUMBER_INTEGER, /* In matrix products only. Its operations are no FLOPs. */
    MG_NUMBERS,
};

/* Operations in each cycle of a CU, by AMD's data sheets. 0 where none are published. */
uint32_t mg_chip_peak(enum mg_target target, enum mg_number number, bool of_matrices);
