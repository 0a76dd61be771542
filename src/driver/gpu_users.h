/* Whether several processes use one GPU. On the chip they share its L2, which --weak-memory must know. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct mg_gpu_users {
    _Atomic(atomic_uint *) arrivals; /* A count that the node's processes share. NULL until this one joins. */
    unsigned arrivals_seen;
    bool are_several;
};

/* Call it once the daemon knows of the process's first queue on that GPU. */
void mg_gpu_users_join(struct mg_gpu_users *users, unsigned gpu);

/* For the worker. Once it is true, it stays so. */
bool mg_gpu_users_are_several(struct mg_gpu_users *users, unsigned gpu);
