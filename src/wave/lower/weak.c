/* The steps that --weak-memory adds or replaces, and their handlers. */
#include <string.h>

#include "base/hash.h"
#include "isa/wait_counts.h"
#include "wave/lower/lower.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"
#include "wave/weak/unit.h"

enum {
    /* A wait lets other waves run while its stores arrive: the first so many times, and then now and then. */
    FIRST_WAITS = 256,
    LATER_WAITS_PER_PAUSE = 8,
    LONG_WAITS = 16, /* The very first ones. */
};

static const struct mg_step *announce_access(struct mg_wave *wave, const struct mg_step *step)
{
    memcpy(&wave->weak_unit->access, &step->control, sizeof(struct mg_weak_access));
    wave->weak_unit->instructions++;
    return mg_step_next(wave, step);
}

static const struct mg_step *load(struct mg_wave *wave, const struct mg_step *step)
{
    return mg_memory_load_lanes(wave, step, mg_wave_exec(wave)) ? mg_step_next(wave, step) : NULL;
}

/* As in handlers/zero_store.h. A page may be untouched only because a store to it is held back, though. */
static bool stores_zero_to_hole(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes)
{
    const struct mg_weak_unit *unit = wave->weak_unit;
    struct mg_holes *holes = &wave->executor->holes;
    if (unit->in_flight.count || unit->l2->dirty_count || holes->lookup_budget <= 0)
        return false;
    const uint32_t *data = mg_step_register(wave, step->dst);
    for (unsigned dword = 0; dword < mg_memory_dwords(step); dword++)
        for (uint64_t rest = lanes; rest; rest &= rest - 1)
            if (data[dword * MG_MAX_LANES + __builtin_ctzll(rest)])
                return false;
    uint64_t start = 0, size = 0;
    for (; lanes; lanes &= lanes - 1) {
        struct mg_place place = mg_memory_locate(wave, step, __builtin_ctzll(lanes), step->access.bytes);
        if (place.in_lds || place.dword_stride)
            return false;
        if (!size)
            size = mg_holes_bytes_above(holes, wave->tlb, start = place.address);
        if (size < place.bytes || place.address - start > size - place.bytes)
            return false;
    }
    return true;
}

static const struct mg_step *store(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t lanes = mg_wave_exec(wave);
    bool is_done = stores_zero_to_hole(wave, step, lanes) || mg_memory_store_lanes(wave, step, lanes);
    return is_done ? mg_step_next(wave, step) : NULL;
}

static const struct mg_step *control_caches(struct mg_wave *wave, const struct mg_step *step)
{
    struct mg_cache_operation operation;
    memcpy(&operation, &step->control, sizeof operation);
    mg_unit_control_caches(wave->weak_unit, operation);
    return mg_step_next(wave, step);
}

static const struct mg_step *finish_siblings_stores(struct mg_wave *wave, const struct mg_step *step)
{
    mg_flight_finish_others(wave->weak_unit, wave);
    return mg_step_next(wave, step);
}

/* The step's `control` counts its first waits. */
static bool chooses_to_pause(struct mg_weak_unit *unit, const struct mg_step *step)
{
    if (step->control < FIRST_WAITS) {
        ((struct mg_step *)step)->control += unit->turn_weight;
        return true;
    }
    unit->random = mg_hash_mix(unit->random, 0);
    return unit->random % ((uint64_t)LATER_WAITS_PER_PAUSE * unit->turn_weight) == 0;
}

/* A wave that has to wait starts its next turn at this instruction. */
static const struct mg_step *wait_for_stores(struct mg_wave *wave, const struct mg_step *step)
{
    struct mg_weak_unit *unit = wave->weak_unit;
    const struct mg_store *store = mg_flight_find_own(unit, wave);
    if (store && (store->is_awaited || chooses_to_pause(unit, step))) {
        mg_flight_await(unit, wave, step->control <= LONG_WAITS);
        wave->stop = MG_STOP_SPIN;
        wave->stop_pc = wave->pc = step->pc;
        return NULL;
    }
    if (store) {
        mg_flight_finish_own(unit, wave);
        mg_holes_forget(&wave->executor->holes);
    }
    /* x86 would let a later load pass the stores that have arrived. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return mg_step_next(wave, step);
}

/* Any limit on the counter of stores is taken as a wait for them all. */
static bool waits_for_stores(const struct mg_instruction *instruction)
{
    switch (instruction->op) {
    case MG_OP_s_endpgm:
    case MG_OP_s_endpgm_saved:
    case MG_OP_s_endpgm_ordered_ps_done:
    case MG_OP_s_setkill:
        return true;
    default:
        return mg_isa_wait_counts(instruction).stores != MG_NO_WAIT;
    }
}

void mg_lower_weak_instruction(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_cache_operation operation = mg_coherence_operation(instruction);
    if (operation.writes_back || operation.invalidates || operation.invalidates_scalar)
        memcpy(&mg_lower_emit(lowering, control_caches)->control, &operation, sizeof operation);
    else if (waits_for_stores(instruction))
        mg_lower_emit(lowering, wait_for_stores)->pc = lowering->pc;
    else if (instruction->op == MG_OP_s_sendmsg || lowering->info->shape == MG_SHAPE_WAVE_SYNC)
        mg_lower_emit(lowering, finish_siblings_stores);
}

void mg_lower_weak_access(struct mg_lowering *lowering, struct mg_step *step, unsigned rights)
{
    enum mg_address_form form = step->access.form;
    if (form == MG_ADDRESS_LDS || form == MG_ADDRESS_SCRATCH)
        return;
    struct mg_weak_access access = {mg_coherence_policy(&lowering->instruction, rights),
                                    .is_scalar = form >= MG_ADDRESS_SCALAR};
    /* LLVM releases to a workgroup with no wait for stores. If a sibling then releases further, gfx942's
     * write-back covers them, whereas the other targets may have no instruction before the flag's. */
    if (rights & MG_WRITE && !lowering->features->has_l2_per_xcd)
        mg_lower_emit(lowering, finish_siblings_stores);
    memcpy(&mg_lower_emit(lowering, announce_access)->control, &access, sizeof access);

    /* The other handlers already go lane by lane. */
    if (step->run == mg_step_scalar_load)
        step->run = mg_step_scalar_load_from_anywhere;
    else if (!access.is_scalar && step->run == lowering->backend->loads[form])
        step->run = load;
    else if (!access.is_scalar && step->run == lowering->backend->stores[form])
        step->run = store;
}
