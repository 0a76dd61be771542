/* The arena's file and its free ranges. */
#include "node/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

static void insert_range(struct mg_arena *arena, size_t index, uint64_t start, uint64_t end)
{
    arena->free =
        mg_alloc_grow(arena->free, &arena->free_capacity, arena->free_count + 1, sizeof *arena->free);
    memmove(&arena->free[index + 1], &arena->free[index],
            (arena->free_count++ - index) * sizeof *arena->free);
    arena->free[index] = (struct mg_arena_range){start, end};
}

static void remove_range(struct mg_arena *arena, size_t index)
{
    memmove(&arena->free[index], &arena->free[index + 1],
            (--arena->free_count - index) * sizeof *arena->free);
}

bool mg_arena_create(struct mg_arena *arena, struct mg_error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < MG_ARENA_SIZE)
        return mg_error_set(error,
                            "GPU memory is one large sparse file: lift the limit with `ulimit -f unlimited`");

    int file = memfd_create(MG_ARENA_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, MG_ARENA_SIZE) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
        mg_error_set(error, "cannot make the file that holds GPU memory: %s", strerror(errno));
        if (file >= 0)
            close(file);
        return false;
    }
    *arena = (struct mg_arena){.file = mg_kept_file_of(file)};
    insert_range(arena, 0, MG_ARENA_GRANULE, MG_SHADOW_LIMIT);
    return true;
}

void mg_arena_destroy(struct mg_arena *arena)
{
    mg_kept_file_close(&arena->file);
    free(arena->free);
}

uint64_t mg_arena_allocate(struct mg_arena *arena, uint64_t size)
{
    if (size == 0 || size > MG_SHADOW_LIMIT)
        return 0;
    size = mg_round_up(size, MG_ARENA_GRANULE);
    for (size_t i = 0; i < arena->free_count; i++) {
        struct mg_arena_range *range = &arena->free[i];
        if (range->end - range->start < size)
            continue;
        uint64_t offset = range->start;
        range->start += size;
        if (range->start == range->end)
            remove_range(arena, i);
        return offset;
    }
    return 0;
}

static bool punch_hole(struct mg_arena *arena, uint64_t start, uint64_t end)
{
    return fallocate(mg_kept_file_number(&arena->file), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     (off_t)start, (off_t)(end - start)) == 0;
}

void mg_arena_free(struct mg_arena *arena, uint64_t offset, uint64_t size)
{
    size = mg_round_up(size, MG_ARENA_GRANULE);
    if (!punch_hole(arena, offset, offset + size) ||
        !punch_hole(arena, mg_shadow_of_pages(offset), mg_shadow_of_pages(offset + size)) ||
        !punch_hole(arena, mg_shadow_of_lines(offset), mg_shadow_of_lines(offset + size)) ||
        !punch_hole(arena, mg_shadow_of_dwords(offset), mg_shadow_of_dwords(offset + size))) {
        mg_log("cannot release freed GPU memory, which stays in use: %s", strerror(errno));
        return;
    }

    size_t next = 0;
    for (size_t end = arena->free_count; next < end;) {
        size_t middle = (next + end) / 2;
        if (arena->free[middle].start < offset)
            next = middle + 1;
        else
            end = middle;
    }
    if (next < arena->free_count && arena->free[next].start == offset + size)
        arena->free[next].start = offset;
    else
        insert_range(arena, next, offset, offset + size);
    if (next > 0 && arena->free[next - 1].end == offset) {
        arena->free[next - 1].end = arena->free[next].end;
        remove_range(arena, next);
    }
}

int mg_arena_reopen(int memfd, int flags)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", memfd);
    return open(path, flags);
}
