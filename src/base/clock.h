/* The one clock that hosts, queues and waves read. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Time stamps, KFD's GPU counter and s_memrealtime all count at this rate. */
#define MG_CLOCK_GPU_HZ 100000000U

static inline uint64_t mg_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static inline uint64_t mg_clock_gpu_ticks(void)
{
    return mg_clock_ns() / (1000000000U / MG_CLOCK_GPU_HZ);
}
