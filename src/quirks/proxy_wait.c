/* Knows the proxy by its thread's name. */
#include "quirks/proxy_wait.h"

#include <sys/prctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "quirks/host_wait.h"

enum {
    YIELDS_BEFORE_A_SLEEP = 8
};

void mg_proxy_wait_note_yield(uint64_t active_ns)
{
    static MG_THREAD_LOCAL unsigned yields;
    char name[16];
    if (active_ns && ++yields % YIELDS_BEFORE_A_SLEEP == 0 && prctl(PR_GET_NAME, name) == 0 &&
        mg_text_starts_with(name, "NCCL Progress") && mg_host_wait_is_wanted())
        mg_host_wait_sleep(mg_clock_ns() - active_ns);
}
