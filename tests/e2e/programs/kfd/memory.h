// Allocating, mapping and freeing buffers.
#pragma once

#include <sys/resource.h>

#include "driver.h"

CASE(vram_runs_out_and_comes_back)
{
    Driver driver;
    uint64_t size = driver.available(1), other = driver.available(0);
    auto all = driver.allocate(size, 1);
    EXPECT_EQUAL(driver.available(1), 0);
    EXPECT_EQUAL(driver.available(0), other);
    EXPECT(read_number("/sys/class/drm/card1/device/mem_info_vram_used") >= size);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU,
                      Driver::Buffer{0, 2 * mib, 0, 0, driver.id[1], vram}),
                 ENOMEM);
    driver.view(all.mmap_offset + size - page, page)[page - 1] = 1;
    EXPECT_EQUAL(driver.release(all.handle), 0);
    EXPECT_EQUAL(driver.available(1), size);
}

CASE(new_buffers_are_zero)
{
    Driver driver;
    for (int round = 0; round < 3; round++) {
        auto buffer = driver.allocate(3 * page);
        char *bytes = driver.view(buffer.mmap_offset, 3 * page);
        EXPECT(bytes[0] == 0 && bytes[3 * page - 1] == 0);
        std::memset(bytes, 0xff, 3 * page);
        munmap(bytes, 3 * page);
        EXPECT_EQUAL(driver.release(buffer.handle), 0);
    }
}

CASE(bad_allocations_are_refused)
{
    Driver driver;
    auto attempt = [&](Driver::Buffer buffer) {
        return call(driver.kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, buffer);
    };
    EXPECT_EQUAL(attempt({0, 0, 0, 0, driver.id[0], vram}), EINVAL);
    EXPECT_EQUAL(attempt({0, page, 0, 0, 1, vram}), EINVAL);
    EXPECT_EQUAL(attempt({0, page, 0, 0, driver.id[0], 0}), EINVAL);
    EXPECT_EQUAL(attempt({0, 1ULL << 62, 0, 0, driver.id[0], vram}), ENOMEM);
    EXPECT_EQUAL(attempt({0, 1ULL << 46, 0, 0, driver.id[0], KFD_IOC_ALLOC_MEM_FLAGS_GTT}), ENOMEM);
    char *gone = map_anonymous(page);
    munmap(gone, page);
    EXPECT_EQUAL(
        attempt({uint64_t(gone), page, 0, uint64_t(gone), driver.id[0], KFD_IOC_ALLOC_MEM_FLAGS_USERPTR}),
        EFAULT);
}

CASE(mappings_follow_the_rules)
{
    Driver driver;
    char *address = map_anonymous(4 * page, PROT_NONE);
    auto first = driver.allocate(2 * page, 0, vram, address);
    auto overlapping = driver.allocate(2 * page, 0, vram, address + page);
    EXPECT_EQUAL(driver.unmap(first.handle), EINVAL);
    EXPECT_EQUAL(driver.map(first.handle), 0);
    EXPECT_EQUAL(driver.map(first.handle), 0);
    EXPECT_EQUAL(driver.map(overlapping.handle), EINVAL);
    EXPECT_EQUAL(driver.release(first.handle), EBUSY);
    EXPECT_EQUAL(driver.unmap(first.handle), 0);
    EXPECT_EQUAL(driver.release(first.handle), 0);
    EXPECT_EQUAL(driver.release(first.handle), EINVAL);
    EXPECT_EQUAL(driver.map(overlapping.handle), 0);
}

// More than Linux allows a process in mappings, and far more than in descriptors.
SCENARIO(many_buffers)
{
    constexpr size_t count = 70000;
    rlimit few{64, 64};
    EXPECT_EQUAL(setrlimit(RLIMIT_NOFILE, &few), 0);
    Driver driver;
    uint64_t before = driver.available();
    char *addresses = map_anonymous(2 * count * page, PROT_NONE);
    std::vector<uint64_t> handles;
    for (size_t i = 0; i < count; i++) {
        handles.push_back(driver.allocate(page, 0, vram, addresses + 2 * i * page).handle);
        EXPECT_EQUAL(driver.map(handles.back()), 0);
    }
    EXPECT(before - driver.available() >= count * page);
    for (uint64_t handle : handles)
        EXPECT(driver.unmap(handle) == 0 && driver.release(handle) == 0);
    EXPECT_EQUAL(driver.available(), before);
}

SCENARIO(dumps_core_with_a_buffer_mapped)
{
    Driver driver;
    driver.view(driver.allocate(256 * mib).mmap_offset, 256 * mib);
    rlimit limit;
    EXPECT_EQUAL(getrlimit(RLIMIT_CORE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    EXPECT_EQUAL(setrlimit(RLIMIT_CORE, &limit), 0);
    std::abort();
}
