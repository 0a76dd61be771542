/* Finds the functions that ours stand in front of. */
#include "preload/next.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

/* All are found at once and early, so that no later call waits for the loader's lock. There is no lock
 * here: threads that race store the same values. */
const struct mg_next *mg_next(void)
{
    static struct mg_next next;
    static atomic_bool found;
    if (!atomic_load_explicit(&found, memory_order_acquire)) {
#define NEXT(name) next.name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);
#include "preload/next.def"
        atomic_store_explicit(&found, true, memory_order_release);
    }
    return &next;
}

__attribute__((constructor)) static void find_early(void)
{
    mg_next();
}
