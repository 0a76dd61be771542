/* Runs a target as a property test, on its examples and on seeded mutations of them.
 * Usage: seeded_TARGET [SEED [ROUNDS]] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "fuzz.h"

enum {
    MAX_EXAMPLES = 32,
    MAX_SIZE = 4096,
    MAX_MUTATIONS = 4,
};

struct sample {
    uint8_t bytes[MAX_SIZE];
    size_t size;
};

static struct sample examples[MAX_EXAMPLES];
static size_t example_count;
static unsigned seed = 1;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static void keep_example(const void *bytes, size_t size)
{
    FUZZ_REQUIRE(example_count < MAX_EXAMPLES && size > 0 && size <= MAX_SIZE);
    memcpy(examples[example_count].bytes, bytes, size);
    examples[example_count++].size = size;
}

/* Replaces `length` bytes at `at` by the piece, if that fits. */
static void splice(struct sample *sample, size_t at, size_t length, const void *piece, size_t piece_size)
{
    length = mg_min(length, sample->size - at);
    size_t size = sample->size - length + piece_size;
    if (size == 0 || size > MAX_SIZE)
        return;
    memmove(sample->bytes + at + piece_size, sample->bytes + at + length, sample->size - at - length);
    memcpy(sample->bytes + at, piece, piece_size);
    sample->size = size;
}

static void mutate(struct sample *sample)
{
    static const uint64_t edges[] = {0, 1, INT32_MAX, 1U << 31, UINT32_MAX, INT64_MAX, UINT64_MAX};
    const struct sample *other = &examples[below(example_count)];
    size_t at = below(sample->size), from = below(other->size), width = 1U << below(4);
    switch (below(6)) {
    case 0:
        sample->bytes[at] ^= 1U << below(8);
        break;
    case 1:
        sample->bytes[at] = (uint8_t)below(256);
        break;
    case 2:
        splice(sample, at / width * width, width, &edges[below(MG_COUNT(edges))], width);
        break;
    case 3:
        splice(sample, at, width, other->bytes + from, mg_min(width, other->size - from));
        break;
    case 4:
        splice(sample, at, 0, other->bytes + from, mg_min(below(64), other->size - from));
        break;
    default:
        splice(sample, at, below(2) ? width : sample->size, "", 0);
    }
}

/* A copy of the exact size lets AddressSanitizer see a read past its end. */
static bool try(const struct sample *sample)
{
    uint8_t *copy = memcpy(mg_alloc(sample->size), sample->bytes, sample->size);
    bool accepted = fuzz_try(copy, sample->size);
    free(copy);
    return accepted;
}

int main(int count, char **arguments)
{
    unsigned rounds = count > 2 ? strtoul(arguments[2], NULL, 0) : fuzz_rounds;
    if (count > 1)
        seed = strtoul(arguments[1], NULL, 0);
    fuzz_examples(keep_example);
    for (size_t i = 0; i < example_count; i++)
        FUZZ_REQUIRE(try(&examples[i]));

    unsigned accepted = 0;
    for (unsigned round = 0; round < rounds; round++) {
        struct sample sample = examples[below(example_count)];
        for (size_t left = 1 + below(MAX_MUTATIONS); left > 0; left--)
            mutate(&sample);
        accepted += try(&sample);
    }
    printf("%u of %u inputs were accepted\n", accepted, rounds);
    FUZZ_REQUIRE(accepted > 0 && accepted < rounds);
    return 0;
}
