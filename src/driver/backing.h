/* The blocks of the arena that this process holds, and where morgana itself reaches them. All of these
 * need the process's lock, and those that return int give 0 or an errno. */
#pragma once

#include "driver/process.h"

struct mg_backing {
    struct mg_arena_block block;
    char *host;
    bool own_mapping; /* It straddles two windows. */
    bool is_allocated_here;
    bool is_freed_by_kfd, was_mapped_by_drm;
    unsigned references;
    struct mg_gem_handle *gem_handles; /* A list, kept by gem.c. */
};

/* The place in the arena of one of its bytes. */
static inline uint64_t mg_backing_physical(const struct mg_backing *backing, const void *host)
{
    return backing->block.offset + (uint64_t)((const char *)host - backing->host);
}

/* The GPU whose memory it was asked to be, or -1 for the host's. `backing` may be NULL. */
int mg_backing_home(const struct mg_backing *backing);

/* Sends a request that allocates or imports, and gives a reference to the block in its reply. */
int mg_backing_obtain(struct mg_process *process, struct mg_message *request, int dmabuf,
                      struct mg_backing **backing);

/* `flags` are KFD's, and say whether it is VRAM. */
int mg_backing_allocate(struct mg_device *device, uint64_t size, uint32_t flags, struct mg_backing **backing);

int mg_backing_import(struct mg_process *process, int dmabuf, struct mg_backing **backing);

/* Of `flags`, O_CLOEXEC counts. */
int mg_backing_export(struct mg_process *process, const struct mg_backing *backing, unsigned flags,
                      int *dmabuf);

int mg_backing_get_metadata(struct mg_process *process, const struct mg_backing *backing,
                            struct mg_buffer_metadata *metadata);

void mg_backing_release(struct mg_process *process, struct mg_backing *backing);

/* Fills `usage->vram_used` and `usage->gtt_used`, for all of the node's processes together. */
int mg_backing_usage(const struct mg_device *device, struct mg_message *usage);
