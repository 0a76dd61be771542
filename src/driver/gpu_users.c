/* The daemon's list of processes is read only when another has come to the GPU. */
#include "driver/gpu_users.h"

#include "base/log.h"
#include "driver/paths.h"
#include "node/usage.h"

void mg_gpu_users_join(struct mg_gpu_users *users, unsigned gpu)
{
    atomic_uint *arrivals = mg_paths_map_usage("arrivals", gpu, sizeof *arrivals);
    if (!arrivals)
        mg_log_fatal("--weak-memory cannot map a file in %s: %m", mg_paths_node_directory());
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
