// Children that run no fork handlers, as amdsmi makes them to ask how much memory is free.
#pragma once

#include <sched.h>

#include <csignal>

#include "driver.h"

template <typename Work> void run_in_clone(int flags, Work work)
{
    static char stack[256 << 10];
    auto run = [](void *argument) -> int {
        (*static_cast<Work *>(argument))();
        _exit(0);
    };
    expect_success(clone(run, stack + sizeof stack, flags | SIGCHLD, &work));
}

inline int ask_available(uint32_t gpu_id, uint64_t *available)
{
    kfd_ioctl_get_available_memory_args memory{0, gpu_id, 0};
    int kfd = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    EXPECT(kfd >= 0);
    int error = call(kfd, AMDKFD_IOC_AVAILABLE_MEMORY, memory);
    close(kfd);
    *available = memory.available;
    return error;
}

SCENARIO(a_child_in_its_parents_memory_leaves_the_parent_its_gpu)
{
    uint32_t gpu_id = read_number("/sys/class/kfd/kfd/topology/nodes/2/gpu_id");
    uint64_t available = 0;
    run_in_clone(CLONE_VM | CLONE_VFORK, [&] { EXPECT_EQUAL(ask_available(gpu_id, &available), 0); });
    Driver driver;
    EXPECT_EQUAL(driver.available(1), available);
    auto buffer = driver.allocate(8 * mib, 1);
    run_in_clone(CLONE_VM | CLONE_VFORK, [&] { EXPECT_EQUAL(ask_available(gpu_id, &available), EBADF); });
    driver.allocate(8 * mib, 1);
    EXPECT_EQUAL(driver.release(buffer.handle), 0);
}

CASE(a_clone_with_its_own_memory_can_ask_and_then_allocate)
{
    Driver driver;
    driver.allocate(8 * mib, 1);
    uint64_t expected = driver.available(1);
    run_in_clone(0, [&] {
        uint64_t available = 0;
        EXPECT(ask_available(driver.id[1], &available) == 0 && available == expected);
        EXPECT_EQUAL(ask_available(7, &available), EINVAL);
        Driver own;
        own.view(own.allocate(8 * mib, 1).mmap_offset, page)[0] = 1;
        EXPECT_EQUAL(own.available(1), expected - 8 * mib);
    });
    EXPECT_EQUAL(driver.available(1), expected);
}
