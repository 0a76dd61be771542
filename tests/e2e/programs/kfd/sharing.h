// Buffers shared as dma-bufs.
#pragma once

#include <csignal>

#include "driver.h"

inline int export_dmabuf(const Driver &driver, uint64_t handle)
{
    kfd_ioctl_export_dmabuf_args exported{handle, O_CLOEXEC, 0};
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_EXPORT_DMABUF, exported), 0);
    return exported.dmabuf_fd;
}

inline uint32_t import_gem(int render, int dmabuf)
{
    drm_prime_handle prime{0, 0, dmabuf};
    EXPECT_EQUAL(call(render, DRM_IOCTL_PRIME_FD_TO_HANDLE, prime), 0);
    return prime.handle;
}

inline char *view_gem(const Driver &driver, uint32_t handle)
{
    drm_amdgpu_gem_mmap where{};
    where.in.handle = handle;
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_AMDGPU_GEM_MMAP, where), 0);
    return driver.view(where.out.addr_ptr, page);
}

CASE(a_dmabuf_alone_keeps_its_buffer)
{
    Driver driver;
    uint64_t before = driver.available(1);
    auto buffer = driver.allocate(8 * mib, 1);
    driver.view(buffer.mmap_offset, page)[5] = 77;
    int dmabuf = export_dmabuf(driver, buffer.handle);
    EXPECT_EQUAL(driver.release(buffer.handle), 0);
    EXPECT_EQUAL(driver.available(1), before - 8 * mib);
    EXPECT_EQUAL(lseek(dmabuf, 0, SEEK_END), 8 * mib);

    expect_success(start_child([&] {
        Driver own;
        kfd_ioctl_get_dmabuf_info_args info{};
        info.dmabuf_fd = dmabuf;
        EXPECT_EQUAL(call(own.kfd, AMDKFD_IOC_GET_DMABUF_INFO, info), 0);
        EXPECT(info.size == 8 * mib && info.gpu_id == own.id[1] && info.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM);
        EXPECT_EQUAL(view_gem(own, import_gem(own.render[0], dmabuf))[5], 77);
    }));
    EXPECT_EQUAL(driver.available(1), before - 8 * mib);
    close(dmabuf);
    EXPECT_EQUAL(driver.available(1), before);
}

// ROCr offers them on an abstract socket, which any user can reach.
CASE(a_dmabuf_gives_no_access_by_itself)
{
    Driver driver;
    auto buffer = driver.allocate(page);
    driver.view(buffer.mmap_offset, page)[0] = 77;
    int dmabuf = export_dmabuf(driver, buffer.handle);
    char byte = 1;
    EXPECT(read(dmabuf, &byte, 1) == -1 && write(dmabuf, &byte, 1) == -1);
    for (int sharing : {MAP_SHARED, MAP_PRIVATE})
        EXPECT(mmap(nullptr, page, PROT_READ, sharing, dmabuf, 0) == MAP_FAILED);
    int reopened = open(("/proc/self/fd/" + std::to_string(dmabuf)).c_str(), O_RDONLY);
    EXPECT(read(reopened, &byte, 1) == 1 && byte == 0);
}

CASE(an_importer_outlives_the_exporter)
{
    Driver driver;
    uint64_t before = driver.available();
    int ready[2];
    EXPECT_EQUAL(pipe(ready), 0);
    pid_t exporter = start_child([&] {
        Driver own;
        own.allocate(32 * mib);
        auto buffer = own.allocate(8 * mib);
        own.view(buffer.mmap_offset, page)[0] = 9;
        int dmabuf = export_dmabuf(own, buffer.handle);
        EXPECT_EQUAL(write(ready[1], &dmabuf, sizeof dmabuf), sizeof dmabuf);
        pause();
    });
    int theirs;
    EXPECT_EQUAL(read(ready[0], &theirs, sizeof theirs), sizeof theirs);
    int dmabuf =
        open(("/proc/" + std::to_string(exporter) + "/fd/" + std::to_string(theirs)).c_str(), O_RDONLY);
    uint32_t handle = import_gem(driver.render[0], dmabuf);
    close(dmabuf);
    kill(exporter, SIGKILL);
    waitpid(exporter, nullptr, 0);

    EXPECT_EQUAL(driver.available(), before - 8 * mib);
    EXPECT_EQUAL(view_gem(driver, handle)[0], 9);
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_GEM_CLOSE, drm_gem_close{handle, 0}), 0);
    EXPECT_EQUAL(driver.available(), before);
}

CASE(gem_handles_belong_to_a_file)
{
    Driver driver;
    int dmabuf = export_dmabuf(driver, driver.allocate(4 * page).handle);
    uint32_t handle = import_gem(driver.render[0], dmabuf);
    EXPECT_EQUAL(import_gem(dup(driver.render[0]), dmabuf), handle);
    EXPECT_EQUAL(call(driver.render[1], DRM_IOCTL_GEM_CLOSE, drm_gem_close{handle, 0}), EINVAL);

    drm_amdgpu_gem_metadata written{handle, AMDGPU_GEM_METADATA_OP_SET_METADATA, {1, 2, 8, {3, 4}}};
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_AMDGPU_GEM_METADATA, written), 0);
    drm_amdgpu_gem_metadata seen{
        import_gem(driver.render[1], dmabuf), AMDGPU_GEM_METADATA_OP_GET_METADATA, {}};
    EXPECT_EQUAL(call(driver.render[1], DRM_IOCTL_AMDGPU_GEM_METADATA, seen), 0);
    EXPECT(seen.data.tiling_info == 2 && seen.data.data_size_bytes == 8 && seen.data.data[1] == 4);

    uint64_t address = uint64_t(map_anonymous(4 * page, PROT_NONE));
    auto change = [&](uint32_t operation, uint64_t offset, uint64_t size) {
        drm_amdgpu_gem_va va{};
        va.handle = handle;
        va.operation = operation;
        va.flags = AMDGPU_VM_PAGE_READABLE;
        va.va_address = address;
        va.offset_in_bo = offset;
        va.map_size = size;
        return call(driver.render[0], DRM_IOCTL_AMDGPU_GEM_VA, va);
    };
    EXPECT_EQUAL(change(AMDGPU_VA_OP_UNMAP, 0, page), ENOENT);
    EXPECT_EQUAL(change(AMDGPU_VA_OP_MAP, 2 * page, 3 * page), EINVAL);
    EXPECT_EQUAL(change(AMDGPU_VA_OP_MAP, 2 * page, 2 * page), 0);
    EXPECT_EQUAL(change(AMDGPU_VA_OP_MAP, 0, page), EINVAL);
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_GEM_CLOSE, drm_gem_close{handle, 0}), 0);
    handle = import_gem(driver.render[0], dmabuf);
    EXPECT_EQUAL(change(AMDGPU_VA_OP_MAP, 0, page), 0);
}

SCENARIO(import_another_file)
{
    Driver driver;
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_PRIME_FD_TO_HANDLE,
                      drm_prime_handle{0, 0, memfd_create("other", 0)}),
                 EINVAL);
    EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_PRIME_FD_TO_HANDLE, drm_prime_handle{0, 0, 999}), EBADF);
}
