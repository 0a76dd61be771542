// Opens the driver as libhsakmt does, and wraps the ioctls that most cases need.
#pragma once

#include <drm/amdgpu_drm.h>
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <string>

#include "../cases.h"

constexpr uint64_t page = 4096, mib = 1 << 20;
constexpr uint32_t vram = KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE;

// Returns 0 or the errno, having checked that a failure returns -1.
template <typename Argument> int call(int file, unsigned long request, Argument &&argument)
{
    int result = ioctl(file, request, &argument);
    EXPECT(result == 0 || result == -1);
    return result ? errno : 0;
}

inline uint64_t read_number(const std::string &path)
{
    uint64_t number;
    EXPECT(bool(std::ifstream(path) >> number));
    return number;
}

inline char *map_anonymous(uint64_t size, int protection = PROT_READ | PROT_WRITE)
{
    void *memory = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(memory != MAP_FAILED);
    return static_cast<char *>(memory);
}

template <typename Work> pid_t start_child(Work work)
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    return child;
}

inline void expect_success(pid_t child)
{
    int status;
    EXPECT_EQUAL(waitpid(child, &status, 0), child);
    EXPECT_EQUAL(status, 0);
}

struct Driver {
    int kfd = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    int render[2];
    uint32_t id[2];

    Driver()
    {
        for (int gpu = 0; gpu < 2; gpu++) {
            id[gpu] = read_number("/sys/class/kfd/kfd/topology/nodes/" + std::to_string(gpu + 1) + "/gpu_id");
            render[gpu] = open(("/dev/dri/renderD" + std::to_string(128 + gpu)).c_str(), O_RDWR | O_CLOEXEC);
            EXPECT_EQUAL(
                call(kfd, AMDKFD_IOC_ACQUIRE_VM, kfd_ioctl_acquire_vm_args{uint32_t(render[gpu]), id[gpu]}),
                0);
        }
    }

    using Buffer = kfd_ioctl_alloc_memory_of_gpu_args;

    Buffer allocate(uint64_t size, int gpu = 0, uint32_t flags = vram, void *address = nullptr) const
    {
        Buffer buffer{uint64_t(address), size, 0, 0, id[gpu], flags};
        EXPECT_EQUAL(call(kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, buffer), 0);
        return buffer;
    }

    int release(uint64_t handle) const
    {
        return call(kfd, AMDKFD_IOC_FREE_MEMORY_OF_GPU, kfd_ioctl_free_memory_of_gpu_args{handle});
    }

    int map(uint64_t handle, int gpu = 0, unsigned long request = AMDKFD_IOC_MAP_MEMORY_TO_GPU) const
    {
        return call(kfd, request, kfd_ioctl_map_memory_to_gpu_args{handle, uint64_t(&id[gpu]), 1, 0});
    }

    int unmap(uint64_t handle, int gpu = 0) const
    {
        return map(handle, gpu, AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU);
    }

    char *view(uint64_t offset, uint64_t size) const
    {
        void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, render[0], offset);
        EXPECT(memory != MAP_FAILED);
        return static_cast<char *>(memory);
    }

    uint64_t available(int gpu = 0) const
    {
        kfd_ioctl_get_available_memory_args memory{0, id[gpu], 0};
        EXPECT_EQUAL(call(kfd, AMDKFD_IOC_AVAILABLE_MEMORY, memory), 0);
        return memory.available;
    }
};
