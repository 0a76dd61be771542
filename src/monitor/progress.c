/* Counts the heartbeats for which a job has been waiting with nothing at work. */
#include "monitor/progress.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/macros.h"
#include "monitor/sockets.h"

/* Hosts are sampled now, whereas heartbeats are one round old, and a follower's two. So what a sleeper did
 * when it woke shows on the GPUs only this much later. */
#define WAKING_HEARTBEATS 4

struct process {
    pid_t pid;
    const struct mg_peer *peer;
};

static int compare_pids(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

/* A listener counts if all its clients are ranks. mori's barrier, for one, connects anew for each message. */
static bool receives_from_rank(struct mg_sockets *sockets, const struct mg_peer *receiver)
{
    int socket = mg_hosts_awaited_socket(receiver);
    return socket >= 0 && mg_sockets_leads_to_peers(sockets, receiver->pid, socket);
}

static bool all_wait_for_ranks(const struct mg_peers *peers)
{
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
static bool may_await_process_without_gpu(const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        if (peer->is_process && (peer->heartbeat.makes_communicator || mg_hosts_waits_for_child(peer)))
            return true;
    }
    return false;
}

static enum mg_host_state judge_hosts(const struct mg_progress *self, const struct mg_peers *peers,
                                      const struct mg_monitor_options *options, bool is_awaited)
{
    size_t count;
    MG_AUTO_FREE pid_t *pids = options->list_processes(options->context, &count);
    MG_AUTO_FREE struct process *known = mg_alloc((peers->count + 1) * sizeof *known);
    size_t known_count = 0;
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process)
            known[known_count++] = (struct process){peers->items[i]->pid, peers->items[i]};
    qsort(known, known_count, sizeof *known, compare_pids);

    enum mg_host_state most = MG_HOST_WAITING;
    for (size_t i = 0; i < count && most != MG_HOST_ACTIVE; i++) {
        const struct process *found =
            bsearch(&(struct process){.pid = pids[i]}, known, known_count, sizeof *known, compare_pids);
        most = mg_max(most, mg_hosts_judge(self->hosts, pids[i], found ? found->peer : NULL, is_awaited));
    }
    return most;
}

void mg_survey_add(struct mg_survey *sum, const struct mg_survey *part)
{
    sum->hash += part->hash;
    sum->processes += part->processes;
    sum->arrivals += part->arrivals;
    sum->has_work |= part->has_work;
    sum->is_unanswered |= part->is_unanswered;
    sum->holds_up_output |= part->holds_up_output;
    sum->waits_for_outsider |= part->waits_for_outsider;
    sum->may_await_process |= part->may_await_process;
    sum->hosts = mg_max(sum->hosts, part->hosts);
}

/* Fills in the part of a survey that costs next to nothing. */
static struct mg_survey take_heartbeats(const struct mg_progress *self, const struct mg_peers *peers,
                                        const struct mg_monitor_options *options)
{
    struct mg_survey survey = {self->findings, .arrivals = self->arrivals,
                               .holds_up_output = options->holds_up_output(options->context)};
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        if (!peer->is_process)
            continue;
        survey.processes++;
        survey.hash += mg_hash_mix((uint64_t)peer->pid, peer->heartbeat.progress);
        survey.has_work |= peer->heartbeat.has_packets || peer->heartbeat.is_in_rccl;
        /* It is stopped, as by a debugger, or gets little CPU time. */
        survey.is_unanswered |= peer->owes_heartbeat || peer->heartbeat.is_behind;
        if (!peer->owes_heartbeat)
            mg_peers_ask(peer, MG_LINK_HEARTBEAT);
        peer->owes_heartbeat = true;
    }
    return survey;
}

/* With idle GPUs, ranks that wait may be a server's, waiting for a request. They hang only if none of them
 * waits for anything but another. */
static bool ranks_wait_for_each_other(const struct mg_survey *job, const struct mg_peers *peers,
                                      const struct mg_monitor_options *options)
{
    return options->sees_all_ranks && job->processes >= mg_max(options->world_size, 2) &&
           !job->waits_for_outsider && all_wait_for_ranks(peers);
}

bool mg_progress_update(struct mg_progress *self, const struct mg_peers *peers,
                        const struct mg_monitor_options *options, const struct mg_survey *others)
{
    struct mg_survey job = take_heartbeats(self, peers, options);
    mg_survey_add(&job, others);
    bool has_moved =
        job.hash != self->hash || !(job.has_work || ranks_wait_for_each_other(&job, peers, options));
    self->hash = job.hash;
    self->request = (struct mg_survey_request){.judges_hosts = !has_moved};
    if (has_moved) {
        self->moves++;
        self->waiting_heartbeats = self->quiet_heartbeats = 0;
        mg_hosts_forget(self->hosts);
    } else if (job.holds_up_output) {
        self->quiet_heartbeats = 0;
    } else {
        bool is_awaited = job.may_await_process || may_await_process_without_gpu(peers) ||
                          (options->sees_all_ranks && job.arrivals < options->world_size);
        enum mg_host_state state =
            job.is_unanswered ? MG_HOST_HELD_UP : judge_hosts(self, peers, options, is_awaited);
        state = mg_max(state, job.hosts);
        self->request.may_await_process = is_awaited;
        self->waiting_heartbeats++;
        /* Such a round does not count. Nor does it start the count anew, or a crowded host would hide any
         * hang. */
        if (state == MG_HOST_HELD_UP)
            return false;
        self->quiet_heartbeats = state == MG_HOST_ACTIVE ? 0 : self->quiet_heartbeats + 1;
        self->sleeper_heartbeats = state == MG_HOST_SLEEPING
                                       ? WAKING_HEARTBEATS
                                       : self->sleeper_heartbeats - !!self->sleeper_heartbeats;
    }
    return has_moved;
}

struct mg_survey mg_progress_survey(struct mg_progress *self, const struct mg_peers *peers,
                                    const struct mg_monitor_options *options,
                                    struct mg_survey_request request)
{
    struct mg_survey own = take_heartbeats(self, peers, options);
    bool has_moved = own.hash != self->hash;
    self->hash = own.hash;
    self->waiting_heartbeats = self->quiet_heartbeats = 0;
    own.waits_for_outsider = has_moved || own.has_work || !all_wait_for_ranks(peers);
    own.hosts = MG_HOST_HELD_UP;
    if (!request.judges_hosts) {
        mg_hosts_forget(self->hosts);
    } else if (!own.is_unanswered) {
        own.may_await_process = may_await_process_without_gpu(peers);
        own.hosts = judge_hosts(self, peers, options, own.may_await_process || request.may_await_process);
    }
    return own;
}
