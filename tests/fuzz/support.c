/* What targets have in common. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "fuzz.h"

static char directory[] = "/tmp/morgana-fuzz-XXXXXX";

/* Mutated inputs claim any size, and ASan would fill the shadow of it all. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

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

void fuzz_write_file(const char *path, const void *bytes, size_t size)
{
    remove(path); /* Some file systems flush a file that is written over. */
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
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
