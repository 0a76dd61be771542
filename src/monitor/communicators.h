/* The run's RCCL communicators, and the calls on them that are still open. Private to this module. */
#pragma once

#include <sys/queue.h>

#include "monitor/call_text.h"
#include "monitor/findings.h"

struct mg_operation_round;

/* One rank's call. */
struct mg_posting {
    struct mg_link_call sent;
    pid_t pid;
    int32_t world_rank;
    uint64_t time_ns;
    TAILQ_ENTRY(mg_posting) in_list;  /* Its thread's, or if it is a transfer then its communicator's. */
    struct mg_calling_thread *thread; /* NULL once its order no longer matters. */
    uint64_t batch;
    struct mg_operation_round *round;
    bool is_reported;
};

TAILQ_HEAD(mg_postings, mg_posting);

/* The calls of one number on a communicator. */
struct mg_operation_round {
    TAILQ_ENTRY(mg_operation_round) in_communicator;
    struct mg_communicator *communicator;
    uint64_t number, first_ns;
    uint32_t posted;
    bool is_compared, is_explained;
    uint64_t search;               /* The last that came by, looking for a cycle. */
    struct mg_posting *postings[]; /* By rank. */
};

struct mg_member {
    struct mg_calling_process *process; /* NULL until it has joined, and so are the next two. */
    struct mg_communicator *communicator;
    struct mg_member *next_sibling; /* A ring of the communicator's members that are in this process. */
    LIST_ENTRY(mg_member) in_process;
    int32_t world_rank;
    const char *departure; /* How it left in good order, or NULL. */
    uint64_t collectives;
    uint32_t *transfers; /* For each peer, its sends and then its receives. */
    uint32_t unmatched;  /* How many of those have no partner yet. */
};

struct mg_communicator {
    uint64_t id;
    uint32_t number, size; /* Its number counts the run's communicators, from 1. */
    uint32_t enrolled;     /* Members whose process is known. */
    struct mg_code_place made_at;
    bool is_aborted, is_out_of_step;
    struct mg_member *members;
    TAILQ_HEAD(mg_operation_rounds, mg_operation_round) rounds;
    struct mg_postings transfers; /* Those that have no partner yet. */
    void *transfer_tree;          /* The same, by sender, receiver and number. */
};

struct mg_calling_process {
    pid_t pid;
    struct mg_calling_thread *threads;
    LIST_HEAD(, mg_member) members;
};

struct mg_calling_thread {
    uint64_t id;
    struct mg_calling_thread *next_in_process;
    struct mg_postings unsettled; /* RCCL has yet to accept these. */
    struct mg_postings open;      /* Collectives that have not met all their partners, in order. */
};

struct mg_collectives {
    struct mg_findings *findings;
    struct mg_symbols *symbols;
    struct mg_communicator **communicators;
    size_t communicator_count, communicator_capacity;
    struct mg_calling_thread **threads;
    size_t thread_count, thread_capacity;
    void *communicator_tree, *alias_tree, *process_tree;
    uint64_t batch_count, search_count;
};

/* communicators.c. The first returns NULL for a call that RCCL is about to refuse. */
struct mg_communicator *mg_communicators_find(struct mg_collectives *collectives, const struct mg_call *call);
void mg_communicators_add_alias(struct mg_collectives *collectives, uint64_t alias, uint64_t id);
struct mg_calling_process *mg_communicators_process(struct mg_collectives *collectives, pid_t pid);
struct mg_calling_thread *mg_communicators_thread(struct mg_collectives *collectives, pid_t pid, uint64_t id);

/* Notes which process a rank of the communicator is in. */
struct mg_member *mg_communicators_enrol(struct mg_collectives *collectives,
                                         struct mg_communicator *communicator, uint32_t rank, pid_t pid,
                                         int32_t world_rank);

/* Whether another member in the same process has called that round, from the given thread unless that is
 * NULL. */
static inline bool mg_communicators_has_sibling_called(const struct mg_operation_round *round, uint32_t rank,
                                                       const uint64_t *thread)
{
    const struct mg_member *members = round->communicator->members, *own = &members[rank];
    for (const struct mg_member *other = own->next_sibling; other && other != own;
         other = other->next_sibling) {
        const struct mg_posting *posting = round->postings[other - members];
        if (posting && (!thread || posting->sent.thread == *thread))
            return true;
    }
    return false;
}

/* mismatches.c */
void mg_mismatch_compare_round(struct mg_collectives *collectives, struct mg_operation_round *round);
void mg_mismatch_compare_transfer(struct mg_collectives *collectives,
                                  const struct mg_communicator *communicator, const struct mg_posting *send,
                                  const struct mg_posting *receive);

/* With `is_stuck` no more calls will come. Without, only ranks that have left are missed. */
void mg_mismatch_find_missing(struct mg_collectives *collectives, struct mg_communicator *communicator,
                              bool is_stuck);

/* cycles.c */
bool mg_cycles_is_held_back(const struct mg_operation_round *round);
void mg_cycles_release(struct mg_operation_round *round);
void mg_cycles_find(struct mg_collectives *collectives, bool is_stuck);

/* call_text.c. Release text with free. */
char *mg_call_caller_text(struct mg_symbols *symbols, const struct mg_code_place *caller);
json_t *mg_call_describe(struct mg_symbols *symbols, const struct mg_link_call *sent, uint32_t communicator,
                         int32_t world_rank);
