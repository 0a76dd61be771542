/* Watches threads through /proc. */
#include "base/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

/* As proc(5) numbers the fields of a stat file. */
enum {
    PARENT = 4,
    GROUP = 5,
    MINOR_FAULTS = 10,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    THREADS = 20,
};

/* /proc may belong to another pid namespace, where only `self` finds this process. */
static char *tasks_of(pid_t process)
{
    return process == getpid() ? mg_text_format("/proc/self/task") : mg_text_format("/proc/%d/task", process);
}

pid_t *mg_threads_list(pid_t process, size_t *count)
{
    MG_AUTO_FREE char *directory = tasks_of(process);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    pid_t *threads = mg_alloc((names.count + 1) * sizeof *threads);
    uint32_t thread;
    *count = 0;
    for (size_t i = 0; i < names.count; i++)
        if (mg_text_to_number(names.items[i], &thread))
            threads[(*count)++] = (pid_t)thread;
    return threads;
}

char *mg_threads_read_file(pid_t process, pid_t thread, const char *name)
{
    MG_AUTO_FREE char *directory = tasks_of(process);
    MG_AUTO_FREE char *path = mg_text_format("%s/%d/%s", directory, thread, name);
    return mg_path_read(path, NULL);
}

bool mg_threads_read_status(pid_t process, pid_t thread, struct mg_thread_status *status)
{
    MG_AUTO_FREE char *line = mg_threads_read_file(process, thread, "stat");
    char *name = line ? strchr(line, '(') : NULL;
    char *rest = name ? strrchr(name, ')') : NULL; /* The name may hold anything. */
    if (!rest || strlen(rest) < 4)
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name - 1), name + 1);
    status->state = rest[2];
    uint64_t fields[THREADS + 1];
    rest += 3;
    for (int field = PARENT; field <= THREADS; field++)
        fields[field] = strtoull(rest, &rest, 10);
    status->parent = (pid_t)fields[PARENT];
    status->group = (pid_t)fields[GROUP];
    status->threads = (uint32_t)fields[THREADS];
    status->minor_faults = fields[MINOR_FAULTS];
    status->ticks = fields[USER_TICKS] + fields[SYSTEM_TICKS];
    return true;
}
