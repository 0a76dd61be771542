/* Deals with each message, and reports hangs. */
#include "monitor/monitor.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "link/unchecked.h"
#include "monitor/follower.h"
#include "monitor/leader.h"
#include "monitor/peers.h"
#include "monitor/progress.h"
#include "monitor/ranks.h"
#include "monitor/shared_gpus.h"
#include "monitor/slowness.h"
#include "monitor/tests.h"
#include "monitor/views.h"
#include "json/json.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
    SNAPSHOT_PATIENCE_SECONDS = 5,
    HANG_REPORT_SECONDS = 10,
    /* A thread in a long sleep gets this long to wake and act, however short --hang-timeout is. */
    SLEEPER_PATIENCE_SECONDS = 5,
    PEERS_IN_A_TURN = 64,
};

struct mg_monitor {
    struct mg_monitor_options options;
    char *address;
    int events; /* An epoll descriptor of the peers and the other tasks. */
    struct mg_peers peers;
    struct mg_leader *leader;     /* In task 0 of a launcher's job. */
    struct mg_follower *follower; /* In its other tasks. */
    struct mg_symbols *symbols;
    struct mg_findings *findings;
    struct mg_collectives *collectives;
    struct mg_shared_gpus shared_gpus;
    unsigned unchecked;
    struct mg_progress progress;
    struct mg_slowness slowness;
    struct mg_tests tests;
    bool is_ticking, stands_down;
    bool has_reported_hang, has_given_up;
    bool has_partners,
        has_calls; /* Its own processes have joined a communicator of several, and made a call. */
};

/* Takes the messages on communicators and calls, and GOODBYE. */
static uint32_t receive_call(void *context, pid_t pid, const struct mg_link_message *message)
{
    struct mg_monitor *self = context;
    if (message->header.kind == MG_LINK_JOINING)
        mg_shared_gpus_add(&self->shared_gpus, message, self->findings, self->symbols);
    else if (self->options.sees_all_ranks || self->leader || message->header.kind != MG_LINK_CALL)
        mg_collectives_receive(self->collectives, pid, message);
    return message->header.kind == MG_LINK_JOINED
               ? mg_collectives_number(self->collectives, &message->call.call)
               : 0;
}

static void meet_other_tasks(struct mg_monitor *self, const struct mg_monitor_options *options)
{
    if (options->task.number == 0)
        self->leader = mg_leader_create(&options->task, options->directory, self->events, receive_call, self);
    else
        self->follower =
            mg_follower_create(&options->task, options->directory, self->events, self->collectives);
    mg_peers_set_timer(&self->peers, 1); /* The meeting starts with the first pump. */
}

struct mg_monitor *mg_monitor_create(const struct mg_monitor_options *options, struct mg_error *error)
{
    struct mg_monitor *self = mg_alloc(sizeof *self);
    MG_AUTO_FREE char *name =
        mg_text_format(MG_MONITOR_SOCKET_PREFIX "%d-%04x", getpid(), (uint16_t)mg_clock_ns());
    if (!mg_peers_listen(&self->peers, options->directory, name, error)) {
        free(self);
        return NULL;
    }
    if ((self->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        epoll_ctl(self->events, EPOLL_CTL_ADD, self->peers.events,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        mg_log_fatal("the monitor cannot watch a descriptor: %m");
    self->options = *options;
    self->address = mg_text_format("%s/%s", options->directory, name);
    self->symbols = mg_symbols_create();
    self->findings = mg_findings_create(options->say, options->context, options->findings_path,
                                        options->suppressions, self->symbols);
    self->collectives = mg_collectives_create(self->findings, self->symbols);
    self->progress.hosts = mg_hosts_create();
    if (options->task.job)
        meet_other_tasks(self, options);
    return self;
}

const char *mg_monitor_address(const struct mg_monitor *monitor)
{
    return monitor->address;
}

int mg_monitor_descriptor(const struct mg_monitor *monitor)
{
    return monitor->events;
}

static void add_poller(struct mg_pollers *pollers, const struct mg_link_poller *poller)
{
    pollers->items = mg_alloc_grow(pollers->items, &pollers->capacity, pollers->count + 1, sizeof *poller);
    pollers->items[pollers->count++] = *poller;
}

static void keep_heartbeat(struct mg_peer *peer, const struct mg_link_heartbeat *heartbeat)
{
    free(peer->pollers.items);
    peer->pollers = peer->next_pollers;
    peer->next_pollers = (struct mg_pollers){0};
    peer->heartbeat = *heartbeat;
    peer->owes_heartbeat = false;
}

/* A site may name another process, whose number holds here only if the two share a namespace. */
static bool add_finding(struct mg_monitor *self, const struct mg_peer *peer,
                        const struct mg_link_message *message)
{
    struct mg_finding finding = message->finding;
    for (size_t i = 0; i < MG_FINDING_MAX_SITES; i++) {
        struct mg_code_place *place = &finding.sites[i].place;
        bool is_peer = false;
        for (size_t n = 0; place->pid && n < self->peers.count; n++)
            is_peer |= self->peers.items[n]->pid == place->pid;
        place->pid = is_peer ? place->pid : 0;
    }
    return mg_findings_add_from_process(self->findings, peer->pid, &message->header, &finding);
}

static void receive(void *context, struct mg_peer *peer, const struct mg_link_message *message)
{
    struct mg_monitor *self = context;
    mg_tests_receive(&self->tests, peer, message);
    switch (message->header.kind) {
    case MG_LINK_TAKE_FINDINGS:
    case MG_LINK_FLUSH:
        break;
    case MG_LINK_FINDING:
        mg_peers_ask(peer, add_finding(self, peer, message) ? MG_LINK_FINDING : MG_LINK_SUPPRESSED);
        self->progress.findings++;
        break;
    case MG_LINK_SHOW_WAVES:
        peer->wants_waves = true;
        break;
    case MG_LINK_HELLO:
        peer->is_process = true;
        self->progress.arrivals++;
        peer->rank = message->header.rank;
        break;
    case MG_LINK_REPEATS:
        mg_findings_add_repeats(self->findings, peer->pid, &message->repeats);
        break;
    case MG_LINK_UNCHECKED:
        self->unchecked |= message->unchecked;
        break;
    case MG_LINK_POLLER:
        add_poller(&peer->next_pollers, &message->poller);
        break;
    case MG_LINK_HEARTBEAT:
        keep_heartbeat(peer, &message->heartbeat);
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
        self->has_partners |= receive_call(self, peer->pid, message) && message->call.call.size > 1;
        self->has_calls |= message->header.kind == MG_LINK_CALL && message->call.call.size > 1;
        if (self->follower)
            mg_follower_relay(self->follower, peer->pid, message);
    }
}

/* Waits until each of the monitor's own processes has answered, or its patience ends. */
static json_t *collect_views(struct mg_monitor *self)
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
    for (size_t i = 0; i < peers->count; i++)
        while (peers->items[i]->is_process && peers->items[i]->owes_snapshot && mg_clock_ns() < deadline)
            mg_peers_receive(peers, MG_HEARTBEAT_MS, receive, self);
    return mg_views_collect(peers, self->collectives, self->symbols);
}

/* The same with those of the followers, which need their own patience first. */
static json_t *collect_jobs_views(struct mg_monitor *self)
{
    if (!self->leader)
        return collect_views(self);
    uint64_t deadline = mg_clock_ns() + 2 * SECOND_NS * SNAPSHOT_PATIENCE_SECONDS;
    mg_leader_ask_for_snapshots(self->leader);
    json_t *views = collect_views(self);
    while (mg_leader_is_owed_a_snapshot(self->leader) && mg_clock_ns() < deadline) {
        poll(&(struct pollfd){self->events, POLLIN, 0}, 1, MG_HEARTBEAT_MS);
        mg_peers_receive(&self->peers, 0, receive, self);
        mg_leader_pump(self->leader);
    }
    mg_leader_take_snapshots(self->leader, self->options.world_size, views);
    return views;
}

/* Adds the lines of the monitor's own processes to `text`, and returns their descriptions. */
static json_t *take_snapshot(struct mg_monitor *self, char **text)
{
    json_auto_t *views = collect_views(self);
    return mg_views_show(views, text, NULL);
}

static void show_waves(struct mg_monitor *self, struct mg_peer *asker)
{
    MG_AUTO_FREE char *text = NULL;
    json_t *processes = take_snapshot(self, &text);
    json_auto_t *answer = json_pack("{s:o, s:o}", "processes", processes, "text", mg_json_text(text));
    mg_peers_answer(&self->peers, asker, answer);
}

static void name_absent_ranks(const struct mg_monitor *self, const json_t *present, char **text)
{
    if (self->leader && !self->options.sees_all_ranks) {
        MG_AUTO_FREE char *unheard = mg_leader_name_absent(self->leader, self->options.world_size);
        mg_text_append(text, "\n  %s", unheard);
    }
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

/* Then it is one test's hang, and the runner goes on to the next. */
static bool is_a_tests_hang(const struct mg_monitor *self)
{
    return !(self->leader && mg_leader_has_followers(self->leader)) && mg_tests_own_hang(&self->peers);
}

static void report_hang(struct mg_monitor *self, const char *message, bool is_certain)
{
    self->has_reported_hang = true;
    MG_AUTO_FREE char *body = NULL, *states = NULL;
    json_auto_t *views = collect_jobs_views(self);
    json_t *ranks = json_array(), *processes = mg_views_show(views, &states, ranks);
    name_absent_ranks(self, ranks, &body);
    mg_text_append(&body, "%s", states);
    if (is_certain && !self->options.hang_seconds && !is_a_tests_hang(self))
        mg_text_append(&body, "\n  the run goes on; --hang-timeout would end it");
    MG_AUTO_FREE char *key = mg_text_format("%" PRIu64, self->progress.moves);
    mg_findings_add(self->findings, MG_FINDING_HANG, key, message, body,
                    json_pack("{s:o, s:o}", "ranks", ranks, "processes", processes));
    mg_collectives_review(self->collectives,
                          is_certain && self->options.sees_all_ranks ? MG_REVIEW_STUCK : MG_REVIEW_ENDED);
}

/* The processes are about to be killed, and would not print these themselves. A snapshot must follow: its
 * answer shows that they have been printed. */
static void ask_for_statistics(const struct mg_monitor *self)
{
    for (size_t i = 0; i < self->peers.count; i++)
        if (self->peers.items[i]->is_process)
            mg_peers_ask(self->peers.items[i], MG_LINK_PRINT_STATISTICS);
}

static bool has_running_kernel(const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        for (size_t j = 0; peers->items[i]->is_process && j < peers->items[i]->snapshot_count; j++)
            if (peers->items[i]->snapshot[j].header.kind == MG_LINK_KERNEL)
                return true;
    return false;
}

static void show_running_kernels(struct mg_monitor *self)
{
    MG_AUTO_FREE char *text = mg_text_format("at the time limit, these kernels were running:");
    json_decref(take_snapshot(self, &text));
    if (!self->has_reported_hang && has_running_kernel(&self->peers))
        self->options.say(self->options.context, text);
}

static void watch_for_hang(struct mg_monitor *self)
{
    uint32_t limit = self->options.hang_seconds;
    if (self->options.waits_for_user || (!limit && !self->options.sees_all_ranks) ||
        (self->follower && mg_follower_has_leader(self->follower)))
        return;
    struct mg_survey others = self->leader ? mg_leader_survey(self->leader) : (struct mg_survey){0};
    bool has_moved = mg_progress_update(&self->progress, &self->peers, &self->options, &others);
    if (self->leader)
        mg_leader_ask_for_surveys(self->leader, self->progress.request);
    self->has_reported_hang &= !has_moved;
    if (self->options.is_at_terminal)
        mg_slowness_update(&self->slowness, &self->peers, &self->options, has_moved);
    uint64_t seconds = mg_progress_seconds(self->progress.quiet_heartbeats);
    if (self->progress.sleeper_heartbeats && seconds < SLEEPER_PATIENCE_SECONDS)
        return;
    self->has_given_up = limit && seconds >= limit;
    if (self->has_given_up)
        ask_for_statistics(self);
    if (!self->has_reported_hang &&
        (self->has_given_up || (seconds >= HANG_REPORT_SECONDS && self->options.sees_all_ranks))) {
        MG_AUTO_FREE char *message =
            mg_text_format("the job hangs: nothing has progressed for %" PRIu64 " s", seconds);
        report_hang(self, message, true);
    } else if (self->has_given_up) {
        json_decref(collect_views(self));
    }
    if (seconds >= (limit ?: HANG_REPORT_SECONDS) && is_a_tests_hang(self)) {
        mg_tests_end_hang(&self->peers, self->findings);
        self->has_given_up = false;
    }
    if (self->has_given_up && self->leader)
        mg_leader_give_up(self->leader, limit);
}

static void follow_leader(struct mg_monitor *self)
{
    /* A command that has no use for a GPU touches no network, unless it was told to watch for hangs. */
    struct mg_orders orders =
        mg_follower_pump(self->follower, self->progress.arrivals || self->options.hang_seconds);
    if (orders.wants_survey) {
        struct mg_survey survey =
            mg_progress_survey(&self->progress, &self->peers, &self->options, orders.request);
        survey.is_unanswered |= self->stands_down;
        mg_follower_send_survey(self->follower, &survey);
    }
    if (orders.wants_snapshot) {
        json_auto_t *views = collect_views(self);
        mg_follower_send_snapshot(self->follower, views);
    }
    if (orders.hung_seconds && !self->stands_down) {
        ask_for_statistics(self);
        json_decref(collect_views(self));
        self->options.hang_seconds = orders.hung_seconds;
        self->has_given_up = self->stands_down = true;
    }
}

static void lead_followers(struct mg_monitor *self)
{
    for (uint32_t turn = 0;
         turn <= self->options.task.count / PEERS_IN_A_TURN && mg_leader_pump(self->leader); turn++)
        continue;
    self->options.sees_all_ranks = mg_leader_has_met_all(self->leader);
}

void mg_monitor_pump(struct mg_monitor *self)
{
    struct mg_peers *peers = &self->peers;
    /* All that has come, since the rest of a pump looks at every peer. */
    for (size_t turn = 0; turn <= peers->count / PEERS_IN_A_TURN && mg_peers_receive(peers, 0, receive, self);
         turn++)
        continue;
    if (self->leader)
        lead_followers(self);
    if (self->follower)
        follow_leader(self);
    bool is_tick = peers->timer_has_fired;
    if (is_tick) {
        peers->timer_has_fired = self->is_ticking = false;
        mg_collectives_review(self->collectives, MG_REVIEW_RUNNING);
        if (!self->stands_down)
            watch_for_hang(self);
    }
    for (size_t i = 0; i < peers->count; i++) {
        if (peers->items[i]->wants_waves) {
            show_waves(self, peers->items[i]);
            i = (size_t)-1; /* More may have asked during the snapshot. */
        }
    }
    mg_tests_answer(&self->tests, peers, self->findings, is_tick);
    mg_peers_sweep(peers);
    if (self->stands_down)
        mg_symbols_stop_tools(self->symbols);
    bool has_followers = self->leader && mg_leader_has_followers(self->leader);
    if ((peers->count || has_followers) && (!self->is_ticking || peers->timer_has_fired)) {
        self->is_ticking = true;
        mg_peers_set_timer(peers, MG_HEARTBEAT_MS);
    }
}

uint32_t mg_monitor_given_up_after(const struct mg_monitor *monitor)
{
    return monitor->has_given_up ? monitor->options.hang_seconds : 0;
}

bool mg_monitor_is_needed(const struct mg_monitor *monitor)
{
    return monitor->leader && monitor->has_partners && mg_leader_has_partners(monitor->leader);
}

void mg_monitor_explain_timeout(struct mg_monitor *self)
{
    ask_for_statistics(self);
    uint64_t seconds = mg_progress_seconds(self->progress.waiting_heartbeats);
    if (self->has_reported_hang || !self->is_ticking || !self->options.sees_all_ranks || seconds < 2) {
        show_running_kernels(self);
        return;
    }
    MG_AUTO_FREE char *message =
        mg_text_format("at the time limit, the GPUs had been waiting for %" PRIu64 " s", seconds);
    report_hang(self, message, false);
}

void mg_monitor_stand_down(struct mg_monitor *monitor)
{
    monitor->stands_down = true;
    /* The supervisor now waits until it has no child left. */
    mg_symbols_stop_tools(monitor->symbols);
}

static void part_from_other_tasks(struct mg_monitor *self)
{
    MG_AUTO_FREE char *warning = self->follower ? mg_follower_end(self->follower) : NULL;
    if (self->leader) {
        lead_followers(self);
        if (self->has_calls && !self->options.sees_all_ranks) {
            MG_AUTO_FREE char *unheard = mg_leader_name_absent(self->leader, self->options.world_size);
            warning = mg_text_format("not all collectives were checked: %s", unheard);
        }
        mg_leader_end(self->leader);
    }
    if (warning)
        self->options.say(self->options.context, warning);
}

struct mg_findings_count mg_monitor_conclude(struct mg_monitor *self)
{
    unlink(self->address);
    mg_peers_set_timer(&self->peers, 0);
    while (mg_peers_receive(&self->peers, 0, receive, self))
        continue;
    part_from_other_tasks(self);
    close(self->peers.events);
    close(self->events);
    mg_collectives_review(self->collectives, MG_REVIEW_ENDED);
    mg_symbols_stop_tools(self->symbols);
    struct mg_findings_count count = mg_findings_conclude(self->findings);
    MG_AUTO_FREE char *unchecked = mg_unchecked_text(self->unchecked);
    if (unchecked)
        self->options.say(self->options.context, unchecked);
    return count;
}
