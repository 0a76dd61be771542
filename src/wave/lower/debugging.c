/* The steps of MG_MODE_WATCHED. */
#include <string.h>

#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/memory.h"

static const struct mg_step *halt_if_asked(struct mg_wave *wave, const struct mg_step *step)
{
    if (wave->stop != MG_STOP_HALT)
        return mg_step_next(wave, step);
    wave->executor->watch.has_halted_early = true;
    wave->pc = step->pc;
    return NULL;
}

static bool is_watched(const struct mg_watchpoint *point, struct mg_place place)
{
    unsigned piece = place.dword_stride ? sizeof(uint32_t) : place.bytes;
    for (unsigned done = 0; done < place.bytes; done += piece, place.address += place.dword_stride)
        if (place.address < point->start + point->size &&
            place.address + mg_min(piece, place.bytes - done) > point->start)
            return true;
    return false;
}

uint64_t mg_watch_lanes(const struct mg_wave *wave, const struct mg_step *access)
{
    return access->access.form >= MG_ADDRESS_SCALAR ? 1 : mg_wave_exec(wave);
}

/* `data` is the access's step, `control` its kind, and `pc` that of the next instruction. */
static const struct mg_step *meet_watchpoints(struct mg_wave *wave, const struct mg_step *step)
{
    struct mg_wave_watch *watch = &wave->executor->watch;
    const struct mg_step *access = step->data;
    watch->last_access_pc = access->pc;
    watch->pc_after_access = step->pc;
    if (watch->allows && !watch->allows(watch->context, wave, access, step->control)) {
        if (wave->stop != MG_STOP_FAULT)
            wave->pc = step->pc;
        return NULL;
    }
    for (uint64_t lanes = mg_watch_lanes(wave, access); watch->points && lanes; lanes &= lanes - 1) {
        struct mg_place place =
            mg_memory_locate(wave, access, (unsigned)__builtin_ctzll(lanes), access->access.bytes);
        for (unsigned n = 0; n < MG_WATCHPOINTS && !place.in_lds; n++) {
            if (watch->points[n].kinds & step->control && is_watched(&watch->points[n], place)) {
                watch->hits |= 1U << n;
                wave->stop = MG_STOP_HALT;
            }
        }
    }
    return mg_step_next(wave, step);
}

/* Once an instruction has made an access, it cannot be started again. */
void mg_lower_halt_if_asked(struct mg_lowering *lowering)
{
    if (lowering->mode & MG_MODE_WATCHED && lowering->observation && !lowering->has_watched_access)
        mg_lower_emit(lowering, halt_if_asked)->pc = lowering->pc;
}

void mg_lower_watch_access(struct mg_lowering *lowering, const struct mg_step *access, unsigned rights)
{
    if (!(lowering->mode & MG_MODE_WATCHED))
        return;
    mg_lower_halt_if_asked(lowering);
    lowering->has_watched_access = true;
    struct mg_step *step = mg_lower_emit(lowering, meet_watchpoints);
    step->pc = lowering->next_pc;
    step->data = memcpy(mg_code_cache_alloc(lowering->cache, sizeof *access), access, sizeof *access);
    step->control = rights == MG_READ    ? MG_WATCH_LOADS
                    : rights == MG_WRITE ? MG_WATCH_STORES
                                         : MG_WATCH_ATOMICS;
}
