// Ends the program with a message when a HIP call fails.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

[[noreturn]] inline void call_failed(const char *file, int line, const char *call, const char *error)
{
    std::fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, call, error);
    std::exit(EXIT_FAILURE);
}

#define HIP_CHECK(call)                                                          \
    do {                                                                         \
        hipError_t hip_status = (call);                                          \
        if (hip_status != hipSuccess)                                            \
            call_failed(__FILE__, __LINE__, #call, hipGetErrorName(hip_status)); \
    } while (0)
