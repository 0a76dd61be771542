// Streams: order, independence, priorities, host callbacks, memory operations and CU masks.
#pragma once

#include <pthread.h>

#include <algorithm>

#include "fixtures.h"

CASE(stream_keeps_kernels_and_copies_in_order)
{
    Stream stream;
    DeviceWords number;
    PinnedWords host(2);
    host[0] = 1;
    HIP_CHECK(hipMemcpyAsync(number, &host[0], 4, hipMemcpyHostToDevice, stream));
    append_digit<<<1, 1, 0, stream>>>(number, 2);
    HIP_CHECK(hipMemcpyAsync(&host[1], number, 4, hipMemcpyDeviceToHost, stream));
    append_digit<<<1, 1, 0, stream>>>(&host[1], 3);
    HIP_CHECK(hipStreamSynchronize(stream));
    EXPECT_EQUAL(host[1], 123);
}

// More launches than a queue has slots, so that its ring and the kernel argument pool wrap.
CASE(stream_takes_more_launches_than_its_queue_holds)
{
    constexpr int launches = 20'000;
    DeviceWords counter;
    for (int i = 0; i < launches; i++)
        add_kernel<<<1, 1>>>(counter, 1, i);
    EXPECT_EQUAL(word_at(counter), launches * (launches - 1) / 2);
}

CASE(stream_is_not_ready_while_its_kernel_runs)
{
    Stream stream;
    Gate gate;
    gate.block(stream);
    EXPECT_ERROR(hipStreamQuery(stream), hipErrorNotReady);
    gate.open();
    HIP_CHECK(hipStreamSynchronize(stream));
    HIP_CHECK(hipStreamQuery(stream));
}

// The first kernel ends only when the second has run.
inline void expect_concurrency(hipStream_t first, hipStream_t second)
{
    DeviceWords flag;
    wait_for_flag<<<1, 1, 0, first>>>(flag);
    set_flag<<<1, 1, 0, second>>>(flag);
    HIP_CHECK(hipStreamSynchronize(first));
    EXPECT_EQUAL(word_at(flag), 1);
}

CASE(streams_run_side_by_side)
{
    expect_concurrency(Stream(), Stream());
}

CASE(streams_of_every_priority_make_progress)
{
    int least, greatest, reported;
    HIP_CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    EXPECT(greatest < least);
    Stream low(hipStreamDefault, least), high(hipStreamDefault, greatest);
    HIP_CHECK(hipStreamGetPriority(high, &reported));
    EXPECT_EQUAL(reported, greatest);
    expect_concurrency(low, high);
    expect_concurrency(high, low);
}

CASE(null_stream_waits_only_for_blocking_streams)
{
    Stream blocking, non_blocking(hipStreamNonBlocking);
    DeviceWords number;
    Gate first, never_waited_for;
    never_waited_for.block(non_blocking);
    first.block(blocking);
    append_digit<<<1, 1, 0, blocking>>>(number, 1);
    append_digit<<<1, 1>>>(number, 2);
    first.open_after_a_pause();
    EXPECT_EQUAL(word_at(number), 12);
    never_waited_for.open();
    HIP_CHECK(hipDeviceSynchronize());
}

// The buffer is freed after the threads have ended: hipFree visits every stream, and HIP can crash if a
// thread's stream is being destroyed at that moment.
CASE(host_threads_launch_on_their_own_streams)
{
    constexpr int count = 1000, rounds = 50, thread_count = 6;
    auto work = [](void *words) -> void * {
        fill_on_gpu((unsigned *)words, count, 0, hipStreamPerThread);
        for (int round = 0; round < rounds; round++)
            add_on_gpu((unsigned *)words, count, 1, hipStreamPerThread);
        HIP_CHECK(hipStreamSynchronize(hipStreamPerThread));
        return nullptr;
    };
    DeviceWords words(thread_count * count);
    pthread_t threads[thread_count];
    for (int i = 0; i < thread_count; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], nullptr, work, words + i * count), 0);
    for (pthread_t thread : threads)
        EXPECT_EQUAL(pthread_join(thread, nullptr), 0);
    for (int i = 0; i < thread_count; i++)
        EXPECT(downloads_as_pattern(words + i * count, count, rounds));
}

// A slow host function, which a stream that did not wait for it would overtake.
inline void append_two_on_host(void *number)
{
    usleep(Gate::PAUSE_MS * 1000);
    *(unsigned *)number = *(unsigned *)number * 10 + 2;
}

CASE(host_callbacks_run_in_stream_order)
{
    Stream stream;
    PinnedWords number;
    auto callback = [](hipStream_t, hipError_t status, void *data) {
        HIP_CHECK(status);
        append_two_on_host(data);
    };
    append_digit<<<1, 1, 0, stream>>>(number, 1);
    HIP_CHECK(hipLaunchHostFunc(stream, append_two_on_host, number));
    append_digit<<<1, 1, 0, stream>>>(number, 3);
    HIP_CHECK(hipStreamAddCallback(stream, callback, number, 0));
    append_digit<<<1, 1, 0, stream>>>(number, 4);
    HIP_CHECK(hipStreamSynchronize(stream));
    EXPECT_EQUAL(number[0], 12324);
}

CASE(stream_writes_values)
{
    Stream stream;
    DeviceWords words(4);
    HIP_CHECK(hipStreamWriteValue32(stream, &words[0], 7, 0));
    HIP_CHECK(hipStreamWriteValue64(stream, &words[2], 0x900000008, 0));
    HIP_CHECK(hipStreamSynchronize(stream));
    EXPECT((download(words.handle, 4) == std::vector<unsigned>{7, 0, 8, 9}));
}

// `word` lets the waiting stream go only when a second stream writes a value that meets the condition.
inline void expect_stream_waits_for_value(uint64_t *word)
{
    const struct {
        unsigned condition;
        uint64_t operand, blocks, releases;
    } waits[] = {
        {hipStreamWaitValueEq, 5, 6, 5},
        {hipStreamWaitValueGte, 5, 4, 9},
        {hipStreamWaitValueAnd, 4, 3, 6},
    };
    Stream waiter(hipStreamNonBlocking), writer(hipStreamNonBlocking);
    for (const auto &wait : waits) {
        for (int bits : {32, 64}) {
            PinnedWords number;
            HIP_CHECK(hipStreamWriteValue64(writer, word, wait.blocks, 0));
            HIP_CHECK(hipStreamSynchronize(writer));
            HIP_CHECK(bits == 32 ? hipStreamWaitValue32(waiter, word, wait.operand, wait.condition)
                                 : hipStreamWaitValue64(waiter, word, wait.operand, wait.condition));
            append_digit<<<1, 1, 0, waiter>>>(number, 2);
            usleep(Gate::PAUSE_MS * 1000);
            append_digit<<<1, 1, 0, writer>>>(number, 1);
            HIP_CHECK(hipStreamWriteValue64(writer, word, wait.releases, 0));
            HIP_CHECK(hipStreamSynchronize(waiter));
            EXPECT_EQUAL(number[0], 12);
        }
    }
}

CASE(stream_waits_for_a_value_in_pinned_memory)
{
    expect_stream_waits_for_value((uint64_t *)PinnedWords(2).handle);
}

CASE(stream_waits_for_a_value_in_signal_memory)
{
    EXPECT(attribute(hipDeviceAttributeCanUseStreamWaitValue));
    Owned<void *, hipFree> signal;
    HIP_CHECK(hipExtMallocWithFlags(&signal.handle, sizeof(uint64_t), hipMallocSignalMemory));
    expect_stream_waits_for_value((uint64_t *)signal.handle);
}

__global__ void record_compute_unit(unsigned *units)
{
    units[blockIdx.x] = __smid();
}

inline size_t compute_units_used(hipStream_t stream)
{
    constexpr int workgroups = 2048;
    DeviceWords units(workgroups);
    record_compute_unit<<<workgroups, 1, 0, stream>>>(units);
    std::vector<unsigned> seen = download(units.handle, workgroups);
    std::sort(seen.begin(), seen.end());
    return std::unique(seen.begin(), seen.end()) - seen.begin();
}

CASE(stream_stays_within_its_cu_mask)
{
    constexpr unsigned enabled = 16;
    std::vector<uint32_t> mask((attribute(hipDeviceAttributeMultiprocessorCount) + 31) / 32), reported(mask);
    mask[0] = (1u << enabled) - 1;
    Owned<hipStream_t, hipStreamDestroy> masked;
    HIP_CHECK(hipExtStreamCreateWithCUMask(&masked.handle, mask.size(), mask.data()));
    HIP_CHECK(hipExtStreamGetCUMask(masked, reported.size(), reported.data()));
    EXPECT(reported == mask);
    EXPECT(compute_units_used(masked) <= enabled);
    EXPECT(compute_units_used(nullptr) > enabled);
}
