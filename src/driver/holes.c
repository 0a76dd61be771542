/* Finds holes with SEEK_DATA, since mincore cannot tell one from a page that is swapped out. */
#include "driver/holes.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "driver/process.h"

struct mg_arena_view {
    uintptr_t host;
    uint64_t offset, size;
};

void mg_holes_add_view(struct mg_process *process, const void *host, uint64_t offset, uint64_t size)
{
    struct mg_arena_views *all = &process->arena_views;
    pthread_mutex_lock(&process->shared_lock);
    all->views = mg_alloc_grow(all->views, &all->capacity, all->count + 1, sizeof *all->views);
    all->views[all->count++] = (struct mg_arena_view){(uintptr_t)host, offset, size};
    pthread_mutex_unlock(&process->shared_lock);
}

static struct mg_arena_view *find_view(const struct mg_arena_views *all, const void *host)
{
    for (size_t i = 0; i < all->count; i++)
        if ((uintptr_t)host - all->views[i].host < all->views[i].size)
            return &all->views[i];
    return NULL;
}

void mg_holes_remove_view(struct mg_process *process, const void *host)
{
    struct mg_arena_views *all = &process->arena_views;
    pthread_mutex_lock(&process->shared_lock);
    struct mg_arena_view *view = find_view(all, host);
    *view = all->views[--all->count];
    pthread_mutex_unlock(&process->shared_lock);
}

uint64_t mg_holes_measure(struct mg_process *process, const void *host, uint64_t size)
{
    pthread_mutex_lock(&process->shared_lock);
    const struct mg_arena_view *view = find_view(&process->arena_views, host);
    off_t offset = view ? (off_t)(view->offset + ((uintptr_t)host - view->host)) : -1;
    pthread_mutex_unlock(&process->shared_lock);
    if (offset < 0)
        return 0;
    off_t data = lseek(mg_client_arena(process->node), offset, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? size : 0;
    return mg_min((uint64_t)(data - offset), size);
}
