/* The interpreter's loop over blocks. */
#include "base/clock.h"
#include "wave/backend.h"
#include "wave/code_cache.h"
#include "wave/engine.h"
#include "wave/lower/lower.h"
#include "wave/memory.h"
#include "wave/mix.h"
#include "wave/soft_float.h"
#include "wave/tlb.h"

enum {
    UNWATCHED_INSTRUCTIONS = 256
};

static const struct mg_engine *engine;

void mg_wave_set_engine(const struct mg_engine *compiling_engine)
{
    engine = compiling_engine;
}

void mg_wave_prepare_thread(void)
{
    mg_soft_set_rounding(MG_ROUND_NEAREST_EVEN);
}

void mg_wave_reset(struct mg_wave *wave)
{
    wave->stop = MG_STOP_NONE;
    wave->executed = wave->interpreted = 0;
    wave->root = 0;
    wave->observation = MG_OBSERVE_NOTHING;
    wave->counted = NULL;
    wave->pace = (struct mg_wave_pace){.limits = {INT64_MAX, INT64_MAX, INT64_MAX}};
    wave->scc = wave->follows_hazards = false;
    wave->trap_status = 0;
    wave->tensor_bytes_done = 0;
    mg_wave_set_sgpr_pair(wave, MG_SGPR_ZERO, 0);
}

static uint64_t decoding_state(const struct mg_wave *wave)
{
    /* Bits 11:8 of M0 play no part in indexing, which leaves them for the three smallest fields. */
    uint32_t indexing = wave->mode & MG_MODE_GPR_INDEX ? wave->sgpr[MG_SGPR_M0] & 0xf0ff : 0;
    uint32_t upper = indexing | mg_wave_backend->index << 8 | (wave->lanes / MG_MAX_LANES) << 10 |
                     (uint32_t)wave->follows_hazards << 11 | (uint32_t)wave->allocation << 16 |
                     (uint32_t)(wave->counted != NULL) << (16 + MG_ALLOCATION_BITS);
    /* Nor do bits 11:10 of MODE in decoding. */
    return (wave->mode & ~(3U << 10)) | wave->observation << 10 | (uint64_t)upper << 32;
}

static void fault_on_fetch(struct mg_wave *wave, uint64_t address)
{
    mg_memory_fault(wave, wave->pc, 0, address, MG_EXECUTE);
    wave->fault.engine = MG_FAULT_INTERPRETED;
}

/* The block at the wave's pc. NULL, with the wave stopped, if its code cannot be fetched. */
static inline struct mg_block *find_block(struct mg_wave *wave)
{
    uint64_t state = decoding_state(wave);
    struct mg_block *block = mg_code_cache_find(wave->tlb->code, wave->pc, state);
    uint64_t unfetched;
    if (MG_UNLIKELY(!block && !(block = mg_lower_block(wave, wave->pc, state, &unfetched))))
        fault_on_fetch(wave, unfetched);
    return block;
}

struct mg_block *mg_wave_find_block(struct mg_wave *wave)
{
    struct mg_block *block = find_block(wave);
    wave->stop = MG_STOP_NONE; /* Running the wave will find the fault again. */
    return block;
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

static inline __attribute__((always_inline)) const struct mg_step *
run_by(struct mg_wave *wave, struct mg_block *block, const struct mg_step *compiled, struct mg_mix *mix)
{
    if (mix)
        mg_mix_add_block(mix, wave, block->pc, block->instructions);
    else if (compiled)
        return compiled->run(wave, compiled);
    wave->budget -= block->instructions;
    wave->interpreted += block->instructions;
    wave->pace.clock += block->pace.duration;
    return block->steps[0].run(wave, block->steps);
}

static __attribute__((noinline)) const struct mg_step *
run_as_sample(struct mg_wave *wave, struct mg_block *block, struct mg_mix *mix)
{
    wave->executor->until_sample = engine ? engine->sample_interval : INT32_MAX;
    if (!engine || wave->mode & (MG_MODE_GPR_INDEX | MG_MODE_OF_DEBUGGER) || wave->follows_hazards ||
        wave->observation || wave->counted)
        return run_by(wave, block, NULL, mix);
    engine->sample(wave, block);
    const struct mg_step *compiled = __atomic_load_n(&block->compiled, __ATOMIC_ACQUIRE);
    uint64_t start = mg_clock_ns();
    const struct mg_step *jump = run_by(wave, block, compiled, mix);
    if (!compiled && engine->charge)
        engine->charge(wave, block, mg_clock_ns() - start);
    return jump;
}

static inline __attribute__((always_inline)) const struct mg_step *
run_block(struct mg_wave *wave, struct mg_block *block, struct mg_mix *mix)
{
    const struct mg_step *compiled = __atomic_load_n(&block->compiled, __ATOMIC_ACQUIRE);
    if (!compiled && MG_UNLIKELY((wave->executor->until_sample -= block->instructions) < 0))
        return run_as_sample(wave, block, mix);
    return run_by(wave, block, compiled, mix);
}

static inline __attribute__((always_inline)) void run_blocks(struct mg_wave *wave, struct mg_mix *mix)
{
    for (struct mg_block *block = find_block(wave); block;) {
        if (!mg_pace_allows(&wave->pace, block->pace.access)) {
            wave->stop = MG_STOP_PACE;
            wave->detail = block->pace.access;
            wave->pc = block->pc;
            return;
        }
        const struct mg_step *jump = run_block(wave, block, mix);
        if (MG_UNLIKELY(wave->stop != MG_STOP_NONE || wave->budget <= 0)) {
            if (jump)
                wave->pc = jump->pc;
            else if (wave->stop == MG_STOP_NONE)
                wave->root = wave->pc;
            else if (MG_UNLIKELY(wave->stop == MG_STOP_FAULT))
                wave->fault.engine = __atomic_load_n(&block->compiled, __ATOMIC_RELAXED)
                                         ? MG_FAULT_IN_REGION
                                         : MG_FAULT_INTERPRETED;
            return;
        }
        if (MG_UNLIKELY(!jump)) {
            wave->root = wave->pc;
            block = find_block(wave);
        } else if (MG_UNLIKELY(!(block = __atomic_load_n(&jump->link, __ATOMIC_ACQUIRE)))) {
            block = link_jump(wave, jump);
        }
    }
}

static inline void begin_turn(struct mg_wave *wave, int64_t budget)
{
    wave->progressed = !wave->executed;
    /* Accesses right after a barrier are not watched: passing it is no progress, but it is no wait either. */
    wave->spin.is_advancing = wave->progressed || wave->stop == MG_STOP_BARRIER;
    wave->spin.lds_budget = budget - UNWATCHED_INSTRUCTIONS;
    wave->spin.repeats = wave->spin.memory_repeats = 0;
    wave->budget = budget;
    if (!wave->root)
        wave->root = wave->pc;
}

/* It is compiled twice, so that counting costs nothing where there is no `mix`. */
static inline __attribute__((always_inline)) enum mg_stop
run(struct mg_wave *wave, struct mg_executor *executor, int64_t budget, struct mg_mix *mix)
{
    wave->executor = executor;
    wave->tlb = executor->tlb;
    wave->features = executor->features;
    if (wave->stop != MG_STOP_PACE)
        begin_turn(wave, budget);
    wave->stop = MG_STOP_NONE;
    budget = wave->budget;
    run_blocks(wave, mix);
    wave->executed += (uint64_t)(budget - wave->budget);

    if (MG_UNLIKELY(wave->invalidates_code)) {
        wave->invalidates_code = false;
        mg_tlb_refresh_code(wave->tlb);
        mg_holes_forget(&executor->holes); /* The mappings may have changed meanwhile. */
    }
    if (wave->stop == MG_STOP_NONE)
        wave->stop = MG_STOP_BUDGET;
    return wave->stop;
}

enum mg_stop mg_wave_run(struct mg_wave *wave, struct mg_executor *executor, int64_t budget)
{
    return run(wave, executor, budget, NULL);
}

enum mg_stop mg_wave_run_counting(struct mg_wave *wave, struct mg_executor *executor, int64_t budget,
                                  struct mg_mix *mix)
{
    return run(wave, executor, budget, mix);
}
