/* The blocks of the arena that this process holds. */
#include "driver/backing.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/log.h"
#include "driver/buffers.h"
#include "driver/kfd_abi.h"
#include "journal/journal.h"

/* The arena is mapped in windows, since a mapping for each block would soon reach the kernel's limit. */
#define WINDOW_SIZE (16ULL << 30)

static char *map_arena(struct mg_process *process, uint64_t offset, uint64_t size)
{
    char *host = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                      mg_client_arena(process->node), (off_t)offset);
    if (host == MAP_FAILED) {
        mg_log("cannot map GPU memory: %s%s", strerror(errno),
               errno == ENOMEM ? " (is the address space limited by `ulimit -v`?)" : "");
        return NULL;
    }
    madvise(host, size, MADV_DONTFORK);
    madvise(host, size, MADV_DONTDUMP);
    mg_holes_add_view(process, host, offset, size);
    return host;
}

static bool locate(struct mg_process *process, struct mg_backing *backing)
{
    const struct mg_arena_block *block = &backing->block;
    uint32_t number = (uint32_t)(block->offset / WINDOW_SIZE);
    backing->own_mapping = (block->offset + block->size - 1) / WINDOW_SIZE != number;
    if (backing->own_mapping) {
        backing->host = map_arena(process, block->offset, block->size);
        return backing->host != NULL;
    }
    char *window = mg_table_get(&process->windows, number);
    if (!window) {
        window = map_arena(process, number * WINDOW_SIZE, WINDOW_SIZE);
        if (!window)
            return false;
        mg_table_put(&process->windows, number, window);
    }
    backing->host = window + block->offset % WINDOW_SIZE;
    return true;
}

int mg_backing_home(const struct mg_backing *backing)
{
    return backing && backing->block.flags & KFD_MEMORY_VRAM ? (int)backing->block.gpu : -1;
}

static void explain_failed_import(struct mg_process *process)
{
    if (process->told_cannot_share)
        return;
    process->told_cannot_share = true;
    if (process->config->in_process)
        mg_log("cannot open another process's GPU memory: with --in-process there is no daemon to share it "
               "through. Run without --in-process");
    else
        mg_log("cannot open shared GPU memory: it has been freed, or is not from this node");
}

int mg_backing_obtain(struct mg_process *process, struct mg_message *request, int dmabuf,
                      struct mg_backing **backing)
{
    int error = mg_client_call(process->node, request, dmabuf, NULL);
    if (error == EINVAL && request->kind != MG_REQUEST_ALLOCATE)
        explain_failed_import(process);
    if (error)
        return error;

    struct mg_backing *held = mg_table_get(&process->backings, request->block.id);
    if (!held) {
        held = mg_alloc(sizeof *held);
        held->block = request->block;
        mg_table_put(&process->backings, held->block.id, held);
    }
    held->references++;
    if (!held->host && !locate(process, held)) {
        mg_backing_release(process, held);
        return ENOMEM;
    }
    *backing = held;
    return 0;
}

/* To make an IPC handle, ROCr imports its own buffer through DRM, and it never closes that import. */
static void explain_ipc_leak(struct mg_device *device, uint64_t wanted)
{
    struct mg_process *process = device->process;
    uint64_t leaked = 0;
    for (uint32_t id = 0; id < process->backings.end; id++) {
        const struct mg_backing *backing = mg_table_get(&process->backings, id);
        if (backing && backing->block.gpu == device->index && backing->is_allocated_here &&
            backing->is_freed_by_kfd && backing->gem_handles && !backing->was_mapped_by_drm)
            leaked += backing->block.size;
    }
    struct mg_message usage;
    if (!leaked || process->told_of_ipc_leak || mg_backing_usage(device, &usage) != 0 ||
        wanted > mg_buffers_available(&process->config->profile, &usage) + leaked)
        return;
    process->told_of_ipc_leak = true;
    mg_log("GPU %u is out of memory, while ROCr holds %" PRIu64 " MiB that the program has freed\n"
           "  ROCr never frees a buffer that was given to hipIpcGetMemHandle, as those of RCCL's "
           "communicators are\n"
           "  it does the same on a real GPU; with HSA_ENABLE_IPC_MODE_LEGACY=1 it frees them",
           device->index, leaked >> 20);
}

int mg_backing_allocate(struct mg_device *device, uint64_t size, uint32_t flags, struct mg_backing **backing)
{
    bool is_vram = flags & KFD_MEMORY_VRAM && !mg_profile_prefers_gtt(&device->process->config->profile);
    struct mg_message request = {
        .kind = MG_REQUEST_ALLOCATE,
        .block = {.gpu = device->index, .flags = flags, .is_vram = is_vram, .size = size},
    };
    int error = mg_backing_obtain(device->process, &request, -1, backing);
    if (!error) {
        (*backing)->is_allocated_here = true;
        mg_journal_note_memory(mg_backing_home(*backing), (int64_t)(*backing)->block.size);
    } else if (error == ENOMEM) {
        explain_ipc_leak(device, size);
    }
    return error;
}

int mg_backing_import(struct mg_process *process, int dmabuf, struct mg_backing **backing)
{
    if (fcntl(dmabuf, F_GETFD) < 0)
        return EBADF;
    return mg_backing_obtain(process, &(struct mg_message){.kind = MG_REQUEST_IMPORT_TOKEN}, dmabuf, backing);
}

int mg_backing_export(struct mg_process *process, const struct mg_backing *backing, unsigned flags,
                      int *dmabuf)
{
    struct mg_message request = {.kind = MG_REQUEST_EXPORT_TOKEN, .block = backing->block};
    int error = mg_client_call(process->node, &request, -1, dmabuf);
    if (!error && !(flags & O_CLOEXEC))
        fcntl(*dmabuf, F_SETFD, 0);
    return error;
}

int mg_backing_get_metadata(struct mg_process *process, const struct mg_backing *backing,
                            struct mg_buffer_metadata *metadata)
{
    struct mg_message request = {.kind = MG_REQUEST_GET_METADATA, .block = backing->block};
    int error = mg_client_call(process->node, &request, -1, NULL);
    *metadata = request.metadata;
    return error;
}

void mg_backing_release(struct mg_process *process, struct mg_backing *backing)
{
    if (--backing->references)
        return;
    if (backing->is_allocated_here)
        mg_journal_note_memory(mg_backing_home(backing), -(int64_t)backing->block.size);
    if (backing->own_mapping && backing->host) {
        mg_holes_remove_view(process, backing->host);
        munmap(backing->host, backing->block.size);
    }
    mg_client_call(process->node, &(struct mg_message){.kind = MG_REQUEST_RELEASE, .block = backing->block},
                   -1, NULL);
    mg_table_remove(&process->backings, backing->block.id);
    free(backing);
}

int mg_backing_usage(const struct mg_device *device, struct mg_message *usage)
{
    *usage = (struct mg_message){.kind = MG_REQUEST_USAGE, .block.gpu = device->index};
    return mg_client_call(device->process->node, usage, -1, NULL);
}
