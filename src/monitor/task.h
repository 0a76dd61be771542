/* A monitor's place in a job that srun or mpirun started, and what its tasks' monitors say to each other.
 *
 * The monitor of task 0 is the leader: it compares the job's collectives and judges its hangs. The others
 * follow it, and tell it what only their hosts can see. A change here needs a new MG_TASK_VERSION. */
#pragma once

#include "link/messages.h"

#define MG_TASK_VERSION (2 << 16 | MG_LINK_VERSION)

struct mg_task_place {
    const char *job; /* The same for all tasks. NULL if the run is no task. */
    uint32_t number, count;
    bool spans_hosts;
    const char *head; /* The host of task 0. */
    uint16_t port;
};

/* From the least hope of progress to the most. */
enum mg_host_state {
    MG_HOST_WAITING,  /* Its threads are blocked, or poll. */
    MG_HOST_SLEEPING, /* One is in a long sleep. It may be a heartbeat thread, or may act when it wakes. */
    MG_HOST_HELD_UP,  /* One of those that poll has had no time on a core, so nothing is known. */
    MG_HOST_ACTIVE,
};

/* What a monitor has seen of its processes at one heartbeat, or several monitors together. */
struct mg_survey {
    uint64_t hash; /* Of their progress. */
    uint32_t processes, arrivals;
    uint8_t has_work, is_unanswered, holds_up_output;
    uint8_t waits_for_outsider; /* Not every main thread is known to wait for another rank. */
    uint8_t may_await_process;  /* One that has no GPU. */
    uint8_t hosts;              /* enum mg_host_state */
};

struct mg_survey_request {
    bool judges_hosts; /* That is costly, and needed only while no GPU moves. */
    bool may_await_process;
};

enum mg_task_frame {
    /* From a follower. */
    MG_TASK_HELLO,    /* struct mg_task_hello */
    MG_TASK_CALL,     /* struct mg_task_call */
    MG_TASK_SURVEY,   /* struct mg_survey */
    MG_TASK_SNAPSHOT, /* JSON, as mg_views_collect makes it. */

    /* From the leader. */
    MG_TASK_WELCOME,
    MG_TASK_NUMBER,       /* struct mg_task_number */
    MG_TASK_ASK_SURVEY,   /* struct mg_survey_request */
    MG_TASK_ASK_SNAPSHOT, /* Nothing. */
    MG_TASK_GIVE_UP,      /* uint32_t: for how many seconds the job has hung. */
};

struct mg_task_hello {
    uint32_t version, number, count;
};

/* A process's message on a communicator or a call. */
struct mg_task_call {
    int32_t pid;
    struct mg_link_header header;
    struct mg_link_joining payload; /* The largest. */
};

struct mg_task_number {
    struct mg_call call;
    uint32_t number; /* Of its communicator. */
};

static inline bool mg_task_has_call(uint32_t kind)
{
    return kind == MG_LINK_JOINING || (kind >= MG_LINK_JOINED && kind <= MG_LINK_CALL);
}

static inline bool mg_task_is_relayed(uint32_t kind)
{
    return mg_task_has_call(kind) || kind == MG_LINK_ACCEPTED || kind == MG_LINK_REFUSED ||
           kind == MG_LINK_GOODBYE;
}
