/* Samples the free memory, more often as it shrinks. */
#include "launch/memory_guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/text.h"
#include "launch/memory_room.h"
#include "launch/memory_use.h"
#include "profile/load.h"

enum {
    /* The run is stopped with this fraction of the limit left, within the bounds below. */
    RESERVE_DIVISOR = 32,
    LEAST_RESERVE = 32 << 20,
    MOST_RESERVE = 512 << 20,
    /* A run that has less than this fraction of the limit is not the one that exhausts it. */
    BLAME_DIVISOR = 8,

    FILL_BYTES_PER_MS = 8 << 20, /* About the most that one core can fault in, with huge pages. */
    LEAST_WAIT_MS = 10,
    MOST_WAIT_MS = 1000,
    IDLE_FACTOR = 10, /* Adding up a run takes at most a tenth of a core. */
};

bool mg_memory_guard_start(struct mg_memory_guard *guard, struct mg_error *error)
{
    const char *setting = getenv(MG_MEMORY_LIMIT_VARIABLE) ?: "";
    char word[32] = "", extra;
    int words = sscanf(setting, " %31[^\r\n] %c", word, &extra);
    for (size_t end = strlen(word); end && word[end - 1] == ' ';)
        word[--end] = '\0';
    *guard = (struct mg_memory_guard){.is_on = strcasecmp(word, "none") != 0};
    return !guard->is_on || !*word ||
           (words == 1 && mg_profile_parse_size(word, &guard->own_limit) && guard->own_limit >> 20) ||
           mg_error_set(error, MG_MEMORY_LIMIT_VARIABLE " must be a size such as 8G, or none, and not '%s'",
                        setting);
}

static char *explain_room(const struct mg_memory_room *room, const struct mg_memory_use *use)
{
    MG_AUTO_FREE char *used = mg_memory_use_size_text(use->total);
    MG_AUTO_FREE char *limit = mg_memory_use_size_text(room->limit);
    MG_AUTO_FREE char *left = mg_memory_use_size_text(room->free);
    char *text = mg_text_format("out of memory: the run uses %s of the %s's %s, and %s is left", used,
                                room->is_cgroup ? "cgroup" : "host", limit, left);
    mg_memory_use_explain(use, &text);
    mg_text_append(&text, "\n  or %s; " MG_MEMORY_LIMIT_VARIABLE "=none leaves it to Linux's OOM killer",
                   room->is_cgroup ? "raise the memory limit of the container or job" : "use a larger host");
    return text;
}

static char *explain_own_limit(uint64_t own_limit, const struct mg_memory_use *use)
{
    MG_AUTO_FREE char *used = mg_memory_use_size_text(use->total);
    MG_AUTO_FREE char *limit = mg_memory_use_size_text(own_limit);
    char *text =
        mg_text_format("out of memory: the run uses %s, and " MG_MEMORY_LIMIT_VARIABLE " is %s", used, limit);
    mg_memory_use_explain(use, &text);
    return text;
}

char *mg_memory_guard_check(struct mg_memory_guard *guard)
{
    if (mg_memory_guard_wait(guard) != 0)
        return NULL;
    uint64_t started_ns = mg_clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct mg_memory_room room = mg_memory_room_measure("");
    uint64_t reserve = mg_min(mg_max(room.limit / RESERVE_DIVISOR, LEAST_RESERVE), MOST_RESERVE);
    uint64_t margin = room.free - mg_min(room.free, reserve);
    if (!margin || guard->own_limit) {
        size_t count;
        MG_AUTO_FREE pid_t *pids = mg_launch_list_descendants(&(struct mg_spared){0}, &count);
        struct mg_memory_use use = mg_memory_use_measure(pids, count);
        if (guard->own_limit && use.total > guard->own_limit)
            return explain_own_limit(guard->own_limit, &use);
        if (!margin && use.total >= room.limit / BLAME_DIVISOR)
            return explain_room(&room, &use);
        if (guard->own_limit)
            margin = mg_min(margin, guard->own_limit - use.total);
    }
    uint64_t spent_ms = (mg_clock_read(CLOCK_THREAD_CPUTIME_ID) - started_ns) / 1000000;
    uint64_t wait_ms = mg_min(margin / FILL_BYTES_PER_MS / mg_cores_count(), MOST_WAIT_MS);
    guard->due_at = mg_clock_ms() + mg_max(wait_ms, mg_max(LEAST_WAIT_MS, spent_ms * IDLE_FACTOR));
    return NULL;
}

int mg_memory_guard_wait(const struct mg_memory_guard *guard)
{
    return guard->is_on ? (int)(guard->due_at - mg_min(guard->due_at, mg_clock_ms())) : -1;
}
