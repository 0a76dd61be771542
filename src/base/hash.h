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

/* Folds a word into a hash, with SplitMix64's finaliser. Also serves as a repeatable random number. */
static inline uint64_t mg_hash_mix(uint64_t hash, uint64_t word)
{
    uint64_t value = hash * 0x9e3779b97f4a7c15 + word + 1;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}
