/* How the last worker awake spends its time while nothing moves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero it whenever something moves. */
struct mg_backoff {
    uint64_t since_ns;
    uint64_t poll_until_ns;
    bool was_long_idle;
};

enum mg_backoff_result {
    MG_BACKOFF_WAITED,
    MG_BACKOFF_LONG_IDLE, /* Returned once, when nothing has run for a good while. */
};

/* Call it after each poll that found nothing. */
enum mg_backoff_result mg_backoff_wait(struct mg_backoff *backoff, bool waves_are_waiting);
