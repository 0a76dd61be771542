/* A connection to the monitor, and what has come through it. Private to this module. */
#pragma once

#include <sys/types.h>

#include "link/messages.h"

struct mg_pollers {
    struct mg_link_poller *items;
    size_t count, capacity;
};

struct mg_peer {
    int socket; /* -1 once it has ended. */
    pid_t pid;
    int32_t rank;
    bool is_process; /* The lasting connection of a process that has a GPU open. */
    bool wants_waves;

    struct mg_link_heartbeat heartbeat;
    struct mg_pollers pollers, next_pollers; /* Those of that heartbeat, and of the one that is arriving. */
    bool owes_heartbeat, owes_snapshot;
    struct mg_link_message *snapshot;
    size_t snapshot_count, snapshot_capacity;

    uint32_t runner; /* The test runner that it is or belongs to, or 0. */
    struct {
        bool is_open, has_asked;
        unsigned heartbeats;
    } question; /* A runner's. */
    unsigned owed_flushes;
    bool has_flushed, is_computing; /* Since its runner's question. */
    uint64_t flushed_progress;
};
