/* Allocation that cannot fail. */
#include "base/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"

void *mg_alloc(size_t size)
{
    void *memory = calloc(1, mg_max(size, 1));
    if (!memory)
        mg_log_fatal("out of host memory (%zu bytes wanted)", size);
    return memory;
}

void *mg_alloc_aligned(size_t size, size_t alignment)
{
    void *memory = aligned_alloc(alignment, size);
    if (!memory)
        mg_log_fatal("out of host memory (%zu bytes wanted)", size);
    return memset(memory, 0, size);
}

void *mg_alloc_sparse(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        mg_log_fatal("out of host memory (%zu bytes wanted)", size);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void mg_alloc_free_sparse(void *memory, size_t size)
{
    munmap(memory, size);
}

void *mg_alloc_grow(void *array, size_t *capacity, size_t needed, size_t element_size)
{
    if (array && needed <= *capacity)
        return array;
    *capacity = mg_max(mg_max(needed, *capacity * 2), 8);
    void *grown = reallocarray(array, *capacity, element_size);
    if (!grown)
        mg_log_fatal("out of host memory (%zu records of %zu bytes wanted)", *capacity, element_size);
    return grown;
}

void mg_alloc_free_variable(void *variable)
{
    int saved_errno = errno;
    free(*(void **)variable);
    errno = saved_errno;
}
