/* Tells a test runner, such as the plugin for pytest, what its tests have caused. Private to this module.
 *
 * A runner puts a number of its choice in MG_TEST_RUNNER_VARIABLE, and the processes that inherit it are its
 * own. After each test it sends MG_LINK_TAKE_FINDINGS. The answer waits until those processes have told of
 * their repeats, and until the runner's own kernels have ended or only wait. */
#pragma once

#include "monitor/findings.h"
#include "monitor/peers.h"

struct mg_tests {
    struct mg_test_process {
        pid_t pid;
        uint32_t runner;
    } * processes; /* Also those that have ended. */
    size_t count, capacity;
};

/* Show it every message. */
void mg_tests_receive(struct mg_tests *tests, struct mg_peer *peer, const struct mg_link_message *message);

/* Answers the runners that need wait no longer. `is_tick` is true once for each heartbeat. */
void mg_tests_answer(const struct mg_tests *tests, struct mg_peers *peers, struct mg_findings *findings,
                     bool is_tick);

/* Whether all processes that are stuck in the present hang belong to tests. */
bool mg_tests_own_hang(const struct mg_peers *peers);

/* Kills those, and charges them with the hang, which must have been reported. */
void mg_tests_end_hang(const struct mg_peers *peers, struct mg_findings *findings);
