/* Names the binaries that have no code for the GPU. */
#include "preload/target_check.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "driver/paths.h"

struct library {
    struct library *next;
    uintptr_t base;
    char *name;
    struct mg_bundle_targets targets;
    bool reported;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct library *libraries;
static bool gpu_is_open;

static const char *name_of(const struct mg_library_place *place)
{
    return place->is_program ? program_invocation_name : place->path;
}

static struct library *find(const struct mg_library_place *place)
{
    struct library *library = libraries;
    while (library && (library->base != place->base || strcmp(library->name, name_of(place)) != 0))
        library = library->next;
    return library;
}

static const char *find_profile(struct mg_bundle_targets targets)
{
    const char *profile = NULL;
    for (char *rest = targets.names, *name; !profile && (name = strsep(&rest, ", "));)
        if (!strstr(name, ":xnack+") && !strstr(name, ":sramecc-"))
            profile = mg_profile_for_target(strsep(&name, ":"));
    return profile;
}

static void report(struct library *library)
{
    if (!gpu_is_open || library->reported || library->targets.runnable || !library->targets.names[0])
        return;
    library->reported = true;
    const struct mg_profile *profile = &mg_paths_node_config()->profile;
    const char *other = find_profile(library->targets);
    mg_log("%s has GPU code for %s, but none for %s (%s%s)\n"
           "  its kernels cannot run: %s%s%sbuild it with --offload-arch=%s",
           library->name, library->targets.names, profile->name, profile->target,
           strstr(library->targets.names, ":xnack+") ? ":xnack-" : "", other ? "use --profile " : "",
           other ? other : "", other ? ", or " : "", profile->target);
}

bool mg_target_check_is_settled(const struct mg_library_place *place)
{
    pthread_mutex_lock(&lock);
    const struct library *library = find(place);
    bool settled = library && (library->targets.runnable || library->reported);
    pthread_mutex_unlock(&lock);
    return settled;
}

void mg_target_check_note(const struct mg_library_place *place, const struct mg_bundle_targets *targets)
{
    pthread_mutex_lock(&lock);
    struct library *library = find(place);
    if (!library) {
        library = mg_alloc(sizeof *library);
        *library = (struct library){.next = libraries,
                                    .base = place->base,
                                    .targets = *targets,
                                    .name = mg_text_format("%s", name_of(place))};
        libraries = library;
    }
    library->targets.runnable |= targets->runnable;
    report(library);
    pthread_mutex_unlock(&lock);
}

void mg_target_check_report(void)
{
    pthread_mutex_lock(&lock);
    gpu_is_open = true;
    for (struct library *library = libraries; library; library = library->next)
        report(library);
    pthread_mutex_unlock(&lock);
}
