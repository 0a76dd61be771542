/* Counts signals and members as the CDNA 5 manual does. An instruction for a barrier that the workgroup does
 * not have does nothing. */
#include "gpu/barriers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "gpu/workgroup.h"

struct mg_cluster {
    LIST_ENTRY(mg_cluster) among_resident;
    uint64_t index;
    struct mg_barrier barrier; /* Under the lock of the list. */
    _Atomic uint32_t rounds;   /* How often it has completed. */
};

void mg_barriers_begin_group(struct mg_workgroup *group, uint64_t cluster_index)
{
    struct mg_dispatch *dispatch = group->dispatch;
    group->other_barriers = (struct mg_other_barriers){0};
    if (dispatch->groups_per_cluster == 1)
        return;
    pthread_mutex_lock(&dispatch->clusters.lock);
    struct mg_cluster *cluster = LIST_FIRST(&dispatch->clusters.resident);
    while (cluster && cluster->index != cluster_index)
        cluster = LIST_NEXT(cluster, among_resident);
    if (!cluster) {
        cluster = mg_alloc(sizeof *cluster);
        cluster->index = cluster_index;
        cluster->barrier.members = (uint8_t)dispatch->groups_per_cluster;
        LIST_INSERT_HEAD(&dispatch->clusters.resident, cluster, among_resident);
    }
    pthread_mutex_unlock(&dispatch->clusters.lock);
    group->other_barriers.cluster = cluster;
}

static bool completes(struct mg_barrier *barrier)
{
    if (!barrier->signals || barrier->signals != barrier->members)
        return false;
    barrier->signals = 0;
    return true;
}

void mg_barriers_end_group(struct mg_workgroup *group)
{
    struct mg_cluster *cluster = group->other_barriers.cluster;
    if (!cluster)
        return;
    pthread_mutex_lock(&group->dispatch->clusters.lock);
    if (--cluster->barrier.members) {
        cluster->rounds += completes(&cluster->barrier);
    } else {
        LIST_REMOVE(cluster, among_resident);
        free(cluster);
    }
    pthread_mutex_unlock(&group->dispatch->clusters.lock);
}

void mg_barriers_free_clusters(struct mg_clusters *clusters)
{
    for (struct mg_cluster *cluster = LIST_FIRST(&clusters->resident), *next; cluster; cluster = next) {
        next = LIST_NEXT(cluster, among_resident);
        free(cluster);
    }
}

static struct mg_barrier *find_barrier(struct mg_workgroup *group, int id)
{
    struct mg_other_barriers *barriers = &group->other_barriers;
    if (id == MG_CLUSTER_BARRIER && group->dispatch->groups_per_cluster > 1)
        return &barriers->cluster->barrier;
    bool is_named = id > 0 && (unsigned)id <= group->dispatch->named_barriers && group->wave_count > 1;
    return is_named ? &barriers->named[id] : NULL;
}

/* A wait for any named barrier is for the one that the wave has joined, and so is s_barrier_leave. */
static int id_meant(const struct mg_workgroup *group, const struct mg_wave *wave)
{
    bool means_joined = wave->detail == MG_OP_s_barrier_leave ||
                        (wave->detail == MG_OP_s_barrier_wait && wave->barrier.id >= 0);
    if (!means_joined)
        return wave->barrier.id;
    return group->dispatch->named_barriers ? group->other_barriers.joined[wave->number] : 0;
}

static void check_completion(struct mg_workgroup *group, struct mg_barrier *barrier, int id)
{
    struct mg_other_barriers *barriers = &group->other_barriers;
    if (!completes(barrier))
        return;
    if (id == MG_CLUSTER_BARRIER)
        barriers->cluster->rounds++;
    for (unsigned index = 0; index < group->wave_count; index++)
        barriers->complete |= (uint32_t)(barriers->joined[index] == id) << index;
}

static void read_state(const struct mg_workgroup *group, struct mg_wave *wave,
                       const struct mg_barrier *barrier)
{
    enum {
        VALID = 1,
        MEMBERS_SHIFT = 4,
        SIGNALS_SHIFT = 16,
        NAMED_SHIFT = 24, /* In fours. */
    };
    const struct mg_barrier of_group = {__builtin_popcount(group->live),
                                        __builtin_popcount(group->at_barrier), 0};
    if (wave->barrier.id == MG_WORKGROUP_BARRIER)
        barrier = &of_group;
    uint32_t state = group->dispatch->named_barriers / 4 << NAMED_SHIFT;
    if (barrier)
        state |= VALID | barrier->members << MEMBERS_SHIFT | barrier->signals << SIGNALS_SHIFT;
    wave->sgpr[wave->barrier.result] = state;
}

static void change(struct mg_workgroup *group, struct mg_wave *wave, struct mg_barrier *barrier, int id)
{
    if (wave->barrier.members && wave->detail != MG_OP_s_barrier_join)
        barrier->members = wave->barrier.members;
    switch (wave->detail) {
    case MG_OP_s_barrier_init:
        barrier->signals = 0;
        return;
    case MG_OP_s_barrier_join:
        group->other_barriers.joined[wave->number] = (uint8_t)id;
        return;
    case MG_OP_s_barrier_leave:
        group->other_barriers.joined[wave->number] = 0;
        wave->scc = --barrier->members == 0;
        break;
    case MG_OP_s_barrier_signal_isfirst:
        wave->scc = barrier->signals == 0;
        /* fall through */
    default:
        if (group->checked)
            mg_check_signal_gws(wave, &barrier->history);
        barrier->signals++;
    }
    check_completion(group, barrier, id);
}

bool mg_barriers_execute(struct mg_workgroup *group, struct mg_wave *wave)
{
    int id = id_meant(group, wave);
    struct mg_barrier *barrier = find_barrier(group, id);
    if (wave->detail == MG_OP_s_barrier_wait)
        return barrier;
    pthread_mutex_t *lock = id == MG_CLUSTER_BARRIER ? &group->dispatch->clusters.lock : NULL;
    if (lock)
        pthread_mutex_lock(lock);
    if (wave->detail == MG_OP_s_get_barrier_state)
        read_state(group, wave, barrier);
    else if (barrier && (id > 0 || mg_isa_op_info(wave->detail)->flags & MG_OP_FLAG_ARRIVES))
        change(group, wave, barrier, id);
    else if (wave->detail == MG_OP_s_barrier_leave)
        wave->scc = false;
    else if (wave->detail == MG_OP_s_barrier_join && id == 0)
        group->other_barriers.joined[wave->number] = 0;
    if (lock)
        pthread_mutex_unlock(lock);
    return false;
}

bool mg_barriers_pass(struct mg_workgroup *group, struct mg_wave *wave)
{
    struct mg_other_barriers *barriers = &group->other_barriers;
    int id = id_meant(group, wave);
    if (id == MG_CLUSTER_BARRIER) {
        uint32_t rounds = barriers->cluster->rounds;
        if (barriers->cluster_rounds_seen[wave->number] == rounds)
            return false;
        barriers->cluster_rounds_seen[wave->number] = rounds;
    } else {
        if (!(barriers->complete >> wave->number & 1))
            return false;
        barriers->complete &= ~(1U << wave->number);
    }
    if (group->checked)
        mg_check_pass_gws(wave, find_barrier(group, id)->history);
    return true;
}
