/* Tells the monitor what was not checked, and puts that into words. */
#include "link/unchecked.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "link/link.h"

atomic_uint mg_unchecked_so_far;

static bool is_ignored;

void mg_unchecked_ignore(void)
{
    is_ignored = true;
    mg_unchecked_so_far = UINT_MAX;
}

void mg_unchecked_send(enum mg_unchecked what)
{
    uint32_t set = atomic_fetch_or(&mg_unchecked_so_far, what) | what;
    mg_link_send(MG_LINK_UNCHECKED, &set, sizeof set);
}

char *mg_unchecked_text(unsigned set)
{
    static const struct {
        enum mg_unchecked what;
        const char *text;
    } parts[] = {
        {MG_UNCHECKED_HOST, "the host's own accesses to memory that running kernels share with it"},
        {MG_UNCHECKED_SHARED_QUEUES, "streams that may share a hardware queue (raise GPU_MAX_HW_QUEUES)"},
        {MG_UNCHECKED_DISTANT_ACCESSES, "accesses that lie millions of others apart"},
        {MG_UNCHECKED_RUN_TOO_LONG, "global memory in the last part of the run, after the history filled up"},
        {MG_UNCHECKED_TOO_MANY_QUEUES,
         "global memory on a node, once it had over 1,024 queues and processes"},
    };
    char *text = NULL;
    for (size_t i = 0; i < MG_COUNT(parts); i++)
        if (set & parts[i].what)
            mg_text_append(&text, "%s%s", text ? "; " : "not checked for races: ", parts[i].text);
    return text;
}

void mg_unchecked_conclude(void)
{
    MG_AUTO_FREE char *text = mg_unchecked_text(mg_unchecked_so_far);
    if (text && !is_ignored && !mg_link_has_monitor())
        mg_log("%s", text);
}
