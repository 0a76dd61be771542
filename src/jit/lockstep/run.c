/* Entering lockstep code, and giving the waves their registers when it leaves. */
#include <string.h>

#include "jit/lockstep/code.h"

enum {
    MOST_UNCOUNTED = 1 << 15,
};

bool mg_lockstep_reads_own_sgprs(const struct mg_lockstep *lockstep)
{
    return lockstep->code->translation.reads_own_sgprs;
}

static void compute(uint32_t *restrict values, const struct mg_lockstep_frame *frame,
                    const struct mg_spill *spill, unsigned first_item, unsigned count)
{
    const uint32_t *tables = frame->tables + first_item, base = frame->words[spill->slot];
    for (unsigned lane = 0; lane < count; lane++)
        values[lane] = base + tables[spill->table + lane];
    for (unsigned n = 0; n < spill->term_count; n++) {
        uint32_t factor = frame->words[mg_lockstep_factor_word(spill->slot, n)];
        for (unsigned lane = 0; lane < count; lane++)
            values[lane] += factor * tables[spill->term_tables[n] + lane];
    }
}

static void spill_to_wave(struct mg_wave *wave, const struct mg_lockstep_frame *frame,
                          const struct mg_spill *spill)
{
    unsigned first_item = wave->number * wave->lanes;
    if (spill->slot >= MG_SLOT_VGPR) {
        for (unsigned lane = 0; lane < wave->lanes; lane += 32)
            compute(&wave->vgpr[spill->slot - MG_SLOT_VGPR][lane], frame, spill, first_item + lane, 32);
        return;
    }
    uint32_t value;
    compute(&value, frame, spill, first_item, 1);
    if (spill->slot == MG_SLOT_SCC)
        wave->scc = value;
    else
        wave->sgpr[spill->slot] = value;
}

static uint32_t hand_over(const struct mg_lockstep *lockstep, uint32_t waves, unsigned number)
{
    const struct mg_translation *translation = &lockstep->code->translation;
    const struct mg_exit *exit = &translation->exits[number];
    for (uint32_t left = waves; left; left &= left - 1) {
        struct mg_wave *wave = lockstep->frame.waves[__builtin_ctz(left)];
        wave->pc = exit->pc;
        wave->stop = MG_STOP_NONE;
        for (unsigned n = 0; n < exit->spill_count; n++)
            spill_to_wave(wave, &lockstep->frame, &translation->spills[exit->first_spill + n]);
    }
    return waves;
}

enum mg_lockstep_outcome mg_lockstep_run(struct mg_lockstep *lockstep, uint32_t *live)
{
    struct mg_lockstep_frame *frame = &lockstep->frame;
    struct mg_lockstep_code *code = lockstep->code;
    const struct mg_translation *translation = &code->translation;
    if (!lockstep->exit) {
        frame->steps = translation->steps;
        frame->tables = translation->tables;
        frame->running = *live;
        if (translation->join_count)
            memset(frame->parked, 0, translation->join_count * sizeof *frame->parked);
    }
    int64_t budget = frame->budget;
    lockstep->exit = ((mg_lockstep_function *)code->unit->code->function)(frame, lockstep->exit);
    /* A sample is enough, and spares the workers a shared counter. */
    if ((frame->executor->in_lockstep += (uint64_t)(budget - frame->budget)) > MOST_UNCOUNTED) {
        code->executed += frame->executor->in_lockstep;
        frame->executor->in_lockstep = 0;
    }
    if (lockstep->exit == MG_LOCKSTEP_STOPPED)
        return MG_LOCKSTEP_HAS_STOPPED;

    *live = hand_over(lockstep, frame->running, lockstep->exit);
    for (unsigned join = 0; join < translation->join_count; join++)
        if (frame->parked[join])
            *live |= hand_over(lockstep, frame->parked[join], translation->join_exits[join]);
    if (!*live)
        return MG_LOCKSTEP_HAS_ENDED;
    return translation->exits[lockstep->exit].is_for_budget ? MG_LOCKSTEP_IS_PREEMPTED : MG_LOCKSTEP_HAS_LEFT;
}
