// A queue in host memory that a running kernel fills and a host thread serves. This is how a kernel reaches
// a network that only the host can drive.
#pragma once

#include <thread>

#include "one_sided.h"

struct ProxyQueue {
    static constexpr uint64_t SLOTS = 8;

    struct Request {
        void *to;
        const void *from;
        uint32_t bytes;
        uint64_t *counter;
    } requests[SLOTS];
    uint64_t posted, served;

    // For one thread at a time. `counter` gets the number of requests served, once the bytes have arrived.
    __device__ void copy_and_notify(void *to, const void *from, uint32_t bytes, uint64_t *counter)
    {
        while (posted - load_acquire(&served) == SLOTS)
            continue;
        requests[posted % SLOTS] = {to, from, bytes, counter};
        store_release(&posted, posted + 1);
    }

    void serve(int gpu, uint64_t count)
    {
        HIP_CHECK(hipSetDevice(gpu));

        // Streams of one priority may share a hardware queue, and this one must not wait behind the kernel.
        int lowest, highest;
        hipStream_t stream;
        HIP_CHECK(hipDeviceGetStreamPriorityRange(&lowest, &highest));
        HIP_CHECK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, highest));

        for (uint64_t index = 0; index < count; index++) {
            while (__atomic_load_n(&posted, __ATOMIC_ACQUIRE) == index)
                std::this_thread::yield();
            const Request &request = requests[index % SLOTS];
            HIP_CHECK(
                hipMemcpyAsync(request.to, request.from, request.bytes, hipMemcpyDeviceToDevice, stream));
            HIP_CHECK(hipStreamWriteValue64(stream, request.counter, index + 1, 0));
            __atomic_store_n(&served, index + 1, __ATOMIC_RELEASE);
        }
        HIP_CHECK(hipStreamSynchronize(stream));
        HIP_CHECK(hipStreamDestroy(stream));
    }
};
