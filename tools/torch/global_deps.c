/* libtorch_global_deps.so, which `import torch` loads before its other libraries. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool has_gfx950(void)
{
    glob_t nodes = {0};
    bool found = false;
    glob("/sys/class/kfd/kfd/topology/nodes/*/properties", 0, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        FILE *properties = fopen(nodes.gl_pathv[i], "re");
        for (char line[128]; properties && fgets(line, sizeof line, properties);)
            found |= strcmp(line, "gfx_target_version 90500\n") == 0;
        if (properties)
            fclose(properties);
    }
    globfree(&nodes);
    return found;
}

__attribute__((constructor)) static void load_first(void)
{
    /* Later, libtorch_cpu would offer ROCm's compiler symbols of another LLVM. */
    dlopen("libamd_comgr.so.3", RTLD_NOW);
    /* It has the soname of Debian's rocBLAS, so all libraries that need that now get this. */
    if (has_gfx950() && !dlopen("$ORIGIN/gfx950/librocblas.so.5", RTLD_NOW))
        fprintf(stderr, "torch: %s\n", dlerror());
}
