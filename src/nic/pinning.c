/* Finds the memory behind an address or a dma-buf, and holds on to it. */
#include "nic/pinning.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "driver/mappings.h"

static void add_piece(struct mg_pinned *pinned, size_t *capacity, char *host, uint64_t size,
                      struct mg_backing *backing)
{
    pinned->pieces = mg_alloc_grow(pinned->pieces, capacity, pinned->count + 1, sizeof *pinned->pieces);
    pinned->pieces[pinned->count++] =
        (struct mg_pinned_piece){pinned->size, pinned->size + size, host, backing};
    pinned->size += size;
}

static struct mg_backing *find_backing(const struct mg_process *process, const char *host)
{
    for (uint32_t id = 0; id < process->backings.end; id++) {
        struct mg_backing *backing = mg_table_get(&process->backings, id);
        if (backing && (uintptr_t)host - (uintptr_t)backing->host < backing->block.size)
            return backing;
    }
    return NULL;
}

static const struct mg_mapped_buffer *find_mapping(const struct mg_process *process, uint64_t address)
{
    const struct mg_mapped_buffer *mapping = NULL;
    for (unsigned gpu = 0; gpu < process->config->gpu_count && !mapping; gpu++)
        mapping = mg_mappings_find(&process->devices[gpu], address, 1);
    return mapping;
}

/* ROCr reserves addresses with mappings that cannot be read, so being mapped is not enough. */
static bool is_host_memory(uint64_t address, uint64_t size)
{
    uint64_t first_page = address / MG_PAGE_SIZE * MG_PAGE_SIZE;
    char byte;
    return msync(mg_user_pointer(first_page), address + size - first_page, MS_ASYNC) == 0 &&
           mg_user_read(address, &byte, 1) && mg_user_read(address + size - 1, &byte, 1);
}

static struct mg_area create_area(void)
{
    struct mg_pinned *pinned = mg_alloc(sizeof *pinned);
    pinned->references = 1;
    return (struct mg_area){pinned, 0};
}

int mg_area_pin(uint64_t address, uint64_t size, struct mg_area *area)
{
    if (!size || address + size < address)
        return EINVAL;
    struct mg_process *process = mg_process_get();
    struct mg_pinned *pinned = (*area = create_area()).pinned;
    size_t capacity = 0;
    pthread_mutex_lock(&process->lock);
    for (const struct mg_mapped_buffer *mapping;
         pinned->size < size && (mapping = find_mapping(process, address + pinned->size));) {
        uint64_t at = address + pinned->size;
        char *host = (char *)mapping->host + (at - mapping->start);
        struct mg_backing *backing = find_backing(process, host);
        if (backing)
            backing->references++;
        add_piece(pinned, &capacity, host, mg_min(mapping->end - at, size - pinned->size), backing);
    }
    pthread_mutex_unlock(&process->lock);
    uint64_t rest = address + pinned->size;
    if (pinned->size < size && is_host_memory(rest, size - pinned->size))
        add_piece(pinned, &capacity, mg_user_pointer(rest), size - pinned->size, NULL);
    if (pinned->size == size)
        return 0;
    mg_area_release(area);
    return EFAULT;
}

int mg_area_pin_dmabuf(int dmabuf, uint64_t offset, uint64_t size, struct mg_area *area)
{
    struct mg_process *process = mg_process_get();
    struct mg_backing *backing;
    pthread_mutex_lock(&process->lock);
    int error = mg_backing_import(process, dmabuf, &backing);
    pthread_mutex_unlock(&process->lock);
    if (error)
        return error;
    *area = mg_area_at(create_area(), offset);
    add_piece(area->pinned, &(size_t){0}, backing->host, backing->block.size, backing);
    if (size && offset <= backing->block.size && size <= backing->block.size - offset)
        return 0;
    mg_area_release(area);
    return EINVAL;
}

struct mg_area mg_area_hold(struct mg_area area)
{
    area.pinned->references++;
    return area;
}

void mg_area_release(struct mg_area *area)
{
    struct mg_pinned *pinned = area->pinned;
    *area = (struct mg_area){0};
    if (!pinned || --pinned->references)
        return;
    struct mg_process *process = mg_process_get();
    pthread_mutex_lock(&process->lock);
    for (size_t i = 0; i < pinned->count; i++)
        if (pinned->pieces[i].backing)
            mg_backing_release(process, pinned->pieces[i].backing);
    pthread_mutex_unlock(&process->lock);
    free(pinned->pieces);
    free(pinned);
}

const struct mg_pinned_piece *mg_area_piece(struct mg_area area)
{
    const struct mg_pinned_piece *pieces = area.pinned->pieces;
    size_t low = 0, high = area.pinned->count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pieces[middle].end <= area.offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &pieces[low];
}
