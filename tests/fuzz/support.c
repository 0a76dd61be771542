/* What targets have in common. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "fuzz.h"

static char directory[] = "/tmp/morgana-fuzz-XXXXXX";

void fuzz_fail(const char *file, int line, const char *condition)
{
    printf("%s:%d: this does not hold: %s\n", file, line, condition);
    fflush(stdout);
    abort();
}

uint64_t fuzz_take(struct fuzz_input *input, size_t size)
{
    uint64_t number = 0;
    size = mg_min(size, input->size);
    if (size) {
        memcpy(&number, input->bytes, size);
        input->bytes += size;
        input->size -= size;
    }
    return number;
}

static void remove_directory(void)
{
    mg_path_remove(directory, &(struct mg_error){0});
}

const char *fuzz_directory(void)
{
    static bool made;
    if (!made) {
        FUZZ_REQUIRE(mkdtemp(directory));
        atexit(remove_directory);
        made = true;
    }
    return directory;
}
