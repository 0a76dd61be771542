// The kernels' data and launches, for whichever device was included before this.
#pragma once

#include "../measurement.h"
#include "arithmetic.h"
#include "host.h"

constexpr double ROUNDING = 1e-4; // For kernels whose sums or library functions may round differently.

inline std::vector<float> numbers(size_t count, uint32_t seed = 1)
{
    return filled<float>(count, eighths(seed));
}

inline std::vector<unsigned> scattered(size_t count, unsigned below)
{
    return filled<unsigned>(count,
                            [below](size_t i) { return (uint32_t(i * i + i) * 2654435761u >> 8) % below; });
}

// The check comes after the timing, so that it is of the code that was timed.
template <typename T, typename OnDevice, typename OnHost>
Measurement compare(Measurement measurement, Buffer<T> &output, double tolerance, OnDevice on_device,
                    OnHost on_host)
{
    measurement.time(DEVICE, [&] {
        on_device();
        finish();
    });
    output.upload();
    on_device();
    on_host();
    measurement.check(output.download(), output.host, tolerance);
    if (TIMES_PLAIN_C)
        measurement.time("plain C", on_host);
    return measurement;
}

inline void measure_vector_add()
{
    constexpr int count = 8 << 20;
    Buffer a(numbers(count)), b(numbers(count, 1 << 20)), sum(numbers(count));
    compare(
        {"vector add, 8 Mi floats", 3.0 * count * sizeof(float), "B"}, sum, 0,
        [&] { launch(KERNEL(vector_add), count / THREADS, THREADS, a.device, b.device, sum.device, count); },
        [&] { host_vector_add(a.host.data(), b.host.data(), sum.host.data(), count); })
        .report();
}

inline void measure_fma()
{
    constexpr int count = 1 << 16, rounds = 1024;
    constexpr int64_t fmas = int64_t(count) * rounds * FMA_CHAINS;
    Buffer input(numbers(count)), output(numbers(count));
    Measurement measurement = compare(
        {"FMA chains", 2.0 * fmas, "FLOP"}, output, 0,
        [&] {
            launch(KERNEL(fma_chains), count / THREADS, THREADS, input.device, output.device, count, rounds);
        },
        [&] { host_fma_chains(input.host.data(), output.host.data(), count, rounds); });
    if (TIMES_PLAIN_C)
        measurement.time("FMA peak", [&] { host_fma_peak(fmas); });
    measurement.report();
}

inline void measure_integer_hash()
{
    constexpr int count = 1 << 20, operations_per_round = 6;
    Buffer input(scattered(count, 1 << 24)), output(scattered(count, 1));
    compare(
        {"integer hash", double(count) * HASH_ROUNDS * operations_per_round, "OP"}, output, 0,
        [&] { launch(KERNEL(integer_hash), count / THREADS, THREADS, input.device, output.device, count); },
        [&] { host_integer_hash(input.host.data(), output.host.data(), count); })
        .report();
}

inline void measure_divergent_loop()
{
    constexpr int count = 1 << 18;
    Buffer input(scattered(count, 1 << 16)), output(scattered(count, 1));
    compare(
        {"divergent loop", count, "elements"}, output, 0,
        [&] { launch(KERNEL(divergent_loop), count / THREADS, THREADS, input.device, output.device, count); },
        [&] { host_divergent_loop(input.host.data(), output.host.data(), count); })
        .report();
}

inline void measure_gather()
{
    constexpr int count = 4 << 20, entries = 1 << 20;
    Buffer table(numbers(entries)), output(numbers(count));
    Buffer indices(scattered(count, entries));
    compare(
        {"gather, 4 Mi floats", count, "elements"}, output, 0,
        [&] {
            launch(KERNEL(gather), count / THREADS, THREADS, table.device, indices.device, output.device,
                   count);
        },
        [&] { host_gather(table.host.data(), indices.host.data(), output.host.data(), count); })
        .report();
}

inline void measure_transpose()
{
    constexpr int n = 2000;
    Buffer input(numbers(n * n)), output(numbers(n * n));
    compare(
        {"transpose, 2000²", 2.0 * n * n * sizeof(float), "B"}, output, 0,
        [&] {
            launch(KERNEL(transpose), {n / TILE, n / TILE}, {TILE, TILE}, input.device, output.device, n);
        },
        [&] { host_transpose(input.host.data(), output.host.data(), n); })
        .report();
}

inline void measure_stencil()
{
    constexpr int n = 2048;
    Buffer input(numbers(n * n)), output(numbers(n * n));
    compare(
        {"stencil, 2048²", 2.0 * n * n * sizeof(float), "B"}, output, 0,
        [&] {
            launch(KERNEL(stencil), {n / 32, n / 8}, {32, 8}, input.device, output.device, n);
        },
        [&] { host_stencil(input.host.data(), output.host.data(), n); })
        .report();
}

inline void measure_reduction()
{
    constexpr int count = 4 << 20;
    Buffer input(numbers(count)), sums(numbers(count / THREADS));
    compare(
        {"reduction, 4 Mi floats", count, "elements"}, sums, 0,
        [&] { launch(KERNEL(reduction), count / THREADS, THREADS, input.device, sums.device); },
        [&] { host_reduction(input.host.data(), sums.host.data(), count); })
        .report();
}

inline void measure_scan()
{
    constexpr int count = 2 << 20;
    Buffer input(numbers(count)), output(numbers(count));
    compare(
        {"scan, 2 Mi floats", count, "elements"}, output, 0,
        [&] { launch(KERNEL(scan), count / THREADS, THREADS, input.device, output.device); },
        [&] { host_scan(input.host.data(), output.host.data(), count); })
        .report();
}

inline void measure_histogram()
{
    constexpr int count = 4 << 20, groups = 256;
    Buffer values(scattered(count, 1 << 24)), bins(scattered(BINS, 1));
    compare(
        {"histogram, 4 Mi values", count, "elements"}, bins, 0,
        [&] { launch(KERNEL(histogram), groups, THREADS, values.device, bins.device, count); },
        [&] { host_histogram(values.host.data(), bins.host.data(), count); })
        .report();
}

inline void measure_tiled_gemm()
{
    constexpr int n = 512;
    Buffer a(numbers(n * n)), b(numbers(n * n, 1 << 20)), product(numbers(n * n));
    compare(
        {"tiled GEMM, FP32 512³", 2.0 * n * n * n, "FLOP"}, product, 0,
        [&] {
            launch(KERNEL(tiled_gemm), {n / TILE, n / TILE}, {TILE, TILE}, a.device, b.device, product.device,
                   n);
        },
        [&] { host_gemm(a.host.data(), b.host.data(), product.host.data(), n); })
        .report();
}

inline void measure_softmax()
{
    constexpr int rows = 512, columns = 4096;
    Buffer input(numbers(rows * columns)), output(numbers(rows * columns));
    compare(
        {"softmax, 512 × 4096", rows * columns, "elements"}, output, ROUNDING,
        [&] { launch(KERNEL(softmax), rows, THREADS, input.device, output.device, columns); },
        [&] { host_softmax(input.host.data(), output.host.data(), rows, columns); })
        .report();
}

inline void measure_rms_norm()
{
    constexpr int rows = 1024, columns = 4096;
    Buffer input(numbers(rows * columns)), weights(numbers(columns, 7)), output(numbers(rows * columns));
    compare(
        {"RMSNorm, 1024 × 4096", rows * columns, "elements"}, output, ROUNDING,
        [&] {
            launch(KERNEL(rms_norm), rows, THREADS, input.device, weights.device, output.device, columns);
        },
        [&] { host_rms_norm(input.host.data(), weights.host.data(), output.host.data(), rows, columns); })
        .report();
}

inline void measure_attention()
{
    constexpr int length = 1024, count = length * HEAD_SIZE;
    Buffer queries(numbers(count)), keys(numbers(count, 1 << 20)), values(numbers(count, 1 << 21));
    Buffer output(numbers(count));
    compare(
        {"attention, 1024 × 64", 4.0 * length * count, "FLOP"}, output, ROUNDING,
        [&] {
            launch(KERNEL(attention), length / THREADS, THREADS, queries.device, keys.device, values.device,
                   output.device, length);
        },
        [&] {
            host_attention(queries.host.data(), keys.host.data(), values.host.data(), output.host.data(),
                           length);
        })
        .report();
}

inline void measure_n_body()
{
    constexpr int count = 4096;
    Buffer bodies(numbers(4 * count)), accelerations(numbers(3 * count));
    compare(
        {"n-body, 4096", double(count) * count, "pairs"}, accelerations, ROUNDING,
        [&] { launch(KERNEL(n_body), count / THREADS, THREADS, bodies.device, accelerations.device, count); },
        [&] { host_n_body(bodies.host.data(), accelerations.host.data(), count); })
        .report();
}

constexpr int WIDTH = 1920, HEIGHT = 1080, PIXELS = WIDTH * HEIGHT;

// In workgroups of TILE × TILE threads.
template <typename Kernel, typename... Arguments> void launch_on_image(Kernel kernel, Arguments... arguments)
{
    launch(kernel, {(WIDTH + TILE - 1) / TILE, (HEIGHT + TILE - 1) / TILE}, {TILE, TILE}, arguments..., WIDTH,
           HEIGHT);
}

inline std::vector<unsigned char> bytes(size_t count, unsigned below)
{
    std::vector<unsigned> values = scattered(count, below);
    return {values.begin(), values.end()};
}

inline void measure_saxpy()
{
    constexpr int count = 5'000'000, groups = 1024;
    Buffer x(numbers(count)), y(numbers(count, 1 << 20));
    compare(
        {"SAXPY, grid-stride, 5 M floats", 3.0 * count * sizeof(float), "B"}, y, 0,
        [&] { launch(KERNEL(saxpy), groups, THREADS, 0.5f, x.device, y.device, count); },
        [&] { host_saxpy(0.5f, x.host.data(), y.host.data(), count); })
        .report();
}

inline void measure_bias_relu()
{
    Buffer input(numbers(PIXELS)), bias(numbers(WIDTH, 7)), output(numbers(PIXELS));
    compare(
        {"bias and ReLU, 1920 × 1080", PIXELS, "elements"}, output, 0,
        [&] { launch_on_image(KERNEL(bias_relu), input.device, bias.device, output.device); },
        [&] { host_bias_relu(input.host.data(), bias.host.data(), output.host.data(), WIDTH, HEIGHT); })
        .report();
}

inline void measure_greyscale()
{
    Buffer colours(bytes(3 * PIXELS, 256)), greys(bytes(PIXELS, 1));
    compare(
        {"RGB to grey, 1920 × 1080", PIXELS, "pixels"}, greys, 0,
        [&] { launch_on_image(KERNEL(greyscale), colours.device, greys.device); },
        [&] { host_greyscale(colours.host.data(), greys.host.data(), PIXELS); })
        .report();
}

inline void measure_stencil_3d()
{
    constexpr int n = 150;
    Buffer input(numbers(n * n * n)), output(numbers(n * n * n));
    compare(
        {"3-D stencil, 150³", 2.0 * n * n * n * sizeof(float), "B"}, output, 0,
        [&] {
            launch(KERNEL(stencil_3d), {(n + 31) / 32, (n + 7) / 8}, {32, 8}, input.device, output.device, n);
        },
        [&] { host_stencil_3d(input.host.data(), output.host.data(), n); })
        .report();
}

inline void measure_convolution()
{
    Buffer input(numbers(PIXELS)), weights(numbers(TAPS * TAPS, 7)), output(numbers(PIXELS));
    compare(
        {"5 × 5 convolution, 1920 × 1080", PIXELS, "pixels"}, output, 0,
        [&] { launch_on_image(KERNEL(convolution), input.device, weights.device, output.device); },
        [&] { host_convolution(input.host.data(), weights.host.data(), output.host.data(), WIDTH, HEIGHT); })
        .report();
}

inline void measure_sobel()
{
    Buffer image(bytes(PIXELS, 64)), edges(bytes(PIXELS, 1));
    compare(
        {"Sobel filter, 1920 × 1080", PIXELS, "pixels"}, edges, 0,
        [&] { launch_on_image(KERNEL(sobel), image.device, edges.device); },
        [&] { host_sobel(image.host.data(), edges.host.data(), WIDTH, HEIGHT); })
        .report();
}

template <int BETWEEN_WAITS> void measure_launches()
{
    constexpr int count = 1000;
    Measurement measurement(BETWEEN_WAITS == 1 ? "1000 empty launches, each awaited" : "1000 empty launches",
                            count, "launches");
    measurement.time(DEVICE, [] {
        for (int done = 1; done <= count; done++) {
            launch(KERNEL(nothing), 1, 1);
            if (done % BETWEEN_WAITS == 0)
                finish();
        }
    });
    measurement.report();
}

inline const std::vector<Workload> workloads = {
    {"vector-add", measure_vector_add},
    {"fma", measure_fma},
    {"integer-hash", measure_integer_hash},
    {"divergent-loop", measure_divergent_loop},
    {"gather", measure_gather},
    {"transpose", measure_transpose},
    {"stencil", measure_stencil},
    {"reduction", measure_reduction},
    {"scan", measure_scan},
    {"histogram", measure_histogram},
    {"tiled-gemm", measure_tiled_gemm},
    {"softmax", measure_softmax},
    {"rms-norm", measure_rms_norm},
    {"attention", measure_attention},
    {"n-body", measure_n_body},
    {"saxpy", measure_saxpy},
    {"bias-relu", measure_bias_relu},
    {"greyscale", measure_greyscale},
    {"stencil-3d", measure_stencil_3d},
    {"convolution", measure_convolution},
    {"sobel", measure_sobel},
    {"launches", measure_launches<1000>},
    {"awaited-launches", measure_launches<1>},
};
