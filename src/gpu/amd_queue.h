/* The record that ROCr shares with the firmware for each AQL queue (amd_queue_v2_t). */
#pragma once

#include <stdint.h>

#include "gpu/queue.h"

/* Offsets of its fields. */
enum mg_amd_queue_field {
    MG_AMD_QUEUE_START = 0,
    MG_AMD_QUEUE_CAPS = 40,
    MG_AMD_QUEUE_READ_INDEX = 128,
    MG_AMD_QUEUE_TMPRING_SIZE = 140,
    MG_AMD_QUEUE_SCRATCH_RESOURCE = 144,
    MG_AMD_QUEUE_SCRATCH_BASE = 160,
    MG_AMD_QUEUE_PROPERTIES = 180,
    MG_AMD_QUEUE_SCRATCH_MAX_USE = 184,
    MG_AMD_QUEUE_INACTIVE_SIGNAL = 192,
    MG_AMD_QUEUE_ALT_SCRATCH_MAX_USE = 200,
    MG_AMD_QUEUE_ALT_SCRATCH_RESOURCE = 208,
    MG_AMD_QUEUE_ALT_SCRATCH_BASE = 224,
    MG_AMD_QUEUE_ALT_GRID_LIMITS = 232,
    MG_AMD_QUEUE_ALT_TMPRING_SIZE = 248,
    MG_AMD_QUEUE_SCRATCH_LAST_USE = 256, /* For each XCC, an index for main and one for alternate scratch. */
};

enum {
    MG_AMD_QUEUE_CAP_FIRMWARE_RECLAIMS = 1 << 0,
    MG_AMD_QUEUE_CAP_RUNTIME_RECLAIMS = 1 << 1, /* Only then does the record have the use indices. */
};

enum {
    MG_AMD_QUEUE_PROFILING = 1 << 3,
    MG_AMD_QUEUE_USE_SCRATCH_ONCE = 1 << 4,
};

/* The firmware is given only the address of the read index, and finds the rest from there. */
static inline uint64_t mg_amd_queue_address(const struct mg_queue *queue, enum mg_amd_queue_field field)
{
    return queue->read_pointer - MG_AMD_QUEUE_READ_INDEX + field;
}
