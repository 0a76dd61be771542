/* Whose fault a signal on a worker is said to be. */
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "queue_rig.h"
#include "unit.h"

enum {
    SDMA_FENCE = 5,
    SDMA_TRAP = 6,
    GPU_PAGE = 0x7000,
};

static char messages[2048];

/* Each scenario has a process of its own, whose signals cmocka does not take. Returns its wait status. */
static int run_apart(void (*scenario)(void))
{
    int output = memfd_create("messages", 0), status;
    pid_t child = fork();
    if (child == 0) {
        dup2(output, STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        rig_set_up(NULL);
        scenario();
        RIG_AWAIT(rig.fault_address != 0);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    memset(messages, 0, sizeof messages);
    assert_true(pread(output, messages, sizeof messages - 1, 0) > 0);
    close(output);
    return status;
}

static void *protected_page(void)
{
    return mmap(NULL, MG_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void write_on_gpu(void *page)
{
    mg_space_map(mg_gpu_space(rig.gpu), GPU_PAGE, MG_PAGE_SIZE, page, MG_READ | MG_WRITE);
    RIG_SUBMIT(rig_queue(MG_QUEUE_SDMA), SDMA_FENCE, GPU_PAGE, 0, 1);
}

static void write_to_protected_memory(void)
{
    write_on_gpu(protected_page());
}

static void write_past_the_end_of_a_file(void)
{
    write_on_gpu(mmap(NULL, MG_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0));
}

static void follow_a_wild_pointer(void)
{
    *(volatile int *)protected_page() = 1;
}

static void crash_in_the_driver(void)
{
    rig.on_interrupt = follow_a_wild_pointer;
    RIG_SUBMIT(rig_queue(MG_QUEUE_SDMA), SDMA_TRAP, 1);
}

static void memory_of_the_gpu_that_the_host_refuses_is_a_gpu_fault(void **state MG_UNUSED)
{
    assert_int_equal(run_apart(write_to_protected_memory), 0);
    assert_non_null(strstr(messages, "write to host memory that has been freed"));
    assert_int_equal(run_apart(write_past_the_end_of_a_file), 0);
    assert_non_null(strstr(messages, "write to host memory with no page behind it"));
}

static void any_other_address_is_morganas_own_fault(void **state MG_UNUSED)
{
    int status = run_apart(crash_in_the_driver);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGSEGV);
    assert_non_null(strstr(messages, "this is a bug in morgana"));
    assert_null(strstr(messages, "registered host memory"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_of_the_gpu_that_the_host_refuses_is_a_gpu_fault),
        cmocka_unit_test(any_other_address_is_morganas_own_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
