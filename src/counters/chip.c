/* Works out a GPU's rates from its profile. */
#include "counters/chip.h"

/* AMDGPU_VRAM_TYPE_* */
enum {
    MEMORY_GDDR6 = 9,
    MEMORY_LPDDR5 = 12,
};

/* On each pin, in a cycle of the clock that the driver reports. */
static unsigned transfers_per_cycle(const struct mg_profile *profile, enum mg_target target)
{
    switch (profile->memory_type) {
    case MEMORY_GDDR6:
        return 16;
    case MEMORY_LPDDR5:
        return 8;
    default:
        return target == MG_GFX90A ? 2 : 4; /* HBM2e, and HBM3. */
    }
}

struct mg_chip mg_chip_of(const struct mg_profile *profile, enum mg_target target)
{
    return (struct mg_chip){
        .target = target,
        .compute_units = profile->compute_units,
        .xccs = profile->xccs,
        .simds_per_cu = profile->simds_per_cu,
        .waves_per_simd = profile->waves_per_simd,
        .mhz = profile->engine_mhz,
        .vgpr_bytes = (uint32_t)profile->vgpr_bytes,
        .lds_bytes = (uint32_t)profile->lds_bytes,
        .l1_bytes = (uint32_t)profile->l1_bytes,
        .link_megabytes_per_second = profile->xgmi_megabytes_per_second,
        .l2_bytes = profile->l2_bytes,
        .l3_bytes = profile->l3_bytes,
        .memory_bytes_per_second = UINT64_C(1000000) * profile->memory_mhz * (profile->memory_bus_bits / 8) *
                                   transfers_per_cycle(profile, target),
    };
}

uint32_t mg_chip_peak(enum mg_target target, enum mg_number number, bool of_matrices)
{
    /* Vector and matrix rates, in the order of enum mg_number. */
    static const uint32_t cdna2[2][MG_NUMBERS] = {{128, 256, 0, 256},
                                                  {256, 256, 0, 1024, 1024, 0, 0, 0, 1024}};
    static const uint32_t cdna3[2][MG_NUMBERS] = {{128, 256, 0, 256},
                                                  {256, 256, 1024, 2048, 2048, 4096, 0, 0, 4096}};
    static const uint32_t cdna4[2][MG_NUMBERS] = {{128, 256, 0, 256, 256},
                                                  {128, 256, 0, 4096, 4096, 8192, 16384, 16384, 8192}};
    static const uint32_t rdna3[2][MG_NUMBERS] = {{8, 256, 0, 512, 512}, {0, 0, 0, 512, 512, 0, 0, 0, 512}};
    static const uint32_t rdna4[2][MG_NUMBERS] = {{8, 256, 0, 512, 512, 1024},
                                                  {0, 0, 0, 1024, 1024, 2048, 0, 0, 2048}};
    static const uint32_t(*const peaks[MG_TARGET_COUNT])[MG_NUMBERS] = {
        [MG_GFX90A] = cdna2,  [MG_GFX942] = cdna3,  [MG_GFX950] = cdna4,  [MG_GFX1100] = rdna3,
        [MG_GFX1151] = rdna3, [MG_GFX1200] = rdna4, [MG_GFX1201] = rdna4,
    };
    return peaks[target] ? peaks[target][of_matrices][number] : 0;
}
