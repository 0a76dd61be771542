// Times RCCL's all-reduce of one float and of 64 MiB. Rank 0 prints a line of JSON for each.
// hipcc: -lrccl
#include <thread>

#include "hip_device.h"
#include "measurement.h"
#include "rendezvous.h"

// What an all-reduce has to do: add all inputs, and copy the sum to every output. A thread for each core.
static void reduce_on_host(std::vector<std::vector<float>> &outputs,
                           const std::vector<std::vector<float>> &inputs)
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    size_t share = inputs[0].size() / CPU_COUNT(&cores) + 1;
    std::vector<std::thread> threads;
    for (size_t first = 0; first < inputs[0].size(); first += share) {
        threads.emplace_back([&, first] {
            size_t count = std::min(share, inputs[0].size() - first);
            float *sum = &outputs[0][first];
            for (size_t rank = 1; rank < inputs.size(); rank++) {
                const float *so_far = rank == 1 ? &inputs[0][first] : sum, *added = &inputs[rank][first];
                for (size_t i = 0; i < count; i++)
                    sum[i] = so_far[i] + added[i];
            }
            for (size_t rank = 1; rank < outputs.size(); rank++)
                std::memcpy(&outputs[rank][first], sum, count * sizeof(float));
        });
    }
    for (std::thread &thread : threads)
        thread.join();
}

// All ranks must make the same number of calls, so that is fixed, and rank 0's best time counts.
static void measure(const Rank &rank, ncclComm_t communicator, const char *size, size_t count, int calls)
{
    Buffer input(filled<float>(count, eighths(rank.index))), output(std::vector<float>(count, 1));
    Measurement measurement("all-reduce of " + std::string(size) + ", " + std::to_string(rank.world_size) +
                                " ranks",
                            count * sizeof(float), "B");
    double best = INFINITY;
    for (int call = 0; call < calls; call++) {
        best = std::fmin(best, seconds_of([&] {
                             RCCL_CHECK(ncclAllReduce(input.device, output.device, count, ncclFloat, ncclSum,
                                                      communicator, nullptr));
                             finish();
                         }));
    }
    if (rank.index != 0)
        return;
    measurement.note(DEVICE, best);
    std::vector<std::vector<float>> inputs, outputs(rank.world_size, output.host);
    for (int other = 0; other < rank.world_size; other++)
        inputs.push_back(filled<float>(count, eighths(other)));
    reduce_on_host(outputs, inputs);
    if (count > 1)
        measurement.time("host loop", [&] { reduce_on_host(outputs, inputs); });
    measurement.check(output.download(), outputs.back());
    measurement.report();
}

int main()
{
    Rank rank = rank_from_environment();
    if (rank.world_size < 2)
        die("all_reduce", "it needs two ranks or more");
    ncclComm_t communicator = join_communicator(rank);
    measure(rank, communicator, "one float", 1, 200);
    measure(rank, communicator, "64 MiB", 16 << 20, 80 / rank.world_size);
    RCCL_CHECK(ncclCommDestroy(communicator));
}
