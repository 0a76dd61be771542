// Times GPU kernels beside their baselines, and prints a line of JSON for each.
//
//   kernels [WORKLOAD...]     all workloads, if none is named
//
// hipcc: --offload-arch=gfx950,gfx1151 -lgomp

#include "workloads/elementwise.h"
#include "workloads/gemm.h"

static const struct Workload {
    const char *name;
    void (*measure)();
} workloads[] = {
    {"fma", measure_fma},
    {"integer-hash", measure_integer_hash},
    {"vector-add", measure_vector_add},
    {"tiled-gemm", measure_tiled_gemm},
    {"mfma-gemm", measure_mfma_gemm},
};

static const Workload &workload_named(const char *name)
{
    for (const Workload &workload : workloads)
        if (std::strcmp(workload.name, name) == 0)
            return workload;
    std::fprintf(stderr, "there is no workload '%s'; choose from:", name);
    for (const Workload &workload : workloads)
        std::fprintf(stderr, " %s", workload.name);
    std::fprintf(stderr, "\n");
    std::exit(2);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        for (const Workload &workload : workloads)
            workload.measure();
    for (int i = 1; i < argc; i++)
        workload_named(argv[i]).measure();
}
