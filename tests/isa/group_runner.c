/* Runs a kernel's workgroups by the interpreter, or by lockstep code as far as that goes. workgroups.py
 * mirrors the structures. */
#include <string.h>
#include <xmmintrin.h>

#include "base/macros.h"
#include "jit/jit.h"
#include "jit/lockstep.h"
#include "wave/engine.h"

#define EXPORT __attribute__((visibility("default")))

enum {
    USER_SGPRS = 16,
    LDS_SIZE = 8192,
    CODE_BYTES = 16 << 12,
    MEMORY_BYTES = 1 << 20,
    SHORT_BUDGET = 300, /* So that loops are left and entered again. */
};

struct job {
    const char *target, *backend;
    const void *code;
    const uint32_t *work_item_ids;
    uint64_t code_address, memory_address;
    uint32_t code_size, lanes, work_items, groups;
    uint32_t compiles;     /* 0 for the interpreter alone. */
    uint32_t failure_cost; /* In instructions, for the choice to translate again. */
};

struct outcome {
    uint64_t executed, in_lockstep, has_faulted;
};

static struct mg_wave waves[MG_MAX_GROUP_WAVES];
static struct mg_lockstep lockstep;
static _Alignas(4096) uint8_t code[CODE_BYTES], memory[MEMORY_BYTES], lds[LDS_SIZE + 2 * MG_LDS_SLACK];

static uint32_t start_waves(const struct job *job, struct mg_executor *executor, const uint32_t *sgprs)
{
    unsigned count = (job->work_items + job->lanes - 1) / job->lanes;
    memset(lds, 0, sizeof lds);
    for (unsigned index = 0; index < count; index++) {
        struct mg_wave *wave = lockstep.frame.waves[index] = &waves[index];
        memset(wave, 0, offsetof(struct mg_wave, vgpr));
        mg_wave_reset(wave);
        wave->pc = job->code_address;
        wave->mode = MG_MODE_IEEE | 0xf0;
        wave->lanes = job->lanes;
        wave->number = index;
        wave->lds = lds + MG_LDS_SLACK;
        wave->lds_size = LDS_SIZE;
        wave->shared_aperture = wave->private_aperture = UINT32_MAX;
        wave->executor = executor;
        wave->tlb = executor->tlb;
        wave->features = executor->features;
        wave->spin.is_advancing = true;
        wave->spin.lds_budget = INT64_MIN;
        memcpy(wave->sgpr, sgprs, USER_SGPRS * sizeof *sgprs);
        memcpy(wave->vgpr[0], job->work_item_ids + (size_t)index * job->lanes, job->lanes * sizeof(uint32_t));
        mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC,
                              UINT64_MAX >> (64 - mg_min(job->work_items - index * job->lanes, job->lanes)));
    }
    return UINT32_MAX >> (32 - count);
}

/* What the code keeps in its frame must not be found in the waves by luck. */
static void spoil_registers(uint32_t live)
{
    for (; live; live &= live - 1) {
        struct mg_wave *wave = &waves[__builtin_ctz(live)];
        memset(wave->sgpr, 0xa5, MG_SGPR_FLAT_SCRATCH * sizeof *wave->sgpr);
        memset(wave->vgpr, 0xa5, 32 * sizeof *wave->vgpr);
        mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, 0x5a5a);
    }
}

/* The first workgroup is the sample. */
static uint32_t run_in_lockstep(const struct job *job, const uint32_t *sample, const uint32_t *own,
                                uint32_t live, struct outcome *outcome)
{
    mg_lockstep_find_kernel(&lockstep, waves, 0);
    if (mg_lockstep_is_due(&lockstep)) {
        struct mg_group_start start = {job->work_items, LDS_SIZE, job->work_item_ids,
                                       .user_sgpr_count = USER_SGPRS};
        memcpy(start.sample_sgprs, sample, USER_SGPRS * sizeof *sample);
        mg_lockstep_translate(&lockstep, waves, &start);
    }
    if (!mg_lockstep_begin(&lockstep))
        return live;
    spoil_registers(live);
    struct mg_lockstep_frame *frame = &lockstep.frame;
    memcpy(frame->words, own, USER_SGPRS * sizeof *own);
    frame->executor = waves->executor;
    frame->lds = waves->lds;
    frame->lds_size = LDS_SIZE;
    enum mg_lockstep_outcome state;
    do { /* After a preemption, either way of going on must do. */
        frame->budget = SHORT_BUDGET;
        state = mg_lockstep_run(&lockstep, &live);
        outcome->in_lockstep += (uint64_t)(SHORT_BUDGET - frame->budget);
    } while (state == MG_LOCKSTEP_IS_PREEMPTED && (outcome->in_lockstep + own[USER_SGPRS - 1]) % 16);
    outcome->has_faulted = state == MG_LOCKSTEP_HAS_STOPPED;
    if (state == MG_LOCKSTEP_HAS_LEFT && mg_lockstep_wants_time(&lockstep))
        mg_lockstep_charge(&lockstep, job->failure_cost, 0, false);
    return outcome->has_faulted ? 0 : live;
}

static void run_by_waves(uint32_t live, struct outcome *outcome)
{
    for (unsigned index = 0; live && !outcome->has_faulted; index = (index + 1) % MG_MAX_GROUP_WAVES) {
        struct mg_wave *wave = &waves[index];
        if (!(live >> index & 1))
            continue;
        while (mg_wave_run(wave, wave->executor, INT32_MAX) < MG_STOP_BARRIER)
            continue;
        if (wave->stop == MG_STOP_BARRIER)
            continue;
        live &= ~(1U << index);
        outcome->executed += wave->executed;
        outcome->has_faulted = wave->stop != MG_STOP_END;
    }
}

/* Each workgroup has SGPRs and memory of its own. */
EXPORT void runner_run_groups(const struct job *job, const uint32_t *sgprs, uint8_t *memories,
                              struct outcome *outcomes)
{
    enum mg_target target;
    if (!mg_isa_find_target(job->target, &target) || mg_wave_select_backend(job->backend) ||
        job->code_size > CODE_BYTES)
        __builtin_trap();
    mg_jit_select_engine("jit");
    mg_wave_set_engine(NULL);
    struct mg_space *space = mg_space_create(target);
    struct mg_executor *executor = mg_executor_create();
    memcpy(code, job->code, job->code_size);
    mg_space_map(space, job->code_address, sizeof code, code, MG_READ | MG_EXECUTE);
    mg_space_map(space, job->memory_address, sizeof memory, memory, MG_READ | MG_WRITE);

    unsigned mxcsr = _mm_getcsr();
    mg_wave_prepare_thread();
    mg_executor_enter(executor, space);
    for (size_t group = 0; group < job->groups; group++) {
        const uint32_t *own = sgprs + group * USER_SGPRS;
        memcpy(memory, memories + group * sizeof memory, sizeof memory);
        uint32_t live = start_waves(job, executor, own);
        if (job->compiles)
            live = run_in_lockstep(job, sgprs, own, live, &outcomes[group]);
        run_by_waves(live, &outcomes[group]);
        outcomes[group].executed += outcomes[group].in_lockstep;
        memcpy(memories + group * sizeof memory, memory, sizeof memory);
    }
    mg_tlb_leave(executor->tlb);
    _mm_setcsr(mxcsr);
    mg_executor_destroy(executor);
    mg_space_destroy(space);
}
