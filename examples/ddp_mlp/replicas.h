// The collectives that keep the ranks' replicas of the model in step.
#pragma once

#include "device_array.h"
#include "rendezvous.h"

// A lone rank leaves RCCL alone, and so also runs on GPUs that RCCL has no code for.
class Replicas
{
  public:
    explicit Replicas(const Rank &rank) : world_size(rank.world_size)
    {
        if (world_size > 1)
            communicator = join_communicator(rank);
        HIP_CHECK(hipStreamCreate(&stream));
    }

    Replicas(const Replicas &) = delete;

    ~Replicas()
    {
        if (communicator)
            RCCL_CHECK(ncclCommDestroy(communicator));
        HIP_CHECK(hipStreamDestroy(stream));
    }

    // Gives every rank the values of rank 0.
    void broadcast(DeviceArray &array) const
    {
        if (communicator)
            RCCL_CHECK(
                ncclBroadcast(array.data, array.data, array.count, ncclFloat, 0, communicator, stream));
    }

    // Gives every rank the sum over all ranks.
    void sum(DeviceArray &array) const
    {
        if (communicator)
            RCCL_CHECK(
                ncclAllReduce(array.data, array.data, array.count, ncclFloat, ncclSum, communicator, stream));
    }

    // Every rank's values, in rank order.
    std::vector<float> gather(const DeviceArray &array) const
    {
        if (!communicator)
            return array.download();
        DeviceArray all(array.count * world_size);
        RCCL_CHECK(ncclAllGather(array.data, all.data, array.count, ncclFloat, communicator, stream));
        return all.download();
    }

    hipStream_t stream; // the collectives are queued here, in order with the kernels

  private:
    int world_size;
    ncclComm_t communicator = nullptr;
};
