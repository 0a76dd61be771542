/* What all memory instructions share: where a lane points, faults, order, and noticing a spin. */
#pragma once

#include "wave/executor.h"
#include "wave/step.h"
#include "wave/tlb.h"

/* Where one lane's bytes are. */
struct mg_place {
    uint64_t address;      /* An offset, in LDS. */
    uint32_t dword_stride; /* From one dword to the next where lanes are interleaved, else 0. */
    uint32_t bytes;        /* How many are in range. The rest read as 0, and are not written. */
    bool in_lds;
    bool in_own_scratch;
};

/* `bytes` is the size of the access, which a formatted one takes from its format. */
struct mg_place mg_memory_locate(struct mg_wave *wave, const struct mg_step *step, unsigned lane,
                                 unsigned bytes);

/* Move one lane's bytes. On a fault they stop the wave and return false. */
bool mg_memory_read(struct mg_wave *wave, const struct mg_step *step, unsigned lane, struct mg_place place,
                    void *to);
bool mg_memory_write(struct mg_wave *wave, const struct mg_step *step, unsigned lane, struct mg_place place,
                     const void *from);

/* A whole load or store, lane by lane: right for any addresses, and quick when few lanes are active. */
bool mg_memory_load_lanes(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes);
bool mg_memory_store_lanes(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes);

void mg_memory_fault(struct mg_wave *wave, uint64_t pc, unsigned lane, uint64_t address, unsigned rights);

/* Whether bytes that end at `end` lie beyond the wave's scratch. The hardware would write another wave's. */
static inline bool mg_memory_overruns_scratch(const struct mg_wave *wave, uint64_t end)
{
    return end - wave->scratch > wave->scratch_size;
}

/* x86 lets a load pass an earlier store, which the GPU's memory model forbids at these scopes. */
static inline void mg_memory_fence(struct mg_wave *wave)
{
    mg_holes_forget(&wave->executor->holes);
    if (wave->executor->unfenced) {
        wave->executor->unfenced = false;
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}

static inline void mg_memory_note_store(struct mg_executor *executor)
{
    executor->unfenced = true;
    mg_holes_forget(&executor->holes);
}

/* Enough that straight-line code rereading a few words is not taken for a spin. */
#define MG_SPIN_REPEATS 8

/* Once a wave is known to advance, only its polls are watched, and those of LDS only later in its turn. */
static inline bool mg_memory_is_worth_observing(const struct mg_wave *wave, bool polls, bool in_lds)
{
    return !wave->spin.is_advancing || (polls && (!in_lds || wave->budget < wave->spin.lds_budget));
}

/* Notes an access by its first lane. A wave spins when it has seen nothing new for several polls. */
static inline void mg_memory_observe(struct mg_wave *wave, const struct mg_step *step, uint64_t address,
                                     uint32_t value, bool in_lds)
{
    if (!in_lds && step->access.polls)
        mg_holes_forget(&wave->executor->holes);
    uint32_t signature =
        (uint32_t)(((step->pc << 20) + (address ^ (uint64_t)value << 32)) * 0x9e3779b97f4a7c15 >> 32);
    uint64_t *bucket = &wave->spin.seen[signature / (UINT32_MAX / MG_SPIN_BUCKETS + 1)];
    if ((uint32_t)*bucket != signature && *bucket >> 32 != signature) {
        *bucket = *bucket << 32 | signature;
        wave->spin.repeats = wave->spin.memory_repeats = 0;
        wave->progressed = wave->spin.is_advancing = true;
    } else if (step->access.polls) {
        wave->spin.is_advancing = false;
        if (!in_lds) {
            wave->spin.memory_repeats++;
            wave->spin.address = address;
            wave->spin.pc = step->pc;
        } else {
            wave->spin.lds_address = address;
            wave->spin.lds_pc = step->pc;
        }
        if (++wave->spin.repeats >= MG_SPIN_REPEATS)
            wave->stop = wave->spin.memory_repeats ? MG_STOP_SPIN : MG_STOP_SPIN_LDS;
    }
}

static inline unsigned mg_memory_dwords(const struct mg_step *step)
{
    return (step->access.bytes + 3U) / 4;
}

static inline uint64_t mg_memory_vector_pair(struct mg_wave *wave, uint32_t offset, unsigned lane)
{
    const uint32_t *low = mg_step_register(wave, offset);
    return low[lane] | (uint64_t)low[MG_MAX_LANES + lane] << 32;
}

/* SMEM aligns each part of an address to the access, or to a dword. */
static inline uint64_t mg_memory_scalar_alignment(unsigned bytes)
{
    return -mg_min(bytes, 4);
}

static inline uint64_t mg_memory_scalar_address(uint64_t base, uint64_t added, int64_t offset, unsigned bytes)
{
    uint64_t aligned = mg_memory_scalar_alignment(bytes);
    return (base & aligned) + (added & aligned) + ((uint64_t)offset & aligned);
}
