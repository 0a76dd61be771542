// Timing the implementations of a workload, checking their results, and printing a line of JSON for them.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

// Scattered eighths from -2 to 2. BF16 and FP8 hold them, and FP32 sums their products exactly in any order.
inline auto eighths(uint32_t seed)
{
    return [seed](size_t i) { return ((uint32_t(i * i + seed) * 2654435761u >> 27) - 16.0f) / 8; };
}

template <typename T, typename Value> std::vector<T> filled(size_t count, Value value)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = value(i);
    return values;
}

template <typename Run> double seconds_of(Run run)
{
    auto start = std::chrono::steady_clock::now();
    run();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Measurement
{
  public:
    // One run does `work` things of the kind `unit`.
    Measurement(std::string name, double work, const char *unit) : name(name), work(work), unit(unit)
    {
    }

    // The first run touches the pages, and the best of those that follow counts. BENCH_SECONDS is for runs
    // in which only morgana matters: it says how long that keeps running, and the others are cut short.
    template <typename Run> void time(const char *implementation, Run run)
    {
        const char *setting = std::getenv("BENCH_SECONDS");
        double best = INFINITY, left = LEAST_SECONDS;
        if (setting)
            left = std::strcmp(implementation, "morgana") == 0 ? std::atof(setting) : 0;
        run();
        for (int done = 0; done < LEAST_RUNS || left > 0; done++) {
            double seconds = seconds_of(run);
            best = std::fmin(best, seconds);
            left -= seconds;
        }
        note(implementation, best);
    }

    void note(const char *implementation, double seconds)
    {
        timings.push_back({implementation, seconds});
    }

    // Ends the program unless each element is within `tolerance` times the largest expected one.
    template <typename T>
    void check(const std::vector<T> &actual, const std::vector<T> &expected, double tolerance = 0) const
    {
        double largest = 0;
        for (T value : expected)
            largest = std::fmax(largest, std::fabs(double(value)));
        for (size_t i = 0; i < expected.size(); i++) {
            if (!(std::fabs(double(actual.at(i)) - double(expected[i])) <= tolerance * largest)) {
                std::fprintf(stderr, "%s: element %zu is %.10g, and should be %.10g\n", name.c_str(), i,
                             double(actual[i]), double(expected[i]));
                std::exit(EXIT_FAILURE);
            }
        }
    }

    void report() const
    {
        std::printf(R"({"name": "%s", "work": %.0f, "unit": "%s", "seconds": {)", name.c_str(), work, unit);
        for (const Timing &timing : timings)
            std::printf(R"(%s"%s": %.6g)", &timing == &timings[0] ? "" : ", ", timing.implementation,
                        timing.seconds);
        std::printf("}}\n");
        std::fflush(stdout);
    }

  private:
    static constexpr int LEAST_RUNS = 3;
    static constexpr double LEAST_SECONDS = 1; // A shared host is slow for tenths of a second at a time.

    struct Timing {
        const char *implementation;
        double seconds;
    };

    std::string name;
    double work;
    const char *unit;
    std::vector<Timing> timings;
};

struct Workload {
    const char *name;
    void (*measure)();
};

// Measures the workloads that the arguments name, or all of them.
inline int measure_chosen(const std::vector<Workload> &workloads, int argc, char **argv)
{
    std::string choices = " ";
    for (const Workload &workload : workloads)
        choices += std::string(workload.name) + " ";
    for (int i = 1; i < argc; i++) {
        if (choices.find(" " + std::string(argv[i]) + " ") == std::string::npos) {
            std::fprintf(stderr, "there is no workload '%s'; choose from:%s\n", argv[i], choices.c_str());
            return 2;
        }
    }
    for (const Workload &workload : workloads) {
        bool chosen = argc == 1;
        for (int i = 1; i < argc; i++)
            chosen |= std::strcmp(workload.name, argv[i]) == 0;
        if (chosen)
            workload.measure();
    }
    return 0;
}
