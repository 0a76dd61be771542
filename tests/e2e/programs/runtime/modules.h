// Code that is compiled, loaded and unloaded while the program runs.
#pragma once

#include "fixtures.h"

#include <hip/hip_ext.h>
#include <hip/hiprtc.h>

// Compiles for the current GPU a kernel `apply` that sets word = word OPERATOR operand in each thread.
inline std::vector<char> compile_module(const char *define_operator)
{
    static const char source[] = R"(
        __device__ unsigned operand = 5;
        extern "C" __global__ void apply(unsigned *words)
        {
            unsigned i = blockIdx.x * 64 + threadIdx.x;
            words[i] = words[i] OPERATOR operand;
        })";
    hiprtcProgram program;
    size_t size;
    EXPECT_EQUAL(hiprtcCreateProgram(&program, source, "apply.hip", 0, nullptr, nullptr), HIPRTC_SUCCESS);
    EXPECT_EQUAL(hiprtcCompileProgram(program, 1, &define_operator), HIPRTC_SUCCESS);
    EXPECT_EQUAL(hiprtcGetCodeSize(program, &size), HIPRTC_SUCCESS);
    std::vector<char> code(size);
    EXPECT_EQUAL(hiprtcGetCode(program, code.data()), HIPRTC_SUCCESS);
    EXPECT_EQUAL(hiprtcDestroyProgram(&program), HIPRTC_SUCCESS);
    return code;
}

struct Module : Owned<hipModule_t, hipModuleUnload> {
    explicit Module(const std::vector<char> &code)
    {
        HIP_CHECK(hipModuleLoadData(&handle, code.data()));
    }

    void apply(unsigned *words, unsigned threads) const
    {
        hipFunction_t kernel;
        void *arguments[] = {&words};
        HIP_CHECK(hipModuleGetFunction(&kernel, handle, "apply"));
        HIP_CHECK(hipExtModuleLaunchKernel(kernel, threads, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
        HIP_CHECK(hipDeviceSynchronize());
    }
};

CASE(compiled_module_runs_with_its_global_variable)
{
    Module module(compile_module("-DOPERATOR=+"));
    DeviceWords words(128);
    module.apply(words, 128);

    hipDeviceptr_t operand;
    size_t size;
    HIP_CHECK(hipModuleGetGlobal(&operand, &size, module, "operand"));
    HIP_CHECK(hipMemsetD32(operand, 100, 1));
    module.apply(words, 64);
    EXPECT_EQUAL(word_at(words + 63), 105);
    EXPECT_EQUAL(word_at(words + 64), 5);
}

// The modules are of one size, so each tends to be loaded where the other was: old code must not be run.
CASE(module_loaded_after_an_unload_runs_its_own_code)
{
    std::vector<char> add = compile_module("-DOPERATOR=+"), exclusive_or = compile_module("-DOPERATOR=^");
    DeviceWords words(64);
    unsigned expected = 0;
    for (int round = 0; round < 10; round++) {
        Module(round % 3 ? add : exclusive_or).apply(words, 64);
        expected = round % 3 ? expected + 5 : expected ^ 5;
        EXPECT_EQUAL(word_at(words), expected);
    }
}
