/* Tells a host that is slow from one that is stuck, by what /proc and the heartbeats say of its threads. */
#pragma once

#include <sys/types.h>

#include "monitor/peer.h"
#include "monitor/task.h"

struct mg_hosts;

struct mg_hosts *mg_hosts_create(void);

/* What a process has done since it was last asked about. `peer` is NULL if it has no GPU open, and then
 * `is_awaited` says whether the ranks may be waiting for it. */
enum mg_host_state mg_hosts_judge(struct mg_hosts *hosts, pid_t pid, const struct mg_peer *peer,
                                  bool is_awaited);

/* Call it when the GPUs make progress. */
void mg_hosts_forget(struct mg_hosts *hosts);

/* These ask about a process's main thread. */
bool mg_hosts_waits_for_child(const struct mg_peer *peer);
bool mg_hosts_waits_in_mpi(const struct mg_peer *peer);

/* The descriptor on which it is blocked in `recv` or `accept`, or -1. */
int mg_hosts_awaited_socket(const struct mg_peer *peer);
