/* Reads the list of checks. */
#include "check/settings.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

static const char *const names[] = {"collectives", "memory", "race", "wait"};

static unsigned checks_named(const char *name)
{
    for (unsigned bit = 0; bit < MG_COUNT(names); bit++)
        if (strcmp(name, names[bit]) == 0)
            return 1U << bit;
    return strcmp(name, "all") == 0 ? (1U << MG_COUNT(names)) - 1 : 0;
}

bool mg_check_parse(const char *list, unsigned *checks, struct mg_error *error)
{
    *checks = 0;
    MG_AUTO_FREE char *copy = list && *list ? mg_text_format("%s", list) : NULL;
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        if (!checks_named(name))
            return mg_error_set(
                error, "unknown check '%s' (choose from collectives, memory, race, wait, all)", name);
        *checks |= checks_named(name);
    }
    return true;
}

unsigned mg_check_enabled(void)
{
    static atomic_uint known = UINT_MAX;
    unsigned checks = atomic_load_explicit(&known, memory_order_relaxed);
    if (MG_UNLIKELY(checks == UINT_MAX)) {
        struct mg_error error;
        if (!mg_check_parse(getenv(MG_CHECK_VARIABLE), &checks, &error))
            mg_log_fatal(MG_CHECK_VARIABLE ": %s", error.text);
        known = checks;
    }
    return checks;
}
