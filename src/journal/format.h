/* A journal: the file of one process's events. A change here, other than a new kind of event, needs a new
 * MG_JOURNAL_VERSION.
 *
 * It is a header and then events, up to the first of kind 0. Times are those of mg_clock_ns. The event of a
 * kernel or a copy is written when it starts and kept up to date in place, so it is right whenever the
 * process dies. */
#pragma once

#include <stdint.h>

#include "link/call.h"
#include "wave/mix.h"

#define MG_JOURNAL_VERSION 1
#define MG_JOURNAL_MAGIC "morgana"
#define MG_JOURNAL_SUFFIX ".journal"

/* A whole journal's size is a multiple of this. */
#define MG_JOURNAL_BLOCK_SIZE (64 << 10)

/* The directory in which processes keep their journals. Without it they keep none. */
#define MG_JOURNAL_VARIABLE "MORGANA_EVENTS_DIR"

/* A record's directory for gpu/wave_dump.h, and the variable that has its path. */
#define MG_WAVE_DUMPS "waves"
#define MG_WAVE_DUMPS_VARIABLE "MORGANA_WAVES_DIR"

/* In place of a GPU's number. */
#define MG_JOURNAL_HOST (-1)

struct mg_journal_header {
    char magic[8];
    uint32_t version;
    uint32_t is_cut_short; /* There was no space for the later events. */
    int32_t pid, rank;     /* The rank is -1 if it has none. */
    uint32_t node, unused;
    uint64_t start_ns, alive_ns; /* When it opened the GPU, and its last sign of life. */
    char program[64];
};

enum mg_event_kind {
    MG_EVENT_NONE,
    MG_EVENT_PADDING,
    MG_EVENT_CODE,
    MG_EVENT_KERNEL,
    MG_EVENT_COPY,
    MG_EVENT_MEMORY,
    MG_EVENT_CALL,
    MG_EVENT_BATCH,
    MG_EVENT_PACKETS,
    MG_EVENT_TRANSFER,
    MG_EVENT_SERIES, /* This and the rest are those of counters/events.h. */
    MG_EVENT_INSTRUCTION,
    MG_EVENT_LAUNCH,
    MG_EVENT_ORDER,
    MG_EVENT_KINDS,
};

struct mg_event {
    uint32_t kind; /* Written last. */
    uint32_t size; /* Of the whole event, a multiple of 8. */
};

struct mg_event_span {
    uint64_t start_ns, end_ns; /* Until it has finished, the end is when it last ran. */
    uint32_t queue;
    uint16_t gpu, has_finished;
};

/* What all launches of the kernels of one name share. Those of a journal are numbered from 0. */
struct mg_event_code {
    struct mg_event event;
    uint32_t number;
    uint32_t is_sampled; /* `mix` is an estimate. */
    uint64_t instructions;
    uint64_t mix[MG_MIX_CLASSES];
    char name[];
};

struct mg_event_kernel {
    struct mg_event event;
    struct mg_event_span span;
    uint64_t packet; /* Its index in an AQL queue. */
    uint64_t instructions, interpreted;
    uint32_t code;
    uint32_t groups[3];
    uint16_t group_size[3], lanes;
    uint32_t lds_size, private_size;
};

/* SDMA packets that follow each other directly, and move data between the same two places. */
struct mg_event_copy {
    struct mg_event event;
    struct mg_event_span span;
    uint64_t bytes;
    int16_t from, to; /* A GPU or MG_JOURNAL_HOST. */
    uint32_t is_fill;
};

enum mg_transfer_kind {
    MG_TRANSFER_SEND,
    MG_TRANSFER_WRITE,
    MG_TRANSFER_READ,
    MG_TRANSFER_ATOMIC,
    MG_TRANSFER_KINDS,
};

/* Work requests of one kind that a queue pair has completed with no pause between them. */
struct mg_event_transfer {
    struct mg_event event;
    uint64_t start_ns, end_ns;
    uint64_t bytes, requests;
    uint32_t queue_pair, peer_node;
    int32_t peer_rank; /* -1 if it has none. */
    uint16_t nic, kind;
};

struct mg_event_memory {
    struct mg_event event;
    uint64_t time_ns;
    int64_t bytes; /* Negative when they are freed. */
    int32_t gpu;   /* Or MG_JOURNAL_HOST. */
    uint32_t unused;
};

/* A call of RCCL's, which belongs to its thread's next batch. */
struct mg_event_call {
    struct mg_event event;
    int32_t thread;
    uint32_t unused;
    struct mg_call call;
};

/* The time that a thread spends in RCCL with a group of calls, or with a call outside any. */
struct mg_event_batch {
    struct mg_event event;
    int32_t thread;
    uint32_t is_refused;
    uint64_t start_ns, end_ns; /* The end is 0 until RCCL returns. */
};

/* The packets from `first` to before `end` went into a queue during the thread's last batch. */
struct mg_event_packets {
    struct mg_event event;
    int32_t thread;
    uint32_t queue;
    uint64_t first, end;
};
