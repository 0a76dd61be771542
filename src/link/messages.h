/* What a process and its run's monitor say to each other. A change here needs a new MG_LINK_VERSION. */
#pragma once

#include "finding/finding.h"
#include "link/call.h"

#define MG_LINK_VERSION 8

/* The path of the monitor's socket. */
#define MG_MONITOR_VARIABLE "MORGANA_MONITOR"

/* The number of the test runner that the process belongs to: see monitor/tests.h. */
#define MG_TEST_RUNNER_VARIABLE "MORGANA_TEST_RUNNER"

enum mg_link_kind {
    /* Each on a connection of its own, which the monitor answers when it has dealt with it. */
    MG_LINK_FINDING,
    MG_LINK_SUPPRESSED, /* The answer to a finding that the user does not want to see. */
    MG_LINK_SHOW_WAVES, /* From `morgana ps`. The answer is a descriptor. */

    /* The rest are on a process's lasting connection. */
    MG_LINK_HELLO,
    MG_LINK_GOODBYE, /* It is exiting with status 0. */
    MG_LINK_REPEATS,
    MG_LINK_UNCHECKED, /* A set of enum mg_unchecked. */
    MG_LINK_JOINING,   /* A rank is about to join a communicator. */

    /* Questions from the monitor. */
    MG_LINK_HEARTBEAT, /* The answer is a POLLER for each thread that polls, and then a HEARTBEAT. */
    MG_LINK_SNAPSHOT,
    MG_LINK_PRINT_STATISTICS, /* It is about to be killed. There is no answer. */
    MG_LINK_FLUSH,            /* The answer is all REPEATS, and then a FLUSH with a heartbeat. */

    MG_LINK_POLLER,

    /* The answer to SNAPSHOT: calls that the host is in, then each queue with its kernels, and each kernel
     * with the calls that launched it and its waves. A message of the kind SNAPSHOT ends it. */
    MG_LINK_QUEUE,
    MG_LINK_KERNEL,
    MG_LINK_QUEUED_KERNEL, /* The next in its queue, which has not started. */
    MG_LINK_CURRENT_CALL,
    MG_LINK_QUEUE_PAIR, /* Of a NIC. These follow the GPUs' queues. */
    MG_LINK_WAVES,

    /* A communicator's life. The payload is a call. */
    MG_LINK_JOINED,
    MG_LINK_DESTROYED,
    MG_LINK_ABORTED,
    MG_LINK_ALIASED, /* Other ranks will know the call's communicator by the call's number. */

    /* Under --check collectives: the calls of a batch before RCCL acts on them, and then what it said. */
    MG_LINK_CALL,
    MG_LINK_ACCEPTED,
    MG_LINK_REFUSED,

    /* From a test runner, on a connection of its own. The answer is a descriptor. The runner may be of
     * another release, so this number and the header stay as they are, and the version is not looked at. */
    MG_LINK_TAKE_FINDINGS = 256,
};

struct mg_link_header {
    uint32_t version;
    uint32_t kind;
    int32_t rank;     /* -1 if it has none. */
    uint32_t runner;  /* 0 if it has none. */
    uint64_t time_ns; /* By mg_clock_ns. */
};

struct mg_link_repeats {
    uint64_t key, count;
};

struct mg_link_heartbeat {
    uint64_t progress; /* It changes whenever the process makes progress, on a GPU or in RCCL. */
    bool has_packets;
    bool is_behind; /* No worker has been through them lately, so they may not be waiting. */
    /* Each of these is true of at least one host thread. */
    bool waits_for_gpu, is_in_rccl, makes_communicator;
};

/* A host thread that has lately polled in vain. The flags cover the time since the last heartbeat. */
struct mg_link_poller {
    int32_t thread;
    bool only_polls;
    bool waits_for_rank; /* It has been inside one call of MPI's. */
};

enum mg_queue_state {
    MG_QUEUE_STATE_IDLE,
    MG_QUEUE_STATE_BUSY,
    MG_QUEUE_STATE_WAITING, /* In a barrier packet or a poll. */
    MG_QUEUE_STATE_SUSPENDED,
    MG_QUEUE_STATE_STALLED, /* By --inject. */
    MG_QUEUE_STATE_STOPPED, /* By an error. */
    MG_QUEUE_STATES,
};

/* A word of memory that something is waiting on. */
struct mg_link_word {
    uint64_t address, value;
    bool is_known; /* It could be read. */
};

struct mg_link_queue {
    uint32_t gpu, id, state;
    char type[8];
    uint64_t packets;   /* Unfinished, on an AQL queue. */
    bool awaits_signal; /* The word is the value of an HSA signal. */
    bool may_be_shared; /* HIP has as many queues as it makes on a GPU, so further streams share them. */
    struct mg_link_word word;
};

struct mg_link_kernel {
    char name[MG_KERNEL_NAME_SIZE];
    struct mg_python_place launch;
    uint64_t workgroups, finished, resident, capacity;
    uint64_t start_ns;
};

enum mg_wave_state {
    MG_WAVE_STATE_POLLING,
    MG_WAVE_STATE_POLLING_LDS,
    MG_WAVE_STATE_AT_GRID_BARRIER,
    MG_WAVE_STATE_AT_BARRIER,
    MG_WAVE_STATE_SLEEPING,
    MG_WAVE_STATE_RUNNING,
    MG_WAVE_STATES,
};

/* Waves that are in one state at one instruction. The site and the word are those of the first. */
struct mg_link_waves {
    uint32_t state, count;
    bool has_weak_memory;
    struct mg_link_word word;
    struct mg_site site;
};

struct mg_link_queue_pair {
    uint32_t nic, number;
    int32_t peer_rank; /* -1 if it is not known. */
    char state[8];
    char peer[96], wait[320]; /* Empty if it has none. */
};

/* A batch is what one thread hands to RCCL at once: a group, or a call outside any. */
struct mg_link_call {
    struct mg_call call;
    uint64_t thread;
    struct mg_code_place caller;
    int32_t pid; /* The monitor fills it in. */
};

struct mg_link_joining {
    struct mg_link_call call;
    int32_t device; /* By HIP's numbers, which differ from process to process. */
    uint32_t host;  /* RCCL tells GPUs apart by this and their address on the bus. */
    char bus[16];
};

struct mg_link_message {
    struct mg_link_header header;
    union {
        struct mg_finding finding;
        struct mg_link_repeats repeats;
        struct mg_link_heartbeat heartbeat;
        struct mg_link_poller poller;
        struct mg_link_queue queue;
        struct mg_link_kernel kernel;
        struct mg_link_waves waves;
        struct mg_link_queue_pair queue_pair;
        struct mg_link_call call;
        struct mg_link_joining joining;
        uint32_t unchecked;
        uint64_t thread; /* ACCEPTED and REFUSED */
    };
};
