/* The handlers of atomic instructions. sdst names the data, with any second value right after it. */
#include <string.h>

#include "wave/hazards.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"
#include "wave/semantics/atomic.h"
#include "wave/weak_memory.h"

typedef uint64_t atomic_operation(const struct atomic *atomic, uint64_t old);

/* Each returns the old value. One thread runs a workgroup, so LDS needs no host atomic. */
static inline uint64_t update_lds(uint8_t *host, unsigned bytes, atomic_operation *operation,
                                  const struct atomic *atomic)
{
    uint64_t old = 0, updated;
    if (bytes == 8) {
        memcpy(&old, host, 8);
        updated = operation(atomic, old);
        memcpy(host, &updated, 8);
    } else {
        uint32_t narrow;
        memcpy(&narrow, host, 4);
        old = narrow;
        updated = operation(atomic, old);
        memcpy(host, &updated, 4);
    }
    return old;
}

static uint64_t update_memory(void *host, unsigned bytes, atomic_operation *operation,
                              const struct atomic *atomic)
{
    if (bytes == 8) {
        uint64_t *word = host, old = __atomic_load_n(word, __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(word, &old, operation(atomic, old), true, __ATOMIC_SEQ_CST,
                                            __ATOMIC_RELAXED))
            continue;
        return old;
    }
    uint32_t *word = host, old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(word, &old, (uint32_t)operation(atomic, old), true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED))
        continue;
    return old;
}

static bool fault(struct mg_wave *wave, const struct mg_step *step, unsigned lane, uint64_t address,
                  unsigned missed_alignment)
{
    mg_memory_fault(wave, step->pc, lane, address, MG_READ | MG_WRITE);
    wave->fault.alignment = missed_alignment;
    return false;
}

/* Where only L2 has float atomics, fine-grained memory sends them past it. The fabric drops them,
 * and answers 0. */
static bool is_lost(const struct mg_wave *wave, const struct mg_mapping *mapping, enum mg_type type)
{
    return mapping->type.grain != MG_GRAIN_COARSE && mg_isa_is_float(type) &&
           !wave->features->has_fabric_float_atomics;
}

static bool update(struct mg_wave *wave, const struct mg_step *step, unsigned lane, struct mg_place place,
                   atomic_operation *operation, const struct atomic *atomic, uint64_t *old)
{
    if (place.in_lds) {
        if (wave->features->lds_atomics_need_alignment && place.address % place.bytes)
            return fault(wave, step, lane, place.address, place.bytes);
        *old = update_lds(wave->lds + place.address, place.bytes, operation, atomic);
        return true;
    }
    if (place.dword_stride) { /* Private to the lane, and not contiguous. */
        if (!mg_memory_read(wave, step, lane, place, old))
            return false;
        uint64_t updated = operation(atomic, *old);
        return mg_memory_write(wave, step, lane, place, &updated);
    }
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, place.address);
    bool is_allowed = mapping && !(~mapping->rights & (MG_READ | MG_WRITE));
    if (!is_allowed || place.address % place.bytes)
        return fault(wave, step, lane, place.address, is_allowed ? place.bytes : 0);
    if (MG_UNLIKELY(is_lost(wave, mapping, atomic->type))) {
        if (mg_wave_hazard_listener)
            mg_wave_hazard_listener->lost_atomic(wave, step->pc, lane, place.address, mapping->type.home);
        return true;
    }
    mg_holes_forget(&wave->executor->holes);
    if (MG_UNLIKELY(wave->weak_unit) && mg_weak_begin_atomic(wave, place.address, place.bytes, old)) {
        mg_weak_end_atomic(wave, place.address, place.bytes, *old, operation(atomic, *old));
        return true;
    }
    *old = update_memory(mapping->host + (place.address - mapping->start), place.bytes, operation, atomic);
    return true;
}

static __attribute__((noinline)) bool perform(struct mg_wave *wave, const struct mg_step *step,
                                              atomic_operation *operation, enum mg_type type)
{
    bool is_scalar = step->access.form >= MG_ADDRESS_SCALAR, is_wide = step->access.bytes == 8;
    size_t row = is_scalar ? 1 : MG_MAX_LANES;
    for (uint64_t lanes = is_scalar ? 1 : mg_wave_exec(wave); lanes;) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes);
        lanes &= lanes - 1;
        const uint32_t *data = mg_step_register(wave, step->sdst) + lane;
        struct atomic atomic = {.type = type, .data = data[0], .second = data[row]};
        if (is_wide) {
            atomic.data |= (uint64_t)data[row] << 32;
            atomic.second = data[2 * row] | (uint64_t)data[3 * row] << 32;
        }

        uint64_t old = 0;
        struct mg_place place = mg_memory_locate(wave, step, lane, step->access.bytes);
        unsigned denormals = place.in_lds           ? mg_wave_kept_denormals(wave->mode, type == MG_TYPE_F32)
                             : step->access.flushes ? 0
                                                    : MG_KEEPS_DENORMALS;
        atomic.flushes_sources = !(denormals & MG_KEEPS_DENORMAL_SOURCES);
        atomic.flushes_result = !(denormals & MG_KEEPS_DENORMAL_RESULTS);
        if (place.bytes == step->access.bytes && !update(wave, step, lane, place, operation, &atomic, &old))
            return false;

        uint32_t *result = mg_step_register(wave, step->dst) + lane;
        result[0] = (uint32_t)old;
        if (is_wide)
            result[row] = (uint32_t)(old >> 32);
        if (!lanes)
            mg_memory_observe(wave, step, place.address, (uint32_t)old, place.in_lds);
    }
    return true;
}

static inline bool only_updates_words(const struct mg_step *step, enum mg_type type)
{
    return (type == MG_TYPE_U32 || type == MG_TYPE_I32) && !step->access.polls;
}

/* Histograms and counters in LDS, which return nothing, with the operation in line. */
static inline __attribute__((always_inline)) bool update_lds_words(struct mg_wave *wave,
                                                                   const struct mg_step *step,
                                                                   atomic_operation *operation,
                                                                   enum mg_type type)
{
    uint64_t exec = mg_wave_exec(wave);
    const uint32_t *addresses = mg_step_register(wave, step->src[0]),
                   *data = mg_step_register(wave, step->sdst);
    uint8_t *lds = wave->lds;
    uint32_t size = wave->lds_size, offset = (uint32_t)step->offset;
    for (; exec; exec &= exec - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(exec);
        uint64_t at = addresses[lane] + offset;
        if (at + 4 > size)
            continue;
        if (MG_UNLIKELY(at % 4) && wave->features->lds_atomics_need_alignment)
            return fault(wave, step, lane, at, 4);
        update_lds(lds + at, 4, operation,
                   &(struct atomic){.type = type, .data = data[lane], .second = data[lane + MG_MAX_LANES]});
    }
    return true;
}

/* Of the memory tables' rows, only the atomic ones concern this file. */
#define LOAD(...)
#define STORE(...)
#define LOAD2(...)
#define STORE2(...)
#define LOAD_TO_LDS(...)
#define LOAD_FORMAT(...)
#define STORE_FORMAT(...)
#define LDS_SPECIAL(...)
#define WAVE_SYNC(...)
#define ASYNC_LOAD(...)
#define ASYNC_STORE(...)
#define TENSOR(...)
#define FENCE(...)
#define CONTROL(...)
#define NOTHING(...)
#define MISSING(...)
#define ATOMIC2 ATOMIC
#define OP(name, shape, operation, D, S0, ...) shape(name, operation, S0)

#define ATOMIC(name, operation, type)                                                         \
    static const struct mg_step *run_##name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                         \
        bool done = IS_IN_LDS && only_updates_words(step, MG_TYPE_##type)                     \
                        ? update_lds_words(wave, step, atomic_##operation, MG_TYPE_##type)    \
                        : perform(wave, step, atomic_##operation, MG_TYPE_##type);            \
        return done ? mg_step_next(wave, step) : NULL;                                        \
    }
#define IS_IN_LDS true
#include "isa/table/lds.def"
#undef IS_IN_LDS
#define IS_IN_LDS false
#include "isa/table/memory.def"
#include "isa/table/scalar_memory.def"
#undef ATOMIC

void mg_wave_bind_atomics(struct mg_backend *backend)
{
#define ATOMIC(name, operation, type) backend->ops[MG_OP_##name] = run_##name;
#include "isa/table/lds.def"
#include "isa/table/memory.def"
#include "isa/table/scalar_memory.def"
}
