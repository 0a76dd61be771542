/* Maps the history and the windows of the shadow. */
#include "check/race/shadow.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

#define HOST_ADDRESS_LIMIT (UINT64_C(1) << 47)
#define WINDOWS ((MG_SHADOW_LIMIT + HOST_ADDRESS_LIMIT) / MG_SHADOW_WINDOW)

_Atomic(struct mg_shadow_window *) *mg_shadow_windows;

static struct mg_shadow_file arena;

static int arena_descriptor(void)
{
    return arena.descriptor ? arena.descriptor(arena.context) : -1;
}

/* Without a descriptor the memory is private. */
static void *map(void *place, size_t size, int descriptor, uint64_t offset)
{
    int flags = (descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (place ? MAP_FIXED : 0);
    void *memory =
        mmap(place, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, descriptor, (off_t)offset);
    if (memory == MAP_FAILED)
        mg_log_fatal("--check cannot map its shadow memory: %s%s", strerror(errno),
                     errno == ENOMEM ? " (is the address space limited by `ulimit -v`?)" : "");
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void mg_shadow_open(struct mg_shadow_file file)
{
    arena = file;
    mg_shadow_windows = mg_alloc_sparse(WINDOWS * sizeof *mg_shadow_windows);
    mg_history = map(NULL, sizeof *mg_history, arena_descriptor(), MG_SHADOW_HISTORY_OFFSET);
}

bool mg_shadow_read_physical(uint64_t physical, void *to, size_t size)
{
    return pread(arena_descriptor(), to, size, (off_t)physical) == (ssize_t)size;
}

struct mg_shadow_window *mg_shadow_map_window(uint64_t key)
{
    uint64_t start = key / MG_SHADOW_WINDOW * MG_SHADOW_WINDOW;
    struct mg_shadow_window *window = map(NULL, sizeof *window, -1, 0), *present = NULL;
    int descriptor = start < MG_SHADOW_LIMIT ? arena_descriptor() : -1;
    if (descriptor >= 0) {
        map(window->pages, sizeof window->pages, descriptor, mg_shadow_of_pages(start));
        map(window->lines, sizeof window->lines, descriptor, mg_shadow_of_lines(start));
        map(window->dwords, sizeof window->dwords, descriptor, mg_shadow_of_dwords(start));
    }
    if (atomic_compare_exchange_strong(&mg_shadow_windows[key / MG_SHADOW_WINDOW], &present, window))
        return window;
    munmap(window, sizeof *window);
    return present;
}

bool mg_shadow_fill(uint64_t key, union mg_shadow_access access, uint32_t launch)
{
    uint64_t *page = mg_shadow_page(mg_shadow_window(key), key);
    union mg_shadow_access old = {.whole = mg_shadow_load(page)};
    do {
        if (old.whole == MG_SHADOW_HAS_LINES ||
            (old.whole && mg_history_get(old.record).segment.launch != launch))
            return false;
        access.bytes = old.bytes | 1U << key % MG_SHADOW_PAGE_BYTES / MG_SHADOW_QUARTER;
    } while (!__atomic_compare_exchange_n(page, &old.whole, access.whole, false, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE));
    return true;
}

void mg_shadow_divide_page(struct mg_shadow_window *window, uint64_t key)
{
    uint64_t *page = mg_shadow_page(window, key);
    struct mg_cell *lines =
        &window->lines[(page - window->pages) * (MG_SHADOW_PAGE_BYTES / MG_SHADOW_LINE_BYTES)];
    union mg_shadow_access fill = {.whole = mg_shadow_load(page)};
    while (fill.whole != MG_SHADOW_HAS_LINES) {
        for (unsigned offset = 0; offset < MG_SHADOW_PAGE_BYTES; offset += MG_SHADOW_LINE_BYTES)
            if (fill.bytes >> offset / MG_SHADOW_QUARTER & 1)
                __sync_bool_compare_and_swap(&lines[offset / MG_SHADOW_LINE_BYTES].write, 0,
                                             fill.whole & ~MG_SHADOW_ALL_BYTES);
        if (__atomic_compare_exchange_n(page, &fill.whole, MG_SHADOW_HAS_LINES, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return;
    }
}

uint32_t mg_shadow_signals(uint64_t key)
{
    struct mg_shadow_window *window = mg_shadow_window(key);
    return mg_shadow_resolve(mg_shadow_load(&mg_shadow_line(window, key)->write),
                             &mg_shadow_dword(window, key)->write)
        .record;
}

void mg_shadow_add_signal(uint64_t key, uint32_t record)
{
    struct mg_shadow_window *window = mg_shadow_window(key);
    uint64_t line = mg_shadow_divide(&mg_shadow_line(window, key)->write);
    uint64_t *word = &mg_shadow_dword(window, key)->write, old = mg_shadow_load(word);
    union mg_shadow_access access = {.bytes = 15, .state = MG_ACCESS_MARKED};
    do
        access.record = mg_history_join((union mg_shadow_access){.whole = old ?: line}.record, record);
    while (!__atomic_compare_exchange_n(word, &old, access.whole, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
}
