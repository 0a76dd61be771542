/* What all memory instructions share: where a lane points, faults, order, and noticing a spin. */
#pragma once

#include "wave/step.h"
#include "wave/tlb.h"

/* Where one lane's bytes are. */
struct mg_place {
    uint64_t address;      /* An offset, in LDS. */
    uint32_t dword_stride; /* From one dword to the next where lanes are interleaved, else 0. */
    uint32_t bytes;        /* How many are in range. The rest read as 0, and are not written. */
    bool in_lds;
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

/* x86 lets a load pass an earlier store, which the GPU's memory model forbids at these scopes. */
static inline void mg_memory_fence(struct mg_wave *wave)
{
    mg_tlb_forget_hole(wave->tlb);
    if (wave->tlb->unfenced) {
        wave->tlb->unfenced = false;
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}

/* Enough that straight-line code rereading a few words is not taken for a spin. */
#define MG_SPIN_REPEATS 8

/* Notes an access by its first lane. A wave spins when it has seen nothing new for several polls. */
static inline void mg_memory_observe(struct mg_wave *wave, const struct mg_step *step, uint64_t address,
                                     uint32_t value, bool in_lds)
{
    if (!in_lds && step->access.polls)
        mg_tlb_forget_hole(wave->tlb);
    uint32_t signature =
        (uint32_t)(((step->pc << 20) + (address ^ (uint64_t)value << 32)) * 0x9e3779b97f4a7c15 >> 32);
    uint64_t *bucket = &wave->spin.seen[signature / (UINT32_MAX / MG_SPIN_BUCKETS + 1)];
    if ((uint32_t)*bucket != signature && *bucket >> 32 != signature) {
        *bucket = *bucket << 32 | signature;
        wave->spin.repeats = wave->spin.memory_repeats = 0;
        wave->progressed = true;
    } else if (step->access.polls) {
        if (!in_lds) {
            wave->spin.memory_repeats++;
            wave->spin.address = address;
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

static inline uint64_t mg_memory_scalar_address(struct mg_wave *wave, uint32_t base, uint32_t added,
                                                int64_t offset)
{
    return (mg_step_read64(wave, base) + *mg_step_register(wave, added) + (uint64_t)offset) & ~UINT64_C(3);
}

/* Returns false, having done nothing, unless all the bytes are readable in one mapping. */
static inline __attribute__((always_inline)) bool
mg_memory_try_scalar_load(struct mg_wave *wave, uint32_t dst, uint64_t address, unsigned bytes)
{
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, address);
    if (!mapping || !(mapping->rights & MG_READ) || address - mapping->start > mapping->size - bytes)
        return false;
    uint8_t *to = (uint8_t *)mg_step_register(wave, dst);
    const uint8_t *from = mapping->host + (address - mapping->start);
    if (bytes == 4)
        __builtin_memcpy(to, from, 4);
    else if (bytes == 8)
        __builtin_memcpy(to, from, 8);
    else
        for (unsigned done = 0; done < bytes; done += 16)
            __builtin_memcpy(to + done, from + done, 16);
    return true;
}
