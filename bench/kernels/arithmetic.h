/* Sizes, and the arithmetic of one element, that the kernels and their plain C twins share. */
#pragma once

#if defined(__HIP__)
#define ELEMENT_FUNCTION __device__ static inline
#else
#define ELEMENT_FUNCTION static inline
#endif

#ifndef GLOBAL /* OpenCL's address space. */
#define GLOBAL
#endif

enum {
    THREADS = 256,
    TILE = 16,
    BINS = 256,
    HEAD_SIZE = 64,
    FMA_CHAINS = 8,
    HASH_ROUNDS = 64,
    ESCAPE_LIMIT = 256,
    TAPS = 5,
};

ELEMENT_FUNCTION float fma_link(float chain, float x)
{
    return fmaf(chain, 0.999f, x);
}

ELEMENT_FUNCTION float fma_chains_of(float x, int rounds)
{
    float chains[FMA_CHAINS];
    for (int c = 0; c < FMA_CHAINS; c++)
        chains[c] = x + c;
    for (int round = 0; round < rounds; round++)
        for (int c = 0; c < FMA_CHAINS; c++)
            chains[c] = fma_link(chains[c], x);
    float sum = 0;
    for (int c = 0; c < FMA_CHAINS; c++)
        sum += chains[c];
    return sum;
}

ELEMENT_FUNCTION unsigned hash_round(unsigned x, unsigned round)
{
    x = (x ^ x >> 16) * 0x85ebca6bu;
    return (x ^ x >> 13) + round;
}

ELEMENT_FUNCTION unsigned hash_of(unsigned x)
{
    for (unsigned round = 0; round < HASH_ROUNDS; round++)
        x = hash_round(x, round);
    return x;
}

ELEMENT_FUNCTION unsigned collatz_next(unsigned x)
{
    return x % 2 ? 3 * x + 1 : x / 2;
}

/* Neighbouring numbers take very different times to reach 1. */
ELEMENT_FUNCTION unsigned collatz_steps_of(unsigned x)
{
    unsigned steps = 0;
    for (; x > 1 && steps < ESCAPE_LIMIT; steps++)
        x = collatz_next(x);
    return steps;
}

ELEMENT_FUNCTION unsigned char grey_of(unsigned red, unsigned green, unsigned blue)
{
    return (77 * red + 150 * green + 29 * blue) >> 8;
}

ELEMENT_FUNCTION float diffused_at(GLOBAL const float *cube, int i, int n)
{
    return 0.25f * cube[i] + 0.125f * (cube[i - 1] + cube[i + 1] + cube[i - n] + cube[i + n] +
                                       cube[i - n * n] + cube[i + n * n]);
}

ELEMENT_FUNCTION int clamped(int i, int count)
{
    return i < 0 ? 0 : i < count ? i : count - 1;
}

ELEMENT_FUNCTION unsigned char edge_at(GLOBAL const unsigned char *image, int i, int width)
{
    int above = i - width, below = i + width;
    int across = image[above + 1] - image[above - 1] + 2 * (image[i + 1] - image[i - 1]) + image[below + 1] -
                 image[below - 1];
    int down = image[below - 1] - image[above - 1] + 2 * (image[below] - image[above]) + image[below + 1] -
               image[above + 1];
    int strength = (across < 0 ? -across : across) + (down < 0 ? -down : down);
    return strength < 255 ? strength : 255;
}
