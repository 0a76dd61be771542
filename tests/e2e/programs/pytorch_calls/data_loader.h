// A DataLoader, whose workers are forked for each epoch from a process that has the GPU and a group open.
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>

#include "process_group.h"

constexpr size_t DATASET_WORDS = MiB;

// The worker reads the dataset that it inherited, and leaves a batch in shared memory.
inline pid_t fork_worker(const std::vector<unsigned> &dataset, unsigned *batch, unsigned amount)
{
    pid_t worker = fork();
    EXPECT(worker >= 0);
    if (worker > 0)
        return worker;
    for (size_t i = 0; i < DATASET_WORDS; i++)
        batch[i] = dataset[i] + amount;
    _exit(EXIT_SUCCESS);
}

CASE(workers_are_forked_during_a_collective_and_feed_the_gpu)
{
    constexpr size_t bytes = 4 * DATASET_WORDS;
    std::vector<unsigned> dataset(DATASET_WORDS);
    fill_on_host(dataset.data(), DATASET_WORDS, 0);
    DeviceWords on_gpu(DATASET_WORDS), members;
    PinnedWords pinned(DATASET_WORDS, hipHostMallocDefault);
    auto *batch = (unsigned *)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    // HIP pins a large pageable source in place, which must not keep it from the workers.
    HIP_CHECK(hipMemcpyWithStream(on_gpu, dataset.data(), bytes, hipMemcpyHostToDevice, nullptr));

    for (unsigned epoch = 1; epoch <= 3; epoch++) {
        Gate gate;
        gate.block(nullptr);
        HIP_CHECK(hipMemsetAsync(members, 0, 4));
        add_on_gpu(members, 1, 1u << rank.index);
        world->all_reduce(members, 1);
        pid_t worker = fork_worker(dataset, batch, epoch);
        gate.open();

        std::thread([&] {
            int status;
            EXPECT(waitpid(worker, &status, 0) == worker && status == 0);
            HIP_CHECK(hipSetDevice(rank.local_index));
            std::memcpy(pinned, batch, bytes);
            EXPECT(is_pinned(pinned) && !is_pinned(batch));
        }).join();
        HIP_CHECK(hipMemcpyAsync(on_gpu, pinned, bytes, hipMemcpyHostToDevice, nullptr));
        EXPECT(downloads_as_pattern(on_gpu, DATASET_WORDS, epoch));
        EXPECT_EQUAL(word_at(members), ALL_RANKS);
    }
    munmap(batch, bytes);
}
