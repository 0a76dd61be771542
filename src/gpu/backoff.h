/* How the last worker awake spends its time while nothing moves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/wakeup.h"

/* It starts as zeros. */
struct mg_backoff {
    uint64_t since_ns;
    uint64_t poll_until_ns;
    struct mg_wakeup_listener listener;
    unsigned vain_wakeups; /* By peers. */
    bool was_long_idle;
};

/* Call it whenever something moves. */
void mg_backoff_reset(struct mg_backoff *backoff);

enum mg_backoff_result {
    MG_BACKOFF_WAITED,
    MG_BACKOFF_LONG_IDLE, /* Returned once, when nothing has run for a good while. */
};

/* Call it after each poll that found nothing. `awaits_memory` is for a wave or a packet that is waiting. */
enum mg_backoff_result mg_backoff_wait(struct mg_backoff *backoff, bool waves_are_waiting,
                                       bool awaits_memory);
