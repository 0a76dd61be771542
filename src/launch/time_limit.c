/* Counts the time for which a run has not been paused. */
#include "launch/time_limit.h"

#include <signal.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/threads.h"

/* Only its parent is told when a process stops, so others have to look. */
#define SAMPLE_MS 100

static bool was_continued(void)
{
    sigset_t continued;
    sigemptyset(&continued);
    sigaddset(&continued, SIGCONT);
    sigprocmask(SIG_BLOCK, &continued, NULL);
    return sigtimedwait(&continued, NULL, &(struct timespec){0}) == SIGCONT;
}

struct mg_time_limit mg_time_limit_start(uint32_t seconds, pid_t watched)
{
    was_continued();
    return (struct mg_time_limit){
        .allowed_ms = seconds * 1000ULL, .updated_at = mg_clock_ms(), .watched = watched};
}

void mg_time_limit_update(struct mg_time_limit *limit)
{
    uint64_t now = mg_clock_ms();
    if (!limit->allowed_ms || now - limit->updated_at < SAMPLE_MS)
        return;
    struct mg_thread_status status;
    bool is_stopped = mg_threads_read_status(limit->watched, limit->watched, &status) && status.state == 'T';
    if (!was_continued() && !is_stopped)
        limit->used_ms += now - limit->updated_at;
    limit->updated_at = now;
}

bool mg_time_limit_is_reached(const struct mg_time_limit *limit)
{
    return limit->allowed_ms && limit->used_ms >= limit->allowed_ms;
}

int mg_time_limit_wait(const struct mg_time_limit *limit)
{
    return limit->allowed_ms ? (int)(SAMPLE_MS - mg_min(mg_clock_ms() - limit->updated_at, SAMPLE_MS)) : -1;
}
