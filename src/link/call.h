/* One call of RCCL's, as the program made it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Journals store these numbers. */
enum mg_operation {
    MG_CALL_ALL_GATHER,
    MG_CALL_ALL_REDUCE,
    MG_CALL_ALL_TO_ALL,
    MG_CALL_ALL_TO_ALL_V,
    MG_CALL_BROADCAST,
    MG_CALL_GATHER,
    MG_CALL_REDUCE,
    MG_CALL_REDUCE_SCATTER,
    MG_CALL_SCATTER,
    MG_CALL_SPLIT,
    MG_CALL_SEND,
    MG_CALL_RECEIVE,
    MG_CALL_JOIN, /* ncclCommInitRank, its variants, and ncclCommGrow. */

    /* These are only named in hang reports. */
    MG_CALL_CREATE_DEVICE_COMMUNICATOR,
    MG_CALL_PUT_SIGNAL,
    MG_CALL_REGISTER_WINDOW,
    MG_CALL_RESUME,
    MG_CALL_SHRINK,
    MG_CALL_SIGNAL,
    MG_CALL_SUSPEND,
    MG_CALL_WAIT_SIGNAL,
    MG_CALL_OPERATIONS,
};

#define MG_CALL_NO_VALUE (-1)

/* Stands for any operator that the program has made, whose number differs from rank to rank. */
#define MG_CALL_OWN_REDUCTION 5

struct mg_call {
    uint64_t communicator;         /* The same number on all of its ranks. */
    uint32_t rank, size;           /* In the communicator. */
    uint32_t operation;            /* enum mg_operation */
    int32_t type, reduction, root; /* RCCL's numbers, or MG_CALL_NO_VALUE. A transfer's root is its peer. */
    int64_t count;                 /* Or MG_CALL_NO_VALUE. */
    uint64_t number;               /* Among the communicator's collectives, from 1. 0 for the others. */
};

static inline bool mg_call_is_transfer(const struct mg_call *call)
{
    return call->operation == MG_CALL_SEND || call->operation == MG_CALL_RECEIVE;
}

static inline uint32_t mg_call_sender(const struct mg_call *transfer)
{
    return transfer->operation == MG_CALL_SEND ? transfer->rank : (uint32_t)transfer->root;
}

static inline uint32_t mg_call_receiver(const struct mg_call *transfer)
{
    return transfer->operation == MG_CALL_SEND ? (uint32_t)transfer->root : transfer->rank;
}

static inline bool mg_call_is_collective(const struct mg_call *call)
{
    return call->operation < MG_CALL_SEND;
}

/* RCCL's calls also fill and copy with HIP's kernels, and a graph holds the program's own. */
static inline bool mg_call_is_rccl_kernel(const char *name)
{
    return strstr(name, "nccl") || strstr(name, "rccl") || strstr(name, "msccl");
}
