/* Knows the proxy by its thread's name. */
#include "quirks/proxy_wait.h"

#include <sys/prctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/wakeup.h"
#include "quirks/host_wait.h"
#include "quirks/socket_wait.h"

enum {
    /* The proxy also yields now and then while it works. */
    YIELDS_BEFORE_A_SLEEP = 8
};

static MG_THREAD_LOCAL struct {
    bool is_proxy;
    unsigned yields;
    uint32_t seen;
    uint64_t since_ns; /* When a socket, a GPU or a NIC last moved, or 0 if that was just now. */
} self;

static bool has_proxys_name(void)
{
    char name[16];
    return prctl(PR_GET_NAME, name) == 0 && mg_text_starts_with(name, "NCCL Progress");
}

bool mg_proxy_wait_replace_yield(void)
{
    if (!self.is_proxy) {
        self.is_proxy =
            self.yields++ % YIELDS_BEFORE_A_SLEEP == 0 && has_proxys_name() && mg_host_wait_is_wanted();
        return false;
    }
    uint32_t progress = mg_wakeup_progress();
    bool has_transferred = mg_socket_wait_take_success();
    if (has_transferred)
        mg_wakeup_worker(MG_WAKEUP_NOW);
    if (has_transferred || progress != self.seen)
        self.since_ns = self.yields = 0;
    self.seen = progress;
    if (++self.yields % YIELDS_BEFORE_A_SLEEP != 0)
        return true;
    uint64_t now = mg_clock_ns();
    self.since_ns = self.since_ns ?: now;
    mg_socket_wait_sleep(progress, mg_host_wait_sleep_ns(now - self.since_ns));
    return true;
}
