/* The handlers of scalar loads and stores, and of fences. */
#include <string.h>

#include "wave/memory.h"
#include "wave/scalar/scalar.h"

const struct mg_step *mg_step_fence(struct mg_wave *wave, const struct mg_step *step)
{
    mg_memory_fence(wave);
    return mg_step_next(wave, step);
}

static __attribute__((noinline)) bool load_from_anywhere(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t value[16] = {0};
    struct mg_place place = mg_memory_locate(wave, step, 0, step->access.bytes);
    if (step->access.fenced)
        mg_memory_fence(wave);
    if (!mg_memory_read(wave, step, 0, place, value))
        return false;
    memcpy(mg_step_register(wave, step->dst), value, step->access.bytes);
    mg_memory_observe(wave, step, place.address, value[0], false);
    return true;
}

const struct mg_step *mg_step_scalar_load(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t address = mg_memory_scalar_address(wave, step->src[1], step->src[2], step->offset);
    bool plain = step->access.form == MG_ADDRESS_SCALAR && !step->access.polls;
    if (MG_LIKELY(plain && mg_memory_try_scalar_load(wave, step->dst, address, step->access.bytes)))
        mg_memory_observe(wave, step, address, 0, false);
    else if (!load_from_anywhere(wave, step))
        return NULL;
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_scalar_store(struct mg_wave *wave, const struct mg_step *step)
{
    struct mg_place place = mg_memory_locate(wave, step, 0, step->access.bytes);
    if (!mg_memory_write(wave, step, 0, place, mg_step_register(wave, step->dst)))
        return NULL;
    mg_memory_observe(wave, step, place.address, *mg_step_register(wave, step->dst), false);
    return mg_step_next(wave, step);
}
