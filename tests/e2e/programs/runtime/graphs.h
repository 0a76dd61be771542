// Graphs, captured from streams and built node by node.
#pragma once

#include "fixtures.h"
#include "streams.h"

using Graph = Owned<hipGraph_t, hipGraphDestroy>;

struct GraphExec : Owned<hipGraphExec_t, hipGraphExecDestroy> {
    explicit GraphExec(hipGraph_t graph)
    {
        HIP_CHECK(hipGraphInstantiate(&handle, graph, nullptr, nullptr, 0));
    }

    void run(hipStream_t stream) const
    {
        HIP_CHECK(hipGraphLaunch(handle, stream));
        HIP_CHECK(hipStreamSynchronize(stream));
    }
};

template <typename Work> void capture(Graph &graph, hipStream_t stream, Work work)
{
    HIP_CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    work();
    HIP_CHECK(hipStreamEndCapture(stream, &graph.handle));
}

CASE(captured_graph_replays)
{
    Stream stream;
    DeviceWords number;
    Graph graph;
    capture(graph, stream, [&] {
        for (int digit = 1; digit <= 3; digit++)
            append_digit<<<1, 1, 0, stream>>>(number, digit);
    });
    EXPECT_EQUAL(word_at(number), 0);
    GraphExec executable(graph);
    for (int replay = 0; replay < 3; replay++)
        HIP_CHECK(hipGraphLaunch(executable, stream));
    EXPECT_EQUAL(word_at(number), 123123123);
}

CASE(captured_graph_forks_and_joins)
{
    constexpr int count = 5000;
    Stream trunk, branch;
    Event fork, join;
    DeviceWords left(count), right(count);
    PinnedWords results(2 * count);
    Graph graph;
    capture(graph, trunk, [&] {
        fill_on_gpu(left, count, 1, trunk);
        HIP_CHECK(hipMemcpyAsync(right, left, 4 * count, hipMemcpyDeviceToDevice, trunk));
        HIP_CHECK(hipEventRecord(fork, trunk));
        HIP_CHECK(hipStreamWaitEvent(branch, fork));
        add_on_gpu(left, count, 10, trunk);
        add_on_gpu(right, count, 20, branch);
        HIP_CHECK(hipEventRecord(join, branch));
        HIP_CHECK(hipStreamWaitEvent(trunk, join));
        HIP_CHECK(hipMemcpyAsync(&results[0], left, 4 * count, hipMemcpyDeviceToHost, trunk));
        HIP_CHECK(hipMemcpyAsync(&results[count], right, 4 * count, hipMemcpyDeviceToHost, trunk));
    });
    GraphExec(graph).run(trunk);
    EXPECT(has_pattern(&results[0], count, 11));
    EXPECT(has_pattern(&results[count], count, 21));
}

CASE(built_graph_runs_every_kind_of_node_and_takes_new_arguments)
{
    Stream stream;
    DeviceWords number;
    PinnedWords result;
    Graph graph, child;
    capture(child, stream, [&] { append_digit<<<1, 1, 0, stream>>>(result, 4); });

    unsigned digit = 3;
    void *arguments[] = {&number.handle, &digit};
    hipMemsetParams memset = {number, 4, 1, 0, 1, 1};
    hipKernelNodeParams kernel = {dim3(1), nullptr, (void *)append_digit, dim3(1), arguments, 0};
    hipHostNodeParams host = {append_two_on_host, result};
    hipGraphNode_t nodes[5];
    HIP_CHECK(hipGraphCreate(&graph.handle, 0));
    HIP_CHECK(hipGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &memset));
    HIP_CHECK(hipGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &kernel));
    HIP_CHECK(hipGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, result, number, 4, hipMemcpyDefault));
    HIP_CHECK(hipGraphAddHostNode(&nodes[3], graph, &nodes[2], 1, &host));
    HIP_CHECK(hipGraphAddChildGraphNode(&nodes[4], graph, &nodes[3], 1, child));

    GraphExec executable(graph);
    executable.run(stream);
    EXPECT_EQUAL(result[0], 1324);

    digit = 7;
    HIP_CHECK(hipGraphExecKernelNodeSetParams(executable, nodes[1], &kernel));
    executable.run(stream);
    EXPECT_EQUAL(result[0], 1724);
}

CASE(captured_graph_allocates_and_frees)
{
    constexpr int count = 5000;
    Stream stream;
    DeviceWords result(count);
    Graph graph;
    capture(graph, stream, [&] {
        unsigned *temporary;
        HIP_CHECK(hipMallocAsync(&temporary, 4 * count, stream));
        HIP_CHECK(hipMemcpyAsync(temporary, result, 4 * count, hipMemcpyDeviceToDevice, stream));
        add_on_gpu(temporary, count, 1, stream);
        HIP_CHECK(hipMemcpyAsync(result, temporary, 4 * count, hipMemcpyDeviceToDevice, stream));
        HIP_CHECK(hipFreeAsync(temporary, stream));
    });
    fill_on_gpu(result, count, 0, stream);
    GraphExec executable(graph);
    executable.run(stream);
    executable.run(stream);
    EXPECT(downloads_as_pattern(result, count, 2));
}
