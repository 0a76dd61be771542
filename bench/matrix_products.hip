// Times 1024³ products on the matrix instructions, beside OpenBLAS's SGEMM of the same size.
//
//   matrix_products [WORKLOAD...]     all workloads that the GPU can run, if none is named
//
// hipcc: --offload-arch=gfx950,gfx942,gfx1151 -lrocblas -lopenblas

#include <cblas.h>
#include <rocblas/rocblas.h>

#include "hip_device.h"
#include "measurement.h"

constexpr int N = 1024;

template <typename T, int COUNT> using Vector = T __attribute__((ext_vector_type(COUNT)));

// An instruction multiplies EDGE rows of A by EDGE rows of B. Each lane gives it RUN of their DEPTH elements.
struct MfmaF32 {
    using Element = float;
    using Sums = Vector<float, 16>;
    static constexpr int LANES = 64, EDGE = 32, DEPTH = 2, RUN = 1;

    static Element encode(float value)
    {
        return value;
    }

    __device__ static Sums multiply([[maybe_unused]] const Element *a, [[maybe_unused]] const Element *b,
                                    Sums sums)
    {
#ifdef __GFX9__
        sums = __builtin_amdgcn_mfma_f32_32x32x2f32(*a, *b, sums, 0, 0, 0);
#endif
        return sums;
    }

    __device__ static int row_of(int sum, int lane)
    {
        return sum / 4 * 8 + lane / 32 * 4 + sum % 4;
    }
};

struct MfmaBf16 : MfmaF32 {
    using Element = uint16_t;
    static constexpr int DEPTH = 16, RUN = 8;

    static Element encode(float value)
    {
        return __builtin_bit_cast(uint32_t, value) >> 16;
    }

    __device__ static Sums multiply([[maybe_unused]] const Element *a, [[maybe_unused]] const Element *b,
                                    Sums sums)
    {
#ifdef __gfx950__
        using Operand = Vector<__bf16, RUN>;
        sums = __builtin_amdgcn_mfma_f32_32x32x16_bf16(*(Operand *)a, *(Operand *)b, sums, 0, 0, 0);
#endif
        return sums;
    }
};

struct MfmaFp8 : MfmaF32 {
    using Element = uint8_t;
    static constexpr int DEPTH = 16, RUN = 8;

    // E4M3, of values that it holds exactly and as normal numbers.
    static Element encode(float value)
    {
        uint32_t bits = __builtin_bit_cast(uint32_t, value);
        return value == 0 ? 0 : (bits >> 24 & 0x80) | ((bits >> 20 & 0x7ff) - ((127 - 7) << 3));
    }

    __device__ static Sums multiply([[maybe_unused]] const Element *a, [[maybe_unused]] const Element *b,
                                    Sums sums)
    {
#ifdef __gfx950__
        sums = __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(*(long *)a, *(long *)b, sums, 0, 0, 0);
#endif
        return sums;
    }
};

struct WmmaBf16 : MfmaBf16 {
    using Sums = Vector<float, 8>;
    static constexpr int LANES = 32, EDGE = 16, DEPTH = 16, RUN = 16;

    __device__ static Sums multiply([[maybe_unused]] const Element *a, [[maybe_unused]] const Element *b,
                                    Sums sums)
    {
#ifdef __GFX11__
        using Operand = Vector<short, RUN>;
        sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(*(Operand *)a, *(Operand *)b, sums);
#endif
        return sums;
    }

    __device__ static int row_of(int sum, int lane)
    {
        return sum * 2 + lane / 16;
    }
};

// product = A * Bᵀ. Four waves share tiles of the operands in LDS, and each owns 2 by 2 instructions' sums.
template <typename I>
__global__ void __launch_bounds__(4 * I::LANES)
    matrix_gemm(const typename I::Element *a, const typename I::Element *b, float *product, int n)
{
    using Element = typename I::Element;
    constexpr int ROWS = 4 * I::EDGE, PIECE = sizeof(uint4) / sizeof(Element), DEPTH = 4 * PIECE;
    __shared__ __align__(32) Element a_tile[ROWS][DEPTH], b_tile[ROWS][DEPTH];
    int wave = threadIdx.x / I::LANES, lane = threadIdx.x % I::LANES;
    int first_row = blockIdx.y * ROWS, first_column = blockIdx.x * ROWS;
    int wave_row = wave / 2 * 2 * I::EDGE, wave_column = wave % 2 * 2 * I::EDGE;
    int own_row = lane % I::EDGE, own_k = lane / I::EDGE * I::RUN % I::DEPTH;

    typename I::Sums sums[2][2] = {};
    for (int start = 0; start < n; start += DEPTH) {
        for (int i = threadIdx.x; i < ROWS * 4; i += 4 * I::LANES) {
            int row = i / 4, k = i % 4 * PIECE;
            *(uint4 *)&a_tile[row][k] = *(const uint4 *)&a[(first_row + row) * n + start + k];
            *(uint4 *)&b_tile[row][k] = *(const uint4 *)&b[(first_column + row) * n + start + k];
        }
        __syncthreads();
        for (int k = 0; k < DEPTH; k += I::DEPTH)
            for (int y = 0; y < 2; y++)
                for (int x = 0; x < 2; x++)
                    sums[y][x] =
                        I::multiply(&a_tile[wave_row + y * I::EDGE + own_row][k + own_k],
                                    &b_tile[wave_column + x * I::EDGE + own_row][k + own_k], sums[y][x]);
        __syncthreads();
    }
    for (int y = 0; y < 2; y++)
        for (int x = 0; x < 2; x++)
            for (int i = 0; i < I::EDGE * I::EDGE / I::LANES; i++)
                product[(first_row + wave_row + y * I::EDGE + I::row_of(i, lane)) * n + first_column +
                        wave_column + x * I::EDGE + own_row] = sums[y][x][i];
}

template <typename Format, typename Multiply> void measure(const char *name, Multiply multiply)
{
    std::vector<float> a = filled<float>(N * N, eighths(1)), b = filled<float>(N * N, eighths(1 << 20));
    Buffer encoded_a(filled<typename Format::Element>(N * N, [&](size_t i) { return Format::encode(a[i]); }));
    Buffer encoded_b(filled<typename Format::Element>(N * N, [&](size_t i) { return Format::encode(b[i]); }));
    Buffer product(a);
    Measurement measurement(std::string(name) + " 1024³", 2.0 * N * N * N, "FLOP");
    measurement.time(DEVICE, [&] {
        multiply(encoded_a.device, encoded_b.device, product.device);
        finish();
    });
    measurement.time("OpenBLAS", [&] {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, N, N, N, 1, a.data(), N, b.data(), N, 0,
                    product.host.data(), N);
    });
    measurement.check(product.download(), product.host);
    measurement.report();
}

template <typename I> void measure_instruction(const char *name)
{
    measure<I>(name, [](auto *a, auto *b, float *product) {
        launch(matrix_gemm<I>, {N / (4 * I::EDGE), N / (4 * I::EDGE)}, 4 * I::LANES, a, b, product, N);
    });
}

// rocBLAS is column-major, so it computes the transpose, B * Aᵀ.
template <typename Format> void measure_rocblas(const char *name, rocblas_datatype type)
{
    rocblas_handle handle;
    if (rocblas_create_handle(&handle) != rocblas_status_success)
        std::abort();
    measure<Format>(name, [&](auto *a, auto *b, float *product) {
        const float one = 1, zero = 0;
        if (rocblas_gemm_ex(handle, rocblas_operation_transpose, rocblas_operation_none, N, N, N, &one, b,
                            type, N, a, type, N, &zero, product, rocblas_datatype_f32_r, N, product,
                            rocblas_datatype_f32_r, N, rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0,
                            0) != rocblas_status_success)
            std::abort();
    });
    rocblas_destroy_handle(handle);
}

static std::vector<Workload> workloads_for(const hipDeviceProp_t &gpu)
{
    if (gpu.major == 11)
        return {{"wmma-bf16", [] { measure_instruction<WmmaBf16>("WMMA GEMM, BF16"); }}};
    if (gpu.minor == 5)
        return {{"mfma-fp32", [] { measure_instruction<MfmaF32>("MFMA GEMM, FP32"); }},
                {"mfma-bf16", [] { measure_instruction<MfmaBf16>("MFMA GEMM, BF16"); }},
                {"mfma-fp8", [] { measure_instruction<MfmaFp8>("MFMA GEMM, FP8"); }}};
    // Debian's rocBLAS has no code for gfx950.
    return {{"rocblas-fp32", [] { measure_rocblas<MfmaF32>("rocBLAS, FP32", rocblas_datatype_f32_r); }},
            {"rocblas-bf16", [] { measure_rocblas<MfmaBf16>("rocBLAS, BF16", rocblas_datatype_bf16_r); }}};
}

int main(int argc, char **argv)
{
    hipDeviceProp_t gpu;
    HIP_CHECK(hipGetDeviceProperties(&gpu, 0));
    return measure_chosen(workloads_for(gpu), argc, argv);
}
