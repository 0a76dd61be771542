// The end of a runtime.
#pragma once

#include <sched.h>

#include <atomic>
#include <thread>

#include "driver.h"

// ROCr does not join its IPC thread. Here such a thread gets the core only when the main one sleeps.
CASE(a_woken_thread_runs_before_the_runtime_is_disabled)
{
    Driver driver;
    cpu_set_t all, one = {};
    EXPECT(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_SET(sched_getcpu(), &one);
    EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);

    int wake[2];
    EXPECT(pipe(wake) == 0);
    std::atomic<bool> ran = false;
    std::thread late([&] {
        char byte;
        ran = read(wake[0], &byte, 1) == 1;
    });
    sched_param none = {};
    EXPECT(pthread_setschedparam(late.native_handle(), SCHED_BATCH, &none) == 0);
    EXPECT(write(wake[1], "", 1) == 1);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_RUNTIME_ENABLE, kfd_ioctl_runtime_enable_args{}), 0);
    EXPECT(ran);
    late.join();
    EXPECT(sched_setaffinity(0, sizeof all, &all) == 0);
}
