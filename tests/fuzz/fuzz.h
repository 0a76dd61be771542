/* What a file in targets/ provides. seeded.c runs it as a property test, and libfuzzer.c under libFuzzer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* Gives any bytes to the code under test, and returns whether it accepted them. */
bool fuzz_try(const uint8_t *bytes, size_t size);

/* Lists inputs that it must accept, from which others are made. */
typedef void fuzz_example_sink(const void *bytes, size_t size);
void fuzz_examples(fuzz_example_sink *add);

/* How many inputs the property test tries: about a second's worth. */
extern const unsigned fuzz_rounds;

/* The rest is for targets to use. */

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

struct fuzz_input {
    const uint8_t *bytes;
    size_t size;
};

/* The next 1 to 8 bytes as a number. There are zeros past the end. */
uint64_t fuzz_take(struct fuzz_input *input, size_t size);

void fuzz_write_file(const char *path, const void *bytes, size_t size);

/* An empty directory that is removed at exit. */
const char *fuzz_directory(void);
