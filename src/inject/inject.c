/* Reads injections, counts the events that they wait for, and carries them out. */
#include "inject/inject.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rank.h"
#include "base/text.h"
#include "link/report.h"

static char *const action_names[] = {"kill", "stall", "lose-gpu", "fail", "link-down", NULL};
static char *const event_names[] = {"launch", "collective", "allocation", "request", NULL};

void (*_Atomic mg_inject_take_links_down)(int nic, uint32_t seconds);

static struct mg_injections own;
static atomic_uint occurrences[MG_MAX_INJECTIONS];
static atomic_bool next_launch_loses_gpu;

static int index_of(char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

static bool parse_field(char *field, struct mg_injection *injection, struct mg_error *error)
{
    const char *name = strsep(&field, "=");
    int event = index_of(event_names, name);
    if (event < 0 && !mg_words_contain(MG_WORDS("rank", "seconds", "kernel"), name))
        return mg_error_set(
            error,
            "unknown field '%s' (choose from launch, collective, allocation, request, rank, seconds, kernel)",
            name);
    if (strcmp(name, "kernel") == 0) {
        size_t size = sizeof injection->kernel;
        return (field && *field && (size_t)snprintf(injection->kernel, size, "%s", field) < size) ||
               mg_error_set(error, "kernel= takes a part of a name, of up to %zu bytes", size - 1);
    }
    uint32_t number, least = strcmp(name, "rank") == 0 ? 0 : 1;
    if (!mg_text_to_number(field, &number) || number < least)
        return mg_error_set(error, "%s= takes a number from %u up", name, least);
    if (event >= 0 && injection->occurrence)
        return mg_error_set(error, "give only one of launch=, collective=, allocation= and request=");
    if (event >= 0) {
        injection->event = event;
        injection->occurrence = number;
    } else if (strcmp(name, "rank") == 0) {
        injection->rank = number;
    } else {
        injection->seconds = number;
    }
    return true;
}

static bool parse_one(char *text, struct mg_injection *injection, struct mg_error *error)
{
    const char *name = strsep(&text, ",");
    int action = index_of(action_names, name);
    if (action < 0)
        return mg_error_set(error, "unknown action '%s' (choose from kill, stall, lose-gpu, fail, link-down)",
                            name);
    *injection = (struct mg_injection){.action = action, .rank = -1};
    while (text)
        if (!parse_field(strsep(&text, ","), injection, error))
            return false;
    bool fails = action == MG_INJECT_FAIL;
    if (!injection->occurrence || fails != (injection->event == MG_INJECT_ALLOCATION))
        return mg_error_set(error, "%s needs %s", name,
                            fails                           ? "allocation=N"
                            : action == MG_INJECT_LINK_DOWN ? "request=N, launch=N or collective=N"
                                                            : "launch=N or collective=N");
    if (injection->event == MG_INJECT_REQUEST && action != MG_INJECT_KILL && action != MG_INJECT_LINK_DOWN)
        return mg_error_set(error, "request= is only for kill and link-down");
    if (injection->seconds && action != MG_INJECT_STALL && action != MG_INJECT_LINK_DOWN)
        return mg_error_set(error, "seconds= is only for stall and link-down");
    if (injection->kernel[0] && injection->event != MG_INJECT_LAUNCH)
        return mg_error_set(error, "kernel= needs launch=N");
    return true;
}

bool mg_inject_parse(const char *list, struct mg_injections *injections, struct mg_error *error)
{
    injections->count = 0;
    MG_AUTO_FREE char *copy = list && *list ? mg_text_format("%s", list) : NULL;
    for (char *rest = copy; rest;) {
        if (injections->count == MG_MAX_INJECTIONS)
            return mg_error_set(error, "there can be at most %d injections", MG_MAX_INJECTIONS);
        if (!parse_one(strsep(&rest, ";"), &injections->items[injections->count++], error))
            return false;
    }
    return true;
}

static void read_setting(void)
{
    struct mg_error error;
    if (!mg_inject_parse(getenv(MG_INJECT_VARIABLE), &own, &error))
        mg_log_fatal(MG_INJECT_VARIABLE ": %s", error.text);
}

void mg_inject_configure(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_setting);
}

static void announce(const struct mg_injection *injection, const struct mg_kernel *kernel, const char *name)
{
    static const char *const effects[] = {"the process is killed", "the process stalls", "the GPU is lost",
                                          "it fails", "the link goes down"};
    struct mg_finding finding = mg_finding_of(MG_FINDING_INJECTED, kernel ? (int32_t)kernel->index->gpu : -1);
    mg_finding_say(&finding, "injected at %s %u: %s", event_names[injection->event], injection->occurrence,
                   effects[injection->action]);
    if (injection->action == MG_INJECT_LINK_DOWN && !mg_inject_take_links_down)
        mg_finding_note(&finding, "the process has opened no NIC, so this has no effect");
    else if (kernel)
        mg_finding_note(&finding, "the kernel is %s", name);
    mg_report_submit(&finding);
}

/* The next injection after `previous` that is due at this event. A kill does not return, and the loss of
 * links at a launch or a collective is dealt with here. */
static const struct mg_injection *next_due(const struct mg_injection *previous, enum mg_inject_event event,
                                           const struct mg_kernel *kernel)
{
    for (size_t i = previous ? (size_t)(previous - own.items) + 1 : 0; i < own.count; i++) {
        const struct mg_injection *injection = &own.items[i];
        if (injection->event != event || (injection->rank >= 0 && injection->rank != mg_rank()) ||
            occurrences[i] >= injection->occurrence)
            continue;
        char name[MG_KERNEL_NAME_SIZE] = "";
        if (kernel)
            mg_site_name_kernel(kernel, name);
        if (!strstr(name, injection->kernel) || ++occurrences[i] != injection->occurrence)
            continue;
        announce(injection, kernel, name);
        if (injection->action == MG_INJECT_KILL)
            raise(SIGKILL);
        if (injection->action != MG_INJECT_LINK_DOWN || event == MG_INJECT_REQUEST)
            return injection;
        if (mg_inject_take_links_down)
            mg_inject_take_links_down(-1, injection->seconds);
    }
    return NULL;
}

struct mg_launch_fate mg_inject_before_launch(const struct mg_kernel *kernel)
{
    struct mg_launch_fate fate = {.loses_gpu = next_launch_loses_gpu &&
                                               atomic_exchange(&next_launch_loses_gpu, false)};
    for (const struct mg_injection *due = NULL; (due = next_due(due, MG_INJECT_LAUNCH, kernel));) {
        if (due->action == MG_INJECT_LOSE_GPU)
            fate.loses_gpu = true;
        else
            fate.stalled_until_ns = due->seconds ? mg_clock_ns() + due->seconds * 1000000000ULL : UINT64_MAX;
    }
    return fate;
}

void mg_inject_before_collective(void)
{
    mg_inject_configure();
    for (const struct mg_injection *due = NULL; (due = next_due(due, MG_INJECT_COLLECTIVE, NULL));) {
        if (due->action == MG_INJECT_LOSE_GPU) {
            next_launch_loses_gpu = true;
            continue;
        }
        while (!due->seconds)
            pause();
        for (unsigned left = due->seconds; left;)
            left = sleep(left);
    }
}

bool mg_inject_fails_allocation(void)
{
    mg_inject_configure();
    bool fails = false;
    for (const struct mg_injection *due = NULL; (due = next_due(due, MG_INJECT_ALLOCATION, NULL));)
        fails = true;
    return fails;
}

void mg_inject_before_request(unsigned nic)
{
    for (const struct mg_injection *due = NULL; (due = next_due(due, MG_INJECT_REQUEST, NULL));)
        mg_inject_take_links_down((int)nic, due->seconds);
}
