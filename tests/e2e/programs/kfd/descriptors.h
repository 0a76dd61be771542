// Device files through dup, close, fork and exec, and requests that the driver does not know.
#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "driver.h"

inline int ask_version(int file)
{
    return call(file, AMDKFD_IOC_GET_VERSION, kfd_ioctl_get_version_args{});
}

CASE(descriptors_are_character_devices)
{
    Driver driver;
    struct stat by_name, by_descriptor;
    EXPECT_EQUAL(stat("/dev/dri/renderD129", &by_name), 0);
    EXPECT_EQUAL(fstat(dup(driver.render[1]), &by_descriptor), 0);
    EXPECT(S_ISCHR(by_name.st_mode) && S_ISCHR(by_descriptor.st_mode));
    EXPECT_EQUAL(by_name.st_rdev, makedev(226, 129));
    EXPECT_EQUAL(by_descriptor.st_rdev, makedev(226, 129));
}

CASE(only_the_files_that_are_listed_can_be_opened)
{
    for (std::string name : {"renderD130", "renderD0", "card128", "card00", "card0x", "card4294967296"})
        EXPECT(open(("/dev/dri/" + name).c_str(), O_RDWR) == -1 && errno == ENOENT);
    EXPECT(open("/dev/dri/card0/", O_RDWR) == -1 && errno == ENOTDIR);
    for (int flags : {O_WRONLY, O_RDONLY | O_TRUNC})
        EXPECT(open("/sys/class/drm/card0/device/vendor", flags) == -1 && errno == EACCES);
    EXPECT(open("/sys/class/drm/new", O_RDONLY | O_CREAT, 0600) == -1 && errno == EACCES);
}

CASE(a_descriptor_is_known_through_dup_and_close)
{
    Driver driver;
    int copy = dup(driver.kfd);
    close(driver.kfd);
    EXPECT_EQUAL(ask_version(copy), 0);
    EXPECT_EQUAL(ask_version(driver.kfd), EBADF);
    EXPECT_EQUAL(dup2(open("/dev/null", O_RDWR), copy), copy);
    EXPECT_EQUAL(ask_version(copy), ENOTTY);
}

CASE(a_child_opens_the_driver_anew_and_frees_nothing)
{
    Driver driver;
    auto buffer = driver.allocate(2 * mib);
    char *bytes = driver.view(buffer.mmap_offset, page);
    bytes[0] = 42;
    uint64_t before = driver.available();
    expect_success(start_child([&] {
        EXPECT_EQUAL(ask_version(driver.kfd), EBADF);
        Driver own;
        EXPECT_EQUAL(own.release(buffer.handle), EINVAL);
        own.allocate(64 * mib);
        EXPECT_EQUAL(own.available(), before - 64 * mib);
    }));
    EXPECT_EQUAL(driver.available(), before);
    EXPECT_EQUAL(bytes[0], 42);
}

SCENARIO(use_inherited_render_node)
{
    drm_amdgpu_info_device device{};
    drm_amdgpu_info info{};
    info.return_pointer = uint64_t(&device);
    info.return_size = sizeof device;
    info.query = AMDGPU_INFO_DEV_INFO;
    EXPECT_EQUAL(call(100, DRM_IOCTL_AMDGPU_INFO, info), 0);
    EXPECT_EQUAL(device.device_id, 0x75a0);
    EXPECT_EQUAL(device.cu_active_number, 256);
    EXPECT_EQUAL(device.vram_bit_width, 8192);
    EXPECT_EQUAL(device.wave_front_size, 64);
    EXPECT_EQUAL(device.pcie_num_lanes, 16);
}

CASE(a_render_node_survives_exec)
{
    Driver driver;
    expect_success(start_child([&] {
        dup2(driver.render[1], 100);
        execl("/proc/self/exe", "kfd", "use_inherited_render_node", nullptr);
        _exit(127);
    }));
}

CASE(arguments_of_other_sizes_are_extended_or_cut)
{
    Driver driver;
    uint32_t longer[4] = {0, 0, 7, 7};
    EXPECT_EQUAL(call(driver.kfd, _IOWR('K', 0x01, longer), longer), 0);
    EXPECT(longer[0] == 1 && longer[1] >= 14 && longer[2] == 7 && longer[3] == 7);
    uint32_t shorter[2] = {0, 7};
    EXPECT_EQUAL(call(driver.kfd, _IOR('K', 0x01, uint32_t), shorter), 0);
    EXPECT(shorter[0] == 1 && shorter[1] == 7);
}

CASE(a_pointer_that_cannot_be_followed_is_an_error)
{
    Driver driver;
    for (int rights : {PROT_NONE, PROT_READ}) {
        void *page = mmap(nullptr, 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT(ioctl(driver.kfd, AMDKFD_IOC_GET_VERSION, page) == -1 && errno == EFAULT);
        kfd_ioctl_get_process_apertures_new_args apertures{uint64_t(page), 1, 0};
        EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, apertures), EFAULT);
    }
    EXPECT(ioctl(driver.kfd, AMDKFD_IOC_GET_VERSION, nullptr) == -1 && errno == EFAULT);
    EXPECT(ioctl(driver.kfd, AMDKFD_IOC_SET_EVENT, nullptr) == -1 && errno == EFAULT);
}

SCENARIO(unknown_requests)
{
    Driver driver;
    uint64_t evictions;
    drm_amdgpu_info info{uint64_t(&evictions), sizeof evictions, AMDGPU_INFO_NUM_EVICTIONS, {}};
    for (int round = 0; round < 2; round++) {
        EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CRIU_OP, kfd_ioctl_criu_args{}), EINVAL);
        EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_AMDGPU_CS, drm_amdgpu_cs{}), EINVAL);
        EXPECT_EQUAL(call(driver.render[0], DRM_IOCTL_AMDGPU_INFO, info), EINVAL);
    }
    EXPECT_EQUAL(ask_version(driver.render[0]), ENOTTY);
}

SCENARIO(writing_to_closed_streams)
{
    int input = dup(STDIN_FILENO), output = dup(STDOUT_FILENO);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    Driver driver;
    EXPECT(write(STDIN_FILENO, "text", 4) == -1 && write(STDOUT_FILENO, "text", 4) == -1);
    driver.allocate(page);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
}

SCENARIO(closing_every_descriptor)
{
    Driver driver;
    auto buffer = driver.allocate(page);
    int own = memfd_create("own", 0);
    EXPECT_EQUAL(pwrite(own, "x", 1, buffer.mmap_offset), 1);
    for (int file = 3; file < 100; file++)
        if (file != driver.kfd)
            dup2(own, file);
    EXPECT_EQUAL(driver.release(buffer.handle), 0);
    char byte = 0;
    EXPECT(pread(own, &byte, 1, buffer.mmap_offset) == 1 && byte == 'x');
    EXPECT(open("/dev/dri/renderD128", O_RDWR) == -1 && errno == EIO);
    EXPECT_EQUAL(
        call(driver.kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, Driver::Buffer{0, page, 0, 0, driver.id[0], vram}),
        EIO);
}
