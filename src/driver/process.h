/* All that the driver knows of this process. Like KFD's, it lasts until the process ends or execs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"
#include "driver/debugging.h"
#include "driver/events.h"
#include "driver/gpu_users.h"
#include "driver/holes.h"
#include "driver/svm.h"
#include "driver/user_memory.h"
#include "gpu/gpu.h"
#include "node/client.h"

struct mg_process;

/* The process's side of one GPU. */
struct mg_device {
    struct mg_process *process;
    unsigned index;
    uint32_t id;
    _Atomic(struct mg_gpu *) gpu; /* Made when something is first mapped. */
    void *mappings;               /* A search tree of struct mg_mapped_buffer. */
    struct mg_unmapped {
        uint64_t start, end;
    } unmapped[256]; /* The latest mappings to be removed, to explain a fault. */
    unsigned unmapped_count;
    struct mg_backing *doorbells;
    struct mg_table queues;       /* By doorbell. */
    struct mg_gpu_users users;    /* Followed only under --weak-memory. */
    struct mg_activity *activity; /* Mapped before the first queue is made. */
    uint64_t exceptions;          /* These two are kept for a debugger. */
    union kfd_event_payload last_fault;
    bool acquired, has_had_queues;
};

/* Ioctls hold `lock` throughout, but for those on events and while they sleep. Workers never take it, since
 * its holder may be waiting for them. What they read is changed under `shared_lock` too, which is never held
 * across a wait. */
struct mg_process {
    pid_t pid;
    const struct mg_node_config *config;
    struct mg_client *node;
    pthread_mutex_t lock, shared_lock;

    struct mg_table windows;  /* Of the arena, by their place in it. */
    struct mg_table backings; /* By block. */
    struct mg_table buffers;  /* By KFD handle. */
    struct mg_table gem_handles;
    struct mg_table sync_objects;
    struct mg_sync_wait *sync_waits; /* A list, kept by sync_objects.c. */
    struct mg_table queues;          /* By id. Shared with workers, as the devices' mappings are. */
    struct mg_arena_views arena_views;
    struct mg_svm svm;
    struct mg_events events;
    struct mg_debugging debugging;
    _Atomic uint64_t r_debug;
    atomic_bool has_opened_kfd;
    bool has_xnack; /* It changes only while there is no queue. */
    bool told_cannot_share, told_of_ipc_leak;

    struct mg_device devices[];
};

/* NULL until mg_process_get has made one. In the child of a `clone` it is the parent's. */
struct mg_process *mg_process_peek(void);

/* Joins the node on the first call, and again in the child of a fork. Logs a failure and returns NULL. */
struct mg_process *mg_process_get(void);

/* Returns NULL for an id that no GPU has. */
struct mg_device *mg_process_find_device(struct mg_process *process, uint32_t gpu_id);

/* Needs `lock`. */
struct mg_gpu *mg_process_gpu(struct mg_device *device);
