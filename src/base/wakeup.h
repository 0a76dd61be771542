/* Ends the sleep of a thread that polls memory, when that memory may have changed.
 *
 * A plain store wakes nobody, so these are hints, and every sleep has a time limit too. A sleeper listens
 * first, then polls, and then sleeps: a wake-up that comes in between ends the sleep at once. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The worker that polls the process's queues. There is one at a time. */
struct mg_wakeup_listener {
    uint64_t sleep_ns; /* 0 while it does not listen. */
    bool hears_peers;
    uint32_t seen;
};

enum mg_wakeup_cause {
    MG_WAKEUP_TIMEOUT,
    MG_WAKEUP_HOST,
    MG_WAKEUP_HOST_EVENTUALLY,
    MG_WAKEUP_PEER,
};

struct mg_wakeup_listener mg_wakeup_listen(uint64_t sleep_ns, bool hears_peers);
enum mg_wakeup_cause mg_wakeup_sleep(const struct mg_wakeup_listener *listener);
void mg_wakeup_stop_listening(void);

/* A wake-up is a system call, so each caller says how long a sleep it would rather wait out. */
enum mg_wakeup_patience {
    MG_WAKEUP_NOW = 0,
    MG_WAKEUP_SOON = 200000,
    MG_WAKEUP_EVENTUALLY = 4000000,
};

/* The host has given the worker something to do, or is about to. */
void mg_wakeup_worker(enum mg_wakeup_patience patience);

/* This process has written to memory that waves of the node's other processes may be polling. */
void mg_wakeup_peers(void);

/* A GPU or a NIC has written to memory that this process's host threads may be polling. */
void mg_wakeup_hosts(void);

/* Changes with each call of mg_wakeup_hosts. Reading it is how a host thread listens. */
uint32_t mg_wakeup_progress(void);

/* Sleeps while mg_wakeup_progress is `seen`. */
void mg_wakeup_await_progress(uint32_t seen, uint64_t sleep_ns);

/* The same, but also ends when one of `files` is ready. The array needs room for one more. */
void mg_wakeup_await_files(uint32_t seen, struct pollfd *files, size_t count, uint64_t sleep_ns);
