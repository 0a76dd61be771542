/* Decoded code as the interpreter runs it: blocks of steps, each calling the next.
 *
 * An instruction becomes one step for its operation, with steps before it that bring scalar operands,
 * modifiers, DPP and SDWA into temporary registers, and steps after it for clamping and packing. So an
 * operation has one handler, whatever the encoding and MODE. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wave/wave.h"

struct mg_block;
struct mg_lockstep_kernel;
struct mg_region;
struct mg_step;

/* Runs a step and the rest of its block. Returns the jump that leaves the block, or NULL after setting
 * the wave's pc or stop. */
typedef const struct mg_step *mg_handler(struct mg_wave *wave, const struct mg_step *step);

/* How a memory step makes each lane's address from src[0] (vector), src[1] and src[2] (scalar). */
enum mg_address_form {
    MG_ADDRESS_FLAT,   /* A vector pair, which may point into the LDS or scratch aperture. */
    MG_ADDRESS_GLOBAL, /* A vector pair. */
    MG_ADDRESS_BASED,  /* A scalar pair plus a vector offset. */
    MG_ADDRESS_SCRATCH,
    MG_ADDRESS_LDS,
    MG_ADDRESS_BUFFER,
    MG_ADDRESS_SCALAR, /* SMEM: one address for the wave. */
    MG_ADDRESS_SCALAR_BUFFER,
    MG_ADDRESS_SCALAR_SCRATCH,
};

struct mg_access {
    uint8_t bytes; /* A lane's. For a formatted access, the components in its registers. */
    uint8_t form;  /* enum mg_address_form */
    union {
        uint8_t format;                /* Of a typed buffer access: number format << 4 | data format. */
        struct {                       /* Of a plain load or store. Lowering sets only how to index. */
            uint8_t pattern : 3;       /* Which of the thread's it uses. */
            bool pattern_is_known : 1; /* An earlier access has found it. */
            bool index_is_signed : 1;  /* How a based access makes its vector offset 64 bits. */
            uint8_t index_shift : 3;
        };
    };
    bool is_signed : 1;  /* Of a byte or short. */
    bool polls : 1;      /* It bypasses a cache, so it may be waiting for someone else's store. */
    bool fenced : 1;     /* A load of agent or system scope. */
    bool has_offset : 1; /* Scratch and buffers: a vector offset is given. */
    bool has_index : 1;
    bool flushes : 1; /* An atomic that treats denormals as zero outside LDS. */
    bool typed : 1;   /* `format` overrides the resource's. */
    bool halves : 1;  /* A formatted access whose components are 16 bits in registers. */
};

/* Registers are named by their byte offset in struct mg_wave. */
struct mg_step {
    mg_handler *run;
    uint32_t dst, src[3];
    uint32_t sdst;
    union {
        uint32_t control; /* The handler's own. */
        struct mg_access access;
    };
    union {
        uint64_t constant[2]; /* A scalar source is its register OR its constant; one of them is zero. */
        struct {
            uint32_t keep, flip; /* Modifiers: (value & keep) ^ flip. */
        };
        struct {
            uint64_t pc; /* Of the instruction; of a jump, its target. */
            union {
                int64_t offset;
                const void *data;
                struct mg_block *link; /* A jump's target, once it is known. */
            };
        };
    };
};

struct mg_block {
    uint64_t pc;
    uint64_t state; /* All else that its steps depend on: MODE, indexing, back end, wave size. */
    struct mg_block *next_in_bucket;
    const struct mg_step *compiled; /* Runs in place of the steps, and updates budget and clock. */
    struct mg_region *region;       /* This and the next two are the compiling engine's. */
    struct mg_lockstep_kernel *kernels;
    uint32_t heat;
    uint32_t instructions;
    struct mg_block_pace pace;
    struct mg_step steps[];
};

/* Scalar registers of the interpreter's own, in pairs. */
enum {
    MG_SGPR_FIRST_TEMPORARY = MG_SGPR_COUNT + 16,
    MG_SGPR_DISCARDED = MG_SGPR_COUNT, /* Results for NULL; wide enough for any load. */
    MG_SGPR_SAVED_EXEC = MG_SGPR_FILE - 4,
    MG_SGPR_ZERO = MG_SGPR_FILE - 2,
};

#define MG_VGPR_BYTES ((uint32_t)(MG_MAX_LANES * sizeof(uint32_t)))

/* A tail call, so that each handler has its own indirect branch to predict. */
static inline const struct mg_step *mg_step_next(struct mg_wave *wave, const struct mg_step *step)
{
    return step[1].run(wave, step + 1);
}

static inline uint32_t mg_step_sgpr(unsigned index)
{
    return offsetof(struct mg_wave, sgpr) + index * sizeof(uint32_t);
}

static inline uint32_t mg_step_vgpr(unsigned index)
{
    return offsetof(struct mg_wave, vgpr) + index * MG_VGPR_BYTES;
}

static inline uint32_t *mg_step_register(struct mg_wave *wave, uint32_t offset)
{
    return (uint32_t *)((char *)wave + offset);
}

static inline uint64_t mg_step_read64(struct mg_wave *wave, uint32_t offset)
{
    uint64_t value;
    __builtin_memcpy(&value, mg_step_register(wave, offset), sizeof value);
    return value;
}

static inline void mg_step_write64(struct mg_wave *wave, uint32_t offset, uint64_t value)
{
    __builtin_memcpy(mg_step_register(wave, offset), &value, sizeof value);
}

/* A lane mask is one scalar register in a wave of 32, and a pair in a wave of 64. */
static inline uint64_t mg_wave_mask(const struct mg_wave *wave, unsigned sgpr)
{
    return wave->lanes == MG_MAX_LANES ? mg_wave_sgpr_pair(wave, sgpr) : wave->sgpr[sgpr];
}

static inline void mg_step_write_mask(struct mg_wave *wave, uint32_t offset, uint64_t mask)
{
    if (wave->lanes == MG_MAX_LANES)
        mg_step_write64(wave, offset, mask);
    else
        *mg_step_register(wave, offset) = (uint32_t)mask;
}

static inline uint64_t mg_wave_exec(const struct mg_wave *wave)
{
    return mg_wave_mask(wave, MG_SGPR_EXEC);
}

/* The bits of a lane's number that ds_permute_b32 and ds_bpermute_b32 can choose. */
static inline unsigned mg_wave_permuted_bits(const struct mg_wave *wave)
{
    return (wave->features->lds_permuted_lanes - 1U) & (wave->lanes - 1);
}

static inline uint64_t mg_wave_all_lanes(const struct mg_wave *wave)
{
    return wave->lanes == MG_MAX_LANES ? UINT64_MAX : UINT32_MAX;
}
