/* The worker threads, which serve all queues of the process. One lock covers what they share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mg_queue;

void mg_pool_lock(void);
void mg_pool_unlock(void);

/* These need the lock. */
struct mg_queue *mg_pool_queues(void);
unsigned mg_pool_size(void);    /* The most workers that there will be. */
void mg_pool_call_helper(void); /* Wakes or starts one more worker, if there is one to be had. */
uint64_t mg_pool_rounds(void);  /* How often a worker has gone round the queues. */
bool mg_pool_is_stalled(void);

/* No queue runs until then. */
void mg_pool_stall(uint64_t until_ns);

/* Returns false if there is no worker and none can start. */
bool mg_pool_add_queue(struct mg_queue *queue);

/* Returns when no worker is using the queue. */
void mg_pool_remove_queue(struct mg_queue *queue);

/* Pause waits until no worker is using the queue and returns with the lock, which resume drops. */
void mg_pool_pause_queue(struct mg_queue *queue);
void mg_pool_resume_queue(struct mg_queue *queue);

/* The same for all queues together. */
void mg_pool_pause_all(void);
void mg_pool_resume_all(void);
