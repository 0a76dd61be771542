/* What is left to do when the process exits. */
#include <stdlib.h>
#include <unistd.h>

#include "base/untraced.h"
#include "check/heap.h"
#include "check/kernels.h"
#include "check/late_writes.h"
#include "check/settings.h"
#include "finding/suppressions.h"
#include "link/link.h"
#include "link/report.h"
#include "link/unchecked.h"

/* The child of a fork has inherited allocations that are not its own. */
static pid_t started_as;

static void conclude(int status, void *unused MG_UNUSED)
{
    if (getpid() == started_as) {
        mg_late_writes_release_all();
        if (status == 0)
            mg_heap_report_leaks();
        mg_report_count_suppressed();
        mg_unchecked_conclude();
        mg_kernels_conclude();
    }
    mg_report_send_repeats(true);
    if (status == 0)
        mg_link_send(MG_LINK_GOODBYE, NULL, 0);
}

/* Hazards and misuses are found with no check. */
static void count_repeats(int status MG_UNUSED, void *unused MG_UNUSED)
{
    mg_report_send_repeats(true);
}

static void end_threads(int status MG_UNUSED, void *unused MG_UNUSED)
{
    mg_untraced_end_threads();
}

/* Registered this early, these run after the program's own handlers and destructors, which may free memory.
 */
__attribute__((constructor)) static void await_exit(void)
{
    started_as = getpid();
    on_exit(end_threads, NULL);
    on_exit(getenv(MG_CHECK_VARIABLE) || getenv(MG_SUPPRESSIONS_VARIABLE) ? conclude : count_repeats, NULL);
}
