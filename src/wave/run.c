/* The interpreter's loop over blocks. */
#include "wave/backend.h"
#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/soft_float.h"
#include "wave/tlb.h"

void mg_wave_reset(struct mg_wave *wave)
{
    wave->stop = MG_STOP_NONE;
    wave->executed = 0;
    wave->scc = false;
    wave->trap_status = 0;
    mg_wave_set_sgpr_pair(wave, MG_SGPR_ZERO, 0);
}

static uint64_t decoding_state(const struct mg_wave *wave)
{
    uint64_t indexing = wave->mode & MG_MODE_GPR_INDEX ? wave->sgpr[MG_SGPR_M0] & 0xffff : 0;
    return wave->mode | indexing << 32 | (uint64_t)mg_wave_backend->index << 48 | (uint64_t)wave->lanes << 56;
}

/* The block at the wave's pc. NULL, with the wave stopped, if its code cannot be fetched. */
static struct mg_block *find_block(struct mg_wave *wave)
{
    uint64_t state = decoding_state(wave);
    struct mg_block *block = mg_code_cache_find(wave->tlb->code, wave->pc, state);
    return block ? block : mg_lower_block(wave, state);
}

static struct mg_block *link_jump(struct mg_wave *wave, const struct mg_step *jump)
{
    wave->pc = jump->pc;
    struct mg_block *target = find_block(wave);
    /* Under register indexing, what a block means depends on M0, so it is looked up each time. */
    if (!(wave->mode & MG_MODE_GPR_INDEX))
        __atomic_store_n(&((struct mg_step *)jump)->link, target, __ATOMIC_RELEASE);
    return target;
}

static void invalidate_code(struct mg_wave *wave)
{
    struct mg_space *space = wave->tlb->space;
    wave->invalidates_code = false;
    mg_tlb_leave(wave->tlb);
    mg_space_invalidate_code(space);
    mg_tlb_enter(wave->tlb, space);
}

/* Returns what is left of the budget. */
static int64_t run_blocks(struct mg_wave *wave, int64_t budget)
{
    for (struct mg_block *block = find_block(wave); block;) {
        budget -= block->instructions;
        const struct mg_step *jump = block->steps[0].run(wave, block->steps);
        if (MG_UNLIKELY(wave->stop != MG_STOP_NONE || budget <= 0)) {
            if (jump)
                wave->pc = jump->pc;
            break;
        }
        if (MG_UNLIKELY(!jump))
            block = find_block(wave);
        else if (MG_UNLIKELY(!(block = __atomic_load_n(&jump->link, __ATOMIC_ACQUIRE))))
            block = link_jump(wave, jump);
    }
    return budget;
}

enum mg_stop mg_wave_run(struct mg_wave *wave, struct mg_tlb *tlb, int64_t budget)
{
    enum {
        MXCSR_STICKY_FLAGS = 0x3f
    };
    if ((__builtin_ia32_stmxcsr() & ~MXCSR_STICKY_FLAGS) != MG_MXCSR_DEFAULT)
        mg_soft_set_rounding(MG_ROUND_NEAREST_EVEN);
    wave->tlb = tlb;
    wave->rdna = mg_isa_is_rdna(mg_space_target(tlb->space));
    wave->stop = MG_STOP_NONE;
    wave->progressed = false;
    wave->spin.repeats = wave->spin.memory_repeats = 0;

    wave->executed += (uint64_t)(budget - run_blocks(wave, budget));

    if (MG_UNLIKELY(wave->invalidates_code))
        invalidate_code(wave);
    if (wave->stop == MG_STOP_NONE)
        wave->stop = MG_STOP_BUDGET;
    return wave->stop;
}
