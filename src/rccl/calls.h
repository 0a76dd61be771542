/* The process's calls of RCCL: kept for hang reports, and under --check collectives sent to the monitor.
 *
 * A thread adds the calls of a batch, submits it just before RCCL acts on it, and then settles it. */
#pragma once

#include "link/messages.h"

/* `handle` is the ncclComm_t. `call` gives its communicator, rank and size. */
void mg_calls_join(const void *handle, const struct mg_call *call, const void *caller);
void mg_calls_leave(const void *handle, bool aborted);

/* Fills in the communicator, rank and size. Returns false if the making of the communicator was not seen. */
bool mg_calls_identify(const void *handle, struct mg_call *call);

/* Gives a collective its number. `handle` is NULL for MG_CALL_JOIN. */
void mg_calls_add(const void *handle, struct mg_call *call, const void *caller);
void mg_calls_submit(void);

/* The packets from `first` to before `end` went into a queue while the batch was with RCCL. */
void mg_calls_note_packets(uint32_t queue, uint64_t first, uint64_t end);
void mg_calls_settle(bool accepted);

void mg_calls_take_heartbeat(struct mg_link_heartbeat *heartbeat);

/* Parts of a snapshot: the calls that host threads are in, and those that put a packet into a queue. */
void mg_calls_send_unreturned(void);
void mg_calls_send_launchers(uint32_t queue, uint64_t packet);
