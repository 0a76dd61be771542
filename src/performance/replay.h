/* A job's kernels and copies, run again with the times of real GPUs. Private to this module. */
#pragma once

#include "performance/launches.h"

/* One for each slice of the timeline. */
struct mg_replayed {
    bool is_shown; /* It is a kernel or a copy on a GPU's queue. */
    bool is_communication, is_predicted;
    double start, end; /* A collective starts when its last rank does. */
};

struct mg_replay {
    struct mg_replayed *slices;
    json_t *collectives; /* As in the document. */
};

/* There must be a series. */
struct mg_replay mg_replay_run(const struct mg_job_launches *launches);
void mg_replay_free(struct mg_replay *replay);

/* The document's `timeline`. */
json_t *mg_replay_describe(const struct mg_replay *replay, const struct mg_timeline *timeline);

/* Adds `predicted_ns` and `accuracy`, both null if `accuracy` is NULL. */
void mg_replay_put_prediction(json_t *object, double ns, const struct mg_accuracy *accuracy);
