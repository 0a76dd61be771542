/* The one clock that hosts, queues and waves read. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Time stamps, KFD's GPU counter and s_memrealtime all count at this rate. */
#define MG_CLOCK_GPU_HZ 100000000U

/* In nanoseconds. A clock that is not there reads as 0. */
static inline uint64_t mg_clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline uint64_t mg_clock_ns(void)
{
    return mg_clock_read(CLOCK_MONOTONIC);
}

static inline uint64_t mg_clock_ms(void)
{
    return mg_clock_ns() / 1000000;
}

static inline struct timespec mg_clock_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / 1000000000U), (long)(nanoseconds % 1000000000U)};
}

static inline uint64_t mg_clock_gpu_ticks(void)
{
    return mg_clock_ns() / (1000000000U / MG_CLOCK_GPU_HZ);
}
