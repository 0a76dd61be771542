// Runs kernels of a code object, each on a fresh copy of one buffer, and saves what they leave in it.
// Usage: run_kernels CODE_OBJECT INPUT OUTPUT WORKGROUPS THREADS KERNEL...
// hipcc: --offload-host-only
#include <fstream>
#include <iterator>
#include <vector>

#include "hip_check.h"

int main(int argc, char **argv)
{
    if (argc < 7) {
        std::fputs("usage: run_kernels CODE_OBJECT INPUT OUTPUT WORKGROUPS THREADS KERNEL...\n", stderr);
        return EXIT_FAILURE;
    }
    std::ifstream input_file(argv[2], std::ios::binary);
    const std::vector<char> input(std::istreambuf_iterator<char>(input_file), {});
    std::vector<char> output(input.size());
    std::ofstream output_file(argv[3], std::ios::binary);

    hipModule_t module;
    void *buffer;
    // A kernel with indirect calls gets this much stack, and unoptimised code outgrows the usual 1 KiB.
    HIP_CHECK(hipDeviceSetLimit(hipLimitStackSize, 16384));
    HIP_CHECK(hipModuleLoad(&module, argv[1]));
    HIP_CHECK(hipMalloc(&buffer, input.size()));
    for (int i = 6; i < argc; i++) {
        hipFunction_t kernel;
        void *arguments[] = {&buffer};
        HIP_CHECK(hipModuleGetFunction(&kernel, module, argv[i]));
        HIP_CHECK(hipMemcpy(buffer, input.data(), input.size(), hipMemcpyHostToDevice));
        HIP_CHECK(hipModuleLaunchKernel(kernel, std::atoi(argv[4]), 1, 1, std::atoi(argv[5]), 1, 1, 0,
                                        nullptr, arguments, nullptr));
        HIP_CHECK(hipMemcpy(output.data(), buffer, output.size(), hipMemcpyDeviceToHost));
        output_file.write(output.data(), output.size());
    }
    return output_file.flush() ? EXIT_SUCCESS : EXIT_FAILURE;
}
