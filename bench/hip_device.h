// Buffers and launches through HIP. opencl_device.h has the same for PoCL.
#pragma once

#include <vector>

#include "hip_check.h"

constexpr const char *DEVICE = "morgana";
constexpr bool TIMES_PLAIN_C = true;

#define KERNEL(name) name

template <typename T> struct Buffer {
    std::vector<T> host;
    T *device;

    Buffer(std::vector<T> values) : host(std::move(values))
    {
        HIP_CHECK(hipMalloc(&device, host.size() * sizeof(T)));
        upload();
    }

    Buffer(const Buffer &) = delete;

    ~Buffer()
    {
        HIP_CHECK(hipFree(device));
    }

    void upload()
    {
        HIP_CHECK(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice));
    }

    std::vector<T> download() const
    {
        std::vector<T> values(host.size());
        HIP_CHECK(hipMemcpy(values.data(), device, host.size() * sizeof(T), hipMemcpyDeviceToHost));
        return values;
    }
};

using Extent = dim3;

template <typename Kernel, typename... Arguments>
void launch(Kernel kernel, Extent groups, Extent threads, Arguments... arguments)
{
    kernel<<<groups, threads>>>(arguments...);
    HIP_CHECK(hipGetLastError());
}

inline void finish()
{
    HIP_CHECK(hipDeviceSynchronize());
}
