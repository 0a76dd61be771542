/* Repeatable permutations. */
#include "gpu/shuffle.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "gpu/gpu.h"
#include "wave/weak_memory.h"

static bool shuffles;
static uint32_t user_seed;

bool mg_shuffle_configure(void)
{
    const char *setting = getenv(MG_SCHEDULE_SEED_VARIABLE);
    shuffles = setting && *setting;
    if (shuffles && !mg_text_to_number(setting, &user_seed))
        mg_log_fatal(MG_SCHEDULE_SEED_VARIABLE " is '%s', and must be a number", setting);
    shuffles |= mg_weak_is_on();
    return shuffles;
}

uint64_t mg_shuffle_seed(uint64_t launch)
{
    return shuffles ? mg_hash_mix(mg_hash_mix(0, user_seed), launch) | 1 : 0;
}

/* A Feistel network permutes the numbers of 2 * `half` bits. */
static uint64_t permute(uint64_t key, uint64_t number, unsigned half)
{
    uint64_t mask = (UINT64_C(1) << half) - 1, left = number >> half, right = number & mask;
    for (unsigned round = 0; round < 6; round++) {
        uint64_t mixed = left ^ (mg_hash_mix(key + round, right) & mask);
        left = right;
        right = mixed;
    }
    return left << half | right;
}

uint64_t mg_shuffle_workgroup(uint64_t seed, uint64_t index, uint64_t window, uint64_t count)
{
    uint64_t first = index / window * window, size = mg_min(window, count - first), place = index - first;
    unsigned half = (65 - (unsigned)__builtin_clzll(size)) / 2;
    do
        place = permute(mg_hash_mix(seed, first), place, half);
    while (place >= size);
    return first + place;
}
