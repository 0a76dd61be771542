/* Turning decoded instructions into steps. */
#pragma once

#include "base/macros.h"
#include "isa/hazard_scan.h"
#include "wave/backend.h"
#include "wave/debugging.h"
#include "wave/tlb.h"

/* Decodes the block at `pc` for a wave in this one's state, and adds it to the code cache. Returns NULL,
 * with the first address that cannot be executed in `unfetched`, if there is no instruction there. */
struct mg_block *mg_lower_block(const struct mg_wave *wave, uint64_t pc, uint64_t state, uint64_t *unfetched);

enum {
    MG_LOWER_STEPS_PER_INSTRUCTION = 64,
    MG_LOWER_STEPS_PER_BLOCK = 512,
    MG_LOWER_KEPT_SPLATS = 12,
};

struct mg_lowering {
    const struct mg_backend *backend;
    const struct mg_features *features;
    struct mg_space *space;
    struct mg_code_cache *cache;
    struct mg_mapping mapping; /* That the last fetch came from. */
    struct mg_code_copy *copy;
    uint32_t mode, lanes, m0;
    mg_allocation allocation;
    bool follows_hazards, is_counted;
    enum mg_observation observation;
    unsigned instructions;

    /* What pace.c knows of the block so far. */
    struct mg_block_pace pace;
    bool has_read;
    enum {
        MG_LOADS_NONE,
        MG_LOADS_IN_FLIGHT,
        MG_LOADS_AWAITED,
    } loads; /* From global memory, to vector registers. */

    /* The current instruction. */
    struct mg_instruction instruction;
    const struct mg_op_info *info;
    uint64_t pc, next_pc;
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    size_t fetched;
    unsigned vector_temporaries, scalar_temporaries;
    bool has_watched_access; /* It then ends its block. */
    bool ends_block, may_raise_observation;

    /* Scalars that the block has already spread over a register: (sgpr & keep) ^ flip. */
    struct mg_kept_splat {
        uint32_t sgpr, keep, flip;
    } splats[MG_LOWER_KEPT_SPLATS];
    unsigned splat_count;

    unsigned step_count;
    struct mg_step steps[MG_LOWER_STEPS_PER_BLOCK];

    struct mg_hazard_scan scan;
};

/* A block, one instruction at a time: each true from mg_lower_next has added the steps of one. */
void mg_lower_begin(struct mg_lowering *lowering, const struct mg_wave *wave, uint64_t pc);
bool mg_lower_next(struct mg_lowering *lowering);

/* Prepares only `scan`, whose reader fetches code as decoding does: the cache is dropped if that changes. */
void mg_lower_begin_reading(struct mg_lowering *lowering, const struct mg_tlb *tlb, unsigned lanes);

/* Appends a step whose other fields are zero. */
struct mg_step *mg_lower_emit(struct mg_lowering *lowering, mg_handler *handler);
struct mg_step *mg_lower_unary(struct mg_lowering *lowering, mg_handler *handler, uint32_t dst,
                               uint32_t source, uint32_t control);

/* Registers that are free until the instruction ends: 52 vector ones, and 6 scalar pairs. */
uint32_t mg_lower_temporary(struct mg_lowering *lowering, unsigned dwords);
uint32_t mg_lower_scalar_temporary(struct mg_lowering *lowering);

/* The register that an SGPR or VGPR operand names. */
uint32_t mg_lower_register(const struct mg_operand *operand);

/* Scalar registers that hold any operand but a VGPR. An absent one reads 0. */
uint32_t mg_lower_scalar(struct mg_lowering *lowering, const struct mg_operand *operand);

/* The same as source n of a step that takes constants. Call it before emitting that step. */
void mg_lower_scalar_source(struct mg_lowering *lowering, struct mg_step *step, unsigned n,
                            const struct mg_operand *operand);

/* A vector register that holds (dword `dword` of any operand & keep) ^ flip. */
uint32_t mg_lower_dword(struct mg_lowering *lowering, const struct mg_operand *operand, unsigned dword,
                        uint32_t keep, uint32_t flip);

/* To be called for each operand that an instruction has written. */
void mg_lower_forget_splats(struct mg_lowering *lowering, const struct mg_operand *written);

/* Consecutive vector registers that hold any operand. */
uint32_t mg_lower_vector(struct mg_lowering *lowering, const struct mg_operand *operand, unsigned dwords);

/* Copies of the active lanes, of a lane mask, and of a constant to a scalar pair. */
void mg_lower_move(struct mg_lowering *lowering, uint32_t to, uint32_t from, unsigned dwords);
void mg_lower_move_mask(struct mg_lowering *lowering, uint32_t to, uint32_t from);
void mg_lower_set_scalar(struct mg_lowering *lowering, uint32_t to, uint64_t value);

/* These end the block. A stop goes on at the next instruction, if it goes on. */
void mg_lower_jump(struct mg_lowering *lowering, uint64_t target);
void mg_lower_stop(struct mg_lowering *lowering, enum mg_stop reason, uint32_t detail);

/* What an instruction does to memory that its wave's siblings can reach. One that writes may also read. */
enum mg_pace_access mg_lower_pace_access(const struct mg_instruction *instruction);
bool mg_lower_pace_reads(const struct mg_instruction *instruction);

/* Whether the current instruction must start a new block, so that a wave can be held before it. */
bool mg_lower_pace_ends_block(const struct mg_lowering *lowering);
void mg_lower_add_to_pace(struct mg_lowering *lowering);

/* The steps of wave/observer.h, if the wave is observed. The first two go before the steps that they are
 * about, and the third after all of an instruction's. */
void mg_lower_observe_instruction(struct mg_lowering *lowering);
void mg_lower_observe_access(struct mg_lowering *lowering, const struct mg_step *access, unsigned rights);
void mg_lower_finish_observing(struct mg_lowering *lowering);

/* debugging.c. These follow the observer's steps. */
void mg_lower_halt_if_asked(struct mg_lowering *lowering);
void mg_lower_watch_access(struct mg_lowering *lowering, const struct mg_step *access, unsigned rights);

/* The steps for wave/hazards.h, which go before all others. After a true, the block must end with the second.
 */
bool mg_lower_find_hazards(struct mg_lowering *lowering);
void mg_lower_leave_to_follow_hazards(struct mg_lowering *lowering);

/* The steps of --weak-memory, likewise. An access may get another handler. */
void mg_lower_weak_instruction(struct mg_lowering *lowering);
void mg_lower_weak_access(struct mg_lowering *lowering, struct mg_step *step, unsigned rights);

/* The families. Each returns false for an instruction that it cannot run. */
bool mg_lower_scalar_instruction(struct mg_lowering *lowering);
bool mg_lower_vector_instruction(struct mg_lowering *lowering);
bool mg_lower_memory_instruction(struct mg_lowering *lowering);
bool mg_lower_image(struct mg_lowering *lowering);
bool mg_lower_convert_instruction(struct mg_lowering *lowering);
bool mg_lower_matrix_instruction(struct mg_lowering *lowering);
bool mg_lower_scalar_float(struct mg_lowering *lowering);
bool mg_lower_dual(struct mg_lowering *lowering);
bool mg_lower_wave_matrix(struct mg_lowering *lowering);
bool mg_lower_wmma(struct mg_lowering *lowering);
bool mg_lower_indexed_move(struct mg_lowering *lowering);
bool mg_lower_lane_instruction(struct mg_lowering *lowering);
bool mg_lower_interpolation(struct mg_lowering *lowering);
void mg_lower_swizzle(struct mg_lowering *lowering);

/* An operand's value in one lane of each four, active or not, for all four. */
struct mg_operand mg_lower_from_quad(struct mg_lowering *lowering, const struct mg_operand *operand,
                                     unsigned lane);

/* Source n of a vector instruction as `type`, after DPP, SDWA, op_sel, modifiers and flushing. */
uint32_t mg_lower_source(struct mg_lowering *lowering, unsigned n, enum mg_type type);

/* Emits the operation `step`, whose sources are ready, and brings its result as `type` to the
 * instruction's destination through rounding, modifiers, flushing, SDWA and op_sel. */
void mg_lower_operation(struct mg_lowering *lowering, struct mg_step step, enum mg_type type);

/* Fetches a DPP source, and narrows EXEC to the lanes that DPP writes until the instruction ends. */
uint32_t mg_lower_dpp(struct mg_lowering *lowering, uint32_t source, unsigned dwords);

/* An operand that names the temporary at a register offset, so that further steps can be applied. */
static inline struct mg_operand mg_lower_held_in(uint32_t vgpr)
{
    return (struct mg_operand){
        .kind = MG_OPERAND_VGPR, .dwords = 1, .index = (uint16_t)((vgpr - mg_step_vgpr(0)) / MG_VGPR_BYTES)};
}

static inline bool mg_lower_overlap(const struct mg_operand *a, const struct mg_operand *b)
{
    return a->kind == b->kind && a->index < b->index + b->dwords && b->index < a->index + a->dwords;
}

static inline bool mg_lower_has_flag(const struct mg_lowering *lowering, uint64_t flags)
{
    return lowering->info->flags & flags;
}
