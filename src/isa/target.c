/* The table of the targets' features. */
#include "isa/target.h"

#include <assert.h>
#include <string.h>

/* clang-format off */
#define CDNA \
    .encoding = MG_ENCODING_GFX9, \
    .has_acc_vgprs = true, \
    .has_gpr_index_mode = true, \
    .has_ieee_mode = true, \
    .vgpr_granules_per_block = 1, \
    .has_sdwa = true, \
    .has_xnack = true, \
    .dpp_reverses_shifts = true, \
    .nontemporal_misses_l1 = true, \
    .kernels_control_l2 = true, \
    .keeps_own_memory_coherent = true, \
    .lds_counter_limit = 15, \
    .lds_permuted_lanes = 64, \
    .vgpr_granule_dwords = 8 * 64, \
    .scratch_granule = 1024

#define CDNA3_UP CDNA, \
    .generic_name = "gfx9-4-generic", \
    .has_xcc_id = true, \
    .has_fast_mfma = true, \
    .mfma_negates_f64 = true, \
    .cache_bits = MG_CACHE_BITS_SC, \
    .has_l2_per_xcd = true, \
    .has_architected_scratch = true, \
    .has_scratch_sve = true, \
    .caches_fine_grained = true, \
    .has_fabric_float_atomics = true, \
    .l1_line_bytes = 128

#define RDNA \
    .has_wave32 = true, \
    .has_null_sgpr = true, \
    .has_fixed_sgprs = true, \
    .has_true16 = true, \
    .has_dpp8 = true, \
    .has_vop3_literal = true, \
    .cmpx_writes_only_exec = true, \
    .dots_repeat_constants = true, \
    .has_architected_scratch = true, \
    .has_scratch_sve = true, \
    .has_store_counter = true, \
    .lds_atomics_need_alignment = true, \
    .l1_line_bytes = 128, \
    .lds_counter_limit = 63, \
    .scratch_granule = 256, \
    .counts_scratch_by_engine = true

#define RADEON \
    .vgpr_granules_per_block = 3, \
    .lds_address_mask = 0xffff, \
    .d16_loads_keep_half = true, \
    .has_wgps = true, \
    .lds_granule = 512, \
    .lds_block = 1024, \
    .vgpr_granule_dwords = 8 * 32

#define RDNA3 RDNA, RADEON, \
    .generic_name = "gfx11-generic", \
    .encoding = MG_ENCODING_GFX11, \
    .cache_bits = MG_CACHE_BITS_GLC, \
    .has_ieee_mode = true, \
    .has_array_cache = true, \
    .lds_permuted_lanes = 32

#define GFX12 RDNA, \
    .encoding = MG_ENCODING_GFX12, \
    .cache_bits = MG_CACHE_BITS_SCOPE, \
    .has_split_counters = true, \
    .kernels_control_l2 = true, \
    .caches_fine_grained = true, \
    .caches_extended_grained = true, \
    .has_fabric_float_atomics = true, \
    .lds_permuted_lanes = 64, \
    .has_architected_sgprs = true

#define RDNA4 GFX12, RADEON, \
    .generic_name = "gfx12-generic"

#define GFX125 GFX12, \
    .has_vgpr_msbs = true, \
    .vgpr_granules_per_block = 1, \
    .has_64_bit_literals = true, \
    .has_vopd3 = true, \
    .has_bf16_arithmetic = true, \
    .has_e5m3 = true, \
    .overlaps_wmma = true, \
    .splits_random_bits = true, \
    .wmma_follows_fp16_overflow = true, \
    .pairs_repeat_sgprs = true, \
    .has_global_scratch = true, \
    .has_scaled_offsets = true, \
    .has_wide_buffers = true, \
    .lds_address_mask = 0x7ffff, \
    .has_32_user_sgprs = true, \
    .has_clusters = true, \
    .lds_granule = 2048, \
    .lds_block = 2048, \
    .vgpr_granule_dwords = 16 * 32
/* clang-format on */

const struct mg_features mg_isa_feature_table[MG_TARGET_COUNT] = {
    [MG_GFX90A] = {CDNA, .name = "gfx90a", .elf_machine = 0x3f, .dots_flush_halves = true,
                   .mfma_f64_passes = 8, .cache_bits = MG_CACHE_BITS_GLC, .has_flat_lds_bit = true,
                   .atomics_flush_f32 = true, .l1_line_bytes = 64, .lds_address_mask = 0xffff,
                   .lds_granule = 512, .lds_block = 512},
    [MG_GFX942] = {CDNA3_UP, .name = "gfx942", .elf_machine = 0x4c, .has_fnuz_fp8 = true,
                   .mfma_f64_passes = 8, .never_caches_host = true, .lds_address_mask = 0xffff,
                   .lds_granule = 512, .lds_block = 512},
    [MG_GFX950] = {CDNA3_UP, .name = "gfx950", .elf_machine = 0x4f, .dot2c_abs_negates = true,
                   .mfma_f64_passes = 16, .lds_address_mask = 0x3ffff, .lds_granule = 1280,
                   .lds_block = 1280},
    [MG_GFX1100] = {RDNA3, .name = "gfx1100", .elf_machine = 0x41},
    [MG_GFX1151] = {RDNA3, .name = "gfx1151", .elf_machine = 0x4a},
    [MG_GFX1200] = {RDNA4, .name = "gfx1200", .elf_machine = 0x48},
    [MG_GFX1201] = {RDNA4, .name = "gfx1201", .elf_machine = 0x4e},
    [MG_GFX1250] = {GFX125, .name = "gfx1250", .elf_machine = 0x49},
};

const char *mg_isa_target_name(enum mg_target target)
{
    assert(target < MG_TARGET_COUNT);
    return mg_isa_features(target)->name;
}

bool mg_isa_find_target(const char *name, enum mg_target *target)
{
    for (enum mg_target candidate = 0; candidate < MG_TARGET_COUNT; candidate++) {
        if (strcmp(name, mg_isa_features(candidate)->name) == 0) {
            *target = candidate;
            return true;
        }
    }
    return false;
}
