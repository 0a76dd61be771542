// The caching allocators of GPU memory and of pinned memory.
#pragma once

#include "start_up.h"

// Sets the thread's capture mode until the end of the scope.
struct CaptureMode {
    hipStreamCaptureMode other;

    explicit CaptureMode(hipStreamCaptureMode mode) : other(mode)
    {
        HIP_CHECK(hipThreadExchangeStreamCaptureMode(&other));
    }

    ~CaptureMode()
    {
        HIP_CHECK(hipThreadExchangeStreamCaptureMode(&other));
    }
};

// Captures what `work` queues on the stream, and replays it.
template <typename Work> void capture_and_replay(hipStream_t stream, int replays, Work work)
{
    Owned<hipGraph_t, hipGraphDestroy> graph;
    Owned<hipGraphExec_t, hipGraphExecDestroy> executable;
    HIP_CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    work();
    HIP_CHECK(hipStreamEndCapture(stream, &graph.handle));
    HIP_CHECK(
        hipGraphInstantiateWithFlags(&executable.handle, graph, hipGraphInstantiateFlagAutoFreeOnLaunch));
    for (int i = 0; i < replays; i++)
        HIP_CHECK(hipGraphLaunch(executable, stream));
    HIP_CHECK(hipStreamSynchronize(stream));
}

CASE(tensors_are_cut_from_segments_and_copied)
{
    for (size_t segment_bytes : {2 * MiB, 20 * MiB}) {
        constexpr size_t count = 1000;
        DeviceWords segment(segment_bytes / 4);
        unsigned *tensor = segment + segment_bytes / 4 - 1024;
        std::vector<unsigned> pageable(count);
        fill_on_host(pageable.data(), count, 1);
        HIP_CHECK(hipMemcpyWithStream(tensor, pageable.data(), 4 * count, hipMemcpyHostToDevice, nullptr));
        add_on_gpu(tensor, count, 1);
        HIP_CHECK(hipMemcpyAsync(segment, tensor, 4 * count, hipMemcpyDeviceToDevice, nullptr));
        HIP_CHECK(hipMemcpyWithStream(pageable.data(), segment, 4 * count, hipMemcpyDeviceToHost, nullptr));
        EXPECT(has_pattern(pageable.data(), count, 2));
    }
}

CASE(failed_allocation_succeeds_once_the_cache_is_emptied)
{
    size_t most = free_memory() / 4 * 3;
    void *cached, *wanted;
    HIP_CHECK(hipMalloc(&cached, most));
    EXPECT_ERROR(hipMalloc(&wanted, most), hipErrorOutOfMemory);
    EXPECT(free_memory() < most);
    HIP_CHECK(hipFree(cached));
    HIP_CHECK(hipMalloc(&wanted, most));
    HIP_CHECK(hipFree(wanted));
}

CASE(block_of_another_stream_is_reused_only_after_its_event)
{
    Stream other(hipStreamNonBlocking);
    Event last_use(hipEventDisableTiming);
    Gate gate;
    DeviceWords block(1000);
    gate.block(other);
    fill_on_gpu(block, 1000, 1, other);
    HIP_CHECK(hipEventRecord(last_use, other));
    EXPECT_ERROR(hipEventQuery(last_use), hipErrorNotReady);
    gate.open();
    while (hipEventQuery(last_use) == hipErrorNotReady)
        sched_yield();
    EXPECT(downloads_as_pattern(block, 1000, 1));
}

// Unlike the runtime's cases, this grants access to several pieces in one call.
CASE(expandable_segment_grows_by_several_pieces)
{
    constexpr size_t piece = 20 * MiB, pieces = 3;
    size_t free, total;
    HIP_CHECK(hipMemGetInfo(&free, &total));
    size_t reserved = (total + total / 8) / piece * piece;
    char *base;
    HIP_CHECK(hipMemAddressReserve((void **)&base, reserved, 0, nullptr, 0));

    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
    properties.location = {hipMemLocationTypeDevice, rank.local_index};
    hipMemGenericAllocationHandle_t handles[pieces];
    for (size_t i = 0; i < pieces; i++) {
        HIP_CHECK(hipMemCreate(&handles[i], piece, &properties, 0));
        HIP_CHECK(hipMemMap(base + i * piece, piece, 0, handles[i], 0));
    }
    hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
    HIP_CHECK(hipMemSetAccess(base, pieces * piece, &access, 1));
    EXPECT(free_memory() <= free - pieces * piece);

    for (size_t i = 1; i < pieces; i++) {
        unsigned *across_a_seam = (unsigned *)(base + i * piece) - 500;
        fill_on_gpu(across_a_seam, 1000, i);
        EXPECT(downloads_as_pattern(across_a_seam, 1000, i));
    }
    for (size_t i = 0; i < pieces; i++) {
        HIP_CHECK(hipMemUnmap(base + i * piece, piece));
        HIP_CHECK(hipMemRelease(handles[i]));
    }
    HIP_CHECK(hipMemAddressFree(base, reserved));
    EXPECT(free_memory() > free - piece);
}

CASE(segment_is_allocated_while_a_graph_is_captured)
{
    Stream stream(hipStreamNonBlocking);
    Owned<unsigned *, hipFree> segment;
    capture_and_replay(stream, 2, [&] {
        hipStreamCaptureStatus status;
        HIP_CHECK(hipStreamGetCaptureInfo(stream, &status, nullptr));
        EXPECT_EQUAL(status, hipStreamCaptureStatusActive);
        CaptureMode relaxed(hipStreamCaptureModeRelaxed);
        HIP_CHECK(hipMalloc(&segment.handle, 2 * MiB));
        fill_on_gpu(segment, 1000, 1, stream);
    });
    EXPECT(downloads_as_pattern(segment, 1000, 1));
}

inline bool is_pinned(const void *pointer)
{
    hipPointerAttribute_t attributes;
    HIP_CHECK(hipPointerGetAttributes(&attributes, pointer));
    return attributes.type == hipMemoryTypeHost;
}

CASE(pinned_memory_is_told_from_pageable)
{
    EXPECT(is_pinned(PinnedWords(1000, hipHostMallocDefault) + 999));
    std::vector<unsigned> heap(MiB);
    EXPECT(!is_pinned(heap.data()));
    HIP_CHECK(hipHostRegister(heap.data(), 4 * MiB, hipHostRegisterDefault));
    EXPECT(is_pinned(heap.data()));
    HIP_CHECK(hipHostUnregister(heap.data()));
    EXPECT(!is_pinned(heap.data()));
}
