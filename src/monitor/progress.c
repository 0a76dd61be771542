/* Counts the heartbeats for which a job has been waiting with nothing at work. */
#include "monitor/progress.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/macros.h"
#include "monitor/sockets.h"

struct process {
    pid_t pid;
    const struct mg_peer *peer;
};

static int compare_pids(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

static size_t count_processes(const struct mg_peers *peers)
{
    size_t count = 0;
    for (size_t i = 0; i < peers->count; i++)
        count += peers->items[i]->is_process;
    return count;
}

/* A listener counts if all its clients are ranks. mori's barrier, for one, connects anew for each message. */
static bool receives_from_rank(struct mg_sockets *sockets, const struct mg_peer *receiver)
{
    int socket = mg_hosts_awaited_socket(receiver);
    return socket >= 0 && mg_sockets_leads_to_peers(sockets, receiver->pid, socket);
}

/* With idle GPUs, ranks that wait may be a server's, waiting for a request. They hang only if none of them
 * waits for anything but another. */
static bool ranks_wait_for_each_other(const struct mg_peers *peers, const struct mg_monitor_options *options)
{
    if (!options->sees_all_ranks || count_processes(peers) < mg_max(options->world_size, 2))
        return false;
    struct mg_sockets *sockets = mg_sockets_create(peers);
    bool all_wait = true;
    for (size_t i = 0; all_wait && i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        all_wait = !peer->is_process || mg_hosts_waits_in_mpi(peer) || receives_from_rank(sockets, peer);
    }
    mg_sockets_destroy(sockets);
    return all_wait;
}

/* Such as a rank that has yet to start, or a command that a rank runs. */
static bool may_await_process_without_gpu(const struct mg_progress *self, const struct mg_peers *peers,
                                          const struct mg_monitor_options *options)
{
    for (size_t i = 0; i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        if (peer->is_process && (peer->heartbeat.makes_communicator || mg_hosts_waits_for_child(peer)))
            return true;
    }
    return options->sees_all_ranks && self->arrivals < options->world_size;
}

static enum mg_host_state judge_hosts(const struct mg_progress *self, const struct mg_peers *peers,
                                      const struct mg_monitor_options *options)
{
    size_t count;
    MG_AUTO_FREE pid_t *pids = options->list_processes(options->context, &count);
    bool is_awaited = may_await_process_without_gpu(self, peers, options);
    MG_AUTO_FREE struct process *known = mg_alloc((peers->count + 1) * sizeof *known);
    size_t known_count = 0;
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process)
            known[known_count++] = (struct process){peers->items[i]->pid, peers->items[i]};
    qsort(known, known_count, sizeof *known, compare_pids);

    enum mg_host_state most = MG_HOST_WAITING;
    for (size_t i = 0; i < count; i++) {
        const struct process *found =
            bsearch(&(struct process){.pid = pids[i]}, known, known_count, sizeof *known, compare_pids);
        most = mg_max(most, mg_hosts_judge(self->hosts, pids[i], found ? found->peer : NULL, is_awaited));
    }
    return most;
}

bool mg_progress_update(struct mg_progress *self, const struct mg_peers *peers,
                        const struct mg_monitor_options *options)
{
    uint64_t hash = self->findings;
    bool has_work = false, is_unanswered = false;
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        if (!peer->is_process)
            continue;
        hash += mg_hash_mix((uint64_t)peer->pid, peer->heartbeat.progress);
        has_work |= peer->heartbeat.has_packets || peer->heartbeat.is_in_rccl;
        is_unanswered |= peer->owes_heartbeat; /* It is stopped, as by a debugger, or gets little CPU time. */
        if (!peer->owes_heartbeat)
            mg_peers_ask(peer, MG_LINK_HEARTBEAT);
        peer->owes_heartbeat = true;
    }
    bool has_moved = hash != self->hash || !(has_work || ranks_wait_for_each_other(peers, options));
    self->hash = hash;
    if (has_moved) {
        self->moves++;
        self->waiting_heartbeats = self->quiet_heartbeats = 0;
        mg_hosts_forget(self->hosts);
    } else if (options->holds_up_output(options->context)) {
        self->quiet_heartbeats = 0;
    } else {
        enum mg_host_state state = is_unanswered ? MG_HOST_ACTIVE : judge_hosts(self, peers, options);
        self->waiting_heartbeats++;
        self->quiet_heartbeats = state == MG_HOST_ACTIVE ? 0 : self->quiet_heartbeats + 1;
        self->has_sleeper = state == MG_HOST_SLEEPING;
    }
    return has_moved;
}
