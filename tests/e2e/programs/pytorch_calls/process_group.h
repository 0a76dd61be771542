// What ProcessGroupNCCL puts around a communicator: a store, a stream of its own, and a watchdog.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "allocators.h"

inline const std::vector<int> &store()
{
    static const std::vector<int> connections = connect_ranks(rank);
    return connections;
}

// Every rank gets the value of rank 0.
template <typename T> T from_first_rank(T value)
{
    for (int connection : store())
        EXPECT_EQUAL(rank.index == 0 ? send(connection, &value, sizeof value, MSG_NOSIGNAL)
                                     : recv(connection, &value, sizeof value, MSG_WAITALL),
                     sizeof value);
    return value;
}

inline ncclUniqueId shared_id()
{
    ncclUniqueId id = {};
    if (rank.index == 0)
        RCCL_CHECK(ncclGetUniqueId(&id));
    return from_first_rank(id);
}

// A communicator that does not block answers ncclInProgress, and has its result later.
inline ncclResult_t settled(ncclResult_t result, ncclComm_t communicator)
{
    while (result == ncclInProgress) {
        usleep(1000);
        RCCL_CHECK(ncclCommGetAsyncError(communicator, &result));
    }
    return result;
}

class ProcessGroup
{
  public:
    explicit ProcessGroup(ncclComm_t communicator) : communicator(communicator)
    {
        watchdog = std::thread([this] { watch(); });
    }

    ~ProcessGroup()
    {
        if (communicator)
            RCCL_CHECK(settled(ncclCommFinalize(communicator), communicator));
        ending = true;
        watchdog.join();
        if (communicator)
            RCCL_CHECK(ncclCommDestroy(communicator));
    }

    // Runs `operation` on the group's stream, after what `current` holds and before what it gets next.
    template <typename Operation> void collective(Operation operation, hipStream_t current = nullptr)
    {
        HIP_CHECK(hipEventRecord(inputs_ready, current));
        HIP_CHECK(hipStreamWaitEvent(stream, inputs_ready));
        RCCL_CHECK(ncclGroupStart());
        RCCL_CHECK(operation(communicator, stream));
        {
            std::lock_guard lock(mutex);
            RCCL_CHECK(settled(ncclGroupEnd(), communicator));
        }
        auto end = std::make_unique<Event>(hipEventDisableTiming);
        HIP_CHECK(hipEventRecord(*end, stream));
        HIP_CHECK(hipStreamWaitEvent(current, *end));

        hipStreamCaptureStatus capture;
        HIP_CHECK(hipStreamIsCapturing(current, &capture));
        std::lock_guard lock(mutex);
        if (capture == hipStreamCaptureStatusNone)
            works.push_back(std::move(end));
    }

    void all_reduce(void *values, size_t count, ncclDataType_t type = ncclUint32, ncclRedOp_t op = ncclSum,
                    hipStream_t current = nullptr)
    {
        collective(
            [=](ncclComm_t comm, hipStream_t stream) {
                return ncclAllReduce(values, values, count, type, op, comm, stream);
            },
            current);
    }

    // Returns when the watchdog has seen the end of every collective.
    void drain()
    {
        while (unfinished())
            usleep(1000);
    }

    size_t unfinished()
    {
        std::lock_guard lock(mutex);
        return works.size();
    }

    bool is_aborted()
    {
        std::lock_guard lock(mutex);
        return !communicator;
    }

    ncclComm_t communicator;
    std::atomic<bool> timed_out = false; // makes the watchdog abort the communicator

  private:
    // PyTorch's looks every 100 ms. This one looks more often, to meet more of what the main thread does.
    void watch()
    {
        HIP_CHECK(hipSetDevice(rank.local_index));
        CaptureMode mode(hipStreamCaptureModeThreadLocal);
        for (; !ending; usleep(2000)) {
            std::lock_guard lock(mutex);
            if (communicator && !works.empty()) {
                ncclResult_t error;
                RCCL_CHECK(ncclCommGetAsyncError(communicator, &error));
                RCCL_CHECK(error == ncclInProgress ? ncclSuccess : error);
            }
            if (timed_out && communicator)
                RCCL_CHECK(ncclCommAbort(std::exchange(communicator, nullptr)));
            works.remove_if([](const auto &end) {
                hipError_t status = hipEventQuery(*end);
                EXPECT(status == hipSuccess || status == hipErrorNotReady);
                return status == hipSuccess;
            });
        }
    }

    Stream stream{hipStreamNonBlocking};
    Event inputs_ready{hipEventDisableTiming};
    std::mutex mutex;
    std::list<std::unique_ptr<Event>> works;
    std::atomic<bool> ending = false;
    std::thread watchdog;
};

inline ProcessGroup *world;

// A sum that shows who took part: each member adds the bit of its rank.
inline unsigned members_of(ProcessGroup &group)
{
    constexpr size_t count = 10'000;
    DeviceWords words(count);
    add_on_gpu(words, count, 1u << rank.index);
    group.all_reduce(words, count);
    std::vector<unsigned> sums = download(words.handle, count);
    EXPECT(sums == std::vector(count, sums[0]));
    return sums[0];
}

inline const unsigned ALL_RANKS = (1u << rank.world_size) - 1;
