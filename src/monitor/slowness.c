/* Counts the time that goes to checked kernels and to compilers, and mentions each once. */
#include "monitor/slowness.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/threads.h"
#include "monitor/progress.h"

enum {
    NOTABLE_HEARTBEATS = 10000 / MG_HEARTBEAT_MS,
    SAMPLE_HEARTBEATS = 4, /* Listing the processes reads all of /proc. */
};

static bool runs_kernels(const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process && peers->items[i]->heartbeat.has_packets)
            return true;
    return false;
}

static bool runs_compiler(const struct mg_monitor_options *options)
{
    size_t count;
    MG_AUTO_FREE pid_t *pids = options->list_processes(options->context, &count);
    for (size_t i = 0; i < count; i++) {
        struct mg_thread_status status;
        if (mg_threads_read_status(pids[i], pids[i], &status) &&
            (mg_text_starts_with(status.name, "clang") || mg_text_starts_with(status.name, "cc1")))
            return true;
    }
    return false;
}

void mg_slowness_update(struct mg_slowness *self, const struct mg_peers *peers,
                        const struct mg_monitor_options *options, bool has_moved)
{
    if (options->slow_option && has_moved && runs_kernels(peers) && ++self->checking == NOTABLE_HEARTBEATS) {
        MG_AUTO_FREE char *text = mg_text_format(
            "this takes a while: under %s, kernels are not compiled and run several times slower",
            options->slow_option);
        options->say(options->context, text);
    }
    if (self->compiling < NOTABLE_HEARTBEATS && ++self->heartbeats % SAMPLE_HEARTBEATS == 0 &&
        runs_compiler(options) && (self->compiling += SAMPLE_HEARTBEATS) >= NOTABLE_HEARTBEATS)
        options->say(options->context, "this takes a while: a compiler has been at work for 10 s");
}
