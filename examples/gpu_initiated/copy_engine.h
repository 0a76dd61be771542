// An SDMA queue that belongs to a kernel: it writes the packets and rings the doorbell, with no help from the
// host. HIP has no call for this, so the queue comes from the kernel driver.
#pragma once

#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "one_sided.h"

struct CopyEngine {
    static constexpr uint64_t RING_BYTES = 4096;

    uint32_t *ring;
    uint64_t *read_pointer, *write_pointer, *doorbell; // All count bytes.

    // For one thread at a time. It adds one to `counter` once the bytes have arrived.
    __device__ void copy_and_notify(void *to, const void *from, uint32_t bytes, uint64_t *counter) const
    {
        constexpr uint32_t COPY_LINEAR = 1, ATOMIC_ADD_64 = 10 | 47 << 25;
        auto low = [](const void *address) { return uint32_t(uintptr_t(address)); };
        auto high = [](const void *address) { return uint32_t(uintptr_t(address) >> 32); };
        const uint32_t packets[] = {
            COPY_LINEAR,
            bytes - 1,
            0,
            low(from),
            high(from),
            low(to),
            high(to), //
            ATOMIC_ADD_64,
            low(counter),
            high(counter),
            1,
            0,
            0,
            0,
            0,
        };

        uint64_t position = *write_pointer;
        while (position + sizeof packets - load_acquire(read_pointer) >= RING_BYTES)
            continue;
        for (uint32_t dword : packets) {
            ring[position % RING_BYTES / sizeof dword] = dword;
            position += sizeof dword;
        }
        store_release(write_pointer, position);
        store_release(doorbell, position);
    }
};

class Driver
{
  public:
    // Speaks for the GPU that owns `device_memory`.
    explicit Driver(const void *device_memory) : kfd(open("/dev/kfd", O_RDWR | O_CLOEXEC))
    {
        if (kfd < 0)
            die("/dev/kfd", std::strerror(errno));
        hsa_amd_pointer_info_t info = {};
        info.size = sizeof info;
        if (hsa_amd_pointer_info(device_memory, &info, nullptr, nullptr, nullptr) != HSA_STATUS_SUCCESS ||
            hsa_agent_get_info(info.agentOwner, hsa_agent_info_t(HSA_AMD_AGENT_INFO_DRIVER_UID), &gpu_id) !=
                HSA_STATUS_SUCCESS)
            die("ROCr", "does not know the driver's id of this GPU");
    }

    // The queue and its memory last as long as the process.
    CopyEngine create_copy_engine()
    {
        constexpr size_t PAGE = 4096, DOORBELL_BYTES = 8192;
        auto *ring = allocate<uint32_t>(CopyEngine::RING_BYTES, KFD_IOC_ALLOC_MEM_FLAGS_GTT);
        auto *pointers = allocate<uint64_t>(PAGE, KFD_IOC_ALLOC_MEM_FLAGS_GTT);

        kfd_ioctl_create_queue_args queue = {};
        queue.ring_base_address = uintptr_t(ring);
        queue.ring_size = CopyEngine::RING_BYTES;
        queue.read_pointer_address = uintptr_t(&pointers[0]);
        queue.write_pointer_address = uintptr_t(&pointers[1]);
        queue.gpu_id = gpu_id;
        queue.queue_type = KFD_IOC_QUEUE_TYPE_SDMA;
        queue.queue_percentage = KFD_MAX_QUEUE_PERCENTAGE;
        queue.queue_priority = 7;
        call(AMDKFD_IOC_CREATE_QUEUE, &queue, "CREATE_QUEUE");

        auto *doorbells = allocate<uint64_t>(DOORBELL_BYTES, KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL);
        return {ring, &pointers[0], &pointers[1], &doorbells[queue.doorbell_offset % DOORBELL_BYTES / 8]};
    }

  private:
    void call(unsigned long request, void *arguments, const char *name)
    {
        if (ioctl(kfd, request, arguments) != 0)
            die(name, std::strerror(errno));
    }

    // Memory that only the GPU can reach, at an address that the host reserves so that nothing else takes it.
    template <typename T> T *allocate(size_t size, uint32_t kind)
    {
        void *address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (address == MAP_FAILED)
            die("mmap", std::strerror(errno));

        kfd_ioctl_alloc_memory_of_gpu_args memory = {};
        memory.va_addr = uintptr_t(address);
        memory.size = size;
        memory.gpu_id = gpu_id;
        memory.flags = kind | KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE | KFD_IOC_ALLOC_MEM_FLAGS_COHERENT |
                       KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED;
        call(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &memory, "ALLOC_MEMORY_OF_GPU");

        kfd_ioctl_map_memory_to_gpu_args mapping = {memory.handle, uintptr_t(&gpu_id), 1, 0};
        call(AMDKFD_IOC_MAP_MEMORY_TO_GPU, &mapping, "MAP_MEMORY_TO_GPU");
        return static_cast<T *>(address);
    }

    int kfd;
    uint32_t gpu_id = 0;
};
