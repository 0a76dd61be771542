/* Warns when a process has two HIP runtimes. */
#include "preload/hip_check.h"

#include <fnmatch.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "base/log.h"
#include "preload/library.h"

static atomic_bool warned;

struct search {
    bool started;
    const char *first;
};

/* The dynamic linker's lock, held over this call, guards `loads_seen` too. */
static int look_at_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    static unsigned long long loads_seen;
    struct search *search = argument;
    if (warned || (!search->started && library->dlpi_adds == loads_seen))
        return true;
    search->started = true;
    loads_seen = library->dlpi_adds;
    if (fnmatch(MG_LIBRARY_HIP "[.-]*", basename(library->dlpi_name), 0) != 0)
        return false;
    if (!search->first) {
        search->first = library->dlpi_name;
        return false;
    }
    mg_log("this process has two HIP runtimes, which will corrupt its memory: %s and %s\n"
           "  `morgana doctor -- COMMAND` says what pulled each in",
           search->first, library->dlpi_name);
    warned = true;
    return true;
}

void mg_hip_check_single_runtime(void)
{
    dl_iterate_phdr(look_at_library, &(struct search){0});
}

bool mg_hip_check_found_two_runtimes(void)
{
    return warned;
}
