/* What a process and its node's daemon say to each other: one message each way, and at most one
 * descriptor with it. A change to these layouts needs a new MG_PROTOCOL_VERSION. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bundle/targets.h"

#define MG_PROTOCOL_VERSION 1
#define MG_SOCKET_NAME "socket"

enum mg_request_kind {
    MG_REQUEST_ARENA,        /* -> the arena */
    MG_REQUEST_COMPUTE,      /* rank, a socket for status questions: the process has opened /dev/kfd */
    MG_REQUEST_QUEUES,       /* block.gpu: the process has made its first queue there */
    MG_REQUEST_ALLOCATE,     /* block.size, gpu, flags, is_vram -> block */
    MG_REQUEST_RELEASE,      /* block.id */
    MG_REQUEST_EXPORT_TOKEN, /* block.id -> a dma-buf */
    MG_REQUEST_IMPORT_TOKEN, /* a dma-buf -> block */
    MG_REQUEST_EXPORT_KEY,   /* block.id, key_flags -> key */
    MG_REQUEST_IMPORT_KEY,   /* key -> block, key_flags */
    MG_REQUEST_SET_METADATA, /* block.id, metadata */
    MG_REQUEST_GET_METADATA, /* block.id -> metadata */
    MG_REQUEST_USAGE,        /* block.gpu -> vram_used, gtt_used */
    MG_REQUEST_STATUS,       /* a socket for the processes' answers -> a file of memory in use */
    /* These two come with a file that has a compressed bundle at block.offset, and end the connection. */
    /* In these two, the block's `flags` are 1 if the process wants XNACK. */
    MG_REQUEST_BUNDLE_TARGETS, /* -> targets */
    MG_REQUEST_UNPACK_BUNDLE,  /* -> targets, a plain bundle for the node's GPUs alone */
};

/* A range of the arena. A process holds a block once, however often it imports it. */
struct mg_arena_block {
    uint32_t id;
    uint32_t gpu;
    uint32_t flags; /* The driver's, kept for importers. */
    uint32_t is_vram;
    uint64_t offset, size;
};

/* What a buffer's owner attaches to it for importers to read. */
struct mg_buffer_metadata {
    uint64_t flags, tiling;
    uint32_t size;
    uint32_t words[64];
};

/* A reply is the request with its results filled in. */
struct mg_message {
    uint32_t version;
    uint32_t kind;
    int32_t error; /* 0 or an errno. */
    int32_t rank;
    struct mg_arena_block block;
    uint32_t key[4];
    uint32_t key_flags;
    uint64_t vram_used, gtt_used;
    union {
        struct mg_buffer_metadata metadata;
        struct mg_bundle_targets targets;
    };
};

/* `descriptor` may be -1. `flags` are sendmsg's. Sets errno on failure. */
bool mg_protocol_send(int socket, const void *message, size_t size, int descriptor, int flags);

/* Fails unless exactly `size` bytes came. `descriptor` gets -1 if none came with them. */
bool mg_protocol_receive(int socket, void *message, size_t size, int *descriptor);

/* Sends a request and waits for its reply. Fails only if the daemon cannot be reached. */
bool mg_protocol_call(int socket, struct mg_message *message, int sent, int *received);

/* Returns a socket that is listening in, or connected to, a node's directory; or -1, with errno set. */
int mg_protocol_open(const char *directory, bool listening);
