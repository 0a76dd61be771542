/* The process's calls of RCCL: kept for hang reports, and under --check collectives sent to the monitor.
 *
 * A thread adds the calls of a batch, submits it just before RCCL acts on it, and then settles it. */
#pragma once

#include "link/messages.h"

#define MG_CALLS_ALL_PARTS UINT32_MAX

/* A call, with what only its own process knows of it. */
struct mg_host_call {
    struct mg_call call;
    const void *handle; /* The ncclComm_t, or NULL for MG_CALL_JOIN. */
    const void *caller;
    bool is_captured; /* It goes into a graph, and counts only when that is launched. */
    uint64_t capture; /* HIP's id of that capture. */
    uint32_t part;    /* In a graph's replay, which of the captured batches it is from. */
};

/* `handle` is the ncclComm_t. `call` gives its communicator, rank and size. */
void mg_calls_join(const void *handle, const struct mg_call *call, const void *caller);
void mg_calls_leave(const void *handle, bool aborted);

/* Its unfinished calls are cancelled, but the handle stays valid. */
void mg_calls_revoke(const void *handle);

/* The id of the communicator that `handle` grows into now. */
uint64_t mg_calls_grow(const void *handle);

/* The ranks that its next growth adds will know the new communicator as `alias`. */
void mg_calls_announce_growth(const void *handle, uint64_t alias);

/* Fills in the communicator, rank and size. Returns false if the making of the communicator was not seen. */
bool mg_calls_identify(const void *handle, struct mg_call *call);

/* Gives a collective its number. */
void mg_calls_add(struct mg_host_call *made);
void mg_calls_submit(void);

/* The packets from `first` to before `end` went into a queue for that part of the batch. */
void mg_calls_note_packets(uint32_t part, uint32_t queue, uint64_t first, uint64_t end);
void mg_calls_settle(bool accepted);

void mg_calls_take_heartbeat(struct mg_link_heartbeat *heartbeat);

/* Parts of a snapshot: the calls that host threads are in, and those that put a packet into a queue. */
void mg_calls_send_unreturned(void);
void mg_calls_send_launchers(uint32_t queue, uint64_t packet);
