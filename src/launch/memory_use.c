/* Adds up a run's memory from /proc. */
#include "launch/memory_use.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/threads.h"
#include "launch/memory_room.h"
#include "node/arena.h"

#define STAT_BLOCK_BYTES 512

struct arenas {
    ino_t *inodes;
    size_t count, capacity;
};

/* The size of a process's arena, unless it has been counted. Its mappings miss what only others touched. */
static uint64_t measure_arena(struct arenas *counted, pid_t pid)
{
    MG_AUTO_FREE char *directory = mg_text_format("/proc/%d/fd", pid);
    MG_AUTO_WORDS struct mg_words descriptors = mg_path_list(directory);
    for (size_t i = 0; i < descriptors.count; i++) {
        MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, descriptors.items[i]);
        struct stat status;
        if (stat(path, &status) != 0 || (uint64_t)status.st_size != MG_ARENA_SIZE)
            continue;
        for (size_t known = 0; known < counted->count; known++)
            if (counted->inodes[known] == status.st_ino)
                return 0;
        counted->inodes =
            mg_alloc_grow(counted->inodes, &counted->capacity, counted->count + 1, sizeof(ino_t));
        counted->inodes[counted->count++] = status.st_ino;
        return (uint64_t)status.st_blocks * STAT_BLOCK_BYTES;
    }
    return 0;
}

struct mg_memory_use mg_memory_use_measure(const pid_t *pids, size_t count)
{
    struct mg_memory_use use = {.process_count = count};
    struct arenas counted = {0};
    uint64_t mapped_shared = 0;
    for (size_t i = 0; i < count; i++) {
        MG_AUTO_FREE char *sums = mg_threads_read_file(pids[i], pids[i], "smaps_rollup");
        uint64_t private = mg_memory_room_field(sums, "Pss_Anon:") + mg_memory_room_field(sums, "SwapPss:");
        mapped_shared += mg_memory_room_field(sums, "Pss_Shmem:");
        use.private += private;
        use.gpu += measure_arena(&counted, pids[i]);
        if (private >= use.largest_private) {
            use.largest = pids[i];
            use.largest_private = private;
        }
    }
    free(counted.inodes);
    use.shared = mapped_shared - mg_min(mapped_shared, use.gpu);
    use.total = use.gpu + use.shared + use.private;
    return use;
}

char *mg_memory_use_size_text(uint64_t bytes)
{
    return bytes >> 30 ? mg_text_format("%.1f GiB", (double)bytes / (1 << 30))
                       : mg_text_format("%" PRIu64 " MiB", bytes >> 20);
}

/* The value that a process started with, or NULL. Release with free. */
static char *variable_of(pid_t pid, const char *name_and_sign)
{
    MG_AUTO_FREE char *path = mg_text_format("/proc/%d/environ", pid);
    size_t length;
    MG_AUTO_FREE char *entries = mg_path_read(path, &length);
    for (const char *entry = entries; entries && entry < entries + length; entry += strlen(entry) + 1)
        if (mg_text_starts_with(entry, name_and_sign))
            return mg_text_format("%s", entry + strlen(name_and_sign));
    return NULL;
}

static void describe_largest(const struct mg_memory_use *use, char **text)
{
    struct mg_thread_status status;
    if (!mg_threads_read_status(use->largest, use->largest, &status))
        return;
    MG_AUTO_FREE char *size = mg_memory_use_size_text(use->largest_private);
    MG_AUTO_FREE char *rank_text = variable_of(use->largest, "RANK=");
    mg_text_append(text, "; the largest is %s in process %d (%s)", size, use->largest, status.name);
    uint32_t rank;
    if (mg_text_to_number(rank_text, &rank))
        mg_text_append(text, " of rank %u", rank);
}

void mg_memory_use_explain(const struct mg_memory_use *use, char **text)
{
    MG_AUTO_FREE char *gpu = mg_memory_use_size_text(use->gpu);
    MG_AUTO_FREE char *private = mg_memory_use_size_text(use->private);
    MG_AUTO_FREE char *shared = mg_memory_use_size_text(use->shared);
    mg_text_append(text, "\n  %s is GPU memory that has been touched", gpu);
    mg_text_append(text, "\n  %s is private to %zu process%s", private, use->process_count,
                   use->process_count == 1 ? "" : "es");
    describe_largest(use, text);
    if (use->shared >> 20)
        mg_text_append(text, "\n  %s is other shared memory, such as files in /dev/shm", shared);

    if (use->gpu >= use->private + use->shared)
        mg_text_append(text, "\n  use smaller buffers, or set --vram so that the program sees a smaller GPU");
    else if (use->largest_private > use->total / 2)
        mg_text_append(text, "\n  give that process less to hold, or look for a leak in it");
    else
        mg_text_append(text, "\n  run fewer ranks, or give each less to hold");
    MG_AUTO_FREE char *checks = variable_of(use->largest, "MORGANA_CHECK=");
    if (checks && (strstr(checks, "race") || strstr(checks, "memory") || strstr(checks, "all")))
        mg_text_append(text, "\n  --check race and --check memory add to these figures: run one at a time");
}
