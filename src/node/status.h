/* Asks a node's daemon what its processes are doing. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "profile/profile.h"

#define MG_STATUS_MAX_KERNELS 8

struct mg_kernel_status {
    uint32_t gpu;
    char name[252]; /* Demangled where possible, and cut short if need be. */
};

struct mg_process_status {
    int32_t pid;
    int32_t rank;  /* RANK in its environment, or -1. */
    bool answered; /* A stopped process does not, and its queues and kernels are then unknown. */
    uint32_t queue_count;
    uint32_t kernel_count;
    uint64_t vram_bytes[MG_MAX_GPUS];
    struct mg_kernel_status kernels[MG_STATUS_MAX_KERNELS];
};

struct mg_node_status {
    uint64_t vram_bytes[MG_MAX_GPUS];    /* In use. Includes buffers that outlived their process. */
    size_t process_count;                /* Those that have the GPU open. */
    struct mg_process_status *processes; /* Release with free. */
};

bool mg_node_query(const char *directory, struct mg_node_status *status, struct mg_error *error);
