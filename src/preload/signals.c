/* The libc functions that set signal handlers. The device guards two signals, and chains to the program. */
#include "gpu/gpu.h"
#include "preload/next.h"

static bool is_guarded(int number)
{
    return number == SIGSEGV || number == SIGBUS;
}

MG_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old_action)
{
    return (is_guarded(number) ? mg_gpu_sigaction : mg_next()->sigaction)(number, action, old_action);
}

MG_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    if (!is_guarded(number) || handler == SIG_ERR)
        return mg_next()->signal(number, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old_action;
    return mg_gpu_sigaction(number, &action, &old_action) == 0 ? old_action.sa_handler : SIG_ERR;
}
