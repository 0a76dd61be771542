/* Lets ROCr's threads catch up before the runtimes free their data. */
#include "quirks/teardown.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/cores.h"

#define EVENT_THREAD_TURN_NS 20000000U
#define IPC_THREAD_TURN_NS 1000000U

static atomic_bool has_begun;

/* The second round is for a thread that a worker woke in the first. */
static void await_event_thread(void)
{
    has_begun = true;
    for (int round = 0; round < 2; round++)
        mg_cores_let_others_run(EVENT_THREAD_TURN_NS);
}

static void register_at_exit(void)
{
    atexit(await_event_thread);
}

void mg_teardown_prepare_for_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_at_exit);
}

bool mg_teardown_has_begun(void)
{
    return has_begun;
}

void mg_teardown_await_ipc_thread(void)
{
    mg_cores_let_others_run(IPC_THREAD_TURN_NS);
}
