/* Shows processes that are in the same state once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_process_view {
    int32_t rank;   /* Or -1. */
    uint64_t state; /* Equal for processes that wait for the same things in the same places. */
    char *text;     /* Lines, each after a newline. */
};

/* Adds the views' lines to `text`, the rarest states first, and otherwise in the order given. */
void mg_folding_show(const struct mg_process_view *views, size_t count, char **text);
