/* Runs a target under libFuzzer. It starts from the examples, which go to the directory $FUZZ_CORPUS. */
#include <stdlib.h>

#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void write_example(const void *bytes, size_t size)
{
    static unsigned count;
    MG_AUTO_FREE char *path = mg_text_format("%s/example-%u", getenv("FUZZ_CORPUS"), count++);
    fuzz_write_file(path, bytes, size);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    if (getenv("FUZZ_CORPUS"))
        fuzz_examples(write_example);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_try(bytes, size);
    return 0;
}
