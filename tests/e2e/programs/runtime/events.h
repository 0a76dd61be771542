// Events: dependencies between streams, the host's ways of waiting, and the GPU's clocks.
#pragma once

#include <time.h>

#include "fixtures.h"

inline double host_milliseconds()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

// More streams than HIP has hardware queues, so that some share one.
CASE(events_chain_many_streams)
{
    Stream streams[9];
    Event done[9];
    DeviceWords number;
    Gate gate;
    gate.block(streams[0]);
    for (int i = 0; i < 9; i++) {
        if (i > 0)
            HIP_CHECK(hipStreamWaitEvent(streams[i], done[i - 1]));
        append_digit<<<1, 1, 0, streams[i]>>>(number, i + 1);
        HIP_CHECK(hipEventRecord(done[i], streams[i]));
    }
    gate.open_after_a_pause();
    HIP_CHECK(hipEventSynchronize(done[8]));
    EXPECT_EQUAL(word_at(number), 123456789);
}

CASE(events_of_every_kind_wait_for_their_stream)
{
    for (unsigned flags : {hipEventDefault, hipEventBlockingSync, hipEventDisableTiming}) {
        Stream stream;
        Event event(flags);
        PinnedWords number;
        Gate gate;
        gate.block(stream);
        append_digit<<<1, 1, 0, stream>>>(number, 1);
        HIP_CHECK(hipEventRecord(event, stream));
        EXPECT_ERROR(hipEventQuery(event), hipErrorNotReady);
        gate.open();
        HIP_CHECK(hipEventSynchronize(event));
        EXPECT_EQUAL(number[0], 1);
        HIP_CHECK(hipEventQuery(event));
    }
}

// The host then sleeps in the driver until an interrupt, instead of spinning.
SCENARIO(blocking_synchronization_is_woken)
{
    HIP_CHECK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    PinnedWords counter;
    for (int round = 1; round <= 200; round++) {
        add_kernel<<<round, 256>>>(counter, 1, 1);
        HIP_CHECK(hipDeviceSynchronize());
        EXPECT_EQUAL(counter[0], round);
    }
}

// An interval on the GPU that contains a pause of the host, and lies within a longer one, however slow the
// machine is. The margin is for the rates of the clocks.
inline bool is_between_pause_and(double outer_ms, double gpu_ms)
{
    return gpu_ms > 0.95 * Gate::PAUSE_MS && gpu_ms < 1.05 * outer_ms;
}

CASE(events_measure_elapsed_time)
{
    Stream stream;
    Event start, stop;
    Gate gate;
    double began = host_milliseconds();
    HIP_CHECK(hipEventRecord(start, stream));
    HIP_CHECK(hipEventSynchronize(start));
    gate.block(stream);
    HIP_CHECK(hipEventRecord(stop, stream));
    gate.open_after_a_pause();
    HIP_CHECK(hipEventSynchronize(stop));
    float elapsed;
    HIP_CHECK(hipEventElapsedTime(&elapsed, start, stop));
    EXPECT(is_between_pause_and(host_milliseconds() - began, elapsed));
}

__global__ void read_wall_clock(long long *ticks)
{
    *ticks = wall_clock64();
}

CASE(wall_clock_ticks_at_its_advertised_rate)
{
    PinnedWords words(4);
    long long *ticks = (long long *)words.handle;
    double began = host_milliseconds();
    read_wall_clock<<<1, 1>>>(&ticks[0]);
    HIP_CHECK(hipDeviceSynchronize());
    usleep(Gate::PAUSE_MS * 1000);
    read_wall_clock<<<1, 1>>>(&ticks[1]);
    HIP_CHECK(hipDeviceSynchronize());
    double ticks_per_ms = attribute(hipDeviceAttributeWallClockRate);
    EXPECT(is_between_pause_and(host_milliseconds() - began, (ticks[1] - ticks[0]) / ticks_per_ms));
}
