/* Forward progress, and how running kernels end: by themselves, by an error, or from outside. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "gpu/gws.h"
#include "queue_kernels.h"
#include "queue_rig.h"
#include "unit.h"

static struct meeting *new_meeting(uint32_t expected)
{
    struct meeting *meeting = rig_allocate(sizeof *meeting);
    meeting->expected = expected;
    return meeting;
}

static void every_wave_that_would_be_resident_can_wait_for_the_rest(void **state)
{
    (void)state;
    /* LDS for one workgroup on each of the 256 CUs. */
    struct meeting *meeting = new_meeting(256 * 4);
    struct rig_packet packet = rig_dispatch(rig_kernel(meet, sizeof meet), meeting, 1000, 256);
    packet.lds_size = 100 << 10;
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(meeting->arrived, 4000);
}

static void no_more_are_resident_than_on_the_real_device(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    assert_int_equal(mg_gpu_set_cu_mask(queue->queue, &(uint32_t){7}, 32), 0);
    struct meeting *meeting = new_meeting(UINT32_MAX);
    struct rig_descriptor *kernel = rig_kernel(meet, sizeof meet);
    kernel->rsrc1 = 128 / 8 - 1; /* 4 waves on each of a CU's 4 SIMDs */
    struct rig_packet packet = rig_dispatch(kernel, meeting, 100, 128);
    const struct rig_signal *done = rig_submit(queue, &packet);
    RIG_AWAIT(meeting->arrived >= 3 * 16);
    rig_linger();
    assert_int_equal(meeting->arrived, 3 * 16);

    struct mg_running_kernel running[2];
    assert_int_equal(mg_gpu_list_kernels(rig.gpu, running, 2), 1);
    assert_int_equal(running[0].workgroups, 100);
    assert_int_equal(running[0].finished_workgroups, 0);
    assert_int_equal(strtoull(running[0].name + sizeof "kernel", NULL, 16), rig_address(kernel));

    meeting->expected = 0;
    RIG_AWAIT(done->value == 0);
    assert_int_equal(meeting->arrived, 200);
    assert_int_equal(mg_gpu_list_kernels(rig.gpu, running, 2), 0);
}

static void a_wait_that_looks_like_work_also_lets_others_in(void **state)
{
    (void)state;
    struct meeting *meeting = new_meeting(40);
    struct rig_packet packet = rig_dispatch(rig_kernel(meet_noisily, sizeof meet_noisily), meeting, 20, 128);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(meeting->arrived, 40);
}

static void ended_waves_do_not_hold_up_a_barrier(void **state)
{
    (void)state;
    struct rig_packet packet =
        rig_dispatch(rig_kernel(outlive_and_interrupt, sizeof outlive_and_interrupt), NULL, 3, 256);
    rig_run(rig_queue(MG_QUEUE_AQL), &packet);
    assert_int_equal(rig.interrupts, 3);
    assert_int_equal(rig.last_interrupt, 0xa5);
}

static void suspending_or_destroying_a_queue_stops_its_kernel(void **state)
{
    (void)state;
    struct rig_queue *queue = rig_queue(MG_QUEUE_AQL);
    struct meeting *meeting = new_meeting(UINT32_MAX);
    struct rig_packet packet = rig_dispatch(rig_kernel(meet_noisily, sizeof meet_noisily), meeting, 9, 64);
    rig_submit(queue, &packet);
    uint32_t noise = 0;
    for (unsigned destroy = 0; destroy < 2; destroy++) {
        rig_suspend(queue, false);
        RIG_AWAIT(meeting->noise != noise);
        if (destroy)
            mg_gpu_destroy_queue(queue->queue);
        else
            rig_suspend(queue, true);
        noise = meeting->noise;
        rig_linger();
        assert_int_equal(meeting->noise, noise);
    }
}

static void traps_and_illegal_instructions_raise_their_exceptions(void **state)
{
    (void)state;
    static const struct {
        uint32_t code[2];
        uint64_t exceptions;
    } cases[] = {
        {{0xbf920003 /* s_trap 3, which is for a debugger */, 0xbf810000}, 0},
        {{0xbf920002 /* s_trap 2 */, 0xbf810000}, MG_EXCEPTION_WAVE_ABORT},
        {{0xbf920007 /* s_trap 7 */, 0xbf810000}, MG_EXCEPTION_WAVE_TRAP},
        {{0xffffffff, 0xffffffff}, MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION},
    };
    for (unsigned i = 0; i < MG_COUNT(cases); i++) {
        rig.exceptions = 0;
        struct rig_packet packet = rig_dispatch(rig_kernel(cases[i].code, sizeof cases[i].code), NULL, 1, 64);
        const struct rig_signal *done = rig_submit(rig_queue(MG_QUEUE_AQL), &packet);
        RIG_AWAIT(rig.exceptions || done->value == 0);
        assert_int_equal(rig.exceptions, cases[i].exceptions);
        assert_int_equal(done->value, cases[i].exceptions != 0);
    }
}

static void unmapping_reaches_a_running_kernel(void **state)
{
    (void)state;
    struct meeting *meeting = rig_allocate(MG_PAGE_SIZE);
    meeting->expected = 2;
    struct rig_packet packet = rig_dispatch(rig_kernel(meet, sizeof meet), meeting, 1, 64);
    rig_submit(rig_queue(MG_QUEUE_AQL), &packet);
    RIG_AWAIT(meeting->arrived == 1);
    mg_space_unmap(mg_gpu_space(rig.gpu), rig_address(meeting), MG_PAGE_SIZE);
    RIG_AWAIT(rig.fault_address != 0);
    assert_int_equal(rig.fault_address, rig_address(meeting));
}

static void exit_with_42(int signal)
{
    _exit(signal == SIGSEGV ? 42 : 1);
}

/* cmocka replaces the handlers of SIGSEGV around each test, so this runs in a process of its own. */
static int lose_host_memory_then_crash(bool with_handler)
{
    struct rig_queue *queues[] = {rig_queue(MG_QUEUE_AQL), rig_queue(MG_QUEUE_AQL)};
    struct sigaction handler = {.sa_handler = exit_with_42}, old;
    if (with_handler && (mg_gpu_sigaction(SIGSEGV, &handler, &old) != 0 || old.sa_handler != SIG_DFL))
        return 2;
    volatile uint32_t *gone = mmap(NULL, MG_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mg_space_map(mg_gpu_space(rig.gpu), 0x7000, MG_PAGE_SIZE, (void *)gone, MG_READ | MG_WRITE);
    struct rig_packet packet = rig_dispatch(rig_kernel(meet, sizeof meet), NULL, 1, 64);
    packet.kernarg = 0x7000;
    for (unsigned i = 0; i < MG_COUNT(queues); i++) {
        rig.fault_address = 0;
        rig_submit(queues[i], &packet);
        RIG_AWAIT(rig.fault_address == (uintptr_t)gone);
    }
    (void)!write(STDOUT_FILENO, "survived", 8);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    return (int)*gone + 3;
}

static int status_after_surviving(const char *argument)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl("/proc/self/exe", "test_queue_progress", argument, NULL);
        _exit(127);
    }
    close(ends[1]);
    char text[16] = "";
    assert_int_equal(read(ends[0], text, sizeof text - 1), 8);
    assert_string_equal(text, "survived");
    close(ends[0]);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void vanished_host_memory_is_a_gpu_fault_and_the_programs_own_still_reach_it(void **state)
{
    (void)state;
    assert_int_equal(WEXITSTATUS(status_after_surviving("handler")), 42);
    assert_int_equal(WTERMSIG(status_after_surviving("default")), SIGSEGV);
}

static void the_child_of_a_fork_starts_afresh(void **state)
{
    (void)state;
    struct meeting *meeting = new_meeting(2);
    struct rig_packet packet = rig_dispatch(rig_kernel(meet, sizeof meet), meeting, 1, 64);
    const struct rig_signal *done = rig_submit(rig_queue(MG_QUEUE_AQL), &packet);
    RIG_AWAIT(meeting->arrived == 1);

    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        rig.gpu = NULL;
        rig_use_profile("mi300x");
        packet = rig_dispatch(rig_kernel(meet, sizeof meet), new_meeting(8), 8, 64);
        const struct rig_signal *own = rig_submit(rig_queue(MG_QUEUE_AQL), &packet);
        while (own->value != 0)
            usleep(100);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(done->value, 1);
    meeting->expected = 1;
    RIG_AWAIT(done->value == 0);
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

/* A busy machine can only make for fewer. */
static void idle_queues_are_polled_about_once_a_millisecond_at_most(void **state)
{
    (void)state;
    uint64_t never[8] = {RIG_BARRIER_AND, rig_address(rig_signal(1))};
    rig_submit(rig_queue(MG_QUEUE_AQL), never);
    rig_queue(MG_QUEUE_AQL);
    rig_queue(MG_QUEUE_SDMA);
    uint64_t start = mg_clock_ns();
    long before = sleeps_so_far();
    usleep(200000);
    long sleeps = sleeps_so_far() - before;
    assert_in_range(sleeps, 1, 100 + (mg_clock_ns() - start) / 1000000);
}

static void global_wave_sync_counts_as_the_manual_says(void **state)
{
    (void)state;
    struct mg_gws gws = {.lock = PTHREAD_MUTEX_INITIALIZER};
    mg_gws_execute(&gws, MG_OP_ds_gws_init, 3, 1);
    for (unsigned round = 0; round < 2; round++) {
        uint64_t first = mg_gws_execute(&gws, MG_OP_ds_gws_barrier, 3, 1);
        assert_false(mg_gws_is_released(&gws, 3, first));
        assert_true(mg_gws_is_released(&gws, 3, mg_gws_execute(&gws, MG_OP_ds_gws_barrier, 3, 1)));
        assert_true(mg_gws_is_released(&gws, 3, first));
    }

    uint64_t tickets[5];
    mg_gws_execute(&gws, MG_OP_ds_gws_init, 5, 1);
    for (unsigned i = 0; i < MG_COUNT(tickets); i++)
        tickets[i] = mg_gws_execute(&gws, MG_OP_ds_gws_sema_p, 5, 0);
    static const struct {
        enum mg_op op;
        unsigned passed;
    } steps[] = {{MG_OP_ds_gws_sema_v, 2}, {MG_OP_ds_gws_sema_br, 4}, {MG_OP_ds_gws_sema_release_all, 5}};
    for (unsigned step = 0; step < MG_COUNT(steps); step++) {
        mg_gws_execute(&gws, steps[step].op, 5, 2);
        for (unsigned i = 0; i < MG_COUNT(tickets); i++)
            assert_int_equal(mg_gws_is_released(&gws, 5, tickets[i]), i < steps[step].passed);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        rig_set_up(NULL);
        return lose_host_memory_then_crash(argv[1][0] == 'h');
    }
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_wave_that_would_be_resident_can_wait_for_the_rest),
        RIG_TEST(no_more_are_resident_than_on_the_real_device),
        RIG_TEST(a_wait_that_looks_like_work_also_lets_others_in),
        RIG_TEST(ended_waves_do_not_hold_up_a_barrier),
        RIG_TEST(suspending_or_destroying_a_queue_stops_its_kernel),
        RIG_TEST(traps_and_illegal_instructions_raise_their_exceptions),
        RIG_TEST(unmapping_reaches_a_running_kernel),
        RIG_TEST(vanished_host_memory_is_a_gpu_fault_and_the_programs_own_still_reach_it),
        RIG_TEST(the_child_of_a_fork_starts_afresh),
        RIG_TEST(idle_queues_are_polled_about_once_a_millisecond_at_most),
        RIG_TEST(global_wave_sync_counts_as_the_manual_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
