/* The daemon's list of processes is read only when another has come to the GPU. */
#include "driver/gpu_users.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "driver/paths.h"
#include "node/usage.h"

void mg_gpu_users_join(struct mg_gpu_users *users, unsigned gpu)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/usage/arrivals%u", mg_paths_node_directory(), gpu);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    atomic_uint *arrivals = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof *arrivals) == 0)
        arrivals = mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (arrivals == MAP_FAILED)
        mg_log_fatal("--weak-memory cannot map %s: %s", path, strerror(errno));
    close(file);
    ++*arrivals;
    users->arrivals = arrivals;
}

bool mg_gpu_users_are_several(struct mg_gpu_users *users, unsigned gpu)
{
    unsigned arrivals = users->arrivals ? *users->arrivals : 0;
    if (arrivals != users->arrivals_seen) {
        users->arrivals_seen = arrivals;
        users->are_several |= mg_usage_count_processes(mg_paths_node_directory(), gpu) > 1;
    }
    return users->are_several;
}
