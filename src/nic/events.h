/* The files from which libibverbs reads completion events and asynchronous events. Each is a pipe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "nic/watch.h"

/* As verbs number them. */
enum mg_asynchronous_event {
    MG_ASYNC_COMPLETION_QUEUE_ERROR = 0,
    MG_ASYNC_INVALID_REQUEST = 2,
    MG_ASYNC_ACCESS_ERROR = 3,
    MG_ASYNC_PORT_ACTIVE = 9,
    MG_ASYNC_PORT_ERROR = 10,
};

struct mg_event_file {
    struct mg_watch watch; /* Of the end that is written. */
    ino_t inode;
};

/* Returns the program's end, or -1 with errno set. The engine calls `closed` once the program has closed it.
 */
int mg_event_file_open(struct mg_event_file *file, void (*closed)(void *owner), void *owner);
void mg_event_file_close(struct mg_event_file *file);

/* Whether the descriptor is the program's end. */
bool mg_event_file_is(const struct mg_event_file *file, int descriptor);

/* These return false if the file is full. */
bool mg_event_file_post_completion(const struct mg_event_file *file, uint64_t user_handle);
bool mg_event_file_post_asynchronous(const struct mg_event_file *file, enum mg_asynchronous_event type,
                                     uint64_t user_handle);

/* Takes back an object's unread events, as Linux does when it is destroyed, and returns their number. */
uint32_t mg_event_file_withdraw(const struct mg_event_file *file, size_t event_size, uint64_t user_handle);
