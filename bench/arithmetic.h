/* The arithmetic of one element, for the workloads whose GPU kernel and plain C loop share it. */
#pragma once

#include <math.h>
#include <stdint.h>

#ifdef __HIP__
#define ELEMENT_FUNCTION __host__ __device__ static inline
#else
#define ELEMENT_FUNCTION static inline
#endif

enum {
    FMA_CHAINS = 8
};

ELEMENT_FUNCTION float fma_chains(float x, int rounds)
{
    float chains[FMA_CHAINS];
    for (int c = 0; c < FMA_CHAINS; c++)
        chains[c] = x + c;
    for (int round = 0; round < rounds; round++)
        for (int c = 0; c < FMA_CHAINS; c++)
            chains[c] = fmaf(chains[c], 0.999f, x);
    float sum = 0;
    for (int c = 0; c < FMA_CHAINS; c++)
        sum += chains[c];
    return sum;
}

enum {
    HASH_ROUNDS = 64,
    HASH_OPERATIONS_PER_ROUND = 6
};

ELEMENT_FUNCTION uint32_t integer_hash(uint32_t x)
{
    for (uint32_t round = 0; round < HASH_ROUNDS; round++) {
        x = (x ^ x >> 16) * 0x85ebca6bu;
        x = (x ^ x >> 13) + round;
    }
    return x;
}
