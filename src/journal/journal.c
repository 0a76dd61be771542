/* Makes a journal's file, and appends events to it. */
#include "journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/rank.h"
#include "base/text.h"

enum {
    LARGEST_CHUNK_SIZE = 2 << 20,
    LARGEST_FILE_SIZE = 1 << 30,
};

bool mg_journal_is_open;

static struct journal {
    pthread_mutex_t lock;
    char *path; /* A descriptor would be at the mercy of the program. */
    struct mg_journal_header *header;
    char *chunk;
    size_t chunk_size, used, file_size;
    void *names; /* A search tree of the names in code events. */
    uint32_t code_count;
} journal = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The blocks are allocated first, since a full disk would otherwise show as SIGBUS. */
static char *map_chunk(size_t size)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (journal.file_size + size > mg_min(limit.rlim_cur, LARGEST_FILE_SIZE)) {
        errno = EFBIG;
        return NULL;
    }
    int file = open(journal.path, O_RDWR | O_CLOEXEC | (journal.file_size ? 0 : O_CREAT | O_EXCL), 0666);
    if (file < 0)
        return NULL;
    while ((errno = posix_fallocate(file, (off_t)journal.file_size, (off_t)size)) == EINTR)
        continue;
    char *chunk = errno
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)journal.file_size);
    int cause = errno;
    close(file);
    errno = cause;
    return chunk == MAP_FAILED ? NULL : chunk;
}

static bool grow(void)
{
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    size_t size = mg_min(mg_max(journal.file_size, MG_JOURNAL_BLOCK_SIZE), LARGEST_CHUNK_SIZE);
    char *chunk = map_chunk(size);
    if (!chunk && journal.file_size >= LARGEST_FILE_SIZE) {
        mg_log("this process has had %d GiB of events, the most that are kept. The timeline will lack its "
               "later ones",
               LARGEST_FILE_SIZE >> 30);
    } else if (!chunk) {
        mg_log("cannot write %s: %m. The timeline will lack this process's later events", journal.path);
    } else {
        if (journal.used < journal.chunk_size)
            *(struct mg_event *)(journal.chunk + journal.used) =
                (struct mg_event){MG_EVENT_PADDING, (uint32_t)(journal.chunk_size - journal.used)};
        /* Its pages stay in the file, and come back if an event in them is updated. */
        if (journal.chunk)
            madvise(journal.chunk, journal.chunk_size, MADV_DONTNEED);
        journal.chunk = chunk;
        journal.chunk_size = size;
        journal.used = 0;
        journal.file_size += size;
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return chunk;
}

static void *append(enum mg_event_kind kind, const void *event, size_t size)
{
    size_t rounded = mg_round_up(size, sizeof(uint64_t));
    if (journal.header->is_cut_short || (journal.used + rounded > journal.chunk_size && !grow())) {
        journal.header->is_cut_short = true;
        return NULL;
    }
    struct mg_event *place = (struct mg_event *)(journal.chunk + journal.used);
    journal.used += rounded;
    memcpy(place + 1, (const struct mg_event *)event + 1, size - sizeof *place);
    place->size = (uint32_t)rounded;
    __atomic_store_n(&place->kind, kind, __ATOMIC_RELEASE);
    return place;
}

void *mg_journal_add(enum mg_event_kind kind, const void *event, size_t size)
{
    if (!mg_journal_is_open)
        return NULL;
    pthread_mutex_lock(&journal.lock);
    void *place = append(kind, event, size);
    pthread_mutex_unlock(&journal.lock);
    return place;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct mg_event_code *append_code(const char *name)
{
    size_t size = sizeof(struct mg_event_code) + strlen(name) + 1;
    MG_AUTO_FREE struct mg_event_code *draft = mg_alloc(size);
    draft->number = journal.code_count++;
    memcpy(draft->name, name, size - sizeof *draft);
    struct mg_event_code *code = append(MG_EVENT_CODE, draft, size);
    if (code)
        tsearch(code->name, &journal.names, compare_names);
    return code;
}

struct mg_event_code *mg_journal_code(const char *name)
{
    if (!mg_journal_is_open)
        return NULL;
    pthread_mutex_lock(&journal.lock);
    char **known = (char **)tfind(name, &journal.names, compare_names);
    struct mg_event_code *code =
        known ? (struct mg_event_code *)(*known - offsetof(struct mg_event_code, name)) : append_code(name);
    pthread_mutex_unlock(&journal.lock);
    return code;
}

__attribute__((destructor)) void mg_journal_note_alive(void)
{
    if (mg_journal_is_open)
        __atomic_store_n(&journal.header->alive_ns, mg_clock_ns(), __ATOMIC_RELAXED);
}

static void forget_in_child(void)
{
    mg_journal_is_open = false;
    journal = (struct journal){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

void mg_journal_open(uint32_t node)
{
    const char *directory = getenv(MG_JOURNAL_VARIABLE);
    if (!directory || !*directory)
        return;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    forget_in_child(); /* After a fork that ran no handlers. */

    uint64_t now = mg_clock_ns();
    journal.path = mg_text_format("%s/%d-%" PRIx64 MG_JOURNAL_SUFFIX, directory, getpid(), now);
    if (!grow())
        return;
    struct mg_journal_header *header = journal.header = (struct mg_journal_header *)journal.chunk;
    *header = (struct mg_journal_header){.version = MG_JOURNAL_VERSION,
                                         .pid = getpid(),
                                         .rank = mg_rank(),
                                         .node = node,
                                         .start_ns = now,
                                         .alive_ns = now};
    snprintf(header->program, sizeof header->program, "%s", program_invocation_short_name);
    memcpy(header->magic, MG_JOURNAL_MAGIC, sizeof header->magic);
    journal.used = sizeof *header;
    mg_journal_is_open = true;
}
