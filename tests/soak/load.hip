// Uses one thing of the runtime very often, or very many at once.
#include <sys/resource.h>

#include <filesystem>
#include <fstream>

#include "../e2e/programs/cases.h"

__global__ void count(unsigned *counter)
{
    atomicAdd(counter, 1);
}

static unsigned *new_counter()
{
    unsigned *counter;
    HIP_CHECK(hipMalloc(&counter, sizeof *counter));
    HIP_CHECK(hipMemset(counter, 0, sizeof *counter));
    return counter;
}

static unsigned value_of(const unsigned *counter)
{
    unsigned value;
    HIP_CHECK(hipDeviceSynchronize());
    HIP_CHECK(hipMemcpy(&value, counter, sizeof value, hipMemcpyDeviceToHost));
    return value;
}

static void print_usage()
{
    long mapped, resident;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    std::filesystem::directory_iterator descriptors("/proc/self/fd");
    std::printf("usage %ld KiB, %ld descriptors\n", resident * 4, std::distance(descriptors, {}));
}

// ROCr packs smaller allocations into one buffer, which the driver would not see.
constexpr size_t own_buffer = 2 << 20;

SCENARIO(a_million_launches)
{
    unsigned *counter = new_counter();
    for (unsigned done = 1; done <= 1000000; done++) {
        count<<<1, 1>>>(counter);
        if (done % 100000 == 0) {
            EXPECT_EQUAL(value_of(counter), done);
            print_usage();
        }
    }
}

SCENARIO(allocations_one_after_another)
{
    unsigned *counter = new_counter();
    for (unsigned done = 1; done <= 100000; done++) {
        unsigned *buffer;
        HIP_CHECK(hipMalloc(&buffer, own_buffer + (done % 7 + 1) * 4096));
        count<<<1, 1>>>(buffer);
        count<<<1, 1>>>(counter);
        HIP_CHECK(hipFree(buffer));
        if (done % 10000 == 0) {
            EXPECT_EQUAL(value_of(counter), done);
            print_usage();
        }
    }
}

SCENARIO(allocations_all_at_once)
{
    rlimit descriptors = {1024, 1024};
    EXPECT(setrlimit(RLIMIT_NOFILE, &descriptors) == 0);
    std::vector<unsigned *> buffers(50000);
    for (unsigned *&buffer : buffers) {
        HIP_CHECK(hipMalloc(&buffer, own_buffer));
        count<<<1, 1>>>(buffer);
    }
    for (unsigned *buffer : buffers) {
        EXPECT_EQUAL(value_of(buffer), 1);
        HIP_CHECK(hipFree(buffer));
    }
}

SCENARIO(each_of_64_gpus_counts_on_the_next)
{
    int gpus;
    HIP_CHECK(hipGetDeviceCount(&gpus));
    EXPECT_EQUAL(gpus, 64);
    for (int gpu = 0; gpu < gpus; gpu++) {
        int next = (gpu + 1) % gpus;
        HIP_CHECK(hipSetDevice(next));
        unsigned *counter = new_counter();
        EXPECT_EQUAL(value_of(counter), 0);
        HIP_CHECK(hipSetDevice(gpu));
        HIP_CHECK(hipDeviceEnablePeerAccess(next, 0));
        count<<<gpu + 1, 64>>>(counter);
        EXPECT_EQUAL(value_of(counter), (gpu + 1) * 64);
    }
}

SCENARIO(many_streams)
{
    unsigned *counter = new_counter();
    std::vector<hipStream_t> streams(256);
    for (hipStream_t &stream : streams)
        HIP_CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    EXPECT_EQUAL(value_of(counter), 0);
    for (int round = 0; round < 20; round++)
        for (hipStream_t stream : streams)
            count<<<2, 64, 0, stream>>>(counter);
    EXPECT_EQUAL(value_of(counter), 20 * 256 * 128);
    for (hipStream_t stream : streams)
        HIP_CHECK(hipStreamDestroy(stream));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
