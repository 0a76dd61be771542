/* How the driver in a debugger reaches the driver in the process that it debugs.
 *
 * Each side listens on a socket that is named after the debugged process. The debugger's is for a process
 * that opens KFD later: that calls there, and waits until the debugger has connected to it in turn. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "driver/debug_abi.h"
#include "driver/queues.h"

/* An operation of morgana's own: a debugger is about to attach. */
#define MG_DEBUG_PREPARE UINT32_MAX

/* A request, and then its answer. The union holds what the pointers in `trap` lead to. */
struct mg_debug_message {
    struct kfd_debug_trap trap;
    pid_t thread; /* That answers. */
    int result;   /* As an ioctl's handler returns it. */
    union {
        struct kfd_runtime_info runtime;
        uint32_t ids[MG_MAX_QUEUES];
        struct kfd_queue_snapshot queues[MG_MAX_QUEUES];
    };
};

enum mg_debug_side {
    MG_DEBUGGER,
    MG_DEBUGGEE,
};

/* These return a socket, or -1. */
int mg_debug_link_listen(enum mg_debug_side side, pid_t debuggee);
int mg_debug_link_connect(enum mg_debug_side side, pid_t debuggee);

/* The process at the other end, or 0 unless the debugger is root's or the debuggee's user's. Anyone can use
 * such a socket's name. */
pid_t mg_debug_link_peer(int socket, enum mg_debug_side peers_side);
