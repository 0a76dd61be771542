// Checks what RCCL's collectives promise, against exact values, and appends the verdicts to a CSV file.
//
//   contracts DIRECTORY      on every rank; writes DIRECTORY/rankN.csv
//
// hipcc: -lrccl

#include <string>
#include <vector>

#include "device_array.h"
#include "rendezvous.h"

using Values = std::vector<float>;

constexpr int COUNT = 1000; // elements for each rank
constexpr int ROOT = 1;
constexpr int MAX_RANKS = 18; // with more, sums pass 2^24 and are rounded
constexpr float UNTOUCHED = -1;

// Elements first to first + count of a rank's input. They are small integers, so that sums are exact.
static Values input_of(int rank, int first, int count)
{
    Values values;
    for (int i = first; i < first + count; i++)
        values.push_back(100'000 * rank + i);
    return values;
}

static void append(Values &values, const Values &more)
{
    values.insert(values.end(), more.begin(), more.end());
}

// Each contract returns whether it held on this rank.
class Contracts
{
  public:
    Contracts(const Rank &rank, ncclComm_t communicator)
        : rank(rank.index), ranks(rank.world_size), communicator(communicator)
    {
    }

    bool all_reduce(bool in_place) const
    {
        DeviceArray input(input_of(rank, 0, COUNT)), separate(COUNT), &output = in_place ? input : separate;
        RCCL_CHECK(ncclAllReduce(input.data, output.data, COUNT, ncclFloat, ncclSum, communicator, nullptr));
        return output.download() == sum_of_inputs(0, COUNT);
    }

    bool all_gather(bool in_place) const
    {
        Values expected, own_part_only;
        for (int peer = 0; peer < ranks; peer++) {
            append(expected, input_of(peer, 0, COUNT));
            append(own_part_only,
                   in_place && peer == rank ? input_of(rank, 0, COUNT) : Values(COUNT, UNTOUCHED));
        }
        DeviceArray separate(input_of(rank, 0, COUNT)), output(own_part_only);
        float *input = in_place ? output.data + rank * COUNT : separate.data;
        RCCL_CHECK(ncclAllGather(input, output.data, COUNT, ncclFloat, communicator, nullptr));
        return output.download() == expected;
    }

    bool reduce_scatter(bool in_place) const
    {
        DeviceArray input(input_of(rank, 0, ranks * COUNT)), separate(COUNT),
            &output = in_place ? input : separate;
        int offset = in_place ? rank * COUNT : 0;
        RCCL_CHECK(ncclReduceScatter(input.data, output.data + offset, COUNT, ncclFloat, ncclSum,
                                     communicator, nullptr));
        Values all = output.download();
        return Values(all.begin() + offset, all.begin() + offset + COUNT) ==
               sum_of_inputs(rank * COUNT, COUNT);
    }

    bool broadcast(bool in_place) const
    {
        DeviceArray input(input_of(rank, 0, COUNT)), separate(COUNT), &output = in_place ? input : separate;
        RCCL_CHECK(ncclBroadcast(input.data, output.data, COUNT, ncclFloat, ROOT, communicator, nullptr));
        return output.download() == input_of(ROOT, 0, COUNT);
    }

    bool reduce_with_null_off_root() const
    {
        DeviceArray input(input_of(rank, 0, COUNT)), output(COUNT);
        RCCL_CHECK(ncclReduce(input.data, rank == ROOT ? output.data : nullptr, COUNT, ncclFloat, ncclSum,
                              ROOT, communicator, nullptr));
        return input.download() == input_of(rank, 0, COUNT) &&
               (rank != ROOT || output.download() == sum_of_inputs(0, COUNT));
    }

    bool zero_elements() const
    {
        DeviceArray input(COUNT), output(Values(COUNT, UNTOUCHED));
        RCCL_CHECK(ncclAllReduce(input.data, output.data, 0, ncclFloat, ncclSum, communicator, nullptr));
        return output.download() == Values(COUNT, UNTOUCHED);
    }

    bool even_all_to_all() const
    {
        Values expected;
        for (int peer = 0; peer < ranks; peer++)
            append(expected, input_of(peer, rank * COUNT, COUNT));
        DeviceArray input(input_of(rank, 0, ranks * COUNT)), output(ranks * COUNT);
        RCCL_CHECK(ncclAllToAll(input.data, output.data, COUNT, ncclFloat, communicator, nullptr));
        return output.download() == expected;
    }

    // Some pairs exchange nothing, and no pair the same amount in both directions.
    bool uneven_all_to_all() const
    {
        auto count = [](int from, int to) { return (from + 2 * to) % 5 * 111; };
        Values expected;
        std::vector<size_t> send_counts, send_offsets, receive_counts, receive_offsets;
        for (int peer = 0; peer < ranks; peer++) {
            send_counts.push_back(count(rank, peer));
            send_offsets.push_back(peer * COUNT);
            receive_counts.push_back(count(peer, rank));
            receive_offsets.push_back(expected.size());
            append(expected, input_of(peer, rank * COUNT, count(peer, rank)));
        }
        DeviceArray input(input_of(rank, 0, ranks * COUNT)), output(expected.size());
        RCCL_CHECK(ncclAllToAllv(input.data, send_counts.data(), send_offsets.data(), output.data,
                                 receive_counts.data(), receive_offsets.data(), ncclFloat, communicator,
                                 nullptr));
        return output.download() == expected;
    }

    bool send_receive_ring() const
    {
        int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
        DeviceArray input(input_of(rank, 0, COUNT)), output(COUNT);
        RCCL_CHECK(ncclGroupStart());
        RCCL_CHECK(ncclSend(input.data, COUNT, ncclFloat, next, communicator, nullptr));
        RCCL_CHECK(ncclRecv(output.data, COUNT, ncclFloat, previous, communicator, nullptr));
        RCCL_CHECK(ncclGroupEnd());
        return output.download() == input_of(previous, 0, COUNT);
    }

    bool invalid_root_is_refused() const
    {
        DeviceArray buffer(COUNT);
        return ncclBroadcast(buffer.data, buffer.data, COUNT, ncclFloat, ranks, communicator, nullptr) ==
               ncclInvalidArgument;
    }

  private:
    Values sum_of_inputs(int first, int count) const
    {
        Values sums(count);
        for (int peer = 0; peer < ranks; peer++) {
            Values terms = input_of(peer, first, count);
            for (int i = 0; i < count; i++)
                sums[i] += terms[i];
        }
        return sums;
    }

    int rank, ranks;
    ncclComm_t communicator;
};

int main(int argc, char **argv)
{
    Rank rank = rank_from_environment();
    if (argc != 2 || rank.world_size <= ROOT || rank.world_size > MAX_RANKS)
        die("usage", "contracts DIRECTORY, on 2 to 18 ranks");
    std::string path = std::string(argv[1]) + "/rank" + std::to_string(rank.index) + ".csv";
    FILE *csv = std::fopen(path.c_str(), "a");
    if (!csv)
        die(path.c_str(), std::strerror(errno));

    auto record = [&](const std::string &contract, bool held) {
        std::fprintf(csv, "native,%s,%s\n", contract.c_str(), held ? "pass" : "fail");
        std::fflush(csv);
    };

    ncclComm_t communicator = join_communicator(rank);
    Contracts contracts(rank, communicator);
    for (bool in_place : {false, true}) {
        std::string place = in_place ? " in place" : " out of place";
        record("all-reduce" + place, contracts.all_reduce(in_place));
        record("all-gather" + place, contracts.all_gather(in_place));
        record("reduce-scatter" + place, contracts.reduce_scatter(in_place));
        record("broadcast" + place, contracts.broadcast(in_place));
    }
    record("reduce writes only on the root", contracts.reduce_with_null_off_root());
    record("zero elements", contracts.zero_elements());
    record("even all-to-all", contracts.even_all_to_all());
    record("uneven all-to-all", contracts.uneven_all_to_all());
    record("send and receive in a ring", contracts.send_receive_ring());
    record("invalid root is refused", contracts.invalid_root_is_refused());
    record("all-reduce after the refusal", contracts.all_reduce(false));
    RCCL_CHECK(ncclCommDestroy(communicator));
}
