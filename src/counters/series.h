/* The launches of one shape, and their events in the journal. Private to this module. */
#pragma once

#include "counters/counters.h"
#include "counters/tally.h"

struct mg_series {
    struct mg_launch_shape shape;
    struct mg_event_series *event;
    uint64_t launches;
    void *instructions; /* A search tree of its events, by their instructions. */
};

/* Counts one more launch, and gives the number of those before it. NULL if the journal is full. */
struct mg_series *mg_series_add_launch(const struct mg_kernel *kernel, const struct mg_chip *chip,
                                       const struct mg_launch_shape *shape, uint64_t *earlier);

void mg_series_add_counts(struct mg_series *series, uint64_t entry, const struct mg_tally *tally,
                          uint32_t weight);

/* For the child of a fork, which has a journal of its own. */
void mg_series_forget(void);
