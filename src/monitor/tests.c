/* Matches processes with their test runners, and answers the runners. */
#include "monitor/tests.h"

#include <signal.h>

#include "base/alloc.h"
#include "monitor/progress.h"

/* For a GPU that another thread keeps busy for ever, and for a process that a debugger has stopped. */
#define PATIENCE_SECONDS 30

static struct mg_test_process *find(const struct mg_tests *tests, pid_t pid)
{
    for (size_t i = tests->count; i-- > 0;)
        if (tests->processes[i].pid == pid)
            return &tests->processes[i];
    return NULL;
}

static void note_process(struct mg_tests *tests, pid_t pid, uint32_t runner)
{
    struct mg_test_process *known = find(tests, pid);
    if (known) {
        known->runner = runner;
    } else if (runner) {
        tests->processes = mg_alloc_grow(tests->processes, &tests->capacity, tests->count + 1, sizeof *known);
        tests->processes[tests->count++] = (struct mg_test_process){pid, runner};
    }
}

void mg_tests_receive(struct mg_tests *tests, struct mg_peer *peer, const struct mg_link_message *message)
{
    peer->runner = message->header.runner;
    if (message->header.kind == MG_LINK_HELLO) {
        note_process(tests, peer->pid, peer->runner);
    } else if (message->header.kind == MG_LINK_TAKE_FINDINGS) {
        peer->question.is_open = true;
    } else if (message->header.kind == MG_LINK_FLUSH) {
        peer->owed_flushes -= peer->owed_flushes > 0;
        peer->is_computing = message->heartbeat.has_packets &&
                             (!peer->has_flushed || message->heartbeat.progress != peer->flushed_progress);
        peer->has_flushed = true;
        peer->flushed_progress = message->heartbeat.progress;
    }
}

struct asker {
    const struct mg_tests *tests;
    const struct mg_peer *peer;
};

/* A runner may have opened the GPU before it set the variable. */
static bool is_askers(const void *context, pid_t pid)
{
    const struct asker *asker = context;
    const struct mg_test_process *process = find(asker->tests, pid);
    return pid == asker->peer->pid || (process && process->runner == asker->peer->runner);
}

static void ask_for_flushes(const struct asker *asker, const struct mg_peers *peers, bool is_first)
{
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        if (!peer->is_process || !is_askers(asker, peer->pid) || (peer->owed_flushes && !is_first))
            continue;
        peer->has_flushed &= !is_first;
        peer->owed_flushes++;
        mg_peers_ask(peer, MG_LINK_FLUSH);
    }
}

/* Another process's kernels are not awaited: it may be a server that a fixture has started. */
static bool has_settled(const struct asker *asker, const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        if (peer->is_process && is_askers(asker, peer->pid) &&
            (peer->owed_flushes || (peer->is_computing && peer->pid == asker->peer->pid)))
            return false;
    }
    return true;
}

void mg_tests_answer(const struct mg_tests *tests, struct mg_peers *peers, struct mg_findings *findings,
                     bool is_tick)
{
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        const struct asker asker = {tests, peer};
        if (peer->socket < 0 || !peer->question.is_open)
            continue;
        if (!peer->question.has_asked)
            ask_for_flushes(&asker, peers, true);
        peer->question.has_asked = true;
        if (has_settled(&asker, peers) ||
            mg_progress_seconds(peer->question.heartbeats) >= PATIENCE_SECONDS) {
            json_auto_t *answer =
                json_pack("{s:o}", "findings", mg_findings_take(findings, is_askers, &asker));
            mg_peers_answer(peers, peer, answer);
        } else if (is_tick && peer->question.heartbeats++) {
            /* The first tick may come too soon to show progress. */
            ask_for_flushes(&asker, peers, false);
        }
    }
}

static bool has_work(const struct mg_peer *peer)
{
    return peer->is_process && (peer->heartbeat.has_packets || peer->heartbeat.is_in_rccl);
}

/* If none has work, the ranks wait for each other. */
static bool are_all_stuck(const struct mg_peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (has_work(peers->items[i]))
            return false;
    return true;
}

bool mg_tests_own_hang(const struct mg_peers *peers)
{
    bool all = are_all_stuck(peers);
    for (size_t i = 0; i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        if ((all ? peer->is_process : has_work(peer)) && (!peer->runner || peer->pid <= 0))
            return false;
    }
    return true;
}

void mg_tests_end_hang(const struct mg_peers *peers, struct mg_findings *findings)
{
    bool all = are_all_stuck(peers);
    for (size_t i = 0; i < peers->count; i++) {
        const struct mg_peer *peer = peers->items[i];
        if ((all ? peer->is_process : has_work(peer)) && peer->runner && peer->pid > 0) {
            mg_findings_charge_with_hang(findings, peer->pid);
            kill(peer->pid, SIGKILL);
        }
    }
}
