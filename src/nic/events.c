/* Posts events to pipes. */
#include "nic/events.h"

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "node/arena.h"

int mg_event_file_open(struct mg_event_file *file, void (*closed)(void *owner), void *owner)
{
    int ends[2];
    struct stat status;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fstat(ends[0], &status);
    file->inode = status.st_ino;
    mg_watch_begin(&file->watch, ends[1], closed, owner);
    return ends[0];
}

void mg_event_file_close(struct mg_event_file *file)
{
    mg_watch_end(&file->watch);
}

bool mg_event_file_is(const struct mg_event_file *file, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_ino == file->inode;
}

/* Keeping a reader would hide that the program has closed its end, and having none would raise SIGPIPE. */
static int open_both_ends(const struct mg_event_file *file)
{
    return mg_arena_reopen(mg_watch_descriptor(&file->watch), O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static bool post(const struct mg_event_file *file, const void *event, size_t size)
{
    int pipe = open_both_ends(file);
    bool is_posted = write(pipe, event, size) == (ssize_t)size;
    close(pipe);
    return is_posted;
}

bool mg_event_file_post_completion(const struct mg_event_file *file, uint64_t user_handle)
{
    struct ib_uverbs_comp_event_desc event = {user_handle};
    return post(file, &event, sizeof event);
}

bool mg_event_file_post_asynchronous(const struct mg_event_file *file, enum mg_asynchronous_event type,
                                     uint64_t user_handle)
{
    struct ib_uverbs_async_event_desc event = {.element = user_handle, .event_type = type};
    return post(file, &event, sizeof event);
}

uint32_t mg_event_file_withdraw(const struct mg_event_file *file, size_t event_size, uint64_t user_handle)
{
    int pipe = open_both_ends(file), capacity = fcntl(pipe, F_GETPIPE_SZ);
    if (capacity < 0)
        return 0;
    MG_AUTO_FREE char *events = mg_alloc((size_t)capacity);
    ssize_t size = read(pipe, events, (size_t)capacity);
    uint32_t withdrawn = 0;
    /* Events of both kinds start with the handle. */
    for (ssize_t at = 0; at + (ssize_t)event_size <= size; at += (ssize_t)event_size)
        if (memcmp(events + at, &user_handle, sizeof user_handle) == 0 ||
            write(pipe, events + at, event_size) < 0)
            withdrawn++;
    close(pipe);
    return withdrawn;
}
