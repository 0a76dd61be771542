/* The baselines, written as plainly as still lets GCC vectorise them. -fopt-info-vec lists what it does. */
#include "host.h"

#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <string.h>

#include "arithmetic.h"

/* glibc has vector forms of it, but declares them only under -ffast-math. */
#pragma omp declare simd notinbranch
float expf(float x);

/* Elements that go through a long loop side by side, as a wave's do. It divides every count. */
#define BATCH 64

void host_fma_chains(const float *input, float *output, int count, int rounds)
{
#pragma omp parallel for
    for (int first = 0; first < count; first += BATCH) {
        float sums[BATCH] = {0};
        for (int c = 0; c < FMA_CHAINS; c += 2) {
            float even[BATCH], odd[BATCH];
            for (int i = 0; i < BATCH; i++) {
                even[i] = input[first + i] + c;
                odd[i] = input[first + i] + (c + 1);
            }
            for (int round = 0; round < rounds; round++) {
                for (int i = 0; i < BATCH; i++) {
                    even[i] = fma_link(even[i], input[first + i]);
                    odd[i] = fma_link(odd[i], input[first + i]);
                }
            }
            for (int i = 0; i < BATCH; i++)
                sums[i] = sums[i] + even[i] + odd[i];
        }
        memcpy(&output[first], sums, sizeof sums);
    }
}

void host_integer_hash(const unsigned *input, unsigned *output, int count)
{
#pragma omp parallel for
    for (int first = 0; first < count; first += BATCH) {
        unsigned x[BATCH];
        memcpy(x, &input[first], sizeof x);
        for (unsigned round = 0; round < HASH_ROUNDS; round++)
#pragma omp simd
            for (int i = 0; i < BATCH; i++)
                x[i] = hash_round(x[i], round);
        memcpy(&output[first], x, sizeof x);
    }
}

void host_vector_add(const float *a, const float *b, float *sum, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        sum[i] = a[i] + b[i];
}

void host_gemm(const float *a, const float *b, float *product, int n)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            product[i * n + j] = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                product[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}

void host_divergent_loop(const unsigned *input, unsigned *output, int count)
{
#pragma omp parallel for
    for (int first = 0; first < count; first += BATCH) {
        unsigned x[BATCH], steps[BATCH] = {0}, any = 1;
        memcpy(x, &input[first], sizeof x);
        for (int round = 0; any && round < ESCAPE_LIMIT; round++) {
            any = 0;
            for (int i = 0; i < BATCH; i++) {
                unsigned goes_on = x[i] > 1, next = collatz_next(x[i]);
                x[i] = goes_on ? next : 1;
                steps[i] += goes_on;
                any |= goes_on;
            }
        }
        memcpy(&output[first], steps, sizeof steps);
    }
}

void host_gather(const float *table, const unsigned *indices, float *output, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        output[i] = table[indices[i]];
}

void host_transpose(const float *input, float *output, int n)
{
#pragma omp parallel for
    for (int first_row = 0; first_row < n; first_row += TILE)
        for (int column = 0; column < n; column++)
            for (int row = first_row; row < first_row + TILE; row++)
                output[column * n + row] = input[row * n + column];
}

void host_stencil(const float *input, float *output, int n)
{
#pragma omp parallel for
    for (int y = 1; y < n - 1; y++)
        for (int i = y * n + 1; i < y * n + n - 1; i++)
            output[i] =
                0.5f * input[i] + 0.125f * (input[i - 1] + input[i + 1] + input[i - n] + input[i + n]);
}

void host_reduction(const float *input, float *sums, int count)
{
#pragma omp parallel for
    for (int group = 0; group < count / THREADS; group++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < THREADS; i++)
            sum += input[group * THREADS + i];
        sums[group] = sum;
    }
}

void host_scan(const float *input, float *output, int count)
{
#pragma omp parallel for
    for (int first = 0; first < count; first += THREADS) {
        float sum = 0;
        for (int i = first; i < first + THREADS; i++)
            output[i] = sum += input[i];
    }
}

void host_histogram(const unsigned *values, unsigned *bins, int count)
{
#pragma omp parallel for reduction(+ : bins[:BINS])
    for (int i = 0; i < count; i++)
        bins[values[i] % BINS]++;
}

void host_softmax(const float *input, float *output, int rows, int columns)
{
#pragma omp parallel for
    for (int first = 0; first < rows * columns; first += columns) {
        float largest = -INFINITY, sum = 0;
#pragma omp simd reduction(max : largest)
        for (int i = first; i < first + columns; i++)
            largest = input[i] > largest ? input[i] : largest;
#pragma omp simd reduction(+ : sum)
        for (int i = first; i < first + columns; i++)
            sum += output[i] = expf(input[i] - largest);
        for (int i = first; i < first + columns; i++)
            output[i] /= sum;
    }
}

void host_rms_norm(const float *input, const float *weights, float *output, int rows, int columns)
{
#pragma omp parallel for
    for (int first = 0; first < rows * columns; first += columns) {
        float squares = 0;
#pragma omp simd reduction(+ : squares)
        for (int i = first; i < first + columns; i++)
            squares += input[i] * input[i];
        float scale = 1 / sqrtf(squares / columns + 1e-6f);
        for (int i = 0; i < columns; i++)
            output[first + i] = input[first + i] * scale * weights[i];
    }
}

void host_attention(const float *queries, const float *keys, const float *values, float *output, int length)
{
#pragma omp parallel for
    for (int row = 0; row < length; row++) {
        float mixed[HEAD_SIZE] = {0}, largest = -INFINITY, total = 0;
        for (int key = 0; key < length; key++) {
            float score = 0;
#pragma omp simd reduction(+ : score)
            for (int d = 0; d < HEAD_SIZE; d++)
                score += queries[row * HEAD_SIZE + d] * 0.125f * keys[key * HEAD_SIZE + d];
            float raised = score > largest ? score : largest;
            float decay = expf(largest - raised), weight = expf(score - raised);
            for (int d = 0; d < HEAD_SIZE; d++)
                mixed[d] = mixed[d] * decay + weight * values[key * HEAD_SIZE + d];
            total = total * decay + weight;
            largest = raised;
        }
        for (int d = 0; d < HEAD_SIZE; d++)
            output[row * HEAD_SIZE + d] = mixed[d] / total;
    }
}

void host_n_body(const float *bodies, float *accelerations, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
        const float *own = &bodies[4 * i];
        float ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
        for (long j = 0; j < count; j++) {
            const float *other = &bodies[4 * j];
            float dx = other[0] - own[0], dy = other[1] - own[1], dz = other[2] - own[2];
            float nearness = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
            float pull = other[3] * nearness * nearness * nearness;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        accelerations[3 * i] = ax;
        accelerations[3 * i + 1] = ay;
        accelerations[3 * i + 2] = az;
    }
}

void host_saxpy(float a, const float *x, float *y, int count)
{
#pragma omp parallel for simd
    for (int i = 0; i < count; i++)
        y[i] = fmaf(a, x[i], y[i]);
}

void host_bias_relu(const float *input, const float *bias, float *output, int width, int height)
{
#pragma omp parallel for
    for (int y = 0; y < height; y++) {
#pragma omp simd
        for (int x = 0; x < width; x++) {
            float sum = input[y * width + x] + bias[x];
            output[y * width + x] = sum > 0 ? sum : 0;
        }
    }
}

void host_greyscale(const unsigned char *colours, unsigned char *greys, int count)
{
#pragma omp parallel for simd
    for (long i = 0; i < count; i++)
        greys[i] = grey_of(colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]);
}

void host_stencil_3d(const float *input, float *output, int n)
{
#pragma omp parallel for
    for (int z = 1; z < n - 1; z++)
        for (int y = 1; y < n - 1; y++)
#pragma omp simd
            for (int i = (z * n + y) * n + 1; i < (z * n + y) * n + n - 1; i++)
                output[i] = diffused_at(input, i, n);
}

static inline float convolved_at(const float *rows[TAPS], const float *weights, int x, int width,
                                 bool is_near_edge)
{
    float sum = 0;
#pragma GCC unroll 5
    for (int j = 0; j < TAPS; j++)
#pragma GCC unroll 5
        for (int i = -TAPS / 2; i <= TAPS / 2; i++)
            sum += weights[j * TAPS + i + TAPS / 2] * rows[j][is_near_edge ? clamped(x + i, width) : x + i];
    return sum;
}

void host_convolution(const float *input, const float *weights, float *output, int width, int height)
{
#pragma omp parallel for
    for (int y = 0; y < height; y++) {
        const float *rows[TAPS];
        for (int j = 0; j < TAPS; j++)
            rows[j] = &input[clamped(y + j - TAPS / 2, height) * width];
#pragma omp simd
        for (int x = TAPS / 2; x < width - TAPS / 2; x++)
            output[y * width + x] = convolved_at(rows, weights, x, width, false);
        for (int x = 0; x < TAPS / 2; x++) {
            output[y * width + x] = convolved_at(rows, weights, x, width, true);
            output[y * width + width - 1 - x] = convolved_at(rows, weights, width - 1 - x, width, true);
        }
    }
}

void host_sobel(const unsigned char *image, unsigned char *edges, int width, int height)
{
#pragma omp parallel for
    for (int y = 1; y < height - 1; y++)
#pragma omp simd
        for (int i = y * width + 1; i < y * width + width - 1; i++)
            edges[i] = edge_at(image, i, width);
}

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float widest_vector __attribute__((vector_size(LANES * sizeof(float))));

/* Two FMA units with a latency of up to five cycles need ten independent chains. */
#define PEAK_CHAINS 12

float host_fma_peak(int64_t count)
{
    float total = 0;
#pragma omp parallel reduction(+ : total)
    {
        int64_t rounds = count / (omp_get_num_threads() * PEAK_CHAINS * LANES);
        widest_vector chains[PEAK_CHAINS];
        for (int c = 0; c < PEAK_CHAINS; c++)
            chains[c] = (widest_vector){0} + (float)c;
        for (int64_t round = 0; round < rounds; round++)
            for (int c = 0; c < PEAK_CHAINS; c++)
                chains[c] = chains[c] * 0.999f + 0.5f;
        for (int c = 0; c < PEAK_CHAINS; c++)
            for (int lane = 0; lane < LANES; lane++)
                total += chains[c][lane];
    }
    return total;
}
