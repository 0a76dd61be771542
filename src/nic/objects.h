/* What a program makes on a NIC. All of it is guarded by the engine's lock (nic/engine.h). */
#pragma once

#include <rdma/ib_user_verbs.h>
#include <sys/queue.h>

#include "base/table.h"
#include "nic/events.h"
#include "nic/pinning.h"

/* In the order in which a closed context's objects are destroyed: each uses only later ones. */
enum mg_object_kind {
    MG_OBJECT_QUEUE_PAIR,
    MG_OBJECT_COMPLETION_QUEUE,
    MG_OBJECT_REGION,
    MG_OBJECT_USER_MEMORY,
    MG_OBJECT_DOORBELL_PAGE,
    MG_OBJECT_DOMAIN,
    MG_OBJECT_COMPLETION_CHANNEL,
    MG_OBJECT_KINDS,
};

/* The start of each object. Its handle is also its number in DevX's commands, but for a queue pair. */
struct mg_object {
    enum mg_object_kind kind;
    uint32_t handle;
    struct mg_context *context;
    unsigned users;
    bool is_devx;
    uint64_t user_handle;                      /* What its events carry. */
    void (*release)(struct mg_object *object); /* Undoes all but the allocation. It may be NULL. */
};

/* One open of /dev/infiniband/uverbsN. */
struct mg_context {
    LIST_ENTRY(mg_context) among_all;
    uint64_t file;
    unsigned nic;
    uint16_t lid;
    bool has_devx, was_link_up;
    struct mg_table objects;
    struct mg_event_file asynchronous;
};

struct mg_completion_channel {
    struct mg_object object;
    struct mg_event_file file;
};

/* Memory that DevX's queues can be placed in. */
struct mg_user_memory {
    struct mg_object object;
    struct mg_area area;
    uint64_t size;
};

struct mg_region {
    struct mg_object object;
    struct mg_object *domain;
    struct mg_area area;
    uint64_t address, size; /* As work requests name it. */
    uint32_t key, access;
};

struct mg_doorbell_page {
    struct mg_object object;
    LIST_ENTRY(mg_doorbell_page) among_all;
    struct mg_backing *backing;
    LIST_HEAD(, mg_queue_pair) queue_pairs;
    LIST_HEAD(, mg_completion_queue) completion_queues; /* Those that have a channel. */
};

struct mg_completion_queue {
    struct mg_object object;
    LIST_ENTRY(mg_completion_queue) on_page;
    struct mg_doorbell_page *page;
    struct mg_completion_channel *channel;
    struct mg_area ring, record;
    uint32_t size, stride;
    bool is_collapsed; /* Each completion overwrites the first entry. */
    bool ignores_overrun, has_overrun;
    uint32_t produced, produced_at_last_solicited;
    enum {
        MG_UNARMED,
        MG_ARMED_FOR_SOLICITED,
        MG_ARMED
    } arming;
    uint32_t events, asynchronous_events; /* Posted so far. */
};

/* As verbs number them. */
enum mg_queue_pair_state {
    MG_QP_RESET,
    MG_QP_INIT,
    MG_QP_READY_TO_RECEIVE,
    MG_QP_READY_TO_SEND,
    MG_QP_DRAINING,
    MG_QP_SEND_ERROR,
    MG_QP_ERROR,
};

#define MG_REASON_SIZE 200

struct mg_send_queue {
    struct mg_area ring;
    uint32_t size; /* In blocks. */
    struct mg_completion_queue *completions;
};

struct mg_receive_queue {
    struct mg_area ring;
    uint32_t size, stride;
    struct mg_completion_queue *completions;
};

/* The indices count blocks, and wrap as the doorbell record's does. */
struct mg_requester {
    uint16_t oldest, next, posted, first_uncounted;
    uint32_t oldest_sequence, next_sequence; /* They count messages, from the first PSN. */
    uint32_t sent;                           /* Bytes of the next. */
    uint32_t attempt;                        /* Changes when it starts over, to tell stale responses. */
    struct mg_connection *connection;
    uint64_t busy_since_ns;

    /* While the oldest request is being refused. */
    uint64_t refused_since_ns, retry_at_ns;
    char refusal[MG_REASON_SIZE];
};

struct mg_responder {
    uint16_t next_receive;
    uint32_t sequence, received; /* The message that it expects, and the bytes that it has of it. */
};

struct mg_queue_pair {
    struct mg_object object;
    LIST_ENTRY(mg_queue_pair) on_page, among_busy;
    bool is_busy;
    uint32_t number, user_index;
    struct mg_object *domain;
    struct mg_doorbell_page *page;
    struct mg_area record;
    struct mg_send_queue sends;
    struct mg_receive_queue receives;
    struct ib_uverbs_create_qp_resp capacity;
    bool signals_all;

    enum mg_queue_pair_state state;
    struct ib_uverbs_modify_qp attributes;
    struct mg_requester requester;
    struct mg_responder responder;
    int32_t peer_rank; /* -1 until the peer has said. */
    uint32_t asynchronous_events;
    struct mg_event_transfer *traced;
};

/* `size` is that of the whole object, which is zeroed. */
void *mg_object_create(struct mg_context *context, enum mg_object_kind kind, size_t size,
                       void (*release)(struct mg_object *));

/* NULL unless the handle is that of an object of this kind. */
void *mg_object_find(const struct mg_context *context, enum mg_object_kind kind, uint64_t handle);

/* Returns 0, EINVAL for NULL, or EBUSY if another object uses it. */
int mg_object_destroy(struct mg_object *object);

/* Returns NULL, with errno set, on failure. The context ends when the program closes `*events`, the file of
 * its asynchronous events, since libibverbs closes that with the device. */
struct mg_context *mg_context_create(uint64_t file, unsigned nic, int *events);
struct mg_context *mg_context_find(uint64_t file);

/* Tells each context of a change of its link since the last call. */
void mg_contexts_watch_links(void);

void mg_contexts_forget(void);
