/* The files beside a missing entry: ENTRY.time has a count of nanoseconds, and ENTRY.PROGRAM.c has its C. */
#include "jit/backlog.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

#define TIME_SUFFIX ".time"

/* Two ranks that add at once may lose one's share, which only delays the compilation a little. */
uint64_t mg_jit_backlog_add_time(struct mg_jit_key key, uint64_t nanoseconds)
{
    MG_AUTO_FREE char *path = mg_jit_cache_path(key, TIME_SUFFIX);
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
    if (file < 0)
        return 0;
    uint64_t sum;
    if (pread(file, &sum, sizeof sum, 0) != sizeof sum)
        sum = 0;
    sum += nanoseconds;
    bool written = pwrite(file, &sum, sizeof sum, 0) == sizeof sum;
    close(file);
    return written ? sum : 0;
}

/* A program is known by its executable's inode, and takes on only its own work: another's would delay its
 * exit for nothing. */
static char *source_suffix(void)
{
    struct stat status = {0};
    stat("/proc/self/exe", &status);
    return mg_text_format(".%" PRIx64 ".c", (uint64_t)status.st_ino);
}

static char *source_path(struct mg_jit_key key)
{
    MG_AUTO_FREE char *suffix = source_suffix();
    return mg_jit_cache_path(key, suffix);
}

void mg_jit_backlog_add(struct mg_jit_key key, const char *source)
{
    MG_AUTO_FREE char *path = source_path(key);
    if (path)
        mg_path_write(path, source, &(struct mg_error){0});
}

struct mg_words mg_jit_backlog_read(const char *backend)
{
    struct mg_words sources = {0};
    MG_AUTO_FREE char *any_entry = mg_jit_cache_path((struct mg_jit_key){{0}}, "");
    if (!any_entry)
        return sources;
    MG_AUTO_FREE char *directory = mg_path_parent(any_entry);
    MG_AUTO_FREE char *suffix = source_suffix();
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    for (size_t i = 0; i < names.count; i++) {
        if (!mg_text_ends_with(names.items[i], suffix))
            continue;
        MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, names.items[i]);
        MG_AUTO_FREE char *source = mg_path_read(path, NULL);
        /* The name has a hash of the text, so this also leaves out a file that is damaged. */
        MG_AUTO_FREE char *expected = source ? source_path(mg_jit_key_of(source, backend)) : NULL;
        if (expected && strcmp(basename(expected), names.items[i]) == 0)
            mg_words_add(&sources, "%s", source);
    }
    return sources;
}

void mg_jit_backlog_remove(struct mg_jit_key key)
{
    MG_AUTO_FREE char *source = source_path(key);
    MG_AUTO_FREE char *time = mg_jit_cache_path(key, TIME_SUFFIX);
    if (source && time) {
        unlink(source);
        unlink(time);
    }
}
