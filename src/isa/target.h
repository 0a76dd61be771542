/* The instruction sets that morgana knows, and what sets them apart. Code asks a target for a feature, and
 * never for its name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mg_target {
    MG_GFX90A,
    MG_GFX942,
    MG_GFX950,
    MG_GFX1100,
    MG_GFX1151,
    MG_GFX1200,
    MG_GFX1201,
    MG_GFX1250,
    MG_TARGET_COUNT,
};

/* Where the fields lie in instructions, buffer resources and hardware registers, and what assemblers call
 * them. */
enum mg_encoding_family {
    MG_ENCODING_GFX9,
    MG_ENCODING_GFX11,
    MG_ENCODING_GFX12,
};

/* How an access says which caches it passes. */
enum mg_cache_bits {
    MG_CACHE_BITS_GLC,   /* glc and slc, with scc or dlc. They do not change how far a store goes. */
    MG_CACHE_BITS_SC,    /* A scope in sc0 and sc1, and nt. */
    MG_CACHE_BITS_SCOPE, /* A scope and a temporal hint. */
};

struct mg_features {
    const char *name;
    const char *generic_name; /* Of the generic processor whose code it also runs, or NULL. */
    uint8_t elf_machine;      /* EF_AMDGPU_MACH */
    enum mg_encoding_family encoding;

    /* Registers */
    bool has_wave32;
    bool has_vgpr_msbs; /* MODE has two more bits for the number of each VGPR operand. */
    bool has_acc_vgprs;
    bool has_null_sgpr;
    bool has_fixed_sgprs; /* Every wave gets all of them, and FLAT_SCRATCH and XNACK_MASK are not among them.
                           */
    bool has_true16;      /* A 16-bit operand is either half of a register, and a result keeps the other. */
    bool has_gpr_index_mode; /* MODE has bits for s_set_gpr_idx_on and s_setvskip. */
    bool has_ieee_mode;      /* MODE has IEEE and DX10_CLAMP. Else both count as set, and yet omod works. */
    bool has_xcc_id;
    uint8_t vgpr_granules_per_block; /* The descriptor's granules that the hardware hands out at a time. */

    /* Vector arithmetic */
    bool has_sdwa;
    bool has_dpp8; /* With fetch-inactive, row_share, row_xmask and DPP in VOP3, and no moves between rows. */
    bool has_vop3_literal;
    bool has_64_bit_literals;
    bool has_vopd3;           /* A longer VOPD, with three sources and neg. */
    bool has_bf16_arithmetic; /* Which takes the clamp bit. */
    bool has_e5m3;            /* The clamp bit makes it the format of a conversion from or to FP8. */
    bool splits_random_bits;  /* Two elements of a stochastic conversion share each random dword. */
    bool wmma_follows_fp16_overflow;
    bool overlaps_wmma;      /* Later VALU instructions run while a WMMA does, and do not wait for it. */
    bool pairs_repeat_sgprs; /* v_pk_*_f32 reads one SGPR for both halves. */
    bool cmpx_writes_only_exec;
    bool dpp_reverses_shifts;   /* See `reversed-dpp` in docs/errata.md. */
    bool dots_repeat_constants; /* An inline constant fills both halves under REPEATS_ON_RDNA. */
    bool dots_flush_halves;     /* Dot and matrix products of 16-bit floats ignore MODE, and flush. */
    bool dot2c_abs_negates;     /* The abs bits of v_dot2c_f32_bf16 negate the high halves. */
    bool has_fnuz_fp8;          /* Else FP8 and BF8 are the OCP formats. */
    bool has_fast_mfma;         /* F32 has a unit of its own, and single blocks take half the passes. */
    bool mfma_negates_f64;      /* With the bits of blgp. */
    uint8_t mfma_f64_passes;    /* Of 16x16x4. */

    /* Memory */
    enum mg_cache_bits cache_bits;
    bool has_xnack;               /* An access that faults can be tried again. */
    bool has_architected_scratch; /* The hardware sets up a wave's scratch address. */
    bool has_scratch_sve;         /* A bit says whether a scratch access has a vector address. */
    bool has_global_scratch; /* Scratch has no aperture, but flat addresses that name a wave and a lane. */
    bool has_scaled_offsets; /* A bit multiplies an offset by the access's size. Beside a scalar base, which a
                                flat access can have too, it is signed. */
    bool has_wide_buffers;   /* A resource has 57 bits of base and 45 of size, and no format. */
    bool d16_loads_keep_half; /* With ECC on the registers, they zero the other half instead. */
    bool has_flat_lds_bit;    /* Loads to LDS have a bit, and no opcodes of their own. */
    bool has_store_counter;   /* vmcnt counts only what returns data. */
    bool has_split_counters;  /* loadcnt, dscnt, kmcnt and others, each with its own wait. */
    bool has_l2_per_xcd;      /* So a release to the GPU needs a write-back. */
    bool has_array_cache;     /* A cache of each shader array lies between L0 and L2. */
    bool nontemporal_misses_l1;
    bool kernels_control_l2;        /* They can write it back and invalidate it. */
    bool keeps_own_memory_coherent; /* L2 needs no invalidation for the GPU's own memory. */
    bool caches_fine_grained;       /* Fine-grained memory is cached as coarse-grained memory is. */
    bool caches_extended_grained;
    bool never_caches_host;
    bool has_fabric_float_atomics; /* Else only L2 has them. */
    bool atomics_flush_f32;
    bool lds_atomics_need_alignment;
    uint8_t l1_line_bytes;
    uint8_t lds_counter_limit;
    uint8_t lds_permuted_lanes; /* Among which ds_permute_b32 and ds_bpermute_b32 can choose. */
    uint32_t lds_address_mask;  /* The bits of M0 that reach all of LDS. */

    /* Launches */
    bool has_32_user_sgprs;
    bool has_clusters;             /* With their dispatch packet, and named barriers. */
    bool has_architected_sgprs;    /* Workgroup ids come in TTMP registers. */
    bool has_wgps;                 /* CUs come in pairs that a workgroup can span, each with its own L0. */
    uint16_t lds_granule;          /* Of a size in a register. */
    uint16_t lds_block;            /* Of an allocation. */
    uint16_t vgpr_granule_dwords;  /* Registers times lanes, in one step of a descriptor's VGPR count. */
    uint16_t scratch_granule;      /* The unit of COMPUTE_TMPRING_SIZE's WAVESIZE. */
    bool counts_scratch_by_engine; /* Its WAVES are those of a shader engine, and not of an XCC. */
};

extern const struct mg_features mg_isa_feature_table[MG_TARGET_COUNT];

static inline const struct mg_features *mg_isa_features(enum mg_target target)
{
    return &mg_isa_feature_table[target];
}

/* The wave size that compilers choose. */
static inline unsigned mg_isa_usual_lanes(enum mg_target target)
{
    return mg_isa_features(target)->has_wave32 ? 32 : 64;
}

const char *mg_isa_target_name(enum mg_target target);

/* Takes a name such as "gfx950". Returns false for any other. */
bool mg_isa_find_target(const char *name, enum mg_target *target);
