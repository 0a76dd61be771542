// Kernels that race on paper and are right on a GPU, whose waves leave a barrier together and keep pace.
// hipcc: --offload-arch=gfx950 --offload-arch=gfx1151

#include <hip/hip_runtime.h>

#include "cases.h"

constexpr unsigned THREADS = 256, WORDS = 4, OLD = 16, NEW = 4;

struct Memory {
    unsigned words[WORDS], other[THREADS], seen[THREADS];
};

enum Shape {
    AT_A_LOOP_HEAD,
    IN_A_LOOP_WITHOUT_BARRIERS,
    AFTER_LONG_WORK,
    AFTER_REREADING_A_WORD,
    IN_ANOTHER_BRANCH,
    IN_CALLS,
    AFTER_WRITES_OF_THEIR_OWN,
    WRITE_COMES_FIRST,
};

// Returns `value`, some instructions for each round later. The compiler moves no access across it.
__device__ unsigned work(unsigned rounds, unsigned value)
{
#pragma nounroll
    for (unsigned round = 0; round < rounds; round++)
        asm volatile("v_mov_b32 %0, %0" : "+v"(value)::"memory");
    return value;
}

__device__ __noinline__ unsigned read_in_a_call(const unsigned *word)
{
    return work(2, *word);
}

__device__ __noinline__ void write_in_a_call(unsigned *word, unsigned value)
{
    *word = work(2, value);
}

// Every thread reads a word, which `writer` overwrites well afterwards with no barrier between.
__device__ __forceinline__ unsigned race(Shape shape, unsigned writer, unsigned *words, Memory *memory)
{
    bool writes = threadIdx.x == writer, is_beside_writer = threadIdx.x / warpSize == writer / warpSize;
    unsigned seen = OLD;
    switch (shape) {
    case AT_A_LOOP_HEAD: // As in rocSOLVER's Cholesky factorisation.
#pragma nounroll
        for (unsigned i = 0; i < WORDS; i++) {
            unsigned root = sqrt(double(words[i]));
            if (writes)
                words[i] = root;
            __syncthreads();
            seen = min(seen, root * root);
        }
        return seen;
    case IN_A_LOOP_WITHOUT_BARRIERS:
#pragma nounroll
        for (unsigned i = 0; i < WORDS; i++) {
            seen = work(30, min(seen, words[i]));
            if (writes)
                words[i] = NEW;
        }
        return seen;
    case AFTER_LONG_WORK:
        work(5000, 0);
        break;
    case AFTER_REREADING_A_WORD:
#pragma nounroll
        for (unsigned i = 0; i < 501; i++)
            work(1, __hip_atomic_load(&words[1], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT));
        break;
    case IN_ANOTHER_BRANCH:
        if (!is_beside_writer)
            return work(200, 0) + words[0];
        work(300, 0);
        if (writes)
            words[0] = NEW;
        return OLD;
    case IN_CALLS:
        seen = read_in_a_call(words);
        if (writes)
            write_in_a_call(words, seen - OLD + NEW);
        return seen;
    case AFTER_WRITES_OF_THEIR_OWN: // The writer runs fewer instructions, but it waits for memory.
        if (!is_beside_writer)
            memory->other[threadIdx.x] = work(6, 0);
        seen = work(1, words[0]);
        if (writes)
            words[0] = memory->other[writer + seen / 32] + NEW;
        return seen;
    case WRITE_COMES_FIRST: // Holding the write for its siblings must not let their later reads overtake it.
        work(1, words[1]);
        if (threadIdx.x == 0)
            words[0] = NEW;
        work(100, 0);
        return words[0] - NEW + OLD;
    }
    seen = work(4, words[0]);
    if (writes)
        words[0] = NEW;
    return seen;
}

__global__ void race_in_lds(Shape shape, unsigned writer, Memory *memory)
{
    __shared__ unsigned words[WORDS];
    if (threadIdx.x < WORDS)
        words[threadIdx.x] = OLD;
    __syncthreads();
    memory->seen[threadIdx.x] = race(shape, writer, words, memory);
    __syncthreads();
    if (threadIdx.x == 0)
        memory->words[0] = words[0];
}

// There is no barrier before this one: the waves have only started together.
__global__ void race_in_global_memory(Shape shape, unsigned writer, Memory *memory)
{
    memory->seen[threadIdx.x] = race(shape, writer, memory->words, memory);
}

static void run_every_shape(void (*kernel)(Shape, unsigned, Memory *))
{
    Memory *memory;
    HIP_CHECK(hipHostMalloc(&memory, sizeof *memory));
    for (int shape = 0; shape <= WRITE_COMES_FIRST; shape++) {
        for (unsigned writer : {0U, THREADS / 2, THREADS - 1}) {
            *memory = {{OLD, OLD, OLD, OLD}, {}, {}};
            kernel<<<1, THREADS>>>(Shape(shape), writer, memory);
            HIP_CHECK(hipDeviceSynchronize());
            EXPECT(memory->words[0] != OLD);
            unsigned wrong = 0;
            for (unsigned seen : memory->seen)
                wrong += seen != OLD;
            std::printf("shape %d, writer %u: %u wrong\n", shape, writer, wrong);
        }
    }
    HIP_CHECK(hipHostFree(memory));
}

CASE(in_lds)
{
    run_every_shape(race_in_lds);
}

CASE(in_global_memory)
{
    run_every_shape(race_in_global_memory);
}

// As in rccl-tests' all-to-all through GIN: each workgroup notes a count, which grows once the first has
// signalled.
template <bool is_atomic> __global__ void note_count_then_signal(unsigned *count, unsigned *seen)
{
    unsigned before = __hip_atomic_load(count, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    seen[blockIdx.x] = before;
    __syncthreads();
    if (blockIdx.x != 0 || threadIdx.x != 0)
        return;
    unsigned after = work(2000, before + 1); // The time that a network would take.
    if (is_atomic)
        __hip_atomic_fetch_max(count, after, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
    else
        __hip_atomic_store(count, after, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

SCENARIO(a_small_grid_starts_together)
{
    constexpr unsigned GROUPS = 16;
    unsigned *words, late = 0;
    HIP_CHECK(hipHostMalloc(&words, (1 + GROUPS) * sizeof *words));
    for (auto kernel : {note_count_then_signal<false>, note_count_then_signal<true>}) {
        words[0] = OLD;
        kernel<<<GROUPS, THREADS>>>(words, words + 1);
        HIP_CHECK(hipDeviceSynchronize());
        EXPECT(words[0] > OLD);
        for (unsigned group = 0; group < GROUPS; group++)
            late += words[1 + group] != OLD;
    }
    std::printf("%u late\n", late);
    HIP_CHECK(hipHostFree(words));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
