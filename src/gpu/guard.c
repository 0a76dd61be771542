/* The handler of SIGSEGV and SIGBUS, which stands in front of the program's own. */
#include "gpu/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "base/thread.h"
#include "gpu/gpu.h"
#include "gpu/worker.h"

/* glibc's other name for sigaction, which the preload leaves alone. */
int real_sigaction(int signal, const struct sigaction *action, struct sigaction *old) __asm__("__sigaction");

enum {
    VERSIONS = 8,
    PAGE_FAULT_WRITE = 2, /* In the error code of an x86 page fault. */
};

/* What the program believes is installed. sigaction may be called in a handler, so there is no lock: a
 * change fills another version and then publishes it. */
struct chain {
    struct sigaction versions[VERSIONS];
    atomic_uint next, current;
};

static struct chain segv_chain, bus_chain;
static atomic_bool installed;
static MG_THREAD_LOCAL sigjmp_buf *volatile escape; /* Set inside mg_guard_try. */

static struct chain *chain_of(int signal)
{
    return signal == SIGSEGV ? &segv_chain : &bus_chain;
}

static struct sigaction program_action(int signal)
{
    struct chain *chain = chain_of(signal);
    return chain->versions[chain->current];
}

static void handle(int signal, siginfo_t *info, void *context);

/* The guard takes on the handler's mask and flags, so the kernel still provides them. */
static int stand_in_for(int signal, const struct sigaction *action)
{
    struct chain *chain = chain_of(signal);
    unsigned version = atomic_fetch_add(&chain->next, 1) % VERSIONS;
    chain->versions[version] = *action;
    chain->current = version;

    struct sigaction guard = *action;
    guard.sa_sigaction = handle;
    guard.sa_flags = (int)(((unsigned)action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    return real_sigaction(signal, &guard, NULL);
}

static void handle(int signal, siginfo_t *info, void *context)
{
    static const struct sigaction default_action = {.sa_handler = SIG_DFL};
    bool was_sent = info->si_code <= 0;
    if (!was_sent && escape) {
        pthread_sigmask(SIG_SETMASK, &((const ucontext_t *)context)->uc_sigmask, NULL);
        siglongjmp(*escape, 1);
    }
    if (!was_sent) {
        const greg_t *registers = ((const ucontext_t *)context)->uc_mcontext.gregs;
        mg_worker_catch_host_fault(info, registers[REG_ERR] & PAGE_FAULT_WRITE,
                                   (uintptr_t)registers[REG_RIP]);
    }

    struct sigaction action = program_action(signal);
    if (action.sa_handler == SIG_IGN && was_sent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* A fault comes again when the handler returns, and then ends the process. */
        real_sigaction(signal, &default_action, NULL);
        if (was_sent)
            raise(signal);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        stand_in_for(signal, &default_action);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

static void install(void)
{
    static const int guarded[] = {SIGSEGV, SIGBUS};
    for (size_t i = 0; i < MG_COUNT(guarded); i++) {
        struct sigaction action;
        real_sigaction(guarded[i], NULL, &action);
        stand_in_for(guarded[i], &action);
    }
    installed = true;
}

void mg_guard_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}

bool mg_guard_try(void (*access)(void *argument), void *argument)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        escape = NULL;
        return false;
    }
    escape = &here;
    access(argument);
    escape = NULL;
    return true;
}

int mg_gpu_sigaction(int signal, const struct sigaction *action, struct sigaction *old_action)
{
    if (!installed || (signal != SIGSEGV && signal != SIGBUS))
        return real_sigaction(signal, action, old_action);
    struct sigaction old = program_action(signal);
    if (action && stand_in_for(signal, action) != 0)
        return -1;
    if (old_action)
        *old_action = old;
    return 0;
}

void mg_guard_set_worker_mask(sigset_t *previous)
{
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < MG_COUNT(synchronous); i++)
        sigdelset(&blocked, synchronous[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}
