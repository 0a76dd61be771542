// Mistakes between ranks that `--check collectives` names, each beside its correction. Run it on two or more
// ranks. docs/debugging.md shows the reports.
// hipcc: -g -lrccl
#include "device_array.h"
#include "mistake.h"
#include "rendezvous.h"

constexpr size_t count = 409600;

struct Job {
    Rank rank = rank_from_environment();
    ncclComm_t world = join_communicator(rank);
    DeviceArray from{count}, to{count};
    hipStream_t stream = new_stream();

    static hipStream_t new_stream()
    {
        hipStream_t made;
        HIP_CHECK(hipStreamCreateWithFlags(&made, hipStreamNonBlocking));
        return made;
    }

    // The last rank makes the mistakes.
    bool errs(bool fixed) const
    {
        return !fixed && rank.index == rank.world_size - 1;
    }

    void finish() const
    {
        HIP_CHECK(hipStreamSynchronize(stream));
    }
};

static Job *job;

__global__ void halve(float *values)
{
    values[threadIdx.x] /= 2;
}

// These complete, with wrong results.

MISTAKE(counts_differ)
{
    size_t own = job->errs(fixed) ? count - 2 : count;
    RCCL_CHECK(ncclAllReduce(job->from.data, job->to.data, own, ncclFloat, ncclSum, job->world, job->stream));
    job->finish();
}

MISTAKE(types_differ)
{
    ncclDataType_t type = job->errs(fixed) ? ncclInt32 : ncclFloat32;
    RCCL_CHECK(ncclAllReduce(job->from.data, job->to.data, 64, type, ncclSum, job->world, job->stream));
    job->finish();
}

MISTAKE(operators_differ)
{
    ncclRedOp_t reduction = job->errs(fixed) ? ncclMax : ncclSum;
    RCCL_CHECK(
        ncclAllReduce(job->from.data, job->to.data, 64, ncclFloat, reduction, job->world, job->stream));
    job->finish();
}

MISTAKE(transfer_types_differ)
{
    int size = job->rank.world_size, next = (job->rank.index + 1) % size;
    int previous = (job->rank.index + size - 1) % size;
    ncclDataType_t received = job->errs(fixed) ? ncclInt32 : ncclFloat32;
    RCCL_CHECK(ncclGroupStart());
    RCCL_CHECK(ncclSend(job->from.data, 64, ncclFloat32, next, job->world, job->stream));
    RCCL_CHECK(ncclRecv(job->to.data, 64, received, previous, job->world, job->stream));
    RCCL_CHECK(ncclGroupEnd());
    job->finish();
}

// Captures a kernel, an all-reduce of 16 values, the kernel again, and an all-reduce of `last_count`.
static hipGraphExec_t capture_step(size_t last_count)
{
    float *data = job->to.data;
    HIP_CHECK(hipStreamBeginCapture(job->stream, hipStreamCaptureModeGlobal));
    for (size_t values : {size_t{16}, last_count}) {
        halve<<<1, 16, 0, job->stream>>>(data);
        RCCL_CHECK(ncclAllReduce(data, data, values, ncclFloat, ncclSum, job->world, job->stream));
    }
    hipGraph_t graph;
    hipGraphExec_t step;
    HIP_CHECK(hipStreamEndCapture(job->stream, &graph));
    HIP_CHECK(hipGraphInstantiateWithFlags(&step, graph, 0));
    HIP_CHECK(hipGraphDestroy(graph));
    return step;
}

// Every rank captures the same two graphs, but one rank replays the other one.
MISTAKE(graphs_differ)
{
    hipGraphExec_t large = capture_step(count), small = capture_step(count - 2);
    HIP_CHECK(hipGraphLaunch(job->errs(fixed) ? small : large, job->stream));
    job->finish();
    HIP_CHECK(hipGraphExecDestroy(large));
    HIP_CHECK(hipGraphExecDestroy(small));
}

// These may hang.

// One rank makes the first call of a step directly, and forgets the second.
MISTAKE(half_of_a_graph)
{
    hipGraphExec_t step = capture_step(32);
    HIP_CHECK(hipGraphLaunch(step, job->stream));
    if (job->errs(fixed))
        RCCL_CHECK(
            ncclAllReduce(job->to.data, job->to.data, 16, ncclFloat, ncclSum, job->world, job->stream));
    else
        HIP_CHECK(hipGraphLaunch(step, job->stream));
    job->finish();
    HIP_CHECK(hipGraphExecDestroy(step));
}

MISTAKE(roots_differ)
{
    int root = job->errs(fixed) ? job->rank.index : 0;
    RCCL_CHECK(ncclBroadcast(job->from.data, job->to.data, 64, ncclFloat, root, job->world, job->stream));
    job->finish();
}

MISTAKE(functions_differ)
{
    if (job->errs(fixed))
        RCCL_CHECK(ncclAllGather(job->from.data, job->to.data, 64, ncclFloat, job->world, job->stream));
    else
        RCCL_CHECK(
            ncclAllReduce(job->from.data, job->to.data, 64, ncclInt32, ncclSum, job->world, job->stream));
    job->finish();
}

MISTAKE(one_rank_stops_early)
{
    for (int step = job->errs(fixed); step < 3; step++)
        RCCL_CHECK(
            ncclAllReduce(job->from.data, job->to.data, 32, ncclFloat, ncclSum, job->world, job->stream));
    job->finish();
}

MISTAKE(send_without_receive)
{
    int last = job->rank.world_size - 1;
    if (job->rank.index == 0)
        RCCL_CHECK(ncclSend(job->from.data, count, ncclFloat, last, job->world, job->stream));
    if (job->rank.index == last && fixed)
        RCCL_CHECK(ncclRecv(job->to.data, count, ncclFloat, 0, job->world, job->stream));
    // Those that wait here for rank 0 are not at fault.
    RCCL_CHECK(ncclAllReduce(job->from.data, job->to.data, 1, ncclFloat, ncclSum, job->world, job->stream));
    job->finish();
}

MISTAKE(opposite_orders)
{
    ncclComm_t first = job->world, second;
    RCCL_CHECK(ncclCommSplit(job->world, 0, job->rank.index, &second, nullptr));
    ncclComm_t made = second;
    if (job->errs(fixed))
        std::swap(first, second);
    RCCL_CHECK(ncclAllReduce(job->from.data, job->to.data, 16, ncclFloat, ncclSum, first, job->stream));
    RCCL_CHECK(ncclAllReduce(job->from.data, job->to.data, 16, ncclFloat, ncclSum, second, job->stream));
    job->finish();
    RCCL_CHECK(ncclCommDestroy(made));
}

// One rank's bad call is refused, and it tries again. That is no finding.
MISTAKE(handled_error)
{
    float *data = job->to.data;
    if (job->errs(fixed) &&
        ncclBroadcast(data, data, 8, ncclFloat, 1000, job->world, job->stream) == ncclSuccess)
        die("ncclBroadcast", "it took a root that does not exist");
    RCCL_CHECK(ncclBroadcast(data, data, 8, ncclFloat, 0, job->world, job->stream));
    job->finish();
}

int main(int argc, char **argv)
{
    Job joined;
    job = &joined;
    int status = make_mistakes(argc, argv);
    RCCL_CHECK(ncclCommDestroy(joined.world));
    return status;
}
