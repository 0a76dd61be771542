/* The descriptors that wake the engine. Every lasting descriptor of the NIC's is one, so that the child of a
 * fork can close them all. Only mg_watches_wait may be called without the engine's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/kept_file.h"

struct mg_watch {
    LIST_ENTRY(mg_watch) among_all;
    struct mg_kept_file file;
    void (*ready)(void *owner);
    void *owner;
};

/* Returns false, with errno set, on failure. */
bool mg_watches_open(void);

/* Takes over the descriptor. `ready` is called while it can be read or its other end is closed, and may end
 * any watch. Without it the descriptor is only kept. */
void mg_watch_begin(struct mg_watch *watch, int descriptor, void (*ready)(void *owner), void *owner);

/* Closes the descriptor, unless that has been done. */
void mg_watch_end(struct mg_watch *watch);

/* -1 if it is closed, even by the program. */
static inline int mg_watch_descriptor(const struct mg_watch *watch)
{
    return mg_kept_file_number(&watch->file);
}

/* Returns whether mg_watches_serve has something to do. With `seen`, it also ends as mg_wakeup_await_progress
 * does. */
bool mg_watches_wait(uint64_t timeout_ns, const uint32_t *seen);
void mg_watches_serve(void);

/* Ends a wait, or the next one. */
void mg_watches_interrupt(void);

void mg_watches_close_in_child(void);
