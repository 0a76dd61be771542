/* Deals with each message, and takes the job's heartbeat. */
#include "monitor/monitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "monitor/hosts.h"
#include "monitor/peers.h"
#include "monitor/ranks.h"
#include "monitor/snapshot.h"
#include "node/protocol.h"
#include "json/json.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
    HEARTBEAT_MS = 500,
    SNAPSHOT_PATIENCE_SECONDS = 5,
    HANG_REPORT_SECONDS = 10,
};

struct mg_monitor {
    struct mg_monitor_options options;
    char *address;
    struct mg_peers peers;
    struct mg_symbols *symbols;
    struct mg_findings *findings;
    struct mg_collectives *collectives;
    struct mg_hosts *hosts;
    bool is_ticking, stands_down;

    uint64_t progress; /* A hash of every process's. */
    uint64_t moves;    /* Pulses at which the GPUs had moved, or had nothing to do. */
    /* Since the GPUs moved, and since anything did. A clock would go on while the job or the machine is
     * stopped. */
    uint64_t waiting_heartbeats, quiet_heartbeats;
    bool has_reported_hang, has_given_up;
};

struct mg_monitor *mg_monitor_create(const struct mg_monitor_options *options, struct mg_error *error)
{
    struct mg_monitor *self = mg_alloc(sizeof *self);
    MG_AUTO_FREE char *name =
        mg_text_format(MG_MONITOR_SOCKET_PREFIX "%d-%04x", getpid(), (uint16_t)mg_clock_ns());
    if (!mg_peers_listen(&self->peers, options->directory, name, error)) {
        free(self);
        return NULL;
    }
    self->options = *options;
    self->address = mg_text_format("%s/%s", options->directory, name);
    self->symbols = mg_symbols_create();
    self->findings =
        mg_findings_create(options->say, options->context, options->findings_path, self->symbols);
    self->collectives = mg_collectives_create(self->findings, self->symbols);
    self->hosts = mg_hosts_create();
    return self;
}

const char *mg_monitor_address(const struct mg_monitor *monitor)
{
    return monitor->address;
}

int mg_monitor_descriptor(const struct mg_monitor *monitor)
{
    return monitor->peers.events;
}

static void receive(void *context, struct mg_peer *peer, const struct mg_link_message *message)
{
    struct mg_monitor *self = context;
    switch (message->header.kind) {
    case MG_LINK_FINDING:
        mg_findings_add_from_process(self->findings, peer->pid, &message->header, &message->finding);
        mg_peers_ask(peer, MG_LINK_FINDING);
        break;
    case MG_LINK_SHOW_WAVES:
        peer->wants_waves = true;
        break;
    case MG_LINK_HELLO:
        peer->is_process = true;
        peer->rank = message->header.rank;
        break;
    case MG_LINK_REPEATS:
        mg_findings_add_repeats(self->findings, peer->pid, &message->repeats);
        break;
    case MG_LINK_HEARTBEAT:
        peer->heartbeat = message->heartbeat;
        peer->owes_heartbeat = false;
        break;
    case MG_LINK_SNAPSHOT:
        peer->owes_snapshot = false;
        break;
    case MG_LINK_QUEUE ... MG_LINK_WAVES:
        peer->snapshot = mg_alloc_grow(peer->snapshot, &peer->snapshot_capacity, peer->snapshot_count + 1,
                                       sizeof *message);
        peer->snapshot[peer->snapshot_count++] = *message;
        break;
    default:
        if (self->options.sees_all_ranks || message->header.kind != MG_LINK_CALL)
            mg_collectives_receive(self->collectives, peer->pid, message);
    }
}

static bool is_owed_a_snapshot(const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process && peers->items[i]->owes_snapshot)
            return true;
    return false;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct mg_peer *a = *(struct mg_peer *const *)left, *b = *(struct mg_peer *const *)right;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : a->pid - b->pid;
}

/* Adds the lines of every process to `text`, and returns their descriptions. */
static json_t *take_snapshot(struct mg_monitor *self, char **text)
{
    struct mg_peers *peers = &self->peers;
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        if (peer->is_process && !peer->owes_snapshot) {
            peer->snapshot_count = 0;
            peer->owes_snapshot = true;
            mg_peers_ask(peer, MG_LINK_HEARTBEAT);
            mg_peers_ask(peer, MG_LINK_SNAPSHOT);
        }
    }
    uint64_t deadline = mg_clock_ns() + SNAPSHOT_PATIENCE_SECONDS * SECOND_NS;
    while (is_owed_a_snapshot(peers) && mg_clock_ns() < deadline)
        mg_peers_receive(peers, HEARTBEAT_MS, receive, self);

    qsort((void *)peers->items, peers->count, sizeof(void *), compare_ranks);
    json_t *processes = json_array();
    mg_text_append(text, "%s", "");
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process)
            json_array_append_new(processes,
                                  mg_snapshot_show(peers->items[i], self->collectives, self->symbols, text));
    return processes;
}

static void show_waves(struct mg_monitor *self, struct mg_peer *asker)
{
    MG_AUTO_FREE char *text = NULL;
    json_t *processes = take_snapshot(self, &text);
    json_auto_t *answer = json_pack("{s:o, s:o}", "processes", processes, "text", mg_json_text(text));
    int file = memfd_create("morgana-waves", MFD_CLOEXEC);
    if (json_dumpfd(answer, file, MG_JSON_DIGITS) == 0 && lseek(file, 0, SEEK_SET) == 0)
        mg_protocol_send(asker->socket, "", 1, file, 0);
    close(file);
    mg_peers_close(&self->peers, asker);
}

static void name_absent_ranks(const struct mg_monitor *self, const json_t *present, char **text)
{
    json_auto_t *absent = json_array();
    for (uint32_t rank = 0, next = 0; self->options.sees_all_ranks && rank < self->options.world_size;
         rank++) {
        if (next < json_array_size(present) && json_integer_value(json_array_get(present, next)) == rank)
            next++;
        else
            json_array_append_new(absent, json_integer(rank));
    }
    MG_AUTO_FREE char *who = mg_ranks_text(absent);
    if (json_array_size(absent))
        mg_text_append(text, "\n  %s: ended, or with no GPU open", who);
}

static void report_hang(struct mg_monitor *self, const char *message, bool is_certain)
{
    self->has_reported_hang = true;
    MG_AUTO_FREE char *body = NULL;
    json_t *processes = take_snapshot(self, &body), *ranks = json_array();
    for (size_t i = 0; i < self->peers.count; i++)
        if (self->peers.items[i]->is_process)
            mg_ranks_add(ranks, self->peers.items[i]->rank);
    name_absent_ranks(self, ranks, &body);
    if (is_certain && !self->options.hang_seconds)
        mg_text_append(&body, "\n  the run goes on; --hang-timeout would end it");
    MG_AUTO_FREE char *key = mg_text_format("%" PRIu64, self->moves);
    mg_findings_add(self->findings, MG_FINDING_HANG, key, message, body,
                    json_pack("{s:o, s:o}", "ranks", ranks, "processes", processes));
    mg_collectives_review(self->collectives, is_certain ? MG_REVIEW_STUCK : MG_REVIEW_ENDED);
}

static const struct mg_link_heartbeat *heartbeat_of(const struct mg_peers *peers, pid_t pid)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i]->is_process && peers->items[i]->pid == pid)
            return &peers->items[i]->heartbeat;
    return NULL;
}

static bool any_host_is_active(struct mg_monitor *self)
{
    size_t count;
    MG_AUTO_FREE pid_t *pids = self->options.list_processes(self->options.context, &count);
    bool is_active = false;
    for (size_t i = 0; i < count; i++)
        is_active |= mg_hosts_is_active(self->hosts, pids[i], heartbeat_of(&self->peers, pids[i]));
    return is_active;
}

/* Goes by the answers to the last round of questions, and asks again. */
static void take_heartbeat(struct mg_monitor *self)
{
    uint64_t progress = 0;
    bool has_work = false, is_unanswered = false;
    for (size_t i = 0; i < self->peers.count; i++) {
        struct mg_peer *peer = self->peers.items[i];
        if (!peer->is_process)
            continue;
        progress += mg_hash_mix((uint64_t)peer->pid, peer->heartbeat.progress);
        has_work |= peer->heartbeat.has_packets || peer->heartbeat.is_in_rccl;
        is_unanswered |= peer->owes_heartbeat; /* It is stopped, as by a debugger, or short of time. */
        if (!peer->owes_heartbeat)
            mg_peers_ask(peer, MG_LINK_HEARTBEAT);
        peer->owes_heartbeat = true;
    }
    if (progress != self->progress || !has_work) {
        self->moves++;
        self->waiting_heartbeats = self->quiet_heartbeats = 0;
        self->has_reported_hang = false;
        mg_hosts_forget(self->hosts);
    } else if (self->options.holds_up_output(self->options.context)) {
        self->quiet_heartbeats = 0;
    } else {
        self->waiting_heartbeats++;
        self->quiet_heartbeats = is_unanswered || any_host_is_active(self) ? 0 : self->quiet_heartbeats + 1;
    }
    self->progress = progress;
}

static void watch_for_hang(struct mg_monitor *self)
{
    uint32_t limit = self->options.hang_seconds;
    if (!limit && !self->options.sees_all_ranks)
        return;
    take_heartbeat(self);
    uint64_t seconds = self->quiet_heartbeats * HEARTBEAT_MS / 1000;
    self->has_given_up = limit && seconds >= limit;
    if (!self->has_reported_hang &&
        (self->has_given_up || (seconds >= HANG_REPORT_SECONDS && self->options.sees_all_ranks))) {
        MG_AUTO_FREE char *message =
            mg_text_format("the job hangs: nothing has progressed for %" PRIu64 " s", seconds);
        report_hang(self, message, true);
    }
}

void mg_monitor_pump(struct mg_monitor *self)
{
    struct mg_peers *peers = &self->peers;
    mg_peers_receive(peers, 0, receive, self);
    if (peers->timer_has_fired) {
        peers->timer_has_fired = self->is_ticking = false;
        mg_collectives_review(self->collectives, MG_REVIEW_RUNNING);
        if (!self->stands_down)
            watch_for_hang(self);
    }
    for (size_t i = 0; i < peers->count; i++) {
        if (peers->items[i]->wants_waves) {
            show_waves(self, peers->items[i]);
            i = (size_t)-1; /* A snapshot sorts the peers, and may bring in more. */
        }
    }
    mg_peers_sweep(peers);
    if (peers->count && (!self->is_ticking || peers->timer_has_fired)) {
        self->is_ticking = true;
        mg_peers_set_timer(peers, HEARTBEAT_MS);
    }
}

bool mg_monitor_has_given_up(const struct mg_monitor *monitor)
{
    return monitor->has_given_up;
}

void mg_monitor_explain_timeout(struct mg_monitor *self)
{
    uint64_t seconds = self->waiting_heartbeats * HEARTBEAT_MS / 1000;
    if (self->has_reported_hang || !self->is_ticking || !self->options.sees_all_ranks || seconds < 2)
        return;
    MG_AUTO_FREE char *message =
        mg_text_format("at the time limit, the GPUs had been waiting for %" PRIu64 " s", seconds);
    report_hang(self, message, false);
}

void mg_monitor_stand_down(struct mg_monitor *monitor)
{
    monitor->stands_down = true;
}

struct mg_findings_count mg_monitor_conclude(struct mg_monitor *self)
{
    unlink(self->address);
    mg_peers_set_timer(&self->peers, 0);
    while (mg_peers_receive(&self->peers, 0, receive, self))
        continue;
    close(self->peers.events);
    mg_collectives_review(self->collectives, MG_REVIEW_ENDED);
    return mg_findings_conclude(self->findings);
}
