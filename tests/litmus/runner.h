// Places the threads of generated litmus tests, runs them, and counts their outcomes.
//
//   program PLACEMENT MEMORY ROUNDS [NAME...]
//
// With LITMUS_GIVE_UP set, a thread stops polling some tries after the writer has finished.
// For each test it prints the name, the rounds with the forbidden outcome, and those in which a flag never
// came.
#pragma once

#include <algorithm>
#include <string>

#include "rendezvous.h"

constexpr int max_threads = 3, wave_spacing = 64, xcds = 8;

enum Outcome {
    FRESH,
    STALE,
    UNSEEN
};

// Each word has a cache line of its own, and a neighbour in it that nobody writes.
struct Words {
    alignas(256) int data;
    int beside_data;
    alignas(256) int flag;
    int beside_flag;
    alignas(256) int other_flag;
    int beside_other_flag;
};

// In uncached memory, and only ever accessed by relaxed atomics, which order nothing.
struct alignas(256) Control {
    int begun, ended; // A bit for each thread.
    int outcomes[max_threads];
};

// A launch runs the threads from `first` on, in every `stride`th of its waves.
struct Place {
    int first, stride, threads;
    bool gives_up;
};

__device__ inline int peek(int *word)
{
    return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Waits for the wave's accesses, and does nothing to any cache.
__device__ inline void finish_accesses()
{
#if defined(__GFX12__)
    asm volatile("s_wait_loadcnt 0\ns_wait_storecnt 0" ::: "memory");
#elif defined(__GFX11__)
    asm volatile("s_waitcnt vmcnt(0)\ns_waitcnt_vscnt null, 0" ::: "memory");
#else
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
}

__device__ inline void meet(int *arrivals, int thread, int threads)
{
    finish_accesses();
    __hip_atomic_fetch_or(arrivals, 1 << thread, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    while (peek(arrivals) != (1 << threads) - 1)
        __builtin_amdgcn_s_sleep(1);
    finish_accesses();
}

// Returns the work-item's thread in the test, or -1. The test's lines are then in its caches, as they might
// be by chance in a real program.
__device__ inline int begin(Words *words, Control *control, Place place)
{
    int item = blockIdx.x * blockDim.x + threadIdx.x;
    if (item % (wave_spacing * place.stride))
        return -1;
    int thread = place.first + item / (wave_spacing * place.stride), zero = 0;
    asm volatile("" : "+v"(zero)); // So that the loads are vector loads.
    const Words &same = words[zero];
    asm volatile("" ::"v"(same.beside_data), "v"(same.beside_flag), "v"(same.beside_other_flag));
    meet(&control->begun, thread, place.threads);
    return thread;
}

// No thread ends before all have their outcome, because the end of a kernel is a release.
__device__ inline void end(Control *control, Place place, int thread, Outcome outcome)
{
    __hip_atomic_store(&control->outcomes[thread], outcome, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    meet(&control->ended, thread, place.threads);
}

// In weak memory, a flag of too narrow a scope may never arrive. Elsewhere a thread must not ask whether the
// writer has finished, because the answer would order the test's accesses.
struct Patience {
    Control *control;
    bool gives_up;
    int writer, tries = 16;

    __device__ Patience(Control *control, Place place, int writer)
        : control(control), gives_up(place.gives_up), writer(writer)
    {
    }

    __device__ bool lasts()
    {
        __builtin_amdgcn_s_sleep(1);
        if (gives_up)
            tries -= peek(&control->ended) >> writer & 1;
        finish_accesses();
        return tries > 0;
    }
};

struct Litmus {
    const char *name;
    void (*kernel)(Words *, Control *, Place);
    int threads;
    int forbidden; // The number of threads with a stale value that the test counts on not having.
};

class Runner
{
  public:
    Runner(std::string placement, const std::string &memory, size_t slots)
        : placement(placement), slots(slots), rank(rank_from_environment())
    {
        if (rank.world_size != (placement == "ranks" ? 2 : 1))
            die(placement.c_str(), "wrong number of ranks");
        if (rank.world_size > 1)
            connection = connect_ranks(rank)[0];
        for (int gpu : {0, 1}) {
            if (rank.world_size > 1 && gpu != rank.index)
                continue;
            HIP_CHECK(hipSetDevice(gpu));
            HIP_CHECK(hipDeviceEnablePeerAccess(1 - gpu, 0));
            for (int i = 0; i < (gpu ? 1 : max_threads); i++)
                HIP_CHECK(hipStreamCreateWithFlags(&streams[gpu][i], hipStreamNonBlocking));
        }
        words = static_cast<Words *>(allocate(memory, slots * sizeof(Words)));
        controls = static_cast<Control *>(allocate("uncached", slots * sizeof(Control)));
    }

    void launch(const Litmus &test, size_t slot)
    {
        auto start = [&](int gpu, int stream, int groups, int waves, int first, int stride) {
            if (rank.world_size > 1 && gpu != rank.index)
                return;
            HIP_CHECK(hipSetDevice(gpu));
            test.kernel<<<groups, waves * wave_spacing, 0, streams[gpu][stream]>>>(
                words + slot, controls + slot, Place{first, stride, test.threads, gives_up});
            HIP_CHECK(hipGetLastError());
        };
        int last = test.threads - 1;
        if (placement == "waves") {
            start(0, 0, 1, test.threads, 0, 1);
        } else if (placement == "one_xcd") { // Workgroups are dealt to the XCDs in turn.
            start(0, 0, last * xcds + 1, 1, 0, xcds);
        } else if (placement == "xcds") {
            start(0, 0, test.threads, 1, 0, 1);
        } else if (placement == "streams") {
            for (int thread = 0; thread <= last; thread++)
                start(0, thread, 1, 1, thread, 1);
        } else if (placement == "gpus" || placement == "ranks") {
            start(0, 0, last, 1, 0, 1);
            start(1, 0, 1, 1, last, 1);
        } else {
            die(placement.c_str(), "no such placement");
        }
    }

    // Empty on the second rank.
    std::vector<Control> finish()
    {
        for (auto &of_gpu : streams)
            for (hipStream_t stream : of_gpu)
                if (stream)
                    HIP_CHECK(hipStreamSynchronize(stream));
        meet_other_rank();
        std::vector<Control> results(rank.index == 0 ? slots : 0);
        HIP_CHECK(hipMemcpy(results.data(), controls, results.size() * sizeof(Control), hipMemcpyDefault));
        return results;
    }

  private:
    void meet_other_rank()
    {
        if (rank.world_size > 1) {
            send_whole(connection, true);
            receive_whole<bool>(connection);
        }
    }

    void *allocate(const std::string &memory, size_t bytes)
    {
        int owner = memory.rfind("peer_", 0) == 0;
        std::string kind = memory.substr(owner ? strlen("peer_") : 0);
        void *pointer;
        if (rank.world_size > 1 && rank.index != owner) {
            auto handle = receive_whole<hipIpcMemHandle_t>(connection);
            HIP_CHECK(hipIpcOpenMemHandle(&pointer, handle, hipIpcMemLazyEnablePeerAccess));
            return pointer;
        }
        HIP_CHECK(hipSetDevice(owner));
        bytes += -bytes % 4096; // On RDNA 4, ROCr shares uncached memory only in whole pages.
        if (kind == "coarse")
            HIP_CHECK(hipMalloc(&pointer, bytes));
        else if (kind == "fine")
            HIP_CHECK(hipExtMallocWithFlags(&pointer, bytes, hipDeviceMallocFinegrained));
        else if (kind == "uncached")
            HIP_CHECK(hipExtMallocWithFlags(&pointer, bytes, hipDeviceMallocUncached));
        else if (kind == "host")
            HIP_CHECK(hipHostMalloc(&pointer, bytes, hipHostMallocCoherent | hipHostMallocPortable));
        else
            die(memory.c_str(), "no such memory");
        HIP_CHECK(hipMemset(pointer, 0, bytes));
        HIP_CHECK(hipDeviceSynchronize());
        if (rank.world_size > 1) {
            hipIpcMemHandle_t handle;
            HIP_CHECK(hipIpcGetMemHandle(&handle, pointer));
            send_whole(connection, handle);
        }
        return pointer;
    }

    std::string placement;
    size_t slots;
    Rank rank;
    bool gives_up = std::getenv("LITMUS_GIVE_UP");
    int connection = -1;
    hipStream_t streams[2][max_threads] = {};
    Words *words;
    Control *controls;
};

inline int run_litmus(int argc, char **argv, const std::vector<Litmus> &all)
{
    int rounds = argc < 4 ? 0 : std::atoi(argv[3]);
    if (rounds < 1)
        die(argv[0], "give PLACEMENT MEMORY ROUNDS [NAME...]");
    std::vector<Litmus> tests = argc == 4 ? all : std::vector<Litmus>();
    for (int i = 4; i < argc; i++) {
        auto named =
            std::find_if(all.begin(), all.end(), [&](auto &test) { return !strcmp(test.name, argv[i]); });
        if (named == all.end())
            die(argv[i], "no such test");
        tests.push_back(*named);
    }

    Runner runner(argv[1], argv[2], tests.size() * rounds);
    for (size_t slot = 0; slot < tests.size() * rounds; slot++)
        runner.launch(tests[slot / rounds], slot);
    std::vector<Control> results = runner.finish();

    for (size_t i = 0; i < results.size() / rounds; i++) {
        int forbidden = 0, unseen = 0;
        for (int round = 0; round < rounds; round++) {
            const int *outcomes = results[i * rounds + round].outcomes;
            forbidden += std::count(outcomes, outcomes + max_threads, STALE) == tests[i].forbidden;
            unseen += std::count(outcomes, outcomes + max_threads, UNSEEN) > 0;
        }
        std::printf("%s %d %d\n", tests[i].name, forbidden, unseen);
    }
    return EXIT_SUCCESS;
}
