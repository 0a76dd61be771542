/* Finds the functions that ours stand in front of. */
#include "preload/next.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

/* Before glibc 2.36, RTLD_NEXT finds the oldest version of a function: a realpath that refuses a null
 * buffer, for one. Asking for a version outright would pass over the libraries preloaded after this one. */
static void *find(const char *name)
{
    static const struct {
        const char *name, *version;
    } revised[] = {{"glob", "GLIBC_2.27"}, {"realpath", "GLIBC_2.3"}};
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; i < MG_COUNT(revised); i++)
        if (strcmp(name, revised[i].name) == 0 && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
            found = dlvsym(RTLD_NEXT, name, revised[i].version);
    return found;
}

/* All are found at once and early, so that no later call waits for the loader's lock. There is no lock
 * here: threads that race store the same values. */
const struct mg_next *mg_next(void)
{
    static struct mg_next next;
    static atomic_bool found;
    if (!atomic_load_explicit(&found, memory_order_acquire)) {
#define NEXT(name) next.name = (__typeof__(name) *)find(#name);
#include "preload/next.def"
        atomic_store_explicit(&found, true, memory_order_release);
    }
    return &next;
}

__attribute__((constructor)) static void find_early(void)
{
    mg_next();
}
