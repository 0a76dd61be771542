/* The part of a free list that threads share. */
#include "gpu/free_list.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/log.h"

static void *take_spare(struct mg_free_list *list)
{
    pthread_mutex_lock(&list->lock);
    void *block = list->count ? list->blocks[--list->count] : NULL;
    pthread_mutex_unlock(&list->lock);
    return block;
}

void *mg_free_list_take_shared(struct mg_free_list *list)
{
    void *block = take_spare(list);
    if (block)
        return block;
    block = mmap(NULL, list->block_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
    if (block == MAP_FAILED)
        mg_log_fatal("no memory for another resident wave: %s", strerror(errno));
    madvise(block, list->block_size, MADV_NOHUGEPAGE);
    madvise(block, list->block_size, MADV_DONTFORK);
    return block;
}

void mg_free_list_give_shared(struct mg_free_list *list, void *block)
{
    pthread_mutex_lock(&list->lock);
    list->blocks = mg_alloc_grow(list->blocks, &list->capacity, list->count + 1, sizeof *list->blocks);
    list->blocks[list->count++] = block;
    pthread_mutex_unlock(&list->lock);
}

void mg_free_list_trim(struct mg_free_list *list)
{
    for (void *block = take_spare(list); block; block = take_spare(list))
        munmap(block, list->block_size);
}

void mg_free_list_forget(struct mg_free_list *list)
{
    *list = (struct mg_free_list){.block_size = list->block_size, .lock = PTHREAD_MUTEX_INITIALIZER};
}
