/* The run's budget of CPU time, and the wake-ups that let its processes sleep. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/path.h"
#include "base/wakeup.h"
#include "quirks/host_wait.h"
#include "quirks/job_wait.h"
#include "unit.h"

#define MILLISECOND UINT64_C(1000000)
#define FOREVER (120000 * MILLISECOND) /* A sleep of this length must be ended by a wake-up. */

static char node[] = "/tmp/morgana-budget-XXXXXX";

static int join_on_one_core(void **unused MG_UNUSED)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0 || !mkdtemp(node))
        return 1;
    mg_budget_join(node, 3);
    return 0;
}

static int remove_node(void **unused MG_UNUSED)
{
    return !mg_path_remove(node, &(struct mg_error){0});
}

static pid_t start_peer(void (*repeated)(void))
{
    pid_t child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    mg_budget_join(node, 3);
    for (;; usleep(2000))
        repeated();
}

static void kill_peer(pid_t peer)
{
    kill(peer, SIGKILL);
    waitpid(peer, NULL, 0);
}

static bool comes_to(uint64_t (*measure)(void), uint64_t expected)
{
    for (uint64_t end = mg_clock_ns() + FOREVER; mg_clock_ns() < end; usleep(2000))
        if (measure() == expected)
            return true;
    return false;
}

static void poll_and_work(void)
{
    mg_budget_crowding();
    mg_budget_workers();
}

static uint64_t longest_sleep(void)
{
    return mg_budget_sleep_ns(400 * MILLISECOND, 4);
}

static uint64_t workers(void)
{
    return mg_budget_workers();
}

static void processes_that_share_a_core_poll_less_until_they_are_killed(void **unused MG_UNUSED)
{
    assert_int_equal(mg_budget_sleep_ns(MILLISECOND, 4), MILLISECOND / 4);
    assert_int_equal(longest_sleep(), MILLISECOND);
    assert_int_equal(workers(), UINT_MAX);
    pid_t peers[] = {start_peer(poll_and_work), start_peer(poll_and_work)};
    assert_true(comes_to(longest_sleep, 3 * MILLISECOND));
    assert_true(comes_to(mg_budget_idle_sleep_ns, 12 * MILLISECOND));
    assert_true(comes_to(workers, 1));
    for (int i = 0; i < 10; i++)
        mg_budget_note_lateness(FOREVER);
    assert_true(comes_to(mg_budget_idle_sleep_ns, 400 * MILLISECOND));
    for (size_t i = 0; i < MG_COUNT(peers); i++)
        kill_peer(peers[i]);
    assert_true(comes_to(longest_sleep, MILLISECOND));
    assert_int_equal(workers(), UINT_MAX);
}

static void a_peer_wakes_a_worker_that_listens_to_peers(void **unused MG_UNUSED)
{
    pid_t peer = start_peer(mg_wakeup_peers);
    for (int i = 0; i < 3; i++) {
        struct mg_wakeup_listener listener = mg_wakeup_listen(FOREVER, true);
        assert_int_equal(mg_wakeup_sleep(&listener), MG_WAKEUP_PEER);
    }
    kill_peer(peer);
}

static void a_wakeup_between_the_poll_and_the_sleep_is_not_lost(void **unused MG_UNUSED)
{
    struct mg_wakeup_listener listener = mg_wakeup_listen(FOREVER, false);
    mg_wakeup_worker(MG_WAKEUP_SOON);
    assert_int_equal(mg_wakeup_sleep(&listener), MG_WAKEUP_HOST);
    listener = mg_wakeup_listen(FOREVER, true);
    mg_wakeup_peers();
    assert_int_equal(mg_wakeup_sleep(&listener), MG_WAKEUP_PEER);
}

static void a_short_sleep_is_waited_out(void **unused MG_UNUSED)
{
    struct mg_wakeup_listener listener = mg_wakeup_listen(MG_WAKEUP_SOON, false);
    mg_wakeup_worker(MG_WAKEUP_SOON);
    mg_wakeup_peers();
    assert_int_equal(mg_wakeup_sleep(&listener), MG_WAKEUP_TIMEOUT);
}

static void *announce_soon(void *unused)
{
    usleep(5000);
    mg_wakeup_hosts();
    return unused;
}

static void a_host_thread_wakes_for_progress_and_for_its_files(void **unused MG_UNUSED)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct pollfd files[2] = {{ends[0], POLLIN, 0}};
    uint64_t start = mg_clock_ns();
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        uint32_t seen = mg_wakeup_progress();
        pthread_create(&thread, NULL, announce_soon, NULL);
        if (round == 0)
            mg_wakeup_await_progress(seen, FOREVER);
        else
            mg_wakeup_await_files(seen, files, 1, FOREVER);
        assert_int_not_equal(mg_wakeup_progress(), seen);
        pthread_join(thread, NULL);
    }
    assert_int_equal(write(ends[1], "", 1), 1);
    mg_wakeup_await_files(mg_wakeup_progress(), files, 1, FOREVER);
    assert_int_equal(files[0].revents, POLLIN);
    assert_true(mg_clock_ns() - start < FOREVER);
}

static unsigned checks;

static int64_t check_unset_signal(uint64_t signal MG_UNUSED, enum mg_hsa_condition condition MG_UNUSED,
                                  int64_t reference MG_UNUSED, uint64_t timeout MG_UNUSED,
                                  enum mg_hsa_wait_state state MG_UNUSED)
{
    checks++;
    return 1;
}

/* Each that began anew would spin for 50 microseconds, and check the signal hundreds of times. */
static void short_waits_for_one_signal_are_one_wait(void **unused MG_UNUSED)
{
    unsigned brief = 0;
    for (int i = 0; i < 40; i++) {
        checks = 0;
        assert_int_equal(mg_host_wait_for_signal(check_unset_signal, 1, MG_HSA_EQUAL, 0, MILLISECOND), 1);
        brief += checks <= 4;
    }
    assert_true(brief >= 10);
}

/* Left alone, 100 such sleeps take 6 ms. */
static void sleeps_of_a_microsecond_grow(void **unused MG_UNUSED)
{
    uint64_t start = mg_clock_ns();
    for (int i = 0; i < 100; i++)
        mg_job_wait_usleep(1);
    assert_true(mg_clock_ns() - start > 20 * MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_that_share_a_core_poll_less_until_they_are_killed),
        cmocka_unit_test(a_peer_wakes_a_worker_that_listens_to_peers),
        cmocka_unit_test(a_wakeup_between_the_poll_and_the_sleep_is_not_lost),
        cmocka_unit_test(a_short_sleep_is_waited_out),
        cmocka_unit_test(a_host_thread_wakes_for_progress_and_for_its_files),
        cmocka_unit_test(short_waits_for_one_signal_are_one_wait),
        cmocka_unit_test(sleeps_of_a_microsecond_grow),
    };
    return cmocka_run_group_tests(tests, join_on_one_core, remove_node);
}
