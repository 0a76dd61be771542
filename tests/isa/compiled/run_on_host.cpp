// The host's counterpart of run_kernels: calls functions of a library, each on a fresh copy of one buffer.
// Usage: run_on_host LIBRARY INPUT OUTPUT FUNCTION...
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

alignas(64) static char input[1 << 24], buffer[sizeof input];

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    FILE *from = fopen(argv[2], "rb"), *to = fopen(argv[3], "wb");
    if (!library || !from || !to) {
        fprintf(stderr, "%s\n", library ? "cannot open the input or the output" : dlerror());
        return 1;
    }
    size_t size = fread(input, 1, sizeof input, from);
    for (int i = 4; i < argc; i++) {
        memcpy(buffer, input, size);
        reinterpret_cast<void (*)(void *)>(dlsym(library, argv[i]))(buffer);
        fwrite(buffer, 1, size, to);
    }
    return fclose(to) != 0;
}
