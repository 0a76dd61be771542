// Buffers, streams and small kernels that the runtime's cases share.
#pragma once

#include <unistd.h>

#include "../cases.h"

constexpr size_t MiB = 1 << 20;

// Owns a HIP handle or pointer, and stands in for it in calls.
template <typename Handle, auto destroy> struct Owned {
    Handle handle = {};

    Owned() = default;
    Owned(const Owned &) = delete;

    ~Owned()
    {
        HIP_CHECK(destroy(handle));
    }

    operator Handle() const
    {
        return handle;
    }
};

struct Stream : Owned<hipStream_t, hipStreamDestroy> {
    explicit Stream(unsigned flags = hipStreamDefault, int priority = 0)
    {
        HIP_CHECK(hipStreamCreateWithPriority(&handle, flags, priority));
    }
};

struct Event : Owned<hipEvent_t, hipEventDestroy> {
    explicit Event(unsigned flags = hipEventDefault)
    {
        HIP_CHECK(hipEventCreateWithFlags(&handle, flags));
    }
};

// Zeroed words of GPU memory.
struct DeviceWords : Owned<unsigned *, hipFree> {
    explicit DeviceWords(size_t count = 1)
    {
        HIP_CHECK(hipMalloc(&handle, count * sizeof(unsigned)));
        HIP_CHECK(hipMemset(handle, 0, count * sizeof(unsigned)));
        HIP_CHECK(hipStreamSynchronize(nullptr));
    }
};

// Zeroed words of pinned host memory.
struct PinnedWords : Owned<unsigned *, hipHostFree> {
    explicit PinnedWords(size_t count = 1, unsigned flags = hipHostMallocCoherent)
    {
        HIP_CHECK(hipHostMalloc(&handle, count * sizeof(unsigned), flags));
        std::memset(handle, 0, count * sizeof(unsigned));
    }
};

// Makes a GPU current until the end of the scope.
struct OnGpu {
    explicit OnGpu(int gpu)
    {
        HIP_CHECK(hipSetDevice(gpu));
    }

    ~OnGpu()
    {
        HIP_CHECK(hipSetDevice(0));
    }
};

inline int attribute(hipDeviceAttribute_t name)
{
    int value;
    HIP_CHECK(hipDeviceGetAttribute(&value, name, 0));
    return value;
}

inline size_t free_memory()
{
    size_t free, total;
    HIP_CHECK(hipMemGetInfo(&free, &total));
    return free;
}

template <typename T> std::vector<T> download(const T *source, size_t count)
{
    std::vector<T> values(count);
    HIP_CHECK(hipMemcpy(values.data(), source, count * sizeof(T), hipMemcpyDefault));
    return values;
}

inline unsigned word_at(const unsigned *source)
{
    return download(source, 1)[0];
}

__device__ inline unsigned global_thread()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Appends a decimal digit, so that the final number spells the order in which the launches ran.
__global__ void append_digit(unsigned *number, unsigned digit)
{
    *number = *number * 10 + digit;
}

__global__ void set_flag(unsigned *flag)
{
    __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__global__ void wait_for_flag(unsigned *flag)
{
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM))
        __builtin_amdgcn_s_sleep(1);
}

// Holds a stream back, with a running kernel, until the host opens it.
class Gate
{
  public:
    void block(hipStream_t stream)
    {
        wait_for_flag<<<1, 1, 0, stream>>>(flag);
    }

    void open()
    {
        __atomic_store_n(flag.handle, 1, __ATOMIC_RELEASE);
    }

    // Gives work that wrongly ignores its dependency the time to run ahead first.
    void open_after_a_pause()
    {
        usleep(PAUSE_MS * 1000);
        open();
    }

    static constexpr int PAUSE_MS = 20;

  private:
    PinnedWords flag;
};

__host__ __device__ inline unsigned pattern(size_t index, unsigned seed)
{
    return index * 2654435761u + seed;
}

__global__ void fill_kernel(unsigned *words, size_t count, unsigned seed)
{
    if (global_thread() < count)
        words[global_thread()] = pattern(global_thread(), seed);
}

__global__ void add_kernel(unsigned *words, size_t count, unsigned amount)
{
    if (global_thread() < count)
        words[global_thread()] += amount;
}

inline void fill_on_gpu(unsigned *words, size_t count, unsigned seed, hipStream_t stream = nullptr)
{
    fill_kernel<<<(count + 255) / 256, 256, 0, stream>>>(words, count, seed);
    HIP_CHECK(hipGetLastError());
}

// Turns the pattern of one seed into that of seed + amount.
inline void add_on_gpu(unsigned *words, size_t count, unsigned amount, hipStream_t stream = nullptr)
{
    add_kernel<<<(count + 255) / 256, 256, 0, stream>>>(words, count, amount);
    HIP_CHECK(hipGetLastError());
}

inline void fill_on_host(unsigned *words, size_t count, unsigned seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = pattern(i, seed);
}

inline bool has_pattern(const unsigned *host_words, size_t count, unsigned seed)
{
    for (size_t i = 0; i < count; i++) {
        if (host_words[i] != pattern(i, seed)) {
            std::fprintf(stderr, "word %zu is %#x, not %#x\n", i, host_words[i], pattern(i, seed));
            return false;
        }
    }
    return true;
}

inline bool downloads_as_pattern(const unsigned *words, size_t count, unsigned seed)
{
    return has_pattern(download(words, count).data(), count, seed);
}
