// An array of floats in GPU memory.
#pragma once

#include <vector>

#include "hip_check.h"

class DeviceArray
{
  public:
    explicit DeviceArray(const std::vector<float> &values) : count(values.size())
    {
        HIP_CHECK(hipMalloc(&data, count * sizeof(float)));
        HIP_CHECK(hipMemcpy(data, values.data(), count * sizeof(float), hipMemcpyHostToDevice));
    }

    explicit DeviceArray(size_t zeros) : DeviceArray(std::vector<float>(zeros))
    {
    }

    DeviceArray(const DeviceArray &) = delete;
    DeviceArray &operator=(const DeviceArray &) = delete;

    ~DeviceArray()
    {
        HIP_CHECK(hipFree(data));
    }

    // Waits for the work that was queued before it.
    std::vector<float> download() const
    {
        std::vector<float> values(count);
        HIP_CHECK(hipMemcpy(values.data(), data, count * sizeof(float), hipMemcpyDeviceToHost));
        return values;
    }

    const size_t count;
    float *data = nullptr;
};
