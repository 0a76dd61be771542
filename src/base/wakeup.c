/* Futexes, and an eventfd for each thread that waits for descriptors too. */
#include "base/wakeup.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/kept_file.h"
#include "base/macros.h"

/* In both futexes, the lowest bit says that somebody listens, and the rest counts wake-ups. */
enum {
    LISTENING = 1,
    STEP = 2,
};

/* A worker waits on its node's futex with a bit for its own process, and with this one. */
#define PEERS_BIT (1U << 31)

static _Atomic uint64_t worker_sleep_ns; /* 0 unless it listens and the host has yet to wake it. */
static _Atomic(enum mg_wakeup_cause) hosts_cause;
static _Atomic uint32_t progress;

/* Threads beyond these sleep for their whole time. */
static struct file_waiter {
    atomic_bool is_taken, listens;
    bool has_event;
    struct mg_kept_file event;
} file_waiters[16];

static uint32_t own_bit(void)
{
    static _Atomic uint32_t bit; /* The child of a fork may keep its parent's. */
    if (!bit)
        bit = 1U << getpid() % 31;
    return bit;
}

/* Returns false if the time ran out. errno stays, since the program's own calls lead here. */
static bool wait_on(_Atomic uint32_t *futex, uint32_t seen, uint32_t bits, uint64_t sleep_ns)
{
    int saved_errno = errno;
    struct timespec end = mg_clock_timespec(mg_clock_ns() + sleep_ns);
    bool is_woken =
        syscall(SYS_futex, futex, FUTEX_WAIT_BITSET, seen, &end, NULL, bits) == 0 || errno == EAGAIN;
    errno = saved_errno;
    return is_woken;
}

static void wake(_Atomic uint32_t *futex, uint32_t bits)
{
    syscall(SYS_futex, futex, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, bits);
}

/* Returns whether anybody listened. */
static bool advance(_Atomic uint32_t *futex)
{
    uint32_t old = *futex;
    while (!atomic_compare_exchange_weak(futex, &old, (old & ~LISTENING) + STEP))
        continue;
    return old & LISTENING;
}

struct mg_wakeup_listener mg_wakeup_listen(uint64_t sleep_ns, bool hears_peers)
{
    _Atomic uint32_t *futex = mg_budget_node_futex();
    uint32_t seen = hears_peers ? atomic_fetch_or(futex, LISTENING) | LISTENING : *futex;
    worker_sleep_ns = sleep_ns;
    return (struct mg_wakeup_listener){sleep_ns, hears_peers, seen};
}

enum mg_wakeup_cause mg_wakeup_sleep(const struct mg_wakeup_listener *listener)
{
    _Atomic uint32_t *futex = mg_budget_node_futex();
    uint32_t seen = listener->hears_peers ? listener->seen : *futex;
    bool is_woken =
        worker_sleep_ns &&
        wait_on(futex, seen, own_bit() | (listener->hears_peers ? PEERS_BIT : 0), listener->sleep_ns);
    return !worker_sleep_ns ? hosts_cause : is_woken ? MG_WAKEUP_PEER : MG_WAKEUP_TIMEOUT;
}

void mg_wakeup_stop_listening(void)
{
    worker_sleep_ns = 0;
}

void mg_wakeup_worker(enum mg_wakeup_patience patience)
{
    if (worker_sleep_ns <= patience)
        return;
    hosts_cause = patience == MG_WAKEUP_EVENTUALLY ? MG_WAKEUP_HOST_EVENTUALLY : MG_WAKEUP_HOST;
    if (!atomic_exchange(&worker_sleep_ns, 0))
        return;
    _Atomic uint32_t *futex = mg_budget_node_futex();
    atomic_fetch_add(futex, STEP);
    wake(futex, own_bit());
}

void mg_wakeup_peers(void)
{
    _Atomic uint32_t *futex = mg_budget_node_futex();
    atomic_thread_fence(memory_order_seq_cst);
    if (*futex & LISTENING && advance(futex))
        wake(futex, PEERS_BIT);
}

void mg_wakeup_hosts(void)
{
    if (!advance(&progress))
        return;
    wake(&progress, FUTEX_BITSET_MATCH_ANY);
    for (struct file_waiter *waiter = file_waiters; waiter < file_waiters + MG_COUNT(file_waiters); waiter++)
        if (waiter->listens && atomic_exchange(&waiter->listens, false))
            eventfd_write(mg_kept_file_number(&waiter->event), 1);
}

uint32_t mg_wakeup_progress(void)
{
    return progress & ~LISTENING;
}

static bool listen_for_progress(uint32_t seen)
{
    return (atomic_fetch_or(&progress, LISTENING) & ~LISTENING) == seen;
}

void mg_wakeup_await_progress(uint32_t seen, uint64_t sleep_ns)
{
    if (listen_for_progress(seen))
        wait_on(&progress, seen | LISTENING, FUTEX_BITSET_MATCH_ANY, sleep_ns);
}

static void forget_in_child(void)
{
    for (struct file_waiter *waiter = file_waiters; waiter < file_waiters + MG_COUNT(file_waiters);
         waiter++) {
        if (waiter->has_event)
            mg_kept_file_close(&waiter->event);
        waiter->is_taken = waiter->listens = waiter->has_event = false;
    }
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* NULL if all are taken, or if no GPU or NIC has run, so that other programs get no descriptor of ours. */
static struct file_waiter *take_file_waiter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (struct file_waiter *waiter = file_waiters;
         mg_wakeup_progress() && waiter < file_waiters + MG_COUNT(file_waiters); waiter++) {
        if (atomic_exchange(&waiter->is_taken, true))
            continue;
        if (!waiter->has_event || mg_kept_file_number(&waiter->event) < 0) {
            pthread_once(&once, watch_forks);
            waiter->event = mg_kept_file_of(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
            waiter->has_event = true;
        }
        waiter->listens = true;
        return waiter;
    }
    return NULL;
}

void mg_wakeup_await_files(uint32_t seen, struct pollfd *files, size_t count, uint64_t sleep_ns)
{
    int saved_errno = errno;
    struct file_waiter *waiter = take_file_waiter();
    files[count] = (struct pollfd){waiter ? waiter->event.number : -1, POLLIN, 0};
    struct timespec timeout = mg_clock_timespec(sleep_ns);
    /* libc's ppoll would let the thread be cancelled with the waiter taken. */
    if (listen_for_progress(seen))
        syscall(SYS_ppoll, files, count + 1, &timeout, NULL, 0);
    if (waiter) {
        waiter->listens = false;
        if (files[count].revents)
            eventfd_read(mg_kept_file_number(&waiter->event), &(eventfd_t){0});
        waiter->is_taken = false;
    }
    errno = saved_errno;
}
