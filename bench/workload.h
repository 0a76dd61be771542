// What a workload is made of: arrays that exist on both sides, timed implementations, and a check.
#pragma once

#include <chrono>
#include <cstring>
#include <vector>

#include "hip_check.h"
#include "host.h"

// The same array on the host and on the GPU.
template <typename T> struct Array {
    std::vector<T> host;
    T *gpu;

    // Element i is value(i).
    template <typename Value> Array(size_t count, Value value) : host(count)
    {
        for (size_t i = 0; i < count; i++)
            host[i] = value(i);
        HIP_CHECK(hipMalloc(&gpu, count * sizeof(T)));
        HIP_CHECK(hipMemcpy(gpu, host.data(), count * sizeof(T), hipMemcpyHostToDevice));
    }

    explicit Array(size_t count) : Array(count, [](size_t) { return T(); })
    {
    }

    Array(const Array &) = delete;

    ~Array()
    {
        HIP_CHECK(hipFree(gpu));
    }
};

// Scattered eighths from -2 to 2. BF16 holds them, and FP32 sums their products exactly in any order.
inline auto eighths(uint32_t seed)
{
    return [seed](size_t i) { return ((uint32_t(i * i + seed) * 2654435761u >> 27) - 16.0f) / 8; };
}

// Times the implementations of one workload, and prints them as a line of JSON if their results agree.
class Measurement
{
  public:
    // One run does `work` things of the kind `unit`.
    Measurement(const char *name, double work, const char *unit) : name(name), work(work), unit(unit)
    {
    }

    template <typename Launch> void on_gpu(Launch launch)
    {
        on_host("morgana", [&] {
            launch();
            HIP_CHECK(hipGetLastError());
            HIP_CHECK(hipDeviceSynchronize());
        });
    }

    // The first run touches the pages and warms the caches; the best of the following ones counts.
    template <typename Run> void on_host(const char *implementation, Run run)
    {
        using Clock = std::chrono::steady_clock;
        run();
        double best = INFINITY;
        for (int repetition = 0; repetition < REPETITIONS; repetition++) {
            Clock::time_point start = Clock::now();
            run();
            best = std::fmin(best, std::chrono::duration<double>(Clock::now() - start).count());
        }
        timings.push_back({implementation, best});
    }

    template <typename T> void report_if_identical(const Array<T> &result) const
    {
        std::vector<T> from_gpu(result.host.size());
        HIP_CHECK(hipMemcpy(from_gpu.data(), result.gpu, from_gpu.size() * sizeof(T), hipMemcpyDeviceToHost));
        for (size_t i = 0; i < from_gpu.size(); i++) {
            if (std::memcmp(&from_gpu[i], &result.host[i], sizeof(T)) != 0) {
                std::fprintf(stderr, "%s: element %zu is %.10g on the GPU and %.10g on the host\n", name, i,
                             double(from_gpu[i]), double(result.host[i]));
                std::exit(EXIT_FAILURE);
            }
        }
        report();
    }

  private:
    static constexpr int REPETITIONS = 5;

    struct Timing {
        const char *implementation;
        double seconds;
    };

    void report() const
    {
        std::printf(R"({"name": "%s", "work": %.0f, "unit": "%s", "seconds": {)", name, work, unit);
        for (const Timing &timing : timings)
            std::printf(R"(%s"%s": %.6g)", &timing == &timings[0] ? "" : ", ", timing.implementation,
                        timing.seconds);
        std::printf("}}\n");
        std::fflush(stdout);
    }

    const char *name;
    double work;
    const char *unit;
    std::vector<Timing> timings;
};
