/* Watches threads through /proc and their CPU clocks. */
#include "base/threads.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"

#define TURN_NS 1000000U
#define PATIENCE_NS 2000000000U
#define POLL_MICROSECONDS 200

static bool is_ready_to_run(uint32_t thread)
{
    MG_AUTO_FREE char *path = mg_text_format("/proc/self/task/%u/stat", thread);
    MG_AUTO_FREE char *status = mg_path_read(path, NULL);
    const char *after_name = status ? strrchr(status, ')') : NULL;
    return after_name && mg_text_starts_with(after_name, ") R");
}

static uint64_t time_on_a_core(uint32_t thread)
{
    struct timespec time = {0};
    clock_gettime((clockid_t)(~thread << 3 | 6), &time); /* Linux's name for that thread's clock */
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

void mg_threads_let_others_run(void)
{
    uint64_t deadline = mg_clock_ns() + PATIENCE_NS;
    MG_AUTO_WORDS struct mg_words names = mg_path_list("/proc/self/task");
    for (size_t i = 0; i < names.count; i++) {
        uint32_t thread;
        if (!mg_text_to_number(names.items[i], &thread) || thread == (uint32_t)gettid())
            continue;
        uint64_t before = time_on_a_core(thread);
        while (is_ready_to_run(thread) && time_on_a_core(thread) - before < TURN_NS &&
               mg_clock_ns() < deadline)
            usleep(POLL_MICROSECONDS);
    }
}
