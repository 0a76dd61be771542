/* Waits for descriptors with epoll. */
#include "nic/watch.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/wakeup.h"

enum {
    MOST_AT_ONCE = 256
};

static LIST_HEAD(, mg_watch) watches;
static struct mg_watch poller, interruptions;

static void take_interruptions(void *unused)
{
    (void)unused;
    eventfd_read(mg_watch_descriptor(&interruptions), &(eventfd_t){0});
}

bool mg_watches_open(void)
{
    if (!LIST_EMPTY(&watches))
        return true;
    int epoll = epoll_create1(EPOLL_CLOEXEC), event = epoll < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event < 0) {
        if (epoll >= 0)
            close(epoll);
        return false;
    }
    mg_watch_begin(&poller, epoll, NULL, NULL);
    mg_watch_begin(&interruptions, event, take_interruptions, NULL);
    return true;
}

void mg_watch_begin(struct mg_watch *watch, int descriptor, void (*ready)(void *owner), void *owner)
{
    *watch = (struct mg_watch){.file = mg_kept_file_of(descriptor), .ready = ready, .owner = owner};
    LIST_INSERT_HEAD(&watches, watch, among_all);
    struct epoll_event event = {EPOLLIN, {.ptr = watch}};
    if (ready && epoll_ctl(poller.file.number, EPOLL_CTL_ADD, watch->file.number, &event) != 0)
        mg_log_fatal("the NIC cannot watch a descriptor: %m");
}

void mg_watch_end(struct mg_watch *watch)
{
    if (watch->file.number < 0)
        return;
    epoll_ctl(poller.file.number, EPOLL_CTL_DEL, watch->file.number, NULL);
    mg_kept_file_close(&watch->file);
    watch->file.number = -1;
    LIST_REMOVE(watch, among_all);
}

bool mg_watches_wait(uint64_t timeout_ns, const uint32_t *seen)
{
    struct pollfd files[2] = {{.fd = poller.file.number, .events = POLLIN}};
    struct timespec timeout = mg_clock_timespec(timeout_ns);
    if (seen)
        mg_wakeup_await_files(*seen, files, 1, timeout_ns);
    else
        ppoll(files, 1, &timeout, NULL);
    return files[0].revents;
}

void mg_watches_serve(void)
{
    /* One at a time, since a handler may end another watch that is ready. */
    struct epoll_event event;
    int count = 1;
    for (unsigned i = 0; i < MOST_AT_ONCE && (count = epoll_wait(poller.file.number, &event, 1, 0)) > 0;
         i++) {
        const struct mg_watch *watch = event.data.ptr;
        watch->ready(watch->owner);
    }
    if (count < 0 && mg_watch_descriptor(&poller) < 0)
        mg_log_fatal("the program has closed descriptors that it did not open, and its NICs needed them");
}

void mg_watches_interrupt(void)
{
    eventfd_write(mg_watch_descriptor(&interruptions), 1);
}

void mg_watches_close_in_child(void)
{
    for (const struct mg_watch *watch = LIST_FIRST(&watches); watch; watch = LIST_NEXT(watch, among_all))
        mg_kept_file_close(&watch->file);
    LIST_INIT(&watches);
}
