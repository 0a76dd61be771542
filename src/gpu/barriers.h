/* gfx1250's named barriers, and the barrier of a cluster of workgroups. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "jit/lockstep/frame.h"

#define MG_MAX_NAMED_BARRIERS 16

struct mg_workgroup;

struct mg_barrier {
    uint8_t members, signals;
    _Atomic uint32_t history; /* For the race checker. */
};

/* A dispatch's clusters, from the start of their first workgroup to the end of their last. */
struct mg_clusters {
    pthread_mutex_t lock;
    LIST_HEAD(, mg_cluster) resident;
};

/* What a workgroup has of them. It is set only if its dispatch has named barriers or clusters. */
struct mg_other_barriers {
    struct mg_barrier named[MG_MAX_NAMED_BARRIERS + 1]; /* From 1. */
    uint8_t joined[MG_MAX_GROUP_WAVES];
    uint32_t complete; /* A bit for each wave whose named barrier has completed since it last waited. */
    struct mg_cluster *cluster;
    uint32_t cluster_rounds_seen[MG_MAX_GROUP_WAVES];
};

void mg_barriers_begin_group(struct mg_workgroup *group, uint64_t cluster_index);
void mg_barriers_end_group(struct mg_workgroup *group);
void mg_barriers_free_clusters(struct mg_clusters *clusters);

/* Performs the instruction at which a wave has stopped. Returns whether it is a wait. */
bool mg_barriers_execute(struct mg_workgroup *group, struct mg_wave *wave);

/* Returns whether that wait is over. */
bool mg_barriers_pass(struct mg_workgroup *group, struct mg_wave *wave);
