/* When a GPU has had work, by all of its node's processes together. */
#pragma once

#include <stdint.h>

struct mg_activity;

/* Maps the GPU's record, which is made if need be. Returns NULL on failure. */
struct mg_activity *mg_activity_open(unsigned gpu);

/* The GPU is at work now. This is cheap enough for each turn of a worker. */
void mg_activity_note(struct mg_activity *activity);

struct mg_load {
    unsigned percent; /* Of the last second. */
    uint64_t busy_ms; /* In all. */
};

struct mg_load mg_activity_measure(unsigned gpu);
