/* A small hash for making names. It does not resist an attacker. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* FNV-1a */
static inline uint32_t mg_hash(const void *bytes, size_t size)
{
    uint32_t value = 2166136261U;
    for (size_t i = 0; i < size; i++)
        value = (value ^ ((const uint8_t *)bytes)[i]) * 16777619U;
    return value;
}
