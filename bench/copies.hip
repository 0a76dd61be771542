// Times HIP's copies beside memcpy of the same size.

#include "hip_device.h"
#include "measurement.h"

constexpr size_t COUNT = 16 << 20, BYTES = COUNT * sizeof(float);

static void measure(const char *name, float *to, float *from, const std::vector<float> &values)
{
    std::vector<float> copied(COUNT);
    HIP_CHECK(hipMemcpy(to, copied.data(), BYTES, hipMemcpyDefault));
    HIP_CHECK(hipMemcpy(from, values.data(), BYTES, hipMemcpyDefault));
    Measurement measurement(std::string("copy of 64 MiB, ") + name, BYTES, "B");
    measurement.time(DEVICE, [&] {
        HIP_CHECK(hipMemcpy(to, from, BYTES, hipMemcpyDefault));
        finish();
    });
    HIP_CHECK(hipMemcpy(copied.data(), to, BYTES, hipMemcpyDefault));
    measurement.check(copied, values);
    measurement.time("memcpy", [&] { std::memcpy(copied.data(), values.data(), BYTES); });
    measurement.check(copied, values);
    measurement.report();
}

int main()
{
    const std::vector<float> values = filled<float>(COUNT, eighths(1));
    Buffer first(values), second(values);
    float *pinned;
    HIP_CHECK(hipHostMalloc(&pinned, BYTES));
    measure("pageable to GPU", first.device, first.host.data(), values);
    measure("GPU to pageable", first.host.data(), first.device, values);
    measure("pinned to GPU", first.device, pinned, values);
    measure("within a GPU", second.device, first.device, values);
    HIP_CHECK(hipHostFree(pinned));
}
