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
    if (step->access.is_signed)
        value[0] = (uint32_t)mg_sign_extend(value[0], step->access.bytes * 8U);
    memcpy(mg_step_register(wave, step->dst), value, mg_max(step->access.bytes, 4));
    mg_memory_observe(wave, step, place.address, value[0], false);
    return true;
}

const struct mg_step *mg_step_scalar_load_from_anywhere(struct mg_wave *wave, const struct mg_step *step)
{
    return load_from_anywhere(wave, step) ? mg_step_next(wave, step) : NULL;
}

const struct mg_step *mg_step_narrow_scalar_load(struct mg_wave *wave, const struct mg_step *step)
{
    return mg_step_scalar_load_from_anywhere(wave, step);
}

/* Returns false, having done nothing, unless all the bytes are readable in one mapping. */
static bool load_from_one_mapping(struct mg_wave *wave, uint32_t dst, uint64_t address, unsigned bytes)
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

const struct mg_step *mg_step_scalar_load(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t address =
        mg_memory_scalar_address(mg_step_read64(wave, step->src[1]), *mg_step_register(wave, step->src[2]),
                                 step->offset, step->access.bytes);
    bool plain = step->access.form == MG_ADDRESS_SCALAR && !step->access.polls;
    if (MG_UNLIKELY(!plain || !load_from_one_mapping(wave, step->dst, address, step->access.bytes)))
        return mg_step_scalar_load_from_anywhere(wave, step);
    if (mg_memory_is_worth_observing(wave, false, false))
        mg_memory_observe(wave, step, address, 0, false);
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
